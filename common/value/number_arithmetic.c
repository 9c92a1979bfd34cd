/* Exact arithmetic. Each operation uses machine integers, and falls back to GMP if they would overflow. */
#include "common/value/number_internal.h"

typedef void integer_operation_fn(mpz_ptr result, mpz_srcptr a, mpz_srcptr b);

constexpr int MAX_POWER = countof(number_powers_of_ten) - 1;

static uint32_t get_max_scale(sumac_number a, sumac_number b)
{
    uint32_t left = number_get_scale(a), right = number_get_scale(b);
    return MAX(left, right);
}

/*
 * Computes the coefficient of `number` at `scale`. Returns false if it exceeds 125 bits, a limit that keeps
 * any sum or quotient from overflowing.
 */
static bool rescale_coefficient(sumac_number number, uint32_t scale, sumac_i128 *coefficient)
{
    if (!number_to_i128(number, coefficient))
        return false;
    for (uint32_t remaining_digits = scale - number_get_scale(number), step; remaining_digits;
         remaining_digits -= step) {
        step = MIN(remaining_digits, MAX_POWER);
        if (abs_i128(*coefficient) >> (125 - step * 10 / 3 - 1))
            return false;
        *coefficient *= number_powers_of_ten[step];
    }
    return abs_i128(*coefficient) >> 125 == 0;
}

bool numbers_align(sumac_number a, sumac_number b, sumac_i128 *left, sumac_i128 *right)
{
    uint32_t scale = MAX(number_get_tag(a), number_get_tag(b));
    if (LIKELY(scale <= MAX_POWER)) {
        *left = (sumac_i128)number_get_coefficient(a) * number_powers_of_ten[scale - number_get_tag(a)];
        *right = (sumac_i128)number_get_coefficient(b) * number_powers_of_ten[scale - number_get_tag(b)];
        return true;
    }
    scale = get_max_scale(a, b);
    return rescale_coefficient(a, scale, left) && rescale_coefficient(b, scale, right);
}

void numbers_align_wide(sumac_number a, sumac_number b, mpz_ptr left, mpz_ptr right)
{
    uint32_t scale = get_max_scale(a, b);
    mpz_inits(left, right, nullptr);
    number_to_mpz(a, left);
    number_to_mpz(b, right);
    integer_multiply_pow10(left, scale - number_get_scale(a));
    integer_multiply_pow10(right, scale - number_get_scale(b));
}

static sumac_number apply_aligned_operation(integer_operation_fn *operation, sumac_number a, sumac_number b,
                                            uint32_t scale, sumac_arena *arena)
{
    mpz_t left, right;
    numbers_align_wide(a, b, left, right);
    operation(left, left, right);
    sumac_number result = number_from_mpz(left, scale, arena);
    mpz_clears(left, right, nullptr);
    return result;
}

static NEVER_INLINE int compare_wide(sumac_number a, sumac_number b)
{
    mpz_t left, right;
    numbers_align_wide(a, b, left, right);
    int order = mpz_cmp(left, right);
    mpz_clears(left, right, nullptr);
    return (order > 0) - (order < 0);
}

int number_compare(sumac_number a, sumac_number b)
{
    sumac_i128 left, right;
    return numbers_align(a, b, &left, &right) ? (left > right) - (left < right) : compare_wide(a, b);
}

sumac_number number_add(sumac_number a, sumac_number b, sumac_arena *arena)
{
    sumac_i128 left, right;
    if (LIKELY(numbers_align(a, b, &left, &right)))
        return number_from_i128(left + right, get_max_scale(a, b), arena);
    return apply_aligned_operation(mpz_add, a, b, get_max_scale(a, b), arena);
}

sumac_number number_subtract(sumac_number a, sumac_number b, sumac_arena *arena)
{
    sumac_i128 left, right;
    if (LIKELY(numbers_align(a, b, &left, &right)))
        return number_from_i128(left - right, get_max_scale(a, b), arena);
    return apply_aligned_operation(mpz_sub, a, b, get_max_scale(a, b), arena);
}

static NEVER_INLINE sumac_number multiply_wide(sumac_number a, sumac_number b, sumac_arena *arena)
{
    sumac_number_view a_view, b_view;
    mpz_srcptr left = number_get_view(a, &a_view), right = number_get_view(b, &b_view);
    uint32_t scale = number_get_scale(a) + number_get_scale(b);
    if (MAX(scale, mpz_sizeinbase(left, 10) + mpz_sizeinbase(right, 10)) > NUMBER_MAX_PRODUCT_DIGITS)
        return WORD_NULL;
    mpz_t product;
    mpz_init(product);
    mpz_mul(product, left, right);
    sumac_number result = number_from_mpz(product, scale, arena);
    mpz_clear(product);
    return result;
}

sumac_number number_multiply(sumac_number a, sumac_number b, sumac_arena *arena)
{
    if (UNLIKELY(!number_is_narrow(a) || !number_is_narrow(b)))
        return multiply_wide(a, b, arena);
    sumac_i128 product = (sumac_i128)number_get_coefficient(a) * number_get_coefficient(b);
    return number_from_i128(product, number_get_tag(a) + number_get_tag(b), arena);
}

sumac_number number_divide_integer(sumac_number a, sumac_number b, sumac_arena *arena)
{
    sumac_i128 left, right;
    if (number_get_sign(b) == 0)
        return WORD_NULL;
    if (LIKELY(numbers_align(a, b, &left, &right)))
        return number_from_i128(left / right, 0, arena);
    return apply_aligned_operation(mpz_tdiv_q, a, b, 0, arena);
}

sumac_number number_compute_remainder(sumac_number a, sumac_number b, sumac_arena *arena)
{
    sumac_i128 left, right;
    if (number_get_sign(b) == 0)
        return WORD_NULL;
    if (LIKELY(numbers_align(a, b, &left, &right)))
        return number_from_i128(left % right, get_max_scale(a, b), arena);
    return apply_aligned_operation(mpz_tdiv_r, a, b, get_max_scale(a, b), arena);
}

int number_get_sign(sumac_number number)
{
    if (LIKELY(number_is_narrow(number)))
        return (number_get_coefficient(number) > 0) - (number < 0);
    sumac_number_view view;
    mpz_srcptr coefficient = number_get_view(number, &view);
    return mpz_sgn(coefficient);
}

/* Returns the increment that rounds a truncated quotient. `sign` is the sign of the remainder. */
static int get_rounding_increment(sumac_rounding_mode mode, int sign, bool is_half_or_more)
{
    switch (mode) {
    case ROUND_HALF_AWAY:
        return is_half_or_more * sign;
    case ROUND_FLOOR:
        return -(sign < 0);
    case ROUND_CEILING:
        return sign > 0;
    default:
        return 0;
    }
}

static NEVER_INLINE sumac_number round_wide(sumac_number number, int32_t decimals, sumac_rounding_mode mode,
                                            sumac_arena *arena)
{
    sumac_number_view view;
    mpz_t divisor, quotient, remainder;
    mpz_inits(divisor, quotient, remainder, nullptr);
    mpz_ui_pow_ui(divisor, 10, (unsigned long)((int64_t)number_get_scale(number) - decimals));
    mpz_tdiv_qr(quotient, remainder, number_get_view(number, &view), divisor);
    mpz_mul_2exp(remainder, remainder, 1);
    mpz_set_si(remainder,
               get_rounding_increment(mode, mpz_sgn(remainder), mpz_cmpabs(remainder, divisor) >= 0));
    mpz_add(quotient, quotient, remainder);
    sumac_number result = number_from_scientific(quotient, -decimals, arena);
    mpz_clears(divisor, quotient, remainder, nullptr);
    return result;
}

sumac_number number_round(sumac_number number, int32_t decimals, sumac_rounding_mode mode, sumac_arena *arena)
{
    decimals = MAX(decimals, -2 * NUMBER_MAX_PRODUCT_DIGITS);
    int64_t dropped_digits = (int64_t)number_get_scale(number) - decimals;
    if (dropped_digits <= 0)
        return number;
    if (UNLIKELY(!number_is_narrow(number) || dropped_digits > MAX_POWER))
        return round_wide(number, decimals, mode, arena);

    int64_t divisor = number_powers_of_ten[dropped_digits];
    int64_t quotient = number_get_coefficient(number) / divisor,
            remainder = number_get_coefficient(number) % divisor;
    quotient += get_rounding_increment(mode, (remainder > 0) - (remainder < 0),
                                       2 * abs_i64(remainder) >= (uint64_t)divisor);
    if (decimals >= 0)
        return number_make_narrow(quotient, (unsigned)decimals);
    return number_from_i128((sumac_i128)quotient * number_powers_of_ten[-decimals], 0, arena);
}

static NEVER_INLINE sumac_number normalize_wide(sumac_number number, sumac_arena *arena)
{
    uint32_t scale = number_get_scale(number);
    mpz_t coefficient;
    mpz_init(coefficient);
    number_to_mpz(number, coefficient);
    for (; scale && mpz_divisible_ui_p(coefficient, 10); scale--)
        mpz_divexact_ui(coefficient, coefficient, 10);
    if (scale != number_get_scale(number))
        number = number_from_mpz(coefficient, scale, arena);
    mpz_clear(coefficient);
    return number;
}

sumac_number number_normalize(sumac_number number, sumac_arena *arena)
{
    if (UNLIKELY(!number_is_narrow(number)))
        return normalize_wide(number, arena);
    int64_t coefficient = number_get_coefficient(number);
    unsigned scale = number_get_tag(number);
    for (; scale && coefficient % 10 == 0; scale--)
        coefficient /= 10;
    return number_make_narrow(coefficient, scale);
}
