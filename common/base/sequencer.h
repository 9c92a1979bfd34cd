/* Runs tasks in parallel, and lets each one wait for all earlier ones, so that their output stays in order.
 */
#pragma once

#include "common/base/parallel.h"

typedef struct sumac_sequencer sumac_sequencer;

/* Thread indexes must be less than `thread_capacity`. */
sumac_sequencer *sequencer_new(size_t thread_capacity);
/* Sets *sequencer to NULL; idempotent. */
void sequencer_destroy(sumac_sequencer **sequencer);

/* Like parallel_run, but a thread starts its next task only after all earlier tasks. Call at most once. */
[[nodiscard]] bool sequencer_run(sumac_sequencer *sequencer, size_t thread_count, size_t task_count,
                                 sumac_parallel_task_fn *run_task, void *context, sumac_error *err);
/*
 * Blocks until the tasks before the thread's current one are complete. Returns false if one of them failed;
 * the caller then discards its output without reporting an error. Before sequencer_run it returns at once.
 */
bool sequencer_wait_for_preceding_tasks(sumac_sequencer *sequencer, size_t thread_index);
