/* Exact sums of floating-point columns. */
#pragma once

#include "coordinator/sql/planner/planning.h"

/* Returns the aggregate that replaces `function` of `argument`, or NULL if there is none. */
const sumac_agg_function *find_double_aggregate(const sumac_agg_function *function,
                                                const sumac_ast_node *argument);
/* Returns the argument of such an aggregate. */
sumac_expr lower_double_argument(sumac_planner *planner, sumac_ast_node *argument);
