/* Reads a slice as windows of complete lines, through one buffer that is small enough to stay in cache. */
#pragma once

#include "common/io/footer.h"
#include "common/io/stream.h"
#include "common/io/zstd_frames.h"
#include "worker/scan/format.h"
#include "worker/scan/reader.h"

#define LONG_LINE_HINT "Each record must be on a line of its own."

/* A zero-initialized input buffer is closed. */
typedef struct {
    sumac_window window;
    sumac_source *source;
    sumac_stream *stream; /* set if the source must be decoded */
    sumac_buffer bytes;
    uint64_t offset;    /* input offset of `bytes` */
    uint64_t range_end; /* records that start at or after this offset are outside the slice */
    char line_end;
    bool has_added_line_end;

    /*
     * Set for a range of zstd frames, whose offsets above are in its decoded text. It ends with the first
     * line of `end_frame`, unless a record continues there.
     */
    sumac_decoder *frames; /* owned by `stream` */
    sumac_frame_start end_frame;
    uint64_t limit_offset; /* the end of that line once it is known, else 0 */

    /* The window excludes the lines that may be a footer. */
    const sumac_input_schema *schema; /* NULL if the slice has no footer */
    const sumac_input_options *options;
    sumac_footer_check *footer_check;
    sumac_footer footer;
} sumac_input_buffer;

/* Opens `slice` at `offset` with an empty window. Reuses the allocation of the previous slice. */
[[nodiscard]] bool input_buffer_open(sumac_input_buffer *input, const sumac_slice *slice, uint64_t offset,
                                     const sumac_input_options *options, sumac_error *err);
/* Like input_buffer_open, for a slice of a zstd file that starts at the frame at `frame_offset`. */
[[nodiscard]] bool input_buffer_open_frames(sumac_input_buffer *input, const sumac_slice *slice,
                                            uint64_t frame_offset, const sumac_input_options *options,
                                            sumac_error *err);
void input_buffer_close(sumac_input_buffer *input);

/* Reads more bytes unless the buffer is full or at end of input. Discards the bytes before the cursor. */
[[nodiscard]] bool input_buffer_fill(sumac_input_buffer *input, sumac_error *err);
/* Moves the cursor to the first line that starts at or after `offset`, which must be past the cursor. */
[[nodiscard]] bool input_buffer_seek_line(sumac_input_buffer *input, uint64_t offset, sumac_error *err);

/* Returns true if only a possible footer remains, and it belongs to the slice. */
bool input_buffer_is_at_footer(const sumac_input_buffer *input);
/* Does one step of checking that footer. The last step skips it, or adds it to the window if it is data. */
[[nodiscard]] bool input_buffer_skip_footer(sumac_input_buffer *input, sumac_error *err);

/* Moves the end of an exhausted range on by as much as the cursor is past `slice_end`, or by a line. */
void input_buffer_extend_range(sumac_input_buffer *input, uint64_t slice_end);
/* For a range of frames: selects the frame that ends it, and returns the source offset read so far. */
uint64_t input_buffer_update_frames(sumac_input_buffer *input);

/* Returns the input offset of `window.cursor`. */
uint64_t input_buffer_get_position(const sumac_input_buffer *input);
/* Returns true if at least RECORD_MAX_BYTES are unread. */
bool input_buffer_is_full(const sumac_input_buffer *input);
/* Returns true if the buffer should be filled before a scan of about `expected_bytes`. */
bool input_buffer_should_refill(const sumac_input_buffer *input, size_t expected_bytes);
bool input_buffer_is_exhausted(const sumac_input_buffer *input);
