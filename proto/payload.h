/* Immutable, padded bulk data that is sent with a message without being copied. */
#pragma once

#include "common/base/buffer.h"
#include "proto/zeromq.h"

typedef struct {
    zmq_msg_t part; /* the data followed by its padding */
} sumac_payload;

/*
 * Wraps `bytes` and zeroes its padding. `release` is called, on any thread, when the last reference is freed.
 */
sumac_payload *payload_wrap_bytes(char *bytes, size_t len, void (*release)(void *bytes, void *context),
                                  void *context);
/* Takes ownership of the data in `buffer`, and leaves `buffer` empty. */
sumac_payload *payload_from_buffer(sumac_buffer *buffer);
sumac_payload *payload_copy(sumac_text bytes);
/* Takes the data of a received message part. Returns NULL if `part` is shorter than the padding. */
sumac_payload *payload_from_part(zmq_msg_t *part);
/* Returns a new reference to the same data. */
sumac_payload *payload_share(sumac_payload *payload);
/* Thread-safe. Accepts NULL. */
void payload_free(void *payload);

sumac_text payload_get_bytes(sumac_payload *payload);

/*
 * Configures malloc to reuse payload buffers instead of mapping and faulting in each one. The thresholds
 * scale with `budget_bytes`.
 */
void payload_tune_allocator(uint64_t budget_bytes);
