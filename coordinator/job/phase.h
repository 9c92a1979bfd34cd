/*
 * Runs one scheduler until all its tasks are done. Listing, schema inference, scanning and merging are
 * phases. The loop converts worker pool events into scheduler events, and scheduler actions into messages. A
 * sumac_phase defines the tasks.
 */
#pragma once

#include "coordinator/job/stage.h"
#include "coordinator/schedule/scheduler.h"

#include <sys/queue.h>

typedef struct sumac_work_item {
    STAILQ_ENTRY(sumac_work_item) entry;
    sumac_scheduler_task task;
    size_t first_index, count; /* a range of the phase's items: catalog entries or input ranges */
    uint64_t partition_index;
    size_t input_index;             /* of a scan's first range */
    size_t output_index;            /* of a repeated scan, in the shuffle's map */
    sumac_stream_block block;       /* `block.records`, if set, is the request's payload */
    bool is_whole_stream;           /* `block` holds the entire stream */
    uint64_t frame_bytes;           /* total size of the frames that its attempts have sent */
    sumac_message response_message; /* from the attempt that finished */
} sumac_work_item;

typedef struct {
    sumac_message_kind request_kind;
    size_t tasks_per_worker;
    /*
     * Fills the zeroed `work`. A failure is reported only after all earlier tasks end, so that their errors
     * take precedence.
     */
    sumac_next_status (*create_next_task)(void *context, sumac_work_item *work, sumac_error *err);
    /* Fills the request for one attempt, allocating from `message->arena`. */
    bool (*build_request)(void *context, const sumac_work_item *work,
                          const sumac_scheduler_action *assignment, sumac_message *message, sumac_error *err);
    /* Returns true if `response` is a valid response to the request for `work`. */
    bool (*is_valid_response)(void *context, const sumac_work_item *work,
                              const sumac_task_response *response);
    /* Called in task order, and only for a response without an error. */
    bool (*commit_task)(void *context, const sumac_work_item *work, const sumac_scheduler_action *action,
                        sumac_error *err);
    /* Appends a description of `work` to `out`, for error messages. */
    void (*format_task_name)(void *context, const sumac_work_item *work, sumac_buffer *out);
    /*
     * If set, returns the `host_index` of the tasks that a worker may run, in place of the catalog. The phase
     * then ends early, with success, when a task has no such worker.
     */
    size_t (*find_zone_index)(void *context, size_t worker_index);
    sumac_collector *collector; /* if set, receives the frames in place of the stage's */
} sumac_phase;

/* Runs `phase` to completion, or until the stage's collector reaches its row limit. */
[[nodiscard]] bool phase_run(sumac_stage *stage, const sumac_phase *phase, void *context, sumac_error *err);

/* The result is valid until the worker pool next waits or grows. */
sumac_worker_handle *phase_get_worker(const sumac_stage *stage, size_t worker_index);
bool phase_is_local_worker(const sumac_stage *stage, size_t worker_index);
