#include "coordinator/launch/launcher.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/output/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

constexpr int MAX_LAUNCH_COUNT = 100000;
constexpr int EXIT_COMMAND_NOT_FOUND = 127;
constexpr int STDERR_FORWARD_DELAY_MS = 2000;

static const sumac_launcher *const launchers[] = {&ssh_launcher, &slurm_launcher, &kubernetes_launcher};

static const char USAGE_HINT[] = "Use ssh:HOST,HOST, slurm, slurm:N or kubernetes:N.";

[[nodiscard]] static bool select_launcher(sumac_launch *launch, sumac_error *err)
{
    const char *spec = launch->options->launcher_spec, *colon = strchrnul(spec, ':');
    for (size_t i = 0; i < countof(launchers); i++) {
        if (text_equal(text_from_range(spec, colon), text_from_string(launchers[i]->name))) {
            launch->launcher = launchers[i];
            if (launch->options->installs_worker && !launchers[i]->is_tunnelled)
                return sumac_fail(err, SUMAC_EUSAGE, nullptr,
                                  "--install-worker works only with --launch ssh");
            return launchers[i]->parse_options(launch, *colon ? colon + 1 : nullptr, err);
        }
    }
    return sumac_fail(err, SUMAC_EUSAGE, USAGE_HINT, "unknown launcher in --launch \"%s\"", spec);
}

sumac_launch *launch_new(const sumac_run_options *options, sumac_error *err)
{
    sumac_launch *launch = MEM_NEW(sumac_launch);
    launch->options = options;
    if (!select_launcher(launch, err))
        launch_destroy(&launch);
    return launch;
}

void launch_destroy(sumac_launch **launch)
{
    sumac_launch *self = *launch;
    if (!self)
        return;
    if (self->start_ms && self->launcher->delete_resources)
        self->launcher->delete_resources(self);
    if (self->child_count)
        children_stop(self->children, self->child_count);
    arena_free(&self->scratch);
    arena_free(&self->arena);
    free(self);
    *launch = nullptr;
}

bool launch_is_tunnelled(const sumac_launch *launch)
{
    return launch->launcher->is_tunnelled;
}

size_t launch_get_host_count(const sumac_launch *launch)
{
    return launch->count;
}

bool launch_start(sumac_launch *launch, const sumac_coordinator_address *coordinator, sumac_error *err)
{
    snprintf(launch->id, sizeof launch->id, "sumac-%016" PRIx64, sysinfo_get_random());
    launch->start_ms = sysinfo_get_time_ms();
    return launch->launcher->start_workers(launch, coordinator, err);
}

bool launch_check_status(sumac_launch *launch, sumac_error *err)
{
    bool ok = launch->launcher->check_status(launch, err);
    arena_reset(&launch->scratch);
    /* Ctrl-C also signals the children, so an interrupt takes precedence over their failure. */
    return interrupt_check(err) && ok;
}

bool launch_parse_count(sumac_launch *launch, const char *argument, sumac_error *err)
{
    char *end = nullptr;
    launch->count = argument ? strtoul(argument, &end, 10) : 0;
    return (launch->count >= 1 && launch->count <= MAX_LAUNCH_COUNT && end && !*end) ||
           sumac_fail(err, SUMAC_EUSAGE, USAGE_HINT, "--launch %s:N takes a number from 1 to %d",
                      launch->launcher->name, MAX_LAUNCH_COUNT);
}

const char *launch_find_worker(char path[PATH_MAX])
{
    ssize_t len = readlink("/proc/self/exe", path, PATH_MAX - sizeof WORKER_PROGRAM);
    char *slash = len > 0 ? memrchr(path, '/', (size_t)len) : nullptr;
    if (slash)
        memcpy(slash + 1, WORKER_PROGRAM, sizeof WORKER_PROGRAM);
    return slash && access(path, X_OK) == 0 ? path : WORKER_PROGRAM;
}

void launch_append_worker_command(const sumac_launch *launch, sumac_argv *argv, const char *default_path,
                                  const char *endpoint, const char *key_path)
{
    const char *path = launch->options->worker_path ? launch->options->worker_path : default_path;
    ARGV_APPEND(argv, path, "--connect", endpoint, "--key", key_path, "--root", "/");
}

const char *launch_format_tcp_endpoint(sumac_launch *launch, const sumac_coordinator_address *coordinator)
{
    return arena_printf(&launch->arena, "tcp://%s:%u", coordinator->host, coordinator->port).data;
}

bool launch_add_child(sumac_launch *launch, const char *label, sumac_argv *command, const char *input,
                      sumac_error *err)
{
    size_t label_count = launch->child_count;
    *ARENA_PUSH(&launch->arena, launch->labels, label_count) = label;
    return child_start(ARENA_PUSH(&launch->arena, launch->children, launch->child_count), command,
                       text_from_string(input), err);
}

void launch_forward_stderr(const char *label, sumac_text lines)
{
    for (const char *cursor = lines.data; *(cursor += strspn(cursor, "\r\n"));) {
        size_t len = strcspn(cursor, "\r\n");
        report_note("%s: %.*s", label, (int)len, cursor);
        cursor += len;
    }
}

static void set_child_error(sumac_launch *launch, size_t index, sumac_error *err)
{
    const sumac_child *child = &launch->children[index];
    sumac_fail(err, SUMAC_EDATA, nullptr, "%s: %s", launch->labels[index],
               child_get_stderr_tail(child, &launch->scratch).data);
    if (child->exit_status == EXIT_COMMAND_NOT_FOUND && !launch->options->installs_worker)
        sumac_set_hint(err,
                       "If sumac-worker is missing there, %sinstall it from sumac's source with "
                       "`deploy/quickstart && sudo cmake --install build`, or give --worker-path.",
                       launch->launcher->is_tunnelled ? "add --install-worker, " : "");
}

bool launch_check_children(sumac_launch *launch, sumac_error *err)
{
    size_t healthy_count = 0;
    for (size_t i = 0; i < launch->child_count; i++)
        healthy_count += child_is_running(&launch->children[i]) || launch->children[i].exit_status == 0;
    /*
     * Stderr is forwarded only after a delay, so that an early failure is reported once, as the error, while
     * a slow start still shows its diagnostics.
     */
    bool should_forward_stderr = sysinfo_get_time_ms() - launch->start_ms >= STDERR_FORWARD_DELAY_MS;
    for (size_t i = 0; i < launch->child_count; i++) {
        sumac_child *child = &launch->children[i];
        if (child->pid && should_forward_stderr)
            launch_forward_stderr(launch->labels[i], child_read_stderr_lines(child, &launch->scratch));
        bool is_new_failure = !child->pid && child->exit_status != 0 && child->stdin_fd >= 0;
        if (!is_new_failure || !interrupt_check(err))
            continue;
        child_close_stdin(child);
        set_child_error(launch, i, err);
        if (!healthy_count || launch->options->has_local_files)
            return false;
        report_warning("%s%s%s", err->message, err->hint[0] ? ". " : "", err->hint);
    }
    return true;
}
