#include "common/plan/time_filter.h"

static bool reads_only_scanned_columns(const sumac_plan *plan, sumac_expr expr, sumac_arena *arena)
{
    uint8_t *uses = ARENA_ARRAY(arena, uint8_t, plan->column_count);
    expr_pool_collect_uses(plan->exprs, expr, uses);
    for (size_t i = 0; i < plan->column_count; i++)
        if (uses[i] && !column_kind_is_scanned(plan->columns[i].kind))
            return false;
    return true;
}

sumac_time_filter plan_split_time_range(const sumac_plan *plan, sumac_arena *arena)
{
    sumac_time_filter filter = expr_pool_split_time_range(plan->exprs, plan->where, arena);
    if (filter.time != EXPR_NONE && !reads_only_scanned_columns(plan, filter.time, arena)) {
        filter = expr_pool_split_time_range(plan->exprs, EXPR_NONE, arena);
        *ARENA_PUSH(arena, filter.conjuncts, filter.conjunct_count) = plan->where;
    }
    if (filter.time == EXPR_NONE && plan->default_time != EXPR_NONE &&
        reads_only_scanned_columns(plan, plan->default_time, arena))
        filter.time = expr_pool_skip_date_conversion(plan->exprs, plan->default_time);
    return filter;
}
