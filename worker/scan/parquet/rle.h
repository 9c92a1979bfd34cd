/* The hybrid of run-length encoding and bit packing, for levels, dictionary codes and booleans. */
#pragma once

#include "common/base/cpu.h"
#include "common/base/packing.h"

typedef struct {
    sumac_cursor in; /* padded; `has_error` is set if the runs end too early */
    unsigned bit_width;
    bool has_simd;
    size_t run_remaining;
    const char *packed; /* the bits of a bit-packed run, or NULL in a run of `repeated_value` */
    size_t packed_index;
    uint32_t repeated_value;
} sumac_rle_decoder;

/* `bit_width` is at most 32. */
static inline sumac_rle_decoder rle_from_bytes(sumac_text bytes, unsigned bit_width)
{
    return (sumac_rle_decoder){
        .in = cursor_from_text(bytes), .bit_width = bit_width, .has_simd = simd_is_enabled()};
}

/* Returns false if fewer than `count` values remain. */
[[nodiscard]] bool rle_decode(sumac_rle_decoder *decoder, size_t count, uint32_t *values);
/* Consumes `count` values, and stores only those at the `selected_count` ascending `indexes`. */
[[nodiscard]] bool rle_decode_selected(sumac_rle_decoder *decoder, size_t count, const uint16_t *indexes,
                                       size_t selected_count, uint32_t *values);
/* Consumes the next `count` values if a single run shows that they all equal `value`. */
bool rle_try_skip_repeats(sumac_rle_decoder *decoder, size_t count, uint32_t value);

/* Unpacks `group_count` groups of 8 values. `bit_width` is at most AVX2_MAX_BIT_WIDTH. */
void unpack_bit_groups_avx2(const char *packed, unsigned bit_width, size_t group_count, uint32_t *values);
constexpr unsigned AVX2_MAX_BIT_WIDTH = 25;
