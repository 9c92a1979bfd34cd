/* The AVX2 implementation of the primitives in portable.h, for files named *_avx2.c. */
#pragma once

#include "worker/scan/simd/bits.h"

#include <immintrin.h>

#define SIMD_KERNEL(name) name##_avx2

typedef struct {
    __m256i low, high;
} simd_block;

ALWAYS_INLINE uint64_t simd_gather_high_bits(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

ALWAYS_INLINE simd_block simd_load(const char *bytes)
{
    return (simd_block){_mm256_loadu_si256((const void *)bytes),
                        _mm256_loadu_si256((const void *)(bytes + 32))};
}

ALWAYS_INLINE simd_block simd_or(simd_block a, simd_block b)
{
    return (simd_block){_mm256_or_si256(a.low, b.low), _mm256_or_si256(a.high, b.high)};
}

ALWAYS_INLINE simd_block simd_flag_equal(simd_block block, char byte)
{
    __m256i broadcast = _mm256_set1_epi8(byte);
    return (simd_block){_mm256_cmpeq_epi8(block.low, broadcast), _mm256_cmpeq_epi8(block.high, broadcast)};
}

ALWAYS_INLINE uint64_t simd_match_byte(simd_block block, char byte)
{
    simd_block flags = simd_flag_equal(block, byte);
    return simd_gather_high_bits(flags.low, flags.high);
}

ALWAYS_INLINE uint64_t simd_match_either(simd_block block, char first, char second)
{
    __m256i a = _mm256_set1_epi8(first), b = _mm256_set1_epi8(second);
    return simd_gather_high_bits(
        _mm256_or_si256(_mm256_cmpeq_epi8(block.low, a), _mm256_cmpeq_epi8(block.low, b)),
        _mm256_or_si256(_mm256_cmpeq_epi8(block.high, a), _mm256_cmpeq_epi8(block.high, b)));
}

ALWAYS_INLINE uint64_t simd_match_at_least(simd_block block, uint8_t min)
{
    /* A saturating add or subtract maps `min` to 0x80, so the high bit of each byte is the result. */
    if (min >= 0x80) {
        __m256i bias = _mm256_set1_epi8((char)(min - 0x80));
        return simd_gather_high_bits(_mm256_subs_epu8(block.low, bias), _mm256_subs_epu8(block.high, bias));
    }
    __m256i bias = _mm256_set1_epi8((char)(0x80 - min));
    return simd_gather_high_bits(_mm256_adds_epu8(block.low, bias), _mm256_adds_epu8(block.high, bias));
}

ALWAYS_INLINE uint64_t simd_match_range(simd_block block, char low, char high)
{
    /* The bias maps `high` to INT8_MAX, so that one signed comparison tests both bounds. */
    __m256i bias = _mm256_set1_epi8((char)(INT8_MAX - high));
    __m256i threshold = _mm256_set1_epi8((char)(INT8_MAX - (high - low) - 1));
    return simd_gather_high_bits(_mm256_cmpgt_epi8(_mm256_add_epi8(block.low, bias), threshold),
                                 _mm256_cmpgt_epi8(_mm256_add_epi8(block.high, bias), threshold));
}

ALWAYS_INLINE bool simd_matches_pattern(const char *bytes, const uint8_t *lows, const uint8_t *spans)
{
    __m256i offsets =
        _mm256_sub_epi8(_mm256_loadu_si256((const void *)bytes), _mm256_loadu_si256((const void *)lows));
    __m256i excess = _mm256_subs_epu8(offsets, _mm256_loadu_si256((const void *)spans));
    return _mm256_testz_si256(excess, excess);
}

ALWAYS_INLINE uint64_t simd_match_non_ascii(simd_block block)
{
    return simd_gather_high_bits(block.low, block.high);
}

ALWAYS_INLINE bits_offsets simd_widen_bytes(const uint64_t *bytes)
{
    return (bits_offsets)_mm_cvtepu8_epi16(_mm_loadl_epi64((const void *)bytes));
}

ALWAYS_INLINE uint64_t simd_shuffle_word(uint64_t word, uint64_t indexes)
{
    return (uint64_t)_mm_cvtsi128_si64(
        _mm_shuffle_epi8(_mm_cvtsi64_si128((int64_t)word), _mm_cvtsi64_si128((int64_t)indexes)));
}
