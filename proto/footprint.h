/*
 * The memory footprint of a worker. The coordinator uses it to budget local workers, and a remote worker to
 * budget its own host.
 */
#pragma once

#include "common/base/macros.h"

/* Covers libraries, stacks and the reader's buffers. */
constexpr size_t WORKER_FIXED_BYTES = 10 * MIB;
constexpr size_t PIPELINE_MIN_BYTES = 6 * MIB;
/* A larger group table would barely improve pre-aggregation. */
constexpr size_t PIPELINE_MAX_BYTES = 256 * MIB;
constexpr size_t WORKER_MIN_BYTES = WORKER_FIXED_BYTES + PIPELINE_MIN_BYTES;

/* A local worker's plan may exceed MESSAGE_MAX_BYTES, because it carries the build sides of joins. */
constexpr size_t LOCAL_PLAN_MAX_BYTES = GIB;

/* Returns a remote worker's share of the `offered_bytes` of its host. An offer of 0 means the default. */
static inline uint64_t footprint_get_slot_bytes(uint64_t offered_bytes, uint64_t system_bytes,
                                                size_t slot_count)
{
    return (offered_bytes ? MIN(offered_bytes, system_bytes) : system_bytes / 2) / MAX(slot_count, 1);
}

/* Returns the part of a worker's budget of `worker_bytes` that the hash tables of joins may take. */
static inline uint64_t footprint_get_join_table_bytes(uint64_t worker_bytes)
{
    return (MAX(worker_bytes, WORKER_MIN_BYTES) - WORKER_FIXED_BYTES) / 2;
}

/* Returns the pipeline's part of a worker's budget of `worker_bytes`. */
static inline size_t footprint_get_pipeline_bytes(uint64_t worker_bytes)
{
    return MIN(MAX(worker_bytes, WORKER_MIN_BYTES) - WORKER_FIXED_BYTES, PIPELINE_MAX_BYTES);
}

/* Returns the memory for a scan's Parquet pages: a third of the pipeline's, and a part of what that leaves
 * unused. */
static inline size_t footprint_get_scan_bytes(uint64_t worker_bytes)
{
    size_t pipeline_bytes = footprint_get_pipeline_bytes(worker_bytes);
    return pipeline_bytes / 3 +
           MIN((MAX(worker_bytes, WORKER_MIN_BYTES) - WORKER_FIXED_BYTES - pipeline_bytes) / 8, GIB);
}
