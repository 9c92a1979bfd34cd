/* count(*) and count(x). */
#include "common/agg/count.h"

static void count_rows_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    (void)rows;
    const sumac_agg_states batch = *states;
    for (size_t i = 0; i < batch.count; i++)
        ++*(uint64_t *)agg_get_state(&batch, i);
}

static void count_values_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const sumac_vector values = rows->args[0];
    if (type_is_text(values.type))
        for (size_t i = 0; i < batch.count; i++)
            *(uint64_t *)agg_get_state(&batch, i) += !text_is_null(values.cells[i]);
    else
        for (size_t i = 0; i < batch.count; i++)
            *(uint64_t *)agg_get_state(&batch, i) += values.words[i] != WORD_NULL;
}

static void count_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    const sumac_agg_states batch = *states;
    char *dest = buffer_reserve(out, batch.count * VARINT_MAX_BYTES);
    for (size_t i = 0; i < batch.count; i++)
        dest = put_varint(dest, *(const uint64_t *)agg_get_state(&batch, i));
    buffer_set_end(out, dest);
}

static void count_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    const sumac_agg_states batch = *states;
    sumac_cursor cursor = *in;
    for (size_t i = 0; i < batch.count; i++)
        *(uint64_t *)agg_get_state(&batch, i) += unpack_varint(&cursor);
    *in = cursor;
}

[[nodiscard]] static bool count_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                         sumac_error *err)
{
    (void)err;
    for (size_t i = 0; i < states->count; i++)
        out->words[i] = number_make_narrow(*(const int64_t *)agg_get_state(states, i), 0);
    return true;
}

const sumac_agg_ops count_rows_ops = {count_rows_update, count_pack, count_merge, sizeof(uint64_t)};
const sumac_agg_ops count_values_ops = {count_values_update, count_pack, count_merge, sizeof(uint64_t)};

/* clang-format off */
const sumac_agg_function count_aggregates[] = {
    {.name = "count_star", .flags = AGG_IS_COUNT | AGG_INTERNAL, .ops = &count_rows_ops, .finalize = count_finalize},
    {.name = "count", .arg_count = 1, .uses = {USE_VALUE}, .flags = AGG_IS_COUNT | AGG_ACCEPTS_DISTINCT,
     .ops = &count_values_ops, .finalize = count_finalize},
    {.name = "count_distinct", .arg_count = 1, .uses = {USE_RAW}, .flags = AGG_IS_COUNT | AGG_ALWAYS_DISTINCT,
     .ops = &count_values_ops, .finalize = count_finalize},
    {},
};
/* clang-format on */
