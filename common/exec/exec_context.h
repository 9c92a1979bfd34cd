/* The execution context of merging, sorting and finalizing. */
#pragma once

#include "common/exec/spill_store.h"

/* The status of the attempt that produced a chunk. Attempt index 0 is the coordinator. */
typedef enum : uint8_t { ATTEMPT_COMMITTED, ATTEMPT_STAGED, ATTEMPT_DISCARDED } sumac_attempt_status;

typedef struct {
    sumac_buffer_pool *pool;
    const uint8_t *attempt_statuses;  /* by attempt index; only committed chunks are merged */
    const uint64_t *position_offsets; /* by attempt index, or NULL if all are 0 */
    uint64_t seed;
    size_t thread_count;
    size_t max_thread_count;   /* if `thread_count` grows while a sorter exists: its upper bound */
    size_t table_budget_bytes; /* the memory limit of each table of each thread */
} sumac_exec_context;

static inline size_t exec_get_thread_capacity(const sumac_exec_context *exec)
{
    return MAX(exec->thread_count, exec->max_thread_count);
}
