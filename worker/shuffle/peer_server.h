/* Serves the pages of an output store to the job's other workers, on a dedicated thread. */
#pragma once

#include "proto/key.h"
#include "worker/shuffle/output_store.h"

/* The endpoints that only processes of one machine can reach start with this. */
#define PEER_IPC_PREFIX "ipc://@sumac-peer-"

typedef struct sumac_peer_server sumac_peer_server;

/*
 * Listens at `listen_address`, [tcp://]ADDRESS[:PORT], on that port plus `slot_index`. `route_address` is
 * this end of the connection to the coordinator, or "" if that is a tunnel. It stands for a wildcard address
 * and for a NULL `listen_address`. Borrows `store`. Returns NULL on failure.
 */
[[nodiscard]] sumac_peer_server *peer_server_start(const char *listen_address, size_t slot_index,
                                                   const char *route_address, const sumac_key *key,
                                                   sumac_output_store *store, sumac_error *err);
/* Sets *server to NULL; idempotent. */
void peer_server_stop(sumac_peer_server **server);

/* Returns the endpoint to which peers connect. */
const char *peer_server_get_endpoint(const sumac_peer_server *server);
