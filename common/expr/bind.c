#include "common/expr/bind.h"

#include "common/base/memory.h"
#include "common/expr/coercion.h"
#include "common/expr/interval.h"

static const char *const type_descriptions[] = {
    [TYPE_CELL] = "text",   [TYPE_TEXT] = "text",   [TYPE_NUMBER] = "a number",
    [TYPE_TIME] = "a time", [TYPE_DATE] = "a date", [TYPE_BOOL] = "a condition",
};

static const sumac_use use_by_type[] = {
    [TYPE_CELL] = USE_RAW,  [TYPE_TEXT] = USE_TEXT, [TYPE_NUMBER] = USE_NUMBER,
    [TYPE_TIME] = USE_TIME, [TYPE_DATE] = USE_TIME, [TYPE_BOOL] = USE_CONDITION,
};

static const char *const conversion_names[] = {
    [TYPE_CELL] = "as text", [TYPE_TEXT] = "as text", [TYPE_NUMBER] = "as number",
    [TYPE_TIME] = "as time", [TYPE_DATE] = "date",    [TYPE_BOOL] = "as condition",
};

static bool are_all_bound(const sumac_expr *args, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (args[i] == EXPR_NONE)
            return false;
    return true;
}

sumac_expr bind_integer_literal(sumac_expr_binder *binder, int64_t value)
{
    return expr_pool_add_number(binder->exprs,
                                number_from_i128(value, 0, expr_pool_get_arena(binder->exprs)));
}

/*
 * Returns true if the call's result is one of its arguments, and converting them all for `use` does not
 * change which one is selected.
 */
static bool can_push_down_use(const sumac_expr_node *node, sumac_use use)
{
    if (node->kind != EXPR_NODE_CALL || node->function->result_type != TYPE_CELL)
        return false;
    bool compares_args = strchr(node->function->signature, 'r') != nullptr;
    return !compares_args || use == USE_NUMBER || use == USE_TIME;
}

/*
 * Applies `use` to the value arguments of a call such as CASE or coalesce, so that each column is parsed with
 * its own number style and null tokens.
 */
static sumac_expr push_down_use(sumac_expr_binder *binder, const sumac_expr_node *call, sumac_use use)
{
    sumac_expr *args = MEM_ARRAY(sumac_expr, call->arg_count);
    bool is_bound = true;
    for (size_t i = 0; is_bound && i < call->arg_count; i++) {
        bool is_value = function_get_parameter_code(call->function, i) != 'b';
        args[i] = is_value ? bind_for_use(binder, call->args[i], use) : call->args[i];
        is_bound = args[i] != EXPR_NONE;
    }
    sumac_expr rebound =
        is_bound ? expr_pool_add_bound_call(binder->exprs, call->function, args, call->arg_count, binder->err)
                 : EXPR_NONE;
    free(args);
    return rebound;
}

static sumac_expr bind_conversion(sumac_expr_binder *binder, const sumac_expr_node *node, sumac_use use)
{
    sumac_type type = type_from_use(use);
    if (node_is_null(node))
        return expr_pool_add_typed_null(binder->exprs, type);
    if (node_is_interval(node))
        return BIND_FAIL(binder, "epoch() gives its length in seconds, and date(b) - date(a) counts days.",
                         "an interval is not %s", type_descriptions[type]);
    if (node_is_rank_check(node))
        return bind_for_use(binder, node->args[0], use);
    if (type_is_text(node->type) && node->kind == EXPR_NODE_COLUMN)
        return expr_pool_add_column_use(binder->exprs, node, use, false);
    if (type_is_text(node->type) && can_push_down_use(node, use))
        return push_down_use(binder, node, use);
    if (use == USE_TEXT || type_is_text(node->type) || (use != USE_TIME && !type_is_time(node->type)))
        return BIND(binder, conversion_names[type], node->id);

    const char *hint = node->type == TYPE_NUMBER ? "to_timestamp() reads seconds since 1970 as a time."
                       : use == USE_NUMBER       ? "epoch() gives a time as seconds since 1970."
                                                 : nullptr;
    return BIND_FAIL(binder, hint, "%s cannot be used as %s", type_descriptions[node->type],
                     type_descriptions[type]);
}

static sumac_expr convert_for_use(sumac_expr_binder *binder, const sumac_expr_node *node, sumac_use use)
{
    if (use == USE_RAW || use == use_by_type[node->type])
        return node->id;
    if (use != USE_VALUE && use != USE_ORDERING)
        return bind_conversion(binder, node, use);
    if (node->type != TYPE_CELL || node->use == USE_ORDERING)
        return node->id;
    return node->kind == EXPR_NODE_COLUMN ? expr_pool_add_column_use(binder->exprs, node, use, false)
                                          : push_down_use(binder, node, use);
}

sumac_expr bind_for_use(sumac_expr_binder *binder, sumac_expr expr, sumac_use use)
{
    if (expr == EXPR_NONE)
        return expr;
    const sumac_expr_node *node = binder_get_node(binder, expr);
    if (node->converted[use] == EXPR_NONE)
        expr_pool_cache_conversion(binder->exprs, expr, use, convert_for_use(binder, node, use));
    return node->converted[use];
}

sumac_expr bind_as_type(sumac_expr_binder *binder, sumac_expr expr, sumac_type type)
{
    if (expr != EXPR_NONE && node_is_null(binder_get_node(binder, expr)))
        return expr_pool_add_typed_null(binder->exprs, type);
    sumac_expr converted = bind_for_use(binder, expr, use_by_type[type]);
    if (converted == EXPR_NONE || binder_get_node(binder, converted)->type == type)
        return converted;
    return BIND(binder, conversion_names[type], converted);
}

bool binder_find_common_type(sumac_expr_binder *binder, const sumac_expr *values, size_t count,
                             sumac_type *common_type)
{
    bool has_type[TYPE_BOOL + 1] = {};
    bool has_input_text = false;
    for (size_t i = 0; i < count; i++) {
        const sumac_expr_node *node = binder_get_node(binder, values[i]);
        if (node_is_interval(node))
            return sumac_fail(binder->err, SUMAC_EUSAGE, "epoch() gives its length in seconds.",
                              "an interval cannot be one of several choices");
        has_type[node->type] |= !node_is_null(node);
        has_input_text |= type_is_text(node->type) && !node->is_constant;
    }
    bool has_time = has_type[TYPE_TIME] || has_type[TYPE_DATE];
    if (has_time && (has_type[TYPE_NUMBER] || has_type[TYPE_BOOL]))
        return sumac_fail(binder->err, SUMAC_EUSAGE,
                          "Write a time in quotes, as in '2024-03-05', or take its year() or epoch().",
                          "a time cannot be compared or mixed with %s",
                          type_descriptions[has_type[TYPE_NUMBER] ? TYPE_NUMBER : TYPE_BOOL]);
    *common_type = has_time                ? (has_type[TYPE_TIME] || has_input_text ? TYPE_TIME : TYPE_DATE)
                   : has_type[TYPE_NUMBER] ? TYPE_NUMBER
                   : has_type[TYPE_BOOL]   ? TYPE_BOOL
                   : has_type[TYPE_TEXT]   ? TYPE_TEXT
                   : has_type[TYPE_CELL]   ? binder_find_cell_type(binder, values, count)
                                           : TYPE_TEXT;
    return true;
}

static sumac_expr bind_parameter(sumac_expr_binder *binder, char parameter, sumac_expr arg,
                                 sumac_type common_type)
{
    switch (parameter) {
    case 't':
        return bind_for_use(binder, arg, USE_TEXT);
    case 'n':
        return bind_for_use(binder, arg, USE_NUMBER);
    case 'm':
        return bind_for_use(binder, arg, USE_TIME);
    case 'b':
        return bind_for_use(binder, arg, USE_CONDITION);
    case 'a':
        return bind_as_type(binder, arg, common_type);
    case 'r':
        arg = bind_for_use(binder, bind_as_type(binder, arg, common_type), USE_ORDERING);
        return common_type == TYPE_CELL ? bind_rank_check(binder, arg) : arg;
    default:
        return arg;
    }
}

sumac_expr bind_by_signature(sumac_expr_binder *binder, const sumac_function *function,
                             const sumac_expr *args, size_t count)
{
    if (!are_all_bound(args, count))
        return EXPR_NONE;
    sumac_expr *bound_args = MEM_ARRAY(sumac_expr, count + 1);
    size_t generic_count = 0;
    for (size_t i = 0; i < count; i++)
        if (strchr("ar", function_get_parameter_code(function, i)))
            bound_args[generic_count++] = args[i];

    sumac_type common_type = TYPE_TEXT;
    bool is_bound = binder_find_common_type(binder, bound_args, generic_count, &common_type);
    for (size_t i = 0; is_bound && i < count; i++) {
        bound_args[i] =
            bind_parameter(binder, function_get_parameter_code(function, i), args[i], common_type);
        is_bound = bound_args[i] != EXPR_NONE;
    }
    sumac_expr call = is_bound
                          ? expr_pool_add_bound_call(binder->exprs, function, bound_args, count, binder->err)
                          : EXPR_NONE;
    free(bound_args);
    return call;
}

sumac_expr bind_call(sumac_expr_binder *binder, const char *name, const sumac_expr *args, size_t count)
{
    if (!are_all_bound(args, count))
        return EXPR_NONE;
    const sumac_function *function = function_find(text_from_string(name));
    if (!function)
        return BIND_FAIL(binder, nullptr, "function %s does not exist", name);
    if (!function_check_arg_count(function, count, binder->err))
        return EXPR_NONE;
    return (function->bind ? function->bind : bind_by_signature)(binder, function, args, count);
}

bool expr_pool_add_call(sumac_expr_pool *exprs, const char *name, const sumac_expr *args, size_t count,
                        sumac_expr *call, sumac_error *err)
{
    *call = bind_call(&(sumac_expr_binder){exprs, err}, name, args, count);
    return *call != EXPR_NONE;
}

bool expr_pool_convert_for_use(sumac_expr_pool *exprs, sumac_expr expr, sumac_use use, sumac_expr *converted,
                               sumac_error *err)
{
    sumac_expr_binder binder = {exprs, err};
    *converted = bind_for_use(&binder, expr, use);
    if (use == USE_ORDERING)
        *converted = bind_rank_check(&binder, *converted);
    return *converted != EXPR_NONE;
}
