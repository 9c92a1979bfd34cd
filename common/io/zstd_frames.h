/*
 * Splits a zstd file of several frames, which decode independently. A range of the file starts at a frame,
 * and its text starts after the first line end in that frame.
 */
#pragma once

#include "common/io/decoder.h"
#include "common/io/source.h"

/* Sets `*frame_bytes` to the end of the first frame of `source` if more follow it, and otherwise to 0. */
[[nodiscard]] bool zstd_measure_first_frame(sumac_source *source, uint64_t *frame_bytes, sumac_error *err);
/*
 * Advances `*offset` to the next bytes that look like the start of a frame, or else to `end` or the end of
 * `source`.
 */
[[nodiscard]] bool zstd_guess_frame_start(sumac_source *source, uint64_t *offset, uint64_t end,
                                          sumac_error *err);

typedef struct {
    uint64_t source_offset, decoded_offset;
} sumac_frame_start;

/*
 * Creates a decoder of the frames from offset `start` on, which records those that start at or after `end`.
 * Unless `start` is 0, it drops the text up to and including the first `line_end`.
 */
sumac_decoder *decoder_new_zstd_range(uint64_t start, uint64_t end, char line_end);
/* Finds the first recorded frame at or after `decoded_offset`, which must not decrease between calls. */
[[nodiscard]] bool zstd_range_find_frame(sumac_decoder *decoder, uint64_t decoded_offset,
                                         sumac_frame_start *frame);
