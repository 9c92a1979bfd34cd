/*
 * A parallel external sort in bounded memory. The first records are the sample from which the key ranges are
 * chosen. All records are then partitioned by range into a spill store, and each range is sorted
 * independently. A range that is too large is repartitioned.
 */
#pragma once

#include "common/base/sequencer.h"
#include "common/exec/exec_context.h"
#include "common/exec/records.h"

typedef struct sumac_sorter sumac_sorter;

/* Borrows `exec`. Only the first `limit` records are output. */
sumac_sorter *sorter_new(const sumac_exec_context *exec, uint64_t limit);
/* Frees the sorter and sets `*sorter` to NULL. Does nothing if it is already NULL. */
void sorter_destroy(sumac_sorter **sorter);

/* Returns true if a key that starts with `key_prefix` can still be among the first `limit` records. */
bool sorter_is_within_cutoff(const sumac_sorter *sorter, size_t thread_index, sumac_text key_prefix);
/* `key` and `payload` must be padded. No key may be a prefix of another. */
[[nodiscard]] bool sorter_add_record(sumac_sorter *sorter, size_t thread_index, sumac_text key,
                                     sumac_text payload, sumac_error *err);
/* Adds consecutive serialized records, which need no padding. */
[[nodiscard]] bool sorter_add_records(sumac_sorter *sorter, size_t thread_index, sumac_text records,
                                      sumac_error *err);

/*
 * Receives a sorted run, which contains all records of each of its keys and is valid only during the call.
 * Called concurrently from several threads.
 */
typedef bool sumac_sorted_fn(void *context, size_t thread_index, const sumac_sort_entry *entries,
                             size_t count, sumac_error *err);
/* Returns the sequencer of the tasks that produce the runs. */
sumac_sequencer *sorter_get_sequencer(sumac_sorter *sorter);

/*
 * Blocks until all preceding runs are processed. Returns false if one of them failed; the caller then
 * discards its run without reporting an error.
 */
static inline bool sorter_wait_for_preceding_runs(sumac_sorter *sorter, size_t thread_index)
{
    return sequencer_wait_for_preceding_tasks(sorter_get_sequencer(sorter), thread_index);
}

[[nodiscard]] bool sorter_drain(sumac_sorter *sorter, sumac_sorted_fn *on_run, void *context,
                                sumac_error *err);
