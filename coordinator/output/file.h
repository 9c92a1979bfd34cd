/*
 * An output file. Stdout, devices and pipes are written in place; a regular file or an s3:// object is
 * replaced atomically on commit.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct sumac_file sumac_file;

[[nodiscard]] sumac_file *file_open(const char *path, sumac_error *err);
/* The caller keeps ownership of `fd`. `name` is used in error messages. */
sumac_file *file_from_fd(int fd, const char *name);
/* Sets *file to NULL; idempotent. Without file_commit, the destination path is unchanged. */
void file_destroy(sumac_file **file);

/* Writes `bytes` unbuffered, and checks for interrupts while blocked. The caller must ignore SIGPIPE. */
[[nodiscard]] bool file_write(sumac_file *file, sumac_text bytes, sumac_error *err);
[[nodiscard]] bool file_commit(sumac_file *file, sumac_error *err);

bool file_has_broken_pipe(const sumac_file *file);
/* Returns the file descriptor if it refers to a terminal, otherwise -1. */
int file_get_terminal_fd(const sumac_file *file);
