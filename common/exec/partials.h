/* The partial aggregates received from workers: one spill store per table of the grouping. */
#pragma once

#include "common/exec/merger.h"

typedef struct {
    sumac_grouping grouping;
    sumac_exec_context exec;
    sumac_spill_store **stores; /* by table ID: `store_count` group tables, the rows, and the result parts */
    size_t store_count;
    bool is_incomplete;  /* some groups are merged elsewhere, so empty stores do not imply an empty input */
    size_t commit_count; /* since the last compaction */
    size_t compacted_bytes; /* the buffer pool's usage after the last compaction */
    sumac_arena arena;
} sumac_partials;

void partials_init(sumac_partials *partials, const sumac_plan *plan, sumac_exec_context exec);
void partials_free(sumac_partials *partials);

/* The rows are those of an exchange, or groups that a merge task has finished: keys, then aggregates. */
static inline size_t partials_get_rows_table_id(const sumac_partials *partials)
{
    return partials->store_count;
}

/* The chunks of this table are parts of the result; see sumac_result_sink. */
static inline size_t partials_get_parts_table_id(const sumac_partials *partials)
{
    return partials->store_count + 1;
}

/* Returns true if `frame` consists of chunks with valid table IDs and bucket indexes. */
bool partials_is_valid_frame(const sumac_partials *partials, sumac_text frame);
[[nodiscard]] bool partials_add_frame(sumac_partials *partials, uint64_t attempt_index, sumac_text frame,
                                      sumac_error *err);
/*
 * Periodically merges the committed chunks, so that a job with few groups uses little memory. Call after each
 * commit.
 */
[[nodiscard]] bool partials_compact(sumac_partials *partials, sumac_error *err);
