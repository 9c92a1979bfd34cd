#include "common/exec/finalize/stored_rows.h"

#include "common/base/parallel.h"

typedef struct {
    const sumac_plan *plan;
    const sumac_partials *partials;
    sumac_finalizer *finalizer;
    size_t table_id;
    sumac_bucket_tasks tasks;
} drain_job;

typedef struct {
    const drain_job *job;
    size_t thread_index;
    sumac_arena scratch;
} drain_pass;

[[nodiscard]] static bool add_batches(drain_pass *pass, sumac_text batches, sumac_error *err)
{
    const sumac_plan *plan = pass->job->plan;
    size_t column_count = plan->key_count + plan->aggregate_count, row_count;
    while (batches.len) {
        arena_recycle(&pass->scratch);
        sumac_vector *columns = ARENA_ARRAY(&pass->scratch, sumac_vector, column_count);
        sumac_text packed;
        bool is_valid = batch_pop_packed(&batches, column_count, &packed, &row_count);
        for (size_t i = 0; is_valid && i < column_count; i++)
            is_valid = batch_unpack_column(packed, i, plan_get_group_column_type(plan, i), &columns[i],
                                           &pass->scratch);
        if (!is_valid)
            return fail_malformed_partial(err);
        if (!finalizer_add_groups(pass->job->finalizer, pass->thread_index, columns, plan->sets[0], row_count,
                                  err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool drain_chunk(void *context, uint64_t attempt_index, sumac_text chunk,
                                      bool is_persistent, sumac_error *err)
{
    (void)is_persistent;
    drain_pass *pass = context;
    const drain_job *job = pass->job;
    if (job->partials->exec.attempt_statuses[attempt_index] != ATTEMPT_COMMITTED)
        return true;
    return job->table_id == partials_get_rows_table_id(job->partials)
               ? add_batches(pass, chunk, err)
               : finalizer_add_part(job->finalizer, pass->thread_index, chunk, err);
}

[[nodiscard]] static bool run_drain_task(void *context, size_t thread_index, size_t task_index,
                                         sumac_error *err)
{
    const drain_job *job = context;
    drain_pass pass = {.job = job, .thread_index = thread_index};
    bool ok = spill_store_read_range(job->partials->stores[job->table_id], &job->tasks.starts[task_index],
                                     drain_chunk, &pass, err);
    arena_free(&pass.scratch);
    return ok;
}

bool stored_rows_drain(const sumac_plan *plan, sumac_partials *partials, sumac_finalizer *finalizer,
                       sumac_error *err)
{
    bool ok = true;
    for (size_t table_id = partials_get_rows_table_id(partials);
         ok && table_id <= partials_get_parts_table_id(partials); table_id++) {
        drain_job job = {plan, partials, finalizer, table_id,
                         spill_store_plan_tasks(partials->stores[table_id])};
        ok = parallel_run(partials->exec.thread_count, job.tasks.count, run_drain_task, &job, err);
        spill_store_destroy(&partials->stores[table_id]);
    }
    return ok;
}
