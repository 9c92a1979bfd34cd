/* The --root directory. A worker opens no file outside it, including through .. or a symbolic link. */
#pragma once

#include "common/io/source.h"

typedef struct {
    char *path; /* canonical path; NULL denies access to all files */
    int fd;
} sumac_root;

/* Opens the root; `path` may be NULL. Changes to the root if the working directory is outside it. */
[[nodiscard]] bool root_open(const char *path, sumac_root *root, sumac_error *err);
void root_close(sumac_root *root);

/*
 * The access callback of sumac_listing_options; `root` must have a path. The result does not reveal whether a
 * path outside the root exists.
 */
[[nodiscard]] bool root_check_access(const void *root, const char *path, sumac_error *err);
/* Opens an input that this host listed. The caller adds the input's name to errors. */
[[nodiscard]] sumac_source *root_open_local_input(const sumac_root *root, const sumac_input *input,
                                                  sumac_error *err);
/*
 * Opens an input that another host listed. Returns NULL unless the local file has the same size, modification
 * time and `fingerprint`.
 */
sumac_source *root_open_shared_input(const sumac_root *root, const sumac_input *input, uint64_t fingerprint);
