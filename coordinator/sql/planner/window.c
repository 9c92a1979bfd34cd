/* Lowers window calls over groups to passes. Each call's result becomes another input column of `finalize`.
 */
#include "coordinator/sql/parser/window.h"
#include "coordinator/sql/planner/planning.h"

/* A larger offset or count is clamped, so that row indexes cannot overflow. */
constexpr int64_t MAX_ROW_OFFSET = INT64_C(1) << 60;

/* One call, with the operands that it alone requires. */
typedef struct {
    sumac_planner *planner;
    sumac_ast_node *node;
    sumac_window_pass pass;
    sumac_window_call call;
    sumac_type_hints result_hints;
    bool returns_seconds;      /* the result is an interval */
    bool returns_microseconds; /* the result is a time */
} call_builder;

sumac_window_operand make_window_operand(const sumac_planner *planner, sumac_expr expr)
{
    const sumac_expr_pool *exprs = planner->plan->finalize.exprs;
    return (sumac_window_operand){
        .expr = expr, .type = expr_pool_get_type(exprs, expr), .hints = expr_pool_get_hints(exprs, expr)};
}

void add_window_operand(sumac_planner *planner, sumac_window_operands *operands, sumac_window_operand operand)
{
    *ARENA_PUSH(&planner->plan->arena, operands->items, operands->count) = operand;
}

/* Returns the index of `operand` in `inputs`, and adds it if it is absent. */
static size_t intern_input(sumac_planner *planner, sumac_window_operands *inputs,
                           sumac_window_operand operand)
{
    size_t index = 0;
    while (index < inputs->count && inputs->items[index].expr != operand.expr)
        index++;
    if (index == inputs->count)
        add_window_operand(planner, inputs, operand);
    inputs->items[index].is_compared |= operand.is_compared;
    return index;
}

static size_t add_input(call_builder *builder, sumac_expr expr, bool is_compared)
{
    sumac_window_operand operand = make_window_operand(builder->planner, expr);
    operand.is_compared = is_compared;
    return intern_input(builder->planner, &builder->pass.inputs, operand);
}

static sumac_expr lower_unary_call(sumac_planner *planner, const char *name, sumac_expr arg)
{
    return lower_call(planner, planner->plan->finalize.exprs, (sumac_sql_location){}, name, &arg, 1);
}

static bool is_group_interval(sumac_planner *planner, sumac_ast_node *node)
{
    return expr_pool_is_interval(planner->plan->finalize.exprs, lower_group_expr(planner, node, USE_RAW));
}

/* Lowers `node` as lower_group_expr does, but converts an interval to seconds. */
static sumac_expr lower_scalar(sumac_planner *planner, sumac_ast_node *node, sumac_use use)
{
    return is_group_interval(planner, node)
               ? lower_unary_call(planner, "epoch", lower_group_expr(planner, node, USE_RAW))
               : lower_group_expr(planner, node, use);
}

/* Returns the value of `node`, which must be a constant integer of at least `min_value`. */
static int64_t evaluate_count(sumac_planner *planner, sumac_ast_node *node, int64_t min_value,
                              const char *name)
{
    sumac_vector value;
    int64_t count;
    if (expr_pool_get_constant(planner->plan->finalize.exprs, lower_group_expr(planner, node, USE_NUMBER),
                               &value) &&
        !vector_is_null(&value, 0) && number_to_int64(value.words[0], &count) && count >= min_value)
        return MAX(MIN(count, MAX_ROW_OFFSET), -MAX_ROW_OFFSET);
    report_usage_error(planner->err, node->location, nullptr, "%s must be a constant integer%s", name,
                       min_value < 0 ? ""
                       : min_value   ? " from 1"
                                     : " from 0");
    return 1;
}

static void lower_window_function(call_builder *builder)
{
    sumac_planner *planner = builder->planner;
    sumac_window_call *call = &builder->call;
    const sumac_window_function *function = call->function;
    sumac_ast_node *node = builder->node, **args = node->args.items;
    size_t arg_count = node->args.count - 1;
    if (arg_count < function->min_args || arg_count > function->max_args) {
        report_usage_error(planner->err, node->location, nullptr, "%s takes %zu%s argument%s, not %zu",
                           node->text.data, function->min_args,
                           function->min_args < function->max_args
                               ? arena_printf(planner->arena, " to %zu", function->max_args).data
                               : "",
                           function->max_args == 1 ? "" : "s", arg_count);
        return;
    }
    size_t value_count = (function->flags & WINDOW_FETCHES_VALUE) != 0;
    call->parameter =
        arg_count > value_count
            ? evaluate_count(planner, args[value_count], function->min_parameter, function->parameter_name)
            : 1;
    builder->result_hints.is_inexact = function->compute_divisors != nullptr;
    if (!value_count)
        return;
    builder->returns_seconds = is_group_interval(planner, args[0]);
    call->args[call->arg_count++] = add_input(builder, lower_scalar(planner, args[0], USE_RAW), false);
    call->type = builder->pass.inputs.items[0].type;
    builder->result_hints = builder->pass.inputs.items[0].hints;
}

static sumac_expr lower_aggregate_argument(call_builder *builder, sumac_ast_node *arg, sumac_use use,
                                           bool is_first)
{
    sumac_planner *planner = builder->planner;
    const sumac_agg_function *function = builder->call.aggregate.function;
    sumac_expr raw = lower_group_expr(planner, arg, USE_RAW);
    if (is_first && is_group_interval(planner, arg))
        builder->returns_seconds =
            function->result == AGG_RETURNS_ARG_TYPE || aggregate_accepts_intervals(builder->node);
    if (is_first && aggregate_accepts_times(builder->node) &&
        is_time_valued(planner->plan->finalize.exprs, raw)) {
        builder->returns_microseconds = true;
        return lower_unary_call(planner, "epoch_us", raw);
    }
    if (use == USE_VALUE && text_equal(builder->node->text, TEXT("list")) &&
        make_window_operand(planner, raw).hints.has_text)
        use = USE_TEXT;
    return use == USE_ORDERING || (is_first && builder->returns_seconds)
               ? lower_scalar(planner, arg, use)
               : lower_group_expr(planner, arg, use);
}

static void lower_window_aggregate(call_builder *builder)
{
    sumac_planner *planner = builder->planner;
    sumac_window_call *call = &builder->call;
    sumac_aggregate *aggregate = &call->aggregate;
    sumac_aggregate_syntax syntax;
    if (!bind_aggregate_function(planner, builder->node, &syntax, aggregate))
        return;
    size_t arg_count = aggregate->function->arg_count;
    for (size_t i = 0; i < arg_count + aggregate->order_count; i++) {
        sumac_use use = i < arg_count ? aggregate_get_arg_use(aggregate, i) : USE_ORDERING;
        sumac_ast_node *arg =
            i < arg_count ? syntax.args.items[i] : syntax.order.items[i - arg_count]->args.items[0];
        size_t input =
            add_input(builder, lower_aggregate_argument(builder, arg, use, i == 0), use == USE_ORDERING);
        call->args[call->arg_count++] = input;
        aggregate->types[i] = builder->pass.inputs.items[input].type;
        aggregate->hints[i] = builder->pass.inputs.items[input].hints;
    }
    if (syntax.filter)
        call->filter = add_input(builder, lower_group_expr(planner, syntax.filter, USE_CONDITION), false);
    call->type = aggregate_get_result_type(aggregate);
    builder->result_hints = get_aggregate_type_hints(aggregate);
}

sumac_use window_get_order_use(sumac_planner *planner, const sumac_ast_node *over)
{
    for (size_t i = OVER_START; i <= OVER_END && text_equal(over->text, TEXT("range")); i++) {
        sumac_ast_list offset = over->args.items[i]->args;
        if (offset.count && !offset.items[0]->has_aggregate && !offset.items[0]->has_window)
            return is_interval_expr(planner, offset.items[0]) ? USE_TIME : USE_NUMBER;
    }
    return USE_RAW;
}

static void check_range_offset(sumac_planner *planner, sumac_ast_node *offset)
{
    sumac_vector value;
    if (!expr_pool_get_constant(planner->plan->finalize.exprs, lower_scalar(planner, offset, USE_NUMBER),
                                &value) ||
        vector_is_null(&value, 0) || number_get_sign(value.words[0]) < 0)
        report_usage_error(
            planner->err, offset->location, nullptr,
            "the offset of a RANGE frame must be a constant number or interval, and not negative");
}

static sumac_frame_bound lower_bound(call_builder *builder, const sumac_ast_node *over, size_t arg_index)
{
    sumac_planner *planner = builder->planner;
    const sumac_ast_node *bound = over->args.items[arg_index];
    bool counts_rows = text_equal(over->text, TEXT("rows")),
         is_preceding = text_equal(bound->text, TEXT("preceding"));
    const sumac_window_operands *order = &builder->pass.order;
    if (text_equal(bound->text, TEXT("current")))
        return (sumac_frame_bound){.kind = counts_rows    ? BOUND_ROWS
                                           : order->count ? BOUND_PEERS
                                                          : BOUND_UNBOUNDED};
    if (!bound->args.count)
        return (sumac_frame_bound){.kind = BOUND_UNBOUNDED};
    sumac_ast_node *offset = bound->args.items[0];
    if (counts_rows)
        return (sumac_frame_bound){.kind = BOUND_ROWS,
                                   .row_offset =
                                       (is_preceding ? -1 : 1) *
                                       evaluate_count(planner, offset, 0, "the offset of a ROWS frame")};
    if (order->count != 1) {
        report_usage_error(planner->err, bound->location, nullptr,
                           "a RANGE frame with an offset needs exactly one ORDER BY term, not %zu",
                           order->count);
        return (sumac_frame_bound){};
    }
    check_range_offset(planner, offset);
    const sumac_expr args[] = {order->items->expr, lower_group_expr(planner, offset, USE_RAW)};
    sumac_expr value =
        lower_call(planner, planner->plan->finalize.exprs, bound->location,
                   is_preceding != order->items->direction.is_descending ? "-" : "+", args, countof(args));
    builder->call.range_input = add_input(builder, order->items->expr, false);
    return (sumac_frame_bound){.kind = BOUND_VALUE, .input = add_input(builder, value, false)};
}

static void lower_over(call_builder *builder, const sumac_ast_node *over)
{
    sumac_planner *planner = builder->planner;
    sumac_ast_list partition = over->args.items[OVER_PARTITION]->args,
                   order = over->args.items[OVER_ORDER]->args;
    for (size_t i = 0; i < partition.count; i++)
        if (partition.items[i]->kind != AST_GROUPING_SET || planner->plan->set_count > 1)
            add_window_operand(
                planner, &builder->pass.partition,
                make_window_operand(planner, lower_scalar(planner, partition.items[i], USE_RAW)));
    for (size_t i = 0; i < order.count; i++) {
        sumac_ast_node *value = order.items[i]->args.items[0];
        sumac_use use = window_get_order_use(planner, over);
        if (use == USE_NUMBER &&
            make_window_operand(planner, lower_group_expr(planner, value, USE_RAW)).type == TYPE_DATE)
            use = USE_RAW;
        sumac_window_operand term = make_window_operand(
            planner, lower_sort_value(planner, planner->plan->finalize.exprs, value->location,
                                      lower_scalar(planner, value, use)));
        term.direction = order.items[i]->direction;
        add_window_operand(planner, &builder->pass.order, term);
    }
    builder->call.start = lower_bound(builder, over, OVER_START);
    builder->call.end = lower_bound(builder, over, OVER_END);
}

static bool are_operands_equal(sumac_window_operands a, sumac_window_operands b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (a.items[i].expr != b.items[i].expr ||
            memcmp(&a.items[i].direction, &b.items[i].direction, sizeof(sumac_sort_direction)) != 0)
            return false;
    return a.count == b.count;
}

/* Returns true if the results of `calls` do not depend on the order of a partition's rows. */
static bool ignores_order(const sumac_window_call *calls, size_t count)
{
    for (const sumac_window_call *call = calls; call < calls + count; call++)
        if (!call->aggregate.function || call->start.kind != BOUND_UNBOUNDED ||
            call->end.kind != BOUND_UNBOUNDED || call->aggregate.function->flags & AGG_NEEDS_POSITIONS)
            return false;
    return true;
}

/* Returns the pass for the call: a compatible one after the passes that it reads, or else a new one. */
static sumac_window_pass *choose_pass(call_builder *builder)
{
    sumac_planner *planner = builder->planner;
    sumac_finalize_plan *finalize = &planner->plan->finalize;
    uint8_t *uses = ARENA_ARRAY(planner->arena, uint8_t, plan_get_finalize_column_count(planner->plan));
    window_pass_collect_uses(&builder->pass, finalize->exprs, uses);
    for (size_t i = finalize->pass_count; i-- > planner->first_open_pass;) {
        sumac_window_pass *pass = &finalize->passes[i];
        bool is_dependency = false;
        for (size_t j = 0; j < pass->call_count; j++)
            is_dependency |= uses[pass->calls[j].result_column] != 0;
        if (is_dependency)
            break;
        if (!are_operands_equal(pass->partition, builder->pass.partition))
            continue;
        if (ignores_order(&builder->call, 1) || are_operands_equal(pass->order, builder->pass.order))
            return pass;
        if (ignores_order(pass->calls, pass->call_count)) {
            pass->order = builder->pass.order;
            return pass;
        }
    }
    sumac_window_pass *pass = ARENA_PUSH(&planner->plan->arena, finalize->passes, finalize->pass_count);
    *pass = (sumac_window_pass){
        .filter = EXPR_NONE, .partition = builder->pass.partition, .order = builder->pass.order};
    return pass;
}

/* Moves the inputs of `call` from the builder to `pass`, and updates its indexes. */
static void move_inputs(const call_builder *builder, sumac_window_pass *pass, sumac_window_call *call)
{
    size_t *indexes[AGG_MAX_ARGS + 4] = {&call->filter, &call->range_input,
                                         call->start.kind == BOUND_VALUE ? &call->start.input : nullptr,
                                         call->end.kind == BOUND_VALUE ? &call->end.input : nullptr};
    for (size_t i = 0; i < call->arg_count; i++)
        indexes[4 + i] = &call->args[i];
    for (size_t i = 0; i < countof(indexes); i++)
        if (indexes[i] && *indexes[i] != WINDOW_NO_INPUT)
            *indexes[i] =
                intern_input(builder->planner, &pass->inputs, builder->pass.inputs.items[*indexes[i]]);
}

static sumac_expr add_result_column(call_builder *builder)
{
    sumac_plan *plan = builder->planner->plan;
    sumac_window_pass *pass = choose_pass(builder);
    size_t column = builder->call.result_column = plan_get_finalize_column_count(plan);
    if (++plan->finalize.window_count > WINDOW_MAX_CALLS)
        report_limit_error(builder->planner->err, builder->node->location,
                           "the query is over the limit of %zu window calls", WINDOW_MAX_CALLS);
    else
        plan->finalize.hints[column] = builder->result_hints;
    move_inputs(builder, pass, &builder->call);
    *ARENA_PUSH(&plan->arena, pass->calls, pass->call_count) = builder->call;
    if (has_sql_error(builder->planner->err))
        return expr_pool_add_null(plan->finalize.exprs);
    return expr_pool_add_column(plan->finalize.exprs, (uint32_t)column, builder->call.type,
                                builder->node->location.source ? builder->node->location.text
                                                               : builder->node->text,
                                builder->result_hints);
}

sumac_expr lower_window(sumac_planner *planner, sumac_ast_node *node)
{
    size_t cached = hash_map_find(&planner->window_exprs, HASH_MAP_KEY(node->expr_id));
    if (cached != HASH_MAP_NOT_FOUND)
        return (sumac_expr)cached;
    call_builder builder = {
        .planner = planner,
        .node = node,
        .pass.filter = EXPR_NONE,
        .call = {.filter = WINDOW_NO_INPUT, .range_input = WINDOW_NO_INPUT, .type = TYPE_NUMBER}};
    if ((builder.call.function = window_function_find(node->text)))
        lower_window_function(&builder);
    else
        lower_window_aggregate(&builder);
    lower_over(&builder, node->args.items[node->args.count - 1]);
    if (has_sql_error(planner->err))
        return expr_pool_add_null(planner->plan->finalize.exprs);
    builder.result_hints.is_additive = false;
    sumac_expr result = add_result_column(&builder);
    if (builder.returns_seconds)
        result = interval_from_seconds(planner, result);
    if (builder.returns_microseconds)
        result = lower_unary_call(planner, "make_timestamp", lower_unary_call(planner, "round", result));
    hash_map_insert(&planner->window_exprs, planner->arena, HASH_MAP_KEY(node->expr_id), result);
    return result;
}

void add_group_filter(sumac_planner *planner, size_t pass_index, sumac_expr condition)
{
    sumac_finalize_plan *finalize = &planner->plan->finalize;
    sumac_expr *filter =
        pass_index < finalize->pass_count ? &finalize->passes[pass_index].filter : &finalize->having;
    const sumac_expr args[] = {*filter, condition};
    *filter = *filter == EXPR_NONE
                  ? condition
                  : lower_call(planner, finalize->exprs, (sumac_sql_location){}, "and", args, countof(args));
}
