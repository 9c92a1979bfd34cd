#include "common/base/cgroup.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static char root[] = "/tmp/sumac-cgroup-XXXXXX";

static void create_root(void)
{
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *name, const char *content)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *out = fopen(path, "w");
    cr_assert_not_null(out);
    fputs(content, out);
    fclose(out);
}

TestSuite(cgroup, .init = create_root, .fini = remove_root);

Test(cgroup, v1_limits_are_inherited_from_ancestors)
{
    write_file("proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/pod/task\n3:memory:/pod/task\n0::/\n");
    write_file("sys/fs/cgroup/cpu/pod/task/cpu.cfs_quota_us", "-1\n");
    write_file("sys/fs/cgroup/cpu/pod/task/cpu.cfs_period_us", "100000\n");
    write_file("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1\n");
    write_file("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
    cr_expect_eq(cgroup_get_core_limit(root), UINT64_MAX);
    write_file("sys/fs/cgroup/cpu/pod/cpu.cfs_quota_us", "125000\n");
    write_file("sys/fs/cgroup/cpu/pod/cpu.cfs_period_us", "50000\n");
    cr_expect_eq(cgroup_get_core_limit(root), 3);
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
    cr_expect_eq(cgroup_get_memory_limit(root), 1000);
}

Test(cgroup, v2_limits_are_read_at_the_root_of_a_namespace)
{
    write_file("proc/self/cgroup", "0::/\n");
    write_file("sys/fs/cgroup/cpu.max", "max 100000\n");
    write_file("sys/fs/cgroup/memory.max", "max\n");
    cr_expect_eq(cgroup_get_core_limit(root), UINT64_MAX);
    cr_expect_eq(cgroup_get_memory_limit(root), UINT64_MAX);
    write_file("sys/fs/cgroup/cpu.max", "150000 100000\n");
    write_file("sys/fs/cgroup/memory.max", "2000\n");
    cr_expect_eq(cgroup_get_core_limit(root), 2);
    cr_expect_eq(cgroup_get_memory_limit(root), 2000);
}
