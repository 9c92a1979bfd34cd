/* A worker's part in a shuffle: it holds the large partials of its scans, serves them, and runs merges. */
#pragma once

#include "proto/transport.h"
#include "worker/shuffle/merge_task.h"

typedef struct {
    const sumac_key *key;       /* NULL for a local worker, which has no peers */
    const char *listen_address; /* --listen, or NULL */
    size_t slot_index;
    const char *temp_dir;
    bool can_spill; /* in `temp_dir` */
} sumac_shuffle_config;

typedef struct sumac_shuffle_service sumac_shuffle_service;

/* Borrows `config` and `transport`, the connection to the coordinator, to which `sender` sends frames. */
sumac_shuffle_service *shuffle_service_new(const sumac_shuffle_config *config,
                                           const sumac_transport *transport, sumac_frame_sender sender);
/* Sets *service to NULL; idempotent. */
void shuffle_service_destroy(sumac_shuffle_service **service);
/* Checks that the first slot can listen at the address of `config`. */
[[nodiscard]] bool shuffle_check_listen_address(const sumac_shuffle_config *config, sumac_error *err);

/*
 * Starts on a stage that may shuffle, in a remote worker that has `worker_bytes` in all. Returns what is left
 * for scans. Borrows `plan` until shuffle_service_end_stage, which is idempotent.
 */
size_t shuffle_service_begin_stage(sumac_shuffle_service *self, const sumac_plan *plan, uint64_t seed,
                                   uint64_t worker_bytes);
void shuffle_service_end_stage(sumac_shuffle_service *self);

/* Call these two around each scan. The second sets the held output in `response`, if `ok`. */
void shuffle_service_begin_scan(sumac_shuffle_service *self, const sumac_message *request);
[[nodiscard]] bool shuffle_service_end_scan(sumac_shuffle_service *self, bool ok,
                                            sumac_task_response *response, sumac_error *err);
/* Holds or sends a FRAME_PARTIAL of the scan, and empties it. */
[[nodiscard]] bool shuffle_service_add_frame(sumac_shuffle_service *self, sumac_buffer *frame,
                                             sumac_error *err);

/* Returns true if `request` is a merge that this worker can run. */
bool shuffle_service_can_merge(const sumac_shuffle_service *self, const sumac_merge_request *request);
/* Uses the pipeline's memory too. `row_file` is NULL without a consumer. Polls interrupt_check. */
[[nodiscard]] bool shuffle_service_run_merge(sumac_shuffle_service *self, const sumac_message *request,
                                             sumac_row_file *row_file, sumac_merge_response *response,
                                             sumac_error *err);
