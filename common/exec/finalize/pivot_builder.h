/*
 * Builds a pivot table from groups. Each thread collects the cells of a row into a fragment, so that far
 * fewer records are sorted than there are cells. The sort makes each row's fragments adjacent.
 */
#pragma once

#include "common/exec/finalize/ordering.h"

/* Each group's first input position and row count. An array is NULL if the plan does not request it. */
typedef struct {
    const sumac_number *first_seen, *row_counts;
} sumac_pivot_group_stats;

typedef struct sumac_pivot_builder sumac_pivot_builder;

/* Borrows all arguments. */
sumac_pivot_builder *pivot_builder_new(const sumac_plan *plan, const sumac_exec_context *exec,
                                       sumac_result_sink sink);
/* Sets *builder to NULL; idempotent. */
void pivot_builder_destroy(sumac_pivot_builder **builder);

/* Adds `groups`, which must belong to one grouping set and have the plan's outputs as their columns. */
[[nodiscard]] bool pivot_builder_add_groups(sumac_pivot_builder *builder, size_t thread_index,
                                            const sumac_result_rows *groups, sumac_pivot_group_stats stats,
                                            sumac_error *err);
[[nodiscard]] bool pivot_builder_finish(sumac_pivot_builder *builder, sumac_error *err);
