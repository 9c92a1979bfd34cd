/*
 * Runs one worker process per slot on a remote host, and restarts workers that crash or lose the connection.
 */
#pragma once

#include "worker/serve.h"

typedef struct {
    const char *endpoint;
    sumac_key key;
    bool is_persistent;      /* --stay: waits for the next job after each one */
    bool exits_on_stdin_eof; /* a launcher holds the write end of stdin */
    sumac_worker_config worker;
} sumac_supervisor_config;

/* Runs the workers, and returns when all of them have exited. */
[[nodiscard]] bool supervise_workers(const sumac_supervisor_config *config, sumac_error *err);

/* Makes the kernel kill this process when `parent_pid` exits for any reason. */
void supervisor_exit_with_parent(int parent_pid);
void supervisor_print_error(const sumac_error *err);
