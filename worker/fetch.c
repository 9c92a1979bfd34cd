#include "worker/fetch.h"

#include "common/base/memory.h"

constexpr int MAX_READAHEAD_CHUNKS = 12;

/*
 * Chunks are FETCH_MAX_BYTES long. Chunks in [next_chunk, requested_end) are in flight, with consecutive
 * serials.
 */
typedef struct {
    sumac_source source;
    sumac_session *session;
    uint64_t input_index, listed_size, readahead_end;
    sumac_payload *current_chunk; /* the payload of chunk `next_chunk` - 1, or NULL */
    uint64_t next_chunk, requested_end, last_serial;
    uint64_t readahead_count; /* in chunks; grows while reads are sequential */
} fetcher;

static void request_next_chunk(fetcher *self)
{
    uint64_t offset = self->requested_end++ * FETCH_MAX_BYTES;
    self->last_serial = session_request_bytes(self->session, self->input_index, offset,
                                              MIN(FETCH_MAX_BYTES, self->listed_size - offset));
}

[[nodiscard]] static bool load_chunk(fetcher *self, uint64_t chunk_index, sumac_error *err)
{
    if (self->current_chunk && chunk_index + 1 == self->next_chunk)
        return true;
    if (chunk_index != self->next_chunk) {
        self->requested_end = chunk_index;
        self->readahead_count = 0;
    }
    while (self->requested_end == chunk_index ||
           (self->requested_end <= chunk_index + self->readahead_count &&
            self->requested_end * FETCH_MAX_BYTES < self->readahead_end))
        request_next_chunk(self);
    self->readahead_count =
        self->source.is_random_access ? 0 : MIN(2 * self->readahead_count + 1, MAX_READAHEAD_CHUNKS);
    self->next_chunk = chunk_index + 1;
    payload_free(self->current_chunk);
    self->current_chunk = session_await_bytes(
        self->session, self->last_serial - (self->requested_end - self->next_chunk), &self->source.size, err);
    return self->current_chunk != nullptr;
}

[[nodiscard]] static bool fetcher_read(sumac_source *source, uint64_t offset, void *dest, size_t len,
                                       sumac_error *err)
{
    fetcher *self = (fetcher *)source;
    for (size_t copied = 0; copied < len;) {
        if (!load_chunk(self, (offset + copied) / FETCH_MAX_BYTES, err))
            return false;
        sumac_text chunk = payload_get_bytes(self->current_chunk);
        size_t chunk_offset = (offset + copied) % FETCH_MAX_BYTES;
        if (chunk_offset >= chunk.len)
            return sumac_fail(err, SUMAC_EDATA, nullptr,
                              "the coordinator sent fewer bytes than were requested");
        size_t copy_len = MIN(len - copied, chunk.len - chunk_offset);
        memcpy((char *)dest + copied, chunk.data + chunk_offset, copy_len);
        copied += copy_len;
    }
    return true;
}

static void fetcher_close(sumac_source *source)
{
    payload_free(((fetcher *)source)->current_chunk);
    free(source);
}

sumac_source *fetch_open_source(sumac_session *session, const sumac_input_part *part, uint64_t readahead_end)
{
    fetcher *self = MEM_NEW(fetcher);
    *self = (fetcher){
        .source = {.size = part->input.size, .read = fetcher_read, .close = fetcher_close, .is_remote = true},
        .session = session,
        .input_index = part->input_index,
        .listed_size = part->input.size,
        .readahead_end = MIN(readahead_end, part->input.size)};
    return &self->source;
}
