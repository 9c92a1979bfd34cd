#include "common/expr/convert.h"

#include "common/base/utf8.h"
#include "common/value/column_parse.h"
#include "common/value/order.h"

const int64_t *gather_words(const int64_t *items, const uint16_t *indexes, size_t count, sumac_arena *arena)
{
    return items && indexes ? gather_items(items, sizeof *items, indexes, count, arena) : items;
}

const sumac_text *gather_cells(const sumac_text *items, const uint16_t *indexes, size_t count,
                               sumac_arena *arena)
{
    return items && indexes ? gather_items(items, sizeof *items, indexes, count, arena) : items;
}

/* The cells of a call's rows, with what is needed to parse them. */
typedef struct {
    const sumac_column *column;
    const sumac_type_hints *hints;
} cell_source;

static sumac_number_style get_row_style(const sumac_call *call, const sumac_column *column, size_t i)
{
    return column->row_styles
               ? (sumac_number_style)column->row_styles[selection_get_row(call->scope->rows, i)]
               : column->style;
}

static const sumac_type_hints *get_row_hints(const sumac_call *call, cell_source source, size_t i)
{
    return source.column->row_hints ? source.column->row_hints[selection_get_row(call->scope->rows, i)]
                                    : source.hints;
}

const sumac_expr_node *expr_find_source_column(const sumac_expr_pool *exprs, const sumac_expr_node *node)
{
    while (node && node->kind == EXPR_NODE_CALL) {
        const sumac_expr_node *source = nullptr;
        for (size_t i = node->arg_count; i-- > 0;) {
            const sumac_expr_node *arg = expr_pool_get_node(exprs, node->args[i]);
            if (arg->is_constant && arg->text.len && arg->text.data[arg->text.len - 1] == '.')
                return nullptr;
            if (!arg->is_constant && type_is_text(arg->type))
                source = arg;
        }
        node = source;
    }
    return node;
}

static bool check_encoding(const sumac_call *call, size_t i, sumac_text cell)
{
    bool is_valid = utf8_is_valid(cell);
    if (!is_valid)
        call_reject_row(call, i, cell, "is not UTF-8",
                        "Name the file's encoding, as in --encoding windows-1252.");
    return is_valid;
}

/*
 * Rejects the rows whose cells failed to parse (slow path). `rows` maps each index in `words` to its cell in
 * `column`.
 */
static void reject_unparsed_cells(const sumac_call *call, cell_source source, sumac_selection rows,
                                  const int64_t *words, bool is_lenient)
{
    const sumac_column *column = source.column;
    for (size_t i = 0; i < call->count; i++) {
        if (words[i] != WORD_NULL)
            continue;
        sumac_text cell = column->vector.cells[selection_get_row(rows, i)];
        if (text_is_null(cell) || (call->has_null_tokens && cell_is_null_token(cell)))
            continue;
        if (column->needs_utf8_check && !check_encoding(call, i, cell))
            continue;
        const sumac_type_hints *hints = get_row_hints(call, source, i);
        if (call->node->type == TYPE_NUMBER)
            call_reject_number(call, i, cell, get_row_style(call, column, i), hints, is_lenient);
        else if (call->node->type == TYPE_TIME)
            call_reject_time(call, i, cell, hints, is_lenient);
        else if (!is_lenient)
            call_reject_row(call, i, cell, "is neither true nor false", "Use it in a comparison.");
    }
}

static int64_t parse_boolean(sumac_text cell)
{
    static const char *const literals[] = {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"};
    if (text_is_null(cell))
        return WORD_NULL;
    if (text_equal(cell, TEXT("true")) || text_equal(cell, TEXT("false")))
        return cell.len == strlen("true");
    for (size_t i = 0; i < countof(literals); i++)
        if (text_equal_nocase(text_trim(cell), text_from_string(literals[i])))
            return (int64_t)(i % 2);
    return WORD_NULL;
}

static size_t parse_booleans(const sumac_text *cells, size_t count, int64_t *results)
{
    size_t failure_count = 0;
    for (size_t i = 0; i < count; i++) {
        results[i] = parse_boolean(cells[i]);
        failure_count += results[i] == WORD_NULL && !text_is_null(cells[i]);
    }
    return failure_count;
}

/* Returns the number of cells that failed to parse. Cells that are read for ordering yield their ranks. */
static size_t parse_cell_run(const sumac_call *call, const sumac_text *cells, size_t count,
                             sumac_number_style style, const sumac_type_hints *hints, int64_t *words)
{
    if (call->node->type == TYPE_BOOL)
        return parse_booleans(cells, count, words);
    if (call->node->type == TYPE_NUMBER)
        return column_parse_numbers(cells, count, style, hints, words, call->arena);
    if (call->node->type != TYPE_TIME)
        return column_parse_ranks(cells, count, style, hints, words, call->arena);
    sumac_time_rules rules = type_hints_get_time_rules(hints, call->rules);
    return time_parse_cells(cells, count, &rules, words);
}

static size_t parse_cells(const sumac_call *call, cell_source source, const sumac_text *cells, int64_t *words)
{
    const sumac_column *column = source.column;
    size_t failure_count = 0;
    for (size_t start = 0, end = column->row_styles || column->row_hints ? 0 : call->count;
         start < call->count; start = end) {
        sumac_number_style style = get_row_style(call, column, start);
        const sumac_type_hints *hints = get_row_hints(call, source, start);
        while (end < call->count && get_row_style(call, column, end) == style &&
               get_row_hints(call, source, end) == hints)
            end++;
        failure_count += parse_cell_run(call, cells + start, end - start, style, hints, words + start);
    }
    return failure_count;
}

/* Returns the input column that the call's text argument is cut from, or nullptr. */
static const sumac_column *find_source_values(const sumac_call *call)
{
    const sumac_expr_node *source = expr_find_source_column(call->exprs, call->node);
    return source && source->kind == EXPR_NODE_COLUMN ? call_get_column(call, source) : nullptr;
}

sumac_number_style call_get_source_style(const sumac_call *call, size_t i)
{
    const sumac_column *source = find_source_values(call);
    return source ? get_row_style(call, source, i) : NUMBER_STYLE_UNKNOWN;
}

void call_parse_texts(const sumac_call *call, const sumac_text *cells, bool is_lenient)
{
    sumac_column column = {.vector = {.type = TYPE_TEXT, .cells = cells}};
    const sumac_column *source_values = find_source_values(call);
    if (source_values) {
        column.style = source_values->style;
        column.row_styles = source_values->row_styles;
    }
    sumac_type_hints hints = expr_pool_get_hints(call->exprs, call->node->args[0]);
    cell_source source = {&column, &hints};
    if (parse_cells(call, source, cells, call->words))
        reject_unparsed_cells(call, source, (sumac_selection){.count = call->count}, call->words, is_lenient);
}

/* `cells` contains the column's cells for the call's rows, or is NULL if they have not been gathered. */
static const int64_t *read_column_words(const sumac_call *call, cell_source source, const sumac_text *cells,
                                        size_t *failure_count)
{
    const sumac_column *column = source.column;
    const uint16_t *rows = call->scope->rows.rows;
    sumac_use use = call->node->use;
    if (column->numbers &&
        (use == USE_ORDERING || (use == USE_NUMBER && !type_hints_has_ordinal_ranks(source.hints)))) {
        *failure_count = column->non_number_count;
        return gather_words(column->numbers, rows, call->count, call->arena);
    }
    if (!cells)
        cells = gather_cells(column->vector.cells, rows, call->count, call->arena);
    int64_t *words = arena_alloc(call->arena, call->count * sizeof *words);
    *failure_count = parse_cells(call, source, cells, words);
    return words;
}

static const sumac_text *read_column_cells(const sumac_call *call, const sumac_column *column)
{
    sumac_use use = call->node->use;
    bool applies_null_tokens = column->nulled_cells && (use == USE_VALUE || use == USE_ORDERING);
    const sumac_text *cells = gather_cells(applies_null_tokens ? column->nulled_cells : column->vector.cells,
                                           call->scope->rows.rows, call->count, call->arena);
    for (size_t i = 0; column->needs_utf8_check && i < call->count; i++)
        check_encoding(call, i, cells[i]);
    return cells;
}

/* Among bare numbers, a number with a unit has no rank, and would otherwise rank as text. */
static void reject_numbers_with_units(const sumac_call *call, cell_source source, sumac_values values)
{
    for (size_t i = 0; i < call->count; i++) {
        sumac_text cell = values.cells[i];
        sumac_number_style style = get_row_style(call, source.column, i);
        sumac_quantity quantity;
        if (values.words[i] == WORD_NULL && cell.len &&
            quantity_parse(cell, style, &quantity, call->arena) == NUMBER_OK && quantity.unit != UNIT_NONE &&
            !quantity.is_unit_ambiguous)
            call_reject_number(call, i, cell, style, source.hints, false);
    }
}

sumac_values call_read_column(const sumac_call *call, const sumac_column *column)
{
    const sumac_expr_node *node = call->node;
    sumac_values values = {.index_mask = SIZE_MAX};
    cell_source source = {column, &node->column_hints};
    size_t failure_count;
    if (!type_is_text(node->column_type)) {
        values.words = gather_words(column->vector.words, call->scope->rows.rows, call->count, call->arena);
    } else if (type_is_text(node->type)) {
        values.cells = read_column_cells(call, column);
        if (node->use != USE_ORDERING)
            return values;
        values.words = read_column_words(call, source, values.cells, &failure_count);
        if (failure_count && values.cells && source.hints->type == COLUMN_TYPE_NUMBER &&
            source.hints->unit == UNIT_NONE && !source.hints->has_row_hints)
            reject_numbers_with_units(call, source, values);
    } else {
        values.words = read_column_words(call, source, nullptr, &failure_count);
        if (failure_count)
            reject_unparsed_cells(call, source, call->scope->rows, values.words, node->is_lenient);
    }
    return values;
}
