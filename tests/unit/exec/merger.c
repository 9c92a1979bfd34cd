#include "common/agg/count.h"
#include "tests/unit/check.h"
#include "tests/unit/exec/exec_context.h"

constexpr size_t GROUP_COUNT = 100 * BATCH_ROWS;

static const sumac_state_slot count_slot = {.ops = &count_rows_ops};
static const sumac_state_layout count_layout = {.slots = &count_slot, .slot_count = 1};

typedef struct {
    sumac_spill_store *store;
    uint64_t attempt_index;
    sumac_buffer chunk;
} chunk_sender;

static bool send_chunk(void *context, size_t bucket_index, size_t chunk_start, sumac_error *err)
{
    chunk_sender *sender = context;
    sumac_text chunk = buffer_get_text(&sender->chunk);
    sender->chunk.len = chunk_start;
    return spill_store_add_chunk(sender->store, bucket_index, sender->attempt_index, chunk, err);
}

/* Adds a partial aggregate to `store` in which every group has a count of 1. */
static void send_partial(sumac_spill_store *store, uint64_t attempt_index, uint64_t seed)
{
    sumac_group_table table;
    sumac_arena arena = {};
    sumac_error err;
    group_table_init(&table, sizeof(uint64_t), seed);
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        sumac_text key = arena_printf(&arena, "%zu%*s", i, (int)(i % 40), "");
        char *group;
        group_table_upsert(&table, &key, 1, &group);
        store_u64(group, 1);
    }
    chunk_sender sender = {.store = store, .attempt_index = attempt_index};
    cr_assert(partial_write_chunks(&table, &count_layout, layout_get_all_slots(&count_layout), 0,
                                   (sumac_chunk_sink){&sender.chunk, send_chunk, &sender}, &err));
    buffer_free(&sender.chunk);
    group_table_free(&table);
    arena_free(&arena);
}

static bool check_merged_groups(void *context, size_t thread_index, sumac_group_table *table,
                                sumac_error *err)
{
    (void)thread_index;
    *(atomic_size_t *)context += table->count;
    for (size_t i = 0; i < table->count; i++)
        if (load_u64(group_table_get_group(table, i)) != 2)
            return sumac_fail(err, SUMAC_EDATA, nullptr,
                              "a merged group's count differs from the expected 2");
    return true;
}

static void check_merge(size_t memory_bytes, bool expects_spill)
{
    sumac_buffer_pool pool;
    sumac_exec_context exec = make_exec_context(&pool, memory_bytes, 3);
    sumac_spill_store *store = spill_store_new(&pool);
    const uint64_t attempt_indexes[] = {ATTEMPT_COMMITTED, ATTEMPT_STAGED, ATTEMPT_COMMITTED,
                                        ATTEMPT_DISCARDED};
    for (size_t i = 0; i < countof(attempt_indexes); i++)
        send_partial(store, attempt_indexes[i], exec.seed);
    atomic_size_t group_count = 0;
    sumac_error err;
    cr_assert(merger_merge_store(&exec, store, &count_layout, check_merged_groups, &group_count, &err), "%s",
              err.message);
    cr_assert_eq(group_count, GROUP_COUNT);
    cr_assert_eq(spill_store_has_spilled(store), expects_spill);
    spill_store_destroy(&store);
    cr_assert_eq(pool.used_bytes, 0);
    spill_file_destroy(&pool.spill);
}

Test(merger, emits_each_group_once_from_committed_chunks_only)
{
    check_merge(64 * MIB, false);
}

Test(merger, emits_each_group_once_after_spill_and_repartition)
{
    check_merge(56 * KIB, true);
}

Test(merger, rejects_a_malformed_chunk)
{
    sumac_buffer_pool pool;
    sumac_exec_context exec = make_exec_context(&pool, MIB, 1);
    const sumac_text chunks[] = {TEXT("\x01\x00\x01\x09short"), TEXT("\x01\x00\x02\x02k\x01"),
                                 TEXT("\x01\x00\x01\x02k\x01\x01"), TEXT("\xff\xff\x01\x00\x00")};
    for (size_t i = 0; i < countof(chunks); i++) {
        sumac_spill_store *store = spill_store_new(&pool);
        sumac_error err;
        cr_assert(spill_store_add_chunk(store, 0, 0, chunks[i], &err));
        atomic_size_t group_count = 0;
        cr_assert_not(
            merger_merge_store(&exec, store, &count_layout, check_merged_groups, &group_count, &err));
        cr_assert(strstr(err.message, "malformed"), "%s", err.message);
        spill_store_destroy(&store);
    }
    spill_file_destroy(&pool.spill);
}
