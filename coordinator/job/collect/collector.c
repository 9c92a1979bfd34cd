#include "coordinator/job/collect/collector.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/exec/finalize/finalizer.h"
#include "common/exec/finalize/ordering.h"
#include "common/exec/finalize/stored_rows.h"
#include "coordinator/job/collect/diagnostics.h"
#include "coordinator/job/collect/rejects.h"
#include "coordinator/job/collect/staging.h"
#include "coordinator/output/report.h"

struct sumac_collector {
    const sumac_plan *plan;
    sumac_resources resources;
    sumac_writer *result, *rejects;
    sumac_buffer_pool pool;
    sumac_staging staging;
    sumac_partials partials;
    sumac_scan_stats stats;
    const char **text_locations; /* per column: the "file:line" of the first text cell in `stats` */
    uint64_t streamed_row_count;
    size_t large_record_bytes; /* the size of the largest sort record, if it exceeds a frame */
    sumac_grouping_stats group_stats;
    /* For a plan without groups: the encoder that slices streamed rows, or the ordering of sorted rows. */
    sumac_encoder *encoder;
    sumac_ordering *ordering;
    sumac_window_store *window_store; /* for windows over rows */
};

/* The approximate memory that one thread needs for its batches, tables and spill buffers. */
constexpr size_t THREAD_MEMORY_BYTES = 12 * MIB;
/* The number of buffers of one thread that each grow to hold the largest record. */
constexpr size_t LARGE_RECORD_COPY_COUNT = 4;

/*
 * Assigns `pool_bytes` to the buffer pool and the remainder to the group tables. Each thread has two tables
 * for merging and one for finalizing.
 */
static void divide_memory(sumac_collector *collector, size_t memory_bytes, size_t pool_bytes)
{
    sumac_exec_context *exec = &collector->partials.exec;
    size_t copy_bytes = LARGE_RECORD_COPY_COUNT * collector->large_record_bytes;
    pool_bytes -= MIN(copy_bytes, pool_bytes - pool_bytes / 16);
    size_t remaining_bytes = memory_bytes - pool_bytes;
    collector->pool.limit_bytes = pool_bytes;
    exec->thread_count =
        MAX(MIN(collector->resources.thread_count, remaining_bytes / (THREAD_MEMORY_BYTES + copy_bytes)), 1);
    collector->pool.thread_count = exec->thread_count;
    size_t thread_bytes = remaining_bytes / exec->thread_count;
    exec->table_budget_bytes = (thread_bytes - MIN(copy_bytes, thread_bytes / 2)) / 4;
}

sumac_collector *collector_new(const sumac_plan *plan, uint64_t seed, const sumac_resources *resources,
                               sumac_writer *result, sumac_writer *rejects)
{
    sumac_collector *collector = MEM_NEW(sumac_collector);
    *collector =
        (sumac_collector){.plan = plan, .resources = *resources, .result = result, .rejects = rejects};
    mem_configure_huge_pages(resources->memory_bytes);
    collector->pool.spill = spill_file_new(resources->temp_dir);
    staging_init(&collector->staging, &collector->pool);
    partials_init(&collector->partials, plan,
                  (sumac_exec_context){
                      .pool = &collector->pool, .seed = seed, .max_thread_count = resources->thread_count});
    divide_memory(collector, resources->memory_bytes, resources->memory_bytes / 3 * 2);
    if (plan_has_ordered_rows(plan))
        collector->window_store = window_store_new(plan, &collector->partials.exec);
    scan_stats_reset(&collector->stats, plan);
    collector->text_locations = ARENA_ARRAY(&collector->stats.arena, const char *, plan->column_count);
    return collector;
}

void collector_destroy(sumac_collector **collector)
{
    sumac_collector *self = *collector;
    if (!self)
        return;
    encoder_destroy(&self->encoder);
    ordering_destroy(&self->ordering);
    window_store_destroy(&self->window_store);
    partials_free(&self->partials);
    staging_free(&self->staging);
    spill_file_destroy(&self->pool.spill);
    arena_free(&self->stats.arena);
    free(self);
    *collector = nullptr;
}

bool collector_is_valid_frame(const sumac_collector *collector, sumac_frame_kind kind, sumac_text bytes)
{
    if (kind == FRAME_PARTIAL)
        return partials_is_valid_frame(&collector->partials, bytes);
    if (kind == FRAME_ROWS)
        return (plan_is_streaming(collector->plan) || collector->window_store) &&
               bytes.len > sizeof(uint64_t);
    if (kind == FRAME_SORT_RECORDS)
        return collector->plan->row_order_count && records_count(bytes);
    return kind == FRAME_SCAN_STATS || (kind == FRAME_REJECTS && collector->rejects);
}

bool collector_stage_frame(sumac_collector *collector, uint64_t attempt_id, sumac_frame frame,
                           sumac_error *err)
{
    /* The sort record of a group holds its key twice. */
    size_t record_bytes = frame.kind == FRAME_PARTIAL ? 2 * frame.bytes.len : frame.bytes.len;
    if (frame.bytes.len > 2 * FRAME_CAPACITY && record_bytes > collector->large_record_bytes) {
        collector->large_record_bytes = record_bytes;
        divide_memory(collector, collector->resources.memory_bytes,
                      collector->resources.memory_bytes / 3 * 2);
    }
    if (frame.kind != FRAME_PARTIAL)
        return staging_add_frame(&collector->staging, attempt_id, frame, err);
    bool ok = partials_add_frame(
        &collector->partials, staging_get_attempt_index(&collector->staging, attempt_id), frame.bytes, err);
    frame.release(frame.owner);
    return ok;
}

void collector_discard_attempt(sumac_collector *collector, uint64_t attempt_id)
{
    staging_discard_attempt(&collector->staging, attempt_id);
}

[[nodiscard]] static bool on_result_schema(void *writer, const sumac_result_schema *schema, sumac_error *err)
{
    return writer_get_schema(writer) || writer_begin(writer, schema, err);
}

[[nodiscard]] static bool on_result_rows(void *writer, sumac_text rows, sumac_error *err)
{
    return writer_write(writer, rows, err);
}

static sumac_result_sink make_result_sink(const sumac_collector *collector)
{
    return (sumac_result_sink){.encoding = writer_get_encoding(collector->result),
                               .begin = on_result_schema,
                               .write = on_result_rows,
                               .report_note = report_note,
                               .context = collector->result};
}

[[nodiscard]] static bool begin_writers(sumac_collector *collector, sumac_error *err)
{
    if (collector->rejects && !writer_get_schema(collector->rejects) &&
        !rejects_begin_output(collector->rejects, err))
        return false;
    const sumac_plan *plan = collector->plan;
    if (plan_has_finalizer(plan) || writer_get_schema(collector->result))
        return true;
    sumac_result_schema plan_schema = plan_get_result_schema(plan, &collector->stats.arena);
    if (!writer_begin(collector->result, &plan_schema, err))
        return false;
    const sumac_result_schema *schema = writer_get_schema(collector->result);
    if (plan_is_streaming(plan))
        collector->encoder = encoder_new(schema, plan->encoding);
    else
        collector->ordering =
            ordering_new(plan, schema, 0, &collector->partials.exec, make_result_sink(collector));
    return true;
}

/* Writes the rows of `frame` that are within the plan's offset and limit. */
[[nodiscard]] static bool write_rows(sumac_collector *collector, sumac_text frame, sumac_error *err)
{
    const sumac_plan *plan = collector->plan;
    sumac_text rows = {frame.data, frame.len - sizeof(uint64_t)};
    uint64_t first_row = collector->streamed_row_count,
             required_row_count = plan_get_required_row_count(plan);
    collector->streamed_row_count += load_u64(rows.data + rows.len);
    if (first_row >= required_row_count || collector->streamed_row_count <= plan->offset)
        return true;
    if (first_row < plan->offset || collector->streamed_row_count > required_row_count)
        rows = encoder_slice_rows(collector->encoder, rows, plan->offset - MIN(first_row, plan->offset),
                                  required_row_count - first_row);
    return writer_write(collector->result, rows, err);
}

typedef struct {
    sumac_collector *collector;
    const sumac_slice_location *slices;
    size_t slice_count;
} commit_context;

[[nodiscard]] static bool apply_frame(void *context, sumac_frame_kind kind, sumac_text bytes,
                                      sumac_error *err)
{
    const commit_context *commit = context;
    sumac_collector *collector = commit->collector;
    if (kind == FRAME_ROWS && collector->window_store)
        return window_store_add_rows(collector->window_store,
                                     (sumac_text){bytes.data, bytes.len - sizeof(uint64_t)}, err);
    if (kind == FRAME_ROWS)
        return write_rows(collector, bytes, err);
    if (kind == FRAME_SORT_RECORDS)
        return ordering_add_records(collector->ordering, bytes, err);
    if (kind == FRAME_REJECTS)
        return rejects_write_frame(collector->rejects, bytes, commit->slices, commit->slice_count, err);
    return scan_stats_merge(&collector->stats, collector->plan, bytes, commit->slice_count, err);
}

/* Staging reallocates these arrays, so the merger receives them just before it runs. */
static void publish_attempt_states(sumac_collector *collector)
{
    collector->partials.exec.attempt_statuses = collector->staging.statuses;
    collector->partials.exec.position_offsets = collector->staging.position_offsets;
}

void collector_move_attempt(sumac_collector *collector, uint64_t attempt_id, uint64_t old_partition_index,
                            uint64_t partition_index)
{
    staging_set_position_offset(&collector->staging, attempt_id,
                                (partition_index - old_partition_index) << POSITION_ROW_BITS);
}

sumac_time_stats collector_get_attempt_times(const sumac_collector *collector)
{
    return collector->stats.times;
}

bool collector_commit_attempt(sumac_collector *collector, uint64_t attempt_id,
                              const sumac_slice_location *slices, size_t slice_count, sumac_error *err)
{
    commit_context commit = {collector, slices, slice_count};
    if (!begin_writers(collector, err) ||
        !staging_commit_attempt(&collector->staging, attempt_id, apply_frame, &commit, err))
        return false;
    if (collector_is_limit_reached(collector))
        return true; /* errors after the limit are ignored */
    format_text_locations(&collector->stats, collector->plan, slices, collector->text_locations);
    publish_attempt_states(collector);
    return check_scan_stats(&collector->stats, collector->plan, slices, collector->text_locations, err) &&
           partials_compact(&collector->partials, err);
}

static void add_group_stats(sumac_grouping_stats *total, sumac_grouping_stats added)
{
    total->group_count += added.group_count;
    total->finest_group_count += added.finest_group_count;
    total->diagnostics |= added.diagnostics;
}

void collector_commit_partials(sumac_collector *collector, uint64_t attempt_id, sumac_grouping_stats finished)
{
    staging_commit_partials(&collector->staging, attempt_id);
    add_group_stats(&collector->group_stats, finished);
    collector->partials.is_incomplete |= finished.group_count > 0;
}

sumac_partials *collector_get_partials(sumac_collector *collector)
{
    publish_attempt_states(collector);
    return &collector->partials;
}

bool collector_is_limit_reached(const sumac_collector *collector)
{
    return plan_is_limit_reached(collector->plan, collector->streamed_row_count);
}

sumac_text collector_find_missing_column(const sumac_collector *collector)
{
    const sumac_plan *plan = collector->plan;
    /* Once the limit is reached, the column may be in rows that were not scanned. */
    for (size_t i = 0; i < plan->column_count && !collector_is_limit_reached(collector); i++)
        if (plan->columns[i].is_unconfirmed && !collector->stats.columns[i].is_present &&
            collector->stats.row_count)
            return plan->columns[i].name;
    return TEXT_NULL;
}

[[nodiscard]] static bool finalize_groups(sumac_collector *collector, sumac_error *err)
{
    const sumac_plan *plan = collector->plan;
    sumac_partials *partials = collector_get_partials(collector);
    sumac_finalizer *finalizer = finalizer_new(plan, &partials->exec, make_result_sink(collector), err);
    sumac_grouping_stats merged = {};
    bool ok = finalizer && stored_rows_drain(plan, partials, finalizer, err) &&
              (plan->has_row_windows ||
               grouping_sets_finalize(plan, partials, finalizer_add_groups, finalizer, &merged, err));
    if (ok) {
        add_group_stats(&collector->group_stats, merged);
        report_group_diagnostics(&collector->stats, plan, &collector->group_stats);
        ok = finalizer_finish(finalizer, err);
    }
    finalizer_destroy(&finalizer);
    return ok;
}

[[nodiscard]] static bool finalize_rows(sumac_collector *collector, sumac_error *err)
{
    sumac_finalizer *finalizer =
        finalizer_new(collector->plan, &collector->partials.exec, make_result_sink(collector), err);
    if (!finalizer)
        return false;
    finalizer_adopt_rows(finalizer, &collector->window_store);
    bool ok = finalizer_finish(finalizer, err);
    finalizer_destroy(&finalizer);
    return ok;
}

/* Removes each hidden output that forwards a field that no row had, so that the next stage cannot name it. */
static void remove_absent_fields(const sumac_collector *collector)
{
    const sumac_plan *plan = collector->plan;
    for (size_t i = 0; collector->stats.row_count && i < plan->output_count; i++) {
        const sumac_field *field = &plan->outputs[i].field;
        for (size_t j = 0; field->role == ROLE_HIDDEN && j < plan->column_count; j++)
            if (plan->columns[j].kind == COLUMN_FIELD && !collector->stats.columns[j].is_present &&
                text_equal(plan->columns[j].name, field->name))
                writer_clear_field_name(collector->result, i);
    }
}

bool collector_finish(sumac_collector *collector, size_t memory_bytes, sumac_error *err)
{
    if (!report_input_diagnostics(&collector->stats, collector->plan, err) || !begin_writers(collector, err))
        return false;
    divide_memory(collector, memory_bytes, memory_bytes / 2);
    bool ok = collector->ordering ? ordering_finish(collector->ordering, err)
              : collector->window_store
                  ? finalize_rows(collector, err)
                  : !plan_has_finalizer(collector->plan) || finalize_groups(collector, err);
    if (ok)
        remove_absent_fields(collector);
    return ok;
}

sumac_job_totals collector_get_totals(const sumac_collector *collector)
{
    return (sumac_job_totals){.row_count = collector->stats.row_count,
                              .bad_row_count = collector->stats.bad_row_count,
                              .group_count = collector->group_stats.group_count,
                              .spilled_bytes = spill_file_get_size(collector->pool.spill)};
}
