/*
 * Plans windows over rows. Each row becomes a group whose first key is its position, so that they execute as
 * windows over groups. Workers evaluate the largest expressions that contain no window, and convert them for
 * their use, so that a bad value is reported with its file and line.
 */
#include "coordinator/sql/parser/window.h"
#include "coordinator/sql/planner/planning.h"

/* Returns a node that has the value of the window-free `value` in the row's group. */
static sumac_ast_node *forward_value(sumac_planner *planner, sumac_ast_node *value, sumac_use use)
{
    sumac_expr_pool *exprs = planner->plan->exprs;
    sumac_expr raw = lower_row_expr(planner, value, USE_RAW);
    sumac_type type = expr_pool_get_type(exprs, raw);
    bool is_text = type_is_text(type) && !is_interval_expr(planner, value);
    if (is_text && use >= USE_NUMBER && use != USE_CONDITION &&
        (use == USE_TIME || is_time_valued(exprs, raw))) {
        sumac_ast_node *name = ast_node_new(
            planner->arena, AST_STRING, value->location,
            expr_pool_get_hints(exprs, raw).type == COLUMN_TYPE_DATE ? TEXT("date") : TEXT("timestamp"));
        value = assign_expr_id(
            planner, ast_add_arg(planner->arena, ast_wrap_node(planner->arena, AST_CALL, TEXT("cast"), value),
                                 assign_expr_id(planner, name)));
        is_text = false;
    }
    /* A key would drop a number's trailing zeros, and keep a cell's null tokens. */
    const char *function =
        type == TYPE_NUMBER || (is_text && use == USE_NUMBER) ? "sum"
        : is_text && use == USE_CONDITION                     ? "bool_or"
        : is_text && (use == USE_VALUE || use == USE_ORDERING) && !expr_pool_get_hints(exprs, raw).has_text
            ? "any_value"
            : nullptr;
    if (function)
        return make_resolved_aggregate(planner, function, value);
    add_group_key(planner, value);
    return value;
}

static sumac_use get_argument_use(sumac_planner *planner, const sumac_ast_node *node, size_t arg_index,
                                  sumac_use use)
{
    if (node->kind == AST_FILTER)
        return USE_CONDITION;
    if (node->kind == AST_OVER)
        return arg_index == OVER_ORDER ? window_get_order_use(planner, node) : USE_RAW;
    if (node->kind == AST_TUPLE || node->kind == AST_ORDER)
        return use;
    if (node->kind == AST_CALL && token_is_one_of((sumac_token){TOKEN_WORD, node->text}, "coalesce ifnull"))
        return USE_VALUE;
    if (node->kind == AST_CALL)
        return token_is_one_of((sumac_token){TOKEN_WORD, node->text}, "* / // %") ? USE_NUMBER : USE_RAW;
    if (node->kind != AST_WINDOW)
        return USE_RAW;
    const sumac_aggregate call = {.function = agg_find_function(node->text.data),
                                  .is_distinct = node->is_distinct};
    if (!call.function)
        return USE_VALUE;
    return arg_index < call.function->arg_count ? aggregate_get_arg_use(&call, arg_index) : USE_ORDERING;
}

/* Returns a copy of `node` that reads the row's group instead of the row. */
static sumac_ast_node *forward_row_values(sumac_planner *planner, sumac_ast_node *node, sumac_use use)
{
    if (!node->has_column_ref || has_sql_error(planner->err))
        return node;
    if (!node->has_window && (node->kind == AST_COLUMN || node->kind == AST_CALL))
        return forward_value(planner, node, use);
    sumac_ast_node *copy = ast_node_new(planner->arena, node->kind, node->location, node->text);
    copy->is_distinct = node->is_distinct;
    copy->direction = node->direction;
    for (size_t i = 0; i < node->args.count; i++)
        ast_add_arg(
            planner->arena, copy,
            forward_row_values(planner, node->args.items[i], get_argument_use(planner, node, i, use)));
    return assign_expr_id(planner, copy);
}

/* Lets the workers apply the rank limit of the only pass. */
static void plan_worker_rank_limit(sumac_planner *planner, const sumac_ast_node *qualify)
{
    sumac_plan *plan = planner->plan;
    sumac_rank_limit *rank_limit = &plan->rank_limit;
    uint64_t limit;
    const sumac_ast_node *rank = find_limited_rank(qualify, &limit);
    sumac_ast_node **over = rank->args.items[0]->args.items;
    sumac_ast_list partition = over[OVER_PARTITION]->args;
    for (size_t i = 0; i < partition.count; i++)
        *ARENA_PUSH(&plan->arena, rank_limit->partition, rank_limit->partition_count) =
            lower_row_expr_as_scalar(planner, partition.items[i], USE_RAW);
    const sumac_ast_node *term = over[OVER_ORDER]->args.items[0];
    sumac_expr expr = lower_sort_value(planner, plan->exprs, term->location,
                                       lower_row_expr_as_scalar(planner, term->args.items[0], USE_RAW));
    rank_limit->limit = limit;
    rank_limit->term = (sumac_order_term){
        .expr = expr, .direction = term->direction, .hints = expr_pool_get_hints(plan->exprs, expr)};
}

void plan_windowed_rows(sumac_planner *planner, const sumac_result_clauses *clauses)
{
    sumac_plan *plan = planner->plan;
    add_group_key(planner, make_generated_column(planner, COLUMN_POSITION, TEXT("position")));
    plan->has_row_windows = true;
    sumac_relation outputs = {};
    sumac_result_clauses result = {.outputs = &outputs};
    for (size_t i = 0; i < clauses->outputs->count; i++) {
        sumac_relation_entry entry = *clauses->outputs->entries[i];
        entry.value = forward_row_values(planner, entry.value, USE_RAW);
        relation_add_entry(&outputs, planner->arena, entry);
    }
    for (size_t i = 0; i < clauses->order.count; i++)
        ast_list_append(planner->arena, &result.order,
                        forward_row_values(planner, clauses->order.items[i], USE_RAW));
    if (clauses->qualify)
        result.qualify = forward_row_values(planner, clauses->qualify, USE_CONDITION);
    plan_grouped_result(planner, &result);
    if (plan->finalize.pass_count == 1 && plan->finalize.passes->rank_limit)
        plan_worker_rank_limit(planner, clauses->qualify);
    for (size_t i = 0; i < plan->output_count; i++)
        plan->outputs[i].field.role = ROLE_KEY;
}
