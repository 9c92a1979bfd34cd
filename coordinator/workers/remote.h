/* The encrypted transport and the launcher for workers on other machines. */
#pragma once

#include "coordinator/launch/launch.h"
#include "proto/transport.h"

typedef struct {
    sumac_transport *transport;
    sumac_launch *launch; /* NULL if the user starts the workers */
} sumac_remote_workers;

static inline bool remote_is_enabled(const sumac_run_options *options)
{
    return options->launcher_spec || options->listen_address;
}

/* Borrows `options`. The caller must close `transport` and `launch`, even on failure. */
[[nodiscard]] bool remote_open_listener(const sumac_run_options *options, sumac_remote_workers *remote,
                                        sumac_error *err);
