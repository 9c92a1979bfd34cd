/* Builds a buffer pool and an execution context with a memory limit chosen by the test. */
#pragma once

#include "common/exec/merger.h"

static inline sumac_exec_context make_exec_context(sumac_buffer_pool *pool, size_t memory_bytes,
                                                   size_t thread_count)
{
    static const uint8_t statuses[] = {ATTEMPT_COMMITTED, ATTEMPT_STAGED, ATTEMPT_DISCARDED};
    *pool = (sumac_buffer_pool){
        .spill = spill_file_new("/tmp"), .limit_bytes = memory_bytes, .thread_count = thread_count};
    return (sumac_exec_context){.pool = pool,
                                .attempt_statuses = statuses,
                                .seed = 7,
                                .thread_count = thread_count,
                                .table_budget_bytes = memory_bytes};
}
