/* sum and avg. */
#include "common/agg/count.h"
#include "common/agg/sum64.h"

typedef struct {
    sumac_sum64 accumulator; /* the first field, so that avg can reuse the operations of sum */
    uint64_t count;
} average_state;

static void sum_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const sumac_number *terms = rows->args[0].words;
    size_t i = 0;
    /* While the terms are integers, as in most columns, no term needs to be rescaled. */
    for (int64_t sum; i < batch.count; i++) {
        sumac_sum64 *accumulator = agg_get_state(&batch, i);
        if (UNLIKELY(number_get_tag((accumulator->word ^ 1) | terms[i]) ||
                     ckd_add(&sum, accumulator->word, terms[i])))
            break;
        accumulator->word = sum;
    }
    for (; i < batch.count; i++)
        sum64_add(agg_get_state(&batch, i), terms[i], batch.heap);
}

static void sum_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    const sumac_agg_states batch = *states;
    sumac_arena scratch = {};
    for (size_t i = 0; i < batch.count; i++)
        sum64_pack(agg_get_state(&batch, i), out, &scratch);
    arena_free(&scratch);
}

static void sum_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    const sumac_agg_states batch = *states;
    sumac_arena scratch = {};
    for (size_t i = 0; i < batch.count; i++)
        sum64_merge(agg_get_state(&batch, i), in, batch.heap, &scratch);
    arena_free(&scratch);
}

[[nodiscard]] static bool sum_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                       sumac_error *err)
{
    (void)err;
    for (size_t i = 0; i < states->count; i++)
        out->words[i] = sum64_get_value(agg_get_state(states, i), out->arena);
    return true;
}

static void average_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const sumac_number *terms = rows->args[0].words;
    for (size_t i = 0; i < batch.count; i++) {
        average_state *state = agg_get_state(&batch, i);
        state->count += terms[i] != WORD_NULL;
        sum64_add(&state->accumulator, terms[i], batch.heap);
    }
}

static sumac_agg_states get_count_states(const sumac_agg_states *averages)
{
    sumac_agg_states counts = *averages;
    counts.offset += offsetof(average_state, count);
    return counts;
}

static void average_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    sumac_agg_states counts = get_count_states(states);
    sum_pack(states, out);
    count_values_ops.pack(&counts, out);
}

static void average_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    sumac_agg_states counts = get_count_states(states);
    sum_merge(states, in);
    count_values_ops.merge(&counts, in);
}

[[nodiscard]] static bool average_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                           sumac_error *err)
{
    (void)err;
    sumac_number *counts = arena_alloc(out->arena, states->count * sizeof *counts);
    for (size_t i = 0; i < states->count; i++) {
        const average_state *state = agg_get_state(states, i);
        out->words[i] = sum64_get_value(&state->accumulator, out->arena);
        counts[i] = number_make_narrow((int64_t)state->count, 0);
    }
    numbers_divide(out->words, counts, states->count, out->words, out->arena);
    return true;
}

static const sumac_agg_ops sum_ops = {sum_update, sum_pack, sum_merge, sizeof(sumac_sum64)};
static const sumac_agg_ops average_ops = {average_update, average_pack, average_merge, sizeof(average_state)};

/* clang-format off */
const sumac_agg_function sum_aggregates[] = {
    {.name = "sum", .arg_count = 1, .uses = {USE_NUMBER}, .flags = AGG_ACCEPTS_DISTINCT | AGG_IS_SUM,
     .ops = &sum_ops, .finalize = sum_finalize},
    {.name = "avg", .arg_count = 1, .uses = {USE_NUMBER}, .flags = AGG_ACCEPTS_DISTINCT | AGG_IS_INEXACT,
     .ops = &average_ops, .finalize = average_finalize},
    {.name = "mean", .arg_count = 1, .uses = {USE_NUMBER}, .flags = AGG_ACCEPTS_DISTINCT | AGG_IS_INEXACT,
     .ops = &average_ops, .finalize = average_finalize},
    {},
};
/* clang-format on */
