/* System information: the resources available to this process, the hostname, the clock and entropy. */
#pragma once

#include "common/base/macros.h"

/* Both apply the limits of the process's cgroup. */
size_t sysinfo_get_core_count(void);
uint64_t sysinfo_get_memory_bytes(void);

const char *sysinfo_get_hostname(void);
/* Reads the coarse monotonic clock, which is fast and has a resolution of a few milliseconds. */
uint64_t sysinfo_get_time_ms(void);
uint64_t sysinfo_get_random(void);

constexpr size_t FD_PATH_BYTES = 48;
/* Writes the /proc path of `fd` to `path`. Returns false if this user's other processes cannot open it. */
bool sysinfo_get_fd_path(int fd, char path[FD_PATH_BYTES]);
