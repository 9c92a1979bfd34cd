/* Lists the files that --install-worker copies to a host. */
#pragma once

#include "common/base/error.h"

/*
 * Prints a line with the path of this program, one for each shared library that it may load except those of
 * glibc, and last the oldest glibc version that can run them, such as 2.34.
 */
[[nodiscard]] bool dependencies_print(sumac_error *err);
