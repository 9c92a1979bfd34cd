/* The PLAIN encoding, and the RLE encoding of booleans. */
#include "worker/scan/parquet/encoding.h"

static const void *decode_byte_arrays(sumac_cursor *in, size_t count, sumac_arena *arena)
{
    sumac_text *values = arena_alloc(arena, count * sizeof *values);
    const char *data = in->position;
    size_t offset = 0, size = cursor_get_remaining(in), len = 0;
    for (size_t i = 0; i < count; i++) {
        size_t stored_len = parquet_load_u32(data + offset);
        /* In a column of equal lengths this branch is predicted, so no load waits for the previous one. */
        if (stored_len != len) {
            len = stored_len;
            __asm__ volatile("" : "+r"(len));
        }
        values[i] = (sumac_text){data + offset + sizeof(uint32_t), len};
        offset += sizeof(uint32_t) + len;
        if (UNLIKELY(offset > size))
            return nullptr;
    }
    in->position += offset;
    return values;
}

static const void *decode_booleans(sumac_value_decoder *decoder, size_t count, sumac_arena *arena)
{
    if (howmany(decoder->value_index + count, 8) > cursor_get_remaining(&decoder->in))
        return nullptr;
    uint32_t *values = arena_alloc(arena, count * sizeof *values);
    const uint8_t *bytes = (const uint8_t *)decoder->in.position;
    for (size_t i = 0, bit = decoder->value_index; i < count; i++, bit++)
        values[i] = bytes[bit / 8] >> bit % 8 & 1;
    decoder->value_index += count;
    return values;
}

static const void *decode_plain(sumac_value_decoder *decoder, size_t count, sumac_arena *arena)
{
    if (decoder->leaf->physical_type == PHYSICAL_BYTE_ARRAY)
        return decode_byte_arrays(&decoder->in, count, arena);
    if (decoder->leaf->physical_type == PHYSICAL_BOOLEAN)
        return decode_booleans(decoder, count, arena);
    sumac_text values = unpack_bytes(&decoder->in, count * decoder->leaf->value_bytes);
    return decoder->in.has_error ? nullptr : values.data;
}

static void start_rle_booleans(sumac_value_decoder *decoder)
{
    size_t len = parquet_load_u32(unpack_bytes(&decoder->in, sizeof(uint32_t)).data);
    decoder->runs = rle_from_bytes(unpack_bytes(&decoder->in, len), 1);
}

static const void *decode_rle_booleans(sumac_value_decoder *decoder, size_t count, sumac_arena *arena)
{
    uint32_t *values = arena_alloc(arena, count * sizeof *values);
    return rle_decode(&decoder->runs, count, values) ? values : nullptr;
}

const sumac_value_encoding plain_encoding = {~0U, nullptr, decode_plain};
const sumac_value_encoding rle_boolean_encoding = {1 << PHYSICAL_BOOLEAN, start_rle_booleans,
                                                   decode_rle_booleans};
