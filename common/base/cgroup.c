#include "common/base/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Returns the positive number in field `index` of a file, or 0. Files say "max" or "-1" for no limit. */
static uint64_t read_field(const char *directory, const char *file_name, int index)
{
    char path[2 * PATH_MAX], line[64];
    snprintf(path, sizeof path, "%s/%s", directory, file_name);
    FILE *in = fopen(path, "re");
    if (!in)
        return 0;
    char *cursor = fgets(line, sizeof line, in);
    fclose(in);
    long long value = 0;
    for (int i = 0; cursor && i <= index; i++)
        value = strtoll(cursor, &cursor, 10);
    return (uint64_t)MAX(value, 0);
}

/* Returns the limit that is set in `directory` itself, or 0. */
typedef uint64_t read_limit_fn(const char *directory, bool is_v1);

static uint64_t read_core_limit(const char *directory, bool is_v1)
{
    uint64_t quota = read_field(directory, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
    uint64_t period = !quota  ? 0
                      : is_v1 ? read_field(directory, "cpu.cfs_period_us", 0)
                              : read_field(directory, "cpu.max", 1);
    return period ? howmany(quota, period) : 0;
}

static uint64_t read_memory_limit(const char *directory, bool is_v1)
{
    return read_field(directory, is_v1 ? "memory.limit_in_bytes" : "memory.max", 0);
}

static bool has_controller(char *controllers, const char *controller)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), controller) == 0)
            return true;
    return false;
}

static uint64_t find_lowest_limit(const char *root, const char *controller, read_limit_fn *read_limit)
{
    char path[PATH_MAX], line[PATH_MAX / 2];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    FILE *in = fopen(path, "re");
    if (!in)
        return UINT64_MAX;
    uint64_t min_limit = UINT64_MAX;
    /* Each line is ID:CONTROLLERS:GROUP. That of cgroup v2 has no controllers. */
    while (fgets(line, sizeof line, in)) {
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_v1 = group && *controllers;
        if (!group || (is_v1 && !has_controller(controllers, controller)))
            continue;
        group[strcmp(group, "/\n") == 0 ? 0 : strcspn(group, "\n")] = '\0';
        for (;;) {
            snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s%s", root, is_v1 ? controller : "", group);
            uint64_t limit = read_limit(path, is_v1);
            min_limit = limit ? MIN(min_limit, limit) : min_limit;
            char *slash = strrchr(group, '/');
            if (!slash)
                break;
            *slash = '\0';
        }
    }
    fclose(in);
    return min_limit;
}

uint64_t cgroup_get_core_limit(const char *root)
{
    return find_lowest_limit(root, "cpu", read_core_limit);
}

uint64_t cgroup_get_memory_limit(const char *root)
{
    return find_lowest_limit(root, "memory", read_memory_limit);
}
