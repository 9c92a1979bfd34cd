/* Passes each merged distinct value once to the DISTINCT aggregates of its group. */
#pragma once

#include "common/exec/merger.h"

/*
 * Each key of `values` has `key_count` group parts followed by the distinct value. The slots of `tables` must
 * be the `target_slots` of `source`.
 */
[[nodiscard]] bool distinct_update_aggregates(const sumac_group_table *values, size_t key_count,
                                              const sumac_distinct_source *source,
                                              sumac_thread_tables *tables, size_t thread_index,
                                              sumac_error *err);
