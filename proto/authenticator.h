/*
 * The ZAP handler. CURVE alone accepts any client that knows the server's public key; this handler also
 * requires the client to hold the job's secret key.
 */
#pragma once

#include "proto/key.h"

typedef struct sumac_authenticator sumac_authenticator;

/* Authenticates connections to every socket of the ZeroMQ `context`, on a dedicated thread. */
[[nodiscard]] sumac_authenticator *authenticator_start(void *context, const sumac_key *key, sumac_error *err);
/* Call after the context is shut down. Sets *authenticator to NULL; idempotent. */
void authenticator_stop(sumac_authenticator **authenticator);
