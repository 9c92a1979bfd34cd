/* The callbacks through which a pipeline sends result frames and progress. */
#pragma once

#include "common/base/buffer.h"
#include "common/plan/frame.h"

/* A failure of either callback aborts the attempt. */
typedef struct {
    /* Sends and empties `frame`. May take ownership of its memory, and may block waiting for credit. */
    bool (*send)(void *context, sumac_frame_kind kind, sumac_buffer *frame, sumac_error *err);
    /* Called after every batch. `bytes_read` is the number of raw input bytes that the attempt has read. */
    bool (*update_progress)(void *context, uint64_t bytes_read, sumac_error *err);
    void *context;
} sumac_frame_sender;
