#include "coordinator/schedule/stream_splitter.h"

#include "common/base/memory.h"
#include "coordinator/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

constexpr int MAX_READY_BLOCKS = 2;

struct sumac_stream_splitter {
    sumac_block_sizes sizes;
    int fd;
    pthread_t thread;
    bool is_started;
    atomic_size_t target_block_bytes;

    /* Owned by the splitter thread once it has started. */
    sumac_block_reader reader;
    sumac_error error;

    pthread_mutex_t lock;
    pthread_cond_t space_available;
    sumac_stream_block ready_blocks[MAX_READY_BLOCKS];
    size_t ready_count, unreleased_bytes;
    sumac_next_status empty_status; /* returned when no block is ready */
    bool is_closing;
};

static sumac_stream_splitter *stream_splitter_new(sumac_stream *stream, const char *name,
                                                  const sumac_input_options *options)
{
    sumac_stream_splitter *splitter = MEM_NEW(sumac_stream_splitter);
    *splitter = (sumac_stream_splitter){
        .fd = -1,
        .reader = {.name = name, .options = options, .stream = stream, .deadline_ms = STREAM_NO_DEADLINE},
        .empty_status = NEXT_PENDING};
    pthread_mutex_init(&splitter->lock, nullptr);
    pthread_cond_init(&splitter->space_available, nullptr);
    return splitter;
}

sumac_stream_splitter *stream_splitter_from_pipe(int fd, const char *name, const sumac_input_options *options)
{
    fcntl(fd, F_SETPIPE_SZ, (int)MIB);
    sumac_stream_splitter *splitter =
        stream_splitter_new(stream_from_pipe(fd, signals_get_cancel_fd(), options->encoding), name, options);
    splitter->fd = fd;
    return splitter;
}

sumac_stream_splitter *stream_splitter_from_source(sumac_source *source, const char *name,
                                                   const sumac_input_options *options)
{
    sumac_stream_splitter *splitter = stream_splitter_new(
        stream_from_source(source, options->encoding, options->sheet_name), name, options);
    splitter->reader.source = source;
    return splitter;
}

static void stop_thread(sumac_stream_splitter *splitter)
{
    pthread_mutex_lock(&splitter->lock);
    splitter->is_closing = true;
    pthread_cond_signal(&splitter->space_available);
    pthread_mutex_unlock(&splitter->lock);
    signals_begin_cancel();
    pthread_join(splitter->thread, nullptr);
    signals_end_cancel();
}

void stream_splitter_close(sumac_stream_splitter **splitter)
{
    sumac_stream_splitter *self = *splitter;
    if (!self)
        return;
    if (self->is_started)
        stop_thread(self);
    for (size_t i = 0; i < self->ready_count; i++)
        payload_free(self->ready_blocks[i].records);
    block_reader_close(&self->reader);
    if (self->fd >= 0)
        close(self->fd);
    free(self);
    *splitter = nullptr;
}

sumac_block_reader *stream_splitter_get_reader(sumac_stream_splitter *splitter)
{
    return &splitter->reader;
}

static bool wait_for_space(sumac_stream_splitter *splitter)
{
    pthread_mutex_lock(&splitter->lock);
    while (!splitter->is_closing && (splitter->ready_count == MAX_READY_BLOCKS ||
                                     splitter->unreleased_bytes >= splitter->sizes.budget_bytes))
        pthread_cond_wait(&splitter->space_available, &splitter->lock);
    bool is_open = !splitter->is_closing;
    pthread_mutex_unlock(&splitter->lock);
    return is_open;
}

static void enqueue_block(sumac_stream_splitter *splitter, sumac_stream_block block)
{
    pthread_mutex_lock(&splitter->lock);
    splitter->ready_blocks[splitter->ready_count++] = block;
    splitter->unreleased_bytes += payload_get_bytes(block.records).len;
    pthread_mutex_unlock(&splitter->lock);
    signals_send_wakeup();
}

static void *run_splitter_thread(void *context)
{
    sumac_stream_splitter *splitter = context;
    size_t target_bytes = MIN(splitter->sizes.initial_bytes, BLOCK_LIMIT_BYTES);
    sumac_stream_block block;
    bool ok = block_reader_seek_first_record(&splitter->reader, &splitter->error);
    while (ok && wait_for_space(splitter) &&
           (ok = block_reader_read_block(&splitter->reader, target_bytes, &block, &splitter->error)) &&
           block.records) {
        enqueue_block(splitter, block);
        target_bytes = MIN(MIN(2 * target_bytes, splitter->target_block_bytes), BLOCK_LIMIT_BYTES);
    }
    block_reader_close(&splitter->reader);
    pthread_mutex_lock(&splitter->lock);
    splitter->empty_status = ok ? NEXT_END : NEXT_FAILED;
    pthread_mutex_unlock(&splitter->lock);
    signals_send_wakeup();
    return nullptr;
}

bool stream_splitter_start(sumac_stream_splitter *splitter, const sumac_input_schema *schema,
                           sumac_block_sizes sizes, sumac_error *err)
{
    splitter->reader.schema = schema;
    splitter->reader.flushes_slow_pipes = sizes.flushes_slow_pipes;
    splitter->sizes = sizes;
    splitter->target_block_bytes = sizes.default_bytes;
    splitter->reader.shm_pool = shm_pool_new(MIN(sizes.max_bytes, BLOCK_LIMIT_BYTES), sizes.budget_bytes);
    buffer_reserve(&splitter->reader.text, 0);
    errno = pthread_create(&splitter->thread, nullptr, run_splitter_thread, splitter);
    splitter->is_started = errno == 0;
    return splitter->is_started ||
           sumac_fail_errno(err, nullptr, "no memory or process slot for a thread to read %s",
                            splitter->reader.name);
}

sumac_next_status stream_splitter_poll_block(sumac_stream_splitter *splitter, sumac_stream_block *block,
                                             sumac_error *err)
{
    pthread_mutex_lock(&splitter->lock);
    sumac_next_status status = splitter->ready_count ? NEXT_READY : splitter->empty_status;
    if (status == NEXT_READY) {
        *block = splitter->ready_blocks[0];
        memmove(splitter->ready_blocks, splitter->ready_blocks + 1, --splitter->ready_count * sizeof *block);
        pthread_cond_signal(&splitter->space_available);
    }
    pthread_mutex_unlock(&splitter->lock);
    if (status == NEXT_FAILED)
        *err = splitter->error;
    return status;
}

uint64_t stream_splitter_get_footer_line_count(const sumac_stream_splitter *splitter)
{
    return splitter->reader.footer.line_count;
}

void stream_splitter_enlarge_blocks(sumac_stream_splitter *splitter)
{
    splitter->target_block_bytes = splitter->sizes.max_bytes;
}

void stream_splitter_release_block(sumac_stream_splitter *splitter, size_t len)
{
    pthread_mutex_lock(&splitter->lock);
    splitter->unreleased_bytes -= len;
    pthread_cond_signal(&splitter->space_available);
    pthread_mutex_unlock(&splitter->lock);
}
