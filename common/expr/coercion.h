/* The conversions that the types of columns imply for the operands of comparisons and of time arithmetic. */
#pragma once

#include "common/expr/bind.h"

/* Converts the two `operands` of a comparison in place, where a column's type decides how they compare. */
[[nodiscard]] bool binder_coerce_operands(sumac_expr_binder *binder, sumac_expr *operands, bool is_equality);
/* Converts the date and timestamp columns among the two `operands` of the operator `name` in place. */
[[nodiscard]] bool binder_coerce_time_arithmetic(sumac_expr_binder *binder, const char *name,
                                                 sumac_expr *operands);
/* Returns the common type of cells from several columns: TYPE_CELL, unless their ranks are incomparable. */
sumac_type binder_find_cell_type(const sumac_expr_binder *binder, const sumac_expr *values, size_t count);

/*
 * Wraps `expr`, which was bound for USE_ORDERING, in a call that rejects the cells whose order is unknown:
 * ambiguous dates, and numbers with another unit. Returns `expr` if its column cannot have any.
 */
sumac_expr bind_rank_check(sumac_expr_binder *binder, sumac_expr expr);
bool node_is_rank_check(const sumac_expr_node *node);

/* These implement "check rank" and "whole date" in cast_functions. */
sumac_kernel_fn eval_rank_check, eval_whole_date;
[[nodiscard]] bool prepare_rank_check(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err);
