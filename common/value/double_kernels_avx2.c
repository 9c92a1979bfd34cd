/*
 * AVX2 kernels for common magnitudes, where a power of ten is an exact double and fused multiply-add computes
 * exact remainders.
 */
#include "common/value/double_kernels.h"

#include <immintrin.h>

/* These types support the compiler's vector operators. A comparison yields a lane mask. */
typedef __m256d f64x4;
typedef __m256i i64x4;

#define BROADCAST(value) _mm256_set1_pd(value)

constexpr int FRACTION_BITS = 52;
constexpr int EXPONENT_BIAS = 1075;
constexpr int MIN_EXPONENT2 = -66;

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9, 1e10,
                                       1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20};

ALWAYS_INLINE f64x4 round_to_integer(f64x4 values)
{
    return _mm256_round_pd(values, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE f64x4 compute_abs(f64x4 values)
{
    return (f64x4)((i64x4)values & INT64_MAX);
}

ALWAYS_INLINE f64x4 select_lanes(i64x4 mask, f64x4 if_true, f64x4 if_false)
{
    return _mm256_blendv_pd(if_false, if_true, (f64x4)mask);
}

ALWAYS_INLINE f64x4 gather_powers_of_ten(i64x4 exponents)
{
    return (f64x4){powers_of_ten[exponents[0]], powers_of_ten[exponents[1]], powers_of_ten[exponents[2]],
                   powers_of_ten[exponents[3]]};
}

/* The unevaluated sum of two doubles, with about 100 bits of precision. */
typedef struct {
    f64x4 high, low;
} double_double;

/* Multiplies the coefficients of the narrow `numbers` by `factor`. */
ALWAYS_INLINE double_double scale_coefficients(i64x4 numbers, f64x4 factor)
{
    constexpr int LOW_BITS = 32 - NUMBER_TAG_BITS;
    /*
     * Converts each half by placing it in the fraction of a constant double, then subtracting the constant.
     */
    f64x4 upper_half =
        (f64x4)(_mm256_srli_epi64(numbers ^ INT64_MIN, 32) | (i64x4)BROADCAST(0x1p78)) - (0x1p78 + 0x1p57);
    f64x4 lower_half = (f64x4)((_mm256_srli_epi64(numbers, NUMBER_TAG_BITS) & ((1 << LOW_BITS) - 1)) |
                               (i64x4)BROADCAST(0x1p52)) -
                       0x1p52;
    f64x4 sum = upper_half + lower_half, sum_error = lower_half - (sum - upper_half), high = sum * factor;
    return (double_double){high, _mm256_fmadd_pd(sum_error, factor, _mm256_fmsub_pd(sum, factor, high))};
}

void compute_quotients_avx2(const sumac_number *dividends, const sumac_number *divisors, size_t count,
                            double *quotients)
{
    for (size_t i = 0; i < count; i += DOUBLE_LANES) {
        i64x4 a = _mm256_loadu_si256((const void *)&dividends[i]),
              b = _mm256_loadu_si256((const void *)&divisors[i]);
        i64x4 a_tag = a & NUMBER_TAG_MASK, b_tag = b & NUMBER_TAG_MASK, scale_delta = b_tag - a_tag,
              is_delta_negative = scale_delta < 0;
        scale_delta = (scale_delta ^ is_delta_negative) - is_delta_negative;
        i64x4 is_in_range =
            (a_tag < NUMBER_WIDE) & (b_tag < NUMBER_WIDE) & (scale_delta < (int64_t)countof(powers_of_ten));
        f64x4 factor = gather_powers_of_ten(scale_delta & is_in_range);
        double_double dividend = scale_coefficients(a, select_lanes(is_delta_negative, BROADCAST(1), factor));
        double_double divisor = scale_coefficients(b, select_lanes(is_delta_negative, factor, BROADCAST(1)));

        f64x4 estimate = dividend.high / divisor.high;
        f64x4 remainder = _mm256_fnmadd_pd(estimate, divisor.high, dividend.high) +
                          _mm256_fnmadd_pd(estimate, divisor.low, dividend.low);
        f64x4 correction = remainder / divisor.high, nearest = estimate + correction * (1 + 0x1p-30);
        /*
         * The two roundings differ if the quotient is too close to a tie, or are NaN if the divisor is zero.
         */
        i64x4 is_certain = nearest == estimate + correction * (1 - 0x1p-30);
        _mm256_storeu_pd(&quotients[i], (f64x4)((i64x4)nearest & is_certain & is_in_range));
    }
}

/* Converts integral `values` in [1, 2^53) to integers. */
ALWAYS_INLINE i64x4 convert_large_integers(f64x4 values)
{
    const int64_t implicit_bit = INT64_C(1) << FRACTION_BITS;
    i64x4 bits = (i64x4)values;
    return _mm256_srlv_epi64((bits & (implicit_bit - 1)) | implicit_bit,
                             EXPONENT_BIAS - _mm256_srli_epi64(bits, FRACTION_BITS));
}

/* Converts small `values` to integers, rounding ties to even. */
ALWAYS_INLINE i64x4 convert_small_integers(f64x4 values)
{
    return (i64x4)(values + 0x1.8p52) - (i64x4)BROADCAST(0x1.8p52);
}

/* Represents (10 * tens + units) / 10^scale. */
typedef struct {
    f64x4 tens;
    i64x4 units, scale;
    i64x4 is_multiple_of_ten; /* if set, the value is tens / 10^scale */
} decimal_vector;

/* Vectorizes find_shortest_digits of number_double.c. */
ALWAYS_INLINE decimal_vector find_shortest_digits(f64x4 magnitudes, i64x4 exponent2)
{
    /* The constant is log10(2), times 2^22. */
    i64x4 scale = _mm256_srli_epi64(_mm256_mul_epu32(-exponent2, _mm256_set1_epi64x(1262611)), 22) + 1;
    f64x4 power = gather_powers_of_ten(scale);
    f64x4 half_interval = (f64x4)((i64x4)power + _mm256_slli_epi64(exponent2 - 1, FRACTION_BITS));

    f64x4 scaled = magnitudes * power, tens = round_to_integer(scaled * 0.1);
    f64x4 units = _mm256_fnmadd_pd(tens, BROADCAST(10), scaled) + _mm256_fmsub_pd(magnitudes, power, scaled);
    f64x4 carry = round_to_integer(units * 0.1);
    /* The bounds of the rounding interval are never integers, so no tie is possible. */
    i64x4 is_multiple_of_ten = compute_abs(units - carry * 10) < half_interval;
    return (decimal_vector){select_lanes(is_multiple_of_ten, tens + carry, tens),
                            convert_small_integers(units), scale + is_multiple_of_ten, is_multiple_of_ten};
}

ALWAYS_INLINE void strip_zeros(decimal_vector *decimals, int zero_count)
{
    f64x4 quotient = round_to_integer(decimals->tens * (1 / powers_of_ten[zero_count]));
    f64x4 remainder = _mm256_fnmadd_pd(quotient, BROADCAST(powers_of_ten[zero_count]), decimals->tens);
    i64x4 is_divisible = decimals->is_multiple_of_ten & (remainder == 0) & (decimals->scale > zero_count - 1);
    decimals->tens = select_lanes(is_divisible, quotient, decimals->tens);
    decimals->scale -= is_divisible & zero_count;
}

ALWAYS_INLINE i64x4 decimals_to_numbers(decimal_vector decimals, i64x4 is_negative)
{
    i64x4 tens = convert_large_integers(decimals.tens);
    i64x4 digits = tens + (~decimals.is_multiple_of_ten & (9 * tens + decimals.units));
    return _mm256_slli_epi64((digits ^ is_negative) - is_negative, NUMBER_TAG_BITS) | decimals.scale;
}

/* Each stage is a long dependency chain, so it has its own loop, in which the CPU overlaps the iterations. */
bool convert_doubles_avx2(const double *values, size_t count, sumac_number *numbers)
{
    constexpr int BLOCK_VECTORS = 16;
    decimal_vector decimals[BLOCK_VECTORS];
    i64x4 is_in_range[BLOCK_VECTORS], any_unhandled = {};
    for (size_t vector_count; count > 0; count -= vector_count * DOUBLE_LANES) {
        vector_count = MIN(count / DOUBLE_LANES, BLOCK_VECTORS);
        for (size_t i = 0; i < vector_count; i++) {
            f64x4 magnitudes = compute_abs(_mm256_loadu_pd(values + i * DOUBLE_LANES));
            i64x4 exponent2 = _mm256_srli_epi64((i64x4)magnitudes, FRACTION_BITS) - EXPONENT_BIAS;
            is_in_range[i] = (exponent2 >= MIN_EXPONENT2) & (exponent2 < 0);
            decimals[i] = find_shortest_digits(magnitudes, exponent2 | ~is_in_range[i]);
        }
#pragma GCC unroll 4
        for (int zero_count = 8; zero_count > 0; zero_count /= 2)
            for (size_t i = 0; i < vector_count; i++)
                strip_zeros(&decimals[i], zero_count);
        for (size_t i = 0; i < vector_count; i++, values += DOUBLE_LANES, numbers += DOUBLE_LANES) {
            f64x4 input = _mm256_loadu_pd(values);
            i64x4 is_unhandled = ~is_in_range[i] & (input != 0);
            any_unhandled |= is_unhandled;
            _mm256_storeu_si256((void *)numbers,
                                (decimals_to_numbers(decimals[i], input < 0) & is_in_range[i]) |
                                    (is_unhandled & WORD_NULL));
        }
    }
    return _mm256_testz_si256(any_unhandled, any_unhandled);
}
