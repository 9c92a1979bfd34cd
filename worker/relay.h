/* The worker's end of a tunnel (see proto/tunnel.h), for `--connect -`. */
#pragma once

#include "worker/supervisor.h"

/*
 * Reads the key from stdin, and starts a process that relays connections over stdin and stdout. Sets the
 * endpoint of `config` to the relay's socket, and replaces stdin with a pipe that ends when the relay does.
 */
[[nodiscard]] bool relay_start(sumac_supervisor_config *config, sumac_error *err);
