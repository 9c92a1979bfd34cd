/* Binary floating-point values in words, for exact sums. */
#pragma once

#include "common/value/vector.h"

/* The type of a vector of such words. Only sum and avg read them, and any type of plain words can carry them.
 */
constexpr sumac_type TYPE_DOUBLE_BITS = TYPE_TIME;

/* XOR with this mask maps a NaN to WORD_NULL, so every finite double has a word of its own. */
constexpr uint64_t DOUBLE_WORD_MASK = UINT64_C(0x7ff8) << 48;

static inline int64_t double_to_word(double value)
{
    return (int64_t)(load_u64(&value) ^ DOUBLE_WORD_MASK);
}

/* Returns NaN for WORD_NULL. */
static inline double double_from_word(int64_t word)
{
    double value;
    store_u64(&value, (uint64_t)word ^ DOUBLE_WORD_MASK);
    return value;
}

/* Returns the word of the value that `number` is the shortest decimal of, in a float of `float_bytes` bytes.
 */
static inline int64_t number_to_double_word(sumac_number number, size_t float_bytes)
{
    if (number == WORD_NULL)
        return WORD_NULL;
    double value = number_to_double(number);
    return double_to_word(float_bytes == sizeof(float) ? (float)value : value);
}

/* Converts unaligned `doubles`, and stores NULL for an infinity or NaN. Returns false if there is an
 * infinity. */
bool doubles_to_words(const void *doubles, size_t count, int64_t *words);
/* Returns the double whose shortest decimal is the shortest decimal that rounds to the float `value`. */
double float_to_shortest_double(float value);
