/*
 * An exact decimal accumulator of unlimited precision, in 16 bytes. A zero-initialized accumulator is empty,
 * and its value is NULL.
 *
 *     bits 127..6           bits 5..0
 *     signed coefficient    scale + 1
 *     see sum128.c          0             empty, or a bignum sum whose limbs are in the heap
 */
#pragma once

#include "common/value/number.h"

typedef struct __attribute__((packed, aligned(8))) {
    sumac_i128 bits;
} sumac_sum128;

void sum128_add_slow_path(sumac_sum128 *accumulator, sumac_number term, sumac_arena *heap);

/* Adds `term` to `accumulator`. A NULL term is ignored. */
ALWAYS_INLINE void sum128_add(sumac_sum128 *accumulator, sumac_number term, sumac_arena *heap)
{
    /* The subtraction wraps around unless `term` is narrow and its scale is at most that of `accumulator`. */
    unsigned scale_delta = (unsigned)(accumulator->bits & NUMBER_TAG_MASK) - 1 - number_get_tag(term);
    sumac_i128 sum;
    if (LIKELY(scale_delta < countof(number_powers_of_ten)) &&
        LIKELY(!ckd_add(&sum, accumulator->bits,
                        (sumac_i128)(term & ~NUMBER_TAG_MASK) * number_powers_of_ten[scale_delta])))
        accumulator->bits = sum;
    else if (term != WORD_NULL)
        sum128_add_slow_path(accumulator, term, heap);
}

void sum128_add_mpz(sumac_sum128 *accumulator, mpz_srcptr coefficient, uint32_t scale, sumac_arena *heap);

/* Sets `coefficient`, to 0 if `accumulator` is empty, and returns the scale. */
uint32_t sum128_to_mpz(const sumac_sum128 *accumulator, mpz_ptr coefficient);
sumac_number sum128_get_value(const sumac_sum128 *accumulator, sumac_arena *arena);
