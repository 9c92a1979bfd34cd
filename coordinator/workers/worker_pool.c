#include "coordinator/workers/worker_pool.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/output/report.h"
#include "coordinator/workers/pool_state.h"

#include <signal.h>
#include <sys/wait.h>

constexpr int MAX_STARTUP_FAILURES = 8;
constexpr size_t EXPECTED_REMOTE_WORKERS = 16;

sumac_worker_pool *worker_pool_new(const sumac_run_options *options, size_t max_local_count,
                                   uint64_t credit_bytes, size_t shm_bytes)
{
    sumac_worker_pool *self = MEM_NEW(sumac_worker_pool);
    size_t expected_worker_count =
        max_local_count + (remote_is_enabled(options) ? EXPECTED_REMOTE_WORKERS : 0);
    *self = (sumac_worker_pool){.options = options,
                                .local = {.shm_bytes = shm_bytes},
                                .max_local_count = max_local_count,
                                .credit = credit_make_pool(credit_bytes, expected_worker_count),
                                .monotonic_ms = sysinfo_get_time_ms()};
    return self;
}

void worker_pool_destroy(sumac_worker_pool **pool)
{
    sumac_worker_pool *self = *pool;
    if (!self)
        return;
    worker_pool_release_workers(self, true);
    launch_destroy(&self->remote.launch);
    transport_close(&self->local.transport);
    arena_free(&self->arena);
    free(self);
    *pool = nullptr;
}

sumac_worker_handle *worker_pool_add_worker(sumac_worker_pool *self)
{
    sumac_worker_handle *worker = ARENA_PUSH(&self->arena, self->workers, self->worker_count);
    worker->last_message_ms = self->now_ms;
    return worker;
}

bool worker_pool_grow(sumac_worker_pool *self, size_t local_count, sumac_error *err)
{
    if (remote_is_enabled(self->options) && !self->remote.transport &&
        !remote_open_listener(self->options, &self->remote, err))
        return false;
    self->target_local_count = MAX(self->target_local_count, MIN(local_count, self->max_local_count));

    if (self->target_local_count && !local_open_socket(&self->local, err))
        return false;
    for (pid_t pid; self->running_local_count < self->target_local_count; self->running_local_count++) {
        if (!local_spawn_worker(&self->local, &pid, err))
            return false;
        sumac_worker_handle *worker = worker_pool_add_worker(self);
        worker->is_local = true;
        worker->host = sysinfo_get_hostname();
        worker->pid = pid;
    }
    return !self->target_local_count || local_accept_connections(&self->local, err);
}

sumac_transport *worker_pool_get_transport(const sumac_worker_pool *self, const sumac_worker_handle *worker)
{
    return worker->is_local ? self->local.transport : self->remote.transport;
}

void worker_pool_send_disconnect(sumac_transport *transport, sumac_peer_id peer,
                                 sumac_disconnect_reason reason, sumac_error *error)
{
    transport_send(transport, peer,
                   &(sumac_message){.kind = MESSAGE_DISCONNECT, .disconnect_reason = reason, .error = error});
}

void worker_pool_drop_worker(sumac_worker_pool *self, sumac_worker_handle *worker, const char *cause)
{
    if (worker->pid)
        kill(worker->pid, SIGKILL);
    if (worker->state != WORKER_ACTIVE)
        return;
    sumac_error interrupt_error;
    if (interrupt_check(&interrupt_error))
        report_note("a worker on %s %s; its work will be redone", worker->host, cause);
    if (!worker->is_local)
        worker_pool_send_disconnect(self->remote.transport, worker->peer, DISCONNECT_DROPPED, nullptr);
    credit_close_account(&self->credit, &worker->account);
    worker->state = WORKER_LOST;
    self->unreported_loss_count++;
}

void worker_pool_send_to_handle(sumac_worker_pool *self, sumac_worker_handle *worker,
                                const sumac_message *message)
{
    if (worker->state == WORKER_ACTIVE &&
        !transport_send(worker_pool_get_transport(self, worker), worker->peer, message))
        worker_pool_drop_worker(self, worker, worker->is_local ? "died" : "was disconnected");
}

void worker_pool_send(sumac_worker_pool *self, size_t worker_index, const sumac_message *message)
{
    worker_pool_send_to_handle(self, &self->workers[worker_index], message);
}

void worker_pool_drop_for_protocol_error(sumac_worker_pool *self, size_t worker_index)
{
    worker_pool_drop_worker(self, &self->workers[worker_index], "sent a malformed message");
}

/* Disconnects every remote worker, including those whose MESSAGE_HELLO is still queued. */
static void disconnect_remote_workers(sumac_worker_pool *self)
{
    sumac_transport *transport = self->remote.transport;
    for (size_t i = 0; i < self->worker_count; i++) {
        if (!self->workers[i].is_local && self->workers[i].state == WORKER_ACTIVE)
            worker_pool_send_disconnect(transport, self->workers[i].peer, DISCONNECT_JOB_DONE, nullptr);
        self->workers[i].state = WORKER_REMOVED;
    }
    sumac_peer_id peer;
    for (sumac_message message; transport_receive(transport, false, &peer, &message) == RECEIVED_MESSAGE;
         message_free(&message))
        if (message.kind == MESSAGE_HELLO)
            worker_pool_send_disconnect(transport, peer, DISCONNECT_JOB_DONE, nullptr);
    self->final_network_bytes = transport_get_transferred_bytes(transport);
    transport_close(&self->remote.transport);
}

static void terminate_local_workers(sumac_worker_pool *self)
{
    for (size_t i = 0; i < self->worker_count; i++)
        if (self->workers[i].pid)
            kill(self->workers[i].pid, SIGKILL);
    for (size_t i = 0; i < self->worker_count; i++) {
        sumac_worker_handle *worker = &self->workers[i];
        if (!worker->pid)
            continue;
        TEMP_FAILURE_RETRY(waitpid(worker->pid, nullptr, 0));
        credit_close_account(&self->credit, &worker->account);
        self->unreported_loss_count -= worker->state == WORKER_LOST;
        worker->state = WORKER_REMOVED;
        worker->pid = 0;
    }
    shm_pool_release(&self->local.shm_pool);
    self->target_local_count = self->running_local_count = 0;
}

void worker_pool_release_workers(sumac_worker_pool *self, bool is_last_stage)
{
    terminate_local_workers(self);
    if (is_last_stage && self->remote.transport)
        disconnect_remote_workers(self);
    for (size_t i = 0; i < self->worker_count; i++) {
        self->workers[i].has_plan = false;
        worker_pool_send(self, i, &(sumac_message){.kind = MESSAGE_RELEASE});
    }
}

bool worker_pool_replace_exited(sumac_worker_pool *self, sumac_error *err)
{
    for (size_t i = 0; i < self->worker_count; i++) {
        sumac_worker_handle *worker = &self->workers[i];
        if (!worker->pid || waitpid(worker->pid, nullptr, WNOHANG) <= 0)
            continue;
        worker->pid = 0;
        self->running_local_count--;
        if (worker->state == WORKER_STARTING) {
            worker->state = WORKER_REMOVED;
            self->startup_failure_count++;
        }
        worker_pool_drop_worker(self, worker, "died");
    }
    if (self->startup_failure_count >= MAX_STARTUP_FAILURES + self->target_local_count)
        return sumac_fail(err, SUMAC_EDATA, "Try sumac-worker --version.",
                          "sumac-worker exits as soon as it is started");
    return interrupt_check(err) && worker_pool_grow(self, 0, err);
}

size_t worker_pool_count_remote(const sumac_worker_pool *self, const char *host, size_t *max_slot_count)
{
    size_t joined_count = 0;
    *max_slot_count = 0;
    for (size_t i = 0; i < self->worker_count; i++) {
        const sumac_worker_handle *worker = &self->workers[i];
        if (worker->state == WORKER_ACTIVE && !worker->is_local &&
            (!host || strcmp(host, worker->host) == 0)) {
            joined_count++;
            *max_slot_count = MAX(*max_slot_count, worker->slot_count);
        }
    }
    return joined_count;
}

sumac_worker_handle *worker_pool_get_workers(const sumac_worker_pool *self, size_t *count)
{
    *count = self->worker_count;
    return self->workers;
}

size_t worker_pool_get_parallelism(const sumac_worker_pool *self, const char *host)
{
    size_t slot_count, joined_count = worker_pool_count_remote(self, host, &slot_count);
    size_t announced_count = slot_count * (host ? 1 : MAX(worker_pool_count_launched_hosts(self), 1));
    size_t local_count = !host || strcmp(host, sysinfo_get_hostname()) == 0 ? self->target_local_count : 0;
    /* More remote workers can join at any time, so the work is divided at least in two. */
    return MAX(local_count + MAX(joined_count, announced_count), self->remote.transport && !host ? 2 : 1);
}

uint64_t worker_pool_get_min_slot_bytes(const sumac_worker_pool *self)
{
    uint64_t min_bytes = UINT64_MAX;
    for (size_t i = 0; i < self->worker_count; i++)
        if (self->workers[i].state == WORKER_ACTIVE && !self->workers[i].is_local)
            min_bytes = MIN(min_bytes, self->workers[i].memory_bytes);
    return min_bytes;
}

bool worker_pool_is_open(const sumac_worker_pool *self)
{
    return self->remote.transport && !worker_pool_count_launched_hosts(self);
}

size_t worker_pool_count_launched_hosts(const sumac_worker_pool *self)
{
    return self->remote.launch ? launch_get_host_count(self->remote.launch) : 0;
}

uint64_t worker_pool_get_time_ms(const sumac_worker_pool *self)
{
    return self->now_ms;
}

uint64_t worker_pool_get_network_bytes(const sumac_worker_pool *self)
{
    return self->remote.transport ? transport_get_transferred_bytes(self->remote.transport)
                                  : self->final_network_bytes;
}
