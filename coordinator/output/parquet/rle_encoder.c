#include "coordinator/output/parquet/rle_encoder.h"

#include "common/base/packing.h"

/* Repeats are found by whole blocks, because a bit-packed run must hold a multiple of 8 values. */
constexpr size_t BLOCK_VALUES = 32;

void pack_bits(const uint32_t *restrict values, size_t count, unsigned bit_width, sumac_buffer *out)
{
    size_t len = howmany(count, 8) * bit_width;
    char *dest = buffer_reserve(out, len);
    uint64_t bits = 0;
    size_t bit_count = 0, i = 0;
    for (; bit_width <= 14 && i + 4 <= count; i += 4) {
        bits |= (values[i] | (uint64_t)values[i + 1] << bit_width | (uint64_t)values[i + 2] << 2 * bit_width |
                 (uint64_t)values[i + 3] << 3 * bit_width)
                << bit_count;
        bit_count += 4 * (size_t)bit_width;
        store_u64(dest, bits);
        dest += bit_count / 8;
        bits >>= bit_count & 56;
        bit_count %= 8;
    }
    for (; bit_width <= 28 && i + 2 <= count; i += 2) {
        bits |= (values[i] | (uint64_t)values[i + 1] << bit_width) << bit_count;
        bit_count += 2 * (size_t)bit_width;
        store_u64(dest, bits);
        dest += bit_count / 8;
        bits >>= bit_count & 56;
        bit_count %= 8;
    }
    for (; i < roundup(count, (size_t)8); i++) {
        bits |= (uint64_t)(i < count ? values[i] : 0) << bit_count;
        bit_count += bit_width;
        store_u64(dest, bits);
        dest += bit_count / 8;
        bits >>= bit_count & 56;
        bit_count %= 8;
    }
    out->len += len;
}

void rle_encode_repeats(uint32_t value, size_t count, unsigned bit_width, sumac_buffer *out)
{
    pack_varint(out, count << 1);
    buffer_append(out, &value, howmany(bit_width, 8));
}

static bool is_uniform_block(const uint32_t *values, size_t count, size_t start, uint32_t value)
{
    if (count - start < BLOCK_VALUES || values[start + BLOCK_VALUES - 1] != value)
        return false;
    uint32_t differences = 0;
    for (size_t i = 0; i < BLOCK_VALUES; i++)
        differences |= values[start + i] ^ value;
    return differences == 0;
}

void rle_encode(const uint32_t *values, size_t count, unsigned bit_width, sumac_buffer *out)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (is_uniform_block(values, count, end, values[start]))
            end += BLOCK_VALUES;
        if (end > start) {
            rle_encode_repeats(values[start], end - start, bit_width, out);
            continue;
        }
        do
            end = MIN(end + BLOCK_VALUES, count);
        while (end < count && !is_uniform_block(values, count, end, values[end]));
        pack_varint(out, howmany(end - start, 8) << 1 | 1);
        pack_bits(values + start, end - start, bit_width, out);
    }
}
