#include "coordinator/launch/launch.h"
#include "coordinator/launch/child.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>

Test(launch, counts_ssh_hosts)
{
    sumac_error err;
    sumac_run_options options = {.launcher_spec = "ssh:web1, admin@web2"};
    sumac_launch *launch = launch_new(&options, &err);
    cr_assert(launch && launch_is_tunnelled(launch));
    cr_assert_eq(launch_get_host_count(launch), 2);
    launch_destroy(&launch);
}

Test(launch, rejects_invalid_launch_options)
{
    static const char *const cases[][2] = {
        {"docker:2", "unknown launcher"}, {"ssh", "not a host"},
        {"ssh:a,,b", "not a host"},       {"ssh:-oProxyCommand=x", "not a host"},
        {"ssh:a,root@a", "a twice"},      {"slurm:0", "takes a number"},
        {"slurm:-1", "takes a number"},   {"slurm:2x", "takes a number"},
        {"kubernetes", "takes a number"}, {"kubernetes:2", "needs an image"},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        sumac_error err;
        cr_assert_null(launch_new(&(sumac_run_options){.launcher_spec = cases[i][0]}, &err), "%s",
                       cases[i][0]);
        cr_expect(err.code == SUMAC_EUSAGE && strstr(err.message, cases[i][1]), "%s: %s", cases[i][0],
                  err.message);
    }
}

static sumac_child start_shell(sumac_arena *arena, const char *script)
{
    sumac_argv command = {.arena = arena};
    ARGV_APPEND(&command, "sh", "-c", script);
    sumac_child child = {};
    sumac_error err;
    cr_assert(child_start(&child, &command, TEXT("key\n"), &err));
    return child;
}

Test(child, captures_stdout_and_stderr_tail)
{
    sumac_arena arena = {};
    sumac_child child = start_shell(&arena, "cat; printf 'one\\r\\n\\ntwo' >&2; exit 7");
    cr_assert(child_is_running(&child));
    child_close_stdin(&child);
    cr_assert(children_wait(&child, 1, 60000));
    cr_expect_eq(child.exit_status, 7);
    cr_expect_str_eq(child_read_stdout(&child, &arena).data, "key\n");
    cr_expect_str_eq(child_read_stderr_lines(&child, &arena).data, "one\r\n\n");
    cr_expect_str_eq(child_read_stderr_lines(&child, &arena).data, "");
    cr_expect_str_eq(child_get_stderr_tail(&child, &arena).data, "one; two");
    children_stop(&child, 1);
    arena_free(&arena);
}

Test(child, is_terminated_if_it_ignores_stdin_eof)
{
    sumac_arena arena = {};
    sumac_child child = start_shell(&arena, "exec sleep 600");
    pid_t pid = child.pid;
    children_stop(&child, 1);
    cr_assert(kill(pid, 0) != 0 && errno == ESRCH);
    arena_free(&arena);
}
