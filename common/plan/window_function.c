#include "common/plan/window_function.h"

/* Defines a kernel whose result for each `row`, at `location`, is `expression`. */
#define DEFINE_KERNEL(name, expression)                                                                      \
    static void name(const sumac_window_batch *shared_batch, uint64_t *results)                              \
    {                                                                                                        \
        const sumac_window_batch batch = *shared_batch;                                                      \
        for (size_t i = 0; i < batch.count; i++) {                                                           \
            [[maybe_unused]] const sumac_row_location *location = &batch.locations[i];                       \
            [[maybe_unused]] uint64_t row = batch.first_row + i, parameter = (uint64_t)batch.parameter;      \
            results[i] = (expression);                                                                       \
        }                                                                                                    \
    }

static uint64_t count_rows(sumac_row_range range)
{
    return range.end - range.start;
}

static uint64_t restrict_to_range(uint64_t row, sumac_row_range range)
{
    return row - range.start < count_rows(range) ? row : WINDOW_NO_ROW;
}

/* Returns the bucket of row `index`, from 1. The first `row_count % bucket_count` buckets have one more row.
 */
static uint64_t find_bucket(uint64_t index, uint64_t row_count, uint64_t bucket_count)
{
    uint64_t size = row_count / bucket_count, large_count = row_count % bucket_count;
    uint64_t large_rows = large_count * (size + 1);
    return 1 + (index < large_rows ? index / (size + 1) : large_count + (index - large_rows) / size);
}

DEFINE_KERNEL(compute_row_numbers, row - location->partition.start + 1)
DEFINE_KERNEL(compute_ranks, location->peers.start - location->partition.start + 1)
DEFINE_KERNEL(compute_dense_ranks, location->dense_rank)
DEFINE_KERNEL(compute_buckets,
              find_bucket(row - location->partition.start, count_rows(location->partition), parameter))
DEFINE_KERNEL(count_rows_before_peers, location->peers.start - location->partition.start)
DEFINE_KERNEL(count_rows_through_peers, location->peers.end - location->partition.start)
DEFINE_KERNEL(count_partition_rows, count_rows(location->partition))
DEFINE_KERNEL(count_other_rows, MAX(count_rows(location->partition) - 1, 1))
DEFINE_KERNEL(find_earlier_rows, restrict_to_range(row - parameter, location->partition))
DEFINE_KERNEL(find_later_rows, restrict_to_range(row + parameter, location->partition))
DEFINE_KERNEL(find_nth_rows, restrict_to_range(batch.frames[i].start + parameter - 1, batch.frames[i]))
DEFINE_KERNEL(find_last_rows, restrict_to_range(batch.frames[i].end - 1, batch.frames[i]))

constexpr uint8_t FETCHES_FROM_PARTITION = WINDOW_FETCHES_VALUE | WINDOW_USES_TIES;
constexpr uint8_t FETCHES_FROM_FRAME = FETCHES_FROM_PARTITION | WINDOW_USES_FRAME;

static const sumac_window_function window_functions[] = {
    {"row_number", 0, 0, WINDOW_USES_TIES, .compute = compute_row_numbers},
    {"rank", 0, 0, WINDOW_USES_PEERS, .compute = compute_ranks},
    {"dense_rank", 0, 0, WINDOW_USES_PEERS, .compute = compute_dense_ranks},
    {"percent_rank", 0, 0, WINDOW_USES_PEERS, count_rows_before_peers, .compute_divisors = count_other_rows},
    {"cume_dist", 0, 0, WINDOW_USES_PEERS, count_rows_through_peers,
     .compute_divisors = count_partition_rows},
    {"ntile", 1, 1, WINDOW_USES_TIES, compute_buckets, .parameter_name = "the bucket count of ntile", 1},
    /* The parser expands the third argument of these two. */
    {"lag", 1, 3, FETCHES_FROM_PARTITION, find_earlier_rows, .parameter_name = "the row offset", INT64_MIN},
    {"lead", 1, 3, FETCHES_FROM_PARTITION, find_later_rows, .parameter_name = "the row offset", INT64_MIN},
    {"first_value", 1, 1, FETCHES_FROM_FRAME, .compute = find_nth_rows},
    {"nth_value", 2, 2, FETCHES_FROM_FRAME, find_nth_rows, .parameter_name = "the index of nth_value", 1},
    {"last_value", 1, 1, FETCHES_FROM_FRAME, .compute = find_last_rows},
};

const sumac_window_function *window_function_find(sumac_text name)
{
    for (size_t i = 0; i < countof(window_functions); i++)
        if (text_equal_nocase(name, text_from_string(window_functions[i].name)))
            return &window_functions[i];
    return nullptr;
}
