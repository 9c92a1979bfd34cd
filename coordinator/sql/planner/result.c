/* Plans the outputs, the HAVING condition and the sort terms. */
#include "common/value/nested_hints.h"
#include "coordinator/sql/planner/nested.h"
#include "coordinator/sql/planner/planning.h"

static sumac_output *add_output(sumac_planner *planner, const sumac_relation_entry *entry,
                                const sumac_expr_pool *exprs, sumac_expr expr)
{
    sumac_plan *plan = planner->plan;
    sumac_output *output = ARENA_PUSH(&plan->arena, plan->outputs, plan->output_count);
    *output = (sumac_output){.expr = expr,
                             .field = {.name = arena_copy(&plan->arena, entry->name),
                                       .type = expr_pool_get_type(exprs, expr),
                                       .role = ROLE_KEY,
                                       .hints = expr_pool_get_hints(exprs, expr)}};
    output->field.nested_hints =
        nested_hints_merge(TEXT(""), get_nested_hints(planner, entry->value), &plan->arena);
    return output;
}

void plan_streamed_result(sumac_planner *planner, const sumac_relation *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        add_output(planner, outputs->entries[i], planner->plan->exprs,
                   lower_row_expr(planner, outputs->entries[i]->value, USE_RAW));
}

static void add_group_output(sumac_planner *planner, const sumac_relation_entry *entry,
                             sumac_grouping_set rolled_up_keys)
{
    const sumac_plan *plan = planner->plan;
    sumac_ast_node *value = entry->value;
    sumac_output *output =
        add_output(planner, entry, plan->finalize.exprs, lower_group_expr(planner, value, USE_RAW));
    if (has_sql_error(planner->err))
        return;
    size_t key_index = find_group_key(planner, value);
    if (key_index < GROUPING_SET_MAX_KEYS && rolled_up_keys)
        output->field.key_bit = UINT64_C(1) << key_index;
    if ((value->has_aggregate || value->has_window) && !value->is_passthrough)
        output->field.role = ROLE_MEASURE;
    output->is_count = value->kind == AST_AGGREGATE &&
                       (plan->aggregates[value->aggregate_index].function->flags & AGG_IS_COUNT);
}

static void add_order_term(sumac_planner *planner, const sumac_ast_node *term)
{
    sumac_plan *plan = planner->plan;
    sumac_ast_node *value = term->args.items[0];
    sumac_order_term order_term = {.expr = EXPR_NONE, .column = TEXT_NULL, .direction = term->direction};
    if (value->kind == AST_NAME) {
        order_term.column = arena_copy(&plan->arena, value->text);
    } else {
        order_term.expr = lower_group_expr(planner, value, USE_RAW);
        if (expr_pool_is_interval(plan->finalize.exprs, order_term.expr))
            order_term.expr =
                lower_call(planner, plan->finalize.exprs, value->location, "epoch", &order_term.expr, 1);
        order_term.expr = lower_sort_value(planner, plan->finalize.exprs, value->location, order_term.expr);
        order_term.hints = expr_pool_get_hints(plan->finalize.exprs, order_term.expr);
    }
    *ARENA_PUSH(&plan->arena, plan->finalize.order, plan->finalize.order_count) = order_term;
}

static sumac_type_hints get_aggregate_number_hints(const sumac_aggregate *call)
{
    const unsigned flags = call->function->flags;
    /* approx_count_distinct is implicitly distinct, and reads its argument as written. */
    const bool is_distinct =
        call->is_distinct || (call->function->arg_count && call->function->uses[0] == USE_RAW);
    return (sumac_type_hints){.is_inexact = (flags & AGG_IS_INEXACT) ||
                                            (call->hints[0].is_inexact && !(flags & AGG_IS_COUNT)),
                              .is_additive = (flags & (AGG_IS_SUM | AGG_IS_COUNT)) && !is_distinct};
}

sumac_type_hints get_aggregate_type_hints(const sumac_aggregate *call)
{
    if (aggregate_get_result_type(call) == TYPE_NUMBER)
        return get_aggregate_number_hints(call);
    if (call->function->result == AGG_RETURNS_JSON)
        return (sumac_type_hints){.type = COLUMN_TYPE_JSON};
    if (call->function->result != AGG_RETURNS_ARG_TYPE || !type_is_text(call->types[0]))
        return (sumac_type_hints){};
    sumac_type_hints hints = call->hints[0];
    if (call->function->uses[0] == USE_ORDERING &&
        hints.unit == UNIT_NONE) /* min and max print bare numbers in canonical form */
        hints.style_mask = style_to_bit(NUMBER_STYLE_UNKNOWN);
    return hints;
}

static void propagate_type_hints(sumac_planner *planner)
{
    sumac_plan *plan = planner->plan;
    plan->finalize.hints =
        ARENA_ARRAY(&plan->arena, sumac_type_hints, plan_get_finalize_column_count(plan) + WINDOW_MAX_CALLS);
    for (size_t i = 0; i < plan->key_count; i++)
        plan->finalize.hints[i] = expr_pool_get_hints(plan->exprs, plan->keys[i]);
    for (size_t i = 0; i < plan->aggregate_count; i++)
        plan->finalize.hints[plan->key_count + i] = get_aggregate_type_hints(&plan->aggregates[i]);
}

/* The order is --fill-gaps, HAVING, the windows, QUALIFY, then --per. */
static void plan_filters(sumac_planner *planner, const sumac_result_clauses *result)
{
    const sumac_finalize_plan *finalize = &planner->plan->finalize;
    if (result->having)
        reject_windows(planner, result->having, "HAVING");
    sumac_expr having = result->having ? lower_group_expr(planner, result->having, USE_CONDITION) : EXPR_NONE;
    sumac_expr qualify =
        result->qualify ? lower_group_expr(planner, result->qualify, USE_CONDITION) : EXPR_NONE;
    size_t qualify_index = finalize->pass_count;
    if (result->qualify) {
        planner->first_open_pass = qualify_index;
        planner->window_exprs = (sumac_hash_map){};
    }
    sumac_expr per_limit =
        result->per_limit ? lower_group_expr(planner, result->per_limit, USE_CONDITION) : EXPR_NONE;
    if (result->having)
        add_group_filter(planner, result->fills_gaps, having);
    if (result->qualify)
        add_group_filter(planner, qualify_index, qualify);
    if (result->per_limit)
        add_group_filter(planner, finalize->pass_count, per_limit);
    if (result->per_limit || result->qualify)
        push_down_rank_limit(planner, result->per_limit ? result->per_limit : result->qualify);
}

void plan_grouped_result(sumac_planner *planner, const sumac_result_clauses *result)
{
    sumac_plan *plan = planner->plan;
    for (size_t i = 0; i < result->outputs->count; i++)
        plan_aggregates(planner, result->outputs->entries[i]->value);
    if (result->having)
        plan_aggregates(planner, result->having);
    if (result->qualify)
        plan_aggregates(planner, result->qualify);
    for (size_t i = 0; i < result->order.count; i++)
        plan_aggregates(planner, result->order.items[i]);
    propagate_type_hints(planner);

    if (!plan->set_count)
        add_grouping_set(planner, 0);
    if (result->fills_gaps)
        plan_gap_filling(planner);
    sumac_grouping_set rolled_up_keys = 0;
    for (size_t i = 0; i < plan->set_count; i++)
        rolled_up_keys |= plan->sets[i];
    for (size_t i = 0; i < result->outputs->count; i++)
        add_group_output(planner, result->outputs->entries[i], rolled_up_keys);
    for (size_t i = 0; i < result->order.count; i++)
        add_order_term(planner, result->order.items[i]);
    plan_filters(planner, result);
}
