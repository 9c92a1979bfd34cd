/* Converts input bytes to batches of cells, for every format. A worker uses one reader for a whole job. */
#pragma once

#include "common/io/source.h"
#include "common/plan/input.h"

/* The records of one input that start in [start, end). */
typedef struct {
    sumac_source *source;
    const sumac_input_schema *schema;
    bool is_block;       /* the source holds complete decoded records from the splitter, with no header */
    uint64_t start, end; /* `start` >= `data_offset` unless `is_block`; `end` may be UINT64_MAX */
    bool is_start_exact; /* if false, the reader guesses the first record at or after `start` */
} sumac_slice;

/* A record's text and location. `line_offset` counts lines from the first record of the slice. */
typedef struct {
    uint64_t line_offset;
    sumac_text text; /* excludes the line end */
} sumac_raw_record;

/*
 * Valid until the next read. A malformed record is returned in its own batch, so that errors are reported in
 * input order.
 */
typedef struct {
    size_t count;                   /* at most BATCH_ROWS; may be 0 */
    const sumac_text *const *cells; /* one column per projected name: padded, unescaped, TEXT_NULL for NULL */
    bool needs_utf8_check;          /* the format requires UTF-8, and these cells may be invalid */
    const sumac_error *record_error; /* if set, `count` is 0 and row 0 is the malformed record */
    bool is_end;                     /* the slice is exhausted and `count` is 0 */
} sumac_record_batch;

typedef struct {
    uint64_t start, end; /* offsets of the first record and the first unread one; equal if none was read */
    uint64_t line_count; /* lines between `start` and `end` */
    uint64_t raw_bytes;  /* source bytes consumed, before decoding */
    uint64_t repeated_header_count, footer_line_count;
} sumac_extent;

typedef struct sumac_reader sumac_reader;

/* Borrows `options` and `projection`. A projected column that an input lacks is NULL in that input. */
sumac_reader *reader_new(const sumac_input_options *options, const sumac_text *projection,
                         size_t projection_count);
/* Limits batches to `max_rows`, which reduces setup time. Call it before the first reader_open. */
void reader_limit_batch_size(sumac_reader *reader, size_t max_rows);
/* Frees `*reader` and sets it to NULL. Does nothing if it is already NULL. */
void reader_destroy(sumac_reader **reader);

/* Starts reading `slice`, which is borrowed until the next call. It is cheap, to support many small files. */
[[nodiscard]] bool reader_open(sumac_reader *reader, const sumac_slice *slice, sumac_error *err);
/*
 * Reads the next batch. Fails on errors that --skip-bad cannot skip: an exceeded limit or a read error. The
 * extent's `line_count` then locates the error.
 */
[[nodiscard]] bool reader_read_batch(sumac_reader *reader, sumac_record_batch *records, sumac_error *err);
/* Returns the record of `row` in the last batch. It is fastest when rows are requested in ascending order. */
sumac_raw_record reader_get_raw_record(sumac_reader *reader, size_t row);
/* Returns the extent read so far. Its `start` is final once reader_open has succeeded. */
sumac_extent reader_get_extent(const sumac_reader *reader);
/* Returns true if any record since reader_new contained the projected field, even with a null value. */
bool reader_has_seen_column(const sumac_reader *reader, size_t projection_index);
/* Returns the text from which the last batch read the fields of `schema->parsed[parsed_index]`. */
sumac_text reader_get_parsed_text(const sumac_reader *reader, size_t parsed_index);
