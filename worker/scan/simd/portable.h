/*
 * The SIMD primitives in portable C, 8 bytes at a time. avx2.h and neon.h have the same API; see dispatch.h.
 */
#pragma once

#include "common/base/swar.h"
#include "worker/scan/simd/bits.h"

#define SIMD_KERNEL(name) name##_portable

typedef struct {
    uint64_t words[8];
} simd_block;

constexpr uint64_t SIMD_HIGH_BITS = REPEAT_BYTE(0x80);

/* Returns the high bit of each byte of `word`, shifted to byte `index` of a block mask. */
ALWAYS_INLINE uint64_t simd_gather_high_bits(uint64_t word, unsigned index)
{
    return (word & SIMD_HIGH_BITS) * UINT64_C(0x0002040810204081) >> 56 << 8 * index;
}

/* Loads 64 bytes, which need no alignment. */
ALWAYS_INLINE simd_block simd_load(const char *bytes)
{
    simd_block block;
    memcpy(&block, bytes, sizeof block);
    return block;
}

ALWAYS_INLINE simd_block simd_or(simd_block a, simd_block b)
{
    for (unsigned i = 0; i < 8; i++)
        a.words[i] |= b.words[i];
    return a;
}

/*
 * Returns a block that has a high bit set only if `block` contains `byte`. Accumulating these with simd_or is
 * cheaper than computing masks.
 */
ALWAYS_INLINE simd_block simd_flag_equal(simd_block block, char byte)
{
    for (unsigned i = 0; i < 8; i++)
        block.words[i] = swar_flag_equal(block.words[i], byte);
    return block;
}

ALWAYS_INLINE uint64_t simd_match_byte(simd_block block, char byte)
{
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; i++) {
        uint64_t difference = block.words[i] ^ REPEAT_BYTE(byte);
        mask |= simd_gather_high_bits(((difference | SIMD_HIGH_BITS) - REPEAT_BYTE(1)) | difference, i);
    }
    return ~mask;
}

ALWAYS_INLINE uint64_t simd_match_either(simd_block block, char first, char second)
{
    return simd_match_byte(block, first) | simd_match_byte(block, second);
}

/* Returns the mask of bytes that are at least `min`, compared as unsigned. */
ALWAYS_INLINE uint64_t simd_match_at_least(simd_block block, uint8_t min)
{
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; i++) {
        uint64_t word = block.words[i], low = (word | SIMD_HIGH_BITS) - REPEAT_BYTE(min & 0x7f);
        mask |= simd_gather_high_bits(min & 0x80 ? low & word : low | word, i);
    }
    return mask;
}

/* Returns the mask of bytes from `low` to `high` inclusive. `high` must be ASCII. */
ALWAYS_INLINE uint64_t simd_match_range(simd_block block, char low, char high)
{
    return simd_match_at_least(block, (uint8_t)low) & ~simd_match_at_least(block, (uint8_t)(high + 1));
}

/* Returns true if bytes[i] - lows[i] <= spans[i], modulo 256, for each of 32 bytes. */
ALWAYS_INLINE bool simd_matches_pattern(const char *bytes, const uint8_t *lows, const uint8_t *spans)
{
    uint8_t mismatches = 0;
    for (size_t i = 0; i < 32; i++)
        mismatches |= (uint8_t)((uint8_t)bytes[i] - lows[i]) > spans[i];
    return !mismatches;
}

ALWAYS_INLINE uint64_t simd_match_non_ascii(simd_block block)
{
    return simd_match_at_least(block, 0x80);
}

/* Zero-extends 8 bytes to 16 bits each. */
ALWAYS_INLINE bits_offsets simd_widen_bytes(const uint64_t *bytes)
{
    typedef uint8_t bytes8 __attribute__((vector_size(8)));
    return __builtin_convertvector((bytes8)*bytes, bits_offsets);
}

/* Returns the bytes of `word` at the 8 `indexes`. The byte for an index above 7 is unspecified. */
ALWAYS_INLINE uint64_t simd_shuffle_word(uint64_t word, uint64_t indexes)
{
    uint64_t shuffled = 0;
    for (unsigned shift = 0; shift < 64; shift += 8)
        shuffled |= (word >> 8 * (indexes >> shift & 7) & UINT8_MAX) << shift;
    return shuffled;
}
