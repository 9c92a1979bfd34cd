/* Converts decimal digits eight at a time, in a word whose lowest byte is the first digit. */
#pragma once

#include "common/base/swar.h"
#include "common/value/number.h"

static inline bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/* Returns the value of the hexadecimal digit `c`, or -1 if it is not one. */
static inline int32_t parse_hex_digit(char c)
{
    int lower = c | 0x20;
    return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Parses exactly `count` hexadecimal digits, at most seven. Returns -1 if one is missing or invalid. */
static inline int32_t parse_hex_digits(const char *start, const char *end, int count)
{
    int32_t value = 0;
    for (int i = 0; i < count; i++) {
        int32_t digit = i < end - start ? parse_hex_digit(start[i]) : -1;
        if (digit < 0)
            return -1;
        value = value * 16 + digit;
    }
    return value;
}

/* Loads eight bytes of `text` and maps each ASCII digit to its value. */
static inline uint64_t digits_load(const char *text)
{
    return load_u64(text) ^ REPEAT_BYTE('0');
}

/* Sets the high bit of each non-digit byte. The byte after a non-ASCII byte may be a false positive. */
static inline uint64_t digits_flag_invalid(uint64_t word)
{
    return ((word + REPEAT_BYTE(0x76)) | word) & REPEAT_BYTE(0x80);
}

/* Stores the value of each pair of adjacent digits in the byte of its first digit. */
static inline uint64_t digits_combine_pairs(uint64_t word)
{
    return word * 10 + (word >> 8);
}

static inline uint64_t digits_to_integer(uint64_t word)
{
    uint64_t pairs = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    uint64_t quads = (pairs * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    return quads * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Inverts digits_to_integer. The multiplications divide each lane by 100, then by 10. */
static inline uint64_t digits_from_integer(uint32_t value)
{
    uint64_t quads = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (quads * 5243 >> 19) & 0x0000007f0000007f;
    uint64_t pairs = hundreds | (quads - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return tens | (pairs - tens * 10) << 8;
}

/* Returns the number of digits in `value`, which must be below 10^18. Zero has one digit. */
static inline unsigned digits_count(uint64_t value)
{
    value |= 1;
    unsigned min_count = (unsigned)(64 - __builtin_clzll(value)) * 1233 >> 12;
    return min_count + (value >= (uint64_t)number_powers_of_ten[min_count]);
}

static inline char *digits_put_word(char *dest, uint64_t value, unsigned count)
{
    store_u64(dest, (digits_from_integer((uint32_t)value) | REPEAT_BYTE('0')) >> (64 - 8 * count));
    return dest + count;
}

/*
 * Writes `value` as `count` digits, from 1 to 24, with leading zeros, and returns their end. May overwrite up
 * to 7 bytes after them.
 */
static inline char *digits_put(char *dest, uint64_t value, unsigned count)
{
    const uint64_t word_base = 100000000;
    if (count <= 8)
        return digits_put_word(dest, value, count);
    if (count <= 16)
        dest = digits_put_word(dest, value / word_base, count - 8);
    else
        dest = digits_put_word(digits_put_word(dest, value / word_base / word_base, count - 16),
                               value / word_base % word_base, 8);
    return digits_put_word(dest, value % word_base, 8);
}
