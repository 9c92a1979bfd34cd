#include "coordinator/job/stage.h"

#include "common/base/sysinfo.h"
#include "coordinator/job/field_probe.h"
#include "coordinator/job/partitioning.h"
#include "coordinator/job/shuffle.h"
#include "coordinator/job/type_probe.h"
#include "coordinator/sql/parser/ast.h"
#include "coordinator/sql/parser/column_demand.h"
#include "coordinator/sql/planner/input_demand.h"
#include "coordinator/sql/planner/planner.h"
#include "coordinator/sql/planner/pruning.h"

#include <fcntl.h>
#include <unistd.h>

/* Starting a worker takes about as long as scanning this many bytes. */
constexpr uint64_t WORKER_STARTUP_COST_BYTES = 4 * MIB;
static const char SUBQUERY_NAME[] = "(subquery)";

bool stage_start_workers(sumac_stage *stage, uint64_t cost_bytes, sumac_error *err)
{
    sumac_job_context *job = stage->job;
    return worker_pool_grow(
        job->worker_pool,
        job->options->has_worker_count ? SIZE_MAX : cost_bytes / WORKER_STARTUP_COST_BYTES + 1, err);
}

[[nodiscard]] static bool start_workers_and_infer(sumac_stage *stage, sumac_error *err)
{
    uint64_t cost_bytes = 0;
    for (size_t i = 0; i < stage->catalog.count; i++)
        cost_bytes += catalog_get_entry(&stage->catalog, i)->input.size + OPEN_COST_BYTES;
    return stage_start_workers(stage, cost_bytes, err) && stage_infer_schemas(stage, err);
}

/* A table that names the same files as the first is read in the same way. */
static bool is_first_table(const sumac_job_context *job, const char *const *patterns, size_t pattern_count)
{
    const sumac_query *query = job->command->query;
    sumac_string_list first = query_get_first_table(
        query->has_no_from && query->subqueries.count ? query->subqueries.items[0]->query : query);
    bool is_same = first.count == pattern_count;
    for (size_t i = 0; is_same && i < pattern_count; i++)
        is_same = strcmp(first.items[i], patterns[i]) == 0;
    return is_same;
}

/* Returns the options of a table whose format is detected. Only the query's names, the zone and the current
 * time are the job's.
 */
static const sumac_input_options *make_default_options(sumac_stage *stage)
{
    const sumac_time_rules *rules = &stage->job->command->input.time_rules;
    sumac_input_options *options = ARENA_NEW(&stage->catalog.arena, sumac_input_options);
    options->time_rules = (sumac_time_rules){.zone = rules->zone, .now = rules->now};
    options->query_names = stage->job->command->input.query_names;
    options->query_name_count = stage->job->command->input.query_name_count;
    return options;
}

[[nodiscard]] static bool prepare_file_inputs(sumac_stage *stage, const sumac_query *query, sumac_error *err)
{
    size_t pattern_count;
    const char *const *patterns = query_get_patterns(query, &pattern_count);
    bool is_first = is_first_table(stage->job, patterns, pattern_count);
    stage->catalog.options = is_first ? &stage->job->command->input : make_default_options(stage);
    stage->row_limit =
        query_get_innermost_block(query)->joins.count ? LIMIT_NONE : query_get_row_limit(query);
    catalog_limit_memory(&stage->catalog, stage->job->budget.finalize_bytes, stage->job->options->temp_dir);
    if (!query_reads_all_columns(query))
        stage->catalog.query_texts = stage->job->command->query_texts;
    stage->catalog.filter = pruning_filter_new(query, stage->catalog.options);
    bool ok = is_first && stage->job->options->has_local_files
                  ? stage_list_host_files(stage, patterns, pattern_count, err)
                  : catalog_list_inputs(&stage->catalog, patterns, pattern_count, err);
    pruning_filter_destroy(&stage->catalog.filter);
    return ok && start_workers_and_infer(stage, err);
}

/* `reader` is NULL, or the stage of `consumer` if it may run in the merge tasks of `query`. */
[[nodiscard]] static sumac_stage_result *materialize_query(sumac_job_context *job, const sumac_query *query,
                                                           const sumac_query *consumer, sumac_stage *reader,
                                                           sumac_error *err)
{
    for (size_t i = 0; i < job->stage_count; i++)
        if (job->stages[i].query == query)
            return job->stages[i].result;
    sumac_stage_result *result = stage_result_new(job->options->temp_dir, err);
    if (!result)
        return nullptr;
    size_t index = job->stage_count;
    *ARENA_PUSH(&job->arena, job->stages, job->stage_count) = (sumac_finished_stage){query, result, reader};
    bool ok = job_run_query(job, query_specialize_stage(query, consumer, &job->arena), result->writer, err) &&
              writer_commit(result->writer, err);
    job->stages[index].reader = nullptr;
    return ok ? result : nullptr;
}

sumac_stage_result *job_materialize_query(sumac_job_context *job, const sumac_query *query,
                                          const sumac_query *consumer, sumac_error *err)
{
    return materialize_query(job, query, consumer, nullptr, err);
}

void job_free_stage_results(sumac_job_context *job)
{
    for (size_t i = 0; i < job->stage_count; i++)
        stage_result_destroy(&job->stages[i].result);
    arena_free(&job->arena);
    job->stage_count = 0;
}

bool stage_add_result_input(sumac_stage *stage, const sumac_stage_result *result, const char *name,
                            sumac_error *err)
{
    const sumac_input_options *input = &stage->job->command->input;
    sumac_input_options *options = ARENA_NEW(&stage->catalog.arena, sumac_input_options);
    /* Cells that pass through a stage unparsed are still read by the input's rules. */
    *options = (sumac_input_options){.no_default_null_tokens = input->no_default_null_tokens,
                                     .skips_bad_rows = input->skips_bad_rows,
                                     .lists_rejects = input->lists_rejects,
                                     .time_rules = input->time_rules};
    stage->catalog.options = options;
    return catalog_add_stage_result(&stage->catalog, result, name, err);
}

bool stage_replace_result_input(sumac_stage *stage, const sumac_stage_result *result, sumac_error *err)
{
    sumac_catalog_entry *entry = catalog_get_entry(&stage->catalog, 0);
    entry->has_fingerprint = false;
    return dup3(result->fd, entry->owned_fd, O_CLOEXEC) >= 0
               ? catalog_adopt_file(&stage->catalog, entry, entry->owned_fd, err)
               : sumac_fail_errno(err, nullptr, "cannot read %s", entry->input.name);
}

/*
 * Runs the subquery of `query`, and adds its result as the stage's input. Under --explain, the catalog stays
 * empty if the result's columns are known only after running the subquery.
 */
[[nodiscard]] static bool prepare_subquery_input(sumac_stage *stage, const sumac_query *query,
                                                 sumac_error *err)
{
    const sumac_query *subquery = query_get_subquery(query);
    bool may_consume = stage->query && !query_is_shared(subquery) && !subquery->union_all.branch_count &&
                       shuffle_can_exchange_rows(stage->job);
    sumac_stage_result *result =
        materialize_query(stage->job, subquery, query, may_consume ? stage : nullptr, err);
    if (!result || !writer_get_schema(result->writer))
        return result != nullptr;
    bool ok = stage->catalog.count ? stage_replace_result_input(stage, result, err)
                                   : stage_add_result_input(stage, result, SUBQUERY_NAME, err);
    if (!query_is_shared(subquery))
        stage_result_close_file(result);
    return ok;
}

bool stage_prepare_inputs(sumac_stage *stage, const sumac_query *query, sumac_error *err)
{
    return (query_get_subquery(query) ? prepare_subquery_input : prepare_file_inputs)(stage, query, err);
}

[[nodiscard]] static bool explain_stage(sumac_stage *stage, const sumac_query *query, sumac_writer *writer,
                                        sumac_error *err)
{
    if (stage_reads_result(stage))
        buffer_printf(&stage->job->explanation, "then, over that result:\n");
    planner_explain_plan(query, stage->plan, &stage->job->explanation);
    if (!stage_reads_result(stage)) {
        if (!stage_start_workers(stage, partitioning_from_stage(stage).cost_bytes, err))
            return false;
        stage_explain(stage, &stage->job->explanation);
    }
    if (!writer || stage->plan->pivot.on_key_count)
        return true;
    sumac_result_schema schema = plan_get_result_schema(stage->plan, &stage->catalog.arena);
    return writer_begin(writer, &schema, err);
}

[[nodiscard]] static bool build_plan(sumac_stage *stage, const sumac_query *query, sumac_error *err)
{
    size_t input_count;
    const sumac_planner_input *inputs = catalog_list_schemas(&stage->catalog, &input_count);
    stage->plan = planner_build_plan(query, stage->catalog.options, inputs, input_count, err);
    return stage->plan != nullptr;
}

/* Plans the stage that will read `writer` before `stage` runs, if its merge tasks can run that stage too. */
[[nodiscard]] static bool attach_consumer(sumac_stage *stage, sumac_writer *writer, sumac_error *err)
{
    const sumac_job_context *job = stage->job;
    const sumac_finished_stage *pending = job->stages;
    while (pending < job->stages + job->stage_count &&
           !(pending->reader && pending->result->writer == writer))
        pending++;
    if (pending == job->stages + job->stage_count || !shuffle_can_feed_consumer(stage->plan))
        return true;
    sumac_stage *reader = pending->reader;
    sumac_result_schema schema = plan_get_result_schema(stage->plan, &stage->catalog.arena);
    if (!writer_begin(writer, &schema, err) ||
        !stage_add_result_input(reader, pending->result, SUBQUERY_NAME, err) ||
        !build_plan(reader, reader->query, err))
        return false;
    if (!reader->plan->finalize.is_range_scan) {
        stage_begin_consumer(reader, reader->writer);
        stage->consumer = reader;
    }
    return true;
}

bool stage_run_query(sumac_stage *stage, const sumac_query *query, sumac_writer *writer, sumac_error *err)
{
    if (!stage->plan && !build_plan(stage, query, err))
        return false;
    if (stage->plan->finalize.is_range_scan && !stage_resolve_histograms(stage, query, err))
        return false;
    if (stage->rejects_late_fields)
        plan_reject_late_fields(stage->plan);
    if (stage->job->command->is_explain)
        return explain_stage(stage, query, writer, err);
    return attach_consumer(stage, writer, err) && stage_execute_plan(stage, query, writer, err);
}

void stage_free(sumac_stage *stage)
{
    collector_destroy(&stage->collector);
    plan_destroy(&stage->plan);
    catalog_free(&stage->catalog);
}

bool job_run_query(sumac_job_context *job, const sumac_query *query, sumac_writer *writer, sumac_error *err)
{
    if (query->union_all.branch_count)
        return job_run_union(job, query, writer, err);
    if (query_get_innermost_block(query)->joins.count)
        return job_run_joins(job, query, writer, err);
    sumac_stage stage = {.job = job, .query = query, .writer = writer};
    bool ok = stage_prepare_inputs(&stage, query, err) && stage_probe_late_fields(&stage, query, err) &&
              stage_probe_field_types(&stage, query, err);
    if (ok && query_get_subquery(query) && stage.catalog.count == 0)
        buffer_printf(&job->explanation,
                      "then a query over that result, once the pivot's columns are known\n");
    else
        ok = ok && stage_run_query(&stage, query, writer, err);
    stage_free(&stage);
    return ok;
}
