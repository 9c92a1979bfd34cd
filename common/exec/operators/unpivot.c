/*
 * Converts each row to one row for each of `input_columns`. The two `output_columns` receive the column's
 * name and its value. With UNPIVOT_DROPS_NULLS, rows whose value is NULL are not selected.
 */
#include "common/base/memory.h"
#include "common/base/utf8.h"
#include "common/batch/batch.h"
#include "common/exec/operator.h"
#include "common/value/column_parse.h"

/* The cells of one output batch: `column_count` columns of `row_count` selected rows. */
typedef struct {
    size_t first_row, row_count, first_column, column_count;
} cell_range;

typedef struct {
    const sumac_operator_context *context;
    const sumac_operator_batch *input;
    sumac_column *sources;          /* the input columns, converted to the type of the value column */
    sumac_type_hints *source_hints; /* set if the value column has row hints */
    cell_range range;
    sumac_arena input_arena, output_arena;
} unpivot_state;

static sumac_type get_value_type(const sumac_plan *plan, const sumac_operator_plan *spec)
{
    return plan->columns[spec->output_columns[UNPIVOT_VALUE_OUTPUT]].type;
}

static bool is_valid_unpivot(const sumac_plan *plan, const sumac_operator_plan *spec)
{
    if (spec->input_count == 0 || spec->output_count != 2 ||
        plan->columns[spec->output_columns[UNPIVOT_NAME_OUTPUT]].type != TYPE_CELL)
        return false;
    sumac_type type = get_value_type(plan, spec);
    bool is_valid = true;
    for (size_t i = 0; i < spec->input_count; i++)
        is_valid &= type == TYPE_CELL || type == plan->columns[spec->input_columns[i]].type;
    return is_valid;
}

/* Ranks of dates compare only with one another, so if one date column has ranks, all of them get ranks. */
static sumac_type_hints *copy_source_hints(const sumac_plan *plan, const sumac_operator_plan *spec)
{
    const sumac_type_hints *value_hints = &plan->columns[spec->output_columns[UNPIVOT_VALUE_OUTPUT]].hints;
    if (!value_hints->has_row_hints)
        return nullptr;
    sumac_type_hints *hints = MEM_ARRAY(sumac_type_hints, spec->input_count);
    for (size_t i = 0; i < spec->input_count; i++) {
        hints[i] = plan->columns[spec->input_columns[i]].hints;
        if (column_type_is_time(hints[i].type) && type_hints_has_ranked_dates(value_hints) &&
            !type_hints_has_ranked_dates(&hints[i]))
            hints[i].date_evidence = DATES_AMBIGUOUS;
    }
    return hints;
}

static void *create_unpivot(const sumac_operator_context *context)
{
    unpivot_state *self = MEM_NEW(unpivot_state);
    self->context = context;
    self->sources = MEM_ARRAY(sumac_column, context->spec->input_count);
    self->source_hints = copy_source_hints(context->plan, context->spec);
    return self;
}

static void destroy_unpivot(void *state)
{
    unpivot_state *self = state;
    arena_free(&self->input_arena);
    arena_free(&self->output_arena);
    free(self->sources);
    free(self->source_hints);
    free(self);
}

/* Rejects invalid UTF-8 here, where the error can name the input's column. With a WHERE, which may exclude
 * the row, the evaluator rejects it instead. */
static void check_encoding(const unpivot_state *self, size_t column_index)
{
    const sumac_operator_batch *input = self->input;
    for (size_t i = 0; i < input->rows.count; i++) {
        size_t row = selection_get_row(input->rows, i);
        sumac_text cell = input->columns[column_index].vector.cells[row];
        if (utf8_is_valid(cell))
            continue;
        sumac_error cause;
        sumac_fail(&cause, SUMAC_EDATA, "Name the file's encoding, as in --encoding windows-1252.",
                   "column \"%.*s\": \"%.*s\" is not UTF-8",
                   TEXT_ARG(self->context->plan->columns[column_index].name), TEXT_ARG(cell));
        bad_records_add(self->context->bad_records, input, row, &cause);
    }
}

static void set_input(void *state, const sumac_operator_batch *input)
{
    unpivot_state *self = state;
    const sumac_plan *plan = self->context->plan;
    const sumac_operator_plan *spec = self->context->spec;
    self->input = input;
    self->range = (cell_range){};
    arena_reset(&self->input_arena);
    for (size_t i = 0; i < spec->input_count; i++) {
        sumac_column *source = &self->sources[i];
        *source = input->columns[spec->input_columns[i]];
        if (source->needs_utf8_check && type_is_text(source->vector.type) && plan->where == EXPR_NONE &&
            self->context->is_live[spec->output_columns[UNPIVOT_VALUE_OUTPUT]])
            check_encoding(self, spec->input_columns[i]);
        if (source->nulled_cells)
            source->vector.cells = source->nulled_cells;
        if (!type_is_text(source->vector.type))
            source->style = NUMBER_STYLE_POINT;
        if (get_value_type(plan, spec) == TYPE_CELL)
            source->vector = vector_to_cells(source->vector, input->row_count, &plan->input.time_rules.zone,
                                             &self->input_arena);
    }
}

/* Moves to the next whole rows that fit a batch, or to the next part of a row that exceeds one. */
static void advance_range(unpivot_state *self)
{
    cell_range *range = &self->range;
    size_t total_column_count = self->context->spec->input_count;
    range->first_column = (range->first_column + range->column_count) % total_column_count;
    if (range->first_column == 0)
        range->first_row += range->row_count;
    range->column_count = MIN(total_column_count - range->first_column, BATCH_ROWS);
    range->row_count =
        MIN(self->input->rows.count - range->first_row, MAX(BATCH_ROWS / total_column_count, 1));
}

static const uint16_t *repeat_input_rows(unpivot_state *self)
{
    const cell_range range = self->range;
    uint16_t *rows = arena_alloc(&self->output_arena, range.row_count * range.column_count * sizeof *rows),
             *dest = rows;
    for (size_t i = 0; i < range.row_count; i++) {
        uint16_t row = (uint16_t)selection_get_row(self->input->rows, range.first_row + i);
        for (size_t remaining = range.column_count; remaining > 0; remaining--)
            *dest++ = row;
    }
    return rows;
}

static sumac_column build_name_column(unpivot_state *self)
{
    const uint32_t *column_indexes = self->context->spec->input_columns + self->range.first_column;
    size_t width = self->range.column_count;
    sumac_text *names = arena_alloc(&self->output_arena, self->range.row_count * width * sizeof *names);
    for (size_t i = 0; i < width; i++)
        names[i] = self->context->plan->columns[column_indexes[i]].name;
    for (size_t row = 1; row < self->range.row_count; row++)
        memcpy(names + row * width, names, width * sizeof *names);
    return (sumac_column){.vector = {.type = TYPE_CELL, .cells = names}};
}

static const uint8_t *build_row_styles(unpivot_state *self, size_t row_count)
{
    uint8_t *styles = arena_alloc(&self->output_arena, row_count);
    for (size_t row = 0; row < row_count; row++)
        styles[row] = self->sources[self->range.first_column + row % self->range.column_count].style;
    return styles;
}

static const sumac_type_hints *const *build_row_hints(unpivot_state *self, size_t row_count)
{
    const sumac_type_hints **hints =
        arena_alloc(&self->output_arena, row_count * sizeof(const sumac_type_hints *));
    for (size_t row = 0; row < row_count; row++)
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a range that gives rows has a column
        hints[row] = &self->source_hints[self->range.first_column + row % self->range.column_count];
    return hints;
}

/* Copies the items of one source column to every `column_count`-th item of `dest`. */
ALWAYS_INLINE void interleave_items(void *dest, const void *items, size_t item_size,
                                    const uint16_t *input_rows, cell_range range)
{
    for (size_t i = 0; i < range.row_count * range.column_count; i += range.column_count)
        memcpy((char *)dest + i * item_size, (const char *)items + input_rows[i] * item_size, item_size);
}

static sumac_column build_value_column(unpivot_state *self, const uint16_t *input_rows, size_t row_count)
{
    const sumac_column *sources = self->sources + self->range.first_column;
    sumac_type type = sources->vector.type;
    sumac_text *cells =
        type_is_text(type) ? arena_alloc(&self->output_arena, row_count * sizeof *cells) : nullptr;
    int64_t *words = cells ? nullptr : arena_alloc(&self->output_arena, row_count * sizeof *words);
    sumac_column values = {.vector = {.type = type, .cells = cells, .words = words}, .style = sources->style};
    bool has_mixed_styles = false;
    for (size_t i = 0; i < self->range.column_count; i++) {
        if (cells)
            interleave_items(cells + i, sources[i].vector.cells, sizeof *cells, input_rows, self->range);
        else
            interleave_items(words + i, sources[i].vector.words, sizeof *words, input_rows, self->range);
        has_mixed_styles |= sources[i].style != values.style;
        values.needs_utf8_check |= sources[i].needs_utf8_check;
    }
    if (has_mixed_styles)
        values.row_styles = build_row_styles(self, row_count);
    if (self->source_hints)
        values.row_hints = build_row_hints(self, row_count);
    return values;
}

static sumac_selection select_non_null_rows(const sumac_vector *values, size_t row_count, sumac_arena *arena)
{
    uint16_t *rows = arena_alloc(arena, row_count * sizeof *rows);
    size_t selected_count = 0;
    for (size_t row = 0; row < row_count; row++) {
        rows[selected_count] = (uint16_t)row;
        selected_count += !vector_is_null(values, row);
    }
    return (sumac_selection){selected_count < row_count ? rows : nullptr, selected_count};
}

[[nodiscard]] static bool produce_batch(void *state, sumac_operator_batch *output, sumac_error *)
{
    unpivot_state *self = state;
    const sumac_operator_plan *spec = self->context->spec;
    arena_reset(&self->output_arena);
    advance_range(self);
    size_t row_count = output->row_count = self->range.row_count * self->range.column_count;
    if (row_count == 0)
        return true;
    const uint16_t *input_rows = repeat_input_rows(self);
    sumac_column *columns;
    *output = operator_gather_rows(self->context, self->input, input_rows, row_count, &columns,
                                   &self->output_arena);
    if (self->context->is_live[spec->output_columns[UNPIVOT_NAME_OUTPUT]])
        columns[spec->output_columns[UNPIVOT_NAME_OUTPUT]] = build_name_column(self);
    sumac_column *values = &columns[spec->output_columns[UNPIVOT_VALUE_OUTPUT]];
    *values = build_value_column(self, input_rows, row_count);
    /* A later operator would reorder the rows without their names. */
    if (spec == &self->context->plan->operators[self->context->plan->operator_count - 1])
        values->row_names = columns[spec->output_columns[UNPIVOT_NAME_OUTPUT]].vector.cells;
    if (spec->flags & UNPIVOT_DROPS_NULLS)
        output->rows = select_non_null_rows(&values->vector, row_count, &self->output_arena);
    return true;
}

const sumac_operator_ops unpivot_operator = {.is_valid = is_valid_unpivot,
                                             .create = create_unpivot,
                                             .set_input = set_input,
                                             .next_batch = produce_batch,
                                             .destroy = destroy_unpivot,
                                             .nulls_input_tokens = true};
