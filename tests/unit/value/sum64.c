/* Tests the decimal accumulator against repeated number_add. */
#include "common/agg/sum64.h"
#include "tests/unit/value/support.h"

static void check_sum(const sumac_number *terms, size_t count)
{
    sumac_sum64 sum = {};
    sumac_number expected = WORD_NULL;
    mpz_t coefficient;
    mpz_init(coefficient);
    for (size_t i = 0; i < count; i++) {
        sum64_add(&sum, terms[i], &arena);
        if (terms[i] != WORD_NULL)
            expected = expected == WORD_NULL ? terms[i] : number_add(expected, terms[i], &arena);
        const char *actual = number_to_string(sum64_get_value(&sum, &arena));
        CHECK(!strcmp(actual, number_to_string(expected)), "the sum after adding %s is %s, expected %s",
              number_to_string(terms[i]), actual, number_to_string(expected));
        uint32_t scale = sum64_to_mpz(&sum, coefficient);
        CHECK(!strcmp(number_to_string(number_from_mpz(coefficient, scale, &arena)),
                      expected == WORD_NULL ? "0" : actual),
              "the coefficient of %s", actual);
    }
    mpz_clear(coefficient);
    arena_reset(&arena);
}

Test(sum64, is_exact_for_any_mix_of_lengths_scales_and_nulls)
{
    uint64_t seed = 11;
    for (int iteration = 0; iteration < 3000; iteration++) {
        sumac_number terms[12];
        for (size_t i = 0; i < countof(terms); i++)
            terms[i] = random_next_below(&seed, 8) ? parse_test_number(generate_decimal(&seed)) : WORD_NULL;
        check_sum(terms, countof(terms));
    }
}

/* Returns a number whose coefficient is within 2 of plus or minus 2^exponent. */
static sumac_number generate_near_power_of_two(uint64_t *seed, unsigned exponent, uint32_t scale)
{
    mpz_t coefficient;
    mpz_init_set_si(coefficient, (long)random_next_below(seed, 5) - 2);
    mpz_t power;
    mpz_init(power);
    mpz_setbit(power, exponent);
    (random_next_below(seed, 2) ? mpz_add : mpz_sub)(coefficient, coefficient, power);
    sumac_number number = number_from_mpz(coefficient, scale, &arena);
    mpz_clears(coefficient, power, nullptr);
    return number;
}

Test(sum64, carries_borrows_and_changes_sign_at_width_and_limb_boundaries)
{
    static const unsigned boundary_exponents[] = {0, 0, 56, 57, 63, 64, 65, 120, 121, 126, 127, 128, 192};
    static const uint32_t scales[] = {0, 18, 19, 61, 62, 72, 73};
    uint64_t seed = 12;
    for (int iteration = 0; iteration < 10000; iteration++) {
        const unsigned exponents[] = {RANDOM_ITEM(&seed, boundary_exponents),
                                      RANDOM_ITEM(&seed, boundary_exponents)};
        uint32_t scale = RANDOM_ITEM(&seed, scales);
        sumac_number terms[10];
        for (size_t i = 0; i < countof(terms); i++)
            terms[i] = generate_near_power_of_two(&seed, RANDOM_ITEM(&seed, exponents),
                                                  random_next_below(&seed, 10) ? scale : 0);
        check_sum(terms, countof(terms));
    }
}
