/* Writes and parses a FRAME_PARTIAL: chunks, each followed by a trailer. It is parsed from its end. */
#pragma once

#include "common/exec/sinks/frame_sender.h"
#include "common/plan/partial.h"

typedef struct {
    uint64_t len;
    uint32_t table_id, bucket_index;
} sumac_chunk_trailer;

typedef struct {
    sumac_frame_sender sender; /* receives each full frame; if `send` is NULL, `frame` only grows */
    sumac_buffer frame;
    uint32_t table_id; /* of the chunks that are added next */
} sumac_frame_writer;

/* Ends the chunk that starts at `chunk_start` in the frame of `writer`, and sends the frame if it is full. */
[[nodiscard]] bool frame_writer_end_chunk(void *writer, size_t bucket_index, size_t chunk_start,
                                          sumac_error *err);
[[nodiscard]] bool frame_writer_add_chunk(sumac_frame_writer *writer, size_t bucket_index, sumac_text chunk,
                                          sumac_error *err);
/* Adds the keys and the states in `slots` of all groups of `table`. */
[[nodiscard]] bool frame_writer_add_table(sumac_frame_writer *writer, sumac_group_table *table,
                                          const sumac_state_layout *layout, sumac_slot_range slots,
                                          sumac_error *err);
/* Sends the frame unless it is empty. */
[[nodiscard]] bool frame_writer_flush(sumac_frame_writer *writer, sumac_error *err);

/*
 * Removes the last chunk from `frame`. Returns false if `frame` is empty, or if the trailer is invalid for
 * `table_count` tables.
 */
bool partial_frame_pop_chunk(sumac_text *frame, size_t table_count, sumac_chunk_trailer *trailer,
                             sumac_text *chunk);
