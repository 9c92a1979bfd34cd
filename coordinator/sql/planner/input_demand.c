#include "coordinator/sql/planner/input_demand.h"

#include "coordinator/sql/parser/ast.h"

static bool is_projection(const sumac_query *query)
{
    return query->kind == QUERY_SELECT && !query_has_aggregation(query) && !query->is_distinct &&
           !query->order_by.count;
}

uint64_t query_get_row_limit(const sumac_query *query)
{
    uint64_t row_count;
    return is_projection(query) && !ckd_add(&row_count, query->limit, query->offset) ? row_count : LIMIT_NONE;
}

bool query_is_streaming(const sumac_query *query)
{
    return is_projection(query) && !query_has_windows(query) && !query->distinct_on.count &&
           !query_get_innermost_block(query)->joins.count;
}
