/* Recognizes a filter such as row_number() OVER (...) <= N, which lets a pass drop most rows before its sort.
 */
#include "coordinator/sql/parser/window.h"
#include "coordinator/sql/planner/planning.h"

sumac_ast_node *find_limited_rank(const sumac_ast_node *condition, uint64_t *limit)
{
    sumac_ast_node *rank = match_upper_bound(condition, limit);
    if (rank && is_ordered_rank(rank) && *limit > 0 && *limit <= RANK_FILTER_MAX_LIMIT)
        return rank;
    for (size_t i = 0; ast_is_call(condition, "and") && i < condition->args.count; i++)
        if ((rank = find_limited_rank(condition->args.items[i], limit)))
            return rank;
    return nullptr;
}

void push_down_rank_limit(sumac_planner *planner, const sumac_ast_node *condition)
{
    sumac_finalize_plan *finalize = &planner->plan->finalize;
    uint64_t limit;
    sumac_ast_node *rank = find_limited_rank(condition, &limit);
    if (!rank || has_sql_error(planner->err) || !finalize->pass_count)
        return;
    sumac_window_pass *pass = &finalize->passes[finalize->pass_count - 1];
    uint8_t *uses = ARENA_ARRAY(planner->arena, uint8_t, plan_get_finalize_column_count(planner->plan));
    expr_pool_collect_uses(finalize->exprs, lower_group_expr(planner, rank, USE_RAW), uses);
    /* A rollup needs a subtotal that fails the filter to order its children. */
    bool has_subtotals = planner->plan->set_count > 1;
    if (pass->call_count == 1 && uses[pass->calls->result_column] && !has_subtotals)
        pass->rank_limit = limit;
}
