#include "common/agg/product_sum.h"

#include "common/value/number_internal.h"

/*
 * A 128-bit term at OVERFLOW_SCALE needs 288 bits, so OVERFLOW_LIMBS cannot overflow for any possible term
 * count.
 */
constexpr int OVERFLOW_SCALE = 48;
constexpr int OVERFLOW_LIMBS = 6;
constexpr int MAX_POWER = countof(number_powers_of_ten) - 1;

struct sumac_product_overflow {
    /* sums of the positive and of the negative terms, at OVERFLOW_SCALE */
    mp_limb_t magnitudes[2][OVERFLOW_LIMBS];
    sumac_sum128 bignum; /* the terms that exceed 128 bits or OVERFLOW_SCALE */
};

static sumac_product_overflow *ensure_overflow(sumac_product_sum *products, sumac_arena *heap)
{
    if (!products->overflow)
        products->overflow = ARENA_NEW(heap, sumac_product_overflow);
    return products->overflow;
}

[[nodiscard]] static bool try_add_inline(sumac_product_sum *products, sumac_i128 term, uint32_t scale)
{
    sumac_i128 sum = products->coefficient;
    uint32_t scale_delta = MAX(scale, products->scale) - MIN(scale, products->scale);
    sumac_i128 *lower_scaled = scale < products->scale ? &term : &sum;
    if (*lower_scaled != 0 &&
        (scale_delta > MAX_POWER || ckd_mul(lower_scaled, *lower_scaled, number_powers_of_ten[scale_delta])))
        return false;
    if (ckd_add(&sum, sum, term))
        return false;
    products->coefficient = sum;
    products->scale = MAX(scale, products->scale);
    return true;
}

static void add_to_overflow(sumac_product_overflow *overflow, sumac_i128 term, uint32_t scale)
{
    sumac_u128 magnitude = abs_i128(term);
    mp_limb_t limbs[OVERFLOW_LIMBS] = {(mp_limb_t)magnitude, (mp_limb_t)(magnitude >> 64)};
    uint32_t scale_delta = OVERFLOW_SCALE - scale;
    for (mp_size_t limb_count = 2; scale_delta > MAX_POWER; scale_delta -= MAX_POWER, limb_count++)
        limbs[limb_count] = mpn_mul_1(limbs, limbs, limb_count, (mp_limb_t)number_powers_of_ten[MAX_POWER]);
    mpn_addmul_1(overflow->magnitudes[term < 0], limbs, OVERFLOW_LIMBS,
                 (mp_limb_t)number_powers_of_ten[scale_delta]);
}

void product_sum_add_slow_path(sumac_product_sum *products, sumac_number a, sumac_number b, sumac_arena *heap)
{
    uint32_t scale = number_get_scale(a) + number_get_scale(b);
    sumac_i128 left, right, term;
    if (scale <= OVERFLOW_SCALE && number_to_i128(a, &left) && number_to_i128(b, &right) &&
        !ckd_mul(&term, left, right)) {
        if (products->overflow || !try_add_inline(products, term, scale))
            add_to_overflow(ensure_overflow(products, heap), term, scale);
        return;
    }
    sumac_number_view a_view, b_view;
    mpz_t product;
    mpz_init(product);
    mpz_mul(product, number_get_view(a, &a_view), number_get_view(b, &b_view));
    sum128_add_mpz(&ensure_overflow(products, heap)->bignum, product, scale, heap);
    mpz_clear(product);
}

sumac_number product_sum_get_value(const sumac_product_sum *products, sumac_arena *arena)
{
    sumac_number value = number_from_i128(products->coefficient, products->scale, arena);
    const sumac_product_overflow *overflow = products->overflow;
    if (LIKELY(!overflow))
        return value;
    mpz_t view;
    for (size_t sign_index = 0; sign_index < 2; sign_index++) {
        mpz_roinit_n(view, overflow->magnitudes[sign_index], sign_index ? -OVERFLOW_LIMBS : OVERFLOW_LIMBS);
        value = number_add(value, number_from_mpz(view, OVERFLOW_SCALE, arena), arena);
    }
    sumac_number bignum = sum128_get_value(&overflow->bignum, arena);
    return bignum == WORD_NULL ? value : number_add(value, bignum, arena);
}
