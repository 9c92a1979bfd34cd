/* Runs the range scan of a query with histogram keys, and plans the query again with its result. */
#include "coordinator/job/result_reader.h"
#include "coordinator/job/stage.h"
#include "coordinator/output/report.h"
#include "coordinator/sql/planner/planner.h"

typedef struct {
    sumac_number_range *items;
    sumac_arena *arena;
} range_list;

/* Stores the single row of `batch`, which has a minimum and a maximum for each range, in `context`. */
static bool store_ranges(void *context, const sumac_column_batch *batch, sumac_text, sumac_error *)
{
    const range_list *ranges = context;
    for (size_t i = 0; i < batch->column_count / 2; i++)
        ranges->items[i] =
            (sumac_number_range){number_copy(batch->columns[2 * i].words[0], ranges->arena),
                                 number_copy(batch->columns[2 * i + 1].words[0], ranges->arena)};
    return true;
}

/* The main scan repeats this scan's notes, rejects and row counts, so they are discarded. */
[[nodiscard]] static bool scan_ranges(sumac_stage *stage, const sumac_query *query,
                                      sumac_number_range *ranges, sumac_error *err)
{
    sumac_job_context *job = stage->job;
    sumac_catalog *catalog = &stage->catalog;
    for (size_t i = 0; i < catalog->count; i++) {
        sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        if (entry->splitter && !catalog_spool_records(catalog, entry, job->options->temp_dir, err))
            return false;
    }
    sumac_stage_result *result = stage_result_new(job->options->temp_dir, err);
    if (!result)
        return false;
    const sumac_job_stats stats = job->stats;
    sumac_writer *rejects_writer = job->rejects_writer;
    job->rejects_writer = nullptr;
    stage->plan->input.lists_rejects = false;
    report_set_quiet(true);
    bool ok =
        stage_execute_plan(stage, query, result->writer, err) && writer_commit(result->writer, err) &&
        stage_result_read_batches(result, store_ranges, &(range_list){ranges, &stage->catalog.arena}, err);
    report_set_quiet(job->command->is_quiet);
    job->rejects_writer = rejects_writer;
    job->stats = stats;
    collector_destroy(&stage->collector);
    stage_result_destroy(&result);
    stage->committed_bytes = stage->partition_count = 0;
    catalog_rewind(&stage->catalog);
    return ok;
}

bool stage_resolve_histograms(sumac_stage *stage, const sumac_query *query, sumac_error *err)
{
    const size_t count = stage->plan->output_count / 2;
    sumac_number_range *ranges = ARENA_ARRAY(&stage->catalog.arena, sumac_number_range, count);
    for (size_t i = 0; i < count; i++)
        ranges[i] = (sumac_number_range){WORD_NULL, WORD_NULL};
    if (stage->job->command->is_explain)
        buffer_printf(&stage->job->explanation, "first, a scan for the range of each histogram key\n");
    else if (!scan_ranges(stage, query, ranges, err))
        return false;
    plan_destroy(&stage->plan);
    size_t input_count;
    const sumac_planner_input *inputs = catalog_list_schemas(&stage->catalog, &input_count);
    stage->plan =
        planner_build_histogram_plan(query, stage->catalog.options, inputs, input_count, ranges, err);
    return stage->plan != nullptr;
}
