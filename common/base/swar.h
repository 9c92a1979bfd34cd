/* SWAR tests on the eight bytes of a word. A result flags a byte by setting its high bit. */
#pragma once

#include "common/base/macros.h"

#define REPEAT_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))

/* Flags the first byte below `limit`, which must be ASCII. Later bytes may be false positives. */
static inline uint64_t swar_flag_below(uint64_t word, char limit)
{
    return (word - REPEAT_BYTE(limit)) & ~word & REPEAT_BYTE(0x80);
}

/* Flags the first byte equal to `byte`. Later bytes may be false positives. */
static inline uint64_t swar_flag_equal(uint64_t word, char byte)
{
    return swar_flag_below(word ^ REPEAT_BYTE(byte), 1);
}
