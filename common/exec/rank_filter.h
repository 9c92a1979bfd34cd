/*
 * A top-N filter for each partition, for row_number() <= N and rank() <= N. It keeps the N best 8-byte
 * prefixes of the first ORDER BY term's sort keys, and drops a row that sorts strictly after all of them. The
 * window pass then ranks the remaining rows exactly. Not thread-safe.
 */
#pragma once

#include "common/value/order.h"

typedef struct sumac_rank_filter sumac_rank_filter;

/* Borrows `rules`. `limit` is from 1 to RANK_FILTER_MAX_LIMIT. */
sumac_rank_filter *rank_filter_new(size_t limit, sumac_sort_direction direction,
                                   const sumac_time_rules *rules, uint64_t seed, size_t budget_bytes);
/* Frees `*filter` and sets it to NULL. Does nothing if it is already NULL. */
void rank_filter_destroy(sumac_rank_filter **filter);

/* Discards all rows seen so far. */
void rank_filter_reset(sumac_rank_filter *filter);
/* Returns true if the filter must be reset before it takes more rows. */
bool rank_filter_is_full(const sumac_rank_filter *filter);

/* The rows that may be within the limit. All arrays have one item for each, and are valid until the next
 * call. */
typedef struct {
    sumac_selection rows;
    const int64_t *partitions, *prefixes; /* for rank_filter_recheck_rows */
} sumac_rank_candidates;

sumac_rank_candidates rank_filter_select_rows(sumac_rank_filter *filter, const sumac_vector *partition,
                                              size_t partition_count, const sumac_vector *term,
                                              size_t row_count);
/* Returns the indexes of the earlier candidates that the rows since have not excluded. A reset invalidates
 * them. */
sumac_selection rank_filter_recheck_rows(sumac_rank_filter *filter, const int64_t *partitions,
                                         const int64_t *prefixes, size_t count);
