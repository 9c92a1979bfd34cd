#include "worker/relay.h"

#include "common/base/sysinfo.h"
#include "proto/tunnel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Listens on an abstract socket, which leaves no file behind. Returns -1 on failure. */
static int open_listener(const char **endpoint)
{
    static char name[48];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int len = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "sumac-relay-%016" PRIx64,
                       sysinfo_get_random());
    snprintf(name, sizeof name, "ipc://@%.*s", len, address.sun_path + 1);
    *endpoint = name;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t address_len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, address_len) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

[[noreturn]] static void run_relay(int listen_fd)
{
    sumac_error err;
    if (tunnel_run(&(sumac_tunnel_config){.input_fd = STDIN_FILENO,
                                          .output_fd = STDOUT_FILENO,
                                          .listen_fd = listen_fd},
                   &err))
        _exit(SUMAC_OK);
    supervisor_print_error(&err);
    _exit((int)err.code);
}

bool relay_start(sumac_supervisor_config *config, sumac_error *err)
{
    dprintf(STDOUT_FILENO, "\n%s\n", TUNNEL_START_LINE);
    /* No frame follows the key until a channel opens, so the buffered read consumes none. */
    if (!key_load("-", &config->key, err))
        return false;
    int listen_fd = open_listener(&config->endpoint), pipe_fds[2];
    pid_t parent_pid = getpid(), pid;
    if (listen_fd < 0 || pipe2(pipe_fds, O_CLOEXEC) != 0 || (pid = fork()) < 0)
        return sumac_fail_errno(err, nullptr, "cannot start the tunnel");
    if (pid == 0) {
        supervisor_exit_with_parent(parent_pid);
        run_relay(listen_fd);
    }
    dup2(pipe_fds[0], STDIN_FILENO);
    close(pipe_fds[0]);
    close(pipe_fds[1]);
    close(listen_fd);
    return true;
}
