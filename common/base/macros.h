/* Macros and types shared by all modules. */
#pragma once

#include <stdckdint.h>
#include <stdcountof.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE [[gnu::always_inline]] static inline
#define NEVER_INLINE __attribute__((noinline))

constexpr size_t KIB = (size_t)1 << 10;
constexpr size_t MIB = (size_t)1 << 20;
constexpr size_t GIB = (size_t)1 << 30;

typedef __int128 sumac_i128;
typedef unsigned __int128 sumac_u128;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "scanners and partials assume little-endian words");

static inline uint64_t load_u64(const void *source)
{
    uint64_t word;
    memcpy(&word, source, sizeof word);
    return word;
}

static inline void store_u64(void *dest, uint64_t word)
{
    memcpy(dest, &word, sizeof word);
}
