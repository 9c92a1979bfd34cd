/* Evaluates the WHERE conditions that use only _file and path columns, to skip inputs before they are opened.
 */
#pragma once

#include "common/io/path_filter.h"
#include "common/plan/input.h"
#include "coordinator/sql/parser/query.h"

/* Returns the filter for the inputs of `query`, or NULL if it has no condition. Borrows both arguments. */
sumac_path_filter *pruning_filter_new(const sumac_query *query, const sumac_input_options *options);
/* Frees *filter and sets it to NULL. Does nothing if it is already NULL. */
void pruning_filter_destroy(sumac_path_filter **filter);
