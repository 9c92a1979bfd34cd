/*
 * Executes a plan over partitions: scan, operators, WHERE, then the sink. For each attempt, call
 * pipeline_begin_attempt, pipeline_scan_slice for each slice, and pipeline_finish_attempt. An abandoned
 * attempt needs no cleanup.
 */
#pragma once

#include "common/exec/sinks/frame_sender.h"
#include "common/plan/plan.h"
#include "worker/scan/scan.h"

typedef struct sumac_pipeline sumac_pipeline;

/*
 * Borrows `plan`. Group tables are limited to `budget_bytes`. `seed` is the job's hash seed, which is the
 * same in every process.
 */
sumac_pipeline *pipeline_new(const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                             sumac_scan_resources scan_resources, sumac_frame_sender sender);
/* Sets *pipeline to NULL; idempotent. */
void pipeline_destroy(sumac_pipeline **pipeline);

/* Makes the statistics of an attempt independent of earlier ones, and adds the times that WHERE bounds. */
void pipeline_enable_caching(sumac_pipeline *pipeline);

void pipeline_begin_attempt(sumac_pipeline *pipeline, uint64_t partition_index);

typedef struct {
    sumac_extent extent;
    /*
     * The attempt stopped on a bad row, a read error, the pivot guard or the row limit; the scan statistics
     * record which. The caller must not scan further slices. Only `extent.start` is valid: if it is the true
     * record boundary, committing the attempt ends the job.
     */
    bool has_stopped;
} sumac_slice_result;

/*
 * Scans one slice. `file` and `host` are the values of _file and _host. Fails only if the frame sender fails.
 */
[[nodiscard]] bool pipeline_scan_slice(sumac_pipeline *pipeline, const sumac_slice *slice, const char *file,
                                       const char *host, sumac_slice_result *result, sumac_error *err);
/* Sends the remaining buffered frames, then the scan statistics. */
[[nodiscard]] bool pipeline_finish_attempt(sumac_pipeline *pipeline, sumac_error *err);
