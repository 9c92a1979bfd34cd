/* Executes the plan of one stage: its scan, with or without the cache, and then its finalizer. */
#include "common/base/sysinfo.h"
#include "coordinator/job/shuffle.h"
#include "coordinator/output/report.h"
#include "coordinator/sql/planner/planner.h"

/* Row and byte counts refer to the user's inputs, and the group count to the final result. */
static void update_job_stats(sumac_job_stats *stats, const sumac_stage *stage, bool reads_inputs)
{
    sumac_job_totals totals = collector_get_totals(stage->collector);
    if (reads_inputs) {
        stats->row_count += totals.row_count;
        stats->input_bytes += stage->committed_bytes;
    }
    stats->group_count = totals.group_count;
    stats->bad_row_count += totals.bad_row_count;
    stats->spilled_bytes += totals.spilled_bytes;
}

static size_t estimate_plan_bytes(const sumac_plan *plan)
{
    return plan->arena.total_bytes + PLAN_SIZE_FACTOR * (expr_pool_get_memory_usage(plan->exprs) +
                                                         expr_pool_get_memory_usage(plan->finalize.exprs));
}

/* Returns what remains of `budget_bytes` beside the stage's catalog, query and plan. */
static size_t subtract_stage_bytes(size_t budget_bytes, const sumac_stage *stage)
{
    const sumac_job_context *job = stage->job;
    size_t stage_bytes = catalog_get_memory_usage(&stage->catalog) + job->command->arena.total_bytes +
                         job->arena.total_bytes + estimate_plan_bytes(stage->plan);
    return budget_bytes - MIN(stage_bytes, budget_bytes - budget_bytes / 6);
}

static bool is_cacheable_stage(const sumac_stage *stage)
{
    if (!stage->job->cache.is_open || !plan_has_groups(stage->plan) || stage_reads_result(stage))
        return false;
    for (size_t i = 0; i < stage->plan->column_count; i++)
        if (stage->plan->columns[i].kind == COLUMN_POSITION) /* its values cannot be rebased */
            return false;
    return true;
}

[[nodiscard]] static bool scan_with_cache(sumac_stage *stage, sumac_error *err)
{
    sumac_job_context *job = stage->job;
    bool ok =
        (stage->cache = input_cache_new(&job->cache, stage->plan, &stage->catalog, stage->collector, err)) &&
        input_cache_load_entries(stage->cache, &job->next_attempt_id, &job->stats.cache, err) &&
        stage_scan_inputs(stage, err);
    input_cache_destroy(&stage->cache);
    return ok;
}

/* A stage and its consumer collect at the same time, so each gets half of the memory. */
static void create_collector(sumac_stage *stage, sumac_writer *writer, bool shares_memory)
{
    sumac_job_context *job = stage->job;
    sumac_resources resources = {subtract_stage_bytes(job->budget.collector_bytes, stage) >> shares_memory,
                                 sysinfo_get_core_count(), job->options->temp_dir};
    stage->plan->encoding = writer_get_encoding(writer);
    stage->collector = collector_new(stage->plan, stage->seed, &resources, writer, job->rejects_writer);
}

void stage_begin_consumer(sumac_stage *stage, sumac_writer *writer)
{
    stage->seed = sysinfo_get_random();
    shuffle_prepare_plan(stage);
    create_collector(stage, writer, true);
}

[[nodiscard]] static bool run_scan(sumac_stage *stage, sumac_writer *writer, sumac_error *err)
{
    const sumac_partitioned_input *partitioned = &stage->partitioned_input;
    if (partitioned->scan) {
        stage_begin_consumer(stage, writer);
        return partitioned->scan(partitioned->context, stage, err);
    }
    if (stage->collector) /* it is a consumer, and scans what the merge tasks have left */
        return stage_scan_inputs(stage, err);
    bool is_cached = is_cacheable_stage(stage);
    stage->seed = is_cached ? stage->job->cache.seed : sysinfo_get_random();
    if (!is_cached)
        shuffle_prepare_plan(stage);
    create_collector(stage, writer, stage->consumer != nullptr);
    return is_cached ? scan_with_cache(stage, err) : stage_scan_inputs(stage, err);
}

bool stage_execute_plan(sumac_stage *stage, const sumac_query *query, sumac_writer *writer, sumac_error *err)
{
    sumac_job_context *job = stage->job;
    sumac_catalog *catalog = &stage->catalog;
    bool reads_inputs = !stage_reads_result(stage), is_scanned = run_scan(stage, writer, err);
    if (is_scanned) {
        sumac_text missing_column = collector_find_missing_column(stage->collector);
        size_t input_count = 0;
        const sumac_planner_input *inputs =
            text_is_null(missing_column) ? nullptr : catalog_list_schemas(catalog, &input_count);
        is_scanned = text_is_null(missing_column) ||
                     planner_fail_missing_column(query, missing_column, inputs, input_count, err);
    }
    worker_pool_release_workers(job->worker_pool, writer == job->result_writer);
    report_clear_progress();
    bool ok = is_scanned && collector_finish(stage->collector,
                                             subtract_stage_bytes(job->budget.finalize_bytes, stage) >>
                                                 (stage->consumer != nullptr),
                                             err);
    update_job_stats(&job->stats, stage, reads_inputs);
    return ok;
}
