#include "worker/shuffle/merge_task.h"

#include "common/base/file_io.h"
#include "common/base/interrupt.h"
#include "common/exec/combiner.h"
#include "common/exec/distinct.h"
#include "common/exec/finalize/grouping_sets.h"
#include "common/exec/finalize/stored_rows.h"

/* Keeps the states of one group well within a message. */
constexpr size_t MAX_DISTINCT_TABLE_BYTES = 64 * MIB;

typedef struct {
    const sumac_merge_config *config;
    sumac_partials partials;
    sumac_frame_writer writer;
    size_t chunk_count; /* of rows or result parts, which are dealt to the buckets in turn */
} merge_task;

/* Sends the combined groups of the first `table_count` tables. */
[[nodiscard]] static bool send_combined_tables(merge_task *self, size_t table_count, sumac_error *err)
{
    const sumac_partials *partials = &self->partials;
    sumac_combiner *combiner = combiner_new(&partials->grouping, partials->exec.seed,
                                            partials->exec.table_budget_bytes, &self->writer);
    bool ok = true;
    for (size_t table_id = 0; ok && table_id < table_count; table_id++) {
        for (size_t bucket_index = 0; ok && bucket_index < BUCKET_COUNT; bucket_index++) {
            ok = combiner_begin_bucket(combiner, table_id, bucket_index, err);
            for (uint64_t position = 0; ok && position != STORE_POSITION_END;)
                ok = spill_store_read_part(partials->stores[table_id], bucket_index, &position, 16 * MIB,
                                           combiner_add_chunk, combiner, err) &&
                     interrupt_check(err);
        }
    }
    ok = ok && combiner_flush(combiner, err);
    combiner_destroy(&combiner);
    return ok;
}

typedef struct {
    size_t key_count;
    const sumac_distinct_source *source;
    sumac_thread_tables targets;
} distinct_step;

[[nodiscard]] static bool on_distinct_values(void *context, size_t thread_index, sumac_group_table *values,
                                             sumac_error *err)
{
    distinct_step *step = context;
    return distinct_update_aggregates(values, step->key_count, step->source, &step->targets, thread_index,
                                      err);
}

/* The other values of a group are in other tasks' buckets, so its DISTINCT aggregates stay partial. */
[[nodiscard]] static bool send_distinct_aggregates(merge_task *self, sumac_error *err)
{
    sumac_partials *partials = &self->partials;
    const sumac_grouping *grouping = &partials->grouping;
    sumac_exec_context target_exec = partials->exec;
    target_exec.table_budget_bytes = MIN(target_exec.table_budget_bytes, MAX_DISTINCT_TABLE_BYTES);
    for (size_t i = 0; i < grouping->source_count; i++) {
        const sumac_distinct_source *source = &grouping->sources[i];
        distinct_step step = {
            grouping_set_count_keys(grouping->root_sets[0], self->config->plan->key_count), source,
            thread_tables_open(&target_exec, &grouping->layout, source->target_slots, partials->stores[0])};
        bool ok = merger_merge_store(&partials->exec, partials->stores[1 + i], &source->layout,
                                     on_distinct_values, &step, err);
        spill_store_destroy(&partials->stores[1 + i]);
        if (!thread_tables_close(&step.targets, ok, err))
            return false;
    }
    return send_combined_tables(self, 1, err);
}

[[nodiscard]] static bool on_result_schema(void *context, const sumac_result_schema *schema, sumac_error *err)
{
    (void)context, (void)schema, (void)err;
    return true;
}

[[nodiscard]] static bool on_result_bytes(void *context, sumac_text bytes, sumac_error *err)
{
    merge_task *self = context;
    sumac_row_file *file = self->config->row_file;
    if (!file)
        return frame_writer_add_chunk(&self->writer, self->chunk_count++ % BUCKET_COUNT, bytes, err);
    if (!file_write_exactly(file->fd, bytes.data, bytes.len, file->size_bytes))
        return sumac_fail_errno(err, "Free some space, or start sumac-worker with another --temp-dir.",
                                "cannot write a temporary file in %s", self->config->temp_dir);
    file->size_bytes += bytes.len;
    return true;
}

[[nodiscard]] static bool on_probe_rows(void *context, uint64_t attempt_index, sumac_text chunk,
                                        bool is_persistent, sumac_error *err)
{
    (void)attempt_index, (void)is_persistent;
    return on_result_bytes(context, chunk, err) && interrupt_check(err);
}

/* Sends the keys and aggregates of groups, for a pivot or windows that need all of them. */
[[nodiscard]] static bool on_finished_groups(void *context, size_t thread_index, const sumac_vector *columns,
                                             sumac_grouping_set set, size_t count, sumac_error *err)
{
    (void)thread_index, (void)set;
    merge_task *self = context;
    const sumac_plan *plan = self->config->plan;
    size_t chunk_start = self->writer.frame.len;
    batch_pack(&(sumac_column_batch){columns, plan->key_count + plan->aggregate_count, count},
               &self->writer.frame);
    return frame_writer_end_chunk(&self->writer, self->chunk_count++ % BUCKET_COUNT, chunk_start, err);
}

[[nodiscard]] static bool finalize_buckets(merge_task *self, sumac_grouping_stats *stats, sumac_error *err)
{
    const sumac_plan *plan = self->config->plan;
    sumac_partials *partials = &self->partials;
    if (!plan->finalizes_on_workers) {
        self->writer.table_id = (uint32_t)partials_get_rows_table_id(partials);
        return grouping_sets_finalize(plan, partials, on_finished_groups, self, stats, err);
    }
    self->writer.table_id = (uint32_t)partials_get_parts_table_id(partials);
    sumac_result_sink sink = {.encoding = plan->encoding,
                              .is_part = true,
                              .begin = on_result_schema,
                              .write = on_result_bytes,
                              .context = self};
    sumac_finalizer *finalizer = finalizer_new(plan, &partials->exec, sink, err);
    bool ok = finalizer &&
              (plan->has_row_windows
                   ? stored_rows_drain(plan, partials, finalizer, err)
                   : grouping_sets_finalize(plan, partials, finalizer_add_groups, finalizer, stats, err)) &&
              finalizer_finish(finalizer, err);
    finalizer_destroy(&finalizer);
    return ok;
}

[[nodiscard]] static bool send_result(merge_task *self, const sumac_merge_request *request,
                                      sumac_merge_response *response, sumac_error *err)
{
    const sumac_partials *partials = &self->partials;
    size_t rows_table_id = partials_get_rows_table_id(partials);
    if (self->config->row_file && !plan_has_finalizer(self->config->plan))
        return spill_store_read_range(partials->stores[rows_table_id], (const uint16_t[]){0, BUCKET_COUNT},
                                      on_probe_rows, self, err);
    if (!request->is_final)
        return send_combined_tables(self, rows_table_id + 1, err);
    if (partials->grouping.source_count)
        return send_distinct_aggregates(self, err);
    sumac_grouping_stats stats = {};
    bool ok = finalize_buckets(self, &stats, err);
    response->group_count = stats.group_count;
    response->diagnostics = stats.diagnostics;
    return ok;
}

bool merge_task_run(const sumac_merge_config *config, const sumac_merge_request *request, sumac_text frame,
                    sumac_merge_response *response, sumac_error *err)
{
    static const uint8_t attempt_statuses[] = {ATTEMPT_COMMITTED};
    sumac_buffer_pool pool = {.spill = spill_file_new(config->temp_dir),
                              .limit_bytes = config->budget_bytes / 2,
                              .thread_count = 1};
    merge_task self = {.config = config, .writer.sender = config->sender};
    partials_init(&self.partials, config->plan,
                  (sumac_exec_context){.pool = &pool,
                                       .attempt_statuses = attempt_statuses,
                                       .seed = config->seed,
                                       .thread_count = 1,
                                       .table_budget_bytes = config->budget_bytes / 8});
    self.partials.is_incomplete = true;
    sumac_peer_client_config client = config->client;
    client.budget_bytes = config->budget_bytes / 2;
    bool ok = (partials_is_valid_frame(&self.partials, frame) || fail_malformed_partial(err)) &&
              partials_add_frame(&self.partials, 0, frame, err) &&
              peer_fetch_partials(&client, request, &self.partials, response, err) &&
              (response->has_failed_source ||
               (send_result(&self, request, response, err) && frame_writer_flush(&self.writer, err)));
    buffer_free(&self.writer.frame);
    partials_free(&self.partials);
    spill_file_destroy(&pool.spill);
    return ok;
}
