/* Checks every index and type of a plan that a worker has decoded. */
#pragma once

#include "common/plan/plan.h"

bool plan_is_valid(const sumac_plan *plan);
/* Checks what the types of the columns of `finalize.exprs` depend on: keys, aggregates and window results. */
bool plan_has_valid_finalize_columns(const sumac_plan *plan);
