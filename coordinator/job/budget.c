#include "coordinator/job/budget.h"

#include "common/base/sysinfo.h"
#include "coordinator/workers/remote.h"
#include "proto/footprint.h"

/* Covers libraries, stacks, the plan and the writer's buffers. */
constexpr size_t COORDINATOR_FIXED_BYTES = 12 * MIB;
constexpr size_t MIN_MEMORY_BYTES = 64 * MIB;
/* The rows of a stage's hash tables take at most a third of these, and travel in one message. */
constexpr size_t MAX_REMOTE_JOIN_TABLE_BYTES = 720 * MIB;
constexpr size_t MAX_JOIN_TABLE_BYTES = LOCAL_PLAN_MAX_BYTES / 16 * 45;
constexpr size_t MAX_IN_FLIGHT_BYTES = 256 * MIB;

sumac_budget budget_divide_memory(uint64_t memory_bytes, size_t requested_worker_count, size_t query_bytes)
{
    memory_bytes = MAX(memory_bytes, MIN_MEMORY_BYTES);
    size_t in_flight_bytes = MIN(memory_bytes / 16, MAX_IN_FLIGHT_BYTES);
    size_t remaining_bytes = memory_bytes - COORDINATOR_FIXED_BYTES - 2 * in_flight_bytes,
           all_workers_bytes = remaining_bytes / 5 * 3;
    size_t worker_count =
        MIN(requested_worker_count,
            MAX(all_workers_bytes / (WORKER_MIN_BYTES + PLAN_SIZE_FACTOR * query_bytes), 1));
    size_t pipeline_bytes = footprint_get_pipeline_bytes(all_workers_bytes / MAX(worker_count, 1));
    size_t scan_bytes = footprint_get_scan_bytes(all_workers_bytes / MAX(worker_count, 1));
    size_t join_table_bytes = footprint_get_join_table_bytes(all_workers_bytes / MAX(worker_count, 1));
    /* Shared memory is counted twice, because its pages also appear in the workers' resident set size. */
    size_t shm_bytes = worker_count ? in_flight_bytes / 4 : 0;
    return (sumac_budget){.max_local_workers = worker_count,
                          .pipeline_bytes = pipeline_bytes,
                          .scan_bytes = scan_bytes,
                          .join_table_bytes = MIN(join_table_bytes, MAX_JOIN_TABLE_BYTES),
                          .credit_bytes = in_flight_bytes,
                          .shm_bytes = shm_bytes,
                          .stream_block_bytes = in_flight_bytes,
                          .collector_bytes = remaining_bytes - 2 * shm_bytes -
                                             worker_count * (WORKER_FIXED_BYTES + pipeline_bytes +
                                                             scan_bytes - pipeline_bytes / 3),
                          .finalize_bytes = remaining_bytes + in_flight_bytes};
}

sumac_budget budget_from_options(const sumac_run_options *options)
{
    size_t worker_count = options->has_worker_count    ? options->worker_count
                          : remote_is_enabled(options) ? 0
                                                       : sysinfo_get_core_count();
    sumac_budget budget =
        budget_divide_memory(run_options_get_memory_bytes(options), worker_count, options->query_bytes);
    if (remote_is_enabled(options))
        budget.join_table_bytes = MIN(budget.join_table_bytes, MAX_REMOTE_JOIN_TABLE_BYTES);
    return budget;
}
