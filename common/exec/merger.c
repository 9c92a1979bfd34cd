#include "common/exec/merger.h"

#include "common/agg/keys.h"
#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/parallel.h"

static sumac_group_table *create_tables(const sumac_exec_context *exec, const sumac_state_layout *layout)
{
    sumac_group_table *tables = MEM_ARRAY(sumac_group_table, exec->thread_count);
    for (size_t thread_index = 0; thread_index < exec->thread_count; thread_index++) {
        group_table_init(&tables[thread_index], layout_get_size(layout, layout->slot_count), exec->seed);
        tables[thread_index].list_context.spill = exec->pool->spill;
        tables[thread_index].list_context.limit_bytes = exec->table_budget_bytes / 4;
    }
    return tables;
}

static void free_tables(sumac_group_table *tables, size_t count)
{
    for (size_t thread_index = 0; thread_index < count; thread_index++)
        group_table_free(&tables[thread_index]);
    free(tables);
}

static bool is_table_full(const sumac_exec_context *exec, const sumac_group_table *table)
{
    return group_table_get_memory_usage(table) > exec->table_budget_bytes ||
           table->count >= GROUP_TABLE_MAX_GROUPS;
}

typedef struct {
    const sumac_exec_context *exec;
    const sumac_spill_store *store;
    const sumac_state_layout *layout;
    sumac_merged_fn *on_merged;
    void *context;
    sumac_bucket_tasks tasks;
    sumac_group_table *tables;
} merge_job;

/*
 * The merge of one bucket range. If its groups exceed the table's memory limit, they are repartitioned into
 * `overflow`.
 */
typedef struct {
    const merge_job *job;
    sumac_group_table *table;
    unsigned depth;
    sumac_spill_store *overflow;
} merge_pass;

[[nodiscard]] static bool repartition_table(merge_pass *pass, sumac_error *err)
{
    const merge_job *job = pass->job;
    if (!pass->overflow)
        pass->overflow = spill_store_new(job->exec->pool);
    return spill_store_add_table(pass->overflow, pass->table, job->layout, layout_get_all_slots(job->layout),
                                 pass->depth + 1, err);
}

[[nodiscard]] static bool merge_chunk(void *context, uint64_t attempt_index, sumac_text bytes,
                                      bool is_persistent, sumac_error *err)
{
    (void)is_persistent;
    merge_pass *pass = context;
    const merge_job *job = pass->job;
    if (job->exec->attempt_statuses[attempt_index] != ATTEMPT_COMMITTED)
        return true;
    sumac_chunk chunk;
    if (!partial_open_chunk(bytes, job->layout, &chunk, err))
        return false;
    if (job->exec->position_offsets)
        chunk.position_offset = job->exec->position_offsets[attempt_index];
    if (!partial_merge_chunk(&chunk, chunk.keys, job->layout, pass->table, err))
        return false;
    bool can_repartition = pass->table->count > 1 && pass->depth < BUCKET_MAX_DEPTH;
    return !can_repartition || !is_table_full(job->exec, pass->table) ||
           (interrupt_check(err) && repartition_table(pass, err));
}

[[nodiscard]] static bool merge_buckets(const merge_job *job, size_t thread_index,
                                        const sumac_spill_store *store, const uint16_t bucket_range[2],
                                        unsigned depth, sumac_error *err)
{
    merge_pass pass = {.job = job, .table = &job->tables[thread_index], .depth = depth};
    group_table_clear(pass.table);
    bool ok = spill_store_read_range(store, bucket_range, merge_chunk, &pass, err);
    if (!pass.overflow)
        return ok && (pass.table->count == 0 || job->on_merged(job->context, thread_index, pass.table, err));

    ok = ok && repartition_table(&pass, err);
    sumac_bucket_tasks tasks = spill_store_plan_tasks(pass.overflow);
    for (size_t task_index = 0; ok && task_index < tasks.count; task_index++)
        ok = merge_buckets(job, thread_index, pass.overflow, &tasks.starts[task_index], depth + 1, err);
    spill_store_destroy(&pass.overflow);
    return ok;
}

[[nodiscard]] static bool run_merge_task(void *context, size_t thread_index, size_t task_index,
                                         sumac_error *err)
{
    const merge_job *job = context;
    return merge_buckets(job, thread_index, job->store, &job->tasks.starts[task_index], 0, err);
}

bool merger_merge_store(const sumac_exec_context *exec, const sumac_spill_store *store,
                        const sumac_state_layout *layout, sumac_merged_fn *on_merged, void *context,
                        sumac_error *err)
{
    merge_job job = {
        exec, store, layout, on_merged, context, spill_store_plan_tasks(store), create_tables(exec, layout)};
    bool ok = parallel_run(exec->thread_count, job.tasks.count, run_merge_task, &job, err);
    free_tables(job.tables, exec->thread_count);
    return ok;
}

sumac_thread_tables thread_tables_open(const sumac_exec_context *exec, const sumac_state_layout *layout,
                                       sumac_slot_range slots, sumac_spill_store *store)
{
    return (sumac_thread_tables){exec, layout, slots, store, create_tables(exec, layout)};
}

[[nodiscard]] static bool flush_table(sumac_thread_tables *tables, size_t thread_index, sumac_error *err)
{
    return spill_store_add_table(tables->store, &tables->per_thread[thread_index], tables->layout,
                                 tables->slots, 0, err);
}

bool thread_tables_flush_if_full(sumac_thread_tables *tables, size_t thread_index, sumac_error *err)
{
    return !is_table_full(tables->exec, &tables->per_thread[thread_index]) ||
           flush_table(tables, thread_index, err);
}

bool thread_tables_close(sumac_thread_tables *tables, bool ok, sumac_error *err)
{
    for (size_t thread_index = 0; ok && thread_index < tables->exec->thread_count; thread_index++)
        ok = flush_table(tables, thread_index, err);
    free_tables(tables->per_thread, tables->exec->thread_count);
    return ok;
}

typedef struct {
    const sumac_spill_store *source;
    const sumac_key_projection *projection;
    sumac_thread_tables *tables;
    sumac_bucket_tasks tasks;
} roll_up_job;

typedef struct {
    const roll_up_job *job;
    size_t thread_index;
    sumac_arena scratch;
} roll_up_pass;

[[nodiscard]] static bool roll_up_chunk(void *context, uint64_t attempt_index, sumac_text bytes,
                                        bool is_persistent, sumac_error *err)
{
    (void)attempt_index, (void)is_persistent;
    roll_up_pass *pass = context;
    const sumac_key_projection *projection = pass->job->projection;
    sumac_thread_tables *tables = pass->job->tables;
    sumac_chunk chunk;
    if (!partial_open_chunk(bytes, tables->layout, &chunk, err))
        return false;
    arena_reset(&pass->scratch);
    const sumac_text **parts =
        keys_split_parts(chunk.keys, chunk.count, projection->source_part_count, &pass->scratch);
    if (!parts)
        return fail_malformed_partial(err);
    for (size_t i = 0; i < projection->part_count; i++)
        parts[i] = parts[projection->part_indexes[i]];
    const sumac_text *keys = keys_join_parts(parts, projection->part_count, chunk.count, &pass->scratch);
    return partial_merge_chunk(&chunk, keys, tables->layout, &tables->per_thread[pass->thread_index], err) &&
           thread_tables_flush_if_full(tables, pass->thread_index, err);
}

[[nodiscard]] static bool run_roll_up_task(void *context, size_t thread_index, size_t task_index,
                                           sumac_error *err)
{
    const roll_up_job *job = context;
    roll_up_pass pass = {.job = job, .thread_index = thread_index};
    bool ok = spill_store_read_range(job->source, &job->tasks.starts[task_index], roll_up_chunk, &pass, err);
    arena_free(&pass.scratch);
    return ok;
}

bool merger_roll_up(const sumac_spill_store *source, const sumac_key_projection *projection,
                    sumac_thread_tables *tables, sumac_error *err)
{
    roll_up_job job = {source, projection, tables, spill_store_plan_tasks(source)};
    return parallel_run(tables->exec->thread_count, job.tasks.count, run_roll_up_task, &job, err);
}
