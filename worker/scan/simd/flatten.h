/* Converts arrays of masks to lists of bit indexes. Include it after the SIMD primitives. */
#pragma once

#include "worker/scan/simd/bits.h"

#ifndef SIMD_LISTS_BITS
/* Returns true if each 16-bit group in `masks` has at most 8 set bits. */
ALWAYS_INLINE bool bits_are_sparse(const uint64_t *masks, size_t mask_count)
{
    uint64_t excess = 0;
    for (size_t i = 0; i < mask_count; i++) {
        uint64_t sums2 = masks[i] - (masks[i] >> 1 & 0x5555555555555555);
        uint64_t sums4 = (sums2 & 0x3333333333333333) + (sums2 >> 2 & 0x3333333333333333);
        uint64_t sums8 = (sums4 + (sums4 >> 4)) & 0x0f0f0f0f0f0f0f0f;
        excess |= sums8 + (sums8 >> 8) + 0x0007000700070007;
    }
    return (excess & 0x0010001000100010) == 0;
}

/* Flattens `masks` by table lookup, `width` bits at a time: 8, or 16 if bits_are_sparse holds. */
ALWAYS_INLINE size_t flatten_by_table(uint16_t *out, uint16_t base, const uint64_t *masks, size_t mask_count,
                                      unsigned width)
{
    const uint64_t *table = bits_get_offset_table(width);
    bits_offsets bases = (bits_offsets){} + base;
    size_t count = 0;
    for (const char *mask = (const char *)masks; mask < (const char *)(masks + mask_count);
         mask += sizeof *masks) {
#pragma GCC unroll 8
        for (unsigned byte_index = 0; byte_index < sizeof *masks;
             byte_index += width / 8, bases += (uint16_t)width) {
            uint16_t pair;
            memcpy(&pair, mask + byte_index - byte_index % 2, sizeof pair);
            size_t bits = width == 8 ? (uint8_t)mask[byte_index] : pair;
            bits_offsets offsets = bases + simd_widen_bytes(&table[bits]);
            memcpy(out + count, &offsets, sizeof offsets);
            count += bits_count(bits);
        }
    }
    return count;
}
#endif

/*
 * A branch-free bits_flatten for an array of masks. Returns the entry count; `out` needs capacity for 32
 * more. Set `allows_large_table` if there will be enough calls to amortize building the 16-bit table.
 */
ALWAYS_INLINE size_t bits_flatten_all(uint16_t *out, uint16_t base, const uint64_t *masks, size_t mask_count,
                                      bool allows_large_table)
{
#ifdef SIMD_LISTS_BITS
    (void)allows_large_table;
    size_t count = 0;
    for (size_t i = 0; i < mask_count; i++, base += SIMD_BYTES) {
        simd_list_bits(out + count, base, masks[i]);
        count += bits_count(masks[i]);
    }
    return count;
#else
    return allows_large_table && bits_are_sparse(masks, mask_count)
               ? flatten_by_table(out, base, masks, mask_count, 16)
               : flatten_by_table(out, base, masks, mask_count, 8);
#endif
}
