/* The messages between a coordinator and its workers, and between workers. docs/protocol.md specifies the
 * protocol. */
#pragma once

#include "common/base/digest.h"
#include "common/io/source.h"
#include "common/plan/buckets.h"
#include "common/plan/frame.h"
#include "common/plan/input.h"
#include "proto/payload.h"

/* The size limit for a message's fields, and separately for its payload. */
constexpr size_t MESSAGE_MAX_BYTES = 256 * MIB;
/* The largest `len` of one MESSAGE_FETCH. */
constexpr size_t FETCH_MAX_BYTES = 256 * KIB;

typedef enum : uint8_t {
    /* The encoding of these two never changes, so that any two releases can report a version mismatch. */
    MESSAGE_HELLO,      /* uses hello */
    MESSAGE_DISCONNECT, /* uses disconnect_reason, error */

    /* Sent by a worker. */
    MESSAGE_HEARTBEAT,      /* replies to a ping; byte_count: bytes read by the running attempt */
    MESSAGE_CREDIT_REQUEST, /* byte_count: size of a frame that needs a grant */
    MESSAGE_FRAME,          /* uses attempt_id, frame_kind, and either payload or shm_offset and byte_count */
    MESSAGE_FETCH,          /* uses attempt_id, fetch */
    MESSAGE_RESPONSE,       /* uses attempt_id, response, error; exactly one per request, in order */

    /* Sent by the coordinator. */
    MESSAGE_WELCOME, /* byte_count: the worker's credit window */
    MESSAGE_PING,
    MESSAGE_CREDIT_RETURN, /* byte_count: credit returned to the window */
    MESSAGE_CREDIT_GRANT,  /* grants the pending credit request */
    MESSAGE_FETCH_REPLY,   /* uses fetch, error, payload */
    MESSAGE_PLAN,          /* uses job_parameters; the payload is the packed plan */
    MESSAGE_CANCEL,        /* uses attempt_id */
    MESSAGE_RELEASE,       /* cancels every request and frees the plan */

    /* Task requests, sent by the coordinator. Each uses attempt_id and request. */
    MESSAGE_LIST,
    MESSAGE_INFER_SCHEMA,
    MESSAGE_SCAN,
    MESSAGE_MERGE, /* uses merge instead of request; the payload holds the coordinator's chunks */

    /* Sent between workers. */
    MESSAGE_PAGE_REQUEST, /* uses page */
    MESSAGE_PAGE,         /* uses the cursor and `is_last` of page, error, payload */

    MESSAGE_KIND_COUNT,
} sumac_message_kind;

typedef struct {
    const char *version; /* if it differs from sumac_version, the fields after `host` are not decoded */
    const char *host;
    uint32_t pid, slot_count;
    uint64_t system_bytes; /* the memory of its machine or cgroup; 0 for a local worker */
    uint64_t host_id;      /* a random number that the slots of one sumac-worker share */
    bool can_spill;        /* it has a directory for temporary files, which a shuffle needs */
    bool is_routable;      /* workers on other hosts may be able to connect to it */
} sumac_hello;

typedef enum : uint8_t {
    DISCONNECT_JOB_DONE,   /* the job has ended */
    DISCONNECT_DROPPED,    /* the worker is considered lost; it may reconnect */
    DISCONNECT_REJECTED,   /* `error` holds the reason */
    DISCONNECT_SLOT_LIMIT, /* its host already runs as many workers as --memory allows */
} sumac_disconnect_reason;

typedef struct {
    uint64_t seed;
    /* a local worker's pipeline budget, or a remote host's total (0 for its default) */
    uint64_t memory_bytes;
    bool is_cached; /* the coordinator stores the frames of each input */
    /* Only a local worker uses these two. */
    uint64_t scan_bytes;
    const char *temp_dir;

    bool may_shuffle;
    uint64_t join_table_bytes; /* of the hash tables of the plan or its consumer */
} sumac_job_parameters;

typedef struct {
    uint64_t sequence_number, input_index, offset, len;
    /* in the reply: the input's end offset, which moves back once the file is found to have grown */
    uint64_t input_size;
} sumac_fetch;

typedef enum : uint8_t {
    ACCESS_DIRECT,        /* the worker's host listed the input, or it is in S3 */
    ACCESS_SHARED_FILE,   /* read it directly if the worker has the same file, otherwise fetch it */
    ACCESS_FETCHED,       /* fetch its bytes from the coordinator */
    ACCESS_PAYLOAD,       /* the payload holds decoded bytes of a stream */
    ACCESS_SHARED_MEMORY, /* the file at `input.location` holds decoded bytes of a stream at `offset` */
} sumac_access_method;

/* What the cache needs to know about a file on a worker's host, besides its schema. */
typedef enum : uint8_t { CHECK_NOTHING, CHECK_CTIME, CHECK_CTIME_AND_CONTENT } sumac_cache_check;

typedef struct {
    bool is_unchanged; /* since the listing; any later write would also have changed the ctime */
    sumac_digest content;
} sumac_cache_check_result;

/* An input or a slice of an input, and how to access it. */
typedef struct {
    sumac_input input;
    uint64_t input_index; /* identifies the input in MESSAGE_FETCH */
    sumac_access_method access;
    uint64_t fingerprint, offset;
    sumac_text packed_schema; /* empty if it equals the previous part's */
    bool is_block;            /* the data is whole decoded records, without a header */
    sumac_cache_check cache_check;
} sumac_input_part;

typedef struct {
    const char **patterns; /* for MESSAGE_LIST */
    size_t pattern_count;
    sumac_input_part *parts; /* for MESSAGE_INFER_SCHEMA and MESSAGE_SCAN */
    size_t part_count;

    sumac_input_options options; /* for MESSAGE_INFER_SCHEMA */
    bool is_whole_stream;        /* the sample in the payload is the entire stream */
    uint64_t content_seed;       /* for CHECK_CTIME_AND_CONTENT */

    uint64_t partition_index;
    const char *host;
    uint64_t start, end; /* byte range of the first part; later parts are read in full */
    bool start_is_known;
    uint64_t min_held_bytes;         /* the worker holds partials of this size or more; 0 holds none */
    sumac_bucket_set merged_buckets; /* in a repeated scan: the buckets to leave out */
} sumac_task_request;

/* The outputs that one worker holds. */
typedef struct {
    const char *endpoint;
    uint64_t *attempt_ids;
    size_t attempt_count; /* at least 1 */
} sumac_merge_source;

/* The stage that reads the rows of a merge task, on the same worker. */
typedef struct {
    sumac_text packed_plan; /* empty if the coordinator receives the rows */
    sumac_text packed_schema;
    uint64_t seed, partition_index;
} sumac_consumer_request;

typedef struct {
    sumac_bucket_range buckets;
    sumac_merge_source *sources;
    size_t source_count;
    bool is_final; /* no other chunks of these buckets exist, so their groups can be finished */
    sumac_consumer_request consumer;
} sumac_merge_request;

typedef struct {
    uint64_t shuffle_bytes;
    uint64_t group_count; /* of the finished groups, including those that were filtered out */
    uint32_t diagnostics; /* their sumac_agg_diagnostic bits */
    uint64_t consumed_row_count;
    bool has_failed_source;
    uint64_t failed_attempt_id; /* the first of that source */
} sumac_merge_response;

/* A position in held outputs. All fields are 0 at their start. */
typedef struct {
    uint64_t table_id, bucket_offset, attempt_index, position;
} sumac_page_cursor;

/* Selects the next page of some buckets of the outputs that one worker holds. */
typedef struct {
    uint64_t seed; /* identifies the stage */
    uint64_t *attempt_ids;
    size_t attempt_count;
    sumac_bucket_range buckets;
    sumac_page_cursor cursor;
    bool is_last;
} sumac_page;

/* The byte range and counts that a scan read from one part. */
typedef struct {
    uint64_t start, end, line_count, read_bytes, repeated_header_count, footer_line_count;
    bool has_changed; /* set only in a cached job: the file no longer has its listed ctime */
} sumac_scan_span;

typedef struct {
    sumac_input_part *listed_parts; /* only `input` and `fingerprint` are set */
    size_t listed_count;
    bool *pattern_matches; /* per pattern: whether it matched any file */
    size_t match_count;
    sumac_text *notes;
    size_t note_count;

    sumac_text *packed_schemas; /* as in sumac_input_part; none if a stream's sample was too short */
    size_t schema_count;
    sumac_cache_check_result *check_results; /* one for each schema */
    size_t check_result_count;

    sumac_scan_span *spans;
    size_t span_count;
    bool has_stopped;    /* the scan stopped early, in the last span; the scan statistics hold the reason */
    uint64_t held_bytes; /* the size of the partials that the worker holds instead of sending them */
    const char *peer_endpoint; /* where it serves them */

    sumac_merge_response merge;
} sumac_task_response;

/* Each kind uses the fields listed in sumac_message_kind. A received message owns `arena` and `payload`. */
typedef struct {
    sumac_message_kind kind;
    uint64_t attempt_id, byte_count, shm_offset;
    sumac_frame_kind frame_kind;
    sumac_hello hello;
    sumac_disconnect_reason disconnect_reason;
    sumac_job_parameters job_parameters;
    sumac_fetch fetch;
    sumac_task_request request;
    sumac_task_response response;
    sumac_merge_request merge;
    sumac_page page;
    sumac_error *error; /* NULL if there is no error */
    sumac_payload *payload;
    sumac_arena arena;
} sumac_message;

/* Serializes every field except the payload. */
void message_pack(const sumac_message *message, sumac_buffer *out);
/*
 * Decodes `bytes` into `message`, which must be zeroed except for its payload. The caller frees `message`
 * even on failure.
 */
[[nodiscard]] bool message_unpack(sumac_text bytes, sumac_message *message);
/* Frees the arena and the payload, and zeroes `message`. */
void message_free(sumac_message *message);

bool fail_malformed_request(sumac_error *err);

/* Returns true if a frame of `len` bytes needs a grant. Smaller frames are charged to the credit window. */
static inline bool frame_needs_credit_grant(uint64_t len, uint64_t window_bytes)
{
    return len > window_bytes / 2;
}
