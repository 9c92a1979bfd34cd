/*
 * Inexact results: the double nearest to an exact quotient or root, and the shortest decimal of a double.
 *
 * Both use a sticky bit. An integer with two guard bits, whose last bit is set if any nonzero bits were
 * truncated, rounds and compares exactly as the untruncated value does.
 */
#include "common/base/cpu.h"
#include "common/value/double_kernels.h"
#include "common/value/number_internal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

constexpr int FRACTION_BITS = DBL_MANT_DIG - 1;
constexpr int MIN_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG;

/* Represents digits * 10^exponent. */
typedef struct {
    uint64_t digits;
    int32_t exponent;
} decimal_float;

static NEVER_INLINE uint64_t scale_sticky_wide(uint64_t value, int32_t exponent2, int32_t exponent10)
{
    mpz_t dividend, divisor;
    mpz_init_set_ui(dividend, value);
    mpz_init_set_ui(divisor, 1);
    mpz_ptr shifted = exponent2 > 0 ? dividend : divisor;
    mpz_mul_2exp(shifted, shifted, (mp_bitcnt_t)abs(exponent2));
    integer_multiply_pow10(exponent10 > 0 ? dividend : divisor, (uint32_t)abs(exponent10));
    mpz_tdiv_qr(dividend, divisor, dividend, divisor);
    uint64_t scaled = mpz_get_ui(dividend) | (mpz_sgn(divisor) != 0);
    mpz_clears(dividend, divisor, nullptr);
    return scaled;
}

/* Returns 5^exponent. `exponent` is at most 27, the largest that fits in 64 bits. */
static uint64_t get_power_of_five(int32_t exponent)
{
    uint32_t half = (uint32_t)exponent / 2, rest = (uint32_t)exponent - half;
    return (uint64_t)(number_powers_of_ten[half] >> half) * (uint64_t)(number_powers_of_ten[rest] >> rest);
}

/*
 * Multiplies three `values` by 2^exponent2 * 10^exponent10, which is below 16, and sets their sticky bits.
 * For doubles from about 1e-9 to 1e16, that factor is exact in a word with 60 fraction bits.
 */
ALWAYS_INLINE void scale_sticky(uint64_t values[3], int32_t exponent2, int32_t exponent10)
{
    constexpr int FIXED_POINT_BITS = 60;
    if (UNLIKELY(exponent10 < 0 || FIXED_POINT_BITS + exponent2 + exponent10 < 0)) {
        for (size_t i = 0; i < 3; i++)
            values[i] = scale_sticky_wide(values[i], exponent2, exponent10);
        return;
    }
    uint64_t factor = get_power_of_five(exponent10) << (FIXED_POINT_BITS + exponent2 + exponent10);
    for (size_t i = 0; i < 3; i++) {
        sumac_u128 product = (sumac_u128)(values[i] << (64 - FIXED_POINT_BITS)) * factor;
        values[i] = (uint64_t)(product >> 64) | ((uint64_t)product != 0);
    }
}

/*
 * Finds the shortest decimal that rounds to `magnitude`. The unit is the power of ten at which the rounding
 * interval is 1 to 10 units wide, so the interval contains at most one multiple of ten. That multiple is the
 * shortest decimal; if there is none, the nearest unit is.
 */
ALWAYS_INLINE decimal_float find_shortest_digits(double magnitude)
{
    uint64_t bits = load_u64(&magnitude), fraction = bits & ((UINT64_C(1) << FRACTION_BITS) - 1);
    int32_t biased_exponent = (int32_t)(bits >> FRACTION_BITS);
    uint64_t significand = fraction | (uint64_t)(biased_exponent > 0) << FRACTION_BITS;
    int32_t exponent2 = MIN_EXPONENT + MAX(biased_exponent - 1, 0);
    bool is_closer_below = fraction == 0 && biased_exponent > 1;
    /* The floor of log10 of the interval's width. The constants are log10(2) and log10(4/3), times 2^22. */
    int32_t exponent = (exponent2 * 1262611 - (is_closer_below ? 524031 : 0)) >> 22;

    /*
     * The interval in quarter units. Its bounds are ties, so they belong to it only if `significand` is even.
     */
    uint64_t quarters[] = {4 * significand - 2 + is_closer_below, 4 * significand, 4 * significand + 2};
    scale_sticky(quarters, exponent2, -exponent);
    uint64_t is_odd = significand & 1, low = quarters[0] + is_odd, exact = quarters[1],
             high = quarters[2] - is_odd;

    uint64_t tens = high / 40, nearest = (exact + 1 + (exact >> 2 & 1)) / 4;
    nearest += 4 * nearest < low;
    uint64_t has_multiple_of_ten = 40 * tens >= low; /* unpredictable, so the selection is branchless */
    return (decimal_float){nearest ^ ((nearest ^ tens) & -has_multiple_of_ten),
                           exponent + (int32_t)has_multiple_of_ten};
}

/*
 * Removes `zero_count` trailing zeros if `value` has them. Multiplying by the modular inverse of 5^zero_count
 * divides a multiple of it exactly, and maps any other number above `max_quotient`.
 */
ALWAYS_INLINE void strip_zeros(decimal_float *value, int32_t zero_count, uint64_t max_quotient,
                               uint64_t inverse)
{
    uint64_t product = value->digits * inverse,
             quotient = product >> zero_count | product << (64 - zero_count);
    uint64_t divisible_mask = -(uint64_t)(quotient <= max_quotient);
    value->digits ^= (value->digits ^ quotient) & divisible_mask;
    value->exponent += zero_count & (int32_t)divisible_mask;
}

/* Removes all trailing zeros without branches, because their count is unpredictable. */
ALWAYS_INLINE decimal_float strip_trailing_zeros(decimal_float value)
{
    const uint64_t inverse_5 = 0xcccccccccccccccd, inverse_25 = inverse_5 * inverse_5,
                   inverse_625 = inverse_25 * inverse_25;
    strip_zeros(&value, 8, UINT64_MAX / 100000000, inverse_625 * inverse_625);
    strip_zeros(&value, 4, UINT64_MAX / 10000, inverse_625);
    strip_zeros(&value, 2, UINT64_MAX / 100, inverse_25);
    strip_zeros(&value, 1, UINT64_MAX / 10, inverse_5);
    return value;
}

static NEVER_INLINE sumac_number number_from_digits(int64_t digits, int32_t exponent, sumac_arena *arena)
{
    mpz_t coefficient;
    mpz_init_set_si(coefficient, digits);
    sumac_number number = number_from_scientific(coefficient, exponent, arena);
    mpz_clear(coefficient);
    return number;
}

/* Returns `shortest` times 10^exponent10, with the sign of `value`. */
ALWAYS_INLINE sumac_number number_from_decimal(double value, decimal_float shortest, int32_t exponent10,
                                               sumac_arena *arena)
{
    int64_t digits = value < 0 ? -(int64_t)shortest.digits : (int64_t)shortest.digits;
    int32_t exponent = shortest.exponent + exponent10, zero_count = MAX(exponent, 0);
    if (UNLIKELY(exponent10 || fabs(value) >= 1e17 || exponent < -NUMBER_MAX_SCALE))
        return number_from_digits(digits, exponent, arena);
    return number_make_narrow(digits * number_powers_of_ten[zero_count], (unsigned)(zero_count - exponent));
}

/* Returns the shortest decimal of the finite `value`, times 10^exponent10. */
static sumac_number make_shortest_number(double value, int32_t exponent10, sumac_arena *arena)
{
    return value == 0 ? number_make_narrow(0, 0)
                      : number_from_decimal(value, strip_trailing_zeros(find_shortest_digits(fabs(value))),
                                            exponent10, arena);
}

sumac_number number_from_double(double value, sumac_arena *arena)
{
    return isfinite(value) ? make_shortest_number(value, 0, arena) : WORD_NULL;
}

constexpr size_t BLOCK_SIZE = 256;

/*
 * `count` is at most BLOCK_SIZE. Each stage is a long dependency chain, so it has its own loop, in which the
 * CPU overlaps the iterations.
 */
static void convert_doubles_portable(const double *values, size_t count, sumac_number *numbers,
                                     sumac_arena *arena)
{
    decimal_float digits[BLOCK_SIZE];
    for (size_t i = 0; i < count; i++)
        digits[i] = values[i] == 0 || !isfinite(values[i]) ? (decimal_float){}
                                                           : find_shortest_digits(fabs(values[i]));
    for (size_t i = 0; i < count; i++)
        digits[i] = strip_trailing_zeros(digits[i]);
    for (size_t i = 0; i < count; i++)
        numbers[i] = LIKELY(digits[i].digits) ? number_from_decimal(values[i], digits[i], 0, arena)
                                              : number_from_double(values[i], arena);
}

void numbers_from_doubles(const double *values, size_t count, sumac_number *numbers, sumac_arena *arena)
{
    size_t offset = 0;
#if defined(__x86_64__)
    if ((offset = simd_align_count(count, DOUBLE_LANES)) && !convert_doubles_avx2(values, offset, numbers))
        for (size_t i = 0; i < offset; i++)
            if (numbers[i] == WORD_NULL)
                numbers[i] = number_from_double(values[i], arena);
#endif
    for (; offset < count; offset += BLOCK_SIZE)
        convert_doubles_portable(values + offset, MIN(count - offset, BLOCK_SIZE), numbers + offset, arena);
}

/* Returns 2^exponent, which must be a normal double. */
static double get_power_of_two(int exponent)
{
    double power;
    store_u64(&power, (uint64_t)(exponent + DBL_MAX_EXP - 1) << FRACTION_BITS);
    return power;
}

/* Returns false if `divisor` has too many bits for the quotient to have its guard bits. */
static bool compute_nearest_quotient(sumac_i128 dividend, sumac_i128 divisor, double *quotient)
{
    sumac_u128 numerator = abs_i128(dividend), denominator = abs_i128(divisor);
    if (LIKELY((numerator | denominator) >> DBL_MANT_DIG == 0)) {
        *quotient = (double)(int64_t)dividend / (double)(int64_t)divisor;
        return true;
    }
    if (denominator >> (127 - DBL_MANT_DIG - 2))
        return false;
    int shift = numerator >> 64 ? __builtin_clzll((uint64_t)(numerator >> 64))
                                : 64 + __builtin_clzll((uint64_t)numerator | 1);
    numerator <<= shift;
    sumac_u128 truncated = numerator / denominator;
    /* Converting a 64-bit integer to double is much faster than converting a 128-bit one. */
    int excess_bits = truncated >> 63 ? 65 - __builtin_clzll((uint64_t)(truncated >> 64) | 1) : 0;
    int64_t sticky = (int64_t)(truncated >> excess_bits) |
                     ((truncated >> excess_bits << excess_bits) * denominator != numerator);
    double magnitude = (double)sticky * get_power_of_two(excess_bits - shift);
    *quotient = (dividend < 0) != (divisor < 0) ? -magnitude : magnitude;
    return true;
}

static int32_t subtract_bit_lengths(mpz_srcptr a, mpz_srcptr b)
{
    return (int32_t)mpz_sizeinbase(a, 2) - (int32_t)mpz_sizeinbase(b, 2);
}

/*
 * The fast path of compute_nearest_root, using doubles and their exact remainders. Returns 0 if an operand
 * exceeds 53 bits or the result is too close to a tie.
 */
static double compute_root_fast(mpz_srcptr dividend, mpz_srcptr divisor, int32_t degree)
{
    if (mpz_size(dividend) != 1 || mpz_size(divisor) != 1 ||
        (mpz_getlimbn(dividend, 0) | mpz_getlimbn(divisor, 0)) >> DBL_MANT_DIG)
        return 0;
    double numerator = (double)mpz_getlimbn(dividend, 0), denominator = (double)mpz_getlimbn(divisor, 0),
           quotient = numerator / denominator;
    if (degree == 1)
        return quotient;
    double estimate = sqrt(quotient);
    double correction =
        (fma(-estimate, estimate, quotient) + fma(-quotient, denominator, numerator) / denominator) /
        (2 * estimate);
    double nearest = estimate + correction * (1 + 0x1p-30);
    return nearest == estimate + correction * (1 - 0x1p-30) ? nearest : 0;
}

/*
 * Returns the quotient if `degree` is 1, or the square root of its magnitude if 2, with the quotient's sign.
 */
static sumac_number compute_nearest_root(mpz_srcptr dividend, mpz_srcptr divisor, int32_t degree,
                                         sumac_arena *arena)
{
    constexpr int RESULT_BITS = 60;
    constexpr int SAFE_EXPONENT = 1020;
    if (mpz_sgn(divisor) == 0)
        return WORD_NULL;
    double sign = mpz_sgn(dividend) * mpz_sgn(divisor),
           fast_result = compute_root_fast(dividend, divisor, degree);
    if (fast_result != 0 || sign == 0)
        return make_shortest_number(sign * fast_result, 0, arena);
    mpz_t numerator, denominator;
    mpz_init_set(numerator, dividend);
    mpz_init_set(denominator, divisor);

    /* A result outside the range of a double is scaled by a power of ten, so it keeps double precision. */
    int32_t exponent2 = subtract_bit_lengths(numerator, denominator) / degree;
    int32_t exponent10 = abs(exponent2) > SAFE_EXPONENT ? (int32_t)(exponent2 * INT64_C(30103) / 100000) : 0;
    if (exponent10)
        integer_multiply_pow10(exponent10 > 0 ? denominator : numerator,
                               (uint32_t)(abs(exponent10) * degree));

    int32_t shift = RESULT_BITS - subtract_bit_lengths(numerator, denominator) / degree;
    mpz_ptr shifted = shift > 0 ? numerator : denominator;
    mpz_mul_2exp(shifted, shifted, (mp_bitcnt_t)abs(shift) * (mp_bitcnt_t)degree);
    mpz_tdiv_qr(numerator, denominator, numerator, denominator);
    bool is_inexact = mpz_sgn(denominator) != 0;
    if (degree == 2) {
        mpz_abs(numerator, numerator);
        mpz_sqrtrem(numerator, denominator, numerator);
        is_inexact |= mpz_sgn(denominator) != 0;
    }
    double magnitude = ldexp((double)(mpz_get_ui(numerator) | is_inexact), -shift);
    mpz_clears(numerator, denominator, nullptr);
    return make_shortest_number(sign * magnitude, exponent10, arena);
}

sumac_number number_from_ratio(mpz_srcptr dividend, mpz_srcptr divisor, sumac_arena *arena)
{
    return compute_nearest_root(dividend, divisor, 1, arena);
}

sumac_number number_from_sqrt_ratio(mpz_srcptr dividend, mpz_srcptr divisor, sumac_arena *arena)
{
    return compute_nearest_root(dividend, divisor, 2, arena);
}

/* Returns the double nearest to a / b, or 0 if 128-bit arithmetic cannot compute it. */
static double compute_quotient_i128(sumac_number a, sumac_number b)
{
    sumac_i128 left, right;
    double quotient;
    bool is_found = a != WORD_NULL && b != WORD_NULL && numbers_align(a, b, &left, &right) && right != 0 &&
                    compute_nearest_quotient(left, right, &quotient);
    return is_found ? quotient : 0;
}

/* Like compute_quotient_i128, with an inline fast path for operands that are exact as doubles. */
ALWAYS_INLINE double compute_quotient_fast(sumac_number a, sumac_number b)
{
    unsigned scale = MAX(number_get_tag(a), number_get_tag(b));
    if (UNLIKELY(scale >= countof(number_powers_of_ten)))
        return compute_quotient_i128(a, b);
    double left = (double)number_get_coefficient(a) * (double)number_powers_of_ten[scale - number_get_tag(a)];
    double right =
        (double)number_get_coefficient(b) * (double)number_powers_of_ten[scale - number_get_tag(b)];
    return LIKELY(fabs(left) < 0x1p53 && fabs(right) < 0x1p53 && right != 0) ? left / right
                                                                             : compute_quotient_i128(a, b);
}

sumac_number number_divide(sumac_number a, sumac_number b, sumac_arena *arena)
{
    double quotient = compute_quotient_fast(a, b);
    if (quotient != 0)
        return make_shortest_number(quotient, 0, arena);
    if (number_get_sign(a) == 0)
        return number_get_sign(b) == 0 ? WORD_NULL : number_make_narrow(0, 0);
    mpz_t dividend, divisor;
    numbers_align_wide(a, b, dividend, divisor);
    sumac_number result = number_from_ratio(dividend, divisor, arena);
    mpz_clears(dividend, divisor, nullptr);
    return result;
}

static void compute_quotients_fast(const sumac_number *dividends, const sumac_number *divisors, size_t count,
                                   double *quotients)
{
    size_t i = 0;
#if defined(__x86_64__)
    if ((i = simd_align_count(count, DOUBLE_LANES)))
        compute_quotients_avx2(dividends, divisors, i, quotients);
#endif
    for (; i < count; i++)
        quotients[i] = compute_quotient_fast(dividends[i], divisors[i]);
}

void numbers_divide(const sumac_number *dividends, const sumac_number *divisors, size_t count,
                    sumac_number *results, sumac_arena *arena)
{
    double quotients[BLOCK_SIZE];
    sumac_number shortest[BLOCK_SIZE];
    for (size_t block_size; count > 0;
         dividends += block_size, divisors += block_size, results += block_size, count -= block_size) {
        block_size = MIN(count, BLOCK_SIZE);
        compute_quotients_fast(dividends, divisors, block_size, quotients);
        numbers_from_doubles(quotients, block_size, shortest, arena);
        for (size_t i = 0; i < block_size; i++) {
            if (LIKELY(quotients[i] != 0))
                results[i] = shortest[i];
            else if (dividends[i] == WORD_NULL || divisors[i] == WORD_NULL)
                results[i] = WORD_NULL;
            else
                results[i] = number_divide(dividends[i], divisors[i], arena);
        }
    }
}

double number_to_double(sumac_number number)
{
    double value = compute_quotient_fast(number, number_make_narrow(1, 0));
    if (LIKELY(value != 0) || number_get_sign(number) == 0)
        return value;
    sumac_buffer text = {};
    number_format(number, &text);
    buffer_append_byte(&text, '\0');
    value = strtod(text.data, nullptr);
    buffer_free(&text);
    return value;
}
