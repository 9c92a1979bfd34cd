/* Writes a result's encoded rows, in order, in the selected output format and to the selected destination. */
#pragma once

#include "common/batch/encode.h"

typedef struct {
    /* --to; if NULL, chosen by the path's extension, then by whether stdout is a terminal */
    const char *format;
    const char *path;  /* -o; NULL for stdout */
    const char *title; /* used by views that display a title */
    const char *temp_dir;
    size_t thread_count; /* number of compression threads */
    size_t memory_bytes; /* for those threads, once the last row has been written */
} sumac_destination;

typedef struct sumac_writer sumac_writer;

/* Opens the destination before the job runs. Fails if the format is unknown or the path is not writable. */
[[nodiscard]] sumac_writer *writer_open(const sumac_destination *destination, sumac_error *err);
/* Opens a writer of typed batches, for a stage's result. The caller keeps ownership of `fd`. */
sumac_writer *writer_open_stage(int fd);
/* Sets *writer to NULL; idempotent. Without writer_commit, the destination path is unchanged. */
void writer_destroy(sumac_writer **writer);

/* Returns the row encoding that writer_write expects. */
sumac_encoding writer_get_encoding(const sumac_writer *writer);
/* Copies `schema`. Call once, before writer_write. */
[[nodiscard]] bool writer_begin(sumac_writer *writer, const sumac_result_schema *schema, sumac_error *err);
/* Writes complete rows; `rows` needs no padding. Any thread may call, but calls must not overlap. */
[[nodiscard]] bool writer_write(sumac_writer *writer, sumac_text rows, sumac_error *err);
[[nodiscard]] bool writer_commit(sumac_writer *writer, sumac_error *err);

/* Returns the schema passed to writer_begin, or NULL before that call. */
const sumac_result_schema *writer_get_schema(const sumac_writer *writer);
/* Makes the name of a field of that schema empty. */
void writer_clear_field_name(sumac_writer *writer, size_t field_index);
/* Returns true if a write failed with EPIPE. The job then exits without an error message. */
bool writer_has_broken_pipe(const sumac_writer *writer);
/* Returns the --to name of the format at `index`, or NULL if `index` is out of range. */
const char *writer_get_format_name(size_t index);
