/* The AVX-512 implementation of the primitives that the CSV kernel uses, for files named *_avx512.c. */
#pragma once

#include "worker/scan/simd/bits.h"

#include <immintrin.h>

#define SIMD_KERNEL(name) name##_avx512
/* This header defines simd_list_bits, so simd_widen_bytes is not needed. */
#define SIMD_LISTS_BITS

typedef __m512i simd_block;

ALWAYS_INLINE simd_block simd_load(const char *bytes)
{
    return _mm512_loadu_si512(bytes);
}

ALWAYS_INLINE simd_block simd_or(simd_block a, simd_block b)
{
    return a | b;
}

ALWAYS_INLINE uint64_t simd_match_byte(simd_block block, char byte)
{
    return _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte));
}

ALWAYS_INLINE simd_block simd_flag_equal(simd_block block, char byte)
{
    return _mm512_movm_epi8(simd_match_byte(block, byte));
}

ALWAYS_INLINE uint64_t simd_match_either(simd_block block, char first, char second)
{
    return simd_match_byte(block, first) | simd_match_byte(block, second);
}

ALWAYS_INLINE uint64_t simd_match_at_least(simd_block block, uint8_t min)
{
    return _mm512_cmpge_epu8_mask(block, _mm512_set1_epi8((char)min));
}

ALWAYS_INLINE uint64_t simd_match_non_ascii(simd_block block)
{
    return _mm512_movepi8_mask(block);
}

/* Writes `base` plus the index of each set bit of `mask` to `out`, in whole vectors of 32 entries. */
ALWAYS_INLINE void simd_list_bits(uint16_t *out, uint16_t base, uint64_t mask)
{
    const __m512i indexes = 0x0706050403020100 + 0x0808080808080808 * (__m512i){0, 1, 2, 3, 4, 5, 6, 7};
    __m512i compressed = _mm512_maskz_compress_epi8(mask, indexes), bases = _mm512_set1_epi16((short)base);
    _mm512_storeu_si512(out,
                        _mm512_add_epi16(bases, _mm512_cvtepu8_epi16(_mm512_castsi512_si256(compressed))));
    if (UNLIKELY(bits_count(mask) > 32))
        _mm512_storeu_si512(out + 32, _mm512_add_epi16(bases, _mm512_cvtepu8_epi16(
                                                                  _mm512_extracti64x4_epi64(compressed, 1))));
}
