/*
 * Serves the stdin and stdout of one ssh process on a thread: sends the files that the host requests and the
 * key, then runs the coordinator's end of the tunnel.
 */
#pragma once

#include "coordinator/launch/bundle.h"

#include <netdb.h>

typedef struct {
    const sumac_bundle *bundle; /* empty without --install-worker */
    const char *key_text;
    const struct addrinfo *coordinator_address;
} sumac_ssh_session_config;

typedef struct sumac_ssh_session sumac_ssh_session;

/* Borrows `config`, and duplicates `socket_fd`. Returns NULL on failure. */
[[nodiscard]] sumac_ssh_session *ssh_session_start(const sumac_ssh_session_config *config, int socket_fd,
                                                   sumac_error *err);
/* Fails if the session's thread has failed. Never blocks. */
[[nodiscard]] bool ssh_session_check(const sumac_ssh_session *session, sumac_error *err);
/* Ends the stream, which makes the host's workers exit. Sets *session to NULL; idempotent. */
void ssh_session_stop(sumac_ssh_session **session);
