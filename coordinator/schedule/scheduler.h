/*
 * Assigns tasks to workers and decides which attempts commit. It is a state machine that maps events to
 * actions, with no clock and no I/O.
 *
 * Tasks end in the order in which they were added, each with one ACTION_COMMIT or ACTION_SKIP. A worker runs
 * one attempt and, if that attempt is short, queues one more. It responds to both in order, even if they were
 * cancelled. A task runs only on workers with the same `host_index`: that of the host that has its files, or
 * 0 for all workers if there is no host affinity.
 */
#pragma once

#include "common/base/macros.h"

constexpr size_t HOST_INDEX_NONE = SIZE_MAX;
constexpr int SCHEDULER_MAX_WORKER_LOSSES = 3;

typedef struct {
    void *work; /* opaque; owned by the caller */
    size_t host_index;
    uint64_t cost_bytes; /* in bytes of uncompressed text */
    uint64_t start, end;
    bool is_chained; /* starts where the previous task ends; workers guess that offset until it is known */
} sumac_scheduler_task;

typedef enum : uint8_t {
    EVENT_TASK_ADDED,    /* uses task */
    EVENT_WORKER_JOINED, /* uses worker_index, host_index */
    EVENT_WORKER_LOST,   /* uses worker_index */
    EVENT_ATTEMPT_DONE,  /* uses worker_index, attempt_id, start, end, has_failed */
    EVENT_TICK,
} sumac_scheduler_event_kind;

typedef struct {
    sumac_scheduler_event_kind kind;
    uint64_t now_ms;
    sumac_scheduler_task task;
    size_t worker_index, host_index; /* small integers; a worker index is never reused */
    uint64_t attempt_id;
    uint64_t start, end; /* byte range of the records that were read */
    bool has_failed;     /* the attempt failed regardless of its start offset */
} sumac_scheduler_event;

typedef enum : uint8_t {
    ACTION_ASSIGN,  /* uses work, attempt_id, worker_index, start, start_is_known */
    ACTION_CANCEL,  /* uses attempt_id, worker_index: stop the attempt and discard its frames */
    ACTION_DISCARD, /* uses attempt_id: discard the attempt's frames */
    ACTION_COMMIT,  /* uses work, attempt_id, worker_index */
    ACTION_SKIP,    /* uses work: no record starts in the task's range */
    ACTION_FAIL,    /* uses work: SCHEDULER_MAX_WORKER_LOSSES workers were lost on the task */
} sumac_scheduler_action_kind;

typedef struct {
    sumac_scheduler_action_kind kind;
    void *work;
    uint64_t attempt_id;
    size_t worker_index;
    uint64_t start;
    bool start_is_known;
} sumac_scheduler_action;

typedef struct {
    const sumac_scheduler_action *items;
    size_t count;
} sumac_scheduler_actions;

typedef struct sumac_scheduler sumac_scheduler;

/* At most `tasks_per_worker` tasks per worker are open at once. Attempt IDs start at `first_attempt_id`. */
sumac_scheduler *scheduler_new(size_t tasks_per_worker, uint64_t first_attempt_id);
/* Sets *scheduler to NULL; idempotent. */
void scheduler_destroy(sumac_scheduler **scheduler);

/*
 * Returns the resulting actions, which are valid until the next call. Events for unknown workers or attempts
 * are ignored.
 */
sumac_scheduler_actions scheduler_handle_event(sumac_scheduler *self, sumac_scheduler_event event);

/* Returns true if the caller should add another task now. */
bool scheduler_can_accept_task(const sumac_scheduler *self);
/*
 * Returns the `work` pointer of the task that `attempt_id` executes. Returns NULL if `worker_index` is not
 * running that attempt, or if the attempt was cancelled.
 */
void *scheduler_get_work(const sumac_scheduler *self, size_t worker_index, uint64_t attempt_id);
/* Returns the index of a host that has pending tasks and no workers, or HOST_INDEX_NONE. */
size_t scheduler_find_host_without_workers(const sumac_scheduler *self);
/* Returns the number of attempts repeated after a lost worker, a wrong start offset or a straggler. */
uint64_t scheduler_get_retry_count(const sumac_scheduler *self);
