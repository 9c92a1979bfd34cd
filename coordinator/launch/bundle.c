#include "coordinator/launch/bundle.h"

#include "coordinator/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

constexpr unsigned COMMAND_TIMEOUT_MS = 60000;
constexpr int SHA256_DIGITS = 64;

static const char INSTALL_SCRIPT[] = {
#embed "install_worker.sh" suffix(, 0)
};

/* Runs `command` on this machine and returns its stdout, or NULL on failure. */
[[nodiscard]] static char *capture_output(sumac_argv *command, sumac_error *err)
{
    sumac_child child = {};
    bool ok = child_start(&child, command, TEXT(""), err);
    if (ok && (!children_wait(&child, 1, COMMAND_TIMEOUT_MS) || child.exit_status != 0))
        ok = sumac_fail(err, SUMAC_EDATA, nullptr, "%s failed: %s", command->args[0],
                        child_get_stderr_tail(&child, command->arena).data);
    char *output = ok ? (char *)child_read_stdout(&child, command->arena).data : nullptr;
    children_stop(&child, 1);
    return output;
}

[[nodiscard]] static bool list_files(sumac_bundle *bundle, sumac_arena *arena, sumac_error *err)
{
    sumac_argv command = {.arena = arena};
    ARGV_APPEND(&command, launch_find_worker(arena_alloc(arena, PATH_MAX)), "--list-dependencies");
    char *output = capture_output(&command, err);
    if (!output)
        return false;
    const char *line = strsep(&output, "\n");
    for (; output && *output; line = strsep(&output, "\n")) {
        struct stat status;
        if (stat(line, &status) != 0)
            return sumac_fail_errno(err, nullptr, "cannot read %s", line);
        *ARENA_PUSH(arena, bundle->files, bundle->file_count) =
            (sumac_bundle_file){line, (size_t)status.st_size};
    }
    bundle->glibc_version = line;
    return true;
}

[[nodiscard]] static bool build_manifest(sumac_bundle *bundle, sumac_arena *arena, sumac_error *err)
{
    sumac_argv command = {.arena = arena};
    ARGV_APPEND(&command, "sha256sum", "--");
    for (size_t i = 0; i < bundle->file_count; i++)
        ARGV_APPEND(&command, bundle->files[i].path);
    char *output = capture_output(&command, err);
    bundle->manifest = "";
    for (size_t i = 0; output && i < bundle->file_count; i++) {
        const char *line = strsep(&output, "\n"); /* starts with a backslash if the path is escaped */
        bundle->manifest =
            arena_printf(arena, "%s %.*s:%zu:%s", bundle->manifest, SHA256_DIGITS, line + (*line == '\\'),
                         bundle->files[i].size, i ? basename(bundle->files[i].path) : WORKER_PROGRAM)
                .data;
    }
    return output;
}

bool bundle_load(sumac_bundle *bundle, sumac_arena *arena, sumac_error *err)
{
    *bundle = (sumac_bundle){};
    return (list_files(bundle, arena, err) && build_manifest(bundle, arena, err)) ||
           sumac_add_context(err, "--install-worker");
}

const char *bundle_append_command(const sumac_bundle *bundle, sumac_argv *argv)
{
    struct utsname system;
    uname(&system);
    uint64_t build_id = XXH3_64bits(bundle->manifest, strlen(bundle->manifest));
    /* The script is not an argument, because csh cannot quote a line break. */
    ARGV_APPEND(
        argv, "sh", "-c",
        arena_printf(argv->arena, "script=$(head -c %zu) && eval \"$script\"", strlen(INSTALL_SCRIPT)).data,
        "sh", arena_printf(argv->arena, "worker-%016" PRIx64, build_id).data,
        arena_copy(argv->arena, text_from_string(system.machine)).data, bundle->glibc_version,
        bundle->manifest);
    return INSTALL_SCRIPT;
}

bool bundle_send_file(const sumac_bundle *bundle, size_t index, int socket_fd, sumac_error *err)
{
    if (index >= bundle->file_count)
        return sumac_fail(err, SUMAC_EDATA, nullptr, "the host requested file %zu of %zu", index,
                          bundle->file_count);
    const sumac_bundle_file *file = &bundle->files[index];
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return sumac_fail_errno(err, nullptr, "cannot read %s", file->path);
    size_t remaining_bytes = file->size;
    errno = ENODATA;
    for (ssize_t len; remaining_bytes && (len = sendfile(socket_fd, fd, nullptr, remaining_bytes)) > 0;)
        remaining_bytes -= (size_t)len;
    bool ok = !remaining_bytes || errno == EPIPE || errno == ECONNRESET ||
              sumac_fail_errno(err, nullptr, "cannot send %s", file->path);
    close(fd);
    return ok;
}
