/*
 * Finalizes all grouping sets, finest first. The groups of a root set come from the workers. Any other set is
 * aggregated from the smallest finalized set that contains all of its keys.
 */
#pragma once

#include "common/exec/partials.h"

typedef struct {
    uint64_t group_count;        /* in all grouping sets */
    uint64_t finest_group_count; /* in the finest grouping set */
    unsigned diagnostics;        /* sumac_agg_diagnostic bits */
} sumac_grouping_stats;

/* Receives up to BATCH_ROWS groups of `set`. `columns` has one vector per key, then one per aggregate. */
typedef bool sumac_groups_fn(void *context, size_t thread_index, const sumac_vector *columns,
                             sumac_grouping_set set, size_t count, sumac_error *err);

/* Passes every group to `on_groups`. Takes ownership of the spill stores of `partials`. */
[[nodiscard]] bool grouping_sets_finalize(const sumac_plan *plan, sumac_partials *partials,
                                          sumac_groups_fn *on_groups, void *context,
                                          sumac_grouping_stats *group_stats, sumac_error *err);
