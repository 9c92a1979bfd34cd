/*
 * A worker's pre-aggregation table and its flush policy. While keys repeat, groups accumulate up to the
 * memory budget. When keys rarely repeat, lookups do not reduce the data, so rows are passed through in
 * cache-sized batches.
 */
#pragma once

#include "common/agg/group_table.h"

typedef struct {
    sumac_group_table table;
    size_t budget_bytes;
    size_t cycle_groups;         /* the keys may cycle through this many groups before one repeats */
    size_t pass_through_flushes; /* flushes left in pass-through mode before lookups resume */
    size_t next_check_groups;    /* the group count that triggers the next reduction check */
    uint64_t row_count;          /* rows added in this attempt */
    uint64_t checked_row_count;  /* `row_count` at the last reduction check or flush */
    size_t checked_group_count;
    bool has_runs; /* in the last batch, most rows had the same key as the previous row */
} sumac_preaggregation;

void preaggregation_init(sumac_preaggregation *preagg, size_t state_size, uint64_t seed, size_t budget_bytes,
                         size_t cycle_groups);
/* Clears the table and counters for a new attempt. */
void preaggregation_reset(sumac_preaggregation *preagg);
/*
 * Stores the group of each key in `groups`, like group_table_upsert. In pass-through mode, every key gets a
 * new group.
 */
void preaggregation_find_groups(sumac_preaggregation *preagg, const sumac_text *keys, size_t count,
                                char **groups);
/*
 * Returns true if the table should be flushed. Call after each batch. `remaining_ratio` is the slice's unread
 * bytes divided by the bytes already read.
 */
bool preaggregation_should_flush(sumac_preaggregation *preagg, double remaining_ratio);
/* Clears the table after its groups have been sent. */
void preaggregation_finish_flush(sumac_preaggregation *preagg);
