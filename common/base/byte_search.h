/* Searches in padded text. They are inlined because a library call is slower for short fields. */
#pragma once

#include "common/base/text.h"

/* Returns the first occurrence of any of three bytes, or `end`. */
ALWAYS_INLINE const char *find_any_byte(const char *cursor, const char *end, char first, char second,
                                        char third)
{
    typedef char bytes16 __attribute__((vector_size(16)));
    for (; cursor < end; cursor += sizeof(bytes16)) {
        bytes16 bytes;
        memcpy(&bytes, cursor, sizeof bytes);
        bytes16 matches = (bytes16)((bytes == first) | (bytes == second) | (bytes == third));
#ifdef __SSE2__
        unsigned mask = (unsigned)__builtin_ia32_pmovmskb128(matches);
        if (mask)
            return MIN(end, cursor + __builtin_ctz(mask));
#else
        uint64_t low = load_u64(&matches), high = load_u64((const char *)&matches + 8);
        if (low | high) {
            size_t is_high = low == 0;
            return MIN(end, cursor + 8 * is_high + __builtin_ctzll(low | (high & -is_high)) / 8);
        }
#endif
    }
    return end;
}
