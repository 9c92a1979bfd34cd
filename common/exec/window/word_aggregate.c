/* The two-stack algorithm of window_aggregate.c, with the merge inlined and the whole front in one array. */
#include "common/exec/window/word_aggregate.h"

#include "common/agg/min_max.h"
#include "common/agg/strict_order.h"
#include "common/base/memory.h"

typedef enum : uint8_t { WORD_COUNT, WORD_SUM, WORD_AVG, WORD_MIN, WORD_MAX } word_function;

static const struct {
    const char *name;
    word_function function;
} word_functions[] = {{"count_star", WORD_COUNT}, {"count", WORD_COUNT}, {"sum", WORD_SUM}, {"avg", WORD_AVG},
                      {"mean", WORD_AVG},         {"min", WORD_MIN},     {"max", WORD_MAX}};

typedef struct {
    int64_t word, count; /* `count` is the number of values that are not NULL */
} word_state;

constexpr word_state EMPTY_STATE = {WORD_NULL, 0};

struct sumac_word_aggregator {
    const sumac_window_call *call;
    word_function function;
    bool has_numbers, has_cells; /* of the argument */
    bool has_failed;
    sumac_window_cursor front_cursor, back_cursor;
    sumac_row_range frame;
    uint64_t middle;
    word_state back;
    word_state *suffixes; /* entry i covers the rows from `middle - 1 - i` up to `middle` */
    size_t suffix_capacity, max_suffix_count;
    sumac_arena scratch;
};

static size_t find_function(const sumac_window_call *call)
{
    size_t index = 0;
    while (index < countof(word_functions) &&
           strcmp(word_functions[index].name, call->aggregate.function->name) != 0)
        index++;
    return index;
}

bool word_aggregator_supports_call(const sumac_window_call *call)
{
    size_t index = find_function(call);
    return index < countof(word_functions) && !call->aggregate.is_distinct &&
           !(word_functions[index].function >= WORD_MIN && min_max_keeps_every_text(&call->aggregate));
}

sumac_word_aggregator *word_aggregator_new(const sumac_window_layout *layout, const sumac_window_call *call,
                                           sumac_window_rows *rows)
{
    const sumac_aggregate *aggregate = &call->aggregate;
    if (!word_aggregator_supports_call(call))
        return nullptr;
    sumac_word_aggregator *self = MEM_NEW(sumac_word_aggregator);
    bool has_cells = call->arg_count && type_is_text(aggregate->types[0]);
    *self = (sumac_word_aggregator){.call = call,
                                    .function = word_functions[find_function(call)].function,
                                    .has_numbers = has_cells || aggregate->types[0] == TYPE_NUMBER,
                                    .has_cells = has_cells,
                                    .front_cursor.rows = rows,
                                    .back_cursor.rows = rows,
                                    .back = EMPTY_STATE,
                                    .max_suffix_count = layout->exec->table_budget_bytes / 4 /
                                                        layout->pass->call_count / sizeof(word_state)};
    return self;
}

void word_aggregator_destroy(sumac_word_aggregator **aggregator)
{
    if (!*aggregator)
        return;
    free((*aggregator)->suffixes);
    arena_free(&(*aggregator)->scratch);
    free(*aggregator);
    *aggregator = nullptr;
}

/* Returns the number in a cell that has none attached, because its batch started with NULL. */
static NEVER_INLINE int64_t parse_cell(sumac_word_aggregator *self, sumac_text cell)
{
    sumac_number number = WORD_NULL;
    if (!text_is_null(cell) && (self->has_failed || number_parse(cell, NUMBER_STYLE_UNKNOWN, &number,
                                                                 &self->scratch) != NUMBER_OK)) {
        self->has_failed = true;
        return WORD_NULL;
    }
    return number;
}

ALWAYS_INLINE word_state load_row(sumac_word_aggregator *self, sumac_window_cursor *cursor, uint64_t row,
                                  word_function function)
{
    size_t index = window_cursor_seek(cursor, row);
    if (!window_page_is_selected(cursor->page, index, self->call))
        return EMPTY_STATE;
    if (function == WORD_COUNT && self->call->arg_count == 0)
        return (word_state){WORD_NULL, 1};
    const sumac_vector *values = &cursor->page->columns[self->call->args[0]];
    if (function == WORD_COUNT)
        return (word_state){WORD_NULL, !vector_is_null(values, index)};
    int64_t word = values->words[index];
    if (function >= WORD_MIN && self->has_cells) {
        word = LIKELY(word != WORD_NULL) ? word : parse_cell(self, values->cells[index]);
        if (UNLIKELY(word != WORD_NULL && min_max_has_significant_prefix(values->cells[index])))
            self->has_failed = true;
    }
    if (UNLIKELY(number_get_tag(word) == NUMBER_WIDE && self->has_numbers)) {
        self->has_failed = true;
        return EMPTY_STATE;
    }
    return (word_state){word, word != WORD_NULL};
}

static NEVER_INLINE int64_t merge_numbers(sumac_word_aggregator *self, int64_t a, int64_t b)
{
    if (self->function >= WORD_MIN)
        return number_is_strictly_before(a, b) == (self->function == WORD_MIN) ? a : b;
    sumac_number sum = self->has_failed ? a : number_add(a, b, &self->scratch);
    self->has_failed |= !number_is_narrow(sum);
    return number_is_narrow(sum) ? sum : a;
}

ALWAYS_INLINE word_state merge_states(sumac_word_aggregator *self, word_state a, word_state b,
                                      word_function function)
{
    word_state merged = {a.count ? a.word : b.word, a.count + b.count};
    if (function == WORD_COUNT || UNLIKELY(!a.count || !b.count))
        return merged;
    bool has_same_scale = number_get_tag(a.word ^ b.word) == 0;
    if (function >= WORD_MIN && LIKELY(has_same_scale || !self->has_numbers))
        merged.word = function == WORD_MIN ? MIN(a.word, b.word) : MAX(a.word, b.word);
    else if (function >= WORD_MIN || !has_same_scale ||
             ckd_add(&merged.word, a.word, b.word & ~NUMBER_TAG_MASK))
        merged.word = merge_numbers(self, a.word, b.word);
    return merged;
}

/* Makes the rows from `start` up to `end` the front. */
ALWAYS_INLINE void build_front(sumac_word_aggregator *self, uint64_t start, uint64_t end,
                               word_function function)
{
    if (end - start > self->suffix_capacity)
        MEM_RESERVE(self->suffixes, self->suffix_capacity, end - start);
    word_state suffix = EMPTY_STATE;
    for (size_t i = 0; i < end - start; i++)
        self->suffixes[i] = suffix =
            merge_states(self, suffix, load_row(self, &self->front_cursor, end - 1 - i, function), function);
}

ALWAYS_INLINE bool aggregate_frames(sumac_word_aggregator *self, const sumac_row_range *frames, size_t count,
                                    int64_t *restrict words, int64_t *restrict counts, word_function function)
{
    sumac_row_range frame = self->frame;
    uint64_t middle = self->middle;
    word_state back = self->back;
    for (size_t i = 0; i < count; i++) {
        sumac_row_range next = frames[i];
        if (UNLIKELY(next.start < frame.start || next.end < frame.end || next.start >= frame.end)) {
            frame.end = middle = next.start;
            back = EMPTY_STATE;
        } else if (UNLIKELY(next.start > middle)) {
            if (frame.end - next.start > self->max_suffix_count)
                return false;
            build_front(self, next.start, middle = frame.end, function);
            back = EMPTY_STATE;
        }
        for (frame.start = next.start; frame.end < next.end; frame.end++)
            back =
                merge_states(self, back, load_row(self, &self->back_cursor, frame.end, function), function);
        word_state result = frame.start < middle
                                ? merge_states(self, self->suffixes[middle - 1 - frame.start], back, function)
                                : back;
        words[i] = function == WORD_COUNT ? number_make_narrow(result.count, 0) : result.word;
        if (function == WORD_AVG)
            counts[i] = number_make_narrow(result.count, 0);
    }
    self->frame = frame;
    self->middle = middle;
    self->back = back;
    return !self->has_failed;
}

static void format_numbers(const sumac_number *numbers, size_t count, const sumac_window_results *out)
{
    sumac_buffer digits = {};
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && numbers[i] == numbers[i - 1]) {
            out->cells[i] = out->cells[i - 1];
        } else if (numbers[i] == WORD_NULL) {
            out->cells[i] = TEXT_NULL;
        } else {
            digits.len = 0;
            number_format(numbers[i], &digits);
            out->cells[i] = arena_copy(out->arena, buffer_get_text(&digits));
        }
    }
    buffer_free(&digits);
}

bool word_aggregator_try_evaluate(sumac_word_aggregator *aggregator, const sumac_row_range *frames,
                                  size_t count, const sumac_window_results *out)
{
    int64_t counts[BATCH_ROWS], buffer[BATCH_ROWS], *words = out->words ? out->words : buffer;
    word_function function = aggregator->function;
    bool ok = function == WORD_COUNT ? aggregate_frames(aggregator, frames, count, words, nullptr, WORD_COUNT)
              : function == WORD_SUM ? aggregate_frames(aggregator, frames, count, words, nullptr, WORD_SUM)
              : function == WORD_AVG ? aggregate_frames(aggregator, frames, count, words, counts, WORD_AVG)
              : function == WORD_MIN ? aggregate_frames(aggregator, frames, count, words, nullptr, WORD_MIN)
                                     : aggregate_frames(aggregator, frames, count, words, nullptr, WORD_MAX);
    if (ok && function == WORD_AVG)
        numbers_divide(words, counts, count, words, out->arena);
    if (ok && out->cells)
        format_numbers(words, count, out);
    return ok;
}
