/* Internals shared by the files that implement number.h: the wide representation and scale alignment. */
#pragma once

#include "common/value/number.h"

static_assert(GMP_LIMB_BITS == 64, "a limb is packed as a word");

typedef struct {
    uint32_t scale;
    int32_t size; /* the limb count, negated for a negative number */
    mp_limb_t limbs[];
} sumac_bignum;

/* A read-only GMP view of a number's coefficient, which needs no allocation. */
typedef struct {
    mpz_t integer;
    mp_limb_t limb;
} sumac_number_view;

static inline bool fits_narrow(sumac_i128 coefficient, uint32_t scale)
{
    const int64_t limit = INT64_C(1) << (63 - NUMBER_TAG_BITS);
    return coefficient >= -limit && coefficient < limit && scale <= NUMBER_MAX_SCALE;
}

static inline uint64_t abs_i64(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static inline sumac_u128 abs_i128(sumac_i128 value)
{
    return value < 0 ? -(sumac_u128)value : (sumac_u128)value;
}

/* Returns the coefficient of `number`. The result is valid as long as both `number` and `view` are. */
mpz_srcptr number_get_view(sumac_number number, sumac_number_view *view);
/*
 * Computes the coefficients of `a` and `b` at their larger scale. Returns false if either exceeds 125 bits.
 */
bool numbers_align(sumac_number a, sumac_number b, sumac_i128 *left, sumac_i128 *right);
/* Like numbers_align, for any size. Initializes `left` and `right`, which the caller must clear. */
void numbers_align_wide(sumac_number a, sumac_number b, mpz_ptr left, mpz_ptr right);
/* Returns coefficient * 10^exponent. Modifies `coefficient`. */
sumac_number number_from_scientific(mpz_ptr coefficient, int32_t exponent, sumac_arena *arena);
