/* Decides from the statistics of column chunks whether a row group can be skipped. */
#pragma once

#include "common/plan/time_filter.h"
#include "worker/scan/parquet/convert.h"

static inline bool chunk_has_only_nulls(const sumac_column_chunk *chunk)
{
    return chunk->null_count >= 0 && (uint64_t)chunk->null_count == chunk->value_count;
}

/* Stores a lower and an upper bound as two rows of `bounds`. Returns false if the chunk has no valid ones. */
bool chunk_get_bounds(const sumac_column_chunk *chunk, const sumac_parquet_node *leaf, const sumac_zone *zone,
                      sumac_vector *bounds, sumac_arena *arena);

typedef struct {
    const sumac_expr_pool *exprs;
    const sumac_parquet_node *const *leaves; /* for each plan column: its leaf, or NULL if it is not one */
    const sumac_column_chunk *chunks;        /* for each leaf of the file */
    sumac_arena *arena;
} sumac_row_group_statistics;

/* Returns false only if `condition` is false or NULL in every row of the group. */
bool row_group_may_match(const sumac_row_group_statistics *statistics, sumac_expr condition);

/* Returns the leaf that the time expression `time` reads unchanged, if its type has statistics. Else NULL. */
const sumac_parquet_node *row_group_find_time_leaf(const sumac_row_group_statistics *statistics,
                                                   sumac_expr time);
/* Returns a range that includes the times of `leaf` in the group. */
sumac_time_stats row_group_get_times(const sumac_row_group_statistics *statistics,
                                     const sumac_parquet_node *leaf);
