/* Derives the type hints of an expression's result. Private to common/expr. */
#pragma once

#include "common/expr/node.h"

/* Returns the hints of `node`, whose type and whose arguments' hints are set. */
sumac_type_hints expr_infer_hints(const sumac_expr_pool *exprs, const sumac_expr_node *node);
