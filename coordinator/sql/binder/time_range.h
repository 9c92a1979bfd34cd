/* Binds --since and --until as conditions on the input's time column. */
#pragma once

#include "coordinator/sql/binder/binder.h"

/* Appends to `planner->conditions`, once the unified schema is built. `inputs` lack their path columns. */
void bind_time_range(sumac_planner *planner, const sumac_planner_input *inputs, size_t input_count);
