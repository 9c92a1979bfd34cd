#include "coordinator/schedule/partitioner.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static sumac_input_range make_range(sumac_input_range_kind kind, uint64_t bytes)
{
    return (sumac_input_range){.kind = kind, .end = bytes, .cost_bytes = bytes};
}

static size_t count_partitions(const sumac_input_range *ranges, size_t range_count, size_t worker_count)
{
    sumac_partitioner partitioner = {.ranges = ranges, .range_count = range_count};
    size_t partition_count = 0;
    for (; partitioner_peek_range(&partitioner); partition_count++)
        partitioner_pop_partition(&partitioner, worker_count);
    return partition_count;
}

Test(partitioner, first_partitions_are_equal_and_later_ones_shrink)
{
    sumac_input_range file = make_range(INPUT_RANGE_SPLITTABLE, 800 * MIB);
    sumac_partitioner partitioner = {.ranges = &file, .range_count = 1};
    const uint64_t expected_mib[] = {360, 360, 40, 20, 20};
    for (size_t i = 0; i < countof(expected_mib); i++)
        cr_assert_eq(partitioner_pop_partition(&partitioner, 2).cost_bytes, expected_mib[i] * MIB);
    cr_assert_null(partitioner_peek_range(&partitioner));
}

Test(partitioner, single_worker_or_small_file_yields_one_partition)
{
    sumac_input_range large = make_range(INPUT_RANGE_SPLITTABLE, 900 * MIB),
                      small = make_range(INPUT_RANGE_SPLITTABLE, 90 * KIB);
    cr_assert_eq(count_partitions(&large, 1, 1), 1);
    cr_assert_eq(count_partitions(&small, 1, 16), 1);
}

Test(partitioner, compressed_files_are_packed_evenly)
{
    sumac_input_range files[8];
    for (size_t i = 0; i < countof(files); i++)
        files[i] = make_range(INPUT_RANGE_UNSPLITTABLE, 80 * MIB);
    sumac_partitioner partitioner = {.ranges = files, .range_count = countof(files)};
    const size_t expected_counts[] = {4, 4};
    for (size_t i = 0; i < countof(expected_counts); i++)
        cr_assert_eq(partitioner_pop_partition(&partitioner, 2).range_count, expected_counts[i]);
    cr_assert_null(partitioner_peek_range(&partitioner));
    cr_assert_eq(count_partitions(files, countof(files), 8), 8);
}

/* Returns the largest partition that `worker_count` workers get if they join one by one after `early_count`
 * partitions. */
static uint64_t join_workers(size_t early_count, size_t worker_count)
{
    sumac_input_range file = make_range(INPUT_RANGE_SPLITTABLE, 500 * MIB);
    sumac_partitioner partitioner = {.ranges = &file, .range_count = 1, .is_pool_open = true};
    for (size_t i = 0; i < early_count; i++)
        partitioner_pop_partition(&partitioner, 2);
    uint64_t max_bytes = 0;
    for (size_t joined_count = 3; joined_count <= worker_count; joined_count++) {
        cr_assert_not_null(partitioner_peek_range(&partitioner), "no work remains for worker %zu",
                           joined_count);
        uint64_t bytes = partitioner_pop_partition(&partitioner, joined_count).cost_bytes;
        max_bytes = MAX(max_bytes, bytes);
    }
    return max_bytes;
}

Test(partitioner, an_open_pool_leaves_work_for_workers_that_join_later)
{
    cr_assert_eq(join_workers(2, 200), 4 * MIB);
    cr_assert_eq(join_workers(6, 32), 4 * MIB);
}

Test(partitioner, a_stable_open_pool_gets_few_partitions)
{
    sumac_input_range file = make_range(INPUT_RANGE_SPLITTABLE, 8 * GIB);
    sumac_partitioner partitioner = {.ranges = &file, .range_count = 1, .is_pool_open = true};
    size_t partition_count = 0;
    for (; partitioner_peek_range(&partitioner); partition_count++)
        partitioner_pop_partition(&partitioner, 16);
    cr_assert_leq(partition_count, 8 * 16);
}

static void check_coverage(const sumac_input_range *ranges, size_t range_count,
                           uint64_t fixed_partition_bytes, size_t worker_count)
{
    sumac_partitioner partitioner = {.ranges = ranges,
                                     .range_count = range_count,
                                     .fixed_partition_bytes = fixed_partition_bytes,
                                     .is_pool_open = worker_count % 2};
    size_t next_range_index = 0;
    uint64_t offset = 0;
    bool is_valid = true;
    while (partitioner_peek_range(&partitioner)) {
        sumac_partition partition = partitioner_pop_partition(&partitioner, worker_count);
        const sumac_input_range *first = &ranges[partition.first_range_index];
        bool is_partial_range = partition.is_chained || partition.end != UINT64_MAX;
        is_valid &= partition.first_range_index == next_range_index && partition.start == offset &&
                    partition.is_chained == (offset > 0);
        is_valid &=
            !is_partial_range || (partition.range_count == 1 && first->kind == INPUT_RANGE_SPLITTABLE);
        for (size_t i = 0; partition.range_count > 1 && i < partition.range_count; i++)
            is_valid &= first[i].host_index == first->host_index && first[i].kind != INPUT_RANGE_STREAM;
        offset = partition.end == UINT64_MAX ? 0 : partition.end;
        next_range_index += offset ? 0 : partition.range_count;
    }
    cr_assert(is_valid && next_range_index == range_count);
}

Test(partitioner, random_inputs_are_covered_once_in_order)
{
    unsigned short rng_state[3] = {4, 5, 6};
    for (size_t round = 0; round < 300; round++) {
        sumac_input_range ranges[40];
        for (size_t i = 0; i < countof(ranges); i++) {
            ranges[i] = make_range((sumac_input_range_kind)(nrand48(rng_state) % 3),
                                   1 + ((uint64_t)nrand48(rng_state) >> nrand48(rng_state) % 31));
            ranges[i].host_index = i / 15;
        }
        check_coverage(ranges, 1 + round % countof(ranges), round % 3 ? 0 : 30 * MIB, 1 + round % 50);
    }
}
