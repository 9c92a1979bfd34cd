/* Tests numbers against GMP rationals and the C library's doubles. */
#include "tests/unit/value/support.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void set_fraction(mpq_ptr fraction, const char *decimal)
{
    const char *point = strchr(decimal, '.');
    int integer_len = (int)(point ? (size_t)(point - decimal) : strlen(decimal));
    mpq_set_str(fraction, arena_printf(&arena, "%.*s%s", integer_len, decimal, point ? point + 1 : "").data,
                10);
    mpz_ui_pow_ui(mpq_denref(fraction), 10, point ? strlen(point + 1) : 0);
    mpq_canonicalize(fraction);
}

static bool equals_fraction(sumac_number number, mpq_srcptr expected, uint32_t scale)
{
    mpq_t actual;
    mpq_init(actual);
    set_fraction(actual, number_to_string(number));
    bool is_equal = mpq_equal(actual, expected) && number_get_scale(number) == scale;
    mpq_clear(actual);
    return is_equal &&
           number_is_narrow(number) == number_is_narrow(parse_test_number(number_to_string(number)));
}

/*
 * Returns the double nearest to `fraction` or its square root, using 600 decimal digits so that truncation
 * cannot affect the rounding.
 */
static double compute_nearest_double(mpq_srcptr fraction, bool is_square_root)
{
    mpz_t digits;
    mpz_init_set(digits, mpq_numref(fraction));
    integer_multiply_pow10(digits, is_square_root ? 1200 : 600);
    mpz_tdiv_q(digits, digits, mpq_denref(fraction));
    if (is_square_root)
        mpz_sqrt(digits, digits);
    char text[1024];
    gmp_snprintf(text, sizeof text, "%Zde-600", digits);
    mpz_clear(digits);
    return strtod(text, nullptr);
}

static void check_division(const char *left, const char *right, mpq_srcptr x, mpq_srcptr y)
{
    sumac_number a = parse_test_number(left), b = parse_test_number(right);
    mpq_t z;
    mpq_init(z);
    mpq_div(z, x, y);
    CHECK(number_compare(number_divide(a, b, &arena),
                         number_from_double(compute_nearest_double(z, false), &arena)) == 0,
          "%s / %s", left, right);
    if (mpq_sgn(z) >= 0) {
        sumac_number root = number_from_sqrt_ratio(mpq_numref(z), mpq_denref(z), &arena);
        CHECK(number_to_double(root) == compute_nearest_double(z, true), "sqrt(%s / %s)", left, right);
    }
    mpz_tdiv_q(mpq_numref(z), mpq_numref(z), mpq_denref(z));
    mpz_set_ui(mpq_denref(z), 1);
    CHECK(equals_fraction(number_divide_integer(a, b, &arena), z, 0), "%s // %s", left, right);
    mpq_mul(z, z, y);
    mpq_sub(z, x, z);
    CHECK(equals_fraction(number_compute_remainder(a, b, &arena), z,
                          MAX(number_get_scale(a), number_get_scale(b))),
          "%s %% %s", left, right);
    mpq_clear(z);
}

Test(number, arithmetic_matches_gmp_rationals)
{
    uint64_t seed = 2;
    mpq_t x, y, z;
    mpq_inits(x, y, z, nullptr);
    for (int iteration = 0; iteration < 20000; iteration++, arena_reset(&arena)) {
        const char *left = generate_decimal(&seed), *right = generate_decimal(&seed);
        sumac_number a = parse_test_number(left), b = parse_test_number(right);
        uint32_t scale = MAX(number_get_scale(a), number_get_scale(b));
        set_fraction(x, left);
        set_fraction(y, right);
        CHECK(number_to_double(a) == strtod(left, nullptr) && number_get_sign(a) == mpq_sgn(x), "%s", left);
        mpq_add(z, x, y);
        CHECK(equals_fraction(number_add(a, b, &arena), z, scale), "%s + %s", left, right);
        mpq_sub(z, x, y);
        CHECK(equals_fraction(number_subtract(a, b, &arena), z, scale), "%s - %s", left, right);
        CHECK(number_compare(a, b) == mpq_sgn(z), "%s <=> %s", left, right);
        mpq_mul(z, x, y);
        CHECK(equals_fraction(number_multiply(a, b, &arena), z, number_get_scale(a) + number_get_scale(b)),
              "%s * %s", left, right);
        if (mpq_sgn(y))
            check_division(left, right, x, y);
        else
            CHECK(number_divide(a, b, &arena) == WORD_NULL &&
                      number_divide_integer(a, b, &arena) == WORD_NULL &&
                      number_compute_remainder(a, b, &arena) == WORD_NULL,
                  "%s / 0", left);
    }
    mpq_clears(x, y, z, nullptr);
}

static sumac_number generate_operand(uint64_t *seed)
{
    static const char *const edge_cases[] = {"0",
                                             "-0.00",
                                             "1",
                                             "-3",
                                             "1e17",
                                             "1e-61",
                                             "1e-62",
                                             "7e400",
                                             "7e-400",
                                             "9007199254740991",
                                             "9007199254740993",
                                             "900719925474099.3",
                                             "99999999999999999",
                                             "0.000000000000000001"};
    size_t kind = random_next_below(seed, 8);
    return kind == 0 ? WORD_NULL
                     : parse_test_number(kind < 3 ? RANDOM_ITEM(seed, edge_cases) : generate_decimal(seed));
}

/* Computes a / b with number_from_ratio, from coefficients that GMP aligns. */
static sumac_number compute_reference_quotient(sumac_number a, sumac_number b)
{
    mpz_t dividend, divisor;
    mpz_inits(dividend, divisor, nullptr);
    number_to_mpz(a, dividend);
    number_to_mpz(b, divisor);
    uint32_t scale = MAX(number_get_scale(a), number_get_scale(b));
    integer_multiply_pow10(dividend, scale - number_get_scale(a));
    integer_multiply_pow10(divisor, scale - number_get_scale(b));
    sumac_number quotient = number_from_ratio(dividend, divisor, &arena);
    mpz_clears(dividend, divisor, nullptr);
    return quotient;
}

Test(number, batch_division_matches_scalar_and_gmp)
{
    constexpr size_t MAX_COUNT = 300;
    uint64_t seed = 5;
    for (size_t count = 0; count <= MAX_COUNT; count++, arena_reset(&arena)) {
        sumac_number dividends[MAX_COUNT], divisors[MAX_COUNT], results[MAX_COUNT];
        for (size_t i = 0; i < count; i++) {
            results[i] = dividends[i] = generate_operand(&seed);
            divisors[i] = generate_operand(&seed);
        }
        numbers_divide(results, divisors, count, results, &arena);
        for (size_t i = 0; i < count; i++) {
            sumac_number a = dividends[i], b = divisors[i];
            const char *actual = number_to_string(results[i]);
            CHECK(a == WORD_NULL || b == WORD_NULL
                      ? results[i] == WORD_NULL
                      : !strcmp(actual, number_to_string(compute_reference_quotient(a, b))) &&
                            !strcmp(actual, number_to_string(number_divide(a, b, &arena))),
                  "%s / %s returned %s", number_to_string(a), number_to_string(b), actual);
        }
    }
}

static void check_number_put(int64_t coefficient, int scale)
{
    sumac_text digits = arena_printf(&arena, "%0*jd", scale + 1, imaxabs(coefficient));
    int integer_len = (int)digits.len - scale;
    sumac_text expected = arena_printf(&arena, "%s%.*s%s%s", coefficient < 0 ? "-" : "", integer_len,
                                       digits.data, scale ? "." : "", digits.data + integer_len);
    char output[NUMBER_PUT_BYTES + 1] = {[NUMBER_PUT_BYTES] = '#'};
    char *end = number_put(output, number_make_narrow(coefficient, (unsigned)scale));
    CHECK(text_equal(text_from_range(output, end), expected) && output[NUMBER_PUT_BYTES] == '#', "%s",
          expected.data);
}

Test(number, put_stays_in_bounds_at_every_length_and_scale)
{
    const int64_t max_coefficient = INT64_MAX >> NUMBER_TAG_BITS;
    for (int scale = 0; scale <= NUMBER_PUT_MAX_SCALE; scale++) {
        for (size_t zero_count = 0; zero_count <= 17; zero_count++) {
            for (int64_t delta = -1; delta <= 1; delta++) {
                check_number_put(number_powers_of_ten[zero_count] + delta, scale);
                check_number_put(-number_powers_of_ten[zero_count] - delta, scale);
            }
            check_number_put(max_coefficient / number_powers_of_ten[zero_count], scale);
        }
        check_number_put(-max_coefficient - 1, scale);
    }
}

Test(number, rounds_in_each_mode)
{
    static const struct {
        const char *text;
        int32_t decimals;
        const char *results[4]; /* half away, floor, ceiling, truncate */
    } cases[] = {
        {"2.5", 0, {"3", "2", "3", "2"}},
        {"-2.5", 0, {"-3", "-3", "-2", "-2"}},
        {"-0.004", 2, {"0.00", "-0.01", "0.00", "0.00"}},
        {"1.5", 3, {"1.5", "1.5", "1.5", "1.5"}},
        {"1250.1", -2, {"1300", "1200", "1300", "1200"}},
        {"7", -20, {"0", "0", "100000000000000000000", "0"}},
        {"-1.0050000000000000000000", 2, {"-1.01", "-1.01", "-1.00", "-1.00"}},
    };
    for (size_t i = 0; i < countof(cases); i++)
        for (int mode = 0; mode < 4; mode++)
            cr_expect_str_eq(number_to_string(number_round(parse_test_number(cases[i].text),
                                                           cases[i].decimals, mode, &arena)),
                             cases[i].results[mode]);
    cr_expect_str_eq(
        number_to_string(number_round(parse_test_number("7"), INT32_MIN, ROUND_HALF_AWAY, &arena)), "0");
}

Test(number, normalizes_and_converts_to_int64)
{
    int64_t integer = 0;
    cr_expect_str_eq(number_to_string(number_normalize(parse_test_number("100.500"), &arena)), "100.5");
    cr_expect_eq(number_normalize(parse_test_number("0e-200"), &arena), parse_test_number("0"));
    cr_expect(number_to_int64(parse_test_number("-9223372036854775808.00"), &integer) &&
              integer == INT64_MIN);
    cr_expect_not(number_to_int64(parse_test_number("9223372036854775808"), &integer));
    cr_expect_not(number_to_int64(parse_test_number("1.5"), &integer));
}

static size_t count_significant_digits(const char *decimal)
{
    size_t count = 0, zero_count = 0;
    for (const char *cursor = decimal + strspn(decimal, "-0."); *cursor; cursor++) {
        count += *cursor != '.';
        zero_count = *cursor == '0' ? zero_count + 1 : *cursor == '.' ? zero_count : 0;
    }
    return count - zero_count;
}

static void check_shortest_decimal(double value)
{
    sumac_number number = number_from_double(value, &arena);
    const char *text = number_to_string(number);
    CHECK(strtod(text, nullptr) == value &&
              number_get_scale(number_normalize(number, &arena)) == number_get_scale(number),
          "%a converted to %s", value, text);
    int digit_count = (int)count_significant_digits(text);
    char rounded[40];
    snprintf(rounded, sizeof rounded, "%.*e", digit_count - 2, value);
    CHECK(digit_count <= 1 || strtod(rounded, nullptr) != value, "%s is shorter than %s", rounded, text);
    snprintf(rounded, sizeof rounded, "%.*e", digit_count - 1, value);
    CHECK(strtod(rounded, nullptr) != value || number_compare(parse_test_number(rounded), number) == 0,
          "%s is nearer than %s", rounded, text);
    arena_reset(&arena);
}

Test(number, double_converts_to_shortest_nearest_decimal)
{
    uint64_t seed = 3;
    for (int exponent = -1074; exponent < 1024; exponent++) {
        double power = ldexp(1, exponent);
        check_shortest_decimal(power);
        check_shortest_decimal(nextafter(power, 0));
        check_shortest_decimal(-nextafter(power, INFINITY));
    }
    for (int iteration = 0; iteration < 40000; iteration++) {
        check_shortest_decimal(
            ldexp((double)(random_next_word(&seed) >> 11), (int)random_next_below(&seed, 130) - 110));
        check_shortest_decimal((double)random_next_below(&seed, 100000) /
                               pow(10, (double)random_next_below(&seed, 40) - 20));
    }
    cr_expect_str_eq(number_to_string(number_from_double(1e23, &arena)), "100000000000000000000000");
    cr_expect_str_eq(number_to_string(number_from_double(-0.0, &arena)), "0");
    cr_expect_eq(number_from_double(NAN, &arena), WORD_NULL);
}

static double generate_double(uint64_t *seed)
{
    static const double special_values[] = {0, -0.0, NAN, INFINITY, 5e-324, 1e300};
    int exponent = (int)random_next_below(seed, 90) - 25;
    double sign = random_next_below(seed, 2) ? 1 : -1;
    switch (random_next_below(seed, 6)) {
    case 0:
        return special_values[random_next_below(seed, countof(special_values))];
    case 1:
        return nextafter(ldexp(sign, exponent), ldexp(sign, exponent + (int)random_next_below(seed, 3) - 1));
    case 2:
        return sign * (double)random_next_below(seed, 100000) * pow(10, (double)random_next_below(seed, 12)) /
               pow(10, (double)random_next_below(seed, 12));
    case 3: /* few significant bits, so the decimal often ends in a tie */
        return ldexp(sign * (double)(random_next_word(seed) >> (11 + random_next_below(seed, 50))),
                     -(int)random_next_below(seed, 30));
    default:
        return ldexp(sign * (double)(random_next_word(seed) >> 11), exponent - 53);
    }
}

Test(number, batch_double_conversion_matches_scalar)
{
    uint64_t seed = 5;
    double values[600];
    sumac_number numbers[countof(values)];
    for (int iteration = 0; iteration < 1000; iteration++, arena_reset(&arena)) {
        size_t count = random_next_below(&seed, countof(values));
        for (size_t i = 0; i < count; i++)
            values[i] = generate_double(&seed);
        setenv("SUMAC_SIMD", iteration % 4 ? "" : "portable", 1);
        numbers_from_doubles(values, count, numbers, &arena);
        for (size_t i = 0; i < count; i++)
            CHECK(!strcmp(number_to_string(numbers[i]),
                          number_to_string(number_from_double(values[i], &arena))),
                  "%a converted to %s", values[i], number_to_string(numbers[i]));
    }
}

static sumac_number generate_narrow_number(uint64_t *seed)
{
    int64_t coefficient = (int64_t)random_next_word(seed) >>
                          (NUMBER_TAG_BITS + random_next_below(seed, 2) * random_next_below(seed, 58));
    return number_make_narrow(coefficient, (unsigned)random_next_below(seed, 26));
}

Test(number, batch_division_rounds_correctly_near_ties)
{
    uint64_t seed = 6;
    sumac_number dividends[400], divisors[countof(dividends)], results[countof(dividends)];
    for (int iteration = 0; iteration < 500; iteration++, arena_reset(&arena)) {
        for (size_t i = 0; i < countof(dividends); i++) {
            int64_t tie = (int64_t)(random_next_word(&seed) >> 10 | UINT64_C(1) << 53 | 1),
                    factor = 1 + (int64_t)random_next_below(&seed, 7);
            dividends[i] =
                i % 4 ? generate_narrow_number(&seed)
                      : number_make_narrow(tie * factor + (int64_t)random_next_below(&seed, 3) - 1, 3);
            divisors[i] = i % 4 ? generate_narrow_number(&seed)
                                : number_make_narrow(factor << random_next_below(&seed, 50), 3);
        }
        numbers_divide(dividends, divisors, countof(dividends), results, &arena);
        for (size_t i = 0; i < countof(dividends); i++)
            CHECK(!strcmp(number_to_string(results[i]),
                          number_to_string(number_divide(dividends[i], divisors[i], &arena))),
                  "%s / %s", number_to_string(dividends[i]), number_to_string(divisors[i]));
    }
}

Test(number, square_roots_of_small_ratios_round_correctly)
{
    uint64_t seed = 7;
    mpq_t fraction;
    mpq_init(fraction);
    for (int iteration = 0; iteration < 10000; iteration++, arena_reset(&arena)) {
        uint64_t numerator = random_next_word(&seed) >> (10 + random_next_below(&seed, 54));
        uint64_t denominator = 1 + (random_next_word(&seed) >> (10 + random_next_below(&seed, 54)));
        /* The square root of a perfect square plus one is very close to a double. */
        mpq_set_ui(fraction,
                   iteration % 2 ? numerator : (numerator >> 27) * (numerator >> 27) + numerator % 2,
                   iteration % 4 ? denominator : 1);
        sumac_number root = number_from_sqrt_ratio(mpq_numref(fraction), mpq_denref(fraction), &arena);
        CHECK(number_to_double(root) == compute_nearest_double(fraction, true), "iteration %d returned %s",
              iteration, number_to_string(root));
    }
    mpq_clear(fraction);
}

Test(number, quotient_outside_double_range_keeps_precision)
{
    sumac_number third = number_divide(parse_test_number("1e500"), parse_test_number("3"), &arena);
    cr_expect(strncmp(number_to_string(third), "333333333333333", 15) == 0 &&
              strlen(number_to_string(third)) == 500);
    cr_expect_eq(number_compare(number_divide(parse_test_number("1e-500"), parse_test_number("4"), &arena),
                                parse_test_number("25e-502")),
                 0);
}

Test(number, repeated_squaring_reaches_the_digit_limit)
{
    sumac_number number = parse_test_number("1.1");
    int squaring_count = 0;
    for (; number != WORD_NULL; squaring_count++)
        number = number_multiply(number, number, &arena);
    cr_expect_eq(squaring_count, 15);
}

Test(number, packing_round_trips_and_rejects_truncation)
{
    uint64_t seed = 4;
    sumac_buffer packed = {};
    for (int iteration = 0; iteration < 5000; iteration++, packed.len = 0) {
        sumac_number number = iteration ? parse_test_number(generate_decimal(&seed)) : WORD_NULL;
        pack_number(&packed, number);
        sumac_cursor in = cursor_from_text(buffer_get_text(&packed));
        CHECK(!strcmp(number_to_string(unpack_number(&in, &arena)), number_to_string(number)) &&
                  !in.has_error && !cursor_get_remaining(&in),
              "%s", number_to_string(number));
        in = cursor_from_text((sumac_text){packed.data, random_next_below(&seed, packed.len)});
        unpack_number(&in, &arena);
        CHECK(in.has_error, "truncated %s", number_to_string(number));
        packed.data[random_next_below(&seed, packed.len)] = (char)random_next_word(&seed);
        in = cursor_from_text(buffer_get_text(&packed));
        CHECK(number_to_string(unpack_number(&in, &arena))[0], "corrupted %s", number_to_string(number));
    }
    buffer_free(&packed);
}
