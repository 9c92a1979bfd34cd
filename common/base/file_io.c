#include "common/base/file_io.h"

#include <errno.h>
#include <unistd.h>

bool file_read_exactly(int fd, void *dest, size_t len, uint64_t offset)
{
    for (size_t total = 0; total < len;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)dest + total, len - total, (off_t)(offset + total)));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
        total += (size_t)count;
    }
    return true;
}

bool file_write_exactly(int fd, const void *source, size_t len, uint64_t offset)
{
    for (size_t total = 0; total < len;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)source + total, len - total, (off_t)(offset + total)));
        if (count < 0)
            return false;
        total += (size_t)count;
    }
    return true;
}
