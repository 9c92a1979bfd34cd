/* The NEON implementation of the primitives in portable.h, for files named *_neon.c. */
#pragma once

#include "worker/scan/simd/bits.h"

#include <arm_neon.h>

#define SIMD_KERNEL(name) name##_neon

/* Byte i of the block is lane i / 4 of vector i % 4, which lets shifts assemble a mask. */
typedef uint8x16x4_t simd_block;

ALWAYS_INLINE uint64_t simd_gather_high_bits(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d)
{
    uint8x16_t nibbles = vsriq_n_u8(vsriq_n_u8(d, c, 1), vsriq_n_u8(b, a, 1), 2);
    uint8x16_t doubled = vsriq_n_u8(nibbles, nibbles, 4);
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(doubled), 4)), 0);
}

ALWAYS_INLINE simd_block simd_load(const char *bytes)
{
    return vld4q_u8((const uint8_t *)bytes);
}

ALWAYS_INLINE simd_block simd_or(simd_block a, simd_block b)
{
    return (simd_block){{vorrq_u8(a.val[0], b.val[0]), vorrq_u8(a.val[1], b.val[1]),
                         vorrq_u8(a.val[2], b.val[2]), vorrq_u8(a.val[3], b.val[3])}};
}

ALWAYS_INLINE simd_block simd_flag_equal(simd_block block, char byte)
{
    uint8x16_t broadcast = vdupq_n_u8((uint8_t)byte);
    return (simd_block){{vceqq_u8(block.val[0], broadcast), vceqq_u8(block.val[1], broadcast),
                         vceqq_u8(block.val[2], broadcast), vceqq_u8(block.val[3], broadcast)}};
}

ALWAYS_INLINE uint64_t simd_match_byte(simd_block block, char byte)
{
    simd_block flags = simd_flag_equal(block, byte);
    return simd_gather_high_bits(flags.val[0], flags.val[1], flags.val[2], flags.val[3]);
}

ALWAYS_INLINE uint64_t simd_match_either(simd_block block, char first, char second)
{
    return simd_match_byte(block, first) | simd_match_byte(block, second);
}

ALWAYS_INLINE uint64_t simd_match_at_least(simd_block block, uint8_t min)
{
    uint8x16_t broadcast = vdupq_n_u8(min);
    return simd_gather_high_bits(vcgeq_u8(block.val[0], broadcast), vcgeq_u8(block.val[1], broadcast),
                                 vcgeq_u8(block.val[2], broadcast), vcgeq_u8(block.val[3], broadcast));
}

ALWAYS_INLINE uint64_t simd_match_range(simd_block block, char low, char high)
{
    uint8x16_t lows = vdupq_n_u8((uint8_t)low), spans = vdupq_n_u8((uint8_t)(high - low));
    return simd_gather_high_bits(
        vcleq_u8(vsubq_u8(block.val[0], lows), spans), vcleq_u8(vsubq_u8(block.val[1], lows), spans),
        vcleq_u8(vsubq_u8(block.val[2], lows), spans), vcleq_u8(vsubq_u8(block.val[3], lows), spans));
}

ALWAYS_INLINE bool simd_matches_pattern(const char *bytes, const uint8_t *lows, const uint8_t *spans)
{
    const uint8_t *source = (const uint8_t *)bytes;
    uint8x16_t first = vqsubq_u8(vsubq_u8(vld1q_u8(source), vld1q_u8(lows)), vld1q_u8(spans));
    uint8x16_t second = vqsubq_u8(vsubq_u8(vld1q_u8(source + 16), vld1q_u8(lows + 16)), vld1q_u8(spans + 16));
    return vmaxvq_u32(vreinterpretq_u32_u8(vorrq_u8(first, second))) == 0;
}

ALWAYS_INLINE uint64_t simd_match_non_ascii(simd_block block)
{
    return simd_gather_high_bits(block.val[0], block.val[1], block.val[2], block.val[3]);
}

ALWAYS_INLINE bits_offsets simd_widen_bytes(const uint64_t *bytes)
{
    return (bits_offsets)vmovl_u8(vld1_u8((const uint8_t *)bytes));
}

ALWAYS_INLINE uint64_t simd_shuffle_word(uint64_t word, uint64_t indexes)
{
    return vget_lane_u64(vreinterpret_u64_u8(vtbl1_u8(vcreate_u8(word), vcreate_u8(indexes))), 0);
}
