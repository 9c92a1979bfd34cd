#include "coordinator/output/parquet/delta_encoder.h"

#include "common/base/packing.h"
#include "common/parquet/format.h"
#include "common/parquet/thrift.h"
#include "coordinator/output/parquet/rle_encoder.h"

/* The block sizes of Arrow's writer for 64-bit integers. */
constexpr size_t MINIBLOCK_VALUES = 64;
constexpr size_t MINIBLOCK_COUNT = 4;
constexpr size_t BLOCK_VALUES = MINIBLOCK_COUNT * MINIBLOCK_VALUES;
constexpr size_t SAMPLE_VALUES = 1024;

bool delta_suits_integers(const int64_t *values, size_t count)
{
    constexpr uint64_t BIAS = 1 << 30;
    uint64_t all_bits = 0;
    for (size_t i = 1; i < count; i++)
        all_bits |= (uint64_t)values[i] - (uint64_t)values[i - 1] + BIAS;
    return all_bits < 2 * BIAS;
}

/* Appends the differences between the `count` + 1 `values`. */
static void encode_block(const int64_t *values, size_t count, sumac_buffer *out)
{
    uint32_t deltas[BLOCK_VALUES];
    int32_t min_delta = INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        deltas[i] = (uint32_t)values[i + 1] - (uint32_t)values[i];
        min_delta = MIN(min_delta, (int32_t)deltas[i]);
    }
    for (size_t i = count; i < BLOCK_VALUES; i++)
        deltas[i] = (uint32_t)min_delta;
    pack_zigzag(out, min_delta);
    size_t bit_widths_offset = out->len;
    buffer_append(out, (char[MINIBLOCK_COUNT]){}, MINIBLOCK_COUNT);
    for (size_t start = 0; start < count; start += MINIBLOCK_VALUES) {
        uint32_t all_bits = 0;
        for (size_t i = start; i < start + MINIBLOCK_VALUES; i++)
            all_bits |= deltas[i] -= (uint32_t)min_delta;
        unsigned bit_width = parquet_get_bit_width(all_bits);
        out->data[bit_widths_offset++] = (char)bit_width;
        if (bit_width)
            pack_bits(deltas + start, MINIBLOCK_VALUES, bit_width, out);
    }
}

void delta_encode_integers(const int64_t *values, size_t count, sumac_buffer *out)
{
    pack_varint(out, BLOCK_VALUES);
    pack_varint(out, MINIBLOCK_COUNT);
    pack_varint(out, count);
    pack_zigzag(out, count ? values[0] : 0);
    for (size_t start = 0; start + 1 < count; start += BLOCK_VALUES)
        encode_block(values + start, MIN(count - 1 - start, BLOCK_VALUES), out);
}

ALWAYS_INLINE size_t measure_common_prefix(sumac_text a, sumac_text b)
{
    size_t max_len = MIN(a.len, b.len);
    for (size_t len = 0; len < max_len; len += 2 * sizeof(uint64_t)) {
        uint64_t low = load_u64(a.data + len) ^ load_u64(b.data + len),
                 high = load_u64(a.data + len + 8) ^ load_u64(b.data + len + 8);
        if (low | high)
            return MIN(len + (low ? 0 : 8) + (size_t)__builtin_ctzll(low ? low : high) / 8, max_len);
    }
    return max_len;
}

bool delta_suits_texts(const sumac_text *cells, size_t count)
{
    size_t total_bytes = 0, prefix_bytes = 0;
    for (size_t i = 1; i < MIN(count, SAMPLE_VALUES); i++) {
        total_bytes += cells[i].len;
        prefix_bytes += measure_common_prefix(cells[i - 1], cells[i]);
    }
    return prefix_bytes > total_bytes / 3;
}

void delta_encode_texts(const sumac_text *cells, size_t count, int64_t *lengths, sumac_buffer *out)
{
    for (size_t i = 0; i < count; i++)
        lengths[i] = i ? (int64_t)measure_common_prefix(cells[i - 1], cells[i]) : 0;
    delta_encode_integers(lengths, count, out);
    size_t suffix_bytes = 0;
    for (size_t i = 0; i < count; i++)
        suffix_bytes += (size_t)(lengths[i] = (int64_t)cells[i].len - lengths[i]);
    delta_encode_integers(lengths, count, out);
    char *dest = buffer_reserve(out, suffix_bytes);
    for (size_t i = 0; i < count; i++)
        dest = copy_padded(dest, text_skip(cells[i], cells[i].len - (size_t)lengths[i]));
    buffer_set_end(out, dest);
}
