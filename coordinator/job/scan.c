/*
 * The scan phase. Partitions are sent to workers and committed to the collector in input order, which
 * determines their line numbers.
 */
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/job/partitioning.h"
#include "coordinator/job/shuffle.h"
#include "coordinator/output/report.h"

#include <inttypes.h>

/*
 * The limit on open partitions per worker. Streamed rows are buffered in full, whereas partials are small or
 * spill efficiently.
 */
constexpr int STREAMING_TASKS_PER_WORKER = 4;
constexpr int AGGREGATING_TASKS_PER_WORKER = 256;

typedef struct {
    sumac_stage *stage;
    sumac_partitioning partitioning;
    uint64_t partition_count;
    bool is_splitting_stream;
    size_t stream_range_index;
    size_t numbered_input_count; /* with a cache: the inputs whose cached attempts have partition indexes */

    /* State as of the last commit. */
    size_t input_index;
    size_t finished_input_count; /* with a cache: the inputs that are replayed or published */
    uint64_t line_number;
    uint64_t repeated_header_count;
    const char *first_repeated_header_input;
    uint64_t footer_line_count;
    const char *first_footer_input;
} scan_state;

static size_t get_input_index(const scan_state *self, size_t range_index)
{
    return self->partitioning.partitioner.ranges[range_index].input_index;
}

static sumac_catalog_entry *get_catalog_entry(const scan_state *self, size_t range_index)
{
    return catalog_get_entry(&self->stage->catalog, get_input_index(self, range_index));
}

[[nodiscard]] static bool start_stream_splitter(scan_state *self, size_t range_index, sumac_error *err)
{
    sumac_catalog_entry *entry = get_catalog_entry(self, range_index);
    if (!entry->splitter) {
        sumac_source *source = catalog_open_source(entry, err);
        if (!source)
            return sumac_add_context(err, "%s", entry->input.name);
        entry->splitter =
            stream_splitter_from_source(source, entry->input.name, self->stage->catalog.options);
    }
    self->is_splitting_stream = true;
    self->stream_range_index = range_index;
    return stream_splitter_start(entry->splitter, entry->schema, partitioning_get_block_sizes(self->stage),
                                 err);
}

static void count_footer_lines(scan_state *self, const sumac_catalog_entry *entry, uint64_t line_count)
{
    self->footer_line_count += line_count;
    if (self->stage->cache && !entry->is_cached)
        input_cache_record_footer_lines(self->stage->cache, (size_t)(entry - self->stage->catalog.entries),
                                        line_count);
    if (line_count && !self->first_footer_input)
        self->first_footer_input = entry->input.name;
}

[[nodiscard]] static sumac_next_status create_block_task(scan_state *self, sumac_work_item *work,
                                                         sumac_error *err)
{
    sumac_next_status status = stream_splitter_poll_block(
        get_catalog_entry(self, self->stream_range_index)->splitter, &work->block, err);
    self->is_splitting_stream = status != NEXT_END;
    const sumac_catalog_entry *entry = get_catalog_entry(self, self->stream_range_index);
    if (status == NEXT_END)
        count_footer_lines(self, entry, stream_splitter_get_footer_line_count(entry->splitter));
    if (status == NEXT_READY) {
        work->task = (sumac_scheduler_task){.cost_bytes = payload_get_bytes(work->block.records).len,
                                            .end = UINT64_MAX};
        work->first_index = self->stream_range_index;
        work->count = 1;
    }
    return status;
}

[[nodiscard]] static sumac_next_status pop_next_task(scan_state *self, sumac_work_item *work,
                                                     sumac_error *err)
{
    for (;;) {
        sumac_next_status status = self->is_splitting_stream ? create_block_task(self, work, err) : NEXT_END;
        const sumac_input_range *range = partitioner_peek_range(&self->partitioning.partitioner);
        if (status != NEXT_END || !range) {
            return status;
        }
        sumac_partition partition = partitioning_pop_partition(&self->partitioning, self->stage);
        if (range->kind != INPUT_RANGE_STREAM) {
            work->task = (sumac_scheduler_task){.host_index = range->host_index,
                                                .cost_bytes = partition.cost_bytes,
                                                .start = partition.start,
                                                .end = partition.end,
                                                .is_chained = partition.is_chained};
            work->first_index = partition.first_range_index;
            work->count = partition.range_count;
            return NEXT_READY;
        }
        if (!start_stream_splitter(self, partition.first_range_index, err))
            return NEXT_FAILED;
    }
}

/* Gives the next partition indexes to the attempts of the cached inputs before `end_index`. */
static void number_cached_attempts(scan_state *self, size_t end_index)
{
    const sumac_stage *stage = self->stage;
    for (; stage->cache && self->numbered_input_count < end_index; self->numbered_input_count++) {
        size_t count;
        const sumac_cached_attempt *attempts =
            input_cache_get_attempts(stage->cache, self->numbered_input_count, &count);
        for (size_t i = 0; i < count; i++)
            collector_move_attempt(stage->collector, attempts[i].attempt_id,
                                   attempts[i].extent.partition_index, self->partition_count++);
    }
}

static bool fail_partition_limit(sumac_error *err)
{
    return sumac_fail(err, SUMAC_ELIMIT, "Raise --partition-size.",
                      "the inputs make more than %" PRIu64 " partitions", MAX_PARTITION_COUNT);
}

[[nodiscard]] static sumac_next_status create_next_task(void *context, sumac_work_item *work,
                                                        sumac_error *err)
{
    scan_state *self = context;
    sumac_next_status status = pop_next_task(self, work, err);
    if (status != NEXT_READY)
        return status;
    work->input_index = get_input_index(self, work->first_index);
    number_cached_attempts(self, work->input_index);
    work->partition_index = self->partition_count++;
    if (work->partition_index < MAX_PARTITION_COUNT)
        return NEXT_READY;
    payload_free(work->block.records);
    fail_partition_limit(err);
    return NEXT_FAILED;
}

/* Replaces the payload of `message` with the location of `block` in shared memory, for a local worker. */
static void use_shared_memory_block(const sumac_stream_block *block, sumac_message *message)
{
    sumac_input_part *part = message->request.parts;
    sumac_text records = payload_get_bytes(block->records);
    part->access = ACCESS_SHARED_MEMORY;
    part->input.location = shm_pool_get_path(block->shm_pool);
    part->offset = shm_pool_get_offset(block->shm_pool, records.data);
    part->input.size = records.len;
    message->payload = nullptr;
}

/* A block of a stream is freed when it commits, so its scan cannot be repeated. */
static bool may_hold_partials(const scan_state *self, const sumac_work_item *work)
{
    return self->stage->shuffle && !work->block.records;
}

[[nodiscard]] static bool build_request(void *context, const sumac_work_item *work,
                                        const sumac_scheduler_action *assignment, sumac_message *message,
                                        sumac_error *err)
{
    const scan_state *self = context;
    sumac_catalog *catalog = &self->stage->catalog;
    const char *host = catalog_get_host_name(catalog, work->task.host_index);
    sumac_input_part *parts = ARENA_ARRAY(&message->arena, sumac_input_part, work->count);
    message->request = (sumac_task_request){.parts = parts,
                                            .part_count = work->count,
                                            .partition_index = work->partition_index,
                                            .host = host ? host : sysinfo_get_hostname(),
                                            .start = assignment->start,
                                            .end = work->task.end,
                                            .start_is_known = assignment->start_is_known};
    if (may_hold_partials(self, work))
        message->request.min_held_bytes = shuffle_get_min_held_bytes(self->stage->shuffle);
    bool is_local = phase_is_local_worker(self->stage, assignment->worker_index);
    for (size_t i = 0; i < work->count; i++) {
        const sumac_catalog_entry *entry = get_catalog_entry(self, work->first_index + i);
        if (!catalog_make_part(catalog, get_input_index(self, work->first_index + i), is_local, &parts[i],
                               err))
            return false;
        if (i == 0 || entry->schema != get_catalog_entry(self, work->first_index + i - 1)->schema)
            parts[i].packed_schema = entry->packed_schema;
    }
    if (is_local && work->block.shm_pool)
        use_shared_memory_block(&work->block, message);
    return true;
}

static bool is_valid_response(void *context, const sumac_work_item *work, const sumac_task_response *response)
{
    if (response->held_bytes && !may_hold_partials(context, work))
        return false;
    return response->span_count == work->count ||
           (response->has_stopped && response->span_count > 0 && response->span_count < work->count);
}

static sumac_slice_location commit_span(scan_state *self, size_t input_index, const sumac_scan_span *span,
                                        sumac_arena *arena)
{
    const sumac_catalog_entry *entry = catalog_get_entry(&self->stage->catalog, input_index);
    if (self->input_index != input_index) {
        self->input_index = input_index;
        self->line_number = entry->schema->data_line;
    }
    const char *host = catalog_get_host_name(&self->stage->catalog, entry->host_index);
    sumac_slice_location location = {host ? arena_printf(arena, "%s:%s", host, entry->input.name).data
                                          : entry->input.name,
                                     self->line_number};
    self->line_number += span->line_count;
    count_footer_lines(self, entry, span->footer_line_count);
    self->repeated_header_count += span->repeated_header_count;
    if (span->repeated_header_count && !self->first_repeated_header_input)
        self->first_repeated_header_input = entry->input.name;
    return location;
}

/* For each input before `end_index`: commits its cached attempts, or publishes its new entry. */
[[nodiscard]] static bool finish_cached_inputs(scan_state *self, size_t end_index, sumac_error *err)
{
    const sumac_stage *stage = self->stage;
    sumac_arena scratch = {};
    bool ok = true;
    for (; ok && stage->cache && self->finished_input_count < end_index; self->finished_input_count++) {
        size_t count, input_index = self->finished_input_count;
        const sumac_cached_attempt *attempts = input_cache_get_attempts(stage->cache, input_index, &count);
        input_cache_publish_entry(stage->cache, input_index);
        if (count)
            count_footer_lines(self, catalog_get_entry(&stage->catalog, input_index),
                               input_cache_get_footer_line_count(stage->cache, input_index));
        for (size_t i = 0; ok && i < count; i++) {
            sumac_scan_span span = {.line_count = attempts[i].extent.line_count,
                                    .repeated_header_count = attempts[i].extent.repeated_header_count};
            arena_reset(&scratch);
            sumac_slice_location location = commit_span(self, input_index, &span, &scratch);
            ok = collector_commit_attempt(stage->collector, attempts[i].attempt_id, &location, 1, err);
        }
    }
    arena_free(&scratch);
    return ok;
}

static void update_worker_stats(const scan_state *self, size_t worker_index, uint64_t bytes)
{
    sumac_worker_handle *worker = phase_get_worker(self->stage, worker_index);
    worker->committed_partition_count++;
    worker->committed_bytes += bytes;
    self->stage->committed_bytes += bytes;
    self->stage->job->stats.partition_count++;
}

static void release_block(const scan_state *self, const sumac_work_item *work)
{
    constexpr int SMALL_PARTIAL_RATIO = 32;
    sumac_stream_splitter *splitter = get_catalog_entry(self, work->first_index)->splitter;
    size_t len = payload_get_bytes(work->block.records).len;
    if (work->frame_bytes > len / SMALL_PARTIAL_RATIO)
        stream_splitter_enlarge_blocks(splitter);
    stream_splitter_release_block(splitter, len);
}

[[nodiscard]] static bool commit_task(void *context, const sumac_work_item *work,
                                      const sumac_scheduler_action *action, sumac_error *err)
{
    scan_state *self = context;
    sumac_collector *collector = self->stage->collector;
    const sumac_task_response *response = &work->response_message.response;
    if (!finish_cached_inputs(self, work->input_index, err))
        return false;
    sumac_arena scratch = {};
    sumac_slice_location *locations = ARENA_ARRAY(&scratch, sumac_slice_location, response->span_count);
    uint64_t bytes = 0;
    for (size_t i = 0; i < response->span_count; i++) {
        locations[i] =
            commit_span(self, get_input_index(self, work->first_index + i), &response->spans[i], &scratch);
        bytes += response->spans[i].read_bytes;
    }
    update_worker_stats(self, action->worker_index, work->block.records ? work->block.raw_bytes : bytes);
    if (work->block.records)
        release_block(self, work);
    bool ok = collector_commit_attempt(collector, action->attempt_id, locations, response->span_count, err);
    arena_free(&scratch);
    if (response->held_bytes)
        shuffle_add_scan(self->stage->shuffle, work, action);
    if (self->stage->cache && response->spans->has_changed)
        input_cache_abandon_entry(self->stage->cache, work->input_index);
    if (ok && self->stage->cache)
        input_cache_record_commit(self->stage->cache, work->input_index, action->attempt_id,
                                  (sumac_attempt_extent){work->partition_index, response->spans->line_count,
                                                         response->spans->repeated_header_count});
    if (ok && response->has_stopped && !collector_is_limit_reached(collector))
        return sumac_fail(err, SUMAC_EDATA, nullptr,
                          "a worker stopped reading %s without an error or a row limit",
                          get_catalog_entry(self, work->first_index)->input.name);
    return ok;
}

static void format_task_name(void *context, const sumac_work_item *work, sumac_buffer *out)
{
    const sumac_input *input = &get_catalog_entry(context, work->first_index)->input;
    buffer_printf(out, "partition %" PRIu64 ": %s", work->partition_index + 1, input->name);
    if (work->count > 1)
        buffer_printf(out, " and the %zu files after it", work->count - 1);
    else if (work->task.is_chained || work->task.end != UINT64_MAX)
        buffer_printf(out, ", bytes %" PRIu64 " to %" PRIu64, work->task.start,
                      MIN(work->task.end, input->size));
}

/*
 * Copies each pipe in a sequential format to a temporary file. Such a stream cannot be split into blocks, and
 * a retry must be able to read it again.
 */
[[nodiscard]] static bool spool_pipes(sumac_stage *stage, sumac_error *err)
{
    sumac_catalog *catalog = &stage->catalog;
    for (size_t i = 0; i < catalog->count; i++) {
        sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        if (entry->splitter && entry->schema->is_sequential &&
            !catalog_spool_records(catalog, entry, stage->job->options->temp_dir, err))
            return false;
    }
    return true;
}

bool stage_scan_inputs(sumac_stage *stage, sumac_error *err)
{
    if (!spool_pipes(stage, err))
        return false;
    scan_state self = {.stage = stage,
                       .partitioning = partitioning_from_stage(stage),
                       .partition_count = stage->partition_count,
                       .input_index = SIZE_MAX};
    stage->total_bytes = self.partitioning.has_pipe ? 0 : self.partitioning.raw_bytes;
    size_t tasks_per_worker =
        plan_sends_all_rows(stage->plan) ? STREAMING_TASKS_PER_WORKER : AGGREGATING_TASKS_PER_WORKER;
    sumac_phase scan_phase = {.request_kind = MESSAGE_SCAN,
                              .tasks_per_worker = tasks_per_worker,
                              .create_next_task = create_next_task,
                              .build_request = build_request,
                              .is_valid_response = is_valid_response,
                              .commit_task = commit_task,
                              .format_task_name = format_task_name};
    stage->shuffle = shuffle_new(stage);
    bool ok = stage_start_workers(stage, self.partitioning.cost_bytes, err) &&
              phase_run(stage, &scan_phase, &self, err) &&
              (!stage->shuffle || shuffle_run(stage->shuffle, &scan_phase, &self, err));
    shuffle_destroy(&stage->shuffle);
    if (!ok)
        return false;
    number_cached_attempts(&self, stage->catalog.count);
    stage->partition_count = self.partition_count;
    if (self.partition_count > MAX_PARTITION_COUNT)
        return fail_partition_limit(err);
    if (!finish_cached_inputs(&self, stage->catalog.count, err))
        return false;
    if (self.repeated_header_count)
        report_note("skipped %" PRIu64 " repeat%s of the header, the first in %s", self.repeated_header_count,
                    self.repeated_header_count > 1 ? "s" : "", self.first_repeated_header_input);
    if (self.footer_line_count && !stage->catalog.options->has_footer_line_count)
        report_note("skipped %" PRIu64 " last line%s of totals or row counts, the first in %s",
                    self.footer_line_count, self.footer_line_count > 1 ? "s" : "", self.first_footer_input);
    return catalog_verify_files(&stage->catalog, err);
}
