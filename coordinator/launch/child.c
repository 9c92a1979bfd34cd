#include "coordinator/launch/child.h"

#include "common/base/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int EXIT_TIMEOUT_MS = 1000;
constexpr int SIGNAL_TIMEOUT_MS = 5000;
constexpr int POLL_INTERVAL_MS = 2;
constexpr int STDERR_TAIL_BYTES = 600;

void argv_append_all(sumac_argv *argv, const char *const *args, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARENA_PUSH(argv->arena, argv->args, argv->count) = args[i];
}

/* Returns 0 or an errno value. The child does not inherit the coordinator's ignored or blocked signals. */
static int spawn_process(sumac_child *child, const sumac_argv *command, int stdin_fd)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stdin_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, command->is_bidirectional ? stdin_fd : child->stdout_fd,
                                     STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, child->stderr_fd, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error_number =
        posix_spawnp(&child->pid, command->args[0], &actions, &attributes, (char **)command->args,
                     command->environment ? (char **)command->environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error_number;
}

static bool prefill_pipe(int pipe_fd, sumac_text input)
{
    fcntl(pipe_fd, F_SETFL, O_NONBLOCK);
    errno = EFBIG;
    bool is_written = write(pipe_fd, input.data, input.len) == (ssize_t)input.len;
    fcntl(pipe_fd, F_SETFL, 0);
    return is_written;
}

bool child_start(sumac_child *child, sumac_argv *command, sumac_text input, sumac_error *err)
{
    const char *program = command->args[0];
    ARGV_APPEND(command, nullptr);
    int pipe_fds[2];
    if ((command->is_bidirectional ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pipe_fds)
                                   : pipe2(pipe_fds, O_CLOEXEC)) != 0)
        return sumac_fail_errno(err, nullptr, "cannot run %s", program);
    *child = (sumac_child){.has_open_fds = true,
                           .stdin_fd = pipe_fds[1],
                           .stdout_fd = memfd_create("stdout", MFD_CLOEXEC),
                           .stderr_fd = memfd_create("stderr", MFD_CLOEXEC)};
    bool is_ready = child->stdout_fd >= 0 && child->stderr_fd >= 0 && prefill_pipe(child->stdin_fd, input);
    int error_number = is_ready ? spawn_process(child, command, pipe_fds[0]) : errno;
    close(pipe_fds[0]);
    if (!error_number)
        return true;
    child->pid = 0;
    errno = error_number;
    return sumac_fail_errno(err,
                            error_number == ENOENT ? "Install it, or add its directory to PATH." : nullptr,
                            "cannot run %s", program);
}

void child_close_stdin(sumac_child *child)
{
    if (child->has_open_fds && child->stdin_fd >= 0)
        close(child->stdin_fd);
    child->stdin_fd = -1;
}

bool child_is_running(sumac_child *child)
{
    int status = 0;
    if (child->pid && waitpid(child->pid, &status, WNOHANG) != 0) {
        child->pid = 0;
        child->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return child->pid != 0;
}

bool children_wait(sumac_child *children, size_t count, unsigned timeout_ms)
{
    size_t exited_count = 0;
    for (unsigned elapsed_ms = 0; exited_count < count && elapsed_ms < timeout_ms;) {
        if (child_is_running(&children[exited_count])) {
            usleep(POLL_INTERVAL_MS * 1000);
            elapsed_ms += POLL_INTERVAL_MS;
        } else {
            exited_count++;
        }
    }
    return exited_count == count;
}

static void signal_running_children(sumac_child *children, size_t count, int signal_number)
{
    for (size_t i = 0; i < count; i++)
        if (child_is_running(&children[i]))
            kill(children[i].pid, signal_number);
}

void children_stop(sumac_child *children, size_t count)
{
    for (size_t i = 0; i < count; i++)
        child_close_stdin(&children[i]);
    children_wait(children, count, EXIT_TIMEOUT_MS);
    signal_running_children(children, count, SIGTERM);
    children_wait(children, count, SIGNAL_TIMEOUT_MS);
    signal_running_children(children, count, SIGKILL);
    children_wait(children, count, SIGNAL_TIMEOUT_MS);
    for (sumac_child *child = children; child != children + count; child++) {
        if (child->has_open_fds) {
            close(child->stdout_fd);
            close(child->stderr_fd);
        }
        *child = (sumac_child){};
    }
}

static off_t get_file_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : 0;
}

static sumac_text read_to_end(int fd, off_t offset, sumac_arena *arena)
{
    off_t size = get_file_size(fd);
    size_t len = size > offset ? (size_t)(size - offset) : 0;
    char *bytes = arena_calloc(arena, len + 1, 1);
    return file_read_exactly(fd, bytes, len, (uint64_t)offset) ? text_from_string(bytes) : TEXT("");
}

sumac_text child_read_stdout(const sumac_child *child, sumac_arena *arena)
{
    return read_to_end(child->stdout_fd, 0, arena);
}

sumac_text child_read_stderr_lines(sumac_child *child, sumac_arena *arena)
{
    sumac_text text = read_to_end(child->stderr_fd, child->stderr_offset, arena);
    const char *line_end = strrchr(text.data, '\n');
    text = arena_copy(arena, text_from_range(text.data, line_end ? line_end + 1 : text.data));
    child->stderr_offset += (off_t)text.len;
    return text;
}

sumac_text child_get_stderr_tail(const sumac_child *child, sumac_arena *arena)
{
    off_t size = get_file_size(child->stderr_fd);
    const char *cursor = read_to_end(child->stderr_fd, MAX(size - STDERR_TAIL_BYTES, 0), arena).data;
    sumac_text tail = TEXT("");
    while (*(cursor += strspn(cursor, "\r\n"))) {
        size_t len = strcspn(cursor, "\r\n");
        tail = arena_printf(arena, "%s%s%.*s", tail.data, tail.len ? "; " : "", (int)len, cursor);
        cursor += len;
    }
    return tail.len ? tail : arena_printf(arena, "it exited with status %d", child->exit_status);
}
