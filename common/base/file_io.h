/* Positioned reads and writes that continue after a short transfer or EINTR. */
#pragma once

#include "common/base/macros.h"

/* Reads exactly `len` bytes. On failure sets errno, to ENODATA if the file ends first. */
[[nodiscard]] bool file_read_exactly(int fd, void *dest, size_t len, uint64_t offset);
/* Writes exactly `len` bytes. On failure sets errno. */
[[nodiscard]] bool file_write_exactly(int fd, const void *source, size_t len, uint64_t offset);
