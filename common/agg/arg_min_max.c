/*
 * Aggregates that return the value of one row: first, last, any_value, arg_min, arg_max and mode. Each
 * selects the minimum or maximum row by a sort key, which may be empty, and then by position.
 */
#include "common/agg/function.h"
#include "common/agg/owned_string.h"

#include <endian.h>

typedef struct {
    sumac_owned_string key;
    int64_t leading_word; /* from get_leading_word if an update stored the key, else WORD_NULL */
} row_sort_key;

typedef struct {
    uint64_t position; /* 0 until a row is stored */
    union {
        sumac_owned_string cell;
        int64_t word;
    };
    row_sort_key *sort_key; /* allocated in the heap; NULL if the function has no sort key */
} selection_state;

typedef enum : int8_t { EXTREMUM_MIN = -1, EXTREMUM_MAX = 1 } extremum_kind;

/* The row ordering of one function. */
typedef struct {
    const sumac_vector *terms;
    const sumac_sort_direction *directions;
    size_t term_count;
    extremum_kind extremum;
    bool skips_nulls;
} selection_rule;

ALWAYS_INLINE void store_row(selection_state *state, const sumac_agg_rows *rows, size_t row_index,
                             sumac_arena *heap)
{
    const sumac_vector *values = rows->args;
    state->position = rows->positions[row_index];
    if (type_is_text(values->type))
        owned_string_set_text(&state->cell, values->cells[row_index], heap);
    else
        state->word = values->type == TYPE_NUMBER ? number_copy(values->words[row_index], heap)
                                                  : values->words[row_index];
}

ALWAYS_INLINE bool is_preferred_position(const selection_state *state, uint64_t position,
                                         extremum_kind extremum)
{
    return extremum == EXTREMUM_MIN ? position - 1 < state->position - 1 : position > state->position;
}

static bool is_preferred_row(const selection_state *state, sumac_text key, uint64_t position,
                             extremum_kind extremum)
{
    int order = state->sort_key ? text_compare(key, owned_string_get_text(&state->sort_key->key)) : 0;
    return order ? (order > 0) == (extremum == EXTREMUM_MAX)
                 : is_preferred_position(state, position, extremum);
}

static void store_sort_key(selection_state *state, sumac_text key, int64_t leading_word, sumac_arena *heap)
{
    if (!state->sort_key)
        state->sort_key = ARENA_NEW(heap, row_sort_key);
    owned_string_set_text(&state->sort_key->key, key, heap);
    state->sort_key->leading_word = leading_word;
}

/* Scans forwards for EXTREMUM_MIN and in reverse for EXTREMUM_MAX, so each group's value is copied once. */
ALWAYS_INLINE void select_by_position(const sumac_agg_states *states, const sumac_agg_rows *rows,
                                      extremum_kind extremum, bool skips_nulls)
{
    const sumac_agg_states batch = *states;
    for (size_t i = 0; i < batch.count; i++) {
        size_t row_index = extremum == EXTREMUM_MIN ? i : batch.count - 1 - i;
        selection_state *state = agg_get_state(&batch, row_index);
        if (is_preferred_position(state, rows->positions[row_index], extremum) &&
            !(skips_nulls && vector_is_null(rows->args, row_index)))
            store_row(state, rows, row_index, batch.heap);
    }
}

/*
 * Returns the word of the first ORDER BY term. Returns WORD_NULL for a wide number, whose digits are freed
 * with the batch.
 */
static int64_t get_leading_word(const sumac_vector *term, size_t row_index)
{
    bool can_hold_numbers = term->type == TYPE_NUMBER || type_is_text(term->type);
    return term->words && (!can_hold_numbers || number_is_narrow(term->words[row_index]))
               ? term->words[row_index]
               : WORD_NULL;
}

/*
 * Returns true if the first term alone excludes the row. Most rows are skipped this way, without building a
 * sort key.
 */
static bool can_skip_row(const selection_state *state, int64_t leading_word, const selection_rule *rule)
{
    if (!state->sort_key || state->sort_key->leading_word == WORD_NULL || leading_word == WORD_NULL)
        return false;
    int64_t current_word = state->sort_key->leading_word;
    bool is_time = rule->terms->type == TYPE_TIME || rule->terms->type == TYPE_DATE;
    bool compares_as_word = is_time || rule->terms->type == TYPE_BOOL ||
                            number_get_tag(leading_word) == number_get_tag(current_word);
    int order = compares_as_word ? (leading_word > current_word) - (leading_word < current_word)
                                 : number_compare(leading_word, current_word);
    return (rule->directions->is_descending ? order : -order) == rule->extremum;
}

static void select_by_terms(const sumac_agg_states *states, const sumac_agg_rows *rows,
                            const selection_rule *rule)
{
    sumac_buffer key = {};
    agg_prefetch_heap(states, offsetof(selection_state, sort_key));
    for (size_t row_index = 0; row_index < states->count; row_index++) {
        selection_state *state = agg_get_state(states, row_index);
        int64_t leading_word = get_leading_word(rule->terms, row_index);
        if (can_skip_row(state, leading_word, rule) ||
            (rule->skips_nulls &&
             (vector_is_null(rows->args, row_index) || vector_is_null(rule->terms, row_index))))
            continue;
        key.len = 0;
        for (size_t term_index = 0; term_index < rule->term_count; term_index++)
            value_key_append(&rule->terms[term_index], row_index, rule->directions[term_index], states->rules,
                             &key);
        if (is_preferred_row(state, buffer_get_text(&key), rows->positions[row_index], rule->extremum)) {
            store_sort_key(state, buffer_get_text(&key), leading_word, states->heap);
            store_row(state, rows, row_index, states->heap);
        }
    }
    buffer_free(&key);
}

ALWAYS_INLINE void select_first_or_last(const sumac_agg_states *states, const sumac_agg_rows *rows,
                                        extremum_kind extremum)
{
    const sumac_aggregate *call = states->call;
    if (call->order_count)
        select_by_terms(
            states, rows,
            &(selection_rule){rows->args + 1, call->directions, call->order_count, extremum, false});
    else
        select_by_position(states, rows, extremum, false);
}

static void first_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    select_first_or_last(states, rows, EXTREMUM_MIN);
}

static void last_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    select_first_or_last(states, rows, EXTREMUM_MAX);
}

static void any_value_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    select_by_position(states, rows, EXTREMUM_MIN, true);
}

static void select_by_argument(const sumac_agg_states *states, const sumac_agg_rows *rows, bool is_descending)
{
    const sumac_sort_direction direction = {.is_descending = is_descending};
    select_by_terms(states, rows, &(selection_rule){rows->args + 1, &direction, 1, EXTREMUM_MIN, true});
}

static void arg_min_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    select_by_argument(states, rows, false);
}

static void arg_max_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    select_by_argument(states, rows, true);
}

static void mode_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    for (size_t row_index = 0; row_index < states->count; row_index++) {
        selection_state *state = agg_get_state(states, row_index);
        uint64_t inverted_count = htobe64(~rows->occurrence_counts[row_index]);
        sumac_text key = {(const char *)&inverted_count, sizeof inverted_count};
        if (is_preferred_row(state, key, rows->positions[row_index], EXTREMUM_MIN)) {
            store_sort_key(state, key, WORD_NULL, states->heap);
            store_row(state, rows, row_index, states->heap);
        }
    }
}

static void selection_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    sumac_type type = states->call->types[0];
    agg_prefetch_heap(states, offsetof(selection_state, sort_key));
    if (type_is_text(type))
        agg_prefetch_heap(states, offsetof(selection_state, cell.data));
    for (size_t i = 0; i < states->count; i++) {
        const selection_state *state = agg_get_state(states, i);
        pack_varint(out, state->position);
        if (state->position == 0)
            continue;
        pack_text(out, state->sort_key ? owned_string_get_text(&state->sort_key->key) : TEXT_NULL);
        if (type_is_text(type))
            pack_text(out, owned_string_get_text(&state->cell));
        else if (type == TYPE_NUMBER)
            pack_number(out, state->word);
        else
            pack_word(out, (uint64_t)state->word);
    }
}

static void selection_merge(const sumac_agg_states *states, sumac_cursor *in, extremum_kind extremum)
{
    uint64_t position;
    sumac_text cell;
    int64_t word;
    const sumac_vector value = {.type = states->call->types[0], .cells = &cell, .words = &word};
    const sumac_agg_rows candidate = {.args = &value, .positions = &position};
    sumac_arena scratch = {};
    for (size_t i = 0; i < states->count; i++) {
        if ((position = agg_rebase_position(states, unpack_varint(in))) == 0)
            continue;
        sumac_text key = unpack_text(in);
        if (type_is_text(value.type))
            cell = unpack_text(in);
        else
            word = value.type == TYPE_NUMBER ? unpack_number(in, &scratch) : (int64_t)unpack_word(in);
        selection_state *state = agg_get_state(states, i);
        if (!is_preferred_row(state, key, position, extremum))
            continue;
        if (!text_is_null(key))
            store_sort_key(state, key, WORD_NULL, states->heap);
        store_row(state, &candidate, 0, states->heap);
    }
    arena_free(&scratch);
}

static void selection_merge_min(const sumac_agg_states *states, sumac_cursor *in)
{
    selection_merge(states, in, EXTREMUM_MIN);
}

static void selection_merge_max(const sumac_agg_states *states, sumac_cursor *in)
{
    selection_merge(states, in, EXTREMUM_MAX);
}

[[nodiscard]] static bool selection_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                             sumac_error *err)
{
    (void)err;
    for (size_t i = 0; i < states->count; i++) {
        const selection_state *state = agg_get_state(states, i);
        if (type_is_text(states->call->types[0]))
            out->cells[i] = owned_string_get_text(&state->cell);
        else
            out->words[i] = state->position ? state->word : WORD_NULL;
    }
    return true;
}

static const sumac_agg_ops first_ops = {first_update, selection_pack, selection_merge_min,
                                        sizeof(selection_state)};
static const sumac_agg_ops last_ops = {last_update, selection_pack, selection_merge_max,
                                       sizeof(selection_state)};
static const sumac_agg_ops any_value_ops = {any_value_update, selection_pack, selection_merge_min,
                                            sizeof(selection_state)};
static const sumac_agg_ops arg_min_ops = {arg_min_update, selection_pack, selection_merge_min,
                                          sizeof(selection_state)};
static const sumac_agg_ops arg_max_ops = {arg_max_update, selection_pack, selection_merge_min,
                                          sizeof(selection_state)};
static const sumac_agg_ops mode_ops = {mode_update, selection_pack, selection_merge_min,
                                       sizeof(selection_state)};

#define SELECTION(function_name, count, extra_flags, state_ops)                                              \
    {.name = (function_name),                                                                                \
     .arg_count = (count),                                                                                   \
     .uses = {USE_VALUE, USE_ORDERING},                                                                      \
     .result = AGG_RETURNS_ARG_TYPE,                                                                         \
     .flags = AGG_NEEDS_POSITIONS | (extra_flags),                                                           \
     .ops = &(state_ops),                                                                                    \
     .finalize = selection_finalize}

/* clang-format off */
const sumac_agg_function arg_min_max_aggregates[] = {
    SELECTION("first", 1, AGG_ACCEPTS_ORDER, first_ops),
    SELECTION("last", 1, AGG_ACCEPTS_ORDER, last_ops),
    SELECTION("any_value", 1, 0, any_value_ops),
    SELECTION("arbitrary", 1, 0, any_value_ops),
    SELECTION("arg_min", 2, 0, arg_min_ops),
    SELECTION("arg_max", 2, 0, arg_max_ops),
    SELECTION("mode", 1, AGG_ALWAYS_DISTINCT, mode_ops),
    {},
};
/* clang-format on */
