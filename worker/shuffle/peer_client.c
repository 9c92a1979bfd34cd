/* Each connection has one page in flight, which is its credit, and only a few are open at once. */
#include "worker/shuffle/peer_client.h"

#include "common/base/interrupt.h"
#include "common/base/sysinfo.h"
#include "proto/transport.h"
#include "worker/shuffle/peer_server.h"

constexpr size_t MAX_CONNECTIONS = 8;
/* A page, its compressed copy and zstd's contexts. */
constexpr size_t CONNECTION_BYTES = 3 * MIB;
constexpr uint64_t CONNECT_TIMEOUT_MS = 5000;
constexpr uint64_t PAGE_TIMEOUT_MS = 60000;
constexpr long POLL_INTERVAL_MS = 20;

typedef struct {
    sumac_transport *transport;
    size_t source_index;
    sumac_page page;
    uint64_t deadline_ms;
} peer_connection;

typedef struct {
    const sumac_peer_client_config *config;
    const sumac_merge_request *request;
    sumac_partials *partials;
    sumac_merge_response *response;
    peer_connection connections[MAX_CONNECTIONS];
    size_t connection_count;
} peer_client;

static sumac_page make_first_page(const peer_client *self, size_t source_index)
{
    const sumac_merge_source *source = &self->request->sources[source_index];
    return (sumac_page){.seed = self->partials->exec.seed,
                        .attempt_ids = source->attempt_ids,
                        .attempt_count = source->attempt_count,
                        .buckets = self->request->buckets};
}

static void mark_source_failed(peer_client *self, size_t source_index)
{
    self->response->has_failed_source = true;
    self->response->failed_attempt_id = self->request->sources[source_index].attempt_ids[0];
}

static void request_page(peer_connection *connection, uint64_t timeout_ms)
{
    connection->deadline_ms = sysinfo_get_time_ms() + timeout_ms;
    transport_send(connection->transport, 0,
                   &(sumac_message){.kind = MESSAGE_PAGE_REQUEST, .page = connection->page});
}

[[nodiscard]] static bool read_own_source(peer_client *self, size_t source_index, sumac_error *err)
{
    bool ok = true;
    for (sumac_page page = make_first_page(self, source_index); ok && !page.is_last;) {
        sumac_payload *frame = output_store_read_page(self->config->own_store, &page, err);
        ok = frame && partials_add_frame(self->partials, 0, payload_get_bytes(frame), err) &&
             interrupt_check(err);
        payload_free(frame);
    }
    return ok;
}

[[nodiscard]] static bool open_source(peer_client *self, size_t source_index, sumac_error *err)
{
    const char *endpoint = self->request->sources[source_index].endpoint;
    if (self->config->own_endpoint && strcmp(endpoint, self->config->own_endpoint) == 0)
        return read_own_source(self, source_index, err);
    sumac_text text = text_from_string(endpoint);
    sumac_error cause;
    sumac_transport *transport =
        text_starts_with(text, TEXT("tcp://")) || text_starts_with(text, TEXT(PEER_IPC_PREFIX))
            ? transport_connect_to_peer(endpoint, self->config->key, &cause)
            : nullptr;
    if (!transport) {
        mark_source_failed(self, source_index);
        return true;
    }
    peer_connection *connection = &self->connections[self->connection_count++];
    *connection = (peer_connection){
        .transport = transport, .source_index = source_index, .page = make_first_page(self, source_index)};
    request_page(connection, CONNECT_TIMEOUT_MS);
    return true;
}

static void close_connection(peer_client *self, peer_connection *connection)
{
    self->response->shuffle_bytes += transport_get_transferred_bytes(connection->transport);
    transport_close(&connection->transport);
    *connection = self->connections[--self->connection_count];
}

static bool is_connection_broken(peer_connection *connection)
{
    sumac_transport_event event = transport_wait_for_event(connection->transport, 0);
    if (event == TRANSPORT_EVENT_CONNECTED)
        connection->deadline_ms = sysinfo_get_time_ms() + PAGE_TIMEOUT_MS;
    return event == TRANSPORT_EVENT_DISCONNECTED || sysinfo_get_time_ms() > connection->deadline_ms;
}

/* Stores the page that has arrived on `connection`, if any, and closes the connection after its last one. */
[[nodiscard]] static bool receive_page(peer_client *self, peer_connection *connection, sumac_error *err)
{
    sumac_peer_id peer;
    sumac_message message;
    sumac_receive_status status = transport_receive(connection->transport, false, &peer, &message);
    if (status != RECEIVED_MESSAGE) {
        if (status == RECEIVED_MALFORMED || is_connection_broken(connection))
            mark_source_failed(self, connection->source_index);
        return true;
    }
    bool ok = true;
    if (message.kind != MESSAGE_PAGE || !message.payload ||
        !partials_is_valid_frame(self->partials, payload_get_bytes(message.payload))) {
        mark_source_failed(self, connection->source_index);
    } else {
        connection->page.cursor = message.page.cursor;
        if (message.page.is_last)
            close_connection(self, connection);
        else
            request_page(connection, PAGE_TIMEOUT_MS);
        ok = partials_add_frame(self->partials, 0, payload_get_bytes(message.payload), err);
    }
    message_free(&message);
    return ok;
}

[[nodiscard]] static bool poll_connections(peer_client *self, sumac_error *err)
{
    zmq_pollitem_t items[MAX_CONNECTIONS];
    for (size_t i = 0; i < self->connection_count; i++)
        items[i] = transport_get_poll_item(self->connections[i].transport);
    get_zmq()->zmq_poll(items, (int)self->connection_count, POLL_INTERVAL_MS);
    for (size_t i = self->connection_count; i-- > 0;)
        if (!receive_page(self, &self->connections[i], err))
            return false;
    return interrupt_check(err);
}

bool peer_fetch_partials(const sumac_peer_client_config *config, const sumac_merge_request *request,
                         sumac_partials *partials, sumac_merge_response *response, sumac_error *err)
{
    peer_client self = {.config = config, .request = request, .partials = partials, .response = response};
    size_t max_connection_count = MIN(MAX(config->budget_bytes / CONNECTION_BYTES, 1), MAX_CONNECTIONS);
    /* Tasks start at different sources, so that no worker serves all of them at once. */
    size_t first_index = request->source_count * request->buckets.first / BUCKET_COUNT, opened_count = 0;
    bool ok = true;
    while (ok && !response->has_failed_source &&
           (opened_count < request->source_count || self.connection_count)) {
        if (opened_count < request->source_count && self.connection_count < max_connection_count)
            ok = open_source(&self, (first_index + opened_count++) % request->source_count, err);
        else
            ok = poll_connections(&self, err);
    }
    while (self.connection_count)
        close_connection(&self, self.connections);
    return ok;
}
