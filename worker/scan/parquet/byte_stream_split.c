/* The BYTE_STREAM_SPLIT encoding: the first byte of every value, then the second byte of every value, etc. */
#include "worker/scan/parquet/encoding.h"

ALWAYS_INLINE void interleave_streams(const char *restrict streams, size_t stream_len, size_t value_bytes,
                                      size_t count, char *restrict values)
{
    for (size_t i = 0; i < count; i++)
        for (size_t byte_index = 0; byte_index < value_bytes; byte_index++)
            values[i * value_bytes + byte_index] = streams[byte_index * stream_len + i];
}

static const void *decode_streams(sumac_value_decoder *decoder, size_t count, sumac_arena *arena)
{
    size_t value_bytes = decoder->leaf->value_bytes, size = cursor_get_remaining(&decoder->in),
           stream_len = size / value_bytes;
    if (size % value_bytes || decoder->value_index + count > stream_len)
        return nullptr;
    const char *streams = decoder->in.position + decoder->value_index;
    char *values = arena_alloc(arena, count * value_bytes);
    if (value_bytes == 4)
        interleave_streams(streams, stream_len, 4, count, values);
    else if (value_bytes == 8)
        interleave_streams(streams, stream_len, 8, count, values);
    else
        interleave_streams(streams, stream_len, value_bytes, count, values);
    decoder->value_index += count;
    return values;
}

const sumac_value_encoding byte_stream_split_encoding = {
    ~(1U << PHYSICAL_BOOLEAN | 1U << PHYSICAL_BYTE_ARRAY), nullptr, decode_streams};
