/* Finds, from the AST alone, whether a query needs columns that it does not name. */
#pragma once

#include "coordinator/sql/parser/query.h"

/* Returns true if the result of the stage `query` depends on which columns its source has, as with `*`. */
bool query_reads_all_columns(const sumac_query *query);
