/*
 * Launches workers with one ssh per host. They connect through a tunnel over its stdin and stdout, so a job
 * needs no forwarding.
 */
#include "coordinator/launch/launcher.h"

#include "common/base/buffer.h"
#include "coordinator/launch/ssh_session.h"

typedef struct {
    const char **hosts;
    sumac_ssh_session **sessions; /* one per host; NULL until it starts */
    sumac_bundle bundle;
    struct addrinfo *coordinator_address;
    sumac_ssh_session_config session_config;
} ssh_state;

static const char *strip_user_name(const char *destination)
{
    const char *at_sign = strrchr(destination, '@');
    return at_sign ? at_sign + 1 : destination;
}

[[nodiscard]] static bool parse_options(sumac_launch *launch, const char *argument, sumac_error *err)
{
    static const char hint[] = "Write --launch ssh:HOST,HOST with each host once.";
    const char **hosts = nullptr;
    for (const char *cursor = argument ? argument : "", *end;; cursor = end + 1) {
        end = strchrnul(cursor, ',');
        const char *host = arena_copy(&launch->arena, text_trim(text_from_range(cursor, end))).data;
        if (!*strip_user_name(host) || *host == '-')
            return sumac_fail(err, SUMAC_EUSAGE, hint, "\"%s\" is not a host name", host);
        for (size_t i = 0; hosts && i < launch->count; i++)
            if (strcmp(strip_user_name(hosts[i]), strip_user_name(host)) == 0)
                return sumac_fail(err, SUMAC_EUSAGE, hint, "--launch names %s twice", strip_user_name(host));
        *ARENA_PUSH(&launch->arena, hosts, launch->count) = host;
        if (!*end)
            break;
    }
    ssh_state *self = launch->state = ARENA_NEW(&launch->arena, ssh_state);
    *self = (ssh_state){.hosts = hosts,
                        .sessions = ARENA_ARRAY(&launch->arena, sumac_ssh_session *, launch->count)};
    return true;
}

/* Quotes `argv` as one line for the remote user's shell. The quoting is valid in sh, csh and fish. */
static const char *quote_for_shell(const sumac_argv *argv)
{
    sumac_buffer line = {};
    for (size_t i = 0; i < argv->count; i++) {
        buffer_append_text(&line, TEXT(" '"));
        for (const char *cursor = argv->args[i]; *cursor; cursor++)
            buffer_printf(&line, strchr("'\\!", *cursor) ? "'\\%c'" : "%c", *cursor);
        buffer_append_byte(&line, '\'');
    }
    const char *quoted = arena_copy(argv->arena, buffer_get_text(&line)).data;
    buffer_free(&line);
    return quoted;
}

/* Appends the command line for `host` to `command`. Returns the text that must start its stdin. */
static const char *append_remote_command(sumac_launch *launch, const char *host, sumac_argv *command)
{
    const ssh_state *self = launch->state;
    sumac_argv worker = {.arena = &launch->arena}, remote = {.arena = &launch->arena};
    launch_append_worker_command(launch, &worker, WORKER_PROGRAM, "-", "-");
    ARGV_APPEND(&worker, "--name", strip_user_name(host));
    const char *input = "", *program = worker.args[0];
    if (launch->options->installs_worker) {
        input = bundle_append_command(&self->bundle, &remote);
    } else {
        /* A quoted tilde does not expand. The command starts in the home directory, so "./" is equivalent. */
        if (text_starts_with(text_from_string(program), TEXT("~/")))
            program = arena_printf(&launch->arena, ".%s", program + 1).data;
        /* Unlike some login shells, sh exits with status 127 if the program is missing. */
        ARGV_APPEND(&remote, "sh", "-c", "exec \"$@\"", "sh", program);
    }
    argv_append_all(&remote, worker.args + 1, worker.count - 1);
    ARGV_APPEND(command, quote_for_shell(&remote));
    return input;
}

[[nodiscard]] static bool start_host(sumac_launch *launch, size_t index, sumac_error *err)
{
    ssh_state *self = launch->state;
    const sumac_run_options *options = launch->options;
    const char *host = self->hosts[index];
    sumac_argv command = {.arena = &launch->arena, .is_bidirectional = true};
    if (options->ssh_command) /* interpreted by the shell, like GIT_SSH_COMMAND */
        ARGV_APPEND(&command, "sh", "-c",
                    arena_printf(&launch->arena, "exec %s \"$@\"", options->ssh_command).data);
    ARGV_APPEND(&command, "ssh");
    argv_append_all(&command, options->launch_args, options->launch_arg_count);
    /*
     * Override the settings that the user's config has for interactive sessions and tunnels. OpenSSH has the
     * last three since 8.7, and an earlier one ignores them. IgnoreUnknown replaces the user's own list, so
     * it matches all.
     */
    ARGV_APPEND(&command, "-T", "-x", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none", "-o",
                "ServerAliveInterval=10", "-o", "IgnoreUnknown=*", "-o", "SessionType=default", "-o",
                "StdinNull=no", "-o", "ForkAfterAuthentication=no", "--", host);
    const char *input = append_remote_command(launch, host, &command);
    return launch_add_child(launch, host, &command, input, err) &&
           (self->sessions[index] =
                ssh_session_start(&self->session_config, launch->children[index].stdin_fd, err));
}

[[nodiscard]] static bool resolve_coordinator(sumac_launch *launch,
                                              const sumac_coordinator_address *coordinator, sumac_error *err)
{
    ssh_state *self = launch->state;
    const char *host = coordinator->local_address + (*coordinator->local_address == '[');
    host = arena_copy(&launch->arena, (sumac_text){host, strcspn(host, "]")}).data;
    int status = getaddrinfo(host, arena_printf(&launch->arena, "%u", coordinator->port).data,
                             &(struct addrinfo){.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM},
                             &self->coordinator_address);
    return status == 0 ||
           sumac_fail(err, SUMAC_EDATA, nullptr, "cannot resolve %s: %s", host, gai_strerror(status));
}

[[nodiscard]] static bool start_workers(sumac_launch *launch, const sumac_coordinator_address *coordinator,
                                        sumac_error *err)
{
    ssh_state *self = launch->state;
    bool ok = resolve_coordinator(launch, coordinator, err) &&
              (!launch->options->installs_worker || bundle_load(&self->bundle, &launch->arena, err));
    self->session_config = (sumac_ssh_session_config){
        .bundle = &self->bundle,
        .key_text = arena_copy(&launch->arena, text_from_string(coordinator->key_text)).data,
        .coordinator_address = self->coordinator_address};
    for (size_t i = 0; ok && i < launch->count; i++)
        ok = start_host(launch, i, err);
    return ok;
}

[[nodiscard]] static bool check_status(sumac_launch *launch, sumac_error *err)
{
    const ssh_state *self = launch->state;
    for (size_t i = 0; i < launch->count; i++)
        if (!ssh_session_check(self->sessions[i], err))
            return sumac_add_context(err, "%s", self->hosts[i]);
    return launch_check_children(launch, err);
}

static void stop_sessions(sumac_launch *launch)
{
    const ssh_state *self = launch->state;
    for (size_t i = 0; i < launch->count; i++)
        ssh_session_stop(&self->sessions[i]);
    if (self->coordinator_address)
        freeaddrinfo(self->coordinator_address);
}

const sumac_launcher ssh_launcher = {.name = "ssh",
                                     .is_tunnelled = true,
                                     .parse_options = parse_options,
                                     .start_workers = start_workers,
                                     .check_status = check_status,
                                     .delete_resources = stop_sessions};
