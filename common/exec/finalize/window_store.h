/*
 * Holds the rows or groups that enter a plan's windows, and computes all passes over them in memory if they
 * fit. The rows stay in their batches and their order; only the results are added to them.
 */
#pragma once

#include "common/base/sequencer.h"
#include "common/exec/finalize/windowing.h"

typedef struct sumac_window_store sumac_window_store;

/* Borrows both arguments. Returns NULL if `plan` has no windows, or passes that add or remove groups. */
sumac_window_store *window_store_new(const sumac_plan *plan, const sumac_exec_context *exec);
/* Sets *store to NULL; idempotent. */
void window_store_destroy(sumac_window_store **store);

/* For windows over rows: adds the serialized batches of a FRAME_ROWS, in input order. */
[[nodiscard]] bool window_store_add_rows(sumac_window_store *store, sumac_text batches, sumac_error *err);
/* For windows over groups: adds the `rows` of `groups`, which include the column of their grouping set. */
[[nodiscard]] bool window_store_add_groups(sumac_window_store *store, size_t thread_index,
                                           const sumac_group_rows *groups, sumac_selection rows,
                                           sumac_error *err);

/* Computes all passes. Sets `*has_results` to false if they exceed the memory, or if a value is invalid. */
[[nodiscard]] bool window_store_compute(sumac_window_store *store, bool *has_results, sumac_error *err);

typedef struct {
    sumac_group_rows_fn *on_rows;
    bool (*end_run)(void *context, size_t thread_index, sumac_error *err); /* follows the rows of each task */
    void *context;
    sumac_sequencer *sequencer; /* runs the tasks, which are in the order of the rows */
} sumac_window_store_reader;

/* Passes all rows to `reader`, with the results if there are any. */
[[nodiscard]] bool window_store_read_rows(sumac_window_store *store, const sumac_window_store_reader *reader,
                                          sumac_error *err);
