/* The `type` column of `sumac profile`: "number" or "time" if all values have that kind, otherwise "text". */
#include "common/agg/function.h"

/* The state is a bit set of the cell kinds that occurred. */
constexpr int KIND_BIT_NUMBER = 1 << CELL_NUMBER;
constexpr int KIND_BIT_TIME = 1 << CELL_TIME;
constexpr int KIND_BIT_TEXT = 1 << CELL_TEXT;

static unsigned get_kind_bit(const sumac_agg_states *states, const sumac_vector *values, size_t row_index,
                             sumac_arena *scratch)
{
    if (!type_is_text(values->type))
        return values->type == TYPE_NUMBER ? KIND_BIT_NUMBER
               : values->type == TYPE_BOOL ? KIND_BIT_TEXT
                                           : KIND_BIT_TIME;
    if (values->words && values->words[row_index] != WORD_NULL)
        return KIND_BIT_NUMBER;
    return 1U << cell_classify(values->cells[row_index], NUMBER_STYLE_UNKNOWN, states->rules, scratch).kind;
}

static void profile_type_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    sumac_arena scratch = {};
    for (size_t i = 0; i < states->count; i++) {
        uint64_t *kind_bits = agg_get_state(states, i);
        if (!(*kind_bits & KIND_BIT_TEXT) && !vector_is_null(rows->args, i))
            *kind_bits |= get_kind_bit(states, rows->args, i, &scratch);
    }
    arena_free(&scratch);
}

static void profile_type_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++) {
        uint64_t kind_bits = unpack_varint(in);
        if (kind_bits > (KIND_BIT_NUMBER | KIND_BIT_TIME | KIND_BIT_TEXT))
            cursor_set_error(in);
        *(uint64_t *)agg_get_state(states, i) |= kind_bits;
    }
}

static void profile_type_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++)
        pack_varint(out, *(const uint64_t *)agg_get_state(states, i));
}

[[nodiscard]] static bool profile_type_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                                sumac_error *err)
{
    (void)err;
    for (size_t i = 0; i < states->count; i++) {
        uint64_t kind_bits = *(const uint64_t *)agg_get_state(states, i);
        const char *name = kind_bits == KIND_BIT_NUMBER ? "number"
                           : kind_bits == KIND_BIT_TIME ? "time"
                                                        : "text";
        out->cells[i] = arena_copy(out->arena, text_from_string(name));
    }
    return true;
}

static const sumac_agg_ops profile_type_ops = {profile_type_update, profile_type_pack, profile_type_merge,
                                               sizeof(uint64_t)};

/* clang-format off */
const sumac_agg_function profile_aggregates[] = {
    {.name = "profile_type", .arg_count = 1, .uses = {USE_ORDERING}, .result = AGG_RETURNS_TEXT, .flags = AGG_INTERNAL,
     .ops = &profile_type_ops, .finalize = profile_type_finalize},
    {},
};
/* clang-format on */
