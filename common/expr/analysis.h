/* Properties of expressions that do not depend on the ids of their nodes. */
#pragma once

#include "common/base/digest.h"
#include "common/expr/expr.h"

/* Returns a digest for each node id. A constant is hashed by its value, however it was computed. */
const sumac_digest *expr_pool_hash_nodes(const sumac_expr_pool *exprs, sumac_arena *arena);

/* Inclusive bounds. The range is empty if `first` is greater than `last`. */
typedef struct {
    sumac_time first, last;
} sumac_time_range;

/* A condition, as a range of one time expression and the remaining conjuncts. */
typedef struct {
    sumac_expr time; /* EXPR_NONE if no conjunct compares a time with a constant */
    sumac_time_range range;
    sumac_expr *conjuncts;
    size_t conjunct_count;
    size_t preceding_count; /* how many of `conjuncts` are evaluated before the range is fully applied */
} sumac_time_filter;

/* `condition` may be EXPR_NONE. The time is the first one that a conjunct bounds. */
sumac_time_filter expr_pool_split_time_range(const sumac_expr_pool *exprs, sumac_expr condition,
                                             sumac_arena *arena);

/* Returns the date that `expr` converts to a timestamp, or else `expr`. Both are stored as the same word. */
sumac_expr expr_pool_skip_date_conversion(const sumac_expr_pool *exprs, sumac_expr expr);
