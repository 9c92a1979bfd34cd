/*
 * Converts each row to one row for each item of its JSON arrays, which advance together; a shorter one gives
 * NULL. `exprs` holds a condition that selects the rows, then two expressions for each of `output_columns`:
 * the array, and the constant dotted path of a member of its items, or NULL for the item itself.
 */
#include "common/base/memory.h"
#include "common/exec/operator.h"
#include "common/expr/padded_text.h"
#include "common/value/json.h"
#include "common/value/order.h"

/* The cells that are read from each item. */
typedef struct {
    sumac_text key; /* TEXT_NULL for the item itself */
    sumac_text *cells;
} item_output;

typedef struct {
    uint32_t column_index;
    const sumac_text *cells; /* of an item_output */
    sumac_text path;         /* the keys that lead from such a cell to the column's */
    bool converts_null_tokens;
} output_column;

constexpr size_t MAX_PREDICTED_MEMBERS = 16;

/* A member of the last object. Items usually repeat their keys, which are then matched without parsing. */
typedef struct {
    char literal[SUMAC_PADDING]; /* from the end of the previous value, or the brace, up to this value */
    size_t literal_len;
    sumac_text *cells; /* NULL if it is not projected */
} predicted_member;

typedef struct {
    sumac_expr expr;
    const sumac_text *arrays; /* one for each selected input row */
    sumac_json_iterator items;
    item_output *outputs;
    size_t output_count;
    bool has_keys, has_whole_items;
    predicted_member members[MAX_PREDICTED_MEMBERS];
    size_t member_count;
} list_state;

typedef struct {
    const sumac_operator_context *context;
    sumac_evaluator *eval;
    list_state *lists;
    size_t list_count;
    output_column *columns;
    size_t column_count;
    const sumac_operator_batch *input;
    sumac_selection rows;
    size_t row_index; /* in `rows`: the row that the iterators read */
    sumac_arena arena, output_arena;
} unnest_state;

static bool is_valid_unnest(const sumac_plan *plan, const sumac_operator_plan *spec)
{
    if (spec->output_count == 0 || spec->expr_count != 1 + 2 * spec->output_count ||
        expr_pool_get_type(plan->exprs, spec->exprs[0]) != TYPE_BOOL)
        return false;
    bool is_valid = true;
    for (size_t i = 0; i < spec->output_count; i++) {
        sumac_vector key;
        is_valid &= plan->columns[spec->output_columns[i]].type == TYPE_CELL &&
                    type_is_text(expr_pool_get_type(plan->exprs, spec->exprs[1 + 2 * i])) &&
                    expr_pool_get_constant(plan->exprs, spec->exprs[2 + 2 * i], &key) &&
                    type_is_text(key.type);
    }
    return is_valid;
}

/* Returns the first key of the dotted `*path`, and removes it. */
static sumac_text pop_key(sumac_text *path)
{
    const char *end = path->data + path->len, *dot = memchr(path->data, '.', path->len);
    sumac_text key = dot ? text_from_range(path->data, dot) : *path;
    *path = text_from_range(dot ? dot + 1 : end, end);
    return key;
}

static const sumac_text *find_or_add_output(list_state *list, sumac_text key, sumac_arena *arena)
{
    for (size_t i = 0; i < list->output_count; i++)
        if (text_is_null(key) == text_is_null(list->outputs[i].key) && text_equal(key, list->outputs[i].key))
            return list->outputs[i].cells;
    sumac_text *cells = ARENA_ARRAY(arena, sumac_text, BATCH_ROWS);
    *ARENA_PUSH(arena, list->outputs, list->output_count) = (item_output){key, cells};
    list->has_whole_items |= text_is_null(key);
    list->has_keys |= !text_is_null(key);
    return cells;
}

static void *create_unnest(const sumac_operator_context *context)
{
    const sumac_plan *plan = context->plan;
    const sumac_operator_plan *spec = context->spec;
    unnest_state *self = MEM_NEW(unnest_state);
    self->context = context;
    self->eval = evaluator_new(plan->exprs, !plan->input.no_default_null_tokens);
    uint8_t *uses = ARENA_ARRAY(&self->arena, uint8_t, plan->column_count);
    operators_collect_uses(plan, 0, uses);
    for (size_t i = 0; i < spec->output_count; i++) {
        size_t list_index = 0;
        while (list_index < self->list_count && self->lists[list_index].expr != spec->exprs[1 + 2 * i])
            list_index++;
        if (list_index == self->list_count)
            ARENA_PUSH(&self->arena, self->lists, self->list_count)->expr = spec->exprs[1 + 2 * i];
        uint32_t index = spec->output_columns[i];
        const sumac_plan_column *column = &plan->columns[index];
        sumac_vector constant;
        if ((!context->is_live[index] && !column->is_unconfirmed) ||
            !expr_pool_get_constant(plan->exprs, spec->exprs[2 + 2 * i], &constant))
            continue;
        sumac_text path = constant.cells[0], key = pop_key(&path);
        bool has_null_tokens =
            column->hints.type && !column->hints.has_text && !plan->input.no_default_null_tokens;
        *ARENA_PUSH(&self->arena, self->columns, self->column_count) =
            (output_column){index, find_or_add_output(&self->lists[list_index], key, &self->arena), path,
                            has_null_tokens && uses[index] & (1 << USE_VALUE | 1 << USE_ORDERING)};
    }
    return self;
}

static void destroy_unnest(void *state)
{
    unnest_state *self = state;
    evaluator_destroy(&self->eval);
    arena_free(&self->arena);
    arena_free(&self->output_arena);
    free(self);
}

static void start_row(unnest_state *self, size_t row_index)
{
    self->row_index = row_index;
    for (size_t i = 0; i < self->list_count && row_index < self->rows.count; i++)
        self->lists[i].items = json_make_iterator(self->lists[i].arrays[row_index], '[');
}

static void set_input(void *state, const sumac_operator_batch *input)
{
    unnest_state *self = state;
    self->input = input;
    evaluator_begin_batch(self->eval, input->columns);
    self->rows = input->rows.count
                     ? evaluator_filter_rows(self->eval, self->context->spec->exprs[0], input->rows)
                     : input->rows;
    for (size_t i = 0; i < self->list_count && self->rows.count; i++)
        self->lists[i].arrays = evaluator_compute_vector(self->eval, self->lists[i].expr, self->rows).cells;
    bad_records_add_rejected(self->context->bad_records, input, self->eval);
    start_row(self, 0);
}

/* Stores the projected members of the object at `start`. Returns its end, or NULL if it is malformed. */
static NEVER_INLINE const char *read_object(list_state *list, const char *start, size_t row,
                                            sumac_arena *arena)
{
    sumac_json_iterator members = json_make_iterator(text_from_range(start, list->items.end), '{');
    list->member_count = 0;
    for (size_t index = 0;; index++) {
        const char *literal = members.cursor;
        sumac_text key, value, *cells = nullptr;
        if (!json_next_member(&members, &key, &value))
            return json_finish_iteration(&members, '}');
        key = json_value_to_cell(key, arena);
        for (const item_output *output = list->outputs; output < list->outputs + list->output_count; output++)
            cells = !text_is_null(output->key) && text_equal(key, output->key) ? output->cells : cells;
        if (cells)
            cells[row] = json_value_to_cell(value, arena);
        size_t literal_len = (size_t)(value.data - literal);
        if (index == list->member_count && index < MAX_PREDICTED_MEMBERS && literal_len <= SUMAC_PADDING) {
            predicted_member *member = &list->members[list->member_count++];
            *member = (predicted_member){.literal_len = literal_len, .cells = cells};
            memcpy(member->literal, literal, literal_len);
        }
    }
}

/* Like read_object, but returns NULL unless the object has the predicted members. */
ALWAYS_INLINE const char *read_predicted_object(const list_state *list, const char *cursor, size_t row,
                                                sumac_arena *arena)
{
    const char *end = list->items.end;
    for (const predicted_member *member = list->members; member < list->members + list->member_count;
         member++) {
        if (UNLIKELY(!padded_text_matches(cursor, (size_t)(end - cursor) > member->literal_len,
                                          (sumac_text){member->literal, member->literal_len})))
            return nullptr;
        const char *start = cursor + member->literal_len;
        sumac_text cell;
        uint64_t non_digits = digits_flag_invalid(digits_load(start));
        const char *digits_end = start + (non_digits ? __builtin_ctzll(non_digits) / 8 : 0);
        if (*start == '"' && (cursor = find_any_byte(start + 1, end, '"', '\\', '\\')) < end &&
            *cursor == '"') {
            cell = text_from_range(start + 1, cursor++);
        } else if (digits_end > start && digits_end < end && (*digits_end == ',' || *digits_end == '}')) {
            cell = text_from_range(start, cursor = digits_end);
        } else if ((cursor = json_skip_value(start, end))) {
            cell = member->cells ? json_value_to_cell(text_from_range(start, cursor), arena) : TEXT_NULL;
        } else {
            return nullptr;
        }
        if (member->cells)
            member->cells[row] = cell;
    }
    return cursor < end && *cursor == '}' ? cursor + 1 : nullptr;
}

/* Stores the next item of `list` in `row` of its outputs. Stores NULL and returns false if there is none. */
ALWAYS_INLINE bool read_item(list_state *list, size_t row, sumac_arena *arena)
{
    for (size_t i = 0; i < list->output_count; i++)
        list->outputs[i].cells[row] = TEXT_NULL;
    const char *start = json_begin_element(&list->items);
    if (!start)
        return false;
    bool has_members = list->has_keys && *start == '{';
    const char *end = has_members ? read_predicted_object(list, start, row, arena)
                                  : json_skip_value(start, list->items.end);
    if (UNLIKELY(!end && has_members))
        end = read_object(list, start, row, arena);
    if (!end)
        return false;
    list->items = (sumac_json_iterator){end, list->items.end, ','};
    for (size_t i = 0; list->has_whole_items && i < list->output_count; i++)
        if (text_is_null(list->outputs[i].key))
            list->outputs[i].cells[row] = json_value_to_cell(text_from_range(start, end), arena);
    return true;
}

/* Rejects the current row unless `list` was read to its end, or is NULL. */
static void check_list_end(const unnest_state *self, const list_state *list)
{
    const char *end = json_finish_iteration(&list->items, ']');
    sumac_text text = list->arrays[self->row_index];
    if (LIKELY(end && json_skip_space(end, list->items.end) == list->items.end) || !text.len ||
        (!self->context->plan->input.no_default_null_tokens && cell_is_null_token(text)))
        return;
    sumac_error cause;
    sumac_fail(&cause, SUMAC_EDATA,
               "unnest needs a JSON array, such as [1, 2]. Leave other rows out with a condition, or with "
               "--skip-bad.",
               "unnest: \"%.*s\" is not a list", TEXT_ARG(text));
    bad_records_add(self->context->bad_records, self->input, selection_get_row(self->rows, self->row_index),
                    &cause);
}

static const sumac_text *extract_members(const output_column *output, size_t row_count, sumac_arena *arena)
{
    sumac_text *cells = arena_alloc(arena, row_count * sizeof *cells);
    for (size_t row = 0; row < row_count; row++) {
        sumac_text value = output->cells[row];
        for (sumac_text path = output->path; path.len;)
            value = json_find_member(value, pop_key(&path), arena);
        cells[row] = json_value_to_cell(value, arena);
    }
    return cells;
}

static sumac_column make_column(unnest_state *self, const output_column *output, size_t row_count)
{
    const sumac_plan *plan = self->context->plan;
    const sumac_plan_column *spec = &plan->columns[output->column_index];
    const sumac_text *cells =
        output->path.len ? extract_members(output, row_count, &self->output_arena) : output->cells;
    sumac_column column = {.vector = {.type = TYPE_CELL, .cells = cells},
                           .style = spec->hints.style_mask ? type_hints_get_style(spec->hints)
                                                           : plan->input.decimal_style};
    bool *is_present = &self->context->stats->columns[output->column_index].is_present;
    for (size_t row = 0; spec->is_unconfirmed && !*is_present && row < row_count; row++)
        *is_present = !text_is_null(cells[row]);
    if (output->converts_null_tokens) {
        sumac_text *nulled_cells = arena_alloc(&self->output_arena, row_count * sizeof *nulled_cells);
        for (size_t row = 0; row < row_count; row++)
            nulled_cells[row] = cell_is_null_token(cells[row]) ? TEXT_NULL : cells[row];
        column.nulled_cells = nulled_cells;
    }
    return column;
}

[[nodiscard]] static bool produce_batch(void *state, sumac_operator_batch *output, sumac_error *)
{
    unnest_state *self = state;
    arena_reset(&self->output_arena);
    uint16_t *input_rows = arena_alloc(&self->output_arena, BATCH_ROWS * sizeof *input_rows);
    size_t row_count = 0;
    while (row_count < BATCH_ROWS && self->row_index < self->rows.count) {
        bool has_item = false;
        for (size_t i = 0; i < self->list_count; i++)
            has_item |= read_item(&self->lists[i], row_count, &self->output_arena);
        if (has_item) {
            input_rows[row_count++] = (uint16_t)selection_get_row(self->rows, self->row_index);
            continue;
        }
        for (size_t i = 0; i < self->list_count; i++)
            check_list_end(self, &self->lists[i]);
        start_row(self, self->row_index + 1);
    }
    output->row_count = row_count;
    if (row_count == 0)
        return true;
    sumac_column *columns;
    *output = operator_gather_rows(self->context, self->input, input_rows, row_count, &columns,
                                   &self->output_arena);
    for (size_t i = 0; i < self->column_count; i++)
        columns[self->columns[i].column_index] = make_column(self, &self->columns[i], row_count);
    return true;
}

const sumac_operator_ops unnest_operator = {.is_valid = is_valid_unnest,
                                            .create = create_unnest,
                                            .set_input = set_input,
                                            .next_batch = produce_batch,
                                            .destroy = destroy_unnest};
