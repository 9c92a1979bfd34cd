/* Fetches the partials of a merge task from the workers that hold them. */
#pragma once

#include "common/exec/partials.h"
#include "proto/key.h"
#include "worker/shuffle/output_store.h"

typedef struct {
    const sumac_key *key;
    const char *own_endpoint; /* this source is read from `own_store`; may be NULL */
    sumac_output_store *own_store;
    size_t budget_bytes; /* for connections and their pages */
} sumac_peer_client_config;

/*
 * Adds the buckets of every source of `request` to `partials`, and counts the traffic in `response`. A source
 * that fails is no error: it ends the fetch, and `response` names it. Polls interrupt_check.
 */
[[nodiscard]] bool peer_fetch_partials(const sumac_peer_client_config *config,
                                       const sumac_merge_request *request, sumac_partials *partials,
                                       sumac_merge_response *response, sumac_error *err);
