/*
 * A stream is a stack of layers: the raw bytes, then optional decompression, then optional transcoding. Each
 * layer buffers its output that has not been consumed yet: the bytes read for magic number detection, or the
 * input of the layer above.
 */
#include "common/io/stream.h"

#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "common/io/decoder.h"
#include "common/io/magic.h"

#include <errno.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>

constexpr size_t MAX_COMPRESSION_LAYERS = 2;
/* The others are the raw bytes, transcoding and the layer of stream_push_decoder. */
constexpr size_t MAX_LAYERS = MAX_COMPRESSION_LAYERS + 3;
constexpr size_t DECODER_INPUT_BYTES = 64 * KIB;

typedef struct {
    sumac_decoder *decoder; /* NULL for the raw layer */
    sumac_buffer buffer;
    size_t read_offset; /* bytes of `buffer` already consumed */
} stream_layer;

struct sumac_stream {
    sumac_source *source; /* NULL for a pipe */
    int fd, cancel_fd;
    const char *encoding, *sheet_name;
    sumac_xlsx_reader *worksheet; /* if set, it supplies the raw layer */
    uint64_t consumed_bytes;
    bool is_started, is_eof;
    uint64_t deadline_ms;
    bool has_timed_out; /* the last read failed only because of the deadline, and can be repeated */
    stream_layer layers[MAX_LAYERS];
    size_t top_index;
};

sumac_stream *stream_from_source(sumac_source *source, const char *encoding, const char *sheet_name)
{
    sumac_stream *stream = MEM_NEW(sumac_stream);
    *stream = (sumac_stream){.source = source, .encoding = encoding, .sheet_name = sheet_name};
    return stream;
}

sumac_stream *stream_from_decoder(sumac_source *source, uint64_t offset, sumac_decoder *decoder)
{
    sumac_stream *stream = MEM_NEW(sumac_stream);
    *stream = (sumac_stream){.source = source,
                             .consumed_bytes = offset,
                             .is_started = true,
                             .layers[1].decoder = decoder,
                             .top_index = 1};
    return stream;
}

sumac_stream *stream_from_pipe(int fd, int cancel_fd, const char *encoding)
{
    sumac_stream *stream = MEM_NEW(sumac_stream);
    *stream = (sumac_stream){
        .fd = fd, .cancel_fd = cancel_fd, .encoding = encoding, .deadline_ms = STREAM_NO_DEADLINE};
    return stream;
}

void stream_close(sumac_stream **stream)
{
    for (size_t i = 0; *stream && i <= (*stream)->top_index; i++) {
        stream_layer *layer = &(*stream)->layers[i];
        if (layer->decoder)
            layer->decoder->close(layer->decoder);
        buffer_free(&layer->buffer);
    }
    if (*stream)
        xlsx_reader_close(&(*stream)->worksheet);
    free(*stream);
    *stream = nullptr;
}

[[nodiscard]] static bool read_pipe(sumac_stream *stream, char *dest, size_t len, size_t *bytes_read,
                                    sumac_error *err)
{
    for (;;) {
        struct pollfd poll_fds[] = {{.fd = stream->fd, .events = POLLIN},
                                    {.fd = stream->cancel_fd, .events = POLLIN}};
        int timeout_ms = stream->deadline_ms == STREAM_NO_DEADLINE
                             ? -1
                             : (int)(stream->deadline_ms - MIN(sysinfo_get_time_ms(), stream->deadline_ms));
        int ready_count = poll(poll_fds, countof(poll_fds), timeout_ms);
        if ((stream->has_timed_out = ready_count == 0))
            return false;
        if (ready_count > 0 && poll_fds[1].revents)
            return sumac_fail(err, SUMAC_EINTERRUPTED, nullptr, "interrupted");
        ssize_t count = ready_count > 0 ? read(stream->fd, dest, len) : -1;
        if (count >= 0) {
            *bytes_read = (size_t)count;
            return true;
        }
        if (errno != EINTR && errno != EAGAIN)
            return sumac_fail_errno(err, nullptr, "cannot read");
    }
}

[[nodiscard]] static bool read_raw_bytes(sumac_stream *stream, sumac_output_window *out, sumac_error *err)
{
    size_t len = (size_t)(out->end - out->next), bytes_read = 0;
    if (stream->worksheet)
        return xlsx_reader_read(stream->worksheet, out, err);
    if (stream->is_eof)
        return true;
    if (stream->source
            ? !source_read_up_to(stream->source, stream->consumed_bytes, out->next, len, &bytes_read, err)
            : !read_pipe(stream, out->next, len, &bytes_read, err))
        return false;
    stream->is_eof = bytes_read == 0;
    stream->consumed_bytes += bytes_read;
    out->next += bytes_read;
    return true;
}

static sumac_text get_unread_bytes(const stream_layer *layer)
{
    if (!layer->buffer.data)
        return TEXT("");
    return (sumac_text){layer->buffer.data + layer->read_offset, layer->buffer.len - layer->read_offset};
}

[[nodiscard]] static bool fill_layer_buffer(sumac_stream *stream, size_t layer_index, size_t len,
                                            bool *is_end, sumac_error *err);

/*
 * Writes the next bytes of layer `layer_index` to `out`. Writes nothing only at the end of the layer's data.
 */
[[nodiscard]] static bool read_layer(sumac_stream *stream, size_t layer_index, sumac_output_window *out,
                                     sumac_error *err)
{
    if (layer_index == 0)
        return read_raw_bytes(stream, out, err);
    sumac_decoder *decoder = stream->layers[layer_index].decoder;
    stream_layer *lower_layer = &stream->layers[layer_index - 1];
    for (const char *start = out->next;;) {
        sumac_text available = get_unread_bytes(lower_layer), in = available;
        if (!decoder->decode(decoder, &in, out, err))
            return false;
        lower_layer->read_offset += available.len - in.len;
        if (out->next != start)
            return true;
        bool is_end = false;
        if (in.len == available.len &&
            !fill_layer_buffer(stream, layer_index - 1, DECODER_INPUT_BYTES, &is_end, err))
            return false;
        if (is_end)
            return !decoder->is_mid_frame || decoder_fail_truncated(decoder, err);
    }
}

[[nodiscard]] static bool fill_layer_buffer(sumac_stream *stream, size_t layer_index, size_t len,
                                            bool *is_end, sumac_error *err)
{
    stream_layer *layer = &stream->layers[layer_index];
    if (layer->read_offset) {
        sumac_text unread = get_unread_bytes(layer);
        memmove(layer->buffer.data, unread.data, unread.len);
        layer->buffer.len = unread.len;
        layer->read_offset = 0;
    }
    char *start = buffer_reserve(&layer->buffer, len);
    sumac_output_window window = {start, start + len};
    if (!read_layer(stream, layer_index, &window, err))
        return false;
    buffer_set_end(&layer->buffer, window.next);
    *is_end = window.next == start;
    return true;
}

[[nodiscard]] static bool peek_magic(sumac_stream *stream, sumac_file_magic *magic, sumac_error *err)
{
    const stream_layer *top_layer = &stream->layers[stream->top_index];
    for (bool is_end = false; !is_end && top_layer->buffer.len < MAGIC_MAX_BYTES;)
        if (!fill_layer_buffer(stream, stream->top_index, 4 * KIB, &is_end, err)) {
            /* After a timeout, a complete line is evidence enough that the input is text. */
            sumac_text unread = get_unread_bytes(top_layer);
            if (!stream->has_timed_out || !unread.len || unread.data[unread.len - 1] != '\n')
                return false;
            break;
        }
    *magic = magic_detect_format(get_unread_bytes(top_layer));
    return true;
}

static bool is_utf8_name(const char *encoding)
{
    return !encoding || strcasecmp(encoding, "UTF-8") == 0 || strcasecmp(encoding, "UTF8") == 0;
}

/* Both formats need random access. A pipe passes their bytes through, so that the caller can spool them. */
[[nodiscard]] static bool start_binary_format(sumac_stream *stream, sumac_file_magic magic, sumac_error *err)
{
    if (!stream->source)
        return true;
    if (stream->top_index > 0 || magic.kind != MAGIC_ZIP)
        return magic_fail_unsupported(magic, err);
    stream->layers[0].buffer.len = 0;
    stream->consumed_bytes = stream->source->size;
    stream->worksheet = xlsx_reader_open(stream->source, stream->sheet_name, err);
    return stream->worksheet != nullptr;
}

[[nodiscard]] static bool push_decoder_layers(sumac_stream *stream, sumac_error *err)
{
    sumac_file_magic magic;
    for (;;) {
        if (!peek_magic(stream, &magic, err))
            return false;
        if (magic.kind != MAGIC_COMPRESSED)
            break;
        if (stream->top_index == MAX_COMPRESSION_LAYERS)
            return sumac_fail(err, SUMAC_EDATA, "Decompress it first.",
                              "the file has more than two layers of compression");
        sumac_decoder *decompressor = magic.create_decoder(err);
        if (!decompressor)
            return false;
        stream->layers[++stream->top_index].decoder = decompressor;
    }
    if (magic.kind == MAGIC_PARQUET || magic.kind == MAGIC_ZIP)
        return start_binary_format(stream, magic, err);
    if (magic.kind == MAGIC_UNSUPPORTED)
        return magic_fail_unsupported(magic, err);
    const char *encoding = magic.kind == MAGIC_NONE ? stream->encoding : magic.name;
    if (is_utf8_name(encoding))
        return true;
    sumac_decoder *decoder = decoder_new_iconv(encoding, err);
    if (decoder)
        stream->layers[++stream->top_index].decoder = decoder;
    return decoder != nullptr;
}

bool stream_read(sumac_stream *stream, char *dest, size_t len, size_t *bytes_read, sumac_error *err)
{
    *bytes_read = 0;
    if (!stream->is_started && !push_decoder_layers(stream, err))
        return false;
    stream->is_started = true;
    stream_layer *top_layer = &stream->layers[stream->top_index];
    for (bool is_end = false; !is_end && *bytes_read < len;) {
        size_t copy_len = MIN(get_unread_bytes(top_layer).len, len - *bytes_read);
        if (copy_len) {
            memcpy(dest + *bytes_read, get_unread_bytes(top_layer).data, copy_len);
            top_layer->read_offset += copy_len;
            *bytes_read += copy_len;
        } else if (len - *bytes_read < DECODER_MIN_OUTPUT_BYTES) {
            if (!fill_layer_buffer(stream, stream->top_index, DECODER_MIN_OUTPUT_BYTES, &is_end, err))
                return false;
        } else {
            sumac_output_window window = {dest + *bytes_read, dest + len};
            if (!read_layer(stream, stream->top_index, &window, err))
                return false;
            is_end = window.next == dest + *bytes_read;
            *bytes_read = (size_t)(window.next - dest);
        }
    }
    return true;
}

bool stream_read_until(sumac_stream *stream, uint64_t deadline_ms, char *dest, size_t len, size_t *bytes_read,
                       bool *is_end, sumac_error *err)
{
    stream->deadline_ms = deadline_ms;
    stream->has_timed_out = false;
    bool ok = stream_read(stream, dest, len, bytes_read, err);
    stream->deadline_ms = STREAM_NO_DEADLINE;
    *is_end = ok && *bytes_read < len;
    return ok || stream->has_timed_out;
}

bool stream_push_decoder(sumac_stream *stream, sumac_decoder *decoder, sumac_text unread, sumac_error *err)
{
    size_t bytes_read;
    if (!stream_read(stream, nullptr, 0, &bytes_read, err)) {
        decoder->close(decoder);
        return false;
    }
    stream_layer *top_layer = &stream->layers[stream->top_index];
    sumac_buffer buffer = {};
    buffer_append_text(&buffer, unread);
    buffer_append_text(&buffer, get_unread_bytes(top_layer));
    buffer_free(&top_layer->buffer);
    *top_layer = (stream_layer){.decoder = top_layer->decoder, .buffer = buffer};
    stream->layers[++stream->top_index].decoder = decoder;
    return true;
}

bool stream_is_decoded(const sumac_stream *stream)
{
    return stream->top_index > 0 || stream->worksheet;
}

size_t stream_get_decoder_count(const sumac_stream *stream)
{
    return stream->top_index;
}

const sumac_xlsx_reader *stream_get_worksheet(const sumac_stream *stream)
{
    return stream->worksheet;
}

uint64_t stream_get_consumed_bytes(const sumac_stream *stream)
{
    return stream->consumed_bytes;
}
