#include "common/expr/coercion.h"

#include "common/expr/convert.h"
#include "common/expr/interval.h"
#include "common/expr/time_cache.h"
#include "common/value/column_parse.h"
#include "common/value/order.h"

static bool is_string_literal(const sumac_expr_node *node)
{
    return node->is_constant && node->type == TYPE_TEXT && !node_is_null(node) && !node_is_interval(node);
}

static bool is_input_cell(const sumac_expr_node *node)
{
    return node->type == TYPE_CELL && !node->is_constant;
}

/* Parses a time in the column's format, or the start of a month (2026-03) or of an hour (2026-03-08 09). */
static sumac_time_status parse_time_literal(sumac_expr_binder *binder, sumac_text literal,
                                            const sumac_type_hints *hints, sumac_time *time)
{
    static const char *const period_formats[] = {"%Y-%m", "%Y-%m-%d %H", "%Y-%m-%dT%H"};
    sumac_time_rules rules = type_hints_get_time_rules(hints, expr_pool_get_time_rules(binder->exprs));
    sumac_time_status status = time_parse(literal, &rules, time);
    for (size_t i = 0; status == TIME_INVALID && i < countof(period_formats); i++)
        if (time_parse_pattern(literal, text_from_string(period_formats[i]), &rules.zone, time))
            status = TIME_OK;
    return status;
}

[[nodiscard]] static bool coerce_time_literal(sumac_expr_binder *binder, sumac_expr *value,
                                              sumac_expr *literal, const sumac_type_hints *hints)
{
    sumac_text text = binder_get_node(binder, *literal)->text;
    if (text.len == 0 || cell_is_null_token(text)) {
        *value = bind_for_use(binder, *value, USE_TEXT);
        return *value != EXPR_NONE;
    }
    sumac_time time;
    sumac_time_status status = parse_time_literal(binder, text, hints, &time);
    if (status != TIME_OK)
        return sumac_fail(binder->err, SUMAC_EUSAGE,
                          status == TIME_AMBIGUOUS
                              ? "Write it with the year first, as in '2024-03-05', or give --date-format."
                              : "Write a time such as '2024-03-05 14:00' or '2024-03'. LIKE and x::varchar "
                                "compare the text.",
                          "\"%.*s\" is %s, but is compared with a time", TEXT_ARG(text),
                          status == TIME_AMBIGUOUS ? "an ambiguous date" : "not a time");
    *literal = BIND(binder, "make_timestamp", bind_integer_literal(binder, time));
    if (binder_get_node(binder, *value)->type == TYPE_DATE)
        *literal = BIND(binder, "date", *literal);
    return *literal != EXPR_NONE;
}

[[nodiscard]] static bool coerce_number_literal(sumac_expr_binder *binder, sumac_expr *literal,
                                                const sumac_type_hints *hints)
{
    sumac_text text = binder_get_node(binder, *literal)->text;
    sumac_arena *arena = expr_pool_get_arena(binder->exprs);
    sumac_type_hints literal_hints = {.unit = hints->unit, .is_unit_optional = true};
    sumac_number number;
    if (column_parse_number(text, NUMBER_STYLE_POINT, &literal_hints, &number, arena) == NUMBER_OK ||
        (hints->unit != UNIT_NONE &&
         column_parse_number(text, NUMBER_STYLE_COMMA, &literal_hints, &number, arena) == NUMBER_OK)) {
        *literal = expr_pool_add_number(binder->exprs, number);
        return true;
    }
    return hints->unit == UNIT_NONE || text.len == 0 || cell_is_null_token(text) ||
           sumac_fail(binder->err, SUMAC_EUSAGE, "Write a number, or compare the text with x::varchar.",
                      "\"%.*s\" is not a number in the column's unit (%.*s)", TEXT_ARG(text),
                      TEXT_ARG(unit_get_name(hints->unit)));
}

/* Converts the string `*literal` to the type of the column or time `*value` that it is compared with. */
[[nodiscard]] static bool coerce_literal(sumac_expr_binder *binder, sumac_expr *value, sumac_expr *literal,
                                         bool is_equality)
{
    sumac_text text = binder_get_node(binder, *literal)->text;
    sumac_type_hints hints = expr_pool_get_hints(binder->exprs, *value);
    if (column_type_is_time(hints.type))
        return coerce_time_literal(binder, value, literal, &hints);
    if (!is_input_cell(binder_get_node(binder, *value)))
        return true;
    /* An IPv4 address has one spelling, and comparing its text is faster. */
    bool is_ordinal = hints.type == COLUMN_TYPE_TIME_OF_DAY ||
                      (hints.type == COLUMN_TYPE_IP && (!is_equality || memchr(text.data, ':', text.len)));
    sumac_number rank =
        is_ordinal ? cell_parse_ordinal(text, hints.type, expr_pool_get_arena(binder->exprs)) : WORD_NULL;
    if (rank != WORD_NULL)
        *literal = expr_pool_add_ranked_cell(binder->exprs, text, rank);
    if (is_equality || is_ordinal)
        return true;
    sumac_time_rules rules = type_hints_get_time_rules(&hints, expr_pool_get_time_rules(binder->exprs));
    sumac_time time;
    bool is_numeric = hints.style_mask && !hints.has_text;
    if ((is_numeric || hints.type == COLUMN_TYPE_NUMBER) && !coerce_number_literal(binder, literal, &hints))
        return false;
    bool is_time = is_string_literal(binder_get_node(binder, *literal)) &&
                   time_parse(text, &rules, &time) != TIME_INVALID;
    return !is_time || coerce_time_literal(binder, value, literal, &hints);
}

/* A column with no type may hold anything, so its cells are classified one by one. */
static bool are_equal_by_value(sumac_column_type a, sumac_column_type b)
{
    sumac_column_type type = column_type_merge(a, b);
    return type == COLUMN_TYPE_NONE || type == COLUMN_TYPE_NUMBER || type == COLUMN_TYPE_TIME_OF_DAY ||
           column_type_is_time(type);
}

bool binder_coerce_operands(sumac_expr_binder *binder, sumac_expr *operands, bool is_equality)
{
    const sumac_expr_node *left = binder_get_node(binder, operands[0]),
                          *right = binder_get_node(binder, operands[1]);
    if (is_string_literal(left) != is_string_literal(right)) {
        size_t literal_index = is_string_literal(right);
        return coerce_literal(binder, &operands[1 - literal_index], &operands[literal_index], is_equality);
    }
    if (is_equality && is_input_cell(left) && is_input_cell(right) &&
        !are_equal_by_value(expr_pool_get_hints(binder->exprs, left->id).type,
                            expr_pool_get_hints(binder->exprs, right->id).type))
        operands[0] = bind_for_use(binder, operands[0], USE_TEXT);
    return operands[0] != EXPR_NONE;
}

bool binder_coerce_time_arithmetic(sumac_expr_binder *binder, const char *name, sumac_expr *operands)
{
    if (name[0] != '+' && name[0] != '-')
        return true;
    sumac_column_type types[2];
    for (size_t i = 0; i < 2; i++) {
        if (node_is_interval(binder_get_node(binder, operands[i])))
            return true;
        types[i] = expr_pool_get_hints(binder->exprs, operands[i]).type;
    }
    for (size_t i = 0; i < 2; i++) {
        const sumac_expr_node *other = binder_get_node(binder, operands[1 - i]);
        if (column_type_is_time(types[i]) && binder_get_node(binder, operands[i])->type == TYPE_CELL) {
            operands[i] = bind_for_use(binder, operands[i], USE_TIME);
            if (types[i] == COLUMN_TYPE_DATE && types[1 - i] != COLUMN_TYPE_TIMESTAMP)
                operands[i] = BIND(binder, "whole date", operands[i]);
        }
        if (operands[i] == EXPR_NONE)
            return false;
        if (column_type_is_time(types[i]) && is_input_cell(other) && types[1 - i] == COLUMN_TYPE_NUMBER &&
            (operands[1 - i] = bind_for_use(binder, other->id, USE_NUMBER)) == EXPR_NONE)
            return false;
    }
    return true;
}

void eval_whole_date(const sumac_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        sumac_time time = call->words[i] = call_get_word(call, 0, i);
        if (time != WORD_NULL && time_cache_time_to_day(call_get_time_cache(call), time).start_time != time)
            call->words[i] = call_reject_word(call, i, TYPE_TIME, time,
                                              "has a time of day, but the column's sample has only dates",
                                              "Convert the column with x::date or x::timestamp.");
    }
}

sumac_type binder_find_cell_type(const sumac_expr_binder *binder, const sumac_expr *values, size_t count)
{
    size_t cell_count = 0, ordinal_count = 0, ranked_date_count = 0;
    sumac_column_type type = COLUMN_TYPE_NONE;
    for (size_t i = 0; i < count; i++) {
        if (!is_input_cell(binder_get_node(binder, values[i])))
            continue;
        sumac_type_hints hints = expr_pool_get_hints(binder->exprs, values[i]);
        cell_count++;
        ordinal_count += type_hints_has_ordinal_ranks(&hints);
        ranked_date_count += type_hints_has_ranked_dates(&hints);
        type = column_type_merge(type, hints.type);
    }
    if (ordinal_count == 0 || ranked_date_count == cell_count ||
        (ordinal_count == cell_count && type != COLUMN_TYPE_TEXT))
        return TYPE_CELL;
    if (column_type_is_time(type))
        return type == COLUMN_TYPE_DATE ? TYPE_DATE : TYPE_TIME;
    return TYPE_TEXT;
}

bool node_is_rank_check(const sumac_expr_node *node)
{
    return node->function && node->function->eval == eval_rank_check;
}

sumac_expr bind_rank_check(sumac_expr_binder *binder, sumac_expr expr)
{
    if (expr == EXPR_NONE)
        return expr;
    const sumac_expr_node *node = binder_get_node(binder, expr);
    sumac_type_hints hints = expr_pool_get_hints(binder->exprs, expr);
    bool has_unit = hints.type == COLUMN_TYPE_NUMBER && hints.unit != UNIT_NONE;
    if (!type_is_text(node->type) || node->is_constant || node_is_rank_check(node) ||
        !(has_unit || type_hints_has_ranked_dates(&hints)))
        return expr;
    return expr_pool_add_bound_call(binder->exprs, function_find(TEXT("check rank")), &expr, 1, binder->err);
}

bool prepare_rank_check(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    sumac_type_hints *hints = ARENA_NEW(expr_pool_get_arena(exprs), sumac_type_hints);
    *hints = expr_pool_get_hints(exprs, node->args[0]);
    node->prepared = hints;
    return (type_is_text(node->type) && !expr_pool_get_node(exprs, node->args[0])->is_constant) ||
           sumac_fail(err, SUMAC_EUSAGE, nullptr, "only the text of a column has a rank to check");
}

void eval_rank_check(const sumac_call *call)
{
    const sumac_type_hints *hints = call->node->prepared;
    sumac_number_style style = type_hints_get_style(*hints);
    memcpy(call->cells, call->args[0].cells, call->count * sizeof *call->cells);
    sumac_number *ranks = call->words ? call->words : arena_alloc(call->arena, call->count * sizeof *ranks);
    if (call->words)
        memcpy(ranks, call->args[0].words, call->count * sizeof *ranks);
    else
        column_parse_ranks(call->cells, call->count, style, hints, ranks, call->arena);
    for (size_t i = 0; i < call->count; i++) {
        sumac_text cell = call->cells[i];
        sumac_quantity quantity;
        if (LIKELY(ranks[i] != WORD_NULL) || text_is_null(cell))
            continue;
        if (type_hints_has_ranked_dates(hints))
            call_reject_time(call, i, cell, hints, time_detect_date_evidence(cell) == 0);
        else if (quantity_parse(cell, style, &quantity, call->arena) != NUMBER_INVALID)
            call_reject_number(call, i, cell, style, hints, false);
    }
}
