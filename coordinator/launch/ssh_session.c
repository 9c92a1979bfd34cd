#include "coordinator/launch/ssh_session.h"

#include "common/base/memory.h"
#include "proto/tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

constexpr size_t MAX_LINE_BYTES = 64;

struct sumac_ssh_session {
    const sumac_ssh_session_config *config;
    int fd;
    pthread_t thread;
    atomic_bool has_failed; /* publishes `error` */
    sumac_error error;
};

/* Reads one line without reading past it, and truncates it. Returns false at the end of the stream. */
static bool read_line(int fd, char line[MAX_LINE_BYTES])
{
    size_t len = 0;
    for (char byte; read(fd, &byte, 1) == 1;) {
        if (byte == '\n') {
            line[len] = '\0';
            return true;
        }
        if (len < MAX_LINE_BYTES - 1)
            line[len++] = byte;
    }
    return false;
}

static int connect_to_coordinator(const void *context)
{
    const struct addrinfo *address = context;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0)
        return fd;
    close(fd);
    return -1;
}

[[nodiscard]] static bool run_tunnel(const sumac_ssh_session *self, sumac_error *err)
{
    sumac_tunnel_config tunnel = {.input_fd = self->fd,
                                  .output_fd = self->fd,
                                  .listen_fd = -1,
                                  .connect_channel = connect_to_coordinator,
                                  .context = self->config->coordinator_address};
    /* If the write fails, ssh has exited, and its exit status reports why. */
    return write(self->fd, self->config->key_text, strlen(self->config->key_text)) < 0 ||
           tunnel_run(&tunnel, err);
}

/* Lines that are not requests come from the host's login scripts, and are discarded. */
[[nodiscard]] static bool serve_stream(const sumac_ssh_session *self, sumac_error *err)
{
    for (char line[MAX_LINE_BYTES]; read_line(self->fd, line);) {
        if (strcmp(line, TUNNEL_START_LINE) == 0)
            return run_tunnel(self, err);
        if (text_starts_with(text_from_string(line), TEXT(BUNDLE_REQUEST_PREFIX)) &&
            !bundle_send_file(self->config->bundle,
                              strtoul(line + strlen(BUNDLE_REQUEST_PREFIX), nullptr, 10), self->fd, err))
            return false;
    }
    return true;
}

static void *run_thread(void *context)
{
    sumac_ssh_session *self = context;
    self->has_failed = !serve_stream(self, &self->error);
    shutdown(self->fd, SHUT_RDWR);
    return nullptr;
}

sumac_ssh_session *ssh_session_start(const sumac_ssh_session_config *config, int socket_fd, sumac_error *err)
{
    sumac_ssh_session *self = MEM_NEW(sumac_ssh_session);
    self->config = config;
    if ((self->fd = fcntl(socket_fd, F_DUPFD_CLOEXEC, 0)) >= 0) {
        /* The thread inherits a full signal mask, so that signals interrupt the main thread. */
        sigset_t all_signals, previous_mask;
        sigfillset(&all_signals);
        pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
        int error_number = pthread_create(&self->thread, nullptr, run_thread, self);
        pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
        if (!error_number)
            return self;
        close(self->fd);
        errno = error_number;
    }
    sumac_fail_errno(err, nullptr, "cannot start the tunnel");
    free(self);
    return nullptr;
}

bool ssh_session_check(const sumac_ssh_session *session, sumac_error *err)
{
    if (!session->has_failed)
        return true;
    *err = session->error;
    return false;
}

void ssh_session_stop(sumac_ssh_session **session)
{
    sumac_ssh_session *self = *session;
    if (!self)
        return;
    shutdown(self->fd, SHUT_RDWR);
    pthread_join(self->thread, nullptr);
    close(self->fd);
    free(self);
    *session = nullptr;
}
