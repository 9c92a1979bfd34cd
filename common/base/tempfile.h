/* Private temporary files. They are unlinked on creation, so the kernel deletes them on any process exit. */
#pragma once

#include "common/base/error.h"

/* Creates a file in `directory` and returns its read-write descriptor, or -1 on error. */
[[nodiscard]] int tempfile_open(const char *directory, sumac_error *err);
/* Returns $TMPDIR, or /var/tmp if that is empty. */
const char *tempfile_get_default_directory(void);
