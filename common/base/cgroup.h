/*
 * The limits of this process's control group, under cgroup v1 or v2. Each is the lowest among the group and
 * its ancestors, or UINT64_MAX. `root` is the directory that holds proc/ and sys/.
 */
#pragma once

#include "common/base/macros.h"

/* Returns the CPU quota in cores, rounded up. */
uint64_t cgroup_get_core_limit(const char *root);
uint64_t cgroup_get_memory_limit(const char *root);
