/*
 * Starts workers on other machines through ssh, Slurm or Kubernetes. Call launch_new, launch_start, then
 * launch_check_status repeatedly, and finally launch_destroy.
 *
 * Each launcher runs this command, with an ENDPOINT that connects to the coordinator's port:
 *
 *     sumac-worker --connect ENDPOINT --key FILE|- --root / [--slots N] [--name HOST]
 *
 * ENDPOINT is tcp://HOST:PORT, or - for a tunnel over stdin and stdout. With `--key -` the worker reads
 * the key from the first line of stdin, and exits on EOF. --slots defaults to the number of available cores,
 * and --name to the host name; workers with the same name count as one host. The worker exits with status 0
 * when the job ends.
 */
#pragma once

#include "coordinator/cli/command.h"

#include <limits.h>

#define WORKER_PROGRAM "sumac-worker"

/*
 * Returns the sumac-worker in this executable's directory, or else the bare name for a PATH search. The
 * result may point into `path`.
 */
const char *launch_find_worker(char path[PATH_MAX]);

typedef struct sumac_launch sumac_launch;

/* Parses `options->launch` without starting any process. Borrows `options`. Returns NULL on failure. */
[[nodiscard]] sumac_launch *launch_new(const sumac_run_options *options, sumac_error *err);
/*
 * Terminates and reaps the launched processes, whose workers must already have been told to exit. Sets
 * *launch to NULL; idempotent.
 */
void launch_destroy(sumac_launch **launch);

/* Returns true if workers connect through tunnels, so that the coordinator can listen on 127.0.0.1 only. */
bool launch_is_tunnelled(const sumac_launch *launch);
/* Returns the number of hosts that --local-files must wait for, or 0 if --hosts must specify it. */
size_t launch_get_host_count(const sumac_launch *launch);

/* The address and key that workers use to connect to the coordinator. */
typedef struct {
    const char *host;          /* the --listen address, or this machine's host name */
    const char *local_address; /* the numeric address that this machine connects to */
    uint16_t port;
    const char *key_text; /* the contents of a key file: one line, including its newline */
} sumac_coordinator_address;

/* Returns without waiting for the workers. Children must not inherit the coordinator's stdin or stdout. */
[[nodiscard]] bool launch_start(sumac_launch *launch, const sumac_coordinator_address *coordinator,
                                sumac_error *err);
/*
 * Polls the launcher without blocking; called several times per second. Fails with the launcher's error
 * output once no launched worker can still connect or, with --local-files, once any host has failed. Other
 * failures are warnings.
 */
[[nodiscard]] bool launch_check_status(sumac_launch *launch, sumac_error *err);
