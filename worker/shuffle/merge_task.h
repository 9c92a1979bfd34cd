/* Runs a MESSAGE_MERGE: fetches a range of buckets from their holders, merges them, and sends the result. */
#pragma once

#include "common/exec/sinks/frame_sender.h"
#include "worker/shuffle/peer_client.h"

/* A temporary file of serialized batches. */
typedef struct {
    int fd;
    uint64_t size_bytes;
} sumac_row_file;

typedef struct {
    const sumac_plan *plan;
    uint64_t seed;
    size_t budget_bytes;
    const char *temp_dir;
    sumac_peer_client_config client; /* without `budget_bytes` */
    sumac_frame_sender sender;
    sumac_row_file *row_file; /* takes the rows for a consumer, instead of `sender`; or NULL */
} sumac_merge_config;

/* Returns true if a merge task for `plan` may be final. */
static inline bool plan_can_finish_buckets(const sumac_plan *plan)
{
    return plan->set_count == 1 && (!plan->has_row_windows || plan->exchange.bucket_count);
}

/* `frame` holds the coordinator's own chunks of the buckets, or is empty. Polls interrupt_check. */
[[nodiscard]] bool merge_task_run(const sumac_merge_config *config, const sumac_merge_request *request,
                                  sumac_text frame, sumac_merge_response *response, sumac_error *err);
