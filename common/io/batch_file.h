/* Reads a file of serialized batches, such as the result of a stage. */
#pragma once

#include "common/batch/batch.h"
#include "common/io/source.h"

/* Set `source` and `offset`, and zero the other fields. The caller frees `window`. */
typedef struct {
    sumac_source *source;
    uint64_t offset; /* the start of the next batch */
    sumac_buffer window;
    uint64_t window_offset;
} sumac_batch_file;

/* Advances `offset` to the next occurrence of BATCH_MAGIC, or to the end of the file. */
[[nodiscard]] bool batch_file_seek_batch(sumac_batch_file *file, sumac_error *err);
/*
 * Reads the batch at `offset`, and advances past it. `*packed` is padded, and valid until the next call. It
 * is empty at the end of the file.
 */
[[nodiscard]] bool batch_file_read_packed(sumac_batch_file *file, sumac_text *packed, sumac_error *err);
/* Reports that a batch does not decode. Returns false. */
bool batch_file_fail_corrupt(sumac_error *err);
