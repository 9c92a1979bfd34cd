/* Divides --memory among the job's processes on this machine. */
#pragma once

#include "coordinator/cli/command.h"

/* A long IN list takes about this many times the size of its text in each process. */
constexpr size_t PLAN_SIZE_FACTOR = 2;

typedef struct {
    size_t max_local_workers;
    size_t pipeline_bytes;     /* for each local worker */
    size_t scan_bytes;         /* for the Parquet pages of each local worker */
    size_t join_table_bytes;   /* for the hash tables of each worker */
    size_t credit_bytes;       /* result frames in flight */
    size_t shm_bytes;          /* shared memory for local workers' result frames */
    size_t stream_block_bytes; /* stream blocks, in the coordinator and in workers */
    size_t collector_bytes;    /* the collector's limit while workers run */
    size_t finalize_bytes;     /* the collector's limit after the workers exit */
} sumac_budget;

/* Each worker holds its own plan, so fewer start for a large `query_bytes`. */
sumac_budget budget_divide_memory(uint64_t memory_bytes, size_t requested_worker_count, size_t query_bytes);
sumac_budget budget_from_options(const sumac_run_options *options);
