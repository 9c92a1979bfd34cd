/*
 * After a ROUTER's peer ID, an unencrypted message has one part for its fields and an optional part for its
 * payload. An encrypted message has its fields in zstd chunks, optionally followed by an empty part and the
 * payload in zstd chunks. Small parts limit how much an unauthenticated peer can make ZeroMQ allocate before
 * the handshake completes.
 */
#include "proto/transport.h"

#include "common/base/memory.h"
#include "proto/authenticator.h"
#include "proto/footprint.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

constexpr size_t CHUNK_BYTES = 256 * KIB;
#define MONITOR_ENDPOINT "inproc://news"
/* Without a ZAP domain, later releases of ZeroMQ may skip the authenticator. */
#define ZAP_DOMAIN_NAME "sumac"

constexpr size_t PEER_ID_BYTES = 5; /* size of a ROUTER's generated routing ID */
constexpr int MIN_RECONNECT_MS = 5;
constexpr int MAX_RECONNECT_MS = 100;
constexpr int HEARTBEAT_INTERVAL_MS = 2000;
constexpr int CONNECTION_TIMEOUT_MS = 12000;
constexpr int LINGER_MS = 300; /* lets the last message reach a remote host */
constexpr int PEER_QUEUE_MESSAGES = 4;
constexpr int ZSTD_LEVEL = 1;

struct sumac_transport {
    void *context, *socket, *monitor_socket;
    sumac_authenticator *authenticator;
    bool is_listening, is_peer_link, has_received;
    ZSTD_CCtx *compressor; /* NULL unless the transport is encrypted */
    ZSTD_DCtx *decompressor;
    sumac_buffer fields, chunk;
    uint64_t transferred_bytes;
    char endpoint[256], local_address[64];
};

static bool set_option(sumac_transport *transport, int option, int value)
{
    return get_zmq()->zmq_setsockopt(transport->socket, option, &value, sizeof value) == 0;
}

static bool set_key(sumac_transport *transport, int option, const char *z85)
{
    return get_zmq()->zmq_setsockopt(transport->socket, option, z85, KEY_Z85_SIZE) == 0;
}

static bool enable_encryption(sumac_transport *transport, const sumac_key *key)
{
    transport->compressor = ZSTD_createCCtx();
    transport->decompressor = ZSTD_createDCtx();
    if (!transport->compressor || !transport->decompressor)
        fatal_exit_out_of_memory();
    bool is_role_configured =
        transport->is_listening
            ? set_option(transport, ZMQ_CURVE_SERVER, 1) &&
                  get_zmq()->zmq_setsockopt(transport->socket, ZMQ_ZAP_DOMAIN, ZAP_DOMAIN_NAME,
                                            strlen(ZAP_DOMAIN_NAME)) == 0 &&
                  set_option(transport, ZMQ_BACKLOG, 4096)
            : set_key(transport, ZMQ_CURVE_SERVERKEY, key->public) &&
                  set_key(transport, ZMQ_CURVE_PUBLICKEY, key->public);
    return is_role_configured && set_key(transport, ZMQ_CURVE_SECRETKEY, key->secret) &&
           set_option(transport, ZMQ_HEARTBEAT_IVL, HEARTBEAT_INTERVAL_MS) &&
           set_option(transport, ZMQ_HEARTBEAT_TIMEOUT, CONNECTION_TIMEOUT_MS) &&
           set_option(transport, ZMQ_HANDSHAKE_IVL, CONNECTION_TIMEOUT_MS) &&
           set_option(transport, ZMQ_RECONNECT_IVL, MIN_RECONNECT_MS) &&
           set_option(transport, ZMQ_RECONNECT_IVL_MAX, MAX_RECONNECT_MS);
}

/* Brackets are optional, because Kubernetes substitutes a pod's address into an argument without them. */
static bool has_ipv6_address(const char *endpoint)
{
    const char *address = strstr(endpoint, "://");
    return address && strchr(address + 1, ':') != strrchr(address + 1, ':');
}

[[nodiscard]] static bool open_socket(sumac_transport *transport, const char *endpoint, const sumac_key *key)
{
    int64_t max_part_bytes = (int64_t)(key ? 2 * CHUNK_BYTES : LOCAL_PLAN_MAX_BYTES + SUMAC_PADDING);
    transport->context = get_zmq()->zmq_ctx_new();
    transport->socket =
        transport->context
            ? get_zmq()->zmq_socket(transport->context, transport->is_listening ? ZMQ_ROUTER : ZMQ_DEALER)
            : nullptr;
    return transport->socket &&
           set_option(transport, ZMQ_LINGER, key && !transport->is_peer_link ? LINGER_MS : 0) &&
           (!transport->is_peer_link || set_option(transport, ZMQ_SNDHWM, PEER_QUEUE_MESSAGES)) &&
           set_option(transport, ZMQ_IPV6, has_ipv6_address(endpoint)) &&
           get_zmq()->zmq_setsockopt(transport->socket, ZMQ_MAXMSGSIZE, &max_part_bytes,
                                     sizeof max_part_bytes) == 0 &&
           (key ? enable_encryption(transport, key) : set_option(transport, ZMQ_SNDBUF, (int)MIB));
}

static bool restrict_to_current_user(sumac_transport *transport)
{
    uid_t user = geteuid();
    return get_zmq()->zmq_setsockopt(transport->socket, ZMQ_IPC_FILTER_UID, &user, sizeof user) == 0;
}

/*
 * Binds the socket to `endpoint`. Closes `transport` and returns NULL if that fails or `is_ready` is false.
 */
[[nodiscard]] static sumac_transport *bind_socket(sumac_transport *transport, bool is_ready,
                                                  const char *endpoint, const char *hint, sumac_error *err)
{
    size_t size = sizeof transport->endpoint;
    if (is_ready && set_option(transport, ZMQ_ROUTER_MANDATORY, 1) &&
        get_zmq()->zmq_bind(transport->socket, endpoint) == 0 &&
        get_zmq()->zmq_getsockopt(transport->socket, ZMQ_LAST_ENDPOINT, transport->endpoint, &size) == 0)
        return transport;
    sumac_fail(err, SUMAC_EDATA, hint, "cannot listen on %s: %s", endpoint, get_zmq()->zmq_strerror(errno));
    transport_close(&transport);
    return nullptr;
}

[[nodiscard]] static sumac_transport *listen_with_key(const char *endpoint, const sumac_key *key,
                                                      bool is_peer_link, sumac_error *err)
{
    sumac_transport *transport = MEM_NEW(sumac_transport);
    transport->is_peer_link = is_peer_link;
    transport->is_listening = true;
    bool is_ready = open_socket(transport, endpoint, key) &&
                    (transport->authenticator = authenticator_start(transport->context, key, err));
    return bind_socket(transport, is_ready, endpoint,
                       "Give an address of this machine and a free port, as in tcp://0.0.0.0:7400.", err);
}

sumac_transport *transport_listen(const char *endpoint, const sumac_key *key, sumac_error *err)
{
    return listen_with_key(endpoint, key, false, err);
}

sumac_transport *transport_listen_for_peers(const char *endpoint, const sumac_key *key, sumac_error *err)
{
    return listen_with_key(endpoint, key, true, err);
}

sumac_transport *transport_adopt_socket(const char *endpoint, int listen_fd, sumac_error *err)
{
    sumac_transport *transport = MEM_NEW(sumac_transport);
    transport->is_listening = true;
    bool is_ready = open_socket(transport, endpoint, nullptr) && restrict_to_current_user(transport) &&
                    set_option(transport, ZMQ_USE_FD, listen_fd);
    return bind_socket(transport, is_ready, endpoint, nullptr, err);
}

[[nodiscard]] static bool open_monitor_socket(sumac_transport *transport)
{
    transport->monitor_socket = get_zmq()->zmq_socket(transport->context, ZMQ_PAIR);
    int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED |
                 (transport->is_peer_link ? ZMQ_EVENT_CONNECT_RETRIED : 0);
    return transport->monitor_socket &&
           get_zmq()->zmq_socket_monitor(transport->socket, MONITOR_ENDPOINT, events) == 0 &&
           get_zmq()->zmq_connect(transport->monitor_socket, MONITOR_ENDPOINT) == 0;
}

[[nodiscard]] static sumac_transport *connect_socket(const char *endpoint, const sumac_key *key,
                                                     bool is_peer_link, sumac_error *err)
{
    sumac_transport *transport = MEM_NEW(sumac_transport);
    transport->is_peer_link = is_peer_link;
    if (open_socket(transport, endpoint, key) && (!key || open_monitor_socket(transport)) &&
        get_zmq()->zmq_connect(transport->socket, endpoint) == 0)
        return transport;
    sumac_fail(err, SUMAC_EUSAGE, "An endpoint looks like tcp://HOST:PORT.", "cannot connect to %s: %s",
               endpoint, get_zmq()->zmq_strerror(errno));
    transport_close(&transport);
    return nullptr;
}

sumac_transport *transport_connect(const char *endpoint, const sumac_key *key, sumac_error *err)
{
    return connect_socket(endpoint, key, false, err);
}

sumac_transport *transport_connect_to_peer(const char *endpoint, const sumac_key *key, sumac_error *err)
{
    return connect_socket(endpoint, key, true, err);
}

void transport_interrupt(sumac_transport *transport)
{
    get_zmq()->zmq_ctx_shutdown(transport->context);
}

void transport_close(sumac_transport **transport)
{
    sumac_transport *self = *transport;
    if (!self)
        return;
    get_zmq()->zmq_close(self->monitor_socket);
    get_zmq()->zmq_close(self->socket);
    get_zmq()->zmq_ctx_shutdown(self->context);
    authenticator_stop(&self->authenticator);
    TEMP_FAILURE_RETRY(get_zmq()->zmq_ctx_term(self->context));
    ZSTD_freeCCtx(self->compressor);
    ZSTD_freeDCtx(self->decompressor);
    buffer_free(&self->fields);
    buffer_free(&self->chunk);
    free(self);
    *transport = nullptr;
}

const char *transport_get_endpoint(const sumac_transport *transport)
{
    return transport->endpoint;
}

const char *transport_get_local_address(const sumac_transport *transport)
{
    return transport->local_address;
}

uint64_t transport_get_transferred_bytes(const sumac_transport *transport)
{
    return transport->transferred_bytes;
}

zmq_pollitem_t transport_get_poll_item(const sumac_transport *transport)
{
    return (zmq_pollitem_t){.socket = transport->socket, .events = ZMQ_POLLIN};
}

/* A listening transport never blocks, so that one worker cannot stall the coordinator. */
static int get_send_flags(const sumac_transport *transport, bool has_more)
{
    return (transport->is_listening ? ZMQ_DONTWAIT : 0) | (has_more ? ZMQ_SNDMORE : 0);
}

[[nodiscard]] static bool send_part(sumac_transport *transport, const void *bytes, size_t len, bool has_more)
{
    transport->transferred_bytes += len;
    return TEMP_FAILURE_RETRY(
               get_zmq()->zmq_send(transport->socket, bytes, len, get_send_flags(transport, has_more))) >= 0;
}

[[nodiscard]] static bool send_unencrypted_payload(sumac_transport *transport, sumac_payload *payload)
{
    sumac_payload *shared = payload_share(payload);
    transport->transferred_bytes += get_zmq()->zmq_msg_size(&shared->part);
    bool is_sent = TEMP_FAILURE_RETRY(get_zmq()->zmq_msg_send(&shared->part, transport->socket,
                                                              get_send_flags(transport, false))) >= 0;
    payload_free(shared);
    return is_sent;
}

[[nodiscard]] static bool send_chunks(sumac_transport *transport, sumac_text bytes, bool has_more)
{
    size_t capacity = ZSTD_compressBound(CHUNK_BYTES), sent_bytes = 0;
    char *chunk = buffer_reserve(&transport->chunk, capacity);
    do {
        size_t len = MIN(bytes.len - sent_bytes, CHUNK_BYTES);
        size_t compressed_len = ZSTD_compressCCtx(transport->compressor, chunk, capacity,
                                                  bytes.data + sent_bytes, len, ZSTD_LEVEL);
        if (ZSTD_isError(compressed_len))
            fatal_exit_out_of_memory();
        sent_bytes += len;
        if (!send_part(transport, chunk, compressed_len, has_more || sent_bytes < bytes.len))
            return false;
    } while (sent_bytes < bytes.len);
    return true;
}

bool transport_send(sumac_transport *transport, sumac_peer_id peer, const sumac_message *message)
{
    sumac_payload *payload = message->payload;
    transport->fields.len = 0;
    message_pack(message, &transport->fields);
    if (transport->is_listening && !send_part(transport, &peer, PEER_ID_BYTES, true))
        return false;
    if (!transport->compressor)
        return send_part(transport, transport->fields.data, transport->fields.len, payload != nullptr) &&
               (!payload || send_unencrypted_payload(transport, payload));
    return send_chunks(transport, buffer_get_text(&transport->fields), payload != nullptr) &&
           (!payload ||
            (send_part(transport, "", 0, true) && send_chunks(transport, payload_get_bytes(payload), false)));
}

static sumac_text get_part_bytes(zmq_msg_t *part)
{
    return (sumac_text){get_zmq()->zmq_msg_data(part), get_zmq()->zmq_msg_size(part)};
}

/* Replaces `part` with the next part of the same message. Returns false if there is none. */
static bool receive_next_part(sumac_transport *transport, zmq_msg_t *part)
{
    if (!get_zmq()->zmq_msg_more(part) ||
        TEMP_FAILURE_RETRY(get_zmq()->zmq_msg_recv(part, transport->socket, 0)) < 0)
        return false;
    transport->transferred_bytes += get_zmq()->zmq_msg_size(part);
    return true;
}

static bool receive_peer_id(sumac_transport *transport, zmq_msg_t *part, sumac_peer_id *peer)
{
    if (get_zmq()->zmq_msg_size(part) != PEER_ID_BYTES)
        return false;
    memcpy(peer, get_zmq()->zmq_msg_data(part), PEER_ID_BYTES);
    return receive_next_part(transport, part);
}

static bool receive_unencrypted_parts(sumac_transport *transport, zmq_msg_t *part, sumac_message *message)
{
    buffer_append_text(&transport->fields, get_part_bytes(part));
    return !receive_next_part(transport, part) || (message->payload = payload_from_part(part));
}

/* Decompresses chunks into `out`, up to the end of the message or an empty part. */
static bool receive_chunks(sumac_transport *transport, zmq_msg_t *part, sumac_buffer *out)
{
    do {
        sumac_text chunk = get_part_bytes(part);
        unsigned long long len = ZSTD_getFrameContentSize(chunk.data, chunk.len);
        if (len > CHUNK_BYTES || out->len + len > MESSAGE_MAX_BYTES ||
            ZSTD_decompressDCtx(transport->decompressor, buffer_reserve(out, len), len, chunk.data,
                                chunk.len) != len)
            return false;
        out->len += len;
    } while (receive_next_part(transport, part) && get_zmq()->zmq_msg_size(part));
    return true;
}

static bool receive_encrypted_parts(sumac_transport *transport, zmq_msg_t *part, sumac_message *message)
{
    if (!receive_chunks(transport, part, &transport->fields))
        return false;
    if (!receive_next_part(transport, part))
        return true;
    sumac_buffer bytes = {};
    bool is_valid = receive_chunks(transport, part, &bytes);
    /* shrink to fit: the owner accounts only for the length */
    bytes.data = mem_realloc(bytes.data, bytes.len + SUMAC_PADDING, 1);
    message->payload = payload_from_buffer(&bytes);
    return is_valid;
}

static void store_local_address(sumac_transport *transport, const zmq_msg_t *part)
{
    struct sockaddr_storage address = {};
    socklen_t len = sizeof address;
    char host[INET6_ADDRSTRLEN] = "";
    if (getsockname(get_zmq()->zmq_msg_get(part, ZMQ_SRCFD), (struct sockaddr *)&address, &len) == 0 &&
        address.ss_family != AF_UNIX)
        getnameinfo((struct sockaddr *)&address, len, host, sizeof host, nullptr, 0, NI_NUMERICHOST);
    snprintf(transport->local_address, sizeof transport->local_address, strchr(host, ':') ? "[%s]" : "%s",
             host);
}

sumac_receive_status transport_receive(sumac_transport *transport, bool is_blocking, sumac_peer_id *peer,
                                       sumac_message *message)
{
    zmq_msg_t part;
    get_zmq()->zmq_msg_init(&part);
    if (get_zmq()->zmq_msg_recv(&part, transport->socket, is_blocking ? 0 : ZMQ_DONTWAIT) < 0)
        return RECEIVED_NOTHING;
    transport->transferred_bytes += get_zmq()->zmq_msg_size(&part);
    if (transport->monitor_socket && !transport->is_peer_link && !transport->has_received)
        store_local_address(transport, &part);
    transport->has_received = true;
    transport->fields.len = 0;
    *peer = 0;
    *message = (sumac_message){};
    bool is_valid = (!transport->is_listening || receive_peer_id(transport, &part, peer)) &&
                    (transport->compressor ? receive_encrypted_parts
                                           : receive_unencrypted_parts)(transport, &part, message);
    while (receive_next_part(transport, &part))
        is_valid = false;
    get_zmq()->zmq_msg_close(&part);
    if (is_valid && message_unpack(buffer_get_text(&transport->fields), message))
        return RECEIVED_MESSAGE;
    message_free(message);
    return RECEIVED_MALFORMED;
}

sumac_transport_event transport_wait_for_event(sumac_transport *transport, int timeout_ms)
{
    uint16_t event;
    get_zmq()->zmq_setsockopt(transport->monitor_socket, ZMQ_RCVTIMEO, &timeout_ms, sizeof timeout_ms);
    if (TEMP_FAILURE_RETRY(get_zmq()->zmq_recv(transport->monitor_socket, &event, sizeof event, 0)) < 0)
        return TRANSPORT_EVENT_NONE;
    get_zmq()->zmq_recv(transport->monitor_socket, nullptr, 0, 0); /* discard the event's address part */
    return event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED ? TRANSPORT_EVENT_CONNECTED : TRANSPORT_EVENT_DISCONNECTED;
}
