/*
 * The DELTA_LENGTH_BYTE_ARRAY encoding (all lengths, then all bytes), and DELTA_BYTE_ARRAY, which precedes
 * that with the length of the prefix that each value shares with the previous one.
 */
#include "worker/scan/parquet/encoding.h"

/* Shared prefixes can expand a page a thousandfold. */
constexpr size_t BATCH_MAX_BYTES = 512 * MIB;

static void start_lengths(sumac_value_decoder *decoder)
{
    decoder->deltas = delta_from_cursor(decoder->in);
    decoder->in = delta_find_end(decoder->deltas);
}

static const void *decode_with_lengths(sumac_value_decoder *decoder, size_t count, sumac_arena *arena)
{
    uint64_t *lengths = arena_alloc(arena, count * sizeof *lengths);
    sumac_text *values = arena_alloc(arena, count * sizeof *values);
    if (!delta_decode(&decoder->deltas, count, lengths))
        return nullptr;
    sumac_cursor in = decoder->in;
    for (size_t i = 0; i < count; i++)
        values[i] = unpack_bytes(&in, (uint32_t)lengths[i]);
    decoder->in = in;
    return in.has_error ? nullptr : values;
}

static void start_prefixes(sumac_value_decoder *decoder)
{
    decoder->prefix_lengths = delta_from_cursor(decoder->in);
    decoder->in = delta_find_end(decoder->prefix_lengths);
    start_lengths(decoder);
}

static const void *decode_with_prefixes(sumac_value_decoder *decoder, size_t count, sumac_arena *arena)
{
    uint64_t *prefix_lengths = arena_alloc(arena, count * sizeof *prefix_lengths);
    const sumac_text *suffixes = decode_with_lengths(decoder, count, arena);
    if (!suffixes || !delta_decode(&decoder->prefix_lengths, count, prefix_lengths))
        return nullptr;
    size_t fixed_len = decoder->leaf->value_bytes, total_len = 0;
    for (size_t i = 0, len = decoder->previous_value.len; i < count; i++) {
        if ((uint32_t)prefix_lengths[i] > len)
            return nullptr;
        total_len += len = (uint32_t)prefix_lengths[i] + suffixes[i].len;
        if ((fixed_len && len != fixed_len) || total_len > BATCH_MAX_BYTES)
            return nullptr;
    }

    sumac_text *values = arena_alloc(arena, count * sizeof *values);
    char *bytes = arena_alloc(arena, total_len), *dest = bytes;
    sumac_text previous = buffer_get_text(&decoder->previous_value);
    for (size_t i = 0; i < count; i++) {
        char *start = dest;
        if ((uint32_t)prefix_lengths[i])
            dest = mempcpy(dest, previous.data, (uint32_t)prefix_lengths[i]);
        dest = mempcpy(dest, suffixes[i].data, suffixes[i].len);
        values[i] = previous = text_from_range(start, dest);
    }
    if (count) {
        decoder->previous_value.len = 0;
        buffer_append_text(&decoder->previous_value, previous);
    }
    return fixed_len ? (const void *)bytes : values;
}

const sumac_value_encoding delta_length_encoding = {1 << PHYSICAL_BYTE_ARRAY, start_lengths,
                                                    decode_with_lengths};
const sumac_value_encoding delta_byte_array_encoding = {1 << PHYSICAL_BYTE_ARRAY | 1 << PHYSICAL_FIXED_BYTES,
                                                        start_prefixes, decode_with_prefixes};
