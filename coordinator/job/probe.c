#include "coordinator/job/probe.h"

#include "coordinator/output/report.h"
#include "coordinator/sql/planner/planner.h"

bool entry_has_unsampled_rows(const sumac_catalog_entry *entry)
{
    const sumac_input_schema *schema = entry->schema;
    return !entry->splitter && !schema->is_fully_sampled && !schema->is_empty &&
           schema->format != FORMAT_PARQUET && schema->format != FORMAT_STAGE;
}

sumac_plan *probe_build_plan(const sumac_input_options *options, sumac_text name, const char *condition,
                             bool is_negated, sumac_error *err)
{
    sumac_plan *plan = plan_new();
    plan->input = *options;
    name = arena_copy(&plan->arena, name);
    const sumac_type_hints hints = {.type = COLUMN_TYPE_TEXT, .has_text = true};
    *ARENA_PUSH(&plan->arena, plan->columns, plan->column_count) =
        (sumac_plan_column){.kind = COLUMN_FIELD, .name = name, .hints = hints};
    sumac_expr cell = expr_pool_add_column(plan->exprs, 0, TYPE_CELL, name, hints), test;
    *ARENA_PUSH(&plan->arena, plan->outputs, plan->output_count) =
        (sumac_output){.field = {.name = name, .type = TYPE_CELL}, .expr = cell};
    bool ok = expr_pool_add_call(plan->exprs, condition, &cell, 1, &test, err);
    plan->where = test;
    if (!ok || (is_negated && !expr_pool_add_call(plan->exprs, "not", &test, 1, &plan->where, err)))
        plan_destroy(&plan);
    return plan;
}

sumac_plan *stage_build_trial_plan(sumac_stage *stage, const sumac_query *query)
{
    sumac_error ignored;
    size_t input_count;
    const sumac_planner_input *inputs = catalog_list_schemas(&stage->catalog, &input_count);
    report_set_quiet(true);
    sumac_plan *plan = planner_build_plan(query, stage->catalog.options, inputs, input_count, &ignored);
    report_set_quiet(stage->job->command->is_quiet);
    return plan;
}

[[nodiscard]] static bool scan_entries(const sumac_stage *stage, const sumac_probe *probe,
                                       sumac_writer *writer, sumac_error *err)
{
    sumac_job_context *job = stage->job;
    const sumac_catalog *inputs = &stage->catalog;
    sumac_stage scan = {
        .job = job,
        .catalog = {.options = inputs->options, .hosts = inputs->hosts, .host_count = inputs->host_count},
        .plan = probe->plan,
        .row_limit = LIMIT_NONE};
    catalog_limit_memory(&scan.catalog, job->budget.finalize_bytes, job->options->temp_dir);
    for (size_t i = 0; i < inputs->count; i++) {
        const sumac_catalog_entry *entry = catalog_get_entry(inputs, i);
        if (!probe->reads_entry(entry))
            continue;
        sumac_catalog_entry *copy = catalog_add(&scan.catalog, &entry->input, entry->host_index);
        sumac_input input = copy->input;
        *copy = *entry;
        copy->input = input; /* its strings are evicted with the copy */
        copy->owned_fd = -1;
    }
    const sumac_resources resources = {job->budget.collector_bytes, 1, job->options->temp_dir};
    const sumac_job_stats stats = job->stats;
    scan.plan->encoding = writer_get_encoding(writer);
    scan.collector = collector_new(scan.plan, 0, &resources, writer, nullptr);
    bool ok = stage_scan_inputs(&scan, err);
    worker_pool_release_workers(job->worker_pool, false);
    job->stats = stats;
    collector_destroy(&scan.collector);
    catalog_free(&scan.catalog);
    return ok;
}

bool stage_run_probe(const sumac_stage *stage, const sumac_probe *probe, sumac_error *err)
{
    probe->plan->input.skips_bad_rows = true;
    probe->plan->input.lists_rejects = false;
    sumac_stage_result *result = stage_result_new(stage->job->options->temp_dir, err);
    bool ok = result && scan_entries(stage, probe, result->writer, err) &&
              (!writer_get_schema(result->writer) ||
               (writer_commit(result->writer, err) &&
                stage_result_read_batches(result, probe->on_batch, probe->context, err)));
    stage_result_destroy(&result);
    return ok;
}

sumac_input_schema *entry_copy_schema(sumac_catalog_entry *entry, sumac_arena *arena)
{
    sumac_input_schema *schema = ARENA_NEW(arena, sumac_input_schema);
    *schema = *entry->schema;
    schema->columns = nullptr;
    schema->column_count = 0;
    for (size_t i = 0; i < entry->schema->column_count; i++)
        *ARENA_PUSH(arena, schema->columns, schema->column_count) = entry->schema->columns[i];
    entry->schema = schema;
    return schema;
}
