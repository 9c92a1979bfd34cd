/*
 * approx_quantile: quantile_disc of the values rounded to three significant digits, so the relative error is
 * at most 0.5%. As in DDSketch, the state is a histogram whose bucket width grows with the magnitude. The
 * buckets are decimal, so integer arithmetic computes them exactly: 900 per power of ten, numbered in
 * ascending order, with bucket 0 for zero.
 */
#include "common/agg/function.h"
#include "common/base/memory.h"
#include "common/value/digits.h"
#include "common/value/number_internal.h"

constexpr int SIGNIFICANT_DIGITS = 3;
constexpr int MIN_SIGNIFICAND = 100;
constexpr int DECADE_BUCKETS = 900;
/* DECADE_BIAS exceeds the scale and the digit count of any number. */
constexpr int DECADE_BIAS = 16 * NUMBER_MAX_PRODUCT_DIGITS;
constexpr int MAX_BUCKET = 2 * DECADE_BIAS * DECADE_BUCKETS;

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t count; /* 0 in an empty slot */
    int32_t bucket;
} histogram_bucket;

typedef struct {
    histogram_bucket *slots; /* open-addressing hash table */
    uint32_t used_count, capacity;
} histogram;

/* Returns the bucket of the nonzero magnitude `digits` * 10^`exponent`. */
ALWAYS_INLINE int32_t bucket_from_magnitude(uint64_t digits, int32_t exponent)
{
    int32_t excess_digits = (int32_t)digits_count(digits) - SIGNIFICANT_DIGITS;
    uint64_t unit = (uint64_t)number_powers_of_ten[abs(excess_digits)];
    uint64_t significand = excess_digits > 0 ? (digits + unit / 2) / unit : digits * unit;
    return (exponent + excess_digits + DECADE_BIAS) * DECADE_BUCKETS + (int32_t)significand - MIN_SIGNIFICAND;
}

static NEVER_INLINE int32_t bucket_from_wide_number(sumac_number number)
{
    sumac_number_view view;
    mpz_srcptr coefficient = number_get_view(number, &view);
    if (mpz_sgn(coefficient) == 0)
        return 0;
    int32_t dropped_digits = MAX((int32_t)mpz_sizeinbase(coefficient, 10) - 2 * SIGNIFICANT_DIGITS, 0);
    mpz_t significand;
    mpz_init(significand);
    mpz_ui_pow_ui(significand, 10, (unsigned long)dropped_digits);
    mpz_tdiv_q(significand, coefficient, significand);
    int32_t bucket =
        bucket_from_magnitude(mpz_get_ui(significand), dropped_digits - (int32_t)number_get_scale(number));
    mpz_clear(significand);
    return mpz_sgn(coefficient) * bucket;
}

static int32_t bucket_from_number(sumac_number number)
{
    if (UNLIKELY(!number_is_narrow(number)))
        return bucket_from_wide_number(number);
    int64_t coefficient = number_get_coefficient(number);
    int32_t sign = (coefficient > 0) - (coefficient < 0);
    return sign * bucket_from_magnitude(abs_i64(coefficient), -(int32_t)number_get_tag(number));
}

static sumac_number bucket_to_number(int32_t bucket, sumac_arena *arena)
{
    if (bucket == 0)
        return number_make_narrow(0, 0);
    int32_t significand = abs(bucket) % DECADE_BUCKETS + MIN_SIGNIFICAND;
    mpz_t coefficient;
    mpz_init_set_si(coefficient, bucket < 0 ? -significand : significand);
    sumac_number value =
        number_from_scientific(coefficient, abs(bucket) / DECADE_BUCKETS - DECADE_BIAS, arena);
    mpz_clear(coefficient);
    return number_normalize(value, arena);
}

static size_t get_home_slot(const histogram *state, int32_t bucket)
{
    const uint32_t golden_ratio = 0x9e3779b9; /* distributes adjacent buckets evenly */
    return (uint64_t)((uint32_t)bucket * golden_ratio) * state->capacity >> 32;
}

static histogram_bucket *find_slot(const histogram *state, int32_t bucket)
{
    size_t slot_index = get_home_slot(state, bucket);
    while (state->slots[slot_index].bucket != bucket && state->slots[slot_index].count)
        slot_index = (slot_index + 1) & (state->capacity - 1);
    return &state->slots[slot_index];
}

static NEVER_INLINE void grow_slots(histogram *state, sumac_arena *heap)
{
    const histogram old = *state;
    state->capacity = old.capacity ? 2 * old.capacity : 8;
    state->slots = ARENA_ARRAY(heap, histogram_bucket, state->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].count)
            *find_slot(state, old.slots[i].bucket) = old.slots[i];
}

static void histogram_add(histogram *state, int32_t bucket, uint64_t count, sumac_arena *heap)
{
    if (UNLIKELY(state->used_count >= state->capacity / 4 * 3))
        grow_slots(state, heap);
    histogram_bucket *slot = find_slot(state, bucket);
    state->used_count += slot->count == 0;
    slot->bucket = bucket;
    slot->count += count;
}

static void approx_quantile_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_number *values = rows->args[0].words;
    int32_t buckets[BATCH_ROWS];
    for (size_t i = 0; i < states->count; i++) {
        const histogram *state = agg_get_state(states, i);
        buckets[i] = values[i] == WORD_NULL ? 0 : bucket_from_number(values[i]);
        if (state->slots)
            __builtin_prefetch(&state->slots[get_home_slot(state, buckets[i])]);
    }
    for (size_t i = 0; i < states->count; i++)
        if (values[i] != WORD_NULL)
            histogram_add(agg_get_state(states, i), buckets[i], 1, states->heap);
}

/* Packs each state as (count, bucket) pairs, terminated by a count of 0. */
static void approx_quantile_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++) {
        const histogram *state = agg_get_state(states, i);
        for (size_t slot_index = 0; slot_index < state->capacity; slot_index++) {
            if (state->slots[slot_index].count) {
                pack_varint(out, state->slots[slot_index].count);
                pack_varint(out, (uint32_t)(state->slots[slot_index].bucket + MAX_BUCKET));
            }
        }
        pack_varint(out, 0);
    }
}

static void approx_quantile_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    const uint64_t max_row_count = UINT64_C(1) << 48;
    for (size_t i = 0; i < states->count; i++) {
        for (uint64_t count; (count = unpack_varint(in)) != 0;) {
            uint64_t biased_bucket = unpack_varint(in);
            if (biased_bucket > 2 * MAX_BUCKET || count > max_row_count)
                cursor_set_error(in);
            if (!in->has_error)
                histogram_add(agg_get_state(states, i), (int32_t)biased_bucket - MAX_BUCKET, count,
                              states->heap);
        }
    }
}

static int compare_buckets(const void *a, const void *b)
{
    return ((const histogram_bucket *)a)->bucket - ((const histogram_bucket *)b)->bucket;
}

/* Returns the quantile at `fraction`. `sorted` is scratch space for `state->capacity` buckets. */
static sumac_number compute_quantile(const histogram *state, sumac_number fraction, histogram_bucket *sorted,
                                     sumac_arena *arena)
{
    size_t used_count = 0;
    uint64_t total_count = 0;
    for (size_t slot_index = 0; slot_index < state->capacity; slot_index++) {
        sorted[used_count] = state->slots[slot_index];
        total_count += sorted[used_count].count;
        used_count += sorted[used_count].count != 0;
    }
    if (used_count == 0)
        return WORD_NULL;
    qsort(sorted, used_count, sizeof *sorted, compare_buckets);

    sumac_number exact_rank = number_multiply(fraction, number_from_i128(total_count, 0, arena), arena);
    int64_t rank = 0;
    number_to_int64(number_round(exact_rank, 0, ROUND_CEILING, arena), &rank);
    size_t slot_index = 0;
    for (uint64_t cumulative_count = sorted[0].count;
         cumulative_count < (uint64_t)rank && slot_index + 1 < used_count;)
        cumulative_count += sorted[++slot_index].count;
    return bucket_to_number(sorted[slot_index].bucket, arena);
}

[[nodiscard]] static bool approx_quantile_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                                   sumac_error *err)
{
    (void)err;
    sumac_number fraction = 0;
    number_parse(states->call->parameter, NUMBER_STYLE_POINT, &fraction, out->arena);
    histogram_bucket *sorted = nullptr;
    size_t capacity = 0;
    for (size_t i = 0; i < states->count; i++) {
        const histogram *state = agg_get_state(states, i);
        MEM_RESERVE(sorted, capacity, state->capacity);
        out->words[i] = compute_quantile(state, fraction, sorted, out->arena);
    }
    free(sorted);
    return true;
}

static const sumac_agg_ops approx_quantile_ops = {approx_quantile_update, approx_quantile_pack,
                                                  approx_quantile_merge, sizeof(histogram)};

/* clang-format off */
const sumac_agg_function approx_quantile_aggregates[] = {
    {.name = "approx_quantile", .arg_count = 1, .uses = {USE_NUMBER}, .parameter = AGG_FRACTION,
     .ops = &approx_quantile_ops, .finalize = approx_quantile_finalize},
    {},
};
/* clang-format on */
