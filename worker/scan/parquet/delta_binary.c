/*
 * The DELTA_BINARY_PACKED encoding. After a header with the first value, each block has its minimum delta, a
 * bit width for each miniblock, and the bit-packed miniblocks. Arithmetic wraps around.
 */
#include "worker/scan/parquet/encoding.h"

sumac_delta_decoder delta_from_cursor(sumac_cursor in)
{
    sumac_delta_decoder decoder = {.in = in, .is_at_first_value = true};
    uint64_t block_size = unpack_varint(&decoder.in);
    decoder.miniblocks_per_block = unpack_varint(&decoder.in);
    decoder.remaining_count = unpack_varint(&decoder.in);
    decoder.last_value = (uint64_t)unpack_zigzag(&decoder.in);
    decoder.miniblock_size = decoder.packed_index = block_size / MAX(decoder.miniblocks_per_block, 1);
    if (block_size > INT32_MAX || !decoder.miniblocks_per_block || !decoder.miniblock_size ||
        decoder.miniblock_size % 8)
        cursor_set_error(&decoder.in);
    return decoder;
}

/* `value_count` is the number of values that the sequence has left. */
static void start_miniblock(sumac_delta_decoder *decoder, size_t value_count)
{
    sumac_cursor *in = &decoder->in;
    if (decoder->bit_widths.len == 0) {
        decoder->min_delta = (uint64_t)unpack_zigzag(in);
        decoder->bit_widths = unpack_bytes(in, decoder->miniblocks_per_block);
    }
    if (in->has_error)
        return;
    decoder->bit_width = (uint8_t)*decoder->bit_widths.data;
    text_advance(&decoder->bit_widths, 1);
    /* Some writers omit the padding of the last miniblock. */
    size_t used_len = howmany(MIN(value_count, decoder->miniblock_size) * decoder->bit_width, 8);
    size_t padded_len = MIN(decoder->miniblock_size / 8 * decoder->bit_width, cursor_get_remaining(in));
    decoder->packed = unpack_bytes(in, MAX(used_len, padded_len)).data;
    decoder->packed_index = 0;
    if (decoder->bit_width > 64)
        cursor_set_error(in);
}

static void accumulate_deltas(sumac_delta_decoder *decoder, size_t count, uint64_t *restrict values)
{
    const char *packed = decoder->packed;
    size_t bit_width = decoder->bit_width;
    uint64_t mask = bit_width < 64 ? (UINT64_C(1) << bit_width) - 1 : UINT64_MAX, value = decoder->last_value;
    for (size_t i = 0, bit = decoder->packed_index * bit_width; i < count; i++, bit += bit_width) {
        uint64_t delta = load_u64(packed + bit / 8) >> bit % 8;
        if (bit_width > 56)
            delta |= load_u64(packed + bit / 8 + 8) << 1 << (63 - bit % 8);
        values[i] = value += (delta & mask) + decoder->min_delta;
    }
    decoder->last_value = value;
    decoder->packed_index += count;
}

bool delta_decode(sumac_delta_decoder *decoder, size_t count, uint64_t *values)
{
    if (count > decoder->remaining_count)
        return false;
    for (size_t len; count > 0; count -= len, values += len, decoder->remaining_count -= len) {
        if (decoder->is_at_first_value) {
            decoder->is_at_first_value = false;
            values[0] = decoder->last_value;
            len = 1;
            continue;
        }
        if (decoder->packed_index == decoder->miniblock_size)
            start_miniblock(decoder, decoder->remaining_count);
        if (decoder->in.has_error)
            return false;
        len = MIN(count, decoder->miniblock_size - decoder->packed_index);
        accumulate_deltas(decoder, len, values);
    }
    return !decoder->in.has_error;
}

sumac_cursor delta_find_end(sumac_delta_decoder decoder)
{
    for (size_t count = MAX(decoder.remaining_count, 1) - 1; count > 0 && !decoder.in.has_error;
         count -= MIN(count, decoder.miniblock_size))
        start_miniblock(&decoder, count);
    return decoder.in;
}

static void start_integers(sumac_value_decoder *decoder)
{
    decoder->deltas = delta_from_cursor(decoder->in);
}

static const void *decode_integers(sumac_value_decoder *decoder, size_t count, sumac_arena *arena)
{
    uint64_t *values = arena_alloc(arena, count * sizeof *values);
    if (!delta_decode(&decoder->deltas, count, values))
        return nullptr;
    if (decoder->leaf->physical_type == PHYSICAL_INT64)
        return values;
    uint32_t *narrow_values = arena_alloc(arena, count * sizeof *narrow_values);
    for (size_t i = 0; i < count; i++)
        narrow_values[i] = (uint32_t)values[i];
    return narrow_values;
}

const sumac_value_encoding delta_binary_encoding = {1 << PHYSICAL_INT32 | 1 << PHYSICAL_INT64, start_integers,
                                                    decode_integers};
