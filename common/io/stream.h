/*
 * Sequential access to the text of an input, decompressed and transcoded to UTF-8 according to its magic
 * number and the encoding option. The text of a workbook is one worksheet, as CSV.
 */
#pragma once

#include "common/io/decoder.h"
#include "common/io/xlsx.h"

typedef struct sumac_stream sumac_stream;

constexpr uint64_t STREAM_NO_DEADLINE = UINT64_MAX;

/* Both constructors borrow their source or descriptor and perform no I/O. Both names may be NULL. */
sumac_stream *stream_from_source(sumac_source *source, const char *encoding, const char *sheet_name);
/* A blocked read fails with SUMAC_EINTERRUPTED as soon as `cancel_fd` becomes readable. */
sumac_stream *stream_from_pipe(int fd, int cancel_fd, const char *encoding);
/* Closes *stream and sets it to NULL. Does nothing if it is already NULL. */
void stream_close(sumac_stream **stream);

/*
 * Reads up to `len` bytes. `*bytes_read` is less than `len` only at the end of the stream. Error messages do
 * not include the input's name.
 */
[[nodiscard]] bool stream_read(sumac_stream *stream, char *dest, size_t len, size_t *bytes_read,
                               sumac_error *err);
/*
 * Like stream_read, but also stops when a pipe has no data and sysinfo_get_time_ms has reached `deadline_ms`.
 * Sets `*is_end` at the end of the stream.
 */
[[nodiscard]] bool stream_read_until(sumac_stream *stream, uint64_t deadline_ms, char *dest, size_t len,
                                     size_t *bytes_read, bool *is_end, sumac_error *err);
/*
 * Passes `unread`, which was read from `stream`, and all later text through `decoder`. Takes ownership of
 * `decoder`. Call it at most once.
 */
[[nodiscard]] bool stream_push_decoder(sumac_stream *stream, sumac_decoder *decoder, sumac_text unread,
                                       sumac_error *err);
/*
 * Returns true if the stream decompresses or transcodes its input. Valid after the first read. A byte-order
 * mark is preserved, converted to UTF-8.
 */
bool stream_is_decoded(const sumac_stream *stream);
/* Returns the number of decompressors and transcoders. Valid after the first read. */
size_t stream_get_decoder_count(const sumac_stream *stream);
/* Creates a stream of `source` from `offset` on, through `decoder` alone. Takes ownership of `decoder`. */
sumac_stream *stream_from_decoder(sumac_source *source, uint64_t offset, sumac_decoder *decoder);
/* Returns NULL unless the input is a workbook. Valid after the first read. */
const sumac_xlsx_reader *stream_get_worksheet(const sumac_stream *stream);
/* Returns the number of raw bytes read so far. */
uint64_t stream_get_consumed_bytes(const sumac_stream *stream);
