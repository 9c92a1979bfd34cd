/* The worker program and its libraries, which --install-worker copies to hosts with install_worker.sh. */
#pragma once

#include "coordinator/launch/child.h"

/* install_worker.sh requests a file with a line of this prefix and the file's index. */
#define BUNDLE_REQUEST_PREFIX "sumac-file "

typedef struct {
    const char *path;
    size_t size;
} sumac_bundle_file;

typedef struct {
    sumac_bundle_file *files; /* the first is the program */
    size_t file_count;
    const char *manifest; /* SHA256:SIZE:NAME for each file, separated by spaces */
    const char *glibc_version;
} sumac_bundle;

/* Lists and hashes the files of this machine's worker. */
[[nodiscard]] bool bundle_load(sumac_bundle *bundle, sumac_arena *arena, sumac_error *err);
/*
 * Appends a command that installs the bundle and runs its worker with the arguments appended after it.
 * Returns the script, which the command reads from stdin.
 */
const char *bundle_append_command(const sumac_bundle *bundle, sumac_argv *argv);
/* Writes the file at `index` to `socket_fd`. Succeeds if the peer has closed the socket, since it reports
 * why. */
[[nodiscard]] bool bundle_send_file(const sumac_bundle *bundle, size_t index, int socket_fd,
                                    sumac_error *err);
