#include "worker/serve.h"

#include "common/base/interrupt.h"
#include "common/base/sysinfo.h"
#include "common/base/tempfile.h"
#include "common/cache/content.h"
#include "common/io/fingerprint.h"
#include "common/io/listing.h"
#include "common/io/s3.h"
#include "proto/footprint.h"
#include "proto/plan_codec.h"
#include "worker/consumer.h"
#include "worker/fetch.h"
#include "worker/pipeline.h"
#include "worker/scan/schema_inference.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    const sumac_worker_config *config;
    sumac_session *session;
    sumac_plan *plan;
    sumac_job_parameters parameters; /* with this worker's own budgets and directory */
    sumac_pipeline *pipeline;        /* created by the first scan, and freed by a merge */
    sumac_shuffle_service *shuffle;
    sumac_arena arena; /* reset after each request */
} worker;

[[nodiscard]] static sumac_source *open_shared_memory_part(const worker *self, const sumac_input_part *part,
                                                           sumac_error *err)
{
    if (!self->config->is_local) {
        fail_malformed_request(err);
        return nullptr;
    }
    int fd = open(part->input.location, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return source_from_range(fd, part->offset, part->input.size);
    sumac_fail_errno(err, nullptr, "cannot open %s", part->input.location);
    return nullptr;
}

[[nodiscard]] static sumac_source *open_part(worker *self, const sumac_message *message,
                                             const sumac_input_part *part, uint64_t readahead_end,
                                             sumac_error *err)
{
    const sumac_root *root = &self->config->root;
    sumac_source *source = nullptr;
    if (part->access == ACCESS_DIRECT)
        source = part->input.kind == INPUT_S3 ? s3_open_object(&part->input, err)
                                              : root_open_local_input(root, &part->input, err);
    else if (part->access == ACCESS_PAYLOAD)
        source = source_from_memory(message->payload ? payload_get_bytes(message->payload) : TEXT_NULL);
    else if (part->access == ACCESS_SHARED_MEMORY)
        source = open_shared_memory_part(self, part, err);
    else if (part->access == ACCESS_FETCHED ||
             !(source = root_open_shared_input(root, &part->input, part->fingerprint)))
        source = fetch_open_source(self->session, part, readahead_end);
    if (!source)
        sumac_add_context(err, "%s", part->input.name);
    return source;
}

[[nodiscard]] static bool fingerprint_listed_input(worker *self, sumac_input_part *part, sumac_error *err)
{
    if (part->input.kind != INPUT_FILE)
        return sumac_fail(err, SUMAC_EUSAGE, "Remove --local-files.", "%s is not a file on the host's disk",
                          part->input.name);
    sumac_source *source = root_open_local_input(&self->config->root, &part->input, err);
    bool ok = source && source_compute_fingerprint(source, &part->fingerprint, err);
    if (ok && source->size == part->input.size)
        part->input.listed_fingerprint = part->fingerprint;
    source_close(&source);
    return ok || sumac_add_context(err, "%s", part->input.name);
}

[[nodiscard]] static bool handle_list_request(worker *self, const sumac_task_request *request,
                                              sumac_task_response *response, sumac_error *err)
{
    if (!self->config->root.path)
        return sumac_fail(err, SUMAC_EDATA, "Start sumac-worker with --root DIR.",
                          "a worker with no --root opens no files");
    sumac_listing listing = {};
    sumac_listing_options rules = {
        .allows_empty = true, .check_access = root_check_access, .context = &self->config->root};
    response->pattern_matches = ARENA_ARRAY(&self->arena, bool, request->pattern_count);
    for (size_t i = 0; i < request->pattern_count; i++) {
        if (!session_check_cancelled(self->session, err) ||
            !listing_expand(&request->patterns[i], 1, rules, &listing, &self->arena, err))
            return false;
        response->pattern_matches[response->match_count++] = listing.input_count > 0;
    }
    /* List all patterns together, to detect files that match more than one. */
    if (request->pattern_count > 1 &&
        !listing_expand(request->patterns, request->pattern_count, rules, &listing, &self->arena, err))
        return false;
    response->notes = listing.notes;
    response->note_count = listing.note_count;
    response->listed_parts = ARENA_ARRAY(&self->arena, sumac_input_part, listing.input_count);
    for (size_t i = 0; i < listing.input_count; i++) {
        response->listed_parts[response->listed_count++].input = listing.inputs[i];
        if (!session_check_cancelled(self->session, err) ||
            !fingerprint_listed_input(self, &response->listed_parts[i], err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool check_cancelled(void *session, sumac_error *err)
{
    return session_check_cancelled(session, err);
}

static sumac_cache_check_result run_cache_check(worker *self, const sumac_task_request *request,
                                                const sumac_input_part *part, sumac_source *source)
{
    sumac_cache_check_result result = {};
    result.is_unchanged =
        part->cache_check == CHECK_CTIME
            ? source->is_unchanged && source->is_unchanged(source)
            : cache_hash_file(source, request->content_seed, check_cancelled, self->session, &result.content);
    return result;
}

/* Infers the schema of `part`. Sets `*serialized` to empty text if a larger stream sample is needed. */
[[nodiscard]] static bool infer_part_schema(worker *self, const sumac_message *message,
                                            const sumac_input_part *part, sumac_text *serialized,
                                            sumac_cache_check_result *check_result, sumac_error *err)
{
    bool is_checked = part->cache_check != CHECK_NOTHING && cache_wait_for_ctime(part->input.ctime_ns);
    sumac_source *source = open_part(self, message, part, 0, err);
    if (!source)
        return false;
    const sumac_task_request *request = &message->request;
    sumac_sample_kind sample_kind = part->access != ACCESS_PAYLOAD ? SAMPLE_RAW_SOURCE
                                    : request->is_whole_stream     ? SAMPLE_COMPLETE_STREAM
                                                                   : SAMPLE_STREAM_PREFIX;
    sumac_input_schema schema = {};
    sumac_arena scratch = {};
    bool needs_more = false;
    bool ok = infer_input_schema(source, sample_kind, part->input.name, &request->options, &schema,
                                 &needs_more, &scratch, err);
    *serialized = ok && !needs_more ? input_schema_pack(&schema, &self->arena) : TEXT("");
    if (ok && is_checked)
        *check_result = run_cache_check(self, request, part, source);
    arena_free(&scratch);
    source_close(&source);
    return ok;
}

[[nodiscard]] static bool handle_infer_schema_request(worker *self, const sumac_message *message,
                                                      sumac_task_response *response, sumac_error *err)
{
    const sumac_task_request *request = &message->request;
    response->packed_schemas = ARENA_ARRAY(&self->arena, sumac_text, request->part_count);
    response->check_results = ARENA_ARRAY(&self->arena, sumac_cache_check_result, request->part_count);
    sumac_text serialized, previous = TEXT("");
    for (size_t i = 0; i < request->part_count; i++, previous = serialized) {
        if (!session_check_cancelled(self->session, err) ||
            !infer_part_schema(self, message, &request->parts[i], &serialized, &response->check_results[i],
                               err))
            return false;
        if (serialized.len == 0)
            break;
        response->check_result_count++;
        response->packed_schemas[response->schema_count++] =
            text_equal(serialized, previous) ? TEXT("") : serialized;
    }
    return true;
}

[[nodiscard]] static bool scan_part(worker *self, const sumac_message *message, const sumac_input_part *part,
                                    sumac_slice *slice, sumac_task_response *response, sumac_error *err)
{
    slice->source = open_part(self, message, part, slice->end, err);
    sumac_slice_result result;
    bool ok = slice->source && pipeline_scan_slice(self->pipeline, slice, part->input.name,
                                                   message->request.host, &result, err);
    bool has_changed = ok && self->parameters.is_cached && part->access == ACCESS_DIRECT &&
                       slice->source->is_unchanged && !slice->source->is_unchanged(slice->source);
    source_close(&slice->source);
    if (!ok)
        return false;
    const sumac_extent *extent = &result.extent;
    response->spans[response->span_count++] = (sumac_scan_span){extent->start,
                                                                extent->end,
                                                                extent->line_count,
                                                                extent->raw_bytes,
                                                                extent->repeated_header_count,
                                                                extent->footer_line_count,
                                                                has_changed};
    response->has_stopped = result.has_stopped;
    return true;
}

[[nodiscard]] static bool scan_partition(worker *self, const sumac_message *message,
                                         sumac_task_response *response, sumac_error *err)
{
    const sumac_task_request *request = &message->request;
    pipeline_begin_attempt(self->pipeline, request->partition_index);
    response->spans = ARENA_ARRAY(&self->arena, sumac_scan_span, request->part_count);
    const sumac_input_schema *schema = nullptr;
    for (size_t i = 0; i < request->part_count && !response->has_stopped; i++) {
        const sumac_input_part *part = &request->parts[i];
        if (part->packed_schema.len)
            schema = input_schema_unpack(part->packed_schema, &self->arena);
        if (!schema)
            return fail_malformed_request(err);
        sumac_slice slice = {.schema = schema,
                             .is_block = part->is_block,
                             .start = i == 0 ? request->start : schema->data_offset,
                             .end = i == 0 ? request->end : UINT64_MAX,
                             .is_start_exact = i > 0 || request->start_is_known};
        if (!session_check_cancelled(self->session, err) ||
            !scan_part(self, message, part, &slice, response, err))
            return false;
    }
    return pipeline_finish_attempt(self->pipeline, err);
}

[[nodiscard]] static bool on_send_frame(void *context, sumac_frame_kind kind, sumac_buffer *frame,
                                        sumac_error *err)
{
    return session_send_frame(((const worker *)context)->session, kind, frame, err);
}

[[nodiscard]] static bool on_scan_frame(void *context, sumac_frame_kind kind, sumac_buffer *frame,
                                        sumac_error *err)
{
    const worker *self = context;
    return kind == FRAME_PARTIAL ? shuffle_service_add_frame(self->shuffle, frame, err)
                                 : session_send_frame(self->session, kind, frame, err);
}

[[nodiscard]] static bool on_progress(void *context, uint64_t bytes_read, sumac_error *err)
{
    return session_update_progress(((const worker *)context)->session, bytes_read, err);
}

static void create_pipeline(worker *self)
{
    const sumac_job_parameters *parameters = &self->parameters;
    self->pipeline = pipeline_new(self->plan, parameters->seed, parameters->memory_bytes,
                                  (sumac_scan_resources){parameters->scan_bytes, parameters->temp_dir},
                                  (sumac_frame_sender){on_scan_frame, on_progress, self});
    if (parameters->is_cached)
        pipeline_enable_caching(self->pipeline);
}

[[nodiscard]] static bool handle_scan_request(worker *self, const sumac_message *message,
                                              sumac_task_response *response, sumac_error *err)
{
    if (!self->plan || message->request.partition_index >= MAX_PARTITION_COUNT)
        return fail_malformed_request(err);
    if (!session_check_cancelled(self->session, err))
        return false;
    if (!self->pipeline)
        create_pipeline(self);
    shuffle_service_begin_scan(self->shuffle, message);
    return shuffle_service_end_scan(self->shuffle, scan_partition(self, message, response, err), response,
                                    err);
}

[[nodiscard]] static bool on_interrupt_check(void *session, sumac_error *err)
{
    return session_check_cancelled(session, err);
}

[[nodiscard]] static bool handle_merge_request(worker *self, const sumac_message *message,
                                               sumac_task_response *response, sumac_error *err)
{
    const sumac_consumer_request *consumer = &message->merge.consumer;
    if (!shuffle_service_can_merge(self->shuffle, &message->merge))
        return fail_malformed_request(err);
    sumac_row_file rows = {.fd = -1};
    if (consumer->packed_plan.len && (rows.fd = tempfile_open(self->parameters.temp_dir, err)) < 0)
        return false;
    pipeline_destroy(&self->pipeline);
    interrupt_set_hook(on_interrupt_check, self->session);
    bool ok = interrupt_check(err) &&
              shuffle_service_run_merge(self->shuffle, message, rows.fd < 0 ? nullptr : &rows,
                                        &response->merge, err);
    interrupt_set_hook(nullptr, nullptr);
    if (rows.fd < 0)
        return ok;
    if (ok && !response->merge.has_failed_source)
        return consumer_scan_rows(consumer, rows.fd, rows.size_bytes, &self->parameters,
                                  (sumac_frame_sender){on_send_frame, on_progress, self}, &response->merge,
                                  err);
    close(rows.fd);
    return ok;
}

[[nodiscard]] static bool handle_request(worker *self, const sumac_message *message,
                                         sumac_task_response *response, sumac_error *err)
{
    switch (message->kind) {
    case MESSAGE_LIST:
        return handle_list_request(self, &message->request, response, err);
    case MESSAGE_INFER_SCHEMA:
        return handle_infer_schema_request(self, message, response, err);
    case MESSAGE_SCAN:
        return handle_scan_request(self, message, response, err);
    case MESSAGE_MERGE:
        return handle_merge_request(self, message, response, err);
    default:
        return fail_malformed_request(err);
    }
}

static void dispatch_request(worker *self, const sumac_message *message)
{
    sumac_task_response response = {};
    sumac_error err;
    bool ok = handle_request(self, message, &response, &err);
    session_send_response(self->session, &response, ok ? nullptr : &err);
    arena_reset(&self->arena);
}

static void release_plan(worker *self)
{
    pipeline_destroy(&self->pipeline);
    shuffle_service_end_stage(self->shuffle);
    plan_destroy(&self->plan);
}

static void load_plan(worker *self, const sumac_message *message)
{
    release_plan(self);
    self->plan = plan_unpack(payload_get_bytes(message->payload));
    if (!self->plan)
        return;
    sumac_job_parameters *parameters = &self->parameters;
    *parameters = message->job_parameters;
    parameters->temp_dir = self->config->is_local && parameters->temp_dir
                               ? arena_copy(&self->plan->arena, text_from_string(parameters->temp_dir)).data
                               : self->config->shuffle.temp_dir;
    if (!self->config->is_local) {
        size_t worker_bytes = footprint_get_slot_bytes(parameters->memory_bytes, sysinfo_get_memory_bytes(),
                                                       self->config->slot_count);
        if (parameters->may_shuffle)
            worker_bytes =
                shuffle_service_begin_stage(self->shuffle, self->plan, parameters->seed, worker_bytes);
        parameters->memory_bytes = footprint_get_pipeline_bytes(worker_bytes);
        parameters->scan_bytes = footprint_get_scan_bytes(worker_bytes);
    }
    parameters->memory_bytes -= MIN(parameters->join_table_bytes, parameters->memory_bytes / 2);
    payload_tune_allocator(parameters->memory_bytes);
}

sumac_disconnect_reason serve_requests(sumac_transport *transport, const sumac_worker_config *config,
                                       sumac_error *err)
{
    sumac_hello hello = {.host = config->host_name,
                         .slot_count = (uint32_t)config->slot_count,
                         .system_bytes = config->is_local ? 0 : sysinfo_get_memory_bytes(),
                         .host_id = config->host_id,
                         .can_spill = config->shuffle.can_spill,
                         .is_routable = !config->is_tunnelled || config->shuffle.listen_address};
    worker self = {.config = config, .session = session_new(transport, hello, config->shm_pool_path)};
    self.shuffle = shuffle_service_new(&config->shuffle, transport,
                                       (sumac_frame_sender){on_send_frame, on_progress, &self});
    const sumac_message *message;
    payload_tune_allocator(0); /* enables buffer reuse for schema inference, before a plan is loaded */
    while ((message = session_receive_message(self.session))->kind != MESSAGE_DISCONNECT) {
        if (message->kind == MESSAGE_PLAN)
            load_plan(&self, message);
        else if (message->kind == MESSAGE_RELEASE)
            release_plan(&self);
        else
            dispatch_request(&self, message);
    }
    sumac_disconnect_reason reason = message->disconnect_reason;
    if (message->error)
        *err = *message->error;
    else
        fail_malformed_request(err);
    release_plan(&self);
    shuffle_service_destroy(&self.shuffle);
    session_destroy(&self.session);
    arena_free(&self.arena);
    return reason;
}
