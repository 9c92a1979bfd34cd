/* Tests the transport over real sockets, on loopback. */
#include "proto/transport.h"

#include "common/base/memory.h"
#include "coordinator/workers/local.h"

#include <criterion/criterion.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

TestSuite(transport, .timeout = 60);

static sumac_error err;

static sumac_key generate_key(void)
{
    sumac_key key;
    cr_assert(key_generate(&key, &err));
    return key;
}

static sumac_transport *listen_unencrypted(void)
{
    sumac_local_workers local = {};
    cr_assert(local_open_socket(&local, &err) && local_accept_connections(&local, &err), "%s", err.message);
    return local.transport;
}

static sumac_transport *listen_encrypted(const sumac_key *key)
{
    sumac_transport *transport = transport_listen("tcp://127.0.0.1:*", key, &err);
    cr_assert_not_null(transport, "%s", err.message);
    return transport;
}

static void assert_payload_delivered(sumac_transport *source, sumac_transport *dest, sumac_peer_id *peer,
                                     size_t len)
{
    char *bytes = mem_alloc(len);
    for (size_t i = 0; i < len; i++)
        bytes[i] = (char)(i * i >> 7);
    sumac_message sent = {.kind = MESSAGE_FRAME,
                          .attempt_id = len,
                          .payload = payload_copy((sumac_text){bytes, len})},
                  received;
    cr_assert(transport_send(source, *peer, &sent));
    message_free(&sent);
    sumac_peer_id sender;
    cr_assert_eq(transport_receive(dest, true, &sender, &received), RECEIVED_MESSAGE);
    cr_assert(received.attempt_id == len &&
              text_equal(payload_get_bytes(received.payload), (sumac_text){bytes, len}));
    *peer |= sender;
    message_free(&received);
    free(bytes);
}

static void check_both_directions(sumac_transport *coordinator, const sumac_key *key)
{
    sumac_transport *worker = transport_connect(transport_get_endpoint(coordinator), key, &err);
    const size_t lengths[] = {0, 1, 9000, 256 * KIB, 3 * MIB + 1};
    sumac_peer_id peer = 0;
    for (size_t i = 0; i < countof(lengths); i++) {
        assert_payload_delivered(worker, coordinator, &peer, lengths[i]);
        assert_payload_delivered(coordinator, worker, &peer, lengths[i]);
    }
    cr_assert_not(transport_send(coordinator, peer + 256, &(sumac_message){.kind = MESSAGE_PING}));
    transport_close(&worker);
    transport_close(&coordinator);
}

Test(transport, unencrypted_carries_payloads_of_any_size)
{
    check_both_directions(listen_unencrypted(), nullptr);
}

Test(transport, encrypted_carries_payloads_of_any_size)
{
    sumac_key key = generate_key();
    check_both_directions(listen_encrypted(&key), &key);
}

/* Returns true if a raw connection from `user` receives the ZMTP greeting, and false if it is closed. */
static bool is_user_accepted(const sumac_transport *transport, uid_t user)
{
    const char *name = transport_get_endpoint(transport) + strlen("ipc://@");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, name, strlen(name));
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    cr_assert_eq(seteuid(user), 0);
    int status = connect(fd, (struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)));
    cr_assert(seteuid(0) == 0 && status == 0);
    char first_byte;
    bool is_accepted = read(fd, &first_byte, 1) == 1;
    close(fd);
    return is_accepted;
}

Test(transport, unencrypted_rejects_other_users)
{
    if (geteuid() != 0)
        cr_skip("seteuid to another user requires root");
    sumac_transport *coordinator = listen_unencrypted();
    cr_assert(is_user_accepted(coordinator, 0));
    cr_assert_not(is_user_accepted(coordinator, 65534));
    transport_close(&coordinator);
}

static void *open_raw_dealer(void *context)
{
    void *socket = zmq_socket(context, ZMQ_DEALER);
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){}, sizeof(int));
    return socket;
}

static void *connect_curve_dealer(void *context, const sumac_transport *server, const sumac_key *server_key,
                                  const sumac_key *client_key)
{
    void *socket = open_raw_dealer(context);
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, server_key->public, KEY_Z85_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, client_key->public, KEY_Z85_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, client_key->secret, KEY_Z85_SIZE);
    zmq_socket_monitor(socket, "inproc://handshake",
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
    cr_assert_eq(zmq_connect(socket, transport_get_endpoint(server)), 0);
    return socket;
}

Test(transport, rejects_client_with_only_the_public_key)
{
    sumac_key key = generate_key(), other_key = generate_key();
    sumac_transport *coordinator = listen_encrypted(&key);
    void *context = zmq_ctx_new(), *events = zmq_socket(context, ZMQ_PAIR);
    zmq_connect(events, "inproc://handshake");
    void *unauthorized_client = connect_curve_dealer(context, coordinator, &key, &other_key);
    uint16_t event;
    zmq_recv(events, &event, sizeof event, 0);
    cr_assert_eq(event, ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
    zmq_socket_monitor(unauthorized_client, nullptr, 0);
    zmq_close(unauthorized_client);
    zmq_close(events);
    zmq_ctx_term(context);
    transport_close(&coordinator);
}

Test(transport, worker_with_wrong_key_gets_disconnect_event)
{
    sumac_key key = generate_key(), other_key = generate_key();
    sumac_transport *coordinator = listen_encrypted(&key),
                    *worker = transport_connect(transport_get_endpoint(coordinator), &other_key, &err);
    cr_assert_eq(transport_wait_for_event(worker, -1), TRANSPORT_EVENT_DISCONNECTED);
    transport_close(&coordinator);
    transport_close(&worker);
}

static void assert_receive_status(sumac_transport *transport, sumac_receive_status expected)
{
    sumac_peer_id peer;
    sumac_message message;
    cr_assert_eq(transport_receive(transport, true, &peer, &message), expected);
    message_free(&message);
}

Test(transport, malformed_message_does_not_affect_later_messages)
{
    sumac_transport *coordinator = listen_unencrypted();
    void *context = zmq_ctx_new(), *worker = open_raw_dealer(context);
    zmq_connect(worker, transport_get_endpoint(coordinator));
    const char ping = MESSAGE_PING, padding[SUMAC_PADDING] = {};
    zmq_send(worker, "\xdd\x10\0\0\0", 5, 0);
    assert_receive_status(coordinator, RECEIVED_MALFORMED);
    zmq_send(worker, &ping, 1, ZMQ_SNDMORE);
    zmq_send(worker, "unpadded", 8, 0);
    assert_receive_status(coordinator, RECEIVED_MALFORMED);
    zmq_send(worker, &ping, 1, ZMQ_SNDMORE);
    for (int part_count = 5; part_count > 0; part_count--)
        zmq_send(worker, padding, sizeof padding, part_count > 1 ? ZMQ_SNDMORE : 0);
    assert_receive_status(coordinator, RECEIVED_MALFORMED);
    zmq_send(worker, &ping, 1, 0);
    assert_receive_status(coordinator, RECEIVED_MESSAGE);
    zmq_close(worker);
    zmq_ctx_term(context);
    transport_close(&coordinator);
}

Test(transport, rejects_chunk_with_oversized_content_size)
{
    sumac_key key = generate_key();
    sumac_transport *coordinator = listen_encrypted(&key);
    void *context = zmq_ctx_new(), *worker = connect_curve_dealer(context, coordinator, &key, &key);
    zmq_socket_monitor(worker, nullptr, 0);
    const char terabyte_frame[] = "\x28\xb5\x2f\xfd\xe0\0\0\0\0\0\1\0\0\1\0";
    zmq_send(worker, terabyte_frame, sizeof terabyte_frame, 0);
    assert_receive_status(coordinator, RECEIVED_MALFORMED);
    zmq_close(worker);
    zmq_ctx_term(context);
    transport_close(&coordinator);
}
