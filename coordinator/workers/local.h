/* Worker processes on this machine. The kernel kills them if the coordinator exits. */
#pragma once

#include "proto/shm_pool.h"
#include "proto/transport.h"

#include <sys/types.h>

/* Set `shm_bytes` and zero the other fields. */
typedef struct {
    char endpoint[64];
    int listen_fd;              /* listens before `transport` exists, so that workers can start earlier */
    sumac_transport *transport; /* takes ownership of `listen_fd` */
    size_t shm_bytes;
    sumac_shm_pool *shm_pool; /* for the workers' result frames; exists while any local worker runs */
} sumac_local_workers;

/* Listens on an abstract socket, which needs no cleanup and has no path length limit. Idempotent. */
[[nodiscard]] bool local_open_socket(sumac_local_workers *local, sumac_error *err);
[[nodiscard]] bool local_spawn_worker(sumac_local_workers *local, pid_t *pid, sumac_error *err);
/* Creates the transport, which accepts connections only from the same user. Idempotent. */
[[nodiscard]] bool local_accept_connections(sumac_local_workers *local, sumac_error *err);
