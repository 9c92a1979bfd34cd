/* Buffers the frames of attempts that have not yet committed. */
#pragma once

#include "common/exec/merger.h"
#include "coordinator/job/collect/collector.h"

typedef struct sumac_staged_attempt sumac_staged_attempt;

typedef struct {
    sumac_buffer_pool *pool;
    sumac_staged_attempt *attempts;
    size_t attempt_count, attempt_capacity;
    uint8_t *statuses;          /* by attempt index, including committed and discarded attempts */
    uint64_t *position_offsets; /* by attempt index; NULL until one is set */
    size_t status_count, status_capacity, offset_capacity;
    size_t last_finished_index; /* in `attempts` */
} sumac_staging;

void staging_init(sumac_staging *staging, sumac_buffer_pool *pool);
void staging_free(sumac_staging *staging);

/* Returns the index that tags the attempt's chunks in spill stores. May reallocate `statuses`. */
uint64_t staging_get_attempt_index(sumac_staging *staging, uint64_t attempt_id);
/* Sets the offset that merging adds to the positions in the attempt's partials. */
void staging_set_position_offset(sumac_staging *staging, uint64_t attempt_id, uint64_t position_offset);
/* Takes ownership of `frame`, even on failure. Spills it if the buffer pool is full. */
[[nodiscard]] bool staging_add_frame(sumac_staging *staging, uint64_t attempt_id, sumac_frame frame,
                                     sumac_error *err);

typedef bool sumac_frame_reader_fn(void *context, sumac_frame_kind kind, sumac_text bytes, sumac_error *err);
/* Passes the attempt's frames to `read_frame` in order, then releases them and removes the attempt. */
[[nodiscard]] bool staging_commit_attempt(sumac_staging *staging, uint64_t attempt_id,
                                          sumac_frame_reader_fn *read_frame, void *context, sumac_error *err);
/* Commits the attempt's chunks, and drops its other frames. */
void staging_commit_partials(sumac_staging *staging, uint64_t attempt_id);
void staging_discard_attempt(sumac_staging *staging, uint64_t attempt_id);
