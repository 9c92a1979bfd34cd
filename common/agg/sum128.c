#include "common/agg/sum128.h"

#include "common/value/number_internal.h"

#include <stdlib.h>

/* A sum that no longer fits inline. The accumulator's high word stores its address. */
typedef struct {
    uint32_t scale;
    mp_size_t signed_size;
    size_t capacity;
    mp_limb_t limbs[];
} bignum_sum;

constexpr int COEFFICIENT_BITS = 128 - NUMBER_TAG_BITS;

static unsigned get_tag(const sumac_sum128 *accumulator)
{
    return (unsigned)(accumulator->bits & NUMBER_TAG_MASK);
}

static bignum_sum *get_bignum(const sumac_sum128 *accumulator)
{
    bignum_sum *bignum = nullptr;
    if (get_tag(accumulator) == 0)
        memcpy(&bignum, (const char *)accumulator + sizeof(uint64_t), sizeof(uintptr_t));
    return bignum;
}

/* Returns a read-only mpz view of `value`. `limbs` must outlive `view`. */
static mpz_srcptr i128_to_mpz_view(mpz_ptr view, mp_limb_t limbs[2], sumac_i128 value)
{
    sumac_u128 magnitude = abs_i128(value);
    limbs[0] = (mp_limb_t)magnitude;
    limbs[1] = (mp_limb_t)(magnitude >> 64);
    return mpz_roinit_n(view, limbs, value < 0 ? -2 : 2);
}

uint32_t sum128_to_mpz(const sumac_sum128 *accumulator, mpz_ptr coefficient)
{
    mpz_t view;
    mp_limb_t limbs[2];
    const bignum_sum *bignum = get_bignum(accumulator);
    if (bignum) {
        mpz_set(coefficient, mpz_roinit_n(view, bignum->limbs, bignum->signed_size));
        return bignum->scale;
    }
    mpz_set(coefficient, i128_to_mpz_view(view, limbs, accumulator->bits >> NUMBER_TAG_BITS));
    return MAX(get_tag(accumulator), 1) - 1;
}

sumac_number sum128_get_value(const sumac_sum128 *accumulator, sumac_arena *arena)
{
    mpz_t view;
    const bignum_sum *bignum = get_bignum(accumulator);
    if (bignum)
        return number_from_mpz(mpz_roinit_n(view, bignum->limbs, bignum->signed_size), bignum->scale, arena);
    return accumulator->bits
               ? number_from_i128(accumulator->bits >> NUMBER_TAG_BITS, get_tag(accumulator) - 1, arena)
               : WORD_NULL;
}

static void store_bignum(sumac_sum128 *accumulator, mpz_srcptr sum, uint32_t scale, sumac_arena *heap)
{
    size_t limb_count = mpz_size(sum);
    bignum_sum *bignum = get_bignum(accumulator);
    if (!bignum || bignum->capacity < limb_count) {
        size_t capacity = limb_count + limb_count / 2 + 1;
        bignum = arena_alloc(heap, sizeof *bignum + capacity * sizeof(mp_limb_t));
        bignum->capacity = capacity;
        accumulator->bits = (sumac_i128)((sumac_u128)(uintptr_t)bignum << 64);
    }
    bignum->scale = scale;
    bignum->signed_size = mpz_sgn(sum) * (mp_size_t)limb_count;
    memcpy(bignum->limbs, mpz_limbs_read(sum), limb_count * sizeof(mp_limb_t));
}

void sum128_add_mpz(sumac_sum128 *accumulator, mpz_srcptr coefficient, uint32_t scale, sumac_arena *heap)
{
    mpz_t sum, factor;
    mpz_inits(sum, factor, nullptr);
    uint32_t sum_scale = sum128_to_mpz(accumulator, sum);
    mpz_ui_pow_ui(factor, 10, MAX(scale, sum_scale) - MIN(scale, sum_scale));
    if (scale > sum_scale) {
        mpz_mul(sum, sum, factor);
        mpz_add(sum, sum, coefficient);
    } else {
        mpz_addmul(sum, coefficient, factor);
    }
    store_bignum(accumulator, sum, MAX(scale, sum_scale), heap);
    mpz_clears(sum, factor, nullptr);
}

/* Multiplies `coefficient` by 10^`digit_count`. Returns false on overflow. */
static bool upscale_coefficient(sumac_i128 *coefficient, uint32_t digit_count)
{
    for (uint32_t step; digit_count > 0; digit_count -= step) {
        step = MIN(digit_count, (uint32_t)countof(number_powers_of_ten) - 1);
        if (ckd_mul(coefficient, *coefficient, number_powers_of_ten[step]))
            return false;
    }
    return true;
}

[[nodiscard]] static bool try_add_inline(sumac_sum128 *accumulator, sumac_i128 term, uint32_t term_scale)
{
    sumac_i128 sum = accumulator->bits >> NUMBER_TAG_BITS;
    uint32_t sum_scale = MAX(get_tag(accumulator), 1) - 1, scale = MAX(sum_scale, term_scale);
    if (scale > NUMBER_MAX_SCALE || !upscale_coefficient(&sum, scale - sum_scale) ||
        !upscale_coefficient(&term, scale - term_scale) || ckd_add(&sum, sum, term))
        return false;
    sumac_i128 excess = sum >> (COEFFICIENT_BITS - 1);
    if (excess != 0 && excess != -1)
        return false;
    accumulator->bits = (sumac_i128)((sumac_u128)sum << NUMBER_TAG_BITS | (scale + 1));
    return true;
}

/*
 * Adds `term` without allocating, which sums of products of long decimals need for speed. Returns false if
 * the sign or the limb count of the sum could change.
 */
[[nodiscard]] static bool try_add_to_bignum(bignum_sum *bignum, sumac_i128 term, uint32_t scale)
{
    constexpr int MAX_LIMBS = 6;
    constexpr int MAX_POWER = countof(number_powers_of_ten) - 1;
    if (scale > bignum->scale || bignum->scale - scale > (MAX_LIMBS - 2) * MAX_POWER)
        return false;
    sumac_u128 magnitude = abs_i128(term);
    mp_limb_t limbs[MAX_LIMBS] = {(mp_limb_t)magnitude, (mp_limb_t)(magnitude >> 64)};
    mp_size_t term_limb_count = 2, limb_count = labs(bignum->signed_size);
    for (uint32_t remaining = bignum->scale - scale, step; remaining > 0;
         remaining -= step, term_limb_count++) {
        step = MIN(remaining, (uint32_t)MAX_POWER);
        limbs[term_limb_count] =
            mpn_mul_1(limbs, limbs, term_limb_count, (mp_limb_t)number_powers_of_ten[step]);
    }
    while (term_limb_count > 1 && limbs[term_limb_count - 1] == 0)
        term_limb_count--;
    /* This check ensures that the top limb absorbs any carry or borrow. */
    mp_limb_t top_limb = term_limb_count <= limb_count ? bignum->limbs[limb_count - 1] : 0,
              max_change = (term_limb_count == limb_count ? limbs[term_limb_count - 1] : 0) + 1;
    if (max_change == 0 || top_limb <= max_change || top_limb > GMP_NUMB_MAX - max_change)
        return false;
    if ((term < 0) == (bignum->signed_size < 0))
        mpn_add(bignum->limbs, bignum->limbs, limb_count, limbs, term_limb_count);
    else
        mpn_sub(bignum->limbs, bignum->limbs, limb_count, limbs, term_limb_count);
    return true;
}

static void add_i128(sumac_sum128 *accumulator, sumac_i128 coefficient, uint32_t scale, sumac_arena *heap)
{
    mpz_t view;
    mp_limb_t limbs[2];
    bignum_sum *bignum = get_bignum(accumulator);
    if (bignum ? !try_add_to_bignum(bignum, coefficient, scale)
               : !try_add_inline(accumulator, coefficient, scale))
        sum128_add_mpz(accumulator, i128_to_mpz_view(view, limbs, coefficient), scale, heap);
}

void sum128_add_slow_path(sumac_sum128 *accumulator, sumac_number term, sumac_arena *heap)
{
    sumac_i128 coefficient;
    if (number_to_i128(term, &coefficient)) {
        add_i128(accumulator, coefficient, number_get_scale(term), heap);
        return;
    }
    mpz_t wide_coefficient;
    mpz_init(wide_coefficient);
    number_to_mpz(term, wide_coefficient);
    sum128_add_mpz(accumulator, wide_coefficient, number_get_scale(term), heap);
    mpz_clear(wide_coefficient);
}
