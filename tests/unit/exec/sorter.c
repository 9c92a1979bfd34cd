#include "common/exec/sorter.h"
#include "tests/unit/check.h"
#include "tests/unit/exec/exec_context.h"

constexpr size_t RECORD_COUNT = 120011; /* prime, so that every stride generates a permutation */

static sumac_sorter *sorter;

static bool check_run(void *context, size_t thread_index, const sumac_sort_entry *entries, size_t count,
                      sumac_error *err)
{
    uint64_t *expected = context;
    if (!sorter_wait_for_preceding_runs(sorter, thread_index))
        return true;
    for (size_t i = 0; i < count; i++)
        if (load_u64(record_get_payload(entries[i].record).data) != (*expected)++)
            return sumac_fail(err, SUMAC_EDATA, nullptr, "record %d is out of order", (int)*expected - 1);
    return true;
}

/* Sorts RECORD_COUNT records, checks their order, and returns the number of spilled bytes. */
static uint64_t sort_numbers(size_t stride, size_t memory_bytes, uint64_t limit)
{
    sumac_buffer_pool pool;
    sumac_exec_context exec = make_exec_context(&pool, memory_bytes, 3);
    sorter = sorter_new(&exec, limit);
    sumac_buffer key = {}, payload = {};
    sumac_error err;
    for (size_t i = 0; i < RECORD_COUNT; i++) {
        size_t number = i * stride % RECORD_COUNT, thread_index = i / 1000 % 3;
        key.len = payload.len = 0;
        buffer_printf(&key, "a shared start %03zu and a shared middle %03zu%*s.", number / 1000,
                      number % 1000, (int)(number % 9), "");
        pack_word(&payload, number);
        if (sorter_is_within_cutoff(sorter, thread_index, buffer_get_text(&key)))
            CHECK(sorter_add_record(sorter, thread_index, buffer_get_text(&key), buffer_get_text(&payload),
                                    &err),
                  "%s", err.message);
    }
    uint64_t emitted_count = 0;
    cr_assert(sorter_drain(sorter, check_run, &emitted_count, &err), "%s", err.message);
    cr_assert_eq(emitted_count, MIN(limit, RECORD_COUNT));
    uint64_t spilled_bytes = spill_file_get_size(pool.spill);
    sorter_destroy(&sorter);
    cr_assert_eq(pool.used_bytes, 0);
    spill_file_destroy(&pool.spill);
    buffer_free(&key);
    buffer_free(&payload);
    return spilled_bytes;
}

Test(sorter, sorts_in_memory)
{
    cr_assert_eq(sort_numbers(7919, 64 * MIB, LIMIT_NONE), 0);
}

Test(sorter, sorts_on_disk)
{
    cr_assert_gt(sort_numbers(7919, 256 * KIB, LIMIT_NONE), 0);
}

Test(sorter, repartitions_when_presorted_input_skews_the_sample)
{
    cr_assert_gt(sort_numbers(1, 64 * KIB, LIMIT_NONE), 0);
    cr_assert_gt(sort_numbers(RECORD_COUNT - 1, 64 * KIB, LIMIT_NONE), 0);
}

Test(sorter, emits_only_the_first_limit_records)
{
    cr_assert_eq(sort_numbers(7919, 256 * KIB, 0), 0);
    cr_assert_eq(sort_numbers(RECORD_COUNT - 1, 256 * KIB, 20), 0);
    cr_assert_gt(sort_numbers(7919, 256 * KIB, 50000), 0);
}
