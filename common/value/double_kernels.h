/*
 * SIMD kernels for number_double.c. `count` must be a multiple of DOUBLE_LANES. The caller handles the values
 * that a kernel cannot.
 */
#pragma once

#include "common/value/number.h"

constexpr size_t DOUBLE_LANES = 4;

/* Computes each quotient as the nearest double. Stores 0 where correct rounding is not guaranteed. */
void compute_quotients_avx2(const sumac_number *dividends, const sumac_number *divisors, size_t count,
                            double *quotients);
/*
 * Converts zero and magnitudes from about 0.0001 to 4e15 to their shortest decimals. Stores WORD_NULL for any
 * other value, and then returns false.
 */
[[nodiscard]] bool convert_doubles_avx2(const double *values, size_t count, sumac_number *numbers);
