#include "coordinator/workers/local.h"

#include "common/base/sysinfo.h"
#include "coordinator/launch/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool local_open_socket(sumac_local_workers *local, sumac_error *err)
{
    if (local->endpoint[0])
        return true;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = address.sun_path + 1;
    int len = snprintf(name, sizeof address.sun_path - 1, "sumac-%016" PRIx64, sysinfo_get_random());
    snprintf(local->endpoint, sizeof local->endpoint, "ipc://@%.32s", name);
    local->listen_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (local->listen_fd >= 0 &&
            bind(local->listen_fd, (const struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len)) == 0 &&
            listen(local->listen_fd, SOMAXCONN) == 0) ||
           sumac_fail_errno(err, nullptr, "cannot listen on %s", local->endpoint);
}

bool local_accept_connections(sumac_local_workers *local, sumac_error *err)
{
    return local->transport ||
           (local->transport = transport_adopt_socket(local->endpoint, local->listen_fd, err));
}

bool local_spawn_worker(sumac_local_workers *local, pid_t *pid, sumac_error *err)
{
    char path[PATH_MAX], parent_pid[16];
    snprintf(parent_pid, sizeof parent_pid, "%d", getpid());
    if (!local->shm_pool)
        local->shm_pool = shm_pool_new(FRAME_CAPACITY, local->shm_bytes);
    const char *shm_path = shm_pool_get_path(local->shm_pool), *program = launch_find_worker(path);
    const char *argv[] = {program,  "--connect", local->endpoint, "--root",
                          "/",      "--parent",  parent_pid,      shm_path ? "--shm-pool" : nullptr,
                          shm_path, nullptr};
    errno = posix_spawnp(pid, program, nullptr, nullptr, (char *const *)argv, environ);
    return errno == 0 ||
           sumac_fail_errno(err, errno == ENOENT ? "Install " WORKER_PROGRAM " beside sumac." : nullptr,
                            "cannot start %s", program);
}
