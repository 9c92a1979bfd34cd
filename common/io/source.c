#include "common/io/source.h"

#include "common/base/file_io.h"
#include "common/base/memory.h"
#include "common/io/fingerprint.h"
#include "common/io/lines.h"
#include "common/io/magic.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

static const char FILE_CHANGED_HINT[] = "Run the job again, or on a copy if the file is being rotated.";

typedef struct {
    sumac_source source;
    int fd;
    uint64_t offset; /* start offset of a range source */
    uint64_t listed_size, listed_fingerprint, inode;
    int64_t mtime_ns, ctime_ns;
    bool has_grown;
} file_source;

int64_t stat_get_mtime_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec);
}

int64_t stat_get_ctime_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec);
}

static bool fail_file_shrank(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, FILE_CHANGED_HINT, "the file shrank during the job");
}

[[nodiscard]] static bool read_exact_bytes(int fd, uint64_t offset, char *dest, size_t len, sumac_error *err)
{
    if (file_read_exactly(fd, dest, len, offset))
        return true;
    return errno == ENODATA ? fail_file_shrank(err) : sumac_fail_errno(err, nullptr, "cannot read");
}

/*
 * Reduces the source's size to the last complete line, because a growing file may have been listed in the
 * middle of a line. Compressed and transcoded files are left unchanged.
 */
[[nodiscard]] static bool drop_incomplete_line(file_source *file, sumac_error *err)
{
    char bytes[4 * KIB];
    size_t len = MIN(file->listed_size, MAGIC_MAX_BYTES);
    if (!read_exact_bytes(file->fd, 0, bytes, len, err))
        return false;
    sumac_magic_kind kind = magic_detect_format((sumac_text){bytes, len}).kind;
    if (kind != MAGIC_NONE && kind != MAGIC_UTF8_BOM)
        return true;

    uint64_t start = file->listed_size;
    size_t complete_len = 0;
    while (start && !complete_len) {
        len = MIN(start, sizeof bytes);
        start -= len;
        if (!read_exact_bytes(file->fd, start, bytes, len, err))
            return false;
        complete_len = lines_get_complete_prefix((sumac_text){bytes, len}, '\n').len;
    }
    if (complete_len)
        file->source.size = start + complete_len;
    return true;
}

static bool is_rewritten(const file_source *file, const struct stat *status)
{
    return (uint64_t)status->st_size == file->listed_size && stat_get_mtime_ns(status) != file->mtime_ns;
}

[[nodiscard]] static bool check_against_listing(file_source *file, sumac_error *err)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return sumac_fail_errno(err, nullptr, "cannot read");
    if (is_rewritten(file, &status)) {
        /* An append updates the mtime before the size, so wait for one in progress to finish. */
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, nullptr);
        if (fstat(file->fd, &status) != 0)
            return sumac_fail_errno(err, nullptr, "cannot read");
    }
    if (status.st_ino != file->inode || is_rewritten(file, &status))
        return sumac_fail(err, SUMAC_EDATA, FILE_CHANGED_HINT, "the file was replaced during the job");
    if ((uint64_t)status.st_size < file->listed_size)
        return fail_file_shrank(err);
    if ((uint64_t)status.st_size > file->listed_size && file->listed_fingerprint &&
        file_compute_fingerprint(file->fd, file->listed_size) != file->listed_fingerprint)
        return sumac_fail(err, SUMAC_EDATA, FILE_CHANGED_HINT, "the file was rewritten during the job");
    if ((uint64_t)status.st_size == file->listed_size || file->has_grown)
        return true;
    file->has_grown = true;
    return drop_incomplete_line(file, err);
}

[[nodiscard]] static bool read_file_source(sumac_source *source, uint64_t offset, void *dest, size_t len,
                                           sumac_error *err)
{
    file_source *file = (file_source *)source;
    return read_exact_bytes(file->fd, offset, dest, len, err) &&
           (offset + len < source->size || check_against_listing(file, err));
}

static void close_file_source(sumac_source *source)
{
    close(((file_source *)source)->fd);
    free(source);
}

static bool is_file_unchanged(const sumac_source *source)
{
    const file_source *file = (const file_source *)source;
    struct stat status;
    return fstat(file->fd, &status) == 0 && stat_get_ctime_ns(&status) == file->ctime_ns;
}

sumac_source *source_from_file(int fd, const sumac_input *input, sumac_error *err)
{
    file_source *file = MEM_NEW(file_source);
    *file = (file_source){
        .source = {.size = input->size,
                   .read = read_file_source,
                   .close = close_file_source,
                   .is_unchanged = is_file_unchanged},
        .fd = fd,
        .listed_size = input->size,
        .listed_fingerprint = input->listed_fingerprint,
        .inode = input->inode,
        .mtime_ns = input->mtime_ns,
        .ctime_ns = input->ctime_ns,
    };
    if (check_against_listing(file, err))
        return &file->source;
    close_file_source(&file->source);
    return nullptr;
}

[[nodiscard]] static bool read_range_source(sumac_source *source, uint64_t offset, void *dest, size_t len,
                                            sumac_error *err)
{
    const file_source *file = (file_source *)source;
    return read_exact_bytes(file->fd, file->offset + offset, dest, len, err);
}

sumac_source *source_from_range(int fd, uint64_t offset, uint64_t size)
{
    file_source *file = MEM_NEW(file_source);
    *file = (file_source){.source = {.size = size, .read = read_range_source, .close = close_file_source},
                          .fd = fd,
                          .offset = offset};
    return &file->source;
}

[[nodiscard]] static bool read_memory_source(sumac_source *source, uint64_t offset, void *dest, size_t len,
                                             sumac_error *err)
{
    (void)err;
    if (len)
        memcpy(dest, source->bytes + offset, len);
    return true;
}

static void close_memory_source(sumac_source *source)
{
    free(source);
}

sumac_source *source_from_memory(sumac_text bytes)
{
    sumac_source *source = MEM_NEW(sumac_source);
    *source = (sumac_source){
        .size = bytes.len, .read = read_memory_source, .close = close_memory_source, .bytes = bytes.data};
    return source;
}

bool source_read_up_to(sumac_source *source, uint64_t offset, void *dest, size_t len, size_t *bytes_read,
                       sumac_error *err)
{
    *bytes_read = offset < source->size ? MIN(len, source->size - offset) : 0;
    return !*bytes_read || source->read(source, offset, dest, *bytes_read, err);
}

void source_close(sumac_source **source)
{
    if (*source)
        (*source)->close(*source);
    *source = nullptr;
}
