/* What a query needs of its inputs, as far as that is known before their schemas. */
#pragma once

#include "coordinator/sql/parser/query.h"

/* Returns the number of rows after which `query` stops reading, or LIMIT_NONE if it reads all of them. */
uint64_t query_get_row_limit(const sumac_query *query);
/* Returns true if `query` writes each row as it reads it. */
bool query_is_streaming(const sumac_query *query);
