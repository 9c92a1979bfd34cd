/*
 * product. The result is exact while its coefficient fits in 127 bits. Beyond that it comes from a
 * fixed-point sum of logarithms, which unlike a floating-point product does not depend on the order of the
 * factors.
 */
#include "common/agg/function.h"

#include <math.h>

constexpr int LOGARITHM_FRACTION_BITS = 60;
constexpr uint64_t MAX_EXACT_SCALE = 1000;

typedef struct __attribute__((packed, aligned(8))) {
    sumac_i128 magnitude; /* of the exact coefficient; 0 after an overflow */
    sumac_u128 logarithm; /* base 2, in two's complement */
    uint64_t scale;
    uint8_t has_factors, has_zero, is_negative;
} product_state;

static void multiply_state(product_state *state, const product_state *factor)
{
    if (!factor->has_factors)
        return;
    sumac_i128 magnitude = factor->magnitude;
    if (state->has_factors && ckd_mul(&magnitude, magnitude, (sumac_i128)state->magnitude))
        magnitude = 0;
    state->magnitude = magnitude;
    state->logarithm += factor->logarithm;
    state->scale += factor->scale;
    state->has_factors = true;
    state->has_zero |= factor->has_zero;
    state->is_negative ^= factor->is_negative;
}

/* Returns the base-2 logarithm of the magnitude of `number`, which is not zero, in fixed point. */
static sumac_u128 compute_logarithm(sumac_number number)
{
    double value = fabs(number_to_double(number));
    long exponent = 0;
    if (!isnormal(value)) {
        mpq_t ratio;
        long divisor_exponent;
        mpq_init(ratio);
        number_to_mpz(number, mpq_numref(ratio));
        integer_multiply_pow10(mpq_denref(ratio), number_get_scale(number));
        value = fabs(mpz_get_d_2exp(&exponent, mpq_numref(ratio))) /
                mpz_get_d_2exp(&divisor_exponent, mpq_denref(ratio));
        exponent -= divisor_exponent;
        mpq_clear(ratio);
    }
    int shift = ilogb(value);
    return ((sumac_u128)(exponent + shift) << LOGARITHM_FRACTION_BITS) +
           (uint64_t)ldexp(log2(ldexp(value, -shift)), LOGARITHM_FRACTION_BITS);
}

static void product_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    for (size_t i = 0; i < states->count; i++) {
        sumac_number number = rows->args[0].words[i];
        if (number == WORD_NULL)
            continue;
        int sign = number_get_sign(number);
        sumac_i128 magnitude;
        if (!number_to_i128(number, &magnitude) || ckd_mul(&magnitude, magnitude, sign))
            magnitude = 0;
        multiply_state(agg_get_state(states, i),
                       &(product_state){magnitude, sign ? compute_logarithm(number) : 0,
                                        number_get_scale(number), true, sign == 0, sign < 0});
    }
}

static void product_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++)
        buffer_append(out, agg_get_state(states, i), sizeof(product_state));
}

static void product_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++) {
        product_state factor;
        memcpy(&factor, unpack_bytes(in, sizeof factor).data, sizeof factor);
        if (factor.magnitude < 0)
            cursor_set_error(in);
        else
            multiply_state(agg_get_state(states, i), &factor);
    }
}

/* Returns NULL if the product exceeds the range of a double. */
static sumac_number compute_product(const product_state *state, sumac_arena *arena)
{
    constexpr int MAX_EXPONENT = 4096;
    int sign = state->is_negative ? -1 : 1;
    if (state->has_zero)
        return number_make_narrow(0, 0);
    if (state->magnitude && state->scale <= MAX_EXACT_SCALE)
        return number_normalize(number_from_i128(sign * state->magnitude, (uint32_t)state->scale, arena),
                                arena);
    sumac_i128 exponent = (sumac_i128)state->logarithm >> LOGARITHM_FRACTION_BITS;
    uint64_t fraction = (uint64_t)state->logarithm % (UINT64_C(1) << LOGARITHM_FRACTION_BITS);
    return number_from_double(sign * ldexp(exp2(ldexp((double)fraction, -LOGARITHM_FRACTION_BITS)),
                                           (int)MAX(MIN(exponent, MAX_EXPONENT), -MAX_EXPONENT)),
                              arena);
}

[[nodiscard]] static bool product_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                           sumac_error *err)
{
    for (size_t i = 0; i < states->count; i++) {
        const product_state *state = agg_get_state(states, i);
        out->words[i] = state->has_factors ? compute_product(state, out->arena) : WORD_NULL;
        if (state->has_factors && out->words[i] == WORD_NULL)
            return sumac_fail(err, SUMAC_ELIMIT, "sum(ln(x)) gives its logarithm.",
                              "a result of product exceeds 1.8e308, the largest double");
    }
    return true;
}

static const sumac_agg_ops product_ops = {product_update, product_pack, product_merge, sizeof(product_state)};

/* clang-format off */
const sumac_agg_function product_aggregates[] = {
    {.name = "product", .arg_count = 1, .uses = {USE_NUMBER}, .flags = AGG_ACCEPTS_DISTINCT,
     .ops = &product_ops, .finalize = product_finalize},
    {},
};
/* clang-format on */
