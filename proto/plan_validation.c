#include "proto/plan_validation.h"

#include "common/exec/operator.h"
#include "common/plan/grouping.h"

static bool has_type(const sumac_expr_pool *exprs, sumac_expr expr, sumac_type type)
{
    return expr < expr_pool_get_count(exprs) && expr_pool_get_type(exprs, expr) == type;
}

static bool is_valid_condition(const sumac_expr_pool *exprs, sumac_expr expr)
{
    return expr == EXPR_NONE || has_type(exprs, expr, TYPE_BOOL);
}

static bool has_valid_signature(const sumac_aggregate *call)
{
    const sumac_agg_function *function = call->function;
    bool is_valid = function->flags & AGG_ACCEPTS_DISTINCT ||
                    call->is_distinct == ((function->flags & AGG_ALWAYS_DISTINCT) != 0);
    is_valid &= !call->order_count || function->flags & AGG_ACCEPTS_ORDER;
    for (size_t i = 0; i < MIN(function->arg_count, countof(function->uses)); i++) {
        is_valid &= function->uses[i] != USE_NUMBER || call->types[i] == TYPE_NUMBER;
        is_valid &= function->uses[i] != USE_TEXT || type_is_text(call->types[i]);
    }
    return is_valid;
}

static bool is_valid_aggregate(const sumac_plan *plan, const sumac_aggregate *call)
{
    bool is_valid = is_valid_condition(plan->exprs, call->filter) && has_valid_signature(call);
    for (size_t i = 0; i < aggregate_get_arg_count(call); i++)
        is_valid &= has_type(plan->exprs, call->args[i], call->types[i]);
    return is_valid;
}

static bool has_valid_type(const sumac_plan_column *column)
{
    return column->kind == COLUMN_FIELD || column->kind == COLUMN_DERIVED ||
           column->type == (column->kind == COLUMN_POSITION ? TYPE_NUMBER : TYPE_CELL);
}

static bool is_valid_scan(const sumac_plan *plan)
{
    bool is_valid = is_valid_condition(plan->exprs, plan->where) && operators_are_valid(plan);
    is_valid &=
        plan->default_time == EXPR_NONE || (plan->default_time < expr_pool_get_count(plan->exprs) &&
                                            expr_pool_get_type(plan->exprs, plan->default_time) == TYPE_TIME);
    for (size_t i = 0; i < plan->column_count; i++)
        is_valid &= has_valid_type(&plan->columns[i]);
    for (size_t i = 0; i < plan->key_count; i++)
        is_valid &= plan->keys[i] < expr_pool_get_count(plan->exprs);
    for (size_t i = 0; i < plan->rank_limit.partition_count; i++)
        is_valid &= plan->rank_limit.partition[i] < expr_pool_get_count(plan->exprs);
    is_valid &= !plan->rank_limit.limit || plan->rank_limit.term.expr < expr_pool_get_count(plan->exprs);
    is_valid &= !plan->has_row_windows || (plan->key_count && plan->set_count);
    for (size_t i = 0; plan->has_row_windows && i < plan->aggregate_count; i++)
        is_valid &= plan->aggregates[i].function->arg_count == 1;
    for (size_t i = 0; i < plan->row_order_count; i++)
        is_valid &= plan->row_order[i].expr < expr_pool_get_count(plan->exprs);
    for (size_t i = 0; i < plan->aggregate_count; i++)
        is_valid &= is_valid_aggregate(plan, &plan->aggregates[i]);
    for (size_t i = 0; i < plan->set_count; i++)
        is_valid &= plan->sets[i] >> MIN(plan->key_count, GROUPING_SET_MAX_KEYS) == 0;
    for (size_t i = 0; !plan_has_finalizer(plan) && i < plan->output_count; i++)
        is_valid &= has_type(plan->exprs, plan->outputs[i].expr, plan->outputs[i].field.type);
    return is_valid;
}

bool plan_has_valid_finalize_columns(const sumac_plan *plan)
{
    const sumac_finalize_plan *finalize = &plan->finalize;
    size_t next_column = plan->key_count + plan->aggregate_count + 1, call_count = 0;
    bool is_valid = plan->set_count == 1 && !plan->pivot.on_key_count && is_valid_scan(plan);
    for (size_t i = 0; i < finalize->pass_count; i++)
        for (size_t j = 0; j < finalize->passes[i].call_count; j++, call_count++)
            is_valid &= finalize->passes[i].calls[j].result_column - next_column < finalize->window_count;
    return is_valid && call_count == finalize->window_count;
}

static bool are_valid_operands(const sumac_expr_pool *exprs, sumac_window_operands operands)
{
    bool is_valid = true;
    for (size_t i = 0; i < operands.count; i++)
        is_valid &= has_type(exprs, operands.items[i].expr, operands.items[i].type);
    return is_valid;
}

static bool is_word_input(const sumac_window_pass *pass, size_t input)
{
    return input < pass->inputs.count && !type_is_text(pass->inputs.items[input].type);
}

static bool is_valid_bound(const sumac_window_pass *pass, const sumac_window_call *call,
                           sumac_frame_bound bound)
{
    return bound.kind != BOUND_VALUE || (pass->order.count == 1 && is_word_input(pass, bound.input) &&
                                         is_word_input(pass, call->range_input));
}

static bool is_valid_window_call(const sumac_window_pass *pass, const sumac_window_call *call)
{
    const sumac_window_operand *inputs = pass->inputs.items;
    bool is_valid = is_valid_bound(pass, call, call->start) && is_valid_bound(pass, call, call->end) &&
                    (call->filter == WINDOW_NO_INPUT || is_word_input(pass, call->filter));
    for (size_t i = 0; i < call->arg_count; i++)
        is_valid = is_valid && call->args[i] < pass->inputs.count &&
                   (call->function || inputs[call->args[i]].type == call->aggregate.types[i]);
    if (!call->function)
        return is_valid && has_valid_signature(&call->aggregate) &&
               call->arg_count == aggregate_get_arg_count(&call->aggregate) &&
               call->type == aggregate_get_result_type(&call->aggregate);
    if (call->function->flags & WINDOW_FETCHES_VALUE)
        return is_valid && call->arg_count && call->type == inputs[call->args[0]].type;
    return is_valid && call->type == TYPE_NUMBER && call->parameter >= call->function->min_parameter;
}

static bool is_valid_finalize(const sumac_plan *plan)
{
    const sumac_finalize_plan *finalize = &plan->finalize;
    const sumac_expr_pool *exprs = finalize->exprs;
    bool is_valid =
        is_valid_condition(exprs, finalize->having) && are_valid_operands(exprs, plan->exchange.window_keys);
    for (size_t i = 0; i < finalize->order_count; i++)
        is_valid &= finalize->order[i].expr < expr_pool_get_count(exprs);
    for (size_t i = 0; i < plan->output_count; i++)
        is_valid &= has_type(exprs, plan->outputs[i].expr, plan->outputs[i].field.type);
    for (size_t i = 0; i < finalize->pass_count; i++) {
        const sumac_window_pass *pass = &finalize->passes[i];
        is_valid &= is_valid_condition(exprs, pass->filter) && are_valid_operands(exprs, pass->partition) &&
                    are_valid_operands(exprs, pass->order) && are_valid_operands(exprs, pass->inputs) &&
                    (!pass->rank_limit || (pass->order.count && i + 1 == finalize->pass_count));
        for (size_t j = 0; j < pass->call_count; j++)
            is_valid &= is_valid_window_call(pass, &pass->calls[j]);
    }
    return is_valid;
}

static bool is_valid_exchange(const sumac_plan *plan)
{
    const sumac_exchange_plan *exchange = &plan->exchange;
    if (!exchange->bucket_count)
        return true;
    if (!plan->has_row_windows)
        return plan_is_streaming(plan) && exchange->join_key_count - 1 < plan->output_count;
    bool is_valid = plan->finalizes_on_workers && exchange->window_keys.count;
    for (size_t i = 0; i < plan_get_forwarded_count(plan); i++)
        is_valid &=
            has_type(plan->exprs, plan_get_forwarded_expr(plan, i), plan_get_group_column_type(plan, i));
    return is_valid;
}

bool plan_is_valid(const sumac_plan *plan)
{
    return is_valid_scan(plan) && is_valid_exchange(plan) &&
           (!plan->finalizes_on_workers || is_valid_finalize(plan));
}
