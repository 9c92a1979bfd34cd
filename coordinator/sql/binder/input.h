/* An input as the binder sees it. */
#pragma once

#include "common/plan/input.h"

typedef struct {
    const char *name;
    const sumac_input_schema *schema;
    size_t repeat_count; /* the later inputs with the same schema and path columns, which are not listed */
} sumac_planner_input;

/* The range of a histogram's argument. Both are NULL if it has no value. */
typedef struct {
    sumac_number min, max;
} sumac_number_range;
