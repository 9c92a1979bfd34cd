#include "worker/root.h"

#include "common/io/fingerprint.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Without O_NONBLOCK, opening a FIFO that replaced a file would block the worker. */
constexpr int READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

static bool is_filesystem_root(const sumac_root *root)
{
    return strcmp(root->path, "/") == 0;
}

/* Returns `resolved` relative to `directory`, or NULL if it is outside. Both paths must be canonical. */
static const char *strip_directory_prefix(const char *directory, const char *resolved)
{
    size_t len = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    if (strncmp(resolved, directory, len) != 0)
        return nullptr;
    return resolved[len] == '/' ? resolved + len + 1 : resolved[len] ? nullptr : ".";
}

bool root_open(const char *path, sumac_root *root, sumac_error *err)
{
    *root = (sumac_root){.fd = -1};
    if (!path)
        return true;
    char working_directory[PATH_MAX];
    if ((root->path = realpath(path, nullptr)) &&
        (root->fd = open(root->path, O_PATH | O_DIRECTORY | O_CLOEXEC)) >= 0 &&
        (is_filesystem_root(root) ||
         (getcwd(working_directory, sizeof working_directory) &&
          strip_directory_prefix(root->path, working_directory)) ||
         fchdir(root->fd) == 0))
        return true;
    return sumac_fail(err, SUMAC_EUSAGE, nullptr, "cannot use --root %s: %s", path, strerror(errno));
}

void root_close(sumac_root *root)
{
    if (root->path && root->fd >= 0)
        close(root->fd);
    free(root->path);
    *root = (sumac_root){.fd = -1};
}

static bool fail_outside_root(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "Start sumac-worker with a --root that contains the file.",
                      "the path is outside the worker's --root");
}

/*
 * Returns true if the longest existing prefix of `path` resolves within the root. Rejects .. in a directory
 * that is neither in the root nor its ancestor, because success would reveal that it exists.
 */
static bool is_within_root(const sumac_root *root, const char *path)
{
    char resolved_prefix[PATH_MAX], candidate[PATH_MAX];
    if (!realpath(*path == '/' ? "/" : ".", resolved_prefix))
        return false;
    for (const char *component = path, *end; *component; component = end + (*end == '/')) {
        end = strchrnul(component, '/');
        if (text_equal(text_from_range(component, end), TEXT("..")) &&
            !strip_directory_prefix(root->path, resolved_prefix) &&
            !strip_directory_prefix(resolved_prefix, root->path))
            return false;
        char resolved[PATH_MAX];
        if (snprintf(candidate, sizeof candidate, "%s/%.*s", resolved_prefix, (int)(end - component),
                     component) >= PATH_MAX ||
            !realpath(candidate, resolved))
            break;
        memcpy(resolved_prefix, resolved, strlen(resolved) + 1);
    }
    return strip_directory_prefix(root->path, resolved_prefix);
}

bool root_check_access(const void *root, const char *path, sumac_error *err)
{
    return is_filesystem_root(root) || is_within_root(root, path) || fail_outside_root(err);
}

/* Returns a file descriptor, or -1 with errno set. errno is EXDEV if `location` is outside the root. */
static int open_within_root(const sumac_root *root, const char *location)
{
    if (root->path && is_filesystem_root(root))
        return open(location, READ_FLAGS);
    char resolved[PATH_MAX];
    bool is_within = root->path && is_within_root(root, location);
    if (is_within && !realpath(location, resolved))
        return -1;
    const char *relative_path = is_within ? strip_directory_prefix(root->path, resolved) : nullptr;
    if (!relative_path) {
        errno = EXDEV;
        return -1;
    }
    /* openat2 repeats the check in the kernel, in case a component was since replaced by a symlink. */
    struct open_how how = {.flags = READ_FLAGS, .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, root->fd, relative_path, &how, sizeof how);
}

sumac_source *root_open_local_input(const sumac_root *root, const sumac_input *input, sumac_error *err)
{
    int fd = open_within_root(root, input->location);
    if (fd >= 0)
        return source_from_file(fd, input, err);
    if (errno == EXDEV)
        fail_outside_root(err);
    else
        sumac_fail_errno(err, nullptr, "cannot open it");
    return nullptr;
}

sumac_source *root_open_shared_input(const sumac_root *root, const sumac_input *input, uint64_t fingerprint)
{
    int fd = open_within_root(root, input->location);
    if (fd < 0)
        return nullptr;
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || (uint64_t)status.st_size != input->size ||
        stat_get_mtime_ns(&status) != input->mtime_ns) {
        close(fd);
        return nullptr;
    }
    sumac_input local_input = *input;

    local_input.inode = status.st_ino;
    sumac_error ignored;
    uint64_t local_fingerprint;
    sumac_source *source = source_from_file(fd, &local_input, &ignored);
    if (source && !(source_compute_fingerprint(source, &local_fingerprint, &ignored) &&
                    local_fingerprint == fingerprint))
        source_close(&source);
    return source;
}
