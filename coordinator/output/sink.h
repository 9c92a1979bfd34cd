/* Buffered output to a file, with optional compression. */
#pragma once

#include "common/base/buffer.h"
#include "coordinator/output/compressor.h"

typedef struct {
    sumac_buffer pending; /* callers append here and call sink_flush_if_full periodically */
    sumac_file *file;
    const sumac_compressor *compressor; /* NULL for uncompressed output */
    void *compressor_state;
} sumac_output_sink;

/* Writes `pending` if it holds at least 256 KiB. */
[[nodiscard]] bool sink_flush_if_full(sumac_output_sink *sink, sumac_error *err);
/* Writes `pending`, then writes `bytes` without buffering them. */
[[nodiscard]] bool sink_write(sumac_output_sink *sink, sumac_text bytes, sumac_error *err);
[[nodiscard]] bool sink_commit(sumac_output_sink *sink, sumac_error *err);
void sink_free(sumac_output_sink *sink);
