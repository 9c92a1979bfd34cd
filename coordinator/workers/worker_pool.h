/*
 * The job's local and remote workers. The pool starts and restarts them, performs the handshake, accounts for
 * their credit and detects crashes and timeouts. Everything else is returned to the caller as an event.
 */
#pragma once

#include "coordinator/cli/command.h"
#include "coordinator/workers/credit.h"
#include "proto/transport.h"

#include <sys/types.h>

typedef enum : uint8_t {
    WORKER_STARTING,
    WORKER_ACTIVE,
    WORKER_LOST /* not yet reported as an event */,
    WORKER_REMOVED
} sumac_worker_state;

typedef struct {
    sumac_worker_state state;
    bool is_local;
    pid_t pid; /* of a local worker; 0 once it is reaped */
    const char *host;
    size_t slot_count;     /* number of workers that its host runs */
    uint64_t memory_bytes; /* a remote worker's share of its host's memory */
    uint64_t host_id;      /* this field and the next two are from its sumac_hello */
    bool can_spill, is_routable;
    sumac_peer_id peer;
    uint64_t last_message_ms;
    sumac_credit_account account;
    uint64_t credit_request_sequence;
    uint64_t attempt_read_bytes; /* as of the last heartbeat */

    /* The caller maintains these fields. */
    bool has_plan;
    uint64_t committed_partition_count, committed_bytes;
} sumac_worker_handle;

typedef enum : uint8_t {
    WORKER_EVENT_JOINED,
    WORKER_EVENT_LOST,
    WORKER_EVENT_MESSAGE,
    WORKER_EVENT_TICK,
    WORKER_EVENT_WAKEUP
} sumac_worker_event_kind;

typedef struct {
    sumac_worker_event_kind kind;
    size_t worker_index;
    sumac_message message; /* MESSAGE_FRAME, MESSAGE_FETCH or MESSAGE_RESPONSE; the caller frees it */
} sumac_worker_event;

typedef struct sumac_worker_pool sumac_worker_pool;

/* Borrows `options`. Starts no worker. */
sumac_worker_pool *worker_pool_new(const sumac_run_options *options, size_t max_local_count,
                                   uint64_t credit_bytes, size_t shm_bytes);
/* Terminates every child process. Sets *pool to NULL; idempotent. */
void worker_pool_destroy(sumac_worker_pool **pool);

/*
 * Keeps at least `local_count` local workers running, up to `max_local_count`. The first call also listens
 * for remote workers and launches them.
 */
[[nodiscard]] bool worker_pool_grow(sumac_worker_pool *self, size_t local_count, sumac_error *err);
/* Frees the workers' memory. Local workers are terminated; remote workers exit only if `is_last_stage`. */
void worker_pool_release_workers(sumac_worker_pool *self, bool is_last_stage);

/* Waits at most one tick for an event. Fails on an interrupt, or if no worker can be started. */
[[nodiscard]] bool worker_pool_wait_for_event(sumac_worker_pool *self, sumac_worker_event *event,
                                              sumac_error *err);
/* Sends `message`. A failure is reported later as WORKER_EVENT_LOST. */
void worker_pool_send(sumac_worker_pool *self, size_t worker_index, const sumac_message *message);
void worker_pool_drop_for_protocol_error(sumac_worker_pool *self, size_t worker_index);

/*
 * Returns every worker, including removed ones. The array is valid until the next call of
 * worker_pool_wait_for_event or worker_pool_grow.
 */
sumac_worker_handle *worker_pool_get_workers(const sumac_worker_pool *self, size_t *count);
/*
 * Returns the number of workers on `host` to divide work among, including those expected to join. If `host`
 * is NULL, counts all hosts.
 */
size_t worker_pool_get_parallelism(const sumac_worker_pool *self, const char *host);
/* Returns the smallest `memory_bytes` of the remote workers that have joined, or UINT64_MAX. */
uint64_t worker_pool_get_min_slot_bytes(const sumac_worker_pool *self);
/* Returns the number of hosts being launched, or 0 if it is unknown. */
size_t worker_pool_count_launched_hosts(const sumac_worker_pool *self);
/* Returns true if remote workers may join and no launcher has announced how many. */
bool worker_pool_is_open(const sumac_worker_pool *self);
/*
 * Returns a clock that excludes time during which the coordinator is suspended or blocked, so that such time
 * does not count toward worker timeouts.
 */
uint64_t worker_pool_get_time_ms(const sumac_worker_pool *self);
uint64_t worker_pool_get_network_bytes(const sumac_worker_pool *self);
