/*
 * The worker's end of a connection: request queue, flow-control credit and heartbeats. Heartbeats are sent
 * from the worker's own thread, between batches and while blocked, so a busy worker stays connected and a
 * hung one times out.
 */
#pragma once

#include "proto/transport.h"

typedef struct sumac_session sumac_session;

/* Borrows `transport` and sends `hello` on it, with this version and process ID. `shm_pool_path` may be NULL.
 */
sumac_session *session_new(sumac_transport *transport, sumac_hello hello, const char *shm_pool_path);
/* Sets *session to NULL; idempotent. */
void session_destroy(sumac_session **session);

/*
 * Waits for the next request, plan, release or disconnect message. The result is valid until the next call.
 */
const sumac_message *session_receive_message(sumac_session *session);
/* Sends the single response to the current request. `error` may be NULL. */
void session_send_response(sumac_session *session, const sumac_task_response *response, sumac_error *error);

/* Both process pending messages, and fail only if the current request was cancelled. */
[[nodiscard]] bool session_check_cancelled(sumac_session *session, sumac_error *err);
[[nodiscard]] bool session_update_progress(sumac_session *session, uint64_t bytes_read, sumac_error *err);
/*
 * Waits for credit, sends `frame` and empties it. Fails if the request was cancelled or `frame` exceeds
 * MESSAGE_MAX_BYTES.
 */
[[nodiscard]] bool session_send_frame(sumac_session *session, sumac_frame_kind kind, sumac_buffer *frame,
                                      sumac_error *err);

/* Requests `len` bytes at `offset` of a coordinator input. Returns the serial, which increments by one. */
uint64_t session_request_bytes(sumac_session *session, uint64_t input_index, uint64_t offset, uint64_t len);
/*
 * Waits for the response to `serial`, discarding earlier responses, and may reduce `*input_size`. Returns a
 * payload that the caller frees, or NULL on failure.
 */
[[nodiscard]] sumac_payload *session_await_bytes(sumac_session *session, uint64_t serial,
                                                 uint64_t *input_size, sumac_error *err);
