#include "common/base/sysinfo.h"

#include "common/base/cgroup.h"

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

size_t sysinfo_get_core_count(void)
{
    cpu_set_t allowed;
    long core_count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                          : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = cgroup_get_core_limit("/");
    return MIN((uint64_t)MAX(core_count, 1), quota);
}

uint64_t sysinfo_get_memory_bytes(void)
{
    uint64_t physical_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit_bytes = cgroup_get_memory_limit("/");
    return MIN(physical_bytes, limit_bytes);
}

const char *sysinfo_get_hostname(void)
{
    static char name[HOST_NAME_MAX + 1];
    if (!name[0])
        gethostname(name, sizeof name - 1);
    return name;
}

uint64_t sysinfo_get_time_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t sysinfo_get_random(void)
{
    uint64_t word;
    if (getentropy(&word, sizeof word) != 0)
        abort();
    return word;
}

bool sysinfo_get_fd_path(int fd, char path[FD_PATH_BYTES])
{
    /*
     * getpid is not used: /proc may belong to another PID namespace, where that PID is a different process.
     */
    char pid[16] = "";
    bool has_proc = readlink("/proc/self", pid, sizeof pid - 1) > 0;
    snprintf(path, FD_PATH_BYTES, "/proc/%s/fd/%d", has_proc ? pid : "self", fd);
    return has_proc && prctl(PR_GET_DUMPABLE) == 1;
}
