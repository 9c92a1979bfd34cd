/*
 * Variance, covariance, correlation, linear regression and the weighted mean, computed from exact sums. Only
 * finalize rounds.
 */
#include "common/agg/function.h"
#include "common/agg/product_sum.h"

typedef struct {
    sumac_sum64 sum;
    sumac_product_sum squares;
} variable_sums;

typedef struct {
    uint64_t count;
    variable_sums x;
} univariate_state;

/* Begins with a univariate_state, so the univariate operations apply to its count and x. */
typedef struct {
    univariate_state base;
    variable_sums y;
    sumac_product_sum products;
} bivariate_state;

ALWAYS_INLINE void variable_sums_add(variable_sums *state, sumac_number value, sumac_arena *heap)
{
    sum64_add(&state->sum, value, heap);
    product_sum_add(&state->squares, value, value, heap);
}

static void univariate_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const sumac_number *values = rows->args[0].words;
    for (size_t i = 0; i < batch.count; i++) {
        if (values[i] == WORD_NULL)
            continue;
        univariate_state *state = agg_get_state(&batch, i);
        state->count++;
        variable_sums_add(&state->x, values[i], batch.heap);
    }
}

static void bivariate_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const sumac_number *xs = rows->args[0].words, *ys = rows->args[1].words;
    for (size_t i = 0; i < batch.count; i++) {
        if (xs[i] == WORD_NULL || ys[i] == WORD_NULL)
            continue;
        bivariate_state *state = agg_get_state(&batch, i);
        state->base.count++;
        variable_sums_add(&state->base.x, xs[i], batch.heap);
        variable_sums_add(&state->y, ys[i], batch.heap);
        product_sum_add(&state->products, xs[i], ys[i], batch.heap);
    }
}

static void variable_sums_pack(const variable_sums *state, sumac_buffer *out, sumac_arena *scratch)
{
    sum64_pack(&state->sum, out, scratch);
    pack_number(out, product_sum_get_value(&state->squares, scratch));
}

static void moments_pack(const sumac_agg_states *states, sumac_buffer *out, bool is_bivariate)
{
    sumac_arena scratch = {};
    for (size_t i = 0; i < states->count; i++) {
        const univariate_state *state = agg_get_state(states, i);
        pack_varint(out, state->count);
        if (state->count == 0)
            continue;
        variable_sums_pack(&state->x, out, &scratch);
        if (is_bivariate) {
            const bivariate_state *bivariate = agg_get_state(states, i);
            variable_sums_pack(&bivariate->y, out, &scratch);
            pack_number(out, product_sum_get_value(&bivariate->products, &scratch));
        }
    }
    arena_free(&scratch);
}

static sumac_number unpack_sum(sumac_cursor *in, sumac_arena *scratch)
{
    sumac_number sum = unpack_number_inline(in, scratch);
    if (LIKELY(sum != WORD_NULL))
        return sum;
    cursor_set_error(in);
    return number_make_narrow(0, 0);
}

static void merge_product_sum(sumac_product_sum *products, sumac_cursor *in, sumac_arena *heap,
                              sumac_arena *scratch)
{
    product_sum_add(products, unpack_sum(in, scratch), number_make_narrow(1, 0), heap);
}

static void variable_sums_merge(variable_sums *state, sumac_cursor *in, sumac_arena *heap,
                                sumac_arena *scratch)
{
    sum64_add(&state->sum, unpack_sum(in, scratch), heap);
    merge_product_sum(&state->squares, in, heap, scratch);
}

static void moments_merge(const sumac_agg_states *states, sumac_cursor *in, bool is_bivariate)
{
    sumac_arena scratch = {};
    for (size_t i = 0; i < states->count; i++) {
        univariate_state *state = agg_get_state(states, i);
        uint64_t count = unpack_varint(in);
        if (count == 0)
            continue;
        state->count += count;
        variable_sums_merge(&state->x, in, states->heap, &scratch);
        if (is_bivariate) {
            bivariate_state *bivariate = agg_get_state(states, i);
            variable_sums_merge(&bivariate->y, in, states->heap, &scratch);
            merge_product_sum(&bivariate->products, in, states->heap, &scratch);
        }
    }
    arena_free(&scratch);
}

/* Temporary integers, reused for a whole batch. */
typedef struct {
    mpz_t numerator, denominator, sum_product, factor;
    sumac_arena scratch;
} workspace;

/* Sets `result` to the coefficient of count * Σab - Σa * Σb, and returns its scale. */
static uint32_t compute_comoment(workspace *work, mpz_ptr result, uint64_t count, const variable_sums *a,
                                 const variable_sums *b, const sumac_product_sum *products)
{
    uint32_t sums_scale = sum64_to_mpz(&a->sum, work->sum_product) + sum64_to_mpz(&b->sum, result);
    mpz_mul(work->sum_product, work->sum_product, result);
    sumac_number sum = product_sum_get_value(products, &work->scratch);
    number_to_mpz(sum, result);
    mpz_mul_ui(result, result, count);
    uint32_t scale = MAX(sums_scale, number_get_scale(sum));
    integer_multiply_pow10(work->sum_product, scale - sums_scale);
    integer_multiply_pow10(result, scale - number_get_scale(sum));
    mpz_sub(result, result, work->sum_product);
    return scale;
}

static uint32_t compute_second_moment(workspace *work, mpz_ptr result, uint64_t count,
                                      const variable_sums *sums)
{
    return compute_comoment(work, result, count, sums, sums, &sums->squares);
}

/* Rescales the numerator and the denominator, which have the given scales, to a common scale. */
static void align_scales(workspace *work, uint32_t numerator_scale, uint32_t denominator_scale)
{
    uint32_t common_scale = MIN(numerator_scale, denominator_scale);
    integer_multiply_pow10(work->numerator, denominator_scale - common_scale);
    integer_multiply_pow10(work->denominator, numerator_scale - common_scale);
}

/* Sets the numerator and denominator to the square of the correlation, with the correlation's sign. */
static void compute_signed_r2(workspace *work, const bivariate_state *state)
{
    uint64_t count = state->base.count;
    uint32_t numerator_scale =
        2 * compute_comoment(work, work->numerator, count, &state->base.x, &state->y, &state->products);
    uint32_t denominator_scale = compute_second_moment(work, work->denominator, count, &state->base.x);
    denominator_scale += compute_second_moment(work, work->factor, count, &state->y);
    mpz_mul(work->denominator, work->denominator, work->factor);
    mpz_abs(work->factor, work->numerator);
    mpz_mul(work->numerator, work->numerator, work->factor);
    align_scales(work, numerator_scale, denominator_scale);
}

static sumac_number compute_correlation(workspace *work, const bivariate_state *state, sumac_arena *arena)
{
    compute_signed_r2(work, state);
    return number_from_sqrt_ratio(work->numerator, work->denominator, arena);
}

/* Sets the numerator and denominator to the comoment of `a` and `b`, divided by `divisor`. */
static void divide_comoment(workspace *work, uint64_t count, const variable_sums *a, const variable_sums *b,
                            const sumac_product_sum *products, uint64_t divisor)
{
    uint32_t scale = compute_comoment(work, work->numerator, count, a, b, products);
    mpz_set_ui(work->denominator, count);
    mpz_mul_ui(work->denominator, work->denominator, divisor);
    align_scales(work, scale, 0);
}

static sumac_number compute_variance(workspace *work, uint64_t count, const variable_sums *sums,
                                     uint64_t divisor, sumac_arena *arena)
{
    divide_comoment(work, count, sums, sums, &sums->squares, divisor);
    return number_from_ratio(work->numerator, work->denominator, arena);
}

static sumac_number compute_deviation(workspace *work, const univariate_state *state, uint64_t divisor,
                                      sumac_arena *arena)
{
    divide_comoment(work, state->count, &state->x, &state->x, &state->x.squares, divisor);
    return number_from_sqrt_ratio(work->numerator, work->denominator, arena);
}

static sumac_number compute_covariance(workspace *work, const bivariate_state *state, uint64_t divisor,
                                       sumac_arena *arena)
{
    divide_comoment(work, state->base.count, &state->base.x, &state->y, &state->products, divisor);
    return number_from_ratio(work->numerator, work->denominator, arena);
}

static sumac_number compute_mean(const variable_sums *sums, uint64_t count, sumac_arena *arena)
{
    return number_divide(sum64_get_value(&sums->sum, arena), number_make_narrow((int64_t)count, 0), arena);
}

/* The regr_ functions take the dependent variable first, so `base.x` is dependent and `y` is independent. */

static sumac_number compute_slope(workspace *work, const bivariate_state *state, sumac_arena *arena)
{
    uint64_t count = state->base.count;
    uint32_t scale =
        compute_comoment(work, work->numerator, count, &state->base.x, &state->y, &state->products);
    align_scales(work, scale, compute_second_moment(work, work->denominator, count, &state->y));
    return number_from_ratio(work->numerator, work->denominator, arena);
}

/* With a dependent and b independent, returns (Σa * Σb² - Σb * Σab) / (count * Σb² - (Σb)²). */
static sumac_number compute_intercept(workspace *work, const bivariate_state *state, sumac_arena *arena)
{
    sumac_arena *scratch = &work->scratch;
    sumac_number left = number_multiply(sum64_get_value(&state->base.x.sum, scratch),
                                        product_sum_get_value(&state->y.squares, scratch), scratch);
    sumac_number right = number_multiply(sum64_get_value(&state->y.sum, scratch),
                                         product_sum_get_value(&state->products, scratch), scratch);
    if (left == WORD_NULL || right == WORD_NULL)
        return WORD_NULL;
    sumac_number difference = number_subtract(left, right, scratch);
    number_to_mpz(difference, work->numerator);
    align_scales(work, number_get_scale(difference),
                 compute_second_moment(work, work->denominator, state->base.count, &state->y));
    return number_from_ratio(work->numerator, work->denominator, arena);
}

/* Returns 1 for a constant dependent variable, and NULL for a constant independent one. */
static sumac_number compute_r2(workspace *work, const bivariate_state *state, sumac_arena *arena)
{
    compute_signed_r2(work, state);
    mpz_abs(work->numerator, work->numerator);
    if (mpz_sgn(work->denominator))
        return number_from_ratio(work->numerator, work->denominator, arena);
    compute_second_moment(work, work->factor, state->base.count, &state->y);
    return mpz_sgn(work->factor) ? number_make_narrow(1, 0) : WORD_NULL;
}

/* Defines a finalize function. `result` is evaluated for each `state` that has at least `min_count` rows. */
#define DEFINE_FINALIZE(name, state_type, min_count, result)                                                 \
    static bool name##_finalize(const sumac_agg_states *states, sumac_agg_results *out, sumac_error *err)    \
    {                                                                                                        \
        (void)err;                                                                                           \
        workspace work = {.scratch = {}};                                                                    \
        mpz_inits(work.numerator, work.denominator, work.sum_product, work.factor, nullptr);                 \
        for (size_t i = 0; i < states->count; i++) {                                                         \
            const state_type *state = agg_get_state(states, i);                                              \
            uint64_t count = ((const univariate_state *)state)->count;                                       \
            out->words[i] = count + 1 > (min_count) ? (result) : WORD_NULL;                                  \
        }                                                                                                    \
        mpz_clears(work.numerator, work.denominator, work.sum_product, work.factor, nullptr);                \
        arena_free(&work.scratch);                                                                           \
        return true;                                                                                         \
    }

/* clang-format off */
DEFINE_FINALIZE(var_samp, univariate_state, 2, compute_variance(&work, count, &state->x, count - 1, out->arena))
DEFINE_FINALIZE(var_pop, univariate_state, 1, compute_variance(&work, count, &state->x, count, out->arena))
DEFINE_FINALIZE(stddev_samp, univariate_state, 2, compute_deviation(&work, state, count - 1, out->arena))
DEFINE_FINALIZE(stddev_pop, univariate_state, 1, compute_deviation(&work, state, count, out->arena))
DEFINE_FINALIZE(covar_samp, bivariate_state, 2, compute_covariance(&work, state, count - 1, out->arena))
DEFINE_FINALIZE(covar_pop, bivariate_state, 1, compute_covariance(&work, state, count, out->arena))
DEFINE_FINALIZE(corr, bivariate_state, 2, compute_correlation(&work, state, out->arena))
DEFINE_FINALIZE(regr_count, bivariate_state, 0, number_make_narrow((int64_t)count, 0))
DEFINE_FINALIZE(regr_avgy, bivariate_state, 1, compute_mean(&state->base.x, count, out->arena))
DEFINE_FINALIZE(regr_avgx, bivariate_state, 1, compute_mean(&state->y, count, out->arena))
DEFINE_FINALIZE(regr_syy, bivariate_state, 1, compute_variance(&work, count, &state->base.x, 1, out->arena))
DEFINE_FINALIZE(regr_sxx, bivariate_state, 1, compute_variance(&work, count, &state->y, 1, out->arena))
DEFINE_FINALIZE(regr_sxy, bivariate_state, 1, compute_covariance(&work, state, 1, out->arena))
DEFINE_FINALIZE(regr_slope, bivariate_state, 2, compute_slope(&work, state, out->arena))
DEFINE_FINALIZE(regr_intercept, bivariate_state, 2, compute_intercept(&work, state, out->arena))
DEFINE_FINALIZE(regr_r2, bivariate_state, 2, compute_r2(&work, state, out->arena))
DEFINE_FINALIZE(weighted_avg, bivariate_state, 1, number_divide(product_sum_get_value(&state->products, &work.scratch),
                                                                sum64_get_value(&state->y.sum, &work.scratch), out->arena))
/* clang-format on */

static void univariate_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    moments_pack(states, out, false);
}

static void bivariate_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    moments_pack(states, out, true);
}

static void univariate_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    moments_merge(states, in, false);
}

static void bivariate_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    moments_merge(states, in, true);
}

static const sumac_agg_ops univariate_ops = {univariate_update, univariate_pack, univariate_merge,
                                             sizeof(univariate_state)};
static const sumac_agg_ops bivariate_ops = {bivariate_update, bivariate_pack, bivariate_merge,
                                            sizeof(bivariate_state)};

#define UNIVARIATE(function_name, finalize_fn)                                                               \
    {.name = (function_name),                                                                                \
     .arg_count = 1,                                                                                         \
     .uses = {USE_NUMBER},                                                                                   \
     .flags = AGG_IS_INEXACT,                                                                                \
     .ops = &univariate_ops,                                                                                 \
     .finalize = (finalize_fn)}

#define BIVARIATE(function_name, finalize_fn)                                                                \
    {.name = (function_name),                                                                                \
     .arg_count = 2,                                                                                         \
     .uses = {USE_NUMBER, USE_NUMBER},                                                                       \
     .flags = AGG_IS_INEXACT,                                                                                \
     .ops = &bivariate_ops,                                                                                  \
     .finalize = (finalize_fn)}

/* clang-format off */
const sumac_agg_function moments_aggregates[] = {
    UNIVARIATE("variance", var_samp_finalize),
    UNIVARIATE("var_samp", var_samp_finalize),
    UNIVARIATE("var_pop", var_pop_finalize),
    UNIVARIATE("stddev", stddev_samp_finalize),
    UNIVARIATE("stddev_samp", stddev_samp_finalize),
    UNIVARIATE("stddev_pop", stddev_pop_finalize),
    BIVARIATE("covar_samp", covar_samp_finalize),
    BIVARIATE("covar_pop", covar_pop_finalize),
    BIVARIATE("corr", corr_finalize),
    BIVARIATE("weighted_avg", weighted_avg_finalize),
    {.name = "regr_count", .arg_count = 2, .uses = {USE_NUMBER, USE_NUMBER}, .flags = AGG_IS_COUNT,
     .ops = &bivariate_ops, .finalize = regr_count_finalize},
    BIVARIATE("regr_avgx", regr_avgx_finalize),
    BIVARIATE("regr_avgy", regr_avgy_finalize),
    BIVARIATE("regr_sxx", regr_sxx_finalize),
    BIVARIATE("regr_syy", regr_syy_finalize),
    BIVARIATE("regr_sxy", regr_sxy_finalize),
    BIVARIATE("regr_slope", regr_slope_finalize),
    BIVARIATE("regr_intercept", regr_intercept_finalize),
    BIVARIATE("regr_r2", regr_r2_finalize),
    {},
};
/* clang-format on */
