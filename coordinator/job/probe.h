/*
 * A probe is a streaming scan that runs before a stage is planned, to find what the samples do not show. Its
 * rows arrive in input order, so its findings do not depend on the partitioning.
 */
#pragma once

#include "coordinator/job/result_reader.h"
#include "coordinator/job/stage.h"

/* Returns true if `entry` is a text file that is longer than its sample. A pipe cannot be read twice. */
bool entry_has_unsampled_rows(const sumac_catalog_entry *entry);

/*
 * Returns the plan of SELECT `name` WHERE `condition`(`name`), or NULL on error. The condition is negated if
 * `is_negated`.
 */
[[nodiscard]] sumac_plan *probe_build_plan(const sumac_input_options *options, sumac_text name,
                                           const char *condition, bool is_negated, sumac_error *err);

/* Plans `query` without notes. Returns NULL on error, which the final planning reports. */
sumac_plan *stage_build_trial_plan(sumac_stage *stage, const sumac_query *query);

typedef struct {
    sumac_plan *plan;
    bool (*reads_entry)(const sumac_catalog_entry *entry);
    sumac_batch_callback_fn *on_batch;
    void *context;
} sumac_probe;

/* Skips bad rows, which the job itself reports, and leaves the job's statistics unchanged. */
[[nodiscard]] bool stage_run_probe(const sumac_stage *stage, const sumac_probe *probe, sumac_error *err);

/* Replaces the schema of `entry`, which other inputs may share, by a copy for the planner, and returns it. */
sumac_input_schema *entry_copy_schema(sumac_catalog_entry *entry, sumac_arena *arena);
