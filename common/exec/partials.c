#include "common/exec/partials.h"

#include "common/exec/partial_frame.h"

void partials_init(sumac_partials *partials, const sumac_plan *plan, sumac_exec_context exec)
{
    *partials = (sumac_partials){.exec = exec};
    partials->grouping = grouping_from_plan(plan, &partials->arena);
    partials->store_count = grouping_get_rows_table_id(&partials->grouping);
    partials->stores =
        ARENA_ARRAY(&partials->arena, sumac_spill_store *, partials_get_parts_table_id(partials) + 1);
    for (size_t i = 0; i <= partials_get_parts_table_id(partials); i++)
        partials->stores[i] = spill_store_new(exec.pool);
}

void partials_free(sumac_partials *partials)
{
    for (size_t i = 0; i <= partials_get_parts_table_id(partials); i++)
        spill_store_destroy(&partials->stores[i]);
    arena_free(&partials->arena);
}

static bool pop_chunk(const sumac_partials *partials, sumac_text *frame, sumac_chunk_trailer *trailer,
                      sumac_text *chunk)
{
    return partial_frame_pop_chunk(frame, partials_get_parts_table_id(partials) + 1, trailer, chunk);
}

bool partials_is_valid_frame(const sumac_partials *partials, sumac_text frame)
{
    sumac_chunk_trailer trailer;
    sumac_text chunk;
    while (pop_chunk(partials, &frame, &trailer, &chunk))
        continue;
    return frame.len == 0;
}

bool partials_add_frame(sumac_partials *partials, uint64_t attempt_index, sumac_text frame, sumac_error *err)
{
    sumac_chunk_trailer trailer;
    sumac_text chunk;
    while (pop_chunk(partials, &frame, &trailer, &chunk))
        if (!spill_store_add_chunk(partials->stores[trailer.table_id], trailer.bucket_index, attempt_index,
                                   chunk, err))
            return false;
    return true;
}

typedef struct {
    const sumac_partials *partials;
    size_t table_index, bucket_index;
    sumac_spill_store *compacted;
} compaction_job;

[[nodiscard]] static bool store_merged_groups(void *context, size_t thread_index, sumac_group_table *table,
                                              sumac_error *err)
{
    (void)thread_index;
    const compaction_job *job = context;
    const sumac_grouping *grouping = &job->partials->grouping;
    return spill_store_add_table(job->compacted, table, grouping_get_layout(grouping, job->table_index),
                                 grouping_get_worker_slots(grouping, job->table_index), 0, err);
}

[[nodiscard]] static bool copy_staged_chunk(void *context, uint64_t attempt_index, sumac_text chunk,
                                            bool is_persistent, sumac_error *err)
{
    (void)is_persistent;
    const compaction_job *job = context;
    return job->partials->exec.attempt_statuses[attempt_index] != ATTEMPT_STAGED ||
           spill_store_add_chunk(job->compacted, job->bucket_index, attempt_index, chunk, err);
}

[[nodiscard]] static bool compact_store(sumac_partials *partials, size_t table_id, sumac_error *err)
{
    sumac_spill_store **store = &partials->stores[table_id];
    compaction_job job = {partials, table_id % grouping_get_table_count(&partials->grouping), 0,
                          spill_store_new(partials->exec.pool)};
    bool ok =
        merger_merge_store(&partials->exec, *store, grouping_get_layout(&partials->grouping, job.table_index),
                           store_merged_groups, &job, err);
    for (; ok && job.bucket_index < BUCKET_COUNT; job.bucket_index++)
        ok = spill_store_read_bucket(*store, job.bucket_index, copy_staged_chunk, &job, err);
    spill_store_destroy(store);
    *store = job.compacted;
    return ok;
}

/*
 * Compacts only after the stores have grown by GROWTH_FACTOR, which bounds the wasted work when no groups
 * merge. Compaction blocks the workers, so large or spilled stores are left to the final merge.
 */
bool partials_compact(sumac_partials *partials, sumac_error *err)
{
    constexpr int MIN_COMMITS = 24;
    constexpr int GROWTH_FACTOR = 6;
    const sumac_buffer_pool *pool = partials->exec.pool;
    size_t threshold_bytes =
        MAX(partials->compacted_bytes * GROWTH_FACTOR, MIN(2 * MIB, pool->limit_bytes / 4));
    if (++partials->commit_count < MIN_COMMITS || pool->used_bytes < threshold_bytes ||
        pool->used_bytes > 256 * MIB)
        return true;
    for (size_t i = 0; i < partials->store_count; i++)
        if (!spill_store_has_spilled(partials->stores[i]) && !compact_store(partials, i, err))
            return false;
    partials->commit_count = 0;
    partials->compacted_bytes = pool->used_bytes;
    return true;
}
