/* Launches workers with one srun, which broadcasts the key from its stdin to every task. */
#include "coordinator/launch/launcher.h"

#include "common/io/s3/settings.h"

#include <stdlib.h>
#include <unistd.h>

/* A task's node name and CPU count are known only on the node, so a shell expands them there. */
static const char TASK_WRAPPER_SCRIPT[] =
    "exec \"$@\" --name \"$SLURMD_NODENAME\" --slots \"${SLURM_CPUS_PER_TASK:-1}\"";

/* N in slurm:N is the task count. With --local-files, each task runs on a separate node. */
[[nodiscard]] static bool parse_options(sumac_launch *launch, const char *argument, sumac_error *err)
{
    if (!argument && launch->options->has_local_files)
        argument = getenv("SLURM_JOB_NUM_NODES");
    return !argument || launch_parse_count(launch, argument, err);
}

static bool has_launch_arg(const sumac_run_options *options, sumac_text prefix)
{
    for (size_t i = 0; i < options->launch_arg_count; i++)
        if (text_starts_with(text_from_string(options->launch_args[i]), prefix))
            return true;
    return false;
}

/* Omits S3 credentials, because srun exports its whole environment to the nodes. */
static const char **copy_environment_without_credentials(sumac_arena *arena)
{
    sumac_argv filtered = {.arena = arena};
    for (char **variable = environ; *variable; variable++)
        if (!aws_is_credential_variable(text_from_range(*variable, strchrnul(*variable, '='))))
            ARGV_APPEND(&filtered, *variable);
    ARGV_APPEND(&filtered, nullptr);
    return filtered.args;
}

[[nodiscard]] static bool start_workers(sumac_launch *launch, const sumac_coordinator_address *coordinator,
                                        sumac_error *err)
{
    const sumac_run_options *options = launch->options;
    sumac_argv command = {.arena = &launch->arena};
    ARGV_APPEND(&command, "srun", "--job-name=sumac", "--input=all", "--wait=0");
    if (launch->count)
        ARGV_APPEND(&command, arena_printf(&launch->arena, "--ntasks=%zu", launch->count).data);
    if (options->has_local_files && launch->count)
        ARGV_APPEND(&command, arena_printf(&launch->arena, "--nodes=%zu", launch->count).data);
    if (options->has_local_files)
        ARGV_APPEND(&command, "--ntasks-per-node=1", "--kill-on-bad-exit=1");
    else
        ARGV_APPEND(&command, "--no-kill", "--kill-on-bad-exit=0");
    /* Since Slurm 22.05, srun does not inherit --cpus-per-task from its allocation. */
    const char *cpus = getenv("SLURM_CPUS_PER_TASK");
    if (cpus && !getenv("SRUN_CPUS_PER_TASK"))
        ARGV_APPEND(&command, arena_printf(&launch->arena, "--cpus-per-task=%s", cpus).data);
    /* Inside a step, such as `srun --pty bash`, a new step without --overlap would wait for its CPUs. */
    if (getenv("SLURM_STEP_ID"))
        ARGV_APPEND(&command, "--overlap");
    argv_append_all(&command, options->launch_args, options->launch_arg_count);
    if (!has_launch_arg(options, TEXT("--export")))
        command.environment = copy_environment_without_credentials(&launch->arena);
    /* The directory of the sumac executable is usually on a filesystem that the nodes share. */
    const char *worker_path = launch_find_worker(arena_alloc(&launch->arena, PATH_MAX));
    ARGV_APPEND(&command, "/bin/sh", "-c", TASK_WRAPPER_SCRIPT, "sh");
    launch_append_worker_command(launch, &command, worker_path,
                                 launch_format_tcp_endpoint(launch, coordinator), "-");
    return launch_add_child(launch, "Slurm", &command, coordinator->key_text, err);
}

const sumac_launcher slurm_launcher = {.name = "slurm",
                                       .parse_options = parse_options,
                                       .start_workers = start_workers,
                                       .check_status = launch_check_children};
