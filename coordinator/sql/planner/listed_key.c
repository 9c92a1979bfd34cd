/* Matches the values in a pivot's IN list by value, where they are numbers or times. */
#include "common/value/column_parse.h"
#include "common/value/order.h"
#include "coordinator/sql/planner/planning.h"

/* Returns the constant that `item` is compared as, or EXPR_NONE if it matches only by its text. */
static sumac_expr lower_listed_value(sumac_planner *planner, const sumac_ast_node *item,
                                     const sumac_type_hints *hints)
{
    sumac_expr_pool *exprs = planner->plan->exprs;
    if (item->kind == AST_NULL || item->text.len == 0 || cell_is_null_token(item->text))
        return EXPR_NONE;
    if (column_type_is_time(hints->type) || hints->type == COLUMN_TYPE_TIME_OF_DAY)
        return expr_pool_add_string(exprs, item->text);
    sumac_type_hints item_hints = {.unit = hints->unit, .is_unit_optional = true};
    sumac_number number;
    bool is_number = (item->kind == AST_NUMBER || hints->type == COLUMN_TYPE_NUMBER) &&
                     column_parse_number(item->text, NUMBER_STYLE_POINT, &item_hints, &number,
                                         planner->arena) == NUMBER_OK;
    return is_number ? expr_pool_add_number(exprs, number) : EXPR_NONE;
}

/*
 * Builds CASE WHEN text IN (texts) THEN text WHEN value IN (values) THEN (CASE WHEN value = v1 THEN 'v1' ...
 * END) ELSE text END, so that only a row with another spelling of a listed value is compared with each of
 * them.
 */
sumac_expr lower_listed_key(sumac_planner *planner, sumac_ast_node *key, sumac_ast_list tuples,
                            size_t key_index)
{
    sumac_expr_pool *exprs = planner->plan->exprs;
    sumac_expr text = lower_row_expr(planner, key, USE_TEXT), value = lower_row_expr(planner, key, USE_RAW);
    sumac_type_hints hints = expr_pool_get_hints(exprs, value);
    bool is_time = column_type_is_time(hints.type) || hints.type == COLUMN_TYPE_TIME_OF_DAY;
    if (!is_time && expr_pool_get_type(exprs, value) != TYPE_NUMBER)
        value = lower_call(planner, exprs, key->location, "try as number", &value, 1);

    sumac_expr *texts = ARENA_ARRAY(planner->arena, sumac_expr, tuples.count + 1);
    sumac_expr *values = ARENA_ARRAY(planner->arena, sumac_expr, tuples.count + 1);
    sumac_expr *branches = ARENA_ARRAY(planner->arena, sumac_expr, 2 * tuples.count);
    texts[0] = text;
    values[0] = value;
    size_t count = 0;
    for (size_t i = 0; i < tuples.count; i++) {
        const sumac_ast_node *item = tuples.items[i]->args.items[key_index];
        sumac_expr listed = lower_listed_value(planner, item, &hints);
        if (listed == EXPR_NONE)
            continue;
        branches[2 * count] =
            lower_call(planner, exprs, item->location, "=", (const sumac_expr[]){value, listed}, 2);
        branches[2 * count + 1] = texts[count + 1] = expr_pool_add_string(exprs, item->text);
        values[++count] = listed;
    }
    if (count == 0)
        return text;
    const sumac_expr args[] = {lower_call(planner, exprs, key->location, "in", texts, count + 1), text,
                               lower_call(planner, exprs, key->location, "in", values, count + 1),
                               lower_call(planner, exprs, key->location, "case", branches, 2 * count), text};
    return lower_call(planner, exprs, key->location, "case", args, countof(args));
}
