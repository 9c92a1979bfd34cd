/* Aggregates of conditions: count_if, bool_and and bool_or. All three count the true and the false rows. */
#include "common/agg/function.h"

typedef struct {
    uint64_t true_count, false_count;
} condition_state;

static void condition_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const int64_t *conditions = rows->args[0].words;
    for (size_t i = 0; i < batch.count; i++) {
        condition_state *state = agg_get_state(&batch, i);
        state->true_count += conditions[i] == 1;
        state->false_count += conditions[i] == 0;
    }
}

static void condition_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++) {
        const condition_state *state = agg_get_state(states, i);
        pack_varint(out, state->true_count);
        pack_varint(out, state->false_count);
    }
}

static void condition_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++) {
        condition_state *state = agg_get_state(states, i);
        state->true_count += unpack_varint(in);
        state->false_count += unpack_varint(in);
    }
}

#define DEFINE_FINALIZE(name, result)                                                                        \
    static bool name(const sumac_agg_states *states, sumac_agg_results *out, sumac_error *err)               \
    {                                                                                                        \
        (void)err;                                                                                           \
        for (size_t i = 0; i < states->count; i++) {                                                         \
            const condition_state *state = agg_get_state(states, i);                                         \
            out->words[i] = (result);                                                                        \
        }                                                                                                    \
        return true;                                                                                         \
    }

DEFINE_FINALIZE(count_if_finalize, number_make_narrow((int64_t)state->true_count, 0))
DEFINE_FINALIZE(bool_and_finalize, state->false_count ? 0 : state->true_count ? 1 : WORD_NULL)
DEFINE_FINALIZE(bool_or_finalize, state->true_count ? 1 : state->false_count ? 0 : WORD_NULL)

static const sumac_agg_ops condition_ops = {condition_update, condition_pack, condition_merge,
                                            sizeof(condition_state)};

/* clang-format off */
const sumac_agg_function logic_aggregates[] = {
    {.name = "count_if", .arg_count = 1, .uses = {USE_CONDITION}, .flags = AGG_IS_COUNT,
     .ops = &condition_ops, .finalize = count_if_finalize},
    {.name = "bool_and", .arg_count = 1, .uses = {USE_CONDITION}, .result = AGG_RETURNS_ARG_TYPE,
     .ops = &condition_ops, .finalize = bool_and_finalize},
    {.name = "bool_or", .arg_count = 1, .uses = {USE_CONDITION}, .result = AGG_RETURNS_ARG_TYPE,
     .ops = &condition_ops, .finalize = bool_or_finalize},
    {},
};
/* clang-format on */
