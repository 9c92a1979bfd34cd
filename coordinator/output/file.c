#include "coordinator/output/file.h"

#include "common/base/arena.h"
#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "common/io/s3/upload.h"
#include "coordinator/output/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int POLL_TIMEOUT_MS = 50;
constexpr int SYMLINK_LIMIT = 40;
constexpr size_t PIPE_BYTES = 1 << 20;

struct sumac_file {
    sumac_arena arena;
    int fd;
    bool owns_fd, is_terminal, has_broken_pipe;
    bool may_block;          /* if set, each write is preceded by poll and limited to PIPE_BUF */
    const char *name;        /* the path that the user specified */
    const char *target_path; /* replaced on commit; NULL when writing in place */
    const char *temp_path;   /* of the uncommitted file; NULL if it is unnamed */
    sumac_upload *upload;    /* replaces `fd` for an S3 object */
    LIST_ENTRY(sumac_file) list_entry;
};

static LIST_HEAD(, sumac_file) open_files;

static void remove_temp_files(void)
{
    for (const sumac_file *file = LIST_FIRST(&open_files); file; file = LIST_NEXT(file, list_entry))
        if (file->temp_path)
            unlink(file->temp_path);
}

static bool fail_write(sumac_file *file, sumac_error *err)
{
    file->has_broken_pipe = errno == EPIPE;
    const char *hint = errno == ENOSPC || errno == EDQUOT ? "Free some space, or write elsewhere with -o."
                       : errno == ENOENT                  ? "Create its parent directory first."
                                                          : nullptr;
    return sumac_fail_errno(err, hint, "cannot write %s", file->name);
}

static bool fail_upload(const sumac_file *file, sumac_error *err)
{
    return sumac_add_context(err, "cannot write %s", file->name);
}

static sumac_file *file_new(const char *name)
{
    sumac_file *file = MEM_NEW(sumac_file);
    file->fd = -1;
    LIST_INSERT_HEAD(&open_files, file, list_entry);
    fatal_set_exit_handler(remove_temp_files);
    file->name = arena_copy(&file->arena, text_from_string(name)).data;
    return file;
}

static const char *format_fd_path(sumac_file *file)
{
    return arena_printf(&file->arena, "/proc/self/fd/%d", file->fd).data;
}

static void attach_fd(sumac_file *file, int fd)
{
    struct stat status = {};
    file->fd = fd;
    file->is_terminal = isatty(fd);
    fstat(fd, &status);
    file->may_block = file->is_terminal || S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode);
    if (!S_ISFIFO(status.st_mode))
        return;
    /* Reopen the pipe, because setting O_NONBLOCK on `fd` would affect other processes that share it. */
    int private_fd = open(format_fd_path(file), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (private_fd >= 0) {
        file->fd = private_fd;
        file->owns_fd = true;
        file->may_block = false;
        fcntl(private_fd, F_SETPIPE_SZ, PIPE_BYTES);
    }
}

sumac_file *file_from_fd(int fd, const char *name)
{
    sumac_file *file = file_new(name);
    attach_fd(file, fd);
    return file;
}

[[nodiscard]] static bool open_special_file(sumac_file *file, bool is_fifo, sumac_error *err)
{
    while ((file->fd = open(file->name, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
        if (!is_fifo || errno != ENXIO)
            return fail_write(file, err);
        if (!interrupt_check(err))
            return false;
        poll(nullptr, 0, POLL_TIMEOUT_MS); /* wait for a reader to open the FIFO */
    }
    file->owns_fd = true;
    file->is_terminal = isatty(file->fd);
    return true;
}

/* Returns the path of `name` in the parent directory of `path`. */
static const char *make_sibling_path(sumac_file *file, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return arena_printf(&file->arena, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name).data;
}

/* Resolves `path`. Unlike realpath, allows the last symlink to point to a file that does not exist yet. */
static const char *resolve_symlinks(sumac_file *file, const char *path)
{
    char link_target[PATH_MAX];
    ssize_t len;
    for (int link_count = 0;
         link_count < SYMLINK_LIMIT && (len = readlink(path, link_target, sizeof link_target - 1)) > 0;
         link_count++) {
        link_target[len] = '\0';
        path = make_sibling_path(file, link_target[0] == '/' ? "" : path, link_target);
    }
    return path;
}

static const char *make_temp_path(sumac_file *file)
{
    return make_sibling_path(file, file->target_path,
                             arena_printf(&file->arena, ".sumac-%016" PRIx64, sysinfo_get_random()).data);
}

/* Opens the temporary file, with O_TMPFILE if supported, so that it is removed even after SIGKILL. */
[[nodiscard]] static bool open_temp_file(sumac_file *file, const struct stat *existing, sumac_error *err)
{
    mode_t mode = existing ? existing->st_mode & 0600 : 0666;
    file->target_path = resolve_symlinks(file, file->name);
    if (existing && access(file->target_path, W_OK) < 0)
        return fail_write(file, err);
    file->fd = open(make_sibling_path(file, file->target_path, "."), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (file->fd < 0) {
        const char *temp_path = make_temp_path(file);
        if ((file->fd = open(temp_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode)) < 0)
            return fail_write(file, err);
        file->temp_path = temp_path;
    }
    file->owns_fd = true;
    if (existing) {
        /* Drop the group permissions if the existing file's group cannot be preserved. */
        bool keeps_group = fchown(file->fd, existing->st_uid, existing->st_gid) == 0 ||
                           fchown(file->fd, (uid_t)-1, existing->st_gid) == 0;
        fchmod(file->fd, existing->st_mode & (keeps_group ? 0777 : 0707));
    }
    return true;
}

static bool is_same_file(int fd, const struct stat *status)
{
    struct stat other;
    return fstat(fd, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

[[nodiscard]] static bool open_path(sumac_file *file, sumac_error *err)
{
    if (text_starts_with(text_from_string(file->name), TEXT("s3://")))
        return (file->upload = upload_open(file->name, err)) || fail_upload(file, err);
    struct stat status;
    if (stat(file->name, &status) < 0)
        return errno == ENOENT && *file->name ? open_temp_file(file, nullptr, err) : fail_write(file, err);
    /* Write in place to the file behind stdout or stderr: replacing it would discard earlier output. */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (is_same_file(fd, &status)) {
            attach_fd(file, fd);
            return true;
        }
    }
    return S_ISREG(status.st_mode) ? open_temp_file(file, &status, err)
                                   : open_special_file(file, S_ISFIFO(status.st_mode), err);
}

sumac_file *file_open(const char *path, sumac_error *err)
{
    sumac_file *file = file_new(path);
    if (!open_path(file, err))
        file_destroy(&file);
    return file;
}

void file_destroy(sumac_file **file)
{
    if (!*file)
        return;
    sumac_error err;
    if (!upload_close(&(*file)->upload, &err))
        report_warning("cannot abort the upload of %s, whose parts remain stored: %s", (*file)->name,
                       err.message);
    if ((*file)->owns_fd)
        close((*file)->fd);
    if ((*file)->temp_path)
        unlink((*file)->temp_path);
    LIST_REMOVE(*file, list_entry);
    arena_free(&(*file)->arena);
    free(*file);
    *file = nullptr;
}

static bool wait_until_writable(const sumac_file *file)
{
    return poll(&(struct pollfd){.fd = file->fd, .events = POLLOUT}, 1, POLL_TIMEOUT_MS) > 0;
}

bool file_write(sumac_file *file, sumac_text bytes, sumac_error *err)
{
    if (file->upload)
        return upload_write(file->upload, bytes, err) || fail_upload(file, err);
    if (file->is_terminal)
        report_clear_progress();
    while (bytes.len) {
        if (!interrupt_check(err))
            return false;
        if (file->may_block && !wait_until_writable(file))
            continue;
        ssize_t written = write(file->fd, bytes.data, file->may_block ? MIN(bytes.len, PIPE_BUF) : bytes.len);
        if (written >= 0)
            bytes = (sumac_text){bytes.data + written, bytes.len - (size_t)written};
        else if (errno == EAGAIN)
            wait_until_writable(file);
        else if (errno != EINTR)
            return fail_write(file, err);
    }
    return true;
}

bool file_commit(sumac_file *file, sumac_error *err)
{
    if (file->upload)
        return upload_commit(file->upload, err) || fail_upload(file, err);
    if (!file->target_path)
        return true;
    if (!file->temp_path) {
        const char *temp_path = make_temp_path(file);
        if (linkat(AT_FDCWD, format_fd_path(file), AT_FDCWD, temp_path, AT_SYMLINK_FOLLOW) < 0)
            return fail_write(file, err);
        file->temp_path = temp_path;
    }
    file->owns_fd = false;
    /* NFS reports a full disk only on close. */
    if (close(file->fd) < 0 || rename(file->temp_path, file->target_path) < 0)
        return fail_write(file, err);
    file->temp_path = nullptr;
    return true;
}

bool file_has_broken_pipe(const sumac_file *file)
{
    return file->has_broken_pipe;
}

int file_get_terminal_fd(const sumac_file *file)
{
    return file->is_terminal ? file->fd : -1;
}
