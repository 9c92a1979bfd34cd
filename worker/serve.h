/* The worker's main loop: handles list, schema inference, scan and merge requests until it is disconnected.
 */
#pragma once

#include "proto/transport.h"
#include "worker/root.h"
#include "worker/shuffle/shuffle_service.h"

typedef struct {
    const char *host_name;
    size_t slot_count;         /* number of workers that share the host's memory */
    bool is_local;             /* started by the coordinator, within its memory budget */
    const char *shm_pool_path; /* set only for a local worker; may be NULL */
    sumac_root root;
    uint64_t host_id;
    bool is_tunnelled;
    sumac_shuffle_config shuffle;
} sumac_worker_config;

/* Returns the disconnect reason. If it is DISCONNECT_REJECTED, `err` contains the cause. */
[[nodiscard]] sumac_disconnect_reason serve_requests(sumac_transport *transport,
                                                     const sumac_worker_config *config, sumac_error *err);
