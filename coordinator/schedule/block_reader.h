/* Decodes a stream once, and cuts it into blocks of whole records without its footer. Not thread-safe. */
#pragma once

#include "common/io/footer.h"
#include "common/io/stream.h"
#include "proto/shm_pool.h"

/* Fits a record of RECORD_MAX_BYTES and its line terminator. */
constexpr size_t BLOCK_LIMIT_BYTES = RECORD_MAX_BYTES + MIB;

typedef struct {
    const char *name; /* for error messages */
    const sumac_input_options *options;
    const sumac_input_schema *schema; /* set before the first record is read */
    sumac_source *source;             /* NULL for a pipe */
    sumac_stream *stream;
    sumac_shm_pool *shm_pool; /* receives blocks while it has free slots */
    bool flushes_slow_pipes;  /* a block may end early if the pipe has no more data yet */
    uint64_t deadline_ms;     /* initially STREAM_NO_DEADLINE */

    sumac_buffer text; /* decoded input; the first `consumed_bytes` are already processed */
    size_t consumed_bytes;
    bool is_eof;
    sumac_buffer sample; /* the start of a pipe, against which a row of totals is checked */
    bool is_sample_complete;
    sumac_footer footer;
    uint64_t reported_raw_bytes;
} sumac_block_reader;

/* Releases the stream, the source, the pool and the buffers. Idempotent. `footer` stays valid. */
void block_reader_close(sumac_block_reader *reader);

/*
 * Returns a copy of the start of the stream, which the caller frees. Blocks until it has INPUT_SAMPLE_BYTES,
 * and twice as many on each later call. Call only before the first block is read.
 *
 * If the job needs only `row_limit` rows, it returns fewer bytes once a slow pipe has delivered
 * that many lines. Otherwise `row_limit` is UINT64_MAX.
 */
[[nodiscard]] sumac_payload *block_reader_read_sample(sumac_block_reader *reader, uint64_t row_limit,
                                                      bool *is_whole_stream, sumac_error *err);
/*
 * Writes the stream's records to `fd`, or all its decoded bytes if `schema` is NULL.
 */
[[nodiscard]] bool block_reader_spool(sumac_block_reader *reader, const sumac_input_schema *schema, int fd,
                                      sumac_error *err);

typedef struct {
    sumac_payload *records;
    const sumac_shm_pool *shm_pool; /* the pool that holds `records`, or NULL */
    uint64_t raw_bytes;             /* input bytes consumed for this block, before decoding */
} sumac_stream_block;

/* Restarts the stream as JSON Lines if it is a JSON document, and skips to its first record. */
[[nodiscard]] bool block_reader_seek_first_record(sumac_block_reader *reader, sumac_error *err);
/* Reads the next block, of about `target_bytes`. `block->records` is NULL at the end of the stream. */
[[nodiscard]] bool block_reader_read_block(sumac_block_reader *reader, size_t target_bytes,
                                           sumac_stream_block *block, sumac_error *err);
