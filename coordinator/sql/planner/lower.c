/* Lowers resolved AST nodes to expressions in the plan's row pool and group pool. */
#include "common/value/column_parse.h"
#include "coordinator/sql/planner/nested.h"
#include "coordinator/sql/planner/planning.h"

static sumac_expr fail_lowering(sumac_planner *planner, sumac_expr_pool *exprs, sumac_sql_location location)
{
    attach_error_location(planner->err, location);
    return expr_pool_add_null(exprs);
}

sumac_expr lower_call(sumac_planner *planner, sumac_expr_pool *exprs, sumac_sql_location location,
                      const char *name, const sumac_expr *args, size_t count)
{
    sumac_expr call;
    if (has_sql_error(planner->err))
        return expr_pool_add_null(exprs);
    return expr_pool_add_call(exprs, name, args, count, &call, planner->err)
               ? call
               : fail_lowering(planner, exprs, location);
}

static sumac_expr lower_coercion(sumac_planner *planner, sumac_expr_pool *exprs, sumac_sql_location location,
                                 sumac_expr expr, sumac_use use)
{
    sumac_expr coerced;
    if (has_sql_error(planner->err))
        return expr_pool_add_null(exprs);
    return expr_pool_convert_for_use(exprs, expr, use, &coerced, planner->err)
               ? coerced
               : fail_lowering(planner, exprs, location);
}

sumac_expr lower_conjunction(sumac_planner *planner, sumac_expr first, sumac_expr second)
{
    if (first == EXPR_NONE || second == EXPR_NONE)
        return first == EXPR_NONE ? second : first;
    const sumac_expr operands[] = {first, second};
    return lower_call(planner, planner->plan->exprs, (sumac_sql_location){}, "and", operands,
                      countof(operands));
}

static sumac_expr lower_number(sumac_planner *planner, sumac_expr_pool *exprs, const sumac_ast_node *node)
{
    sumac_number number;
    if (number_parse(node->text, NUMBER_STYLE_POINT, &number, planner->arena) == NUMBER_OK)
        return expr_pool_add_number(exprs, number);
    report_usage_error(planner->err, node->location, nullptr,
                       "a number has at most 1,000 digits and an exponent within ±1,000");
    return expr_pool_add_null(exprs);
}

typedef sumac_expr lower_node_fn(sumac_planner *planner, sumac_ast_node *node);

/* Lowers a literal or a call, for rows or for groups. `lower_arg` lowers the arguments of a call. */
static sumac_expr lower_literal_or_call(sumac_planner *planner, sumac_expr_pool *exprs, sumac_ast_node *node,
                                        lower_node_fn *lower_arg)
{
    sumac_expr interval;
    switch (has_sql_error(planner->err) ? AST_NULL : node->kind) {
    case AST_TRUE:
    case AST_FALSE:
        return expr_pool_add_bool(exprs, node->kind == AST_TRUE);
    case AST_NUMBER:
        return lower_number(planner, exprs, node);
    case AST_STRING:
        return expr_pool_add_string(exprs, node->text);
    case AST_INTERVAL:
        return expr_pool_add_interval(exprs, node->text, &interval, planner->err)
                   ? interval
                   : fail_lowering(planner, exprs, node->location);
    case AST_CALL:
        break;
    default:
        return expr_pool_add_null(exprs);
    }
    sumac_expr *args = ARENA_ARRAY(planner->arena, sumac_expr, node->args.count);
    for (size_t i = 0; i < node->args.count; i++)
        args[i] = lower_arg(planner, node->args.items[i]);
    if (ast_is_call(node, "in"))
        return lower_in_list(planner, exprs, node, args);
    return lower_call(planner, exprs, node->location, choose_list_overload(planner, exprs, node, args), args,
                      node->args.count);
}

/* An interval crosses a stage or an aggregate as text, and is parsed again here. */
static sumac_expr restore_interval(sumac_planner *planner, sumac_expr_pool *exprs, sumac_expr column)
{
    return expr_pool_get_hints(exprs, column).is_interval
               ? lower_call(planner, exprs, (sumac_sql_location){}, "parse interval", &column, 1)
               : column;
}

static sumac_expr lower_row_node(sumac_planner *planner, sumac_ast_node *node)
{
    sumac_expr_pool *exprs = planner->plan->exprs;
    if (node->row_expr != EXPR_NONE)
        return node->row_expr;
    sumac_ast_node *column;
    if (node->kind == AST_COLUMN)
        node->row_expr = restore_interval(planner, exprs,
                                          expr_pool_add_column(exprs, project_column(planner, node->column),
                                                               node->column->spec.type,
                                                               node->column->spec.name, node->column->hints));
    else if ((column = find_item_member(planner, node)))
        node->row_expr = lower_row_node(planner, column);
    else
        node->row_expr = lower_literal_or_call(planner, exprs, node, lower_row_node);
    /* The extraction then runs only where the field is NULL, to reject a text that is not JSON. */
    if ((column = find_parsed_field(planner, node)))
        node->row_expr = lower_call(planner, exprs, node->location, "coalesce",
                                    (sumac_expr[]){lower_row_node(planner, column), node->row_expr}, 2);
    return node->row_expr;
}

sumac_expr lower_row_expr(sumac_planner *planner, sumac_ast_node *node, sumac_use use)
{
    return lower_coercion(planner, planner->plan->exprs, node->location, lower_row_node(planner, node), use);
}

bool is_interval_expr(sumac_planner *planner, sumac_ast_node *node)
{
    return expr_pool_is_interval(planner->plan->exprs, lower_row_node(planner, node));
}

sumac_expr lower_row_expr_as_scalar(sumac_planner *planner, sumac_ast_node *node, sumac_use use)
{
    if (!is_interval_expr(planner, node))
        return lower_row_expr(planner, node, use);
    return lower_call(planner, planner->plan->exprs, node->location, "epoch", &node->row_expr, 1);
}

sumac_expr lower_sort_value(sumac_planner *planner, sumac_expr_pool *exprs, sumac_sql_location location,
                            sumac_expr expr)
{
    sumac_type_hints hints = expr_pool_get_hints(exprs, expr);
    return type_hints_needs_ranks(&hints) ? lower_coercion(planner, exprs, location, expr, USE_ORDERING)
                                          : expr;
}

static sumac_expr make_group_column(sumac_planner *planner, size_t index, sumac_type type,
                                    const sumac_ast_node *node)
{
    sumac_text name = node->label.len         ? node->label
                      : node->location.source ? node->location.text
                                              : node->text;
    const sumac_finalize_plan *finalize = &planner->plan->finalize;
    return restore_interval(
        planner, finalize->exprs,
        expr_pool_add_column(finalize->exprs, (uint32_t)index, type, name, finalize->hints[index]));
}

static sumac_expr make_binary_call(sumac_planner *planner, sumac_expr left, const char *name,
                                   sumac_expr right)
{
    const sumac_expr args[] = {left, right};
    return lower_call(planner, planner->plan->finalize.exprs, (sumac_sql_location){}, name, args,
                      countof(args));
}

sumac_expr interval_from_seconds(sumac_planner *planner, sumac_expr seconds)
{
    sumac_expr_pool *exprs = planner->plan->finalize.exprs;
    sumac_expr day, second,
        day_seconds = expr_pool_add_number(exprs, number_make_narrow(TIME_DAY / TIME_SECOND, 0));
    if (!expr_pool_add_interval(exprs, TEXT("1 day"), &day, planner->err) ||
        !expr_pool_add_interval(exprs, TEXT("1 second"), &second, planner->err))
        return seconds;
    sumac_expr days =
        make_binary_call(planner, day, "*", make_binary_call(planner, seconds, "//", day_seconds));
    return make_binary_call(
        planner, days, "+",
        make_binary_call(planner, second, "*", make_binary_call(planner, seconds, "%", day_seconds)));
}

static sumac_expr lower_key_column(sumac_planner *planner, size_t key_index, const sumac_ast_node *node)
{
    sumac_type type = expr_pool_get_type(planner->plan->exprs, planner->plan->keys[key_index]);
    sumac_expr column = make_group_column(planner, key_index, type, node);
    bool is_seconds = type == TYPE_NUMBER && is_interval_expr(planner, planner->keys.items[key_index]);
    return is_seconds ? interval_from_seconds(planner, column) : column;
}

static sumac_expr lower_aggregate_column(sumac_planner *planner, const sumac_ast_node *node)
{
    const sumac_plan *plan = planner->plan;
    sumac_expr column =
        make_group_column(planner, plan->key_count + node->aggregate_index,
                          aggregate_get_result_type(&plan->aggregates[node->aggregate_index]), node);
    return is_interval_aggregate(planner, node) ? interval_from_seconds(planner, column) : column;
}

static sumac_expr make_power_of_two(sumac_planner *planner, size_t exponent)
{
    return expr_pool_add_number(planner->plan->finalize.exprs, number_make_narrow(INT64_C(1) << exponent, 0));
}

/*
 * Lowers GROUPING(...) by extracting each argument's bit from the group's grouping set. The first argument is
 * the most significant bit.
 */
static sumac_expr lower_grouping(sumac_planner *planner, const sumac_ast_node *node)
{
    const sumac_plan *plan = planner->plan;
    sumac_expr set = make_group_column(planner, plan->key_count + plan->aggregate_count, TYPE_NUMBER, node);
    sumac_expr two = make_power_of_two(planner, 1);
    sumac_expr bits = EXPR_NONE;
    if (node->args.count == 0 || node->args.count > GROUPING_SET_MAX_KEYS)
        report_usage_error(planner->err, node->location, nullptr, "GROUPING takes from 1 to %d keys",
                           GROUPING_SET_MAX_KEYS);
    for (size_t i = 0; i < node->args.count; i++) {
        const sumac_ast_node *arg = node->args.items[i];
        size_t key_index = find_group_key(planner, arg);
        if (key_index == HASH_MAP_NOT_FOUND && arg->alias_fallback)
            key_index = find_group_key(planner, arg->alias_fallback);
        if (key_index == HASH_MAP_NOT_FOUND)
            report_usage_error(planner->err, arg->location, nullptr,
                               "GROUPING takes only the grouping's keys");
        sumac_expr bit = make_binary_call(
            planner,
            make_binary_call(planner, set, "//",
                             make_power_of_two(planner, MIN(key_index, GROUPING_SET_MAX_KEYS))),
            "%", two);
        bits = i ? make_binary_call(planner, make_binary_call(planner, bits, "*", two), "+", bit) : bit;
    }
    return has_sql_error(planner->err) ? set : bits;
}

static sumac_expr lower_group_node(sumac_planner *planner, sumac_ast_node *node);

static sumac_expr lower_group_node_uncached(sumac_planner *planner, sumac_ast_node *node)
{
    const sumac_plan *plan = planner->plan;
    /* A constant argument remains a constant, even if an equal constant is a grouping key. */
    size_t key_index = find_group_key(planner, node);
    if (key_index != HASH_MAP_NOT_FOUND && (node->has_column_ref || node == planner->keys.items[key_index]))
        return lower_key_column(planner, key_index, node);
    if (node->kind == AST_AGGREGATE)
        return lower_aggregate_column(planner, node);
    if (node->kind == AST_WINDOW)
        return lower_window(planner, node);
    if (node->kind == AST_GROUPING_SET)
        return make_group_column(planner, plan->key_count + plan->aggregate_count, TYPE_NUMBER, node);
    if (node->kind == AST_GROUPING)
        return lower_grouping(planner, node);
    if (node->alias_fallback)
        return lower_group_node(planner, node->alias_fallback);
    if (node->kind == AST_COLUMN &&
        report_usage_error(planner->err, node->location, nullptr,
                           "column \"%.*s\" is neither a key nor inside an aggregate", TEXT_ARG(node->label)))
        sumac_set_hint(planner->err, "Group by it, or use an aggregate such as sum, max or any_value.");
    return lower_literal_or_call(planner, plan->finalize.exprs, node, lower_group_node);
}

static sumac_expr lower_group_node(sumac_planner *planner, sumac_ast_node *node)
{
    if (has_sql_error(planner->err))
        return expr_pool_add_null(planner->plan->finalize.exprs);
    if (node->group_expr == EXPR_NONE)
        node->group_expr = lower_group_node_uncached(planner, node);
    return node->group_expr;
}

sumac_expr lower_group_expr(sumac_planner *planner, sumac_ast_node *node, sumac_use use)
{
    return lower_coercion(planner, planner->plan->finalize.exprs, node->location,
                          lower_group_node(planner, node), use);
}
