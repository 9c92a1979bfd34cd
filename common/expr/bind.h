/*
 * Expression binding: converts a function call from a query into type-checked nodes, inserting implicit
 * conversions. Functions that return sumac_expr return EXPR_NONE on failure and propagate an EXPR_NONE
 * argument, so rewrites can be nested without error checks.
 */
#pragma once

#include "common/expr/function.h"

struct sumac_expr_binder {
    sumac_expr_pool *exprs;
    sumac_error *err;
};

static inline const sumac_expr_node *binder_get_node(const sumac_expr_binder *binder, sumac_expr expr)
{
    return expr_pool_get_node(binder->exprs, expr);
}

sumac_expr bind_call(sumac_expr_binder *binder, const char *name, const sumac_expr *args, size_t count);
#define BIND(binder, name, ...)                                                                              \
    bind_call(binder, name, (const sumac_expr[]){__VA_ARGS__}, countof(((const sumac_expr[]){__VA_ARGS__})))
/* Converts each argument to the type in the function's signature, and adds the call node. */
sumac_bind_fn bind_by_signature;

sumac_expr bind_for_use(sumac_expr_binder *binder, sumac_expr expr, sumac_use use);
/* Like bind_for_use, but converts to exactly `type`. TYPE_CELL accepts only cells and NULL. */
sumac_expr bind_as_type(sumac_expr_binder *binder, sumac_expr expr, sumac_type type);
/* Finds the type to which all `values` are converted for a comparison or a conditional expression. */
bool binder_find_common_type(sumac_expr_binder *binder, const sumac_expr *values, size_t count,
                             sumac_type *common_type);

sumac_expr bind_integer_literal(sumac_expr_binder *binder, int64_t value);
/* Sets the binder's error to SUMAC_EUSAGE and evaluates to EXPR_NONE. */
#define BIND_FAIL(binder, ...) (sumac_fail((binder)->err, SUMAC_EUSAGE, __VA_ARGS__), EXPR_NONE)
