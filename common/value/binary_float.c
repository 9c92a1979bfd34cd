#include "common/value/binary_float.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool doubles_to_words(const void *restrict doubles, size_t count, int64_t *restrict words)
{
    constexpr uint64_t EXPONENT_ONE = UINT64_C(1) << (DBL_MANT_DIG - 1);
    uint64_t carries = 0; /* only the exponent of an infinity or NaN carries into the sign bit */
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = load_u64((const char *)doubles + i * sizeof bits);
        carries |= (bits & INT64_MAX) + EXPONENT_ONE;
        words[i] = (int64_t)(bits ^ DOUBLE_WORD_MASK);
    }
    bool has_infinity = false;
    for (size_t i = 0; carries >> 63 && i < count; i++) {
        double value = double_from_word(words[i]);
        has_infinity |= isinf(value) != 0;
        words[i] = isfinite(value) ? words[i] : WORD_NULL;
    }
    return !has_infinity;
}

static NEVER_INLINE double find_shortest_by_printing(float value)
{
    char text[32];
    for (int decimals = 0; decimals < FLT_DECIMAL_DIG; decimals++) {
        snprintf(text, sizeof text, "%.*e", decimals, (double)value);
        if (strtof(text, nullptr) == value)
            break;
    }
    return strtod(text, nullptr);
}

double float_to_shortest_double(float value)
{
    double magnitude = fabs((double)value);
    if (magnitude == 0 || !isfinite(value))
        return value;
    if (magnitude < 1e-9 || magnitude >= 0x1p24)
        return find_shortest_by_printing(value);
    /* Starts with at most 6 digits: no two such decimals round to one float, so fewer cannot be shorter. */
    int exponent10 = ((int)(load_u64(&magnitude) >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1)) * 1233 >> 12;
    for (size_t decimals = (size_t)MAX(4 - exponent10, 0); decimals < countof(number_powers_of_ten);
         decimals++) {
        double power = (double)number_powers_of_ten[decimals];
        double rounded = (magnitude * power + 0x1p52 - 0x1p52) / power;
        if ((float)rounded == (float)magnitude)
            return copysign(rounded, value);
    }
    return find_shortest_by_printing(value);
}
