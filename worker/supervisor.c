#include "worker/supervisor.h"

#include "common/base/memory.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Including the transport's heartbeat timeout, a worker exits within 30 seconds of its coordinator. */
constexpr int CONNECT_TIMEOUT_MS = 60000;
constexpr int RECONNECT_TIMEOUT_MS = 8000;
constexpr int DISCONNECT_GRACE_MS = 200;
constexpr int REJECT_BACKOFF_SECONDS = 5;

/* Exit codes of a slot's process. Any other status is a crash. */
typedef enum : uint8_t {
    SLOT_DONE = 0,
    SLOT_DISCONNECTED = 70,
    SLOT_TIMED_OUT,
    SLOT_REJECTED
} slot_exit_code;

typedef struct {
    const sumac_supervisor_config *config;
    sumac_transport *transport;
    size_t index;
    bool is_reconnecting;
} slot;

void supervisor_exit_with_parent(int parent_pid)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent_pid)
        _exit(SUMAC_EDATA);
}

void supervisor_print_error(const sumac_error *err)
{
    fprintf(stderr, "sumac-worker: %s\n", err->message);
    if (err->hint[0])
        fprintf(stderr, "hint: %s\n", err->hint);
}

[[noreturn]] static void exit_rejected(const slot *self, const sumac_error *err)
{
    if (err && self->index == 0)
        supervisor_print_error(err);
    if (self->config->is_persistent)
        sleep(REJECT_BACKOFF_SECONDS);
    _exit(SLOT_REJECTED);
}

constexpr int MAX_HANDSHAKE_ATTEMPTS = 3;
constexpr int RETRY_TIMEOUT_MS = 2000;

/* Monitors the connection on a separate thread, so that the process exits even if the main thread hangs. */
static void *watch_connection(void *context)
{
    const slot *self = context;
    int timeout_ms = self->config->is_persistent ? -1
                     : self->is_reconnecting     ? RECONNECT_TIMEOUT_MS
                                                 : CONNECT_TIMEOUT_MS;
    sumac_transport_event event = transport_wait_for_event(self->transport, timeout_ms);
    if (event == TRANSPORT_EVENT_NONE ||
        (event == TRANSPORT_EVENT_DISCONNECTED && self->is_reconnecting && !self->config->is_persistent))
        _exit(SLOT_TIMED_OUT);
    /* Retry: a wrong key fails every handshake, but a network error may fail only one. */
    for (int attempt_count = 1;
         event == TRANSPORT_EVENT_DISCONNECTED && attempt_count < MAX_HANDSHAKE_ATTEMPTS; attempt_count++)
        event = transport_wait_for_event(self->transport, RETRY_TIMEOUT_MS);
    if (event != TRANSPORT_EVENT_CONNECTED) {
        sumac_error err;
        sumac_fail(&err, SUMAC_EDATA, "Give the coordinator and its workers the same --key.",
                   "%s refused the connection", self->config->endpoint);
        exit_rejected(self, &err);
    }
    transport_wait_for_event(self->transport, -1);
    poll(nullptr, 0, DISCONNECT_GRACE_MS); /* lets the main thread read a pending disconnect message */
    _exit(SLOT_DISCONNECTED);
}

[[noreturn]] static void run_slot(slot self)
{
    const sumac_supervisor_config *config = self.config;
    sumac_error err;
    pthread_t watcher;
    if (!(self.transport = transport_connect(config->endpoint, &config->key, &err)))
        exit_rejected(&self, &err);
    if ((errno = pthread_create(&watcher, nullptr, watch_connection, &self)) != 0) {
        sumac_fail_errno(&err, nullptr, "cannot start a thread");
        exit_rejected(&self, &err);
    }
    sumac_worker_config worker = config->worker;
    worker.shuffle.slot_index = self.index;
    sumac_disconnect_reason reason = serve_requests(self.transport, &worker, &err);
    if (reason == DISCONNECT_REJECTED)
        exit_rejected(&self, &err);
    if (reason == DISCONNECT_SLOT_LIMIT)
        exit_rejected(&self, nullptr);
    if (config->is_persistent)
        poll(nullptr, 0, DISCONNECT_GRACE_MS / 2); /* avoids reconnecting to the job that is ending */
    _exit(reason == DISCONNECT_JOB_DONE ? SLOT_DONE : SLOT_DISCONNECTED);
}

typedef struct {
    const sumac_supervisor_config *config;
    pid_t *pids; /* one per slot; 0 if the slot has no process */
    size_t running_count;
    bool is_job_finished; /* if set, the remaining slots need not wait to reconnect */
    slot_exit_code last_exit_code;
} supervisor;

[[nodiscard]] static bool start_slot(supervisor *self, size_t index, bool is_reconnecting, sumac_error *err)
{
    pid_t parent_pid = getpid(), pid = fork();
    if (pid < 0)
        return sumac_fail_errno(err, "Lower --slots.", "cannot start a worker process");
    if (pid == 0) {
        supervisor_exit_with_parent(parent_pid);
        sigset_t empty_mask;
        sigemptyset(&empty_mask);
        sigprocmask(SIG_SETMASK, &empty_mask, nullptr);
        run_slot((slot){.config = self->config, .index = index, .is_reconnecting = is_reconnecting});
    }
    self->pids[index] = pid;
    self->running_count++;
    return true;
}

[[nodiscard]] static bool reap_slots(supervisor *self, sumac_error *err)
{
    for (size_t i = 0; i < self->config->worker.slot_count; i++) {
        int status;
        if (!self->pids[i] || waitpid(self->pids[i], &status, WNOHANG) <= 0)
            continue;
        self->pids[i] = 0;
        self->running_count--;
        self->last_exit_code = WIFEXITED(status) ? (slot_exit_code)WEXITSTATUS(status) : SLOT_DISCONNECTED;
        bool is_final = self->last_exit_code == SLOT_DONE || self->last_exit_code == SLOT_TIMED_OUT ||
                        self->last_exit_code == SLOT_REJECTED;
        if (self->config->is_persistent || !is_final) {
            if (!start_slot(self, i, true, err))
                return false;
        } else if (self->last_exit_code == SLOT_DONE) {
            self->is_job_finished = true;
        }
    }
    return true;
}

[[nodiscard]] static bool await_event(supervisor *self, int signal_fd, sumac_error *err)
{
    struct pollfd poll_fds[] = {
        {.fd = signal_fd, .events = POLLIN},
        {.fd = self->config->exits_on_stdin_eof ? STDIN_FILENO : -1, .events = POLLIN}};
    poll(poll_fds, countof(poll_fds), -1);
    char ignored[256];
    if (poll_fds[1].revents && read(STDIN_FILENO, ignored, sizeof ignored) <= 0)
        self->is_job_finished = true;
    struct signalfd_siginfo signal;
    if (!poll_fds[0].revents || read(signal_fd, &signal, sizeof signal) <= 0)
        return true;
    self->is_job_finished |= signal.ssi_signo == SIGTERM;
    if (signal.ssi_signo == SIGINT)
        return sumac_fail(err, SUMAC_EINTERRUPTED, nullptr, "interrupted");
    return reap_slots(self, err);
}

static int open_signal_fd(void)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &handled, nullptr);
    return signalfd(-1, &handled, SFD_CLOEXEC);
}

bool supervise_workers(const sumac_supervisor_config *config, sumac_error *err)
{
    int signal_fd = open_signal_fd();
    if (signal_fd < 0)
        return sumac_fail_errno(err, nullptr, "cannot watch for signals");
    size_t slot_count = config->worker.slot_count;
    supervisor self = {.config = config, .pids = MEM_ARRAY(pid_t, slot_count)};
    bool ok = true;
    for (size_t i = 0; ok && i < slot_count; i++)
        ok = start_slot(&self, i, false, err);
    while (ok && self.running_count && !self.is_job_finished)
        ok = await_event(&self, signal_fd, err);
    for (size_t i = 0; i < slot_count; i++)
        if (self.pids[i] && kill(self.pids[i], SIGKILL) == 0)
            waitpid(self.pids[i], nullptr, 0);
    free(self.pids);
    close(signal_fd);
    if (!ok || self.is_job_finished)
        return ok;
    if (self.last_exit_code == SLOT_REJECTED)
        return sumac_fail(err, SUMAC_EDATA, nullptr, "no worker could join");
    return sumac_fail(err, SUMAC_EDATA, "With --stay, a worker waits without a timeout.",
                      "no coordinator responds at %s", config->endpoint);
}
