/* Plans sum and avg of a FLOAT or DOUBLE column on its binary values, instead of their shortest decimals. */
#include "coordinator/sql/planner/double_sum.h"

#include "common/value/binary_float.h"

const sumac_agg_function *find_double_aggregate(const sumac_agg_function *function,
                                                const sumac_ast_node *argument)
{
    bool is_sum = strcmp(function->name, "sum") == 0;
    if (!is_sum && strcmp(function->name, "avg") != 0 && strcmp(function->name, "mean") != 0)
        return nullptr;
    return argument->kind == AST_COLUMN && argument->column->hints.float_bytes
               ? agg_find_function(is_sum ? "sum of doubles" : "avg of doubles")
               : nullptr;
}

sumac_expr lower_double_argument(sumac_planner *planner, sumac_ast_node *argument)
{
    sumac_plan *plan = planner->plan;
    sumac_unified_column column = *argument->column;
    if (column.spec.kind != COLUMN_FIELD || column.spec.type != TYPE_NUMBER) {
        sumac_expr number = lower_row_expr(planner, argument, USE_NUMBER), bits = number;
        const char *name = column.hints.float_bytes == sizeof(float) ? "float bits" : "double bits";
        return expr_pool_add_call(plan->exprs, name, &number, 1, &bits, planner->err) ? bits : number;
    }
    /* The scan provides the bits as a column of their own, and never converts them to decimals. */
    column.spec.type = TYPE_DOUBLE_BITS;
    column.plan_index = COLUMN_NONE;
    for (size_t i = 0; i < plan->column_count; i++)
        if (plan->columns[i].kind == COLUMN_FIELD && plan->columns[i].type == TYPE_DOUBLE_BITS &&
            text_equal(plan->columns[i].name, column.spec.name))
            column.plan_index = i;
    return expr_pool_add_column(plan->exprs, project_column(planner, &column), TYPE_DOUBLE_BITS,
                                column.spec.name, column.hints);
}
