/* UTF-8 validation for kernel bodies. Include it after the SIMD primitives. */
#pragma once

#include "worker/scan/simd/bits.h"

/* The constraints that a block's lead bytes place on the next block. Zero at a character boundary. */
typedef struct {
    uint64_t continuations;
    uint64_t from_a0, below_a0, from_90, below_90; /* bounds on the second byte of a sequence */
} simd_utf8_carry;

/* Returns a mask with a bit set at or before the end of each invalid UTF-8 sequence. */
ALWAYS_INLINE uint64_t simd_find_utf8_errors(simd_utf8_carry *carry, simd_block block)
{
    uint64_t leads = simd_match_at_least(block, 0xc2), leads3 = simd_match_at_least(block, 0xe0);
    uint64_t continuations = simd_match_non_ascii(block) & ~simd_match_at_least(block, 0xc0);
    uint64_t expected = leads << 1 | carry->continuations;
    uint64_t errors = simd_match_non_ascii(block) & ~(leads | continuations);
    bool follows_lead3 = carry->continuations > 1;
    carry->continuations = leads >> 63;
    if (leads3 | follows_lead3) {
        uint64_t leads4 = simd_match_at_least(block, 0xf0);
        uint64_t from_a0 = simd_match_at_least(block, 0xa0), from_90 = simd_match_at_least(block, 0x90);
        uint64_t e0 = simd_match_byte(block, '\xe0'), ed = simd_match_byte(block, '\xed');
        uint64_t f0 = simd_match_byte(block, '\xf0'), f4 = simd_match_byte(block, '\xf4');
        expected |= leads3 << 2 | leads4 << 3;
        errors |= ((e0 << 1 | carry->from_a0) & ~from_a0) | ((ed << 1 | carry->below_a0) & from_a0) |
                  ((f0 << 1 | carry->from_90) & ~from_90) | ((f4 << 1 | carry->below_90) & from_90) |
                  simd_match_at_least(block, 0xf5);
        *carry = (simd_utf8_carry){leads >> 63 | leads3 >> 62 | leads4 >> 61, e0 >> 63, ed >> 63, f0 >> 63,
                                   f4 >> 63};
    }
    return errors | (expected ^ continuations);
}

constexpr int ASCII_STRIDE = 4 * SIMD_BYTES; /* ASCII text is skipped in strides of this size */

ALWAYS_INLINE uint64_t match_non_ascii_stride(const char *cursor)
{
    return simd_match_non_ascii(simd_or(simd_or(simd_load(cursor), simd_load(cursor + 64)),
                                        simd_or(simd_load(cursor + 128), simd_load(cursor + 192))));
}

/* Returns true if the padded range is valid UTF-8. Its last byte must be ASCII, so no sequence is split. */
static inline bool simd_is_utf8(const char *cursor, const char *end)
{
    simd_utf8_carry carry = {};
    uint64_t errors = 0;
    for (; end - cursor >= ASCII_STRIDE; cursor += ASCII_STRIDE)
        if (match_non_ascii_stride(cursor) | carry.continuations)
            for (size_t i = 0; i < ASCII_STRIDE; i += SIMD_BYTES)
                errors |= simd_find_utf8_errors(&carry, simd_load(cursor + i));
    for (; cursor < end; cursor += SIMD_BYTES)
        errors |= simd_find_utf8_errors(&carry, simd_load(cursor)) & bits_mask_below((size_t)(end - cursor));
    return !errors;
}
