#include "worker/shuffle/peer_server.h"

#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "proto/transport.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

struct sumac_peer_server {
    sumac_output_store *store;
    sumac_transport *transport;
    const char *endpoint;
    pthread_t thread;
    atomic_bool is_stopping;
    sumac_arena arena;
};

static void serve_page(sumac_peer_server *self, sumac_peer_id peer, const sumac_message *request)
{
    sumac_error err;
    sumac_message reply = {.kind = MESSAGE_PAGE, .page = request->page};
    reply.payload = output_store_read_page(self->store, &reply.page, &err);
    reply.error = reply.payload ? nullptr : &err;
    transport_send(self->transport, peer, &reply);
    payload_free(reply.payload);
}

static void *run_server_thread(void *server)
{
    sumac_peer_server *self = server;
    while (!self->is_stopping) {
        sumac_peer_id peer;
        sumac_message message;
        if (transport_receive(self->transport, true, &peer, &message) != RECEIVED_MESSAGE)
            continue;
        if (message.kind == MESSAGE_PAGE_REQUEST)
            serve_page(self, peer, &message);
        message_free(&message);
    }
    return nullptr;
}

/* Returns the colon before the port of `address`, or NULL. An IPv6 address with a port needs brackets. */
static const char *find_port_separator(const char *address)
{
    const char *colon = strrchr(address, ':');
    return colon && (colon == strchr(address, ':') || colon[-1] == ']') ? colon : nullptr;
}

static const char *format_bind_endpoint(const char *address, size_t slot_index, sumac_arena *arena)
{
    if (!*address)
        return arena_printf(arena, PEER_IPC_PREFIX "%016" PRIx64, sysinfo_get_random()).data;
    if (text_starts_with(text_from_string(address), TEXT("tcp://")))
        address += strlen("tcp://");
    const char *colon = find_port_separator(address);
    if (!colon)
        return arena_printf(arena, "tcp://%s:*", address).data;
    char *end;
    unsigned long port = strtoul(colon + 1, &end, 10);
    if (port == 0 || *end)
        return arena_printf(arena, "tcp://%s", address).data;
    return arena_printf(arena, "tcp://%.*s:%lu", (int)(colon - address), address, port + slot_index).data;
}

static const char *format_public_endpoint(const char *bound_endpoint, const char *route_address,
                                          sumac_arena *arena)
{
    sumac_text endpoint = text_from_string(bound_endpoint);
    if (!text_starts_with(endpoint, TEXT("tcp://0.0.0.0:")) &&
        !text_starts_with(endpoint, TEXT("tcp://[::]:")))
        return bound_endpoint;
    return arena_printf(arena, "tcp://%s%s", *route_address ? route_address : sysinfo_get_hostname(),
                        strrchr(bound_endpoint, ':'))
        .data;
}

static void free_server(sumac_peer_server *self)
{
    transport_close(&self->transport);
    arena_free(&self->arena);
    free(self);
}

sumac_peer_server *peer_server_start(const char *listen_address, size_t slot_index, const char *route_address,
                                     const sumac_key *key, sumac_output_store *store, sumac_error *err)
{
    sumac_peer_server *self = MEM_NEW(sumac_peer_server);
    self->store = store;
    self->transport = transport_listen_for_peers(
        format_bind_endpoint(listen_address ? listen_address : route_address, slot_index, &self->arena), key,
        err);
    if (self->transport) {
        self->endpoint =
            format_public_endpoint(transport_get_endpoint(self->transport), route_address, &self->arena);
        if ((errno = pthread_create(&self->thread, nullptr, run_server_thread, self)) == 0)
            return self;
        sumac_fail_errno(err, nullptr, "cannot start a thread");
    }
    free_server(self);
    return nullptr;
}

void peer_server_stop(sumac_peer_server **server)
{
    sumac_peer_server *self = *server;
    if (!self)
        return;
    self->is_stopping = true;
    transport_interrupt(self->transport);
    pthread_join(self->thread, nullptr);
    free_server(self);
    *server = nullptr;
}

const char *peer_server_get_endpoint(const sumac_peer_server *server)
{
    return server->endpoint;
}
