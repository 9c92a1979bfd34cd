#include "common/plan/plan.h"

#include "common/base/memory.h"

void plan_clear_grouping(sumac_plan *plan)
{
    plan->key_count = plan->aggregate_count = plan->set_count = plan->output_count = 0;
    plan->offset = 0;
    plan->has_row_windows = false;
    plan->rank_limit = (sumac_rank_limit){};
    expr_pool_destroy(&plan->finalize.exprs);
    plan->pivot = (sumac_pivot){.fill = TEXT_NULL, .first_position = EXPR_NONE, .cell_row_count = EXPR_NONE};
    plan->limit = LIMIT_NONE;
    plan->finalize =
        (sumac_finalize_plan){.exprs = expr_pool_new(&plan->input.time_rules), .having = EXPR_NONE};
}

sumac_plan *plan_new(void)
{
    sumac_plan *plan = MEM_NEW(sumac_plan);
    plan->exprs = expr_pool_new(&plan->input.time_rules);
    plan->where = plan->default_time = EXPR_NONE;
    plan_clear_grouping(plan);
    return plan;
}

void plan_destroy(sumac_plan **plan)
{
    if (!*plan)
        return;
    expr_pool_destroy(&(*plan)->exprs);
    expr_pool_destroy(&(*plan)->finalize.exprs);
    arena_free(&(*plan)->arena);
    free(*plan);
    *plan = nullptr;
}

const sumac_operator_plan *plan_find_operator(const sumac_plan *plan, sumac_operator_kind kind)
{
    for (size_t i = 0; i < plan->operator_count; i++)
        if (plan->operators[i].kind == kind)
            return &plan->operators[i];
    return nullptr;
}

sumac_result_schema plan_get_result_schema(const sumac_plan *plan, sumac_arena *arena)
{
    sumac_field *fields = ARENA_ARRAY(arena, sumac_field, plan->output_count);
    for (size_t i = 0; i < plan->output_count; i++)
        fields[i] = plan->outputs[i].field;
    return (sumac_result_schema){.fields = fields,
                                 .field_count = plan->output_count,
                                 .layout = plan->finalize.layout,
                                 .zone = &plan->input.time_rules.zone};
}
