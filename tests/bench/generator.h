/* Seeded random values and fast printing to stdout, for the benchmark data generators. */
#pragma once

#include "common/base/macros.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

static uint64_t rng_state;

/* Hashes `value`, so that consecutive inputs produce uncorrelated outputs. */
static inline uint64_t mix_bits(uint64_t value)
{
    sumac_u128 product = (sumac_u128)(value ^ 0x5851f42d4c957f2d) * (value + 0x14057b7ef767814f);
    uint64_t folded = (uint64_t)(product >> 64) ^ (uint64_t)product;
    return (folded ^ folded >> 29) * 0xd1342543de82ef95;
}

static inline uint64_t draw_u64(void)
{
    return mix_bits(rng_state += 0x9e3779b97f4a7c15);
}

static inline uint64_t draw_below(uint64_t bound)
{
    return (uint64_t)((sumac_u128)draw_u64() * bound >> 64);
}

static inline bool draw_bool(uint64_t percent)
{
    return draw_below(100) < percent;
}

static inline double draw_fraction(void)
{
    return (double)(draw_u64() >> 11) * 0x1p-53;
}

/* Returns a Zipf-distributed rank below `bound`: rank r is about 1/(r + 1) times as frequent as rank 0. */
static inline uint64_t draw_zipf(uint64_t bound)
{
    uint64_t rank = (uint64_t)pow((double)bound + 1, draw_fraction());
    return MIN(rank, bound) - 1;
}

#define CHOOSE_UNIFORM(array) ((array)[draw_below(countof(array))])
#define CHOOSE_ZIPF(array) ((array)[draw_zipf(countof(array))])

static bool is_inside_json_string; /* print_text escapes its output */

static inline void print_text(const char *text)
{
    for (; *text; text++) {
        if (is_inside_json_string && (*text == '"' || *text == '\\' || *text == '\n'))
            putchar_unlocked('\\');
        putchar_unlocked(is_inside_json_string && *text == '\n' ? 'n' : *text);
    }
}

/* Prints `prefix`, then `value` zero-padded to `width` digits. */
static inline void print_number(const char *prefix, uint64_t value, size_t width)
{
    char digits[24] = "";
    char *end = digits + sizeof digits - 1, *first = end;
    for (; value || (size_t)(end - first) < width; value /= 10)
        *--first = (char)('0' + value % 10);
    print_text(prefix);
    print_text(first);
}

static inline void print_decimal(const char *prefix, uint64_t coefficient, size_t scale)
{
    uint64_t divisor = 1;
    for (size_t i = 0; i < scale; i++)
        divisor *= 10;
    print_number(prefix, coefficient / divisor, 1);
    print_number(".", coefficient % divisor, scale);
}

static inline void print_hex(const char *prefix, uint64_t value, size_t width)
{
    print_text(prefix);
    while (width--)
        putchar_unlocked("0123456789abcdef"[value >> (4 * width) & 15]);
}

/* `offset_seconds` counts from the start of March 2024, a month with a daylight saving transition. */
static inline void print_time(const char *format, uint64_t offset_seconds)
{
    time_t timestamp = 1709251200 + (time_t)offset_seconds;
    struct tm fields;
    char text[64];
    strftime(text, sizeof text, format, gmtime_r(&timestamp, &fields));
    print_text(text);
}
