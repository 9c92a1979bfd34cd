/* Reads the blocks of a pipe or a compressed file on a dedicated thread, and queues them within a budget. */
#pragma once

#include "coordinator/schedule/block_reader.h"

typedef struct sumac_stream_splitter sumac_stream_splitter;

/* Both take ownership of `fd` or `source`, and borrow `name` and `options`. Errors include `name`. */
sumac_stream_splitter *stream_splitter_from_pipe(int fd, const char *name,
                                                 const sumac_input_options *options);
sumac_stream_splitter *stream_splitter_from_source(sumac_source *source, const char *name,
                                                   const sumac_input_options *options);
/* Sets *splitter to NULL; idempotent. */
void stream_splitter_close(sumac_stream_splitter **splitter);

/* Returns the reader, for sampling or spooling. Use it only before stream_splitter_start. */
sumac_block_reader *stream_splitter_get_reader(sumac_stream_splitter *splitter);

typedef struct {
    /*
     * Block sizes double from `initial_bytes` to `default_bytes`, and to `max_bytes` after
     * stream_splitter_enlarge_blocks.
     */
    size_t initial_bytes, default_bytes, max_bytes;
    size_t budget_bytes;     /* limit on the total size of unreleased blocks */
    bool flushes_slow_pipes; /* a block may end early if the pipe has no more data yet */
} sumac_block_sizes;

/*
 * Starts the thread, which calls signals_send_wakeup whenever a block is ready or the stream ends. Borrows
 * `schema`.
 */
[[nodiscard]] bool stream_splitter_start(sumac_stream_splitter *splitter, const sumac_input_schema *schema,
                                         sumac_block_sizes sizes, sumac_error *err);

typedef enum : uint8_t { NEXT_READY, NEXT_PENDING, NEXT_END, NEXT_FAILED } sumac_next_status;

/*
 * Never blocks. The caller frees `block->records`, and passes their length to stream_splitter_release_block.
 */
[[nodiscard]] sumac_next_status stream_splitter_poll_block(sumac_stream_splitter *splitter,
                                                           sumac_stream_block *block, sumac_error *err);
/* Returns the number of footer lines that were skipped. Valid after NEXT_END. */
uint64_t stream_splitter_get_footer_line_count(const sumac_stream_splitter *splitter);
void stream_splitter_release_block(sumac_stream_splitter *splitter, size_t len);
/*
 * Raises the block size to `max_bytes`. Small blocks fit in the cache, but each produces a partial, so call
 * this when a partial is large.
 */
void stream_splitter_enlarge_blocks(sumac_stream_splitter *splitter);
