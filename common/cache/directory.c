#include "common/cache/directory.h"

#include "common/base/file_io.h"
#include "common/base/memory.h"
#include "common/base/sysinfo.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

constexpr size_t KEY_DIGITS = 32;
/* A temporary file that has not been written for this long belongs to a killed job. */
constexpr time_t ABANDONED_SECONDS = 6 * 3600;

static const char PREFIX[] = "sumac-", ENTRY_SUFFIX[] = ".entry", TEMPORARY_SUFFIX[] = ".tmp";

static sumac_cache_name format_name(sumac_digest key, const char *suffix)
{
    sumac_cache_name name;
    snprintf(name.chars, sizeof name.chars, "%s%016" PRIx64 "%016" PRIx64 "%s", PREFIX, key.high64, key.low64,
             suffix);
    return name;
}

static bool has_name_syntax(const char *name, const char *suffix)
{
    const char *key = name + strlen(PREFIX);
    return strncmp(name, PREFIX, strlen(PREFIX)) == 0 && strspn(key, "0123456789abcdef") == KEY_DIGITS &&
           strcmp(key + KEY_DIGITS, suffix) == 0;
}

sumac_cache_name cache_get_entry_name(sumac_digest key)
{
    return format_name(key, ENTRY_SUFFIX);
}

sumac_cache_name cache_make_temporary_name(void)
{
    return format_name((sumac_digest){sysinfo_get_random(), sysinfo_get_random()}, TEMPORARY_SUFFIX);
}

static bool is_own_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid();
}

int cache_open_file(const sumac_cache *cache, sumac_cache_name name, int flags, uint64_t *size)
{
    int fd = openat(cache->fd, name.chars, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) == 0 && is_own_file(&status)) {
        *size = (uint64_t)status.st_size;
        return fd;
    }
    close(fd);
    errno = EACCES;
    return -1;
}

[[nodiscard]] static bool read_seed(sumac_cache *cache, sumac_cache_name name)
{
    uint64_t size;
    int fd = cache_open_file(cache, name, O_RDONLY, &size);
    if (fd < 0)
        return false;
    bool ok = file_read_exactly(fd, &cache->seed, sizeof cache->seed, 0);
    int cause = errno;
    close(fd);
    errno = cause;
    return ok;
}

/* Jobs that race to create the seed agree on the first one. A truncated seed is replaced. */
[[nodiscard]] static bool create_seed(sumac_cache *cache, sumac_cache_name name)
{
    unsigned flags = errno == ENOENT ? RENAME_NOREPLACE : 0;
    sumac_cache_name temporary = cache_make_temporary_name();
    uint64_t size, seed = sysinfo_get_random();
    int fd = cache_open_file(cache, temporary, O_WRONLY | O_CREAT | O_EXCL, &size);
    if (fd < 0)
        return false;
    bool ok = file_write_exactly(fd, &seed, sizeof seed, 0) &&
              (renameat2(cache->fd, temporary.chars, cache->fd, name.chars, flags) == 0 || errno == EEXIST ||
               (errno == EINVAL && renameat(cache->fd, temporary.chars, cache->fd, name.chars) == 0));
    int cause = errno;
    close(fd);
    unlinkat(cache->fd, temporary.chars, 0);
    errno = cause;
    return ok && read_seed(cache, name);
}

[[nodiscard]] static bool create_directories(const char *path)
{
    char prefix[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(prefix, sizeof prefix, "%.*s", (int)(end - path), path);
        if (mkdir(prefix, 0700) != 0 && errno != EEXIST && !*end)
            return false;
    }
    return true;
}

bool cache_open(const char *path, uint64_t limit_bytes, sumac_cache *cache, sumac_error *err)
{
    *cache = (sumac_cache){.fd = -1, .limit_bytes = limit_bytes};
    sumac_cache_name seed_name;
    snprintf(seed_name.chars, sizeof seed_name.chars, "%sseed-%u", PREFIX, geteuid());
    if (create_directories(path) && (cache->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0 &&
        (read_seed(cache, seed_name) || create_seed(cache, seed_name)))
        return cache->is_open = true;
    sumac_fail_errno(err, nullptr, "cannot use the cache in %s", path);
    if (cache->fd >= 0)
        close(cache->fd);
    cache->fd = -1;
    return false;
}

typedef struct {
    sumac_cache_name name;
    struct timespec used_at;
    uint64_t disk_bytes;
} listed_entry;

static int compare_newest_first(const void *a, const void *b)
{
    struct timespec first = ((const listed_entry *)a)->used_at, second = ((const listed_entry *)b)->used_at;
    if (first.tv_sec != second.tv_sec)
        return first.tv_sec > second.tv_sec ? -1 : 1;
    return (first.tv_nsec < second.tv_nsec) - (first.tv_nsec > second.tv_nsec);
}

void cache_evict_entries(const sumac_cache *cache)
{
    int fd = openat(cache->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? nullptr : fdopendir(fd);
    if (!directory) {
        if (fd >= 0)
            close(fd);
        return;
    }
    listed_entry *entries = nullptr;
    size_t count = 0, capacity = 0;
    for (const struct dirent *file; (file = readdir(directory));) {
        struct stat status;
        bool is_entry = has_name_syntax(file->d_name, ENTRY_SUFFIX);
        if ((!is_entry && !has_name_syntax(file->d_name, TEMPORARY_SUFFIX)) ||
            fstatat(cache->fd, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !is_own_file(&status))
            continue;
        if (is_entry) {
            MEM_RESERVE(entries, capacity, count + 1);
            entries[count] =
                (listed_entry){.used_at = status.st_mtim,
                               .disk_bytes = (uint64_t)MAX(status.st_blocks * S_BLKSIZE, status.st_size)};
            memcpy(entries[count++].name.chars, file->d_name, strlen(file->d_name));
        } else if (time(nullptr) - status.st_mtime > ABANDONED_SECONDS) {
            unlinkat(cache->fd, file->d_name, 0);
        }
    }
    closedir(directory);
    if (count)
        qsort(entries, count, sizeof *entries, compare_newest_first);
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < count; i++)
        if ((total_bytes += entries[i].disk_bytes) > cache->limit_bytes)
            unlinkat(cache->fd, entries[i].name.chars, 0);
    free(entries);
}
