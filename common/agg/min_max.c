/*
 * min and max. A state has two extremums: one of the numbers that print in canonical form, which have a fast
 * path, and one of all values that print as written.
 */
#include "common/agg/min_max.h"

#include "common/agg/owned_string.h"
#include "common/agg/strict_order.h"
#include "common/agg/sum64.h"
#include "common/value/text_precheck.h"

typedef struct {
    sumac_cell_kind kind;
    int64_t word; /* the rank or the time */
    sumac_owned_string text;
} written_value;

typedef struct {
    int64_t encoded_word; /* the extremum XOR WORD_NULL, so that zero means NULL */
    written_value *written;
} min_max_state;

typedef enum : uint8_t { EXTREMUM_MIN, EXTREMUM_MAX } extremum_kind;

static int64_t get_word(const min_max_state *state)
{
    return state->encoded_word ^ WORD_NULL;
}

static bool can_hold_numbers(sumac_type type)
{
    return type == TYPE_NUMBER || type_is_text(type);
}

ALWAYS_INLINE int64_t select_extremum(int64_t a, int64_t b, extremum_kind extremum)
{
    return extremum == EXTREMUM_MIN ? MIN(a, b) : MAX(a, b);
}

static void update_with_word(min_max_state *state, int64_t word, extremum_kind extremum)
{
    if (word != WORD_NULL)
        state->encoded_word =
            (state->encoded_word ? select_extremum(get_word(state), word, extremum) : word) ^ WORD_NULL;
}

/*
 * Returns true if `a` and `b` are narrow and have the same scale, so that their words compare like their
 * values.
 */
static inline bool is_word_comparable(sumac_number a, sumac_number b)
{
    return number_get_tag(a ^ b) == 0 && number_is_narrow(b);
}

static NEVER_INLINE void update_with_number(min_max_state *state, sumac_number number, extremum_kind extremum,
                                            sumac_arena *heap)
{
    sumac_number current = get_word(state);
    if (number != WORD_NULL &&
        (current == WORD_NULL || (extremum == EXTREMUM_MIN ? number_is_strictly_before(number, current)
                                                           : number_is_strictly_before(current, number))))
        state->encoded_word = (number_is_narrow(number) ? number : number_copy(number, heap)) ^ WORD_NULL;
}

static sumac_sort_value get_sort_value(const written_value *written)
{
    return (sumac_sort_value){
        .kind = written->kind, .word = written->word, .text = owned_string_get_text(&written->text)};
}

static bool is_more_extreme(const sumac_sort_value *candidate, const sumac_sort_value *current,
                            extremum_kind extremum)
{
    int order = candidate->kind == CELL_TEXT && current->kind == CELL_TEXT
                    ? 0
                    : sort_value_compare(candidate, current);
    if (order == 0)
        order = text_compare(candidate->text, current->text);
    return extremum == EXTREMUM_MIN ? order < 0 : order > 0;
}

static void update_with_written(const sumac_agg_states *states, min_max_state *state,
                                sumac_sort_value candidate, extremum_kind extremum)
{
    if (state->written) {
        sumac_sort_value current = get_sort_value(state->written);
        if (!is_more_extreme(&candidate, &current, extremum))
            return;
    } else {
        state->written = ARENA_NEW(states->heap, written_value);
    }
    state->written->kind = candidate.kind;
    state->written->word =
        candidate.kind == CELL_NUMBER ? number_copy(candidate.word, states->heap) : candidate.word;
    owned_string_set_text(&state->written->text, candidate.text, states->heap);
}

static inline void update_with_ranked_cell(const sumac_agg_states *states, min_max_state *state,
                                           sumac_text cell, sumac_number rank, extremum_kind extremum)
{
    const written_value *current = state->written;
    if (!current || current->kind != CELL_NUMBER || !is_word_comparable(current->word, rank) ||
        select_extremum(current->word, rank, extremum) == rank)
        update_with_written(states, state,
                            (sumac_sort_value){.kind = CELL_NUMBER, .word = rank, .text = cell}, extremum);
}

/*
 * Updates the states at `row_indexes` with their non-numeric cells. Classifying one cell at a time is slow,
 * so times are parsed as a batch and ordinary text is recognized by a pre-check.
 */
static void update_with_cells(const sumac_agg_states *states, const sumac_text *cells,
                              const uint16_t *row_indexes, size_t count, extremum_kind extremum)
{
    if (count == 0)
        return;
    sumac_arena scratch = {};
    sumac_time times[BATCH_ROWS];
    cells_classify_times(
        count < states->count ? gather_items(cells, sizeof *cells, row_indexes, count, &scratch) : cells,
        count, states->rules, times);
    for (size_t step = 0; step < count; step++) {
        /* Times usually ascend and every new extremum is copied, so max scans in reverse. */
        size_t i = extremum == EXTREMUM_MIN ? step : count - 1 - step;
        const written_value *current =
            ((const min_max_state *)agg_get_state(states, row_indexes[i]))->written;
        if (current && current->kind == CELL_TIME && times[i] != WORD_NULL &&
            select_extremum(current->word, times[i], extremum) != times[i])
            continue;
        sumac_sort_value candidate = {.kind = times[i] == WORD_NULL ? CELL_TEXT : CELL_TIME,
                                      .word = times[i],
                                      .text = cells[row_indexes[i]]};
        if (times[i] == WORD_NULL && !cell_is_definitely_text(candidate.text, states->rules))
            candidate = cell_classify(candidate.text, NUMBER_STYLE_UNKNOWN, states->rules, &scratch);
        min_max_state *state = agg_get_state(states, row_indexes[i]);
        if (candidate.kind == CELL_NUMBER && !min_max_has_significant_prefix(candidate.text) &&
            !min_max_keeps_every_text(states->call))
            update_with_number(state, candidate.word, extremum, states->heap);
        else
            update_with_written(states, state, candidate, extremum);
    }
    arena_free(&scratch);
}

/*
 * Returns true if `cell` is text that cannot replace the current extremum. This skips most cells of a text
 * column, usually after comparing eight bytes.
 */
ALWAYS_INLINE bool can_skip_text(const min_max_state *state, sumac_text cell, extremum_kind extremum,
                                 const sumac_time_rules *rules)
{
    if (!state->written || state->written->kind != CELL_TEXT || !cell_is_definitely_text(cell, rules))
        return false;
    sumac_text current = owned_string_get_text(&state->written->text);
    uint64_t cell_prefix = text_load_word(cell, 0), current_prefix = text_load_word(current, 0);
    int order = cell_prefix != current_prefix
                    ? (cell_prefix > current_prefix) - (cell_prefix < current_prefix)
                    : text_compare(cell, current);
    return extremum == EXTREMUM_MIN ? order >= 0 : order <= 0;
}

/*
 * The fast path, for a number that compares with its state's as a word, and that no + or 0 and digit precedes
 * in `cells`. Updates the states from index `i` on, and returns the index of the first row that is not such a
 * number.
 */
ALWAYS_INLINE size_t update_with_ordinary_numbers(const sumac_agg_states *batch, const int64_t *words,
                                                  const sumac_text *cells, size_t i, extremum_kind extremum)
{
    for (; i < batch->count; i++) {
        min_max_state *state = agg_get_state(batch, i);
        uint16_t prefix = 0;
        if (cells)
            memcpy(&prefix, cells[i].data, sizeof prefix);
        if (UNLIKELY(!is_word_comparable(get_word(state), words[i])) ||
            UNLIKELY((prefix & 0xf0ff) == 0x3030) || UNLIKELY((uint8_t)prefix == '+'))
            break;
        state->encoded_word = select_extremum(get_word(state), words[i], extremum) ^ WORD_NULL;
    }
    return i;
}

/* Returns the first index from `i` whose number may replace or tie its state's. This reads no text. */
ALWAYS_INLINE size_t skip_losing_numbers(const sumac_agg_states *batch, const int64_t *words, size_t i,
                                         extremum_kind extremum)
{
    for (; i < batch->count; i++) {
        sumac_number current = get_word(agg_get_state(batch, i));
        if (UNLIKELY(extremum == EXTREMUM_MIN ? words[i] <= current : words[i] >= current) ||
            UNLIKELY(!is_word_comparable(current, words[i])))
            break;
    }
    return i;
}

ALWAYS_INLINE void min_max_update(const sumac_agg_states *states, const sumac_vector *values,
                                  extremum_kind extremum)
{
    const sumac_agg_states batch = *states;
    const int64_t *words = values->words;
    if (!can_hold_numbers(values->type)) {
        for (size_t i = 0; i < batch.count; i++)
            update_with_word(agg_get_state(&batch, i), words[i], extremum);
        return;
    }
    if (type_is_text(values->type) && batch.count > 0 && (!words || words[0] == WORD_NULL))
        agg_prefetch_heap(states, offsetof(min_max_state, written));
    uint16_t slow_rows[BATCH_ROWS];
    size_t slow_row_count = 0;
    const sumac_text *cells = type_is_text(values->type) ? values->cells : nullptr;
    bool keeps_text = min_max_keeps_every_text(batch.call);
    bool may_skip = cells && words && !keeps_text && batch.call->hints[0].type == COLUMN_TYPE_NUMBER;
    for (size_t i = 0, stop_count = 0; i < batch.count; i++) {
        /* Each stop is a branch misprediction, so skipping pays only while they are rare. */
        if (may_skip && stop_count++ <= 2 + i / 64)
            i = skip_losing_numbers(&batch, words, i, extremum);
        else if (words && !keeps_text)
            i = cells ? update_with_ordinary_numbers(&batch, words, cells, i, extremum)
                      : update_with_ordinary_numbers(&batch, words, nullptr, i, extremum);
        if (i == batch.count)
            break;
        min_max_state *state = agg_get_state(&batch, i);
        sumac_number number = words ? words[i] : WORD_NULL;
        if (number != WORD_NULL && cells && UNLIKELY(keeps_text | min_max_has_significant_prefix(cells[i])))
            update_with_ranked_cell(states, state, cells[i], number, extremum);
        else if (LIKELY(is_word_comparable(get_word(state), number)))
            state->encoded_word = select_extremum(get_word(state), number, extremum) ^ WORD_NULL;
        else if (number != WORD_NULL)
            update_with_number(state, number, extremum, batch.heap);
        else if (type_is_text(values->type) && !text_is_null(values->cells[i]) &&
                 !can_skip_text(state, values->cells[i], extremum, batch.rules))
            slow_rows[slow_row_count++] = (uint16_t)i;
    }
    update_with_cells(states, values->cells, slow_rows, slow_row_count, extremum);
}

static void min_max_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    sumac_type type = states->call->types[0];
    agg_prefetch_heap(states, offsetof(min_max_state, written));
    for (size_t i = 0; i < states->count; i++) {
        const min_max_state *state = agg_get_state(states, i);
        if (can_hold_numbers(type))
            pack_number(out, get_word(state));
        else
            pack_word(out, (uint64_t)get_word(state));
        if (type_is_text(type))
            pack_text(out, state->written ? owned_string_get_text(&state->written->text) : TEXT_NULL);
        if (state->written)
            pack_number(out, state->written->kind == CELL_NUMBER ? state->written->word : WORD_NULL);
    }
}

static void min_max_merge(const sumac_agg_states *states, sumac_cursor *in, extremum_kind extremum)
{
    sumac_type type = states->call->types[0];
    sumac_arena scratch = {};
    for (size_t i = 0; i < states->count; i++) {
        min_max_state *state = agg_get_state(states, i);
        if (can_hold_numbers(type))
            update_with_number(state, unpack_number_inline(in, &scratch), extremum, states->heap);
        else
            update_with_word(state, (int64_t)unpack_word(in), extremum);
        sumac_text text = type_is_text(type) ? unpack_text(in) : TEXT_NULL;
        if (text_is_null(text))
            continue;
        sumac_sort_value value = {.kind = CELL_NUMBER, .word = unpack_number(in, &scratch), .text = text};
        if (value.word == WORD_NULL)
            value = cell_classify(text, NUMBER_STYLE_UNKNOWN, states->rules, &scratch);
        update_with_written(states, state, value, extremum);
    }
    arena_free(&scratch);
}

/* Returns true if `written` is a number that has no unit and no significant prefix, in either number style.
 */
static bool is_ordinary_number(const written_value *written, sumac_arena *arena)
{
    sumac_text text = owned_string_get_text(&written->text);
    for (sumac_number_style style = NUMBER_STYLE_POINT;
         written->kind == CELL_NUMBER && style <= NUMBER_STYLE_COMMA; style++) {
        sumac_number number;
        if (number_parse(text, style, &number, arena) == NUMBER_OK &&
            number_compare(number, written->word) == 0)
            return !min_max_has_significant_prefix(text);
    }
    return false;
}

static bool min_max_finalize(const sumac_agg_states *states, sumac_agg_results *out, extremum_kind extremum)
{
    sumac_buffer digits = {};
    for (size_t i = 0; i < states->count; i++) {
        const min_max_state *state = agg_get_state(states, i);
        if (!type_is_text(states->call->types[0])) {
            out->words[i] = get_word(state);
            continue;
        }
        const written_value *written = state->written;
        sumac_sort_value plain = {.kind = CELL_NUMBER, .word = get_word(state), .text = TEXT_NULL};
        if (written && states->call->hints[0].has_row_hints && is_ordinary_number(written, out->arena)) {
            plain.word = written->word;
            written = nullptr;
        }
        if (plain.word != WORD_NULL) {
            digits.len = 0;
            number_format(plain.word, &digits);
            plain.text = arena_copy(out->arena, buffer_get_text(&digits));
        }
        out->cells[i] = plain.text;
        if (!written)
            continue;
        sumac_sort_value value = get_sort_value(written);
        if (plain.word != WORD_NULL && value.kind != CELL_NUMBER &&
            !(states->call->function->flags & AGG_INTERNAL))
            out->diagnostics |= AGG_MIXED_KINDS;
        if (plain.word == WORD_NULL || is_more_extreme(&value, &plain, extremum))
            out->cells[i] = value.text;
    }
    buffer_free(&digits);
    return true;
}

static void min_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    min_max_update(states, rows->args, EXTREMUM_MIN);
}

static void max_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    min_max_update(states, rows->args, EXTREMUM_MAX);
}

static void min_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    min_max_merge(states, in, EXTREMUM_MIN);
}

static void max_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    min_max_merge(states, in, EXTREMUM_MAX);
}

[[nodiscard]] static bool min_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                       sumac_error *err)
{
    (void)err;
    return min_max_finalize(states, out, EXTREMUM_MIN);
}

[[nodiscard]] static bool max_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                       sumac_error *err)
{
    (void)err;
    return min_max_finalize(states, out, EXTREMUM_MAX);
}

static const sumac_agg_ops min_ops = {min_update, min_max_pack, min_merge, sizeof(min_max_state)};
static const sumac_agg_ops max_ops = {max_update, min_max_pack, max_merge, sizeof(min_max_state)};

/* clang-format off */
const sumac_agg_function min_max_aggregates[] = {
    {.name = "min", .arg_count = 1, .uses = {USE_ORDERING}, .result = AGG_RETURNS_ARG_TYPE,
     .ops = &min_ops, .finalize = min_finalize},
    {.name = "max", .arg_count = 1, .uses = {USE_ORDERING}, .result = AGG_RETURNS_ARG_TYPE,
     .ops = &max_ops, .finalize = max_finalize},
    {.name = "profile_min", .arg_count = 1, .uses = {USE_ORDERING}, .result = AGG_RETURNS_ARG_TYPE,
     .flags = AGG_INTERNAL, .ops = &min_ops, .finalize = min_finalize},
    {.name = "profile_max", .arg_count = 1, .uses = {USE_ORDERING}, .result = AGG_RETURNS_ARG_TYPE,
     .flags = AGG_INTERNAL, .ops = &max_ops, .finalize = max_finalize},
    {},
};
/* clang-format on */
