#include "worker/scan/parquet/rle.h"

static void unpack_bits_portable(const char *packed, unsigned bit_width, size_t first_index, size_t count,
                                 uint32_t *values)
{
    uint64_t mask = (UINT64_C(1) << bit_width) - 1;
    for (size_t i = 0, bit = first_index * bit_width; i < count; i++, bit += bit_width)
        values[i] = (uint32_t)(load_u64(packed + bit / 8) >> bit % 8 & mask);
}

static void unpack_bits(const sumac_rle_decoder *decoder, size_t count, uint32_t *values)
{
    const char *packed = decoder->packed;
    unsigned bit_width = decoder->bit_width;
    size_t first_index = decoder->packed_index, done_count = 0;
#if defined(__x86_64__)
    if (count >= 16 && bit_width <= AVX2_MAX_BIT_WIDTH && decoder->has_simd) {
        size_t unaligned_count = -first_index % 8, group_count = (count - unaligned_count) / 8;
        unpack_bits_portable(packed, bit_width, first_index, unaligned_count, values);
        unpack_bit_groups_avx2(packed + (first_index + unaligned_count) / 8 * bit_width, bit_width,
                               group_count, values + unaligned_count);
        done_count = unaligned_count + 8 * group_count;
    }
#endif
    unpack_bits_portable(packed, bit_width, first_index + done_count, count - done_count,
                         values + done_count);
}

static void start_run(sumac_rle_decoder *decoder)
{
    sumac_cursor *in = &decoder->in;
    uint32_t header = (uint32_t)unpack_varint(in);
    size_t len = header >> 1, bit_width = decoder->bit_width;
    if (header & 1) {
        /* Some writers omit the padding of the last group. */
        sumac_text packed = unpack_bytes(in, MIN(len * bit_width, cursor_get_remaining(in)));
        decoder->packed = packed.data;
        decoder->packed_index = 0;
        decoder->run_remaining = packed.len == len * bit_width ? len * 8 : packed.len * 8 / bit_width;
    } else {
        sumac_text value = unpack_bytes(in, howmany(bit_width, 8));
        decoder->packed = nullptr;
        decoder->repeated_value = (uint32_t)(load_u64(value.data) & ((UINT64_C(1) << bit_width) - 1));
        decoder->run_remaining = in->has_error ? 0 : len;
    }
}

bool rle_decode(sumac_rle_decoder *decoder, size_t count, uint32_t *values)
{
    while (count > 0 && !decoder->in.has_error) {
        if (decoder->run_remaining == 0)
            start_run(decoder);
        size_t len = MIN(count, decoder->run_remaining);
        if (decoder->packed) {
            unpack_bits(decoder, len, values);
        } else {
            uint32_t value = decoder->repeated_value;
            for (size_t i = 0; i < len; i++)
                values[i] = value;
        }
        decoder->packed_index += len;
        decoder->run_remaining -= len;
        values += len;
        count -= len;
    }
    return count == 0;
}

bool rle_decode_selected(sumac_rle_decoder *decoder, size_t count, const uint16_t *indexes,
                         size_t selected_count, uint32_t *values)
{
    size_t end = 0;
    for (size_t i = 0; end < count && !decoder->in.has_error;) {
        if (decoder->run_remaining == 0)
            start_run(decoder);
        size_t len = MIN(count - end, decoder->run_remaining), index_offset = decoder->packed_index - end;
        for (end += len; i < selected_count && indexes[i] < end; i++) {
            if (decoder->packed)
                unpack_bits_portable(decoder->packed, decoder->bit_width, index_offset + indexes[i], 1,
                                     &values[i]);
            else
                values[i] = decoder->repeated_value;
        }
        decoder->packed_index += len;
        decoder->run_remaining -= len;
    }
    return end == count;
}

bool rle_try_skip_repeats(sumac_rle_decoder *decoder, size_t count, uint32_t value)
{
    if (decoder->run_remaining == 0)
        start_run(decoder);
    if (decoder->packed || decoder->repeated_value != value || decoder->run_remaining < count)
        return false;
    decoder->run_remaining -= count;
    return true;
}
