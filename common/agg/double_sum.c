/*
 * sum and avg of binary floating-point values: exact, and rounded once, so any order of terms gives the same
 * result. A sum is the exact total of two doubles for as long as those can hold it, which is nearly always.
 * After that it is a fixed-point integer in the heap.
 */
#include "common/agg/function.h"
#include "common/value/binary_float.h"

#include <float.h>
#include <math.h>

/* Spans every bit of a double, 64 bits of carries and a sign. Bit 0 is the smallest subnormal. */
constexpr size_t LIMB_COUNT = 34;
constexpr int LOWEST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG;

typedef struct {
    double high; /* NaN once `limbs` holds the sum */
    union {
        double low;
        mp_limb_t *limbs; /* in two's complement */
    };
    uint64_t count;
} double_sum;

/* Returns the rounded sum, and stores its exact error. The error is NaN if the sum overflows. */
ALWAYS_INLINE double add_with_error(double a, double b, double *error)
{
    double sum = a + b, rounded_b = sum - a;
    *error = (a - (sum - rounded_b)) + (b - rounded_b);
    return sum;
}

static void add_to_limbs(mp_limb_t *limbs, double term)
{
    constexpr int FRACTION_BITS = DBL_MANT_DIG - 1;
    uint64_t bits = load_u64(&term), exponent = bits << 1 >> DBL_MANT_DIG, shift = MAX(exponent, 1) - 1;
    uint64_t significand = (bits & ((UINT64_C(1) << FRACTION_BITS) - 1)) | (uint64_t)(exponent > 0)
                                                                               << FRACTION_BITS;
    sumac_u128 shifted = (sumac_u128)significand << shift % 64;
    const mp_limb_t operand[] = {(uint64_t)shifted, (uint64_t)(shifted >> 64)};
    mp_limb_t *dest = limbs + shift / 64;
    (term < 0 ? mpn_sub : mpn_add)(dest, dest, (mp_size_t)(LIMB_COUNT - shift / 64), operand,
                                   countof(operand));
}

static mp_limb_t *convert_to_limbs(double_sum *sum, sumac_arena *heap)
{
    if (isnan(sum->high))
        return sum->limbs;
    mp_limb_t *limbs = ARENA_ARRAY(heap, mp_limb_t, LIMB_COUNT);
    add_to_limbs(limbs, sum->high);
    add_to_limbs(limbs, sum->low);
    sum->high = NAN;
    return sum->limbs = limbs;
}

static NEVER_INLINE void add_term_slow_path(double_sum *sum, double term, sumac_arena *heap)
{
    if (isfinite(term))
        add_to_limbs(convert_to_limbs(sum, heap), term);
}

ALWAYS_INLINE void add_term(double_sum *sum, double term, sumac_arena *heap)
{
    double carry, error, high = add_with_error(sum->high, term, &carry),
                         low = add_with_error(sum->low, carry, &error);
    if (LIKELY(error == 0)) {
        sum->high = high;
        sum->low = low;
    } else {
        add_term_slow_path(sum, term, heap);
    }
}

static void update_sums(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const int64_t *words = rows->args[0].words;
    for (size_t i = 0; i < batch.count; i++) {
        double_sum *sum = agg_get_state(&batch, i);
        /* NULL is NaN, and adds zero. NULLs are unpredictable, so a mask selects it. */
        uint64_t bits = (uint64_t)words[i] ^ DOUBLE_WORD_MASK, is_finite = bits << 1 < UINT64_C(0x7ff)
                                                                                           << DBL_MANT_DIG;
        double term;
        store_u64(&term, bits & -is_finite);
        sum->count += is_finite;
        add_term(sum, term, batch.heap);
    }
}

static void pack_sums(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++) {
        const double_sum *sum = agg_get_state(states, i);
        pack_varint(out, sum->count);
        buffer_append(out, &sum->high, sizeof sum->high);
        if (isnan(sum->high))
            buffer_append(out, sum->limbs, LIMB_COUNT * sizeof *sum->limbs);
        else
            buffer_append(out, &sum->low, sizeof sum->low);
    }
}

static double unpack_double(sumac_cursor *in)
{
    double value;
    store_u64(&value, unpack_word(in));
    return value;
}

static void merge_sums(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++) {
        double_sum *sum = agg_get_state(states, i);
        sum->count += unpack_varint(in);
        double high = unpack_double(in);
        if (UNLIKELY(isnan(high))) {
            mp_limb_t *limbs = convert_to_limbs(sum, states->heap), terms[LIMB_COUNT];
            for (size_t limb_index = 0; limb_index < LIMB_COUNT; limb_index++)
                terms[limb_index] = unpack_word(in);
            mpn_add_n(limbs, limbs, terms, LIMB_COUNT);
            continue;
        }
        double low = unpack_double(in);
        if (!isfinite(high) || !isfinite(low))
            cursor_set_error(in);
        add_term(sum, high, states->heap);
        add_term(sum, low, states->heap);
    }
}

/* Returns the shortest decimal of the double nearest to `sum` / `divisor`, even beyond the range of doubles.
 */
static sumac_number divide_limbs(double_sum sum, uint64_t divisor, sumac_arena *arena)
{
    mp_limb_t limbs[LIMB_COUNT];
    memcpy(limbs, convert_to_limbs(&sum, arena), sizeof limbs);
    bool is_negative = limbs[LIMB_COUNT - 1] >> 63;
    if (is_negative)
        mpn_neg(limbs, limbs, LIMB_COUNT);
    mpz_t numerator, denominator;
    mpz_init_set_ui(denominator, divisor);
    mpz_mul_2exp(denominator, denominator, -LOWEST_EXPONENT);
    mp_size_t size = is_negative ? -(mp_size_t)LIMB_COUNT : (mp_size_t)LIMB_COUNT;
    sumac_number result = number_from_ratio(mpz_roinit_n(numerator, limbs, size), denominator, arena);
    mpz_clear(denominator);
    return result;
}

/* An average is the rounded sum divided by the count. */
static void compute_results(const sumac_agg_states *states, bool is_average, sumac_agg_results *out)
{
    double *values = arena_alloc(out->arena, states->count * sizeof *values);
    for (size_t i = 0; i < states->count; i++) {
        const double_sum *sum = agg_get_state(states, i);
        double total =
            isnan(sum->high) ? number_to_double(divide_limbs(*sum, 1, out->arena)) : sum->high + sum->low;
        values[i] = sum->count ? total / (is_average ? (double)sum->count : 1) : NAN;
    }
    numbers_from_doubles(values, states->count, out->words, out->arena);
    for (size_t i = 0; i < states->count; i++) {
        const double_sum *sum = agg_get_state(states, i);
        if (isinf(values[i]))
            out->words[i] = divide_limbs(*sum, is_average ? sum->count : 1, out->arena);
    }
}

[[nodiscard]] static bool finalize_sums(const sumac_agg_states *states, sumac_agg_results *out, sumac_error *)
{
    compute_results(states, false, out);
    return true;
}

[[nodiscard]] static bool finalize_averages(const sumac_agg_states *states, sumac_agg_results *out,
                                            sumac_error *)
{
    compute_results(states, true, out);
    return true;
}

static const sumac_agg_ops double_sum_ops = {update_sums, pack_sums, merge_sums, sizeof(double_sum)};

constexpr unsigned DOUBLE_SUM_FLAGS = AGG_INTERNAL | AGG_ACCEPTS_DISTINCT | AGG_IS_INEXACT;

/* The argument has TYPE_DOUBLE_BITS. */
/* clang-format off */
const sumac_agg_function double_sum_aggregates[] = {
    {.name = "sum of doubles", .arg_count = 1, .uses = {USE_TIME}, .flags = DOUBLE_SUM_FLAGS | AGG_IS_SUM,
     .ops = &double_sum_ops, .finalize = finalize_sums},
    {.name = "avg of doubles", .arg_count = 1, .uses = {USE_TIME}, .flags = DOUBLE_SUM_FLAGS,
     .ops = &double_sum_ops, .finalize = finalize_averages},
    {},
};
/* clang-format on */
