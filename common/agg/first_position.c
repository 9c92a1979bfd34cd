/* first_position: the position of a group's first row, which orders groups by first appearance. */
#include "common/agg/function.h"

/* A state is 0 until it has a position. */
static void keep_earlier_position(uint64_t *state, uint64_t position)
{
    *state = MIN(*state - 1, position - 1) + 1;
}

static void first_position_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    for (size_t i = 0; i < states->count; i++)
        keep_earlier_position(agg_get_state(states, i), rows->positions[i]);
}

static void first_position_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++)
        pack_varint(out, *(const uint64_t *)agg_get_state(states, i));
}

static void first_position_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++)
        keep_earlier_position(agg_get_state(states, i), agg_rebase_position(states, unpack_varint(in)));
}

[[nodiscard]] static bool first_position_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                                  sumac_error *)
{
    for (size_t i = 0; i < states->count; i++) {
        uint64_t position = *(const uint64_t *)agg_get_state(states, i);
        out->words[i] = position ? number_from_i128(position, 0, out->arena) : WORD_NULL;
    }
    return true;
}

static const sumac_agg_ops first_position_ops = {first_position_update, first_position_pack,
                                                 first_position_merge, sizeof(uint64_t)};

const sumac_agg_function first_position_aggregates[] = {
    {.name = "first_position",
     .flags = AGG_NEEDS_POSITIONS | AGG_INTERNAL,
     .ops = &first_position_ops,
     .finalize = first_position_finalize},
    {},
};
