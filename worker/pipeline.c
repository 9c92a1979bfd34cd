#include "worker/pipeline.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/exec/operator_chain.h"
#include "common/exec/sinks/sink.h"
#include "common/plan/late_fields.h"
#include "worker/scan/column_loader.h"
#include "worker/scan/format.h"

struct sumac_pipeline {
    const sumac_plan *plan;
    sumac_frame_sender sender;
    sumac_column_loader *loader;
    sumac_scan *scan; /* of the current slice */
    sumac_operator_chain *operators;
    sumac_evaluator *eval;
    sumac_sink *sink;
    sumac_bad_records bad_records;
    bool has_position_column;
    sumac_arena batch_arena;
    sumac_scan_resources scan_resources;
    sumac_expr bounded_time; /* EXPR_NONE unless `stats.times` are collected */
    bool resets_seen_fields;
    size_t unexpected_fields_index; /* the projection index of UNEXPECTED_FIELDS_COLUMN, or COLUMN_NONE */

    /* Per-attempt state. */
    sumac_scan_stats stats;
    sumac_buffer rejects;
    uint64_t position, slice_index, bytes_read;
    double remaining_ratio;
};

sumac_pipeline *pipeline_new(const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                             sumac_scan_resources scan_resources, sumac_frame_sender sender)
{
    sumac_pipeline *pipeline = MEM_NEW(sumac_pipeline);
    mem_configure_huge_pages(budget_bytes);
    pipeline->plan = plan;
    pipeline->sender = sender;
    pipeline->loader = column_loader_new(plan, pipeline->scan_resources = scan_resources);
    pipeline->bounded_time = EXPR_NONE;
    pipeline->operators =
        operator_chain_new(plan, budget_bytes / 2, &pipeline->bad_records, &pipeline->stats);
    pipeline->eval = evaluator_new(plan->exprs, !plan->input.no_default_null_tokens);
    pipeline->sink = plan->has_row_windows     ? window_sink_new(plan, seed, budget_bytes, sender)
                     : plan_has_groups(plan)   ? group_sink_new(plan, seed, budget_bytes, sender)
                     : plan_is_streaming(plan) ? row_sink_new(plan, budget_bytes, sender)
                                               : sort_sink_new(plan, budget_bytes, sender);
    pipeline->unexpected_fields_index = COLUMN_NONE;
    for (size_t i = 0, projection_index = 0; i < plan->column_count; i++) {
        pipeline->has_position_column |= plan->columns[i].kind == COLUMN_POSITION;
        if (plan->columns[i].kind != COLUMN_FIELD)
            continue;
        if (text_equal(plan->columns[i].name, UNEXPECTED_FIELDS_COLUMN))
            pipeline->unexpected_fields_index = projection_index;
        projection_index++;
    }
    return pipeline;
}

void pipeline_destroy(sumac_pipeline **pipeline)
{
    sumac_pipeline *self = *pipeline;
    if (!self)
        return;
    self->sink->destroy(self->sink);
    operator_chain_destroy(&self->operators);
    evaluator_destroy(&self->eval);
    column_loader_destroy(&self->loader);
    arena_free(&self->batch_arena);
    arena_free(&self->bad_records.arena);
    arena_free(&self->stats.arena);
    buffer_free(&self->rejects);
    free(self);
    *pipeline = nullptr;
}

void pipeline_enable_caching(sumac_pipeline *pipeline)
{
    const sumac_plan *plan = pipeline->plan;
    pipeline->bounded_time = plan_split_time_range(plan, &pipeline->batch_arena).time;
    for (size_t i = 0; i < plan->column_count; i++)
        pipeline->resets_seen_fields |= plan->columns[i].is_unconfirmed;
}

void pipeline_begin_attempt(sumac_pipeline *pipeline, uint64_t partition_index)
{
    if (pipeline->resets_seen_fields) {
        column_loader_destroy(&pipeline->loader);
        pipeline->loader = column_loader_new(pipeline->plan, pipeline->scan_resources);
    }
    column_loader_set_bounded_time(pipeline->loader, pipeline->bounded_time);
    scan_stats_reset(&pipeline->stats, pipeline->plan);
    pipeline->sink->begin(pipeline->sink);
    pipeline->position = partition_index << POSITION_ROW_BITS | 1;
    pipeline->rejects.len = pipeline->slice_index = pipeline->bytes_read = 0;
}

static bool has_reached_limit(const sumac_pipeline *pipeline)
{
    return scan_stats_exceeds_pivot_limit(&pipeline->stats, pipeline->plan) ||
           plan_is_limit_reached(pipeline->plan, pipeline->stats.selected_row_count);
}

static bool has_stopped(const sumac_pipeline *pipeline)
{
    return pipeline->stats.stop_reason != STOP_NONE || has_reached_limit(pipeline);
}

static void stop_attempt(sumac_pipeline *pipeline, sumac_stop_reason reason, uint64_t line,
                         const sumac_error *cause)
{
    pipeline->stats.stop_reason = reason;
    pipeline->stats.stop_location = (sumac_record_location){pipeline->slice_index, line};
    pipeline->stats.error = *cause;
}

/* Skips the record if --skip-bad applies to `cause`; otherwise stops the attempt at the record's line. */
static void reject_record(sumac_pipeline *pipeline, size_t record_index, const sumac_error *cause)
{
    const sumac_input_options *options = &pipeline->plan->input;
    if (!options->skips_bad_rows || cause->code != SUMAC_EDATA) {
        stop_attempt(pipeline, STOP_RECORD_ERROR,
                     pipeline->scan->get_raw_record(pipeline->scan, record_index).line_offset, cause);
        return;
    }
    pipeline->stats.bad_row_count++;
    if (options->lists_rejects) {
        sumac_raw_record location = pipeline->scan->get_raw_record(pipeline->scan, record_index);
        pack_reject(&pipeline->rejects, &(sumac_reject){{pipeline->slice_index, location.line_offset},
                                                        text_from_string(cause->message),
                                                        location.text});
    }
}

[[nodiscard]] static bool send_rejects(sumac_pipeline *pipeline, size_t min_bytes, sumac_error *err)
{
    return pipeline->rejects.len < min_bytes ||
           pipeline->sender.send(pipeline->sender.context, FRAME_REJECTS, &pipeline->rejects, err);
}

/* Returns the columns of `batch` with each COLUMN_POSITION filled. */
static const sumac_column *add_position_columns(sumac_pipeline *pipeline, const sumac_operator_batch *batch)
{
    const sumac_plan *plan = pipeline->plan;
    sumac_arena *arena = &pipeline->batch_arena;
    arena_reset(arena);
    sumac_number *positions = arena_alloc(arena, batch->row_count * sizeof *positions);
    uint64_t first = pipeline->position;
    bool is_narrow = number_is_narrow(number_from_i128(first + batch->row_count, 0, arena));
    for (size_t row = 0; row < batch->row_count; row++)
        positions[row] = is_narrow ? number_make_narrow((int64_t)(first + row), 0)
                                   : number_from_i128(first + row, 0, arena);
    sumac_column *columns = arena_alloc(arena, plan->column_count * sizeof *columns);
    for (size_t i = 0; i < plan->column_count; i++)
        columns[i] = plan->columns[i].kind == COLUMN_POSITION
                         ? (sumac_column){.vector = {.type = TYPE_NUMBER, .words = positions}}
                         : batch->columns[i];
    return columns;
}

/* Evaluates WHERE and the sink's expressions without updating any state. Returns the selected row count. */
static size_t prepare_batch(sumac_pipeline *pipeline, const sumac_operator_batch *batch)
{
    sumac_selection rows = batch->rows;
    evaluator_begin_batch(pipeline->eval, pipeline->has_position_column
                                              ? add_position_columns(pipeline, batch)
                                              : batch->columns);
    if (rows.count && pipeline->plan->where != EXPR_NONE)
        rows = evaluator_filter_rows(pipeline->eval, pipeline->plan->where, rows);
    if (rows.count)
        pipeline->sink->prepare(pipeline->sink, pipeline->eval, rows);
    bad_records_add_rejected(&pipeline->bad_records, batch, pipeline->eval);
    return rows.count;
}

static void collect_time_stats(sumac_pipeline *pipeline, const sumac_operator_batch *scanned)
{
    evaluator_begin_batch(pipeline->eval, scanned->columns);
    const sumac_time *times =
        evaluator_compute_vector(pipeline->eval, pipeline->bounded_time, scanned->rows).words;
    sumac_time_stats stats = pipeline->stats.times;
    for (size_t row = 0; row < scanned->row_count; row++)
        stats =
            time_stats_merge(stats, (sumac_time_stats){{times[row], times[row]}, times[row] == WORD_NULL});
    stats.is_incomplete |= evaluator_get_bad_rows(pipeline->eval) != nullptr;
    pipeline->stats.times = stats;
}

/* Finds every record of `scanned` that produces a bad row, and consumes nothing. */
[[nodiscard]] static bool find_bad_records(sumac_pipeline *pipeline, const sumac_operator_batch *scanned,
                                           sumac_error *err)
{
    operator_chain_set_input(pipeline->operators, scanned);
    for (sumac_operator_batch batch; operator_chain_next_batch(pipeline->operators, &batch, err);) {
        if (batch.row_count == 0)
            return true;
        prepare_batch(pipeline, &batch);
    }
    return false;
}

/* Passes the rows of `scanned` to the sink, and returns early at the first batch with a bad row. */
[[nodiscard]] static bool consume_records(sumac_pipeline *pipeline, const sumac_operator_batch *scanned,
                                          sumac_error *err)
{
    operator_chain_set_input(pipeline->operators, scanned);
    for (sumac_operator_batch batch; operator_chain_next_batch(pipeline->operators, &batch, err);) {
        size_t selected_count = batch.row_count ? prepare_batch(pipeline, &batch) : 0;
        if (batch.row_count == 0 || pipeline->bad_records.errors)
            return true;
        sumac_batch_info info = {pipeline->position, pipeline->remaining_ratio, &pipeline->stats};
        pipeline->position += batch.row_count;
        pipeline->stats.selected_row_count += selected_count;
        if (selected_count && !pipeline->sink->consume(pipeline->sink, &info, err))
            return false;
        if (has_reached_limit(pipeline))
            return true;
    }
    return false;
}

/* Rejects the bad records and clears their errors. Returns the valid records before any that stops the
 * attempt. */
static sumac_selection reject_bad_records(sumac_pipeline *pipeline, size_t record_count,
                                          uint16_t *valid_records)
{
    sumac_bad_records *bad_records = &pipeline->bad_records;
    if (!bad_records->errors)
        return (sumac_selection){.count = record_count};
    size_t valid_count = 0;
    for (size_t i = 0; i < record_count && pipeline->stats.stop_reason == STOP_NONE; i++) {
        if (bad_records->errors[i])
            reject_record(pipeline, i, bad_records->errors[i]);
        else
            valid_records[valid_count++] = (uint16_t)i;
    }
    bad_records->errors = nullptr;
    arena_reset(&bad_records->arena);
    return (sumac_selection){valid_records, valid_count};
}

/*
 * A record is consumed whole or not at all. Operators may spread its rows over several batches, so they get a
 * dry run first wherever the job can succeed despite a bad record. Records before one that stops the attempt
 * are still consumed, because they may reach a limit.
 */
[[nodiscard]] static bool process_batch(sumac_pipeline *pipeline, const sumac_scan_batch *records,
                                        sumac_error *err)
{
    const sumac_plan *plan = pipeline->plan;
    sumac_operator_batch scanned = {.columns = column_loader_load_batch(
                                        pipeline->loader, records, pipeline->slice_index, &pipeline->stats),
                                    .row_count = records->row_count,
                                    .rows = {.count = records->row_count}};
    bool needs_dry_run = plan->operator_count && (plan->input.skips_bad_rows ||
                                                  (plan_is_streaming(plan) && plan->limit != LIMIT_NONE));
    uint64_t first_position = pipeline->position;
    if (pipeline->bounded_time != EXPR_NONE && !pipeline->scan->has_all_times)
        collect_time_stats(pipeline, &scanned);
    pipeline->bad_records.errors = nullptr;
    if (!needs_dry_run && !consume_records(pipeline, &scanned, err))
        return false;
    if (needs_dry_run || pipeline->bad_records.errors) {
        uint16_t valid_records[BATCH_ROWS];
        if (plan->operator_count && !find_bad_records(pipeline, &scanned, err))
            return false;
        scanned.rows = reject_bad_records(pipeline, records->row_count, valid_records);
        if (scanned.rows.count && pipeline->position == first_position &&
            !consume_records(pipeline, &scanned, err))
            return false;
    }
    pipeline->stats.row_count += scanned.rows.count;
    if (scanned.rows.count)
        operator_chain_add_unmatched_counts(pipeline->operators, pipeline->stats.unmatched_counts);
    return true;
}

/* Processes the records before the first with an unexpected field, which then stops the attempt. */
[[nodiscard]] static bool process_expected_records(sumac_pipeline *pipeline, sumac_scan_batch records,
                                                   sumac_error *err)
{
    size_t scanned_count = records.row_count;
    sumac_error cause;
    if (pipeline->unexpected_fields_index != COLUMN_NONE)
        records.row_count = find_unexpected_field(
            pipeline->plan, records.columns[pipeline->unexpected_fields_index].cells, scanned_count, &cause);
    if (records.row_count && !process_batch(pipeline, &records, err))
        return false;
    if (records.row_count < scanned_count && !has_stopped(pipeline))
        stop_attempt(pipeline, STOP_RECORD_ERROR,
                     pipeline->scan->get_raw_record(pipeline->scan, records.row_count).line_offset, &cause);
    return true;
}

[[nodiscard]] static bool send_progress(sumac_pipeline *pipeline, const sumac_slice *slice, sumac_error *err)
{
    uint64_t slice_bytes_read = pipeline->scan->get_extent(pipeline->scan).raw_bytes;
    uint64_t size = slice->source->size;
    if (!slice->schema->is_decoded || slice->schema->frame_bytes)
        size = MIN(slice->end, size) - MIN(slice->start, size);
    pipeline->remaining_ratio =
        size > slice_bytes_read ? (double)(size - slice_bytes_read) / (double)(slice_bytes_read + 1) : 0;
    return pipeline->sender.update_progress(pipeline->sender.context, pipeline->bytes_read + slice_bytes_read,
                                            err);
}

[[nodiscard]] static bool read_records(sumac_pipeline *pipeline, const sumac_slice *slice, sumac_error *err)
{
    while (!has_stopped(pipeline)) {
        sumac_scan_batch records;
        sumac_error cause;
        if (!pipeline->scan->read_batch(pipeline->scan, &records, &cause)) {
            sumac_stop_reason reason = cause.code == SUMAC_ELIMIT ? STOP_RECORD_ERROR : STOP_INPUT_ERROR;
            stop_attempt(pipeline, reason, pipeline->scan->get_extent(pipeline->scan).line_count, &cause);
            break;
        }
        if (records.is_end)
            break;
        if (records.record_error)
            reject_record(pipeline, 0, records.record_error);
        else if (records.row_count && !process_expected_records(pipeline, records, err))
            return false;
        if (!send_rejects(pipeline, FRAME_TARGET_BYTES, err) || !send_progress(pipeline, slice, err))
            return false;
    }
    return true;
}

bool pipeline_scan_slice(sumac_pipeline *pipeline, const sumac_slice *slice, const char *file,
                         const char *host, sumac_slice_result *result, sumac_error *err)
{
    sumac_error cause;
    pipeline->scan = column_loader_bind_input(pipeline->loader, slice->schema, file, host);
    if (!pipeline->scan->open(pipeline->scan, slice, &cause))
        stop_attempt(pipeline, STOP_INPUT_ERROR, 0, &cause);
    else if (!read_records(pipeline, slice, err))
        return false;
    if (pipeline->scan->times)
        pipeline->stats.times = time_stats_merge(pipeline->stats.times, *pipeline->scan->times);
    *result = (sumac_slice_result){pipeline->scan->get_extent(pipeline->scan), has_stopped(pipeline)};
    pipeline->bytes_read += result->extent.raw_bytes;
    pipeline->slice_index++;
    return true;
}

bool pipeline_finish_attempt(sumac_pipeline *pipeline, sumac_error *err)
{
    /* A stopped attempt ends the job, so its groups are not sent. */
    bool should_flush_sink = plan_is_streaming(pipeline->plan) || !has_stopped(pipeline);
    if ((should_flush_sink && !pipeline->sink->finish(pipeline->sink, err)) ||
        !send_rejects(pipeline, 1, err))
        return false;
    sumac_buffer serialized = {};
    column_loader_record_seen_fields(pipeline->loader, &pipeline->stats);
    scan_stats_pack(&pipeline->stats, pipeline->plan, &serialized);
    bool ok = pipeline->sender.send(pipeline->sender.context, FRAME_SCAN_STATS, &serialized, err);
    buffer_free(&serialized);
    return ok;
}
