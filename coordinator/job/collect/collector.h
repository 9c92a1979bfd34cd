/*
 * Receives the result frames of attempts, and builds the job's result from the attempts that commit. A staged
 * frame does not affect the result, and may be spilled. Attempts commit in input order. All calls must come
 * from one thread; the collector starts its own threads internally.
 */
#pragma once

#include "common/exec/finalize/grouping_sets.h"
#include "common/plan/frame.h"
#include "common/plan/time_filter.h"
#include "coordinator/job/collect/resources.h"
#include "coordinator/output/writer.h"

/*
 * A result frame. The collector references `bytes` until it calls `release(owner)`, possibly on another
 * thread.
 */
typedef struct {
    sumac_frame_kind kind;
    sumac_text bytes; /* need not be padded */
    void (*release)(void *owner);
    void *owner;
} sumac_frame;

typedef struct {
    uint64_t row_count, bad_row_count, group_count, spilled_bytes;
} sumac_job_totals;

typedef struct sumac_collector sumac_collector;

/*
 * Borrows all arguments. `rejects` is NULL without --rejects. The caller commits both writers after
 * collector_finish succeeds.
 */
sumac_collector *collector_new(const sumac_plan *plan, uint64_t seed, const sumac_resources *resources,
                               sumac_writer *result, sumac_writer *rejects);
/* Frees the collector and sets `*collector` to NULL. Does nothing if it is already NULL. */
void collector_destroy(sumac_collector **collector);

/*
 * Returns true if `bytes` has the structure of a frame of `kind`. The caller must disconnect a peer that
 * sends an invalid frame.
 */
bool collector_is_valid_frame(const sumac_collector *collector, sumac_frame_kind kind, sumac_text bytes);
/* Takes ownership of `frame`, even on failure. */
[[nodiscard]] bool collector_stage_frame(sumac_collector *collector, uint64_t attempt_id, sumac_frame frame,
                                         sumac_error *err);
void collector_discard_attempt(sumac_collector *collector, uint64_t attempt_id);

/* The location of one slice of a partition in its input. */
typedef struct {
    const char *input_name; /* for error messages */
    uint64_t line_offset;   /* the number of input lines before the slice's first record */
} sumac_slice_location;

/*
 * Commits the attempt and writes its streamed rows. Fails with the job's error if the attempt stopped at a
 * bad row or exceeded a limit.
 */
[[nodiscard]] bool collector_commit_attempt(sumac_collector *collector, uint64_t attempt_id,
                                            const sumac_slice_location *slices, size_t slice_count,
                                            sumac_error *err);
/*
 * Commits only the partials of a merge task, or of a repeated scan. `finished` counts the groups that the
 * attempt finalized.
 */
void collector_commit_partials(sumac_collector *collector, uint64_t attempt_id,
                               sumac_grouping_stats finished);
/* Returns the partials that have arrived. Valid until the next call that stages a frame. */
sumac_partials *collector_get_partials(sumac_collector *collector);
/* Returns the time statistics of the attempt that committed last. */
sumac_time_stats collector_get_attempt_times(const sumac_collector *collector);
/* Moves the rows of a staged attempt from the partition that computed them to `partition_index`. */
void collector_move_attempt(sumac_collector *collector, uint64_t attempt_id, uint64_t old_partition_index,
                            uint64_t partition_index);
/* Returns true if LIMIT is reached, so that no more input is needed. */
bool collector_is_limit_reached(const sumac_collector *collector);
/*
 * Returns the name of an unconfirmed column that is in no committed row, or TEXT_NULL. Call before
 * collector_finish.
 */
sumac_text collector_find_missing_column(const sumac_collector *collector);

/*
 * Merges, finalizes and writes the result. `memory_bytes` is the total budget, including the memory that the
 * workers released.
 */
[[nodiscard]] bool collector_finish(sumac_collector *collector, size_t memory_bytes, sumac_error *err);
sumac_job_totals collector_get_totals(const sumac_collector *collector);
