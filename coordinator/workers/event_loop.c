/* The event loop of the worker pool: handshakes, heartbeats, flow control and incoming messages. */
#include "common/base/interrupt.h"
#include "common/base/sysinfo.h"
#include "coordinator/output/report.h"
#include "coordinator/signals.h"
#include "coordinator/workers/pool_state.h"
#include "proto/footprint.h"
#include "proto/version.h"

constexpr int TICK_MS = 200;
constexpr int HEARTBEAT_TIMEOUT_MS = 20000;

/* The result of one iteration of the event loop. */
typedef enum : uint8_t { STEP_IDLE, STEP_HANDLED, STEP_EVENT, STEP_FAILED } step_result;

/* Grants pending credit requests in FIFO order. */
static void grant_credit_requests(sumac_worker_pool *self)
{
    for (;;) {
        sumac_worker_handle *oldest = nullptr;
        for (size_t i = 0; i < self->worker_count; i++)
            if (self->workers[i].account.requested_bytes &&
                (!oldest || self->workers[i].credit_request_sequence < oldest->credit_request_sequence))
                oldest = &self->workers[i];
        if (!oldest || !credit_try_grant(&self->credit, &oldest->account))
            return;
        worker_pool_send_to_handle(self, oldest, &(sumac_message){.kind = MESSAGE_CREDIT_GRANT});
    }
}

[[nodiscard]] static step_result reject_version(sumac_worker_pool *self, sumac_transport *transport,
                                                sumac_peer_id peer, const sumac_hello *hello,
                                                sumac_error *err)
{
    sumac_fail(err, SUMAC_EDATA, "Install the same release on every machine.",
               "the worker on %s is version %s, but the coordinator is version %s", hello->host,
               hello->version, sumac_version);
    if (transport == self->local.transport)
        return STEP_FAILED;
    worker_pool_send_disconnect(transport, peer, DISCONNECT_REJECTED, err);
    if (!self->has_warned_of_version)
        report_warning("%s", err->message);
    self->has_warned_of_version = true;
    return STEP_HANDLED;
}

static sumac_worker_handle *find_starting_worker(const sumac_worker_pool *self, uint32_t pid)
{
    for (size_t i = 0; i < self->worker_count; i++)
        if (self->workers[i].state == WORKER_STARTING && (uint32_t)self->workers[i].pid == pid)
            return &self->workers[i];
    return nullptr;
}

static size_t get_slot_limit(const sumac_worker_pool *self)
{
    return self->options->memory_bytes ? self->options->memory_bytes / WORKER_MIN_BYTES : SIZE_MAX;
}

[[nodiscard]] static step_result handle_hello(sumac_worker_pool *self, sumac_transport *transport,
                                              sumac_peer_id peer, sumac_worker_event *event, sumac_error *err)
{
    const sumac_hello *hello = &event->message.hello;
    if (strcmp(hello->version, sumac_version) != 0)
        return reject_version(self, transport, peer, hello, err);
    size_t slot_count;
    if (transport != self->local.transport &&
        worker_pool_count_remote(self, hello->host, &slot_count) >= get_slot_limit(self)) {
        worker_pool_send_disconnect(transport, peer, DISCONNECT_SLOT_LIMIT, nullptr);
        return STEP_HANDLED;
    }
    sumac_worker_handle *worker = transport == self->local.transport ? find_starting_worker(self, hello->pid)
                                                                     : worker_pool_add_worker(self);
    if (!worker)
        return STEP_HANDLED;
    worker->state = WORKER_ACTIVE;
    worker->host = arena_printf(&self->arena, "%.255s", hello->host).data;
    worker->slot_count = MIN(hello->slot_count, get_slot_limit(self));
    worker->memory_bytes =
        footprint_get_slot_bytes(self->options->memory_bytes, hello->system_bytes, hello->slot_count);
    worker->host_id = hello->host_id;
    worker->can_spill = hello->can_spill && !worker->is_local;
    worker->is_routable = hello->is_routable;
    worker->peer = peer;
    worker->account = credit_open_account(&self->credit);
    self->startup_failure_count = 0;
    worker_pool_send_to_handle(
        self, worker, &(sumac_message){.kind = MESSAGE_WELCOME, .byte_count = worker->account.window_bytes});
    event->kind = WORKER_EVENT_JOINED;
    event->worker_index = (size_t)(worker - self->workers);
    return STEP_EVENT;
}

static bool account_for_frame(sumac_worker_pool *self, sumac_worker_handle *worker, uint64_t len)
{
    bool has_grant = worker->account.granted_bytes;
    if (!credit_charge_frame(&self->credit, &worker->account, len))
        return false;
    uint64_t returned_credit_bytes = credit_collect_return_bytes(&worker->account);
    if (returned_credit_bytes)
        worker_pool_send_to_handle(
            self, worker,
            &(sumac_message){.kind = MESSAGE_CREDIT_RETURN, .byte_count = returned_credit_bytes});
    if (has_grant)
        grant_credit_requests(self);
    return true;
}

static step_result handle_message(sumac_worker_pool *self, sumac_worker_handle *worker,
                                  sumac_worker_event *event)
{
    sumac_message *message = &event->message;
    worker->last_message_ms = self->now_ms;
    event->kind = WORKER_EVENT_MESSAGE;
    event->worker_index = (size_t)(worker - self->workers);
    switch (message->kind) {
    case MESSAGE_HEARTBEAT:
        worker->attempt_read_bytes = message->byte_count;
        return STEP_HANDLED;
    case MESSAGE_CREDIT_REQUEST:
        if (!credit_request_grant(&worker->account, message->byte_count))
            break;
        worker->credit_request_sequence = self->next_credit_request_sequence++;
        grant_credit_requests(self);
        return STEP_HANDLED;
    case MESSAGE_FRAME:
        if (!message->payload && worker->is_local)
            message->payload =
                shm_pool_slot_to_payload(self->local.shm_pool, message->shm_offset, message->byte_count);
        if (!message->payload || !account_for_frame(self, worker, payload_get_bytes(message->payload).len))
            break;
        return STEP_EVENT;
    case MESSAGE_RESPONSE:
        worker->attempt_read_bytes = 0;
        return STEP_EVENT;
    case MESSAGE_FETCH:
        return STEP_EVENT;
    default:
        break;
    }
    worker_pool_drop_for_protocol_error(self, event->worker_index);
    return STEP_HANDLED;
}

static sumac_worker_handle *find_active_worker(const sumac_worker_pool *self,
                                               const sumac_transport *transport, sumac_peer_id peer)
{
    for (size_t i = 0; i < self->worker_count; i++) {
        sumac_worker_handle *worker = &self->workers[i];
        if (worker->peer == peer && worker->state == WORKER_ACTIVE &&
            worker_pool_get_transport(self, worker) == transport)
            return worker;
    }
    return nullptr;
}

[[nodiscard]] static step_result receive_message(sumac_worker_pool *self, sumac_transport *transport,
                                                 sumac_worker_event *event, sumac_error *err)
{
    sumac_peer_id peer;
    sumac_receive_status status =
        transport ? transport_receive(transport, false, &peer, &event->message) : RECEIVED_NOTHING;
    if (status == RECEIVED_NOTHING)
        return STEP_IDLE;
    sumac_worker_handle *worker = find_active_worker(self, transport, peer);
    step_result result = STEP_HANDLED;
    if (worker && status == RECEIVED_MALFORMED)
        worker_pool_drop_for_protocol_error(self, (size_t)(worker - self->workers));
    else if (worker)
        result = handle_message(self, worker, event);
    else if (status == RECEIVED_MESSAGE && event->message.kind == MESSAGE_HELLO)
        result = handle_hello(self, transport, peer, event, err);
    if (result != STEP_EVENT)
        message_free(&event->message);
    return result;
}

static step_result report_lost_worker(sumac_worker_pool *self, sumac_worker_event *event)
{
    size_t worker_index = 0;
    while (self->workers[worker_index].state != WORKER_LOST)
        worker_index++;
    self->workers[worker_index].state = WORKER_REMOVED;
    self->unreported_loss_count--;
    grant_credit_requests(self);
    event->kind = WORKER_EVENT_LOST;
    event->worker_index = worker_index;
    return STEP_EVENT;
}

[[nodiscard]] static step_result handle_tick(sumac_worker_pool *self, sumac_worker_event *event,
                                             sumac_error *err)
{
    self->last_tick_ms = self->now_ms;
    if (!worker_pool_replace_exited(self, err) ||
        (self->remote.launch && !launch_check_status(self->remote.launch, err)))
        return STEP_FAILED;
    for (size_t i = 0; i < self->worker_count; i++) {
        if (self->now_ms - self->workers[i].last_message_ms > HEARTBEAT_TIMEOUT_MS)
            worker_pool_drop_worker(self, &self->workers[i], "timed out");
        worker_pool_send(self, i, &(sumac_message){.kind = MESSAGE_PING});
    }
    event->kind = WORKER_EVENT_TICK;
    return STEP_EVENT;
}

[[nodiscard]] static step_result wait_for_activity(sumac_worker_pool *self, sumac_worker_event *event,
                                                   sumac_error *err)
{
    zmq_pollitem_t items[3] = {{.fd = signals_get_wakeup_fd(), .events = ZMQ_POLLIN}};
    int count = 1;
    if (self->local.transport)
        items[count++] = transport_get_poll_item(self->local.transport);
    if (self->remote.transport)
        items[count++] = transport_get_poll_item(self->remote.transport);
    if (get_zmq()->zmq_poll(items, count, (long)(self->last_tick_ms + TICK_MS - self->now_ms)) <= 0 ||
        !items[0].revents)
        return STEP_HANDLED;
    signals_clear_wakeup();
    event->kind = WORKER_EVENT_WAKEUP;
    return worker_pool_replace_exited(self, err) ? STEP_EVENT : STEP_FAILED;
}

[[nodiscard]] static step_result run_step(sumac_worker_pool *self, sumac_worker_event *event,
                                          sumac_error *err)
{
    uint64_t monotonic_ms = sysinfo_get_time_ms();
    self->now_ms += MIN(monotonic_ms - self->monotonic_ms, (uint64_t)2 * TICK_MS);
    self->monotonic_ms = monotonic_ms;
    if (!interrupt_check(err))
        return STEP_FAILED;
    if (self->unreported_loss_count)
        return report_lost_worker(self, event);
    if (self->now_ms >= self->last_tick_ms + TICK_MS)
        return handle_tick(self, event, err);
    for (int i = 0; i < 2; i++) {
        self->polls_remote_first = !self->polls_remote_first;
        step_result result = receive_message(
            self, self->polls_remote_first ? self->remote.transport : self->local.transport, event, err);
        if (result != STEP_IDLE)
            return result;
    }
    return wait_for_activity(self, event, err);
}

bool worker_pool_wait_for_event(sumac_worker_pool *self, sumac_worker_event *event, sumac_error *err)
{
    *event = (sumac_worker_event){};
    step_result result;
    while ((result = run_step(self, event, err)) == STEP_HANDLED)
        continue;
    return result == STEP_EVENT;
}
