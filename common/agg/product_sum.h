/*
 * An exact accumulator for sums of products. A zero-initialized accumulator is 0. Sums of squares of 17-digit
 * floats quickly exceed 128 bits, so unlike sumac_sum128 it continues with fixed-width arithmetic after an
 * overflow. It preserves the value of the sum, but not its scale.
 */
#pragma once

#include "common/agg/sum64.h"

typedef struct sumac_product_overflow sumac_product_overflow;

typedef struct __attribute__((packed, aligned(8))) {
    sumac_i128 coefficient;
    uint32_t scale;
    sumac_product_overflow *overflow; /* the terms that did not fit in `coefficient`, in the heap; or NULL */
} sumac_product_sum;

void product_sum_add_slow_path(sumac_product_sum *products, sumac_number a, sumac_number b,
                               sumac_arena *heap);

/* Adds `a` * `b` to `products`. Neither factor may be NULL. */
ALWAYS_INLINE void product_sum_add(sumac_product_sum *products, sumac_number a, sumac_number b,
                                   sumac_arena *heap)
{
    /* `scale` is always below the tag of a wide number, so the subtraction wraps around for a wide factor. */
    uint32_t scale_delta = products->scale - number_get_tag(a) - number_get_tag(b);
    int64_t factor;
    sumac_i128 sum;
    if (LIKELY(scale_delta < countof(number_powers_of_ten)) &&
        LIKELY(!ckd_mul(&factor, number_get_coefficient(b), number_powers_of_ten[scale_delta])) &&
        LIKELY(!ckd_add(&sum, products->coefficient, (sumac_i128)number_get_coefficient(a) * factor)))
        products->coefficient = sum;
    else
        product_sum_add_slow_path(products, a, b, heap);
}

/* Returns the current sum. The digits of a wide result are allocated from `arena`. */
sumac_number product_sum_get_value(const sumac_product_sum *products, sumac_arena *arena);
