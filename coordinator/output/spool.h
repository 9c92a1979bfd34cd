/* Stores packed rows so that a view can read them repeatedly. Spills to a temporary file above 1 MiB. */
#pragma once

#include "common/batch/encode.h"
#include "common/batch/packed_row.h"
#include "coordinator/output/file.h"

typedef struct {
    const char *temp_dir;
    const sumac_result_schema *schema;
    uint64_t row_count, size_bytes;
    sumac_buffer buffer; /* holds all rows while `file` is NULL */
    sumac_file *file;
    int fd;
} sumac_spool;

[[nodiscard]] bool spool_append(sumac_spool *spool, sumac_text rows, sumac_error *err);
/* Frees the rows. The spool remains usable. */
void spool_clear(sumac_spool *spool);
/* Unpacks one row from `in` into `cells`, omitting the grouping_id field. */
void spool_unpack_row(const sumac_spool *spool, sumac_cursor *in, sumac_display_cell *cells);

/* Reads a spool, which must not be appended to meanwhile. A spool may have several readers. */
typedef struct {
    const sumac_spool *spool;
    uint64_t offset, next_offset; /* of the current and the next row; set `next_offset` to seek */
    sumac_text row;               /* the current row, valid until the next read */
    sumac_display_cell *cells;    /* the cells of `row`, without grouping_id */
    bool has_failed;
    sumac_buffer window;
    uint64_t window_offset;
} sumac_spool_reader;

sumac_spool_reader spool_reader_open(const sumac_spool *spool);
/* Reads the next row. Returns false at the end of the spool, on error, or on interrupt. */
[[nodiscard]] bool spool_read_next_row(sumac_spool_reader *reader, sumac_error *err);
/* Frees the reader. Returns false if spool_read_next_row failed. */
bool spool_reader_close(sumac_spool_reader *reader);
