/* The definition of an exact quantile, which groups and window frames share. */
#pragma once

#include "common/agg/function.h"

typedef enum : uint8_t { QUANTILE_CONTINUOUS, QUANTILE_DISCRETE } sumac_quantile_method;

/* Returns false unless `function` is an exact quantile. */
bool quantile_get_method(const sumac_agg_function *function, sumac_quantile_method *method);
/*
 * Returns the zero-based rank of the quantile at `fraction` of `count` values. For QUANTILE_CONTINUOUS,
 * `weight` receives the interpolation weight of the next rank.
 */
uint64_t quantile_compute_rank(sumac_number fraction, uint64_t count, sumac_quantile_method method,
                               sumac_number *weight, sumac_arena *arena);
sumac_number quantile_interpolate(sumac_number value, sumac_number next_value, sumac_number weight,
                                  sumac_arena *arena);
