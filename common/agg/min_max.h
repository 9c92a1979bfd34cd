/* The rules by which min and max print a cell as it is written, and not as a number in canonical form. */
#pragma once

#include "common/agg/function.h"
#include "common/value/column_parse.h"
#include "common/value/digits.h"

/* Returns true for a padded identifier such as 02134 or +4930123, whose canonical form would lose a part. */
ALWAYS_INLINE bool min_max_has_significant_prefix(sumac_text cell)
{
    return (cell.data[0] == '+') | ((cell.data[0] == '0') & is_digit(cell.data[1]) & (cell.len > 1));
}

static inline bool min_max_keeps_every_text(const sumac_aggregate *call)
{
    return type_is_text(call->types[0]) &&
           (type_hints_needs_ranks(&call->hints[0]) || call->hints[0].has_row_hints);
}
