/* The time range of a plan's WHERE, by which the cache skips and reuses whole files. */
#pragma once

#include "common/expr/analysis.h"
#include "common/plan/plan.h"

/* The times of some scanned records, before any filter. */
typedef struct {
    sumac_time_range range;
    bool is_incomplete; /* a record had no valid time, or was a bad row */
} sumac_time_stats;

constexpr sumac_time_stats TIME_STATS_EMPTY = {{INT64_MAX, INT64_MIN}, false};

static inline sumac_time_stats time_stats_merge(sumac_time_stats a, sumac_time_stats b)
{
    return (sumac_time_stats){{MIN(a.range.first, b.range.first), MAX(a.range.last, b.range.last)},
                              a.is_incomplete || b.is_incomplete};
}

/* Splits `plan->where`. A time that reads an operator's output is not a range. With no range, the time is
 * `plan->default_time`, and unbounded. */
sumac_time_filter plan_split_time_range(const sumac_plan *plan, sumac_arena *arena);
