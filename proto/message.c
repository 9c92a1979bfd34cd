#include "proto/message.h"

#include "proto/plan_codec.h"
#include "proto/version.h"

static void serialize_error(sumac_codec *codec, sumac_error **error)
{
    bool is_present = *error != nullptr;
    codec_serialize_bool(codec, &is_present);
    if (is_present && codec_is_reading(codec))
        *error = ARENA_NEW(codec->arena, sumac_error);
    sumac_error *err = *error;
    if (!err)
        return;
    CODEC_SERIALIZE_BOUNDED(codec, err->code, SUMAC_EINTERRUPTED);
    codec_require(codec, err->code != SUMAC_OK);
    codec_serialize_char_array(codec, err->message, sizeof err->message);
    codec_serialize_char_array(codec, err->hint, sizeof err->hint);
}

static void serialize_hello(sumac_codec *codec, sumac_hello *hello)
{
    codec_serialize_string(codec, &hello->version);
    codec_serialize_string(codec, &hello->host);
    if (strcmp(hello->version, sumac_version) != 0) {
        codec->in.position = codec->in.end;
        return;
    }
    codec_serialize_u32(codec, &hello->pid);
    CODEC_SERIALIZE_BOUNDED(codec, hello->slot_count, UINT16_MAX);
    codec_serialize_u64(codec, &hello->system_bytes);
    codec_serialize_u64(codec, &hello->host_id);
    codec_serialize_bool(codec, &hello->can_spill);
    codec_serialize_bool(codec, &hello->is_routable);
}

static void serialize_fetch(sumac_codec *codec, sumac_fetch *fetch)
{
    codec_serialize_u64(codec, &fetch->sequence_number);
    codec_serialize_u64(codec, &fetch->input_index);
    CODEC_SERIALIZE_BOUNDED(codec, fetch->offset, INT64_MAX);
    CODEC_SERIALIZE_BOUNDED(codec, fetch->len, FETCH_MAX_BYTES);
    codec_serialize_u64(codec, &fetch->input_size);
}

static void serialize_input_part(sumac_codec *codec, sumac_input_part *part)
{
    CODEC_SERIALIZE_BOUNDED(codec, part->input.kind, INPUT_S3);
    codec_serialize_string(codec, &part->input.name);
    codec_serialize_string(codec, &part->input.location);
    CODEC_SERIALIZE_BOUNDED(codec, part->input.size, INT64_MAX);
    codec_serialize_i64(codec, &part->input.mtime_ns);
    codec_serialize_i64(codec, &part->input.ctime_ns);
    codec_serialize_u64(codec, &part->input.device);
    codec_serialize_u64(codec, &part->input.inode);
    codec_serialize_u64(codec, &part->input.listed_fingerprint);
    codec_serialize_optional_string(codec, &part->input.etag);
    codec_serialize_u64(codec, &part->input_index);
    CODEC_SERIALIZE_BOUNDED(codec, part->access, ACCESS_SHARED_MEMORY);
    CODEC_SERIALIZE_BOUNDED(codec, part->offset, INT64_MAX);
    codec_serialize_u64(codec, &part->fingerprint);
    codec_serialize_text(codec, &part->packed_schema);
    codec_serialize_bool(codec, &part->is_block);
    CODEC_SERIALIZE_BOUNDED(codec, part->cache_check, CHECK_CTIME_AND_CONTENT);
}

static void serialize_request(sumac_codec *codec, sumac_message_kind kind, sumac_task_request *request)
{
    if (kind == MESSAGE_LIST) {
        CODEC_SERIALIZE_LIST(codec, request->patterns, request->pattern_count, codec_serialize_string);
        return;
    }
    CODEC_SERIALIZE_LIST(codec, request->parts, request->part_count, serialize_input_part);
    if (kind == MESSAGE_INFER_SCHEMA) {
        serialize_input_options(codec, &request->options);
        codec_serialize_bool(codec, &request->is_whole_stream);
        codec_serialize_u64(codec, &request->content_seed);
        return;
    }
    codec_serialize_u64(codec, &request->partition_index);
    codec_serialize_string(codec, &request->host);
    codec_serialize_u64(codec, &request->start);
    codec_serialize_u64(codec, &request->end);
    codec_serialize_bool(codec, &request->start_is_known);
    codec_serialize_u64(codec, &request->min_held_bytes);
    for (size_t i = 0; i < countof(request->merged_buckets.words); i++)
        codec_serialize_u64(codec, &request->merged_buckets.words[i]);
}

static void serialize_bucket_range(sumac_codec *codec, sumac_bucket_range *range)
{
    CODEC_SERIALIZE_BOUNDED(codec, range->first, BUCKET_COUNT);
    CODEC_SERIALIZE_BOUNDED(codec, range->end, BUCKET_COUNT);
    codec_require(codec, range->first < range->end);
}

static void serialize_merge_source(sumac_codec *codec, sumac_merge_source *source)
{
    codec_serialize_string(codec, &source->endpoint);
    CODEC_SERIALIZE_LIST(codec, source->attempt_ids, source->attempt_count, codec_serialize_u64);
    codec_require(codec, source->attempt_count > 0);
}

static void serialize_merge_request(sumac_codec *codec, sumac_merge_request *request)
{
    serialize_bucket_range(codec, &request->buckets);
    CODEC_SERIALIZE_LIST(codec, request->sources, request->source_count, serialize_merge_source);
    codec_serialize_bool(codec, &request->is_final);
    codec_serialize_text(codec, &request->consumer.packed_plan);
    codec_serialize_text(codec, &request->consumer.packed_schema);
    codec_serialize_u64(codec, &request->consumer.seed);
    codec_serialize_u64(codec, &request->consumer.partition_index);
}

static void serialize_merge_response(sumac_codec *codec, sumac_merge_response *response)
{
    codec_serialize_u64(codec, &response->shuffle_bytes);
    codec_serialize_u64(codec, &response->group_count);
    codec_serialize_u32(codec, &response->diagnostics);
    codec_serialize_u64(codec, &response->consumed_row_count);
    codec_serialize_bool(codec, &response->has_failed_source);
    codec_serialize_u64(codec, &response->failed_attempt_id);
}

static void serialize_page_cursor(sumac_codec *codec, sumac_page_cursor *cursor)
{
    codec_serialize_u64(codec, &cursor->table_id);
    CODEC_SERIALIZE_BOUNDED(codec, cursor->bucket_offset, BUCKET_COUNT);
    codec_serialize_u64(codec, &cursor->attempt_index);
    codec_serialize_u64(codec, &cursor->position);
}

static void serialize_page_request(sumac_codec *codec, sumac_page *page)
{
    codec_serialize_u64(codec, &page->seed);
    CODEC_SERIALIZE_LIST(codec, page->attempt_ids, page->attempt_count, codec_serialize_u64);
    serialize_bucket_range(codec, &page->buckets);
    serialize_page_cursor(codec, &page->cursor);
    codec_require(codec, page->cursor.attempt_index < page->attempt_count &&
                             page->buckets.first + page->cursor.bucket_offset < page->buckets.end);
}

static void serialize_job_parameters(sumac_codec *codec, sumac_job_parameters *parameters)
{
    codec_serialize_u64(codec, &parameters->seed);
    codec_serialize_u64(codec, &parameters->memory_bytes);
    codec_serialize_bool(codec, &parameters->is_cached);
    codec_serialize_u64(codec, &parameters->scan_bytes);
    codec_serialize_optional_string(codec, &parameters->temp_dir);
    codec_serialize_bool(codec, &parameters->may_shuffle);
    codec_serialize_u64(codec, &parameters->join_table_bytes);
}

static void serialize_span(sumac_codec *codec, sumac_scan_span *span)
{
    codec_serialize_u64(codec, &span->start);
    codec_serialize_u64(codec, &span->end);
    codec_serialize_u64(codec, &span->line_count);
    codec_serialize_u64(codec, &span->read_bytes);
    codec_serialize_u64(codec, &span->repeated_header_count);
    codec_serialize_u64(codec, &span->footer_line_count);
    codec_serialize_bool(codec, &span->has_changed);
}

static void serialize_check_result(sumac_codec *codec, sumac_cache_check_result *result)
{
    codec_serialize_bool(codec, &result->is_unchanged);
    codec_serialize_u64(codec, &result->content.low64);
    codec_serialize_u64(codec, &result->content.high64);
}

static void serialize_response(sumac_codec *codec, sumac_task_response *response)
{
    CODEC_SERIALIZE_LIST(codec, response->listed_parts, response->listed_count, serialize_input_part);
    CODEC_SERIALIZE_LIST(codec, response->pattern_matches, response->match_count, codec_serialize_bool);
    CODEC_SERIALIZE_LIST(codec, response->notes, response->note_count, codec_serialize_text);
    CODEC_SERIALIZE_LIST(codec, response->packed_schemas, response->schema_count, codec_serialize_text);
    CODEC_SERIALIZE_LIST(codec, response->check_results, response->check_result_count,
                         serialize_check_result);
    CODEC_SERIALIZE_LIST(codec, response->spans, response->span_count, serialize_span);
    codec_serialize_bool(codec, &response->has_stopped);
    codec_serialize_u64(codec, &response->held_bytes);
    if (response->held_bytes)
        codec_serialize_string(codec, &response->peer_endpoint);
    serialize_merge_response(codec, &response->merge);
}

static void serialize_message(sumac_codec *codec, sumac_message *message)
{
    CODEC_SERIALIZE_BOUNDED(codec, message->kind, MESSAGE_KIND_COUNT - 1);
    switch (message->kind) {
    case MESSAGE_HELLO:
        serialize_hello(codec, &message->hello);
        break;
    case MESSAGE_DISCONNECT:
        CODEC_SERIALIZE_BOUNDED(codec, message->disconnect_reason, DISCONNECT_SLOT_LIMIT);
        serialize_error(codec, &message->error);
        break;
    case MESSAGE_HEARTBEAT:
        codec_serialize_u64(codec, &message->byte_count);
        break;
    case MESSAGE_CREDIT_REQUEST:
    case MESSAGE_WELCOME:
    case MESSAGE_CREDIT_RETURN:
        CODEC_SERIALIZE_BOUNDED(codec, message->byte_count, MESSAGE_MAX_BYTES);
        break;
    case MESSAGE_FRAME:
        codec_serialize_u64(codec, &message->attempt_id);
        CODEC_SERIALIZE_BOUNDED(codec, message->frame_kind, FRAME_KIND_COUNT - 1);
        codec_serialize_u64(codec, &message->shm_offset);
        CODEC_SERIALIZE_BOUNDED(codec, message->byte_count, FRAME_CAPACITY);
        break;
    case MESSAGE_FETCH:
        codec_serialize_u64(codec, &message->attempt_id);
        serialize_fetch(codec, &message->fetch);
        break;
    case MESSAGE_RESPONSE:
        codec_serialize_u64(codec, &message->attempt_id);
        serialize_response(codec, &message->response);
        serialize_error(codec, &message->error);
        break;
    case MESSAGE_FETCH_REPLY:
        serialize_fetch(codec, &message->fetch);
        serialize_error(codec, &message->error);
        codec_require(codec, message->error || (message->payload && payload_get_bytes(message->payload).len ==
                                                                        message->fetch.len));
        break;
    case MESSAGE_PLAN:
        serialize_job_parameters(codec, &message->job_parameters);
        codec_require(codec, message->payload != nullptr);
        break;
    case MESSAGE_CANCEL:
        codec_serialize_u64(codec, &message->attempt_id);
        break;
    case MESSAGE_LIST:
    case MESSAGE_INFER_SCHEMA:
    case MESSAGE_SCAN:
        codec_serialize_u64(codec, &message->attempt_id);
        serialize_request(codec, message->kind, &message->request);
        break;
    case MESSAGE_MERGE:
        codec_serialize_u64(codec, &message->attempt_id);
        serialize_merge_request(codec, &message->merge);
        break;
    case MESSAGE_PAGE_REQUEST:
        serialize_page_request(codec, &message->page);
        break;
    case MESSAGE_PAGE:
        serialize_page_cursor(codec, &message->page.cursor);
        codec_serialize_bool(codec, &message->page.is_last);
        serialize_error(codec, &message->error);
        break;
    case MESSAGE_PING:
    case MESSAGE_CREDIT_GRANT:
    case MESSAGE_RELEASE:
    case MESSAGE_KIND_COUNT:
        break;
    }
}

void message_pack(const sumac_message *message, sumac_buffer *out)
{
    sumac_codec codec = codec_make_writer(out);
    serialize_message(&codec, (sumac_message *)message);
}

bool message_unpack(sumac_text bytes, sumac_message *message)
{
    sumac_codec codec = codec_make_reader(bytes, &message->arena);
    serialize_message(&codec, message);
    return codec_is_complete(&codec);
}

void message_free(sumac_message *message)
{
    payload_free(message->payload);
    arena_free(&message->arena);
    *message = (sumac_message){};
}

bool fail_malformed_request(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "Run the same build of sumac on every machine.",
                      "a worker received a malformed request");
}
