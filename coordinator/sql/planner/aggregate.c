/* Validates aggregate calls against the function table, and adds them to the plan without duplicates. */
#include "coordinator/sql/parser/lexer.h"
#include "coordinator/sql/planner/double_sum.h"

static sumac_aggregate_syntax split_aggregate_call(sumac_planner *planner, sumac_ast_node *node)
{
    sumac_aggregate_syntax call = {.node = node};
    for (size_t i = 0; i < node->args.count; i++) {
        sumac_ast_node *arg = node->args.items[i];
        if (arg->kind == AST_FILTER)
            call.filter = arg->args.items[0];
        else if (arg->kind != AST_OVER)
            ast_list_append(planner->arena, arg->kind == AST_ORDER ? &call.order : &call.args, arg);
    }
    return call;
}

static bool has_function_name(const sumac_agg_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

static bool check_call(sumac_planner *planner, const sumac_aggregate_syntax *call,
                       const sumac_aggregate *aggregate)
{
    const sumac_agg_function *function = aggregate->function;
    const char *name = call->node->text.data;
    sumac_sql_location location = call->node->location;
    size_t min_args =
        function->arg_count + (function->parameter == AGG_FRACTION && !function->default_parameter);
    size_t max_args = min_args + (function->parameter == AGG_SEPARATOR);
    if (call->args.count < min_args || call->args.count > max_args)
        report_usage_error(planner->err, location, nullptr, "%s takes %zu%s argument%s, not %zu", name,
                           min_args, max_args > min_args ? " or 2" : "", max_args == 1 ? "" : "s",
                           call->args.count);
    if (aggregate->is_distinct && !(function->flags & (AGG_ACCEPTS_DISTINCT | AGG_ALWAYS_DISTINCT)))
        report_usage_error(planner->err, location,
                           "count, sum, avg, product, list and string_agg accept DISTINCT.",
                           "%s does not take DISTINCT", name);
    for (size_t i = 0; aggregate->is_distinct && i < call->order.count && !has_sql_error(planner->err); i++)
        if (call->order.items[i]->args.items[0]->expr_id != call->args.items[0]->expr_id)
            report_usage_error(planner->err, call->order.items[i]->location, nullptr,
                               "with DISTINCT, %s can only be ordered by its argument", name);
    if (function->arg_count + call->order.count > AGG_MAX_ARGS)
        report_limit_error(planner->err, location, "%s is over the limit of %zu ORDER BY terms", name,
                           AGG_MAX_ARGS - function->arg_count);
    return !has_sql_error(planner->err);
}

static bool is_fraction(sumac_number number)
{
    return number_compare(number, number_make_narrow(0, 0)) >= 0 &&
           number_compare(number, number_make_narrow(1, 0)) <= 0;
}

/* Returns the fraction that a name such as p5 (0.05), p75, p100 or p999 (0.999) stands for. */
static sumac_text parse_percentile_name(sumac_text name, sumac_arena *arena)
{
    return text_equal(name, TEXT("p100"))
               ? arena_copy(arena, TEXT("1"))
               : arena_printf(arena, "0.%s%.*s", name.len == 2 ? "0" : "", TEXT_ARG(text_skip(name, 1)));
}

static sumac_text evaluate_parameter(sumac_planner *planner, const sumac_aggregate_syntax *call,
                                     const sumac_agg_function *function)
{
    sumac_plan *plan = planner->plan;
    if (has_function_name(function, "pNN"))
        return parse_percentile_name(call->node->text, &plan->arena);
    if (call->args.count == function->arg_count)
        return arena_copy(&plan->arena,
                          text_from_string(function->default_parameter ? function->default_parameter : ""));
    sumac_ast_node *argument = call->args.items[function->arg_count];
    bool expects_fraction = function->parameter == AGG_FRACTION;
    sumac_expr expr = lower_row_expr(planner, argument, expects_fraction ? USE_NUMBER : USE_TEXT);
    sumac_vector value;
    if (!expr_pool_get_constant(plan->exprs, expr, &value) || vector_is_null(&value, 0) ||
        (expects_fraction && !is_fraction(value.words[0]))) {
        report_usage_error(planner->err, argument->location, nullptr,
                           "the last argument of %s must be a constant %s", function->name,
                           expects_fraction ? "from 0 to 1" : "text");
        return TEXT("");
    }
    sumac_buffer formatted = {};
    vector_format(&value, 0, &plan->input.time_rules.zone, &formatted);
    sumac_text parameter = arena_copy(&plan->arena, buffer_get_text(&formatted));
    buffer_free(&formatted);
    return parameter;
}

static bool is_one_of_aggregates(const sumac_ast_node *node, const char *names)
{
    return token_is_one_of(
        (sumac_token){TOKEN_WORD, text_from_string(agg_find_function(node->text.data)->name)}, names);
}

static bool is_mean_or_quantile(const sumac_ast_node *node)
{
    return is_one_of_aggregates(node, "avg mean median pnn quantile_cont quantile_disc approx_quantile");
}

bool aggregate_accepts_intervals(const sumac_ast_node *node)
{
    return is_mean_or_quantile(node) || is_one_of_aggregates(node, "min max sum");
}

bool aggregate_accepts_times(const sumac_ast_node *node)
{
    return is_mean_or_quantile(node) && !is_one_of_aggregates(node, "approx_quantile");
}

bool is_interval_aggregate(sumac_planner *planner, const sumac_ast_node *node)
{
    return aggregate_accepts_intervals(node) && is_interval_expr(planner, node->args.items[0]);
}

bool is_time_valued(const sumac_expr_pool *exprs, sumac_expr expr)
{
    sumac_type type = expr_pool_get_type(exprs, expr);
    return type == TYPE_TIME || type == TYPE_DATE ||
           (type == TYPE_CELL && column_type_is_time(expr_pool_get_hints(exprs, expr).type));
}

sumac_use aggregate_get_arg_use(const sumac_aggregate *aggregate, size_t arg_index)
{
    return aggregate->is_distinct && has_function_name(aggregate->function, "count")
               ? USE_RAW
               : aggregate->function->uses[arg_index];
}

static sumac_ast_node *wrap_in_call(sumac_planner *planner, const char *name, sumac_ast_node *arg)
{
    return assign_expr_id(planner, ast_wrap_node(planner->arena, AST_CALL, text_from_string(name), arg));
}

/* Rewrites a mean or an exact quantile of times in place, as the time at that aggregate of microseconds. */
static void rewrite_time_aggregate(sumac_planner *planner, sumac_ast_node *node)
{
    if (!node->args.count || !aggregate_accepts_times(node))
        return;
    sumac_expr_pool *exprs = planner->plan->exprs;
    sumac_expr value = lower_row_expr(planner, node->args.items[0], USE_RAW);
    sumac_type type = expr_pool_get_type(exprs, value);
    if (!is_time_valued(exprs, value))
        return;
    sumac_ast_node *call = ast_node_new(planner->arena, AST_AGGREGATE, node->location, node->text);
    call->is_distinct = node->is_distinct;
    for (size_t i = 0; i < node->args.count; i++)
        ast_add_arg(planner->arena, call,
                    i ? node->args.items[i] : wrap_in_call(planner, "epoch_us", node->args.items[0]));
    sumac_ast_node *time = wrap_in_call(planner, "make_timestamp",
                                        wrap_in_call(planner, "round", assign_expr_id(planner, call)));
    *node = type == TYPE_DATE && is_one_of_aggregates(node, "quantile_disc")
                ? *wrap_in_call(planner, "date", time)
                : *time;
}

static void lower_arguments(sumac_planner *planner, const sumac_aggregate_syntax *call,
                            sumac_aggregate *aggregate)
{
    const sumac_agg_function *function = aggregate->function;
    size_t count = 0;
    const sumac_agg_function *double_aggregate = function->arg_count && !planner->plan->has_row_windows
                                                     ? find_double_aggregate(function, call->args.items[0])
                                                     : nullptr;
    if (double_aggregate) {
        aggregate->function = double_aggregate;
        aggregate->args[count++] = lower_double_argument(planner, call->args.items[0]);
    }
    for (; count < function->arg_count; count++) {
        sumac_use use = call->node->is_passthrough ? USE_RAW : aggregate_get_arg_use(aggregate, count);
        if (has_function_name(function, "list") &&
            expr_pool_get_hints(planner->plan->exprs, lower_row_expr(planner, call->args.items[0], use))
                .has_text)
            use = USE_TEXT;
        bool needs_scalar = use == USE_ORDERING || is_interval_aggregate(planner, call->node);
        aggregate->args[count] =
            (needs_scalar ? lower_row_expr_as_scalar : lower_row_expr)(planner, call->args.items[count], use);
    }
    for (size_t i = 0; i < call->order.count; i++)
        aggregate->args[count++] =
            lower_row_expr_as_scalar(planner, call->order.items[i]->args.items[0], USE_ORDERING);
    for (size_t i = 0; i < count; i++) {
        aggregate->types[i] = expr_pool_get_type(planner->plan->exprs, aggregate->args[i]);
        aggregate->hints[i] = expr_pool_get_hints(planner->plan->exprs, aggregate->args[i]);
    }
    sumac_expr filter = call->filter ? lower_row_expr(planner, call->filter, USE_CONDITION) : EXPR_NONE;
    aggregate->filter = lower_conjunction(planner, planner->aggregate_filter, filter);
}

static size_t intern_aggregate(sumac_planner *planner, const sumac_aggregate *aggregate)
{
    sumac_plan *plan = planner->plan;
    sumac_buffer signature = {};
    pack_word(&signature, (uintptr_t)aggregate->function);
    buffer_append(&signature, aggregate->args, sizeof aggregate->args);
    buffer_append(&signature, aggregate->directions, sizeof aggregate->directions);
    pack_varint(&signature, aggregate->order_count);
    pack_varint(&signature, aggregate->filter);
    pack_varint(&signature, aggregate->is_distinct);
    pack_text(&signature, aggregate->parameter);
    size_t index = hash_map_insert(&planner->aggregate_indexes, planner->arena, buffer_get_text(&signature),
                                   plan->aggregate_count);
    buffer_free(&signature);
    if (index == plan->aggregate_count)
        *ARENA_PUSH(&plan->arena, plan->aggregates, plan->aggregate_count) = *aggregate;
    return index;
}

bool bind_aggregate_function(sumac_planner *planner, sumac_ast_node *node, sumac_aggregate_syntax *call,
                             sumac_aggregate *aggregate)
{
    *call = split_aggregate_call(planner, node);
    bool is_count_star = text_equal(node->text, TEXT("count")) && !call->args.count && !node->is_distinct;
    const sumac_agg_function *function = agg_find_function(is_count_star ? "count_star" : node->text.data);
    bool ignores_duplicates = has_function_name(function, "min") || has_function_name(function, "max");
    if (!(function->flags & AGG_ACCEPTS_ORDER))
        call->order = (sumac_ast_list){};
    *aggregate = (sumac_aggregate){.function = function,
                                   .is_distinct = (node->is_distinct && !ignores_duplicates) ||
                                                  (function->flags & AGG_ALWAYS_DISTINCT)};
    if (!check_call(planner, call, aggregate))
        return false;
    for (size_t i = 0; i < call->order.count; i++)
        aggregate->directions[aggregate->order_count++] = call->order.items[i]->direction;
    aggregate->parameter = evaluate_parameter(planner, call, function);
    return true;
}

static void plan_aggregate_call(sumac_planner *planner, sumac_ast_node *node)
{
    sumac_aggregate_syntax call;
    sumac_aggregate aggregate;
    if (!bind_aggregate_function(planner, node, &call, &aggregate))
        return;
    lower_arguments(planner, &call, &aggregate);
    node->aggregate_index = intern_aggregate(planner, &aggregate);
}

void plan_aggregates(sumac_planner *planner, sumac_ast_node *node)
{
    if (!node->has_aggregate || node->aggregates_planned)
        return;
    if (node->kind == AST_AGGREGATE)
        rewrite_time_aggregate(planner, node);
    node->aggregates_planned = true;
    if (node->kind == AST_AGGREGATE)
        plan_aggregate_call(planner, node);
    for (size_t i = 0; i < node->args.count; i++)
        plan_aggregates(planner, node->args.items[i]);
}
