/* Adds the columns of key=value directories to the schemas that the binder sees. */
#pragma once

#include "common/io/path_columns.h"
#include "coordinator/sql/binder/input.h"

/* Returns the schema column for `column`, with the type of its value. */
sumac_input_column path_column_infer_type(const sumac_path_column *column, const sumac_input_options *options,
                                          sumac_arena *arena);
/* Returns a copy of `inputs` whose schemas have their path columns. Those replace columns of the same name.
 */
const sumac_planner_input *inputs_add_path_columns(const sumac_planner_input *inputs, size_t count,
                                                   const sumac_input_options *options, sumac_arena *arena);
