/*
 * A total order of numbers, by value and then by scale, so that the choice between 1.5 and 1.50 never depends
 * on row order.
 */
#pragma once

#include "common/value/number.h"

static inline bool number_is_strictly_before(sumac_number a, sumac_number b)
{
    unsigned a_scale = number_get_tag(a), b_scale = number_get_tag(b), scale = MAX(a_scale, b_scale);
    if (LIKELY(scale <= NUMBER_MAX_SCALE && scale - MIN(a_scale, b_scale) < countof(number_powers_of_ten))) {
        sumac_i128 left = (sumac_i128)(a & ~NUMBER_TAG_MASK) * number_powers_of_ten[scale - a_scale];
        sumac_i128 right = (sumac_i128)(b & ~NUMBER_TAG_MASK) * number_powers_of_ten[scale - b_scale];
        return left + a_scale < right + b_scale;
    }
    int order = number_compare(a, b);
    return order ? order < 0 : number_get_scale(a) < number_get_scale(b);
}
