/* approx_count_distinct. The hash is unseeded, so the estimate is the same in every run. */
#include "common/agg/cardinality.h"
#include "common/agg/function.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/*
 * The largest hash count whose slots are no larger than the registers. `sumac profile` guarantees exact
 * counts up to 1,000.
 */
constexpr size_t EXACT_LIMIT = 1024;

static uint64_t hash_word(const sumac_vector *values, size_t row_index, sumac_buffer *packed,
                          sumac_arena *scratch)
{
    int64_t word = values->words[row_index];
    if (values->type == TYPE_NUMBER) {
        word = number_normalize(word, scratch);
        if (UNLIKELY(!number_is_narrow(word))) {
            packed->len = 0;
            pack_number(packed, word);
            return XXH3_64bits(packed->data, packed->len);
        }
    }
    return XXH3_64bits(&word, sizeof word);
}

static void approx_distinct_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_vector values = rows->args[0];
    uint64_t hashes[BATCH_ROWS];
    sumac_buffer packed = {};
    sumac_arena scratch = {};
    for (size_t i = 0; i < states->count; i++) {
        if (vector_is_null(&values, i))
            continue;
        hashes[i] = type_is_text(values.type) ? XXH3_64bits(values.cells[i].data, values.cells[i].len)
                                              : hash_word(&values, i, &packed, &scratch);
        cardinality_prefetch(agg_get_state(states, i), hashes[i]);
    }
    for (size_t i = 0; i < states->count; i++)
        if (!vector_is_null(&values, i))
            cardinality_add(agg_get_state(states, i), hashes[i], EXACT_LIMIT, states->heap);
    buffer_free(&packed);
    arena_free(&scratch);
}

static void approx_distinct_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++)
        cardinality_pack(agg_get_state(states, i), out);
}

static void approx_distinct_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++)
        cardinality_merge(agg_get_state(states, i), in, EXACT_LIMIT, states->heap);
}

[[nodiscard]] static bool approx_distinct_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                                   sumac_error *err)
{
    (void)err;
    for (size_t i = 0; i < states->count; i++)
        out->words[i] = number_make_narrow((int64_t)cardinality_estimate(agg_get_state(states, i)), 0);
    return true;
}

static const sumac_agg_ops approx_distinct_ops = {approx_distinct_update, approx_distinct_pack,
                                                  approx_distinct_merge, sizeof(sumac_cardinality)};

/* clang-format off */
const sumac_agg_function approx_distinct_aggregates[] = {
    {.name = "approx_count_distinct", .arg_count = 1, .uses = {USE_RAW}, .flags = AGG_IS_COUNT,
     .ops = &approx_distinct_ops, .finalize = approx_distinct_finalize},
    {.name = "profile_distinct", .arg_count = 1, .uses = {USE_VALUE}, .flags = AGG_IS_COUNT | AGG_INTERNAL,
     .ops = &approx_distinct_ops, .finalize = approx_distinct_finalize},
    {},
};
/* clang-format on */
