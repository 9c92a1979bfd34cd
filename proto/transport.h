/*
 * Carries messages over ZeroMQ, from a listening ROUTER or a connected DEALER. Not thread-safe. A
 * transport with a key is encrypted, mutually authenticated and compressed. A transport without a key is for
 * processes of the same user on this machine, and sends payloads unmodified.
 */
#pragma once

#include "proto/key.h"
#include "proto/message.h"

typedef struct sumac_transport sumac_transport;

/* Identifies one connection to a listening transport. A worker that reconnects gets a new ID. */
typedef uint64_t sumac_peer_id;

/* The constructors return NULL on failure. */
[[nodiscard]] sumac_transport *transport_listen(const char *endpoint, const sumac_key *key, sumac_error *err);
/* Creates an unencrypted transport on `listen_fd`, which already listens at `endpoint`. */
[[nodiscard]] sumac_transport *transport_adopt_socket(const char *endpoint, int listen_fd, sumac_error *err);
/* The transport is unencrypted if `key` is NULL. */
[[nodiscard]] sumac_transport *transport_connect(const char *endpoint, const sumac_key *key,
                                                 sumac_error *err);
/*
 * The two ends of a link between workers. The listener queues only a few replies for each peer, and the other
 * end reports a refused connection as TRANSPORT_EVENT_DISCONNECTED.
 */
[[nodiscard]] sumac_transport *transport_listen_for_peers(const char *endpoint, const sumac_key *key,
                                                          sumac_error *err);
[[nodiscard]] sumac_transport *transport_connect_to_peer(const char *endpoint, const sumac_key *key,
                                                         sumac_error *err);
/* Makes every later or blocked receive return RECEIVED_NOTHING. Any thread may call this. */
void transport_interrupt(sumac_transport *transport);
/* Sets *transport to NULL; idempotent. */
void transport_close(sumac_transport **transport);

/* Returns the bound endpoint, with a wildcard port resolved. */
const char *transport_get_endpoint(const sumac_transport *transport);
/* Returns the IP address of this end of a connection that has received a message, or "" if it has none. */
const char *transport_get_local_address(const sumac_transport *transport);
/* Returns the total number of bytes sent and received. */
uint64_t transport_get_transferred_bytes(const sumac_transport *transport);
zmq_pollitem_t transport_get_poll_item(const sumac_transport *transport);

/* Returns false if `peer` has disconnected or its send queue is full. A worker's transport ignores `peer`. */
bool transport_send(sumac_transport *transport, sumac_peer_id peer, const sumac_message *message);

typedef enum : uint8_t { RECEIVED_NOTHING, RECEIVED_MESSAGE, RECEIVED_MALFORMED } sumac_receive_status;

/* The caller must free `message` only if the result is RECEIVED_MESSAGE. */
sumac_receive_status transport_receive(sumac_transport *transport, bool is_blocking, sumac_peer_id *peer,
                                       sumac_message *message);

typedef enum : uint8_t {
    TRANSPORT_EVENT_NONE,
    TRANSPORT_EVENT_CONNECTED,
    TRANSPORT_EVENT_DISCONNECTED
} sumac_transport_event;

/*
 * Returns the next connection event of a worker's encrypted transport. One other thread may call this. A
 * `timeout_ms` of -1 waits indefinitely.
 */
sumac_transport_event transport_wait_for_event(sumac_transport *transport, int timeout_ms);
