/* Operations on masks of 64 bytes: one bit per byte, with the first byte in the lowest bit. */
#pragma once

#include "common/base/macros.h"

#ifdef __PCLMUL__
#include <immintrin.h>
#endif

constexpr int SIMD_BYTES = 64;

ALWAYS_INLINE unsigned bits_count(uint64_t mask)
{
    return (unsigned)__builtin_popcountll(mask);
}

/* Returns the index of the lowest set bit, or 64 if `mask` is 0. */
ALWAYS_INLINE unsigned bits_find_first(uint64_t mask)
{
#ifdef __BMI__
    return (unsigned)__builtin_ia32_tzcnt_u64(mask);
#else
    return mask ? (unsigned)__builtin_ctzll(mask) : 64;
#endif
}

/* Returns the index of the highest set bit. `mask` must not be 0. */
ALWAYS_INLINE unsigned bits_find_last(uint64_t mask)
{
    return 63 - (unsigned)__builtin_clzll(mask);
}

ALWAYS_INLINE uint64_t bits_clear_first(uint64_t mask)
{
    return mask & (mask - 1);
}

/* Returns a mask of the lowest `count` bits, or of all bits if `count` is 64 or more. */
ALWAYS_INLINE uint64_t bits_mask_below(size_t count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* Returns a mask in which bit i is the XOR of bits 0 to i of `mask`. */
ALWAYS_INLINE uint64_t bits_compute_prefix_xor(uint64_t mask)
{
#ifdef __PCLMUL__
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)mask), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
#else
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < 64; shift *= 2)
        mask ^= mask << shift;
    return mask;
#endif
}

typedef uint16_t bits_offsets __attribute__((vector_size(16)));

/*
 * Returns a table that maps each value of `width` bits (8 or 16) to the indexes of its first 8 set bits. The
 * 16-bit table takes 0.5 ms to build.
 */
const uint64_t *bits_get_offset_table(unsigned width);

/*
 * Appends `base` plus the index of each set bit to `out`, and returns the new end. To keep branches
 * predictable it always writes `unroll_count` entries, then groups of four, so `out` needs capacity for 68.
 */
ALWAYS_INLINE uint32_t *bits_flatten(uint32_t *out, uint32_t base, uint64_t mask, unsigned unroll_count)
{
    uint32_t *end = out + bits_count(mask);
#pragma GCC unroll 16
    for (unsigned i = 0; i < unroll_count; i++, mask = bits_clear_first(mask)) {
        *out++ = base + bits_find_first(mask);
        __asm__("" ::: "memory"); /* prevents vectorizing these stores, which is slower */
    }
    while (mask) {
#pragma GCC unroll 4
        for (unsigned i = 0; i < 4; i++, mask = bits_clear_first(mask)) {
            *out++ = base + bits_find_first(mask);
            __asm__("" ::: "memory");
        }
    }
    return end;
}
