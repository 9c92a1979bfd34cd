/*
 * The shuffle of a stage. Remote workers hold their large partials, and merge them by bucket after the scan,
 * so that the coordinator receives only the results. docs/protocol.md describes it.
 */
#pragma once

#include "coordinator/job/phase.h"

/* Returns true if the job's workers are all remote, so that rows need not pass through the coordinator. */
bool shuffle_can_exchange_rows(const sumac_job_context *job);
/* Returns true if merge tasks can write the result of `plan` for a consumer. */
bool shuffle_can_feed_consumer(const sumac_plan *plan);
/* Chooses the exchange of the stage's plan, and whether workers finalize it. Call before creating its
 * collector. */
void shuffle_prepare_plan(sumac_stage *stage);

/* Returns NULL if the stage's partials must all go to the coordinator. Borrows `stage`. */
sumac_shuffle *shuffle_new(sumac_stage *stage);
/* Sets *shuffle to NULL; idempotent. */
void shuffle_destroy(sumac_shuffle **shuffle);

/* Returns the size from which a worker holds the partials of a scan. */
uint64_t shuffle_get_min_held_bytes(const sumac_shuffle *self);
/* Records a committed scan whose worker holds its partials. */
void shuffle_add_scan(sumac_shuffle *self, const sumac_work_item *work, const sumac_scheduler_action *commit);
/* Merges the held partials into the collector. Repeats the tasks of `scan_phase` whose output is lost. */
[[nodiscard]] bool shuffle_run(sumac_shuffle *self, const sumac_phase *scan_phase, void *scan_context,
                               sumac_error *err);
