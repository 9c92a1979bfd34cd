/*
 * Merges the chunks of a spill store into complete groups, a few buckets at a time, in parallel and in
 * bounded memory.
 */
#pragma once

#include "common/exec/exec_context.h"

/* Receives a table of merged groups, which it may clear. Each group is passed exactly once. */
typedef bool sumac_merged_fn(void *context, size_t thread_index, sumac_group_table *table, sumac_error *err);

[[nodiscard]] bool merger_merge_store(const sumac_exec_context *exec, const sumac_spill_store *store,
                                      const sumac_state_layout *layout, sumac_merged_fn *on_merged,
                                      void *context, sumac_error *err);

/* One aggregation table per thread. A table is flushed to `store` when it is full and on close. */
typedef struct {
    const sumac_exec_context *exec;
    const sumac_state_layout *layout;
    sumac_slot_range slots; /* the slots that are updated and flushed */
    sumac_spill_store *store;
    sumac_group_table *per_thread;
} sumac_thread_tables;

sumac_thread_tables thread_tables_open(const sumac_exec_context *exec, const sumac_state_layout *layout,
                                       sumac_slot_range slots, sumac_spill_store *store);
/* Flushes the table of `thread_index` if it is full. Call after each batch added to that table. */
[[nodiscard]] bool thread_tables_flush_if_full(sumac_thread_tables *tables, size_t thread_index,
                                               sumac_error *err);
/*
 * Flushes the tables to the store if `ok`, then always frees them. Returns true if `ok` was true and the
 * flush succeeded.
 */
[[nodiscard]] bool thread_tables_close(sumac_thread_tables *tables, bool ok, sumac_error *err);

/* The parts of a source key that form a coarser key. */
typedef struct {
    size_t source_part_count;
    const size_t *part_indexes;
    size_t part_count;
} sumac_key_projection;

/* Merges the groups of `source` into `tables`, under their projected keys. */
[[nodiscard]] bool merger_roll_up(const sumac_spill_store *source, const sumac_key_projection *projection,
                                  sumac_thread_tables *tables, sumac_error *err);
