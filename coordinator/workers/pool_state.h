/* The private state of the worker pool, shared by its membership functions and its event loop. */
#pragma once

#include "coordinator/workers/local.h"
#include "coordinator/workers/remote.h"
#include "coordinator/workers/worker_pool.h"

struct sumac_worker_pool {
    const sumac_run_options *options;
    sumac_arena arena;
    sumac_worker_handle *workers;
    size_t worker_count, unreported_loss_count;

    sumac_local_workers local;
    size_t max_local_count, target_local_count, running_local_count;
    size_t startup_failure_count; /* consecutive local workers that exited before the handshake */
    sumac_remote_workers remote;
    uint64_t final_network_bytes;
    bool polls_remote_first, has_warned_of_version;

    sumac_credit_pool credit;
    uint64_t next_credit_request_sequence;
    uint64_t now_ms, monotonic_ms, last_tick_ms;
};

sumac_worker_handle *worker_pool_add_worker(sumac_worker_pool *self);
sumac_transport *worker_pool_get_transport(const sumac_worker_pool *self, const sumac_worker_handle *worker);
void worker_pool_send_disconnect(sumac_transport *transport, sumac_peer_id peer,
                                 sumac_disconnect_reason reason, sumac_error *error);
void worker_pool_drop_worker(sumac_worker_pool *self, sumac_worker_handle *worker, const char *cause);
void worker_pool_send_to_handle(sumac_worker_pool *self, sumac_worker_handle *worker,
                                const sumac_message *message);
[[nodiscard]] bool worker_pool_replace_exited(sumac_worker_pool *self, sumac_error *err);
size_t worker_pool_count_remote(const sumac_worker_pool *self, const char *host, size_t *max_slot_count);
