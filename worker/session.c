#include "worker/session.h"

#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "proto/shm_pool.h"
#include "proto/version.h"

#include <sys/queue.h>
#include <unistd.h>

typedef struct queued_message {
    STAILQ_ENTRY(queued_message) entry;
    sumac_message message;
    bool is_cancelled;
} queued_message;

typedef STAILQ_HEAD(message_queue, queued_message) message_queue;

struct sumac_session {
    sumac_transport *transport;
    sumac_shm_pool *shm_pool; /* NULL if shared memory is unavailable */
    message_queue requests;   /* the first is the current request if `has_current` */
    message_queue fetch_responses;
    bool has_current, is_disconnected, has_grant;
    uint64_t credit_window, credit;
    uint64_t bytes_read, fetch_serial, last_poll_ms;
};

static void queue_push(message_queue *queue, sumac_message *message)
{
    queued_message *node = MEM_NEW(queued_message);
    node->message = *message;
    *message = (sumac_message){};
    STAILQ_INSERT_TAIL(queue, node, entry);
}

static void queue_remove_head(message_queue *queue)
{
    queued_message *first = STAILQ_FIRST(queue);
    STAILQ_REMOVE_HEAD(queue, entry);
    message_free(&first->message);
    free(first);
}

static void queue_clear(message_queue *queue)
{
    while (!STAILQ_EMPTY(queue))
        queue_remove_head(queue);
}

static void send_message(sumac_session *session, sumac_message message)
{
    transport_send(session->transport, 0, &message);
}

static queued_message *get_current_request(const sumac_session *session)
{
    return STAILQ_FIRST(&session->requests);
}

sumac_session *session_new(sumac_transport *transport, sumac_hello hello, const char *shm_pool_path)
{
    sumac_session *session = MEM_NEW(sumac_session);
    session->transport = transport;
    session->shm_pool = shm_pool_path ? shm_pool_open(shm_pool_path, FRAME_CAPACITY) : nullptr;
    STAILQ_INIT(&session->requests);
    STAILQ_INIT(&session->fetch_responses);
    hello.version = sumac_version;
    hello.pid = (uint32_t)getpid();
    send_message(session, (sumac_message){.kind = MESSAGE_HELLO, .hello = hello});
    return session;
}

void session_destroy(sumac_session **session)
{
    if (!*session)
        return;
    queue_clear(&(*session)->requests);
    queue_clear(&(*session)->fetch_responses);
    shm_pool_release(&(*session)->shm_pool);
    free(*session);
    *session = nullptr;
}

static void cancel_requests(sumac_session *session, const sumac_message *cause)
{
    for (queued_message *request = get_current_request(session); request;
         request = STAILQ_NEXT(request, entry))
        request->is_cancelled |=
            cause->kind != MESSAGE_CANCEL || request->message.attempt_id == cause->attempt_id;
}

static void handle_message(sumac_session *session, sumac_message *message)
{
    switch (message->kind) {
    case MESSAGE_WELCOME:
        session->credit_window = session->credit = message->byte_count;
        break;
    case MESSAGE_PING:
        send_message(session, (sumac_message){.kind = MESSAGE_HEARTBEAT, .byte_count = session->bytes_read});
        break;
    case MESSAGE_CREDIT_RETURN:
        session->credit += message->byte_count;
        break;
    case MESSAGE_CREDIT_GRANT:
        session->has_grant = true;
        break;
    case MESSAGE_FETCH_REPLY:
        queue_push(&session->fetch_responses, message);
        break;
    case MESSAGE_CANCEL:
        cancel_requests(session, message);
        break;
    case MESSAGE_DISCONNECT:
    case MESSAGE_RELEASE:
        session->is_disconnected |= message->kind == MESSAGE_DISCONNECT;
        cancel_requests(session, message);
        queue_push(&session->requests, message);
        break;
    default:
        queue_push(&session->requests, message);
    }
    message_free(message);
}

/* Receives and handles one message. Returns false if none was available. */
static bool receive_message(sumac_session *session, bool should_block)
{
    sumac_peer_id peer;
    sumac_message message;
    sumac_receive_status status = transport_receive(session->transport, should_block, &peer, &message);
    if (status == RECEIVED_MALFORMED)
        message = (sumac_message){.kind = MESSAGE_DISCONNECT, .disconnect_reason = DISCONNECT_DROPPED};
    if (status != RECEIVED_NOTHING)
        handle_message(session, &message);
    return status != RECEIVED_NOTHING;
}

static void receive_pending_messages(sumac_session *session)
{
    while (receive_message(session, false))
        continue;
}

const sumac_message *session_receive_message(sumac_session *session)
{
    if (session->has_current)
        queue_remove_head(&session->requests);
    session->bytes_read = 0;
    receive_pending_messages(session);
    while (!get_current_request(session))
        receive_message(session, true);
    queue_clear(&session->fetch_responses);
    session->has_current = true;
    return &get_current_request(session)->message;
}

void session_send_response(sumac_session *session, const sumac_task_response *response, sumac_error *error)
{
    if (!session->is_disconnected)
        send_message(session, (sumac_message){.kind = MESSAGE_RESPONSE,
                                              .attempt_id = get_current_request(session)->message.attempt_id,
                                              .response = *response,
                                              .error = error});
}

bool session_check_cancelled(sumac_session *session, sumac_error *err)
{
    uint64_t now_ms = sysinfo_get_time_ms();
    if (now_ms != session->last_poll_ms)
        receive_pending_messages(session);
    session->last_poll_ms = now_ms;
    return !get_current_request(session)->is_cancelled ||
           sumac_fail(err, SUMAC_EINTERRUPTED, nullptr, "cancelled");
}

bool session_update_progress(sumac_session *session, uint64_t bytes_read, sumac_error *err)
{
    session->bytes_read = bytes_read;
    return session_check_cancelled(session, err);
}

/*
 * Waits for `len` bytes of credit. A cancelled request still uses the grant that it requested, which
 * simplifies credit accounting on both sides.
 */
static void acquire_credit(sumac_session *session, uint64_t len)
{
    if (frame_needs_credit_grant(len, session->credit_window)) {
        send_message(session, (sumac_message){.kind = MESSAGE_CREDIT_REQUEST, .byte_count = len});
        while (!session->has_grant && !session->is_disconnected)
            receive_message(session, true);
        session->has_grant = false;
        return;
    }
    while (session->credit < len && !session->is_disconnected)
        receive_message(session, true);
    session->credit -= len;
}

/* Returns a shared-memory slot for `len` bytes, or NULL. Frames below FRAME_CAPACITY / 8 bytes are sent
 * through the socket. */
static char *reserve_slot(sumac_session *session, size_t len)
{
    bool fits_slot = len >= FRAME_CAPACITY / 8 && len <= FRAME_CAPACITY;
    return session->shm_pool && fits_slot ? shm_pool_reserve_slot(session->shm_pool) : nullptr;
}

bool session_send_frame(sumac_session *session, sumac_frame_kind kind, sumac_buffer *frame, sumac_error *err)
{
    if (frame->len > MESSAGE_MAX_BYTES)
        return sumac_fail(err, SUMAC_ELIMIT, nullptr, "a row or group is larger than %zu MiB",
                          MESSAGE_MAX_BYTES / MIB);
    if (!session_check_cancelled(session, err))
        return false;
    acquire_credit(session, frame->len);
    sumac_message message = {.kind = MESSAGE_FRAME,
                             .attempt_id = get_current_request(session)->message.attempt_id,
                             .frame_kind = kind};
    char *slot = reserve_slot(session, frame->len);
    if (slot) {
        memcpy(slot, frame->data, frame->len);
        message.shm_offset = shm_pool_get_offset(session->shm_pool, slot);
        message.byte_count = frame->len;
        frame->len = 0;
    } else {
        message.payload = payload_from_buffer(frame);
    }
    if (!session->is_disconnected)
        send_message(session, message);
    payload_free(message.payload);
    return true;
}

uint64_t session_request_bytes(sumac_session *session, uint64_t input_index, uint64_t offset, uint64_t len)
{
    sumac_fetch fetch = {
        .sequence_number = ++session->fetch_serial, .input_index = input_index, .offset = offset, .len = len};
    send_message(session, (sumac_message){.kind = MESSAGE_FETCH,
                                          .attempt_id = get_current_request(session)->message.attempt_id,
                                          .fetch = fetch});
    return fetch.sequence_number;
}

sumac_payload *session_await_bytes(sumac_session *session, uint64_t serial, uint64_t *input_size,
                                   sumac_error *err)
{
    while (session_check_cancelled(session, err)) {
        queued_message *first = STAILQ_FIRST(&session->fetch_responses);
        if (!first) {
            receive_message(session, true);
        } else if (first->message.fetch.sequence_number != serial) {
            queue_remove_head(&session->fetch_responses);
        } else if (first->message.error) {
            *err = *first->message.error;
            break;
        } else {
            sumac_payload *payload = payload_share(first->message.payload);
            *input_size = MIN(*input_size, first->message.fetch.input_size);
            queue_remove_head(&session->fetch_responses);
            return payload;
        }
    }
    return nullptr;
}
