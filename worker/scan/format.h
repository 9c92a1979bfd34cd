/*
 * The interface of an input format. Each format is one row of INPUT_FORMATS in common/plan/input.h.
 *
 * A format only converts complete lines to cells. Buffering, ranges, decompression, byte-order marks, --skip,
 * --null, the record size limit, line numbers and number styles are common to all formats, and are
 * implemented in worker/scan/reader.c and worker/scan/schema_inference.c.
 */
#pragma once

#include "common/plan/input.h"

/* The first lines of an input, after any byte-order mark and the --skip lines. */
typedef struct {
    sumac_text lines;      /* padded; every line has its line end, and at least one is not blank */
    bool is_complete;      /* the input ends after `lines` */
    bool may_be_lines;     /* neither the input's name nor an option says that it is a table */
    bool needs_more_input; /* `infer_schema` sets it, unless `is_complete`, to request a longer sample */
} sumac_sample;

/* A padded range of complete lines. The last line of an input also has a line end here. */
typedef struct {
    const char *cursor; /* start of the next record; `scan` advances it past the consumed bytes */
    const char *limit;  /* a line boundary; records that start at or after it are not scanned */
    const char *end;    /* a line boundary; only a multi-line record extends from `limit` up to it */
    bool is_last;       /* the input ends at `end` */
} sumac_window;

/* The output of one `scan` call. `count` and `line_count` are 0 on entry. */
typedef struct {
    size_t count, capacity;
    /* cells[projection_index][row] points into the window or `arena`. Unwritten columns stay NULL. */
    sumac_text *const *cells;
    const char **starts; /* start of each row's record; has `capacity` + 1 entries */
    uint64_t line_count; /* lines consumed: rows, skipped lines and any malformed record */
    uint64_t repeated_header_count;
    bool needs_utf8_check;
    sumac_arena *arena; /* holds unescaped cells; reset before each scan */
    sumac_error *error; /* set when `scan` returns false */
} sumac_batch;

/* The parameters of a scanner. Everything referenced here outlives the scanner. */
typedef struct {
    const sumac_input_options *options;
    const sumac_text *projection; /* projected column names; two may resolve to the same field */
    size_t projection_count;
    const size_t *column_indexes; /* for each projected name, the result of input_schema_find_column */
    /* for each projected name; set by the reader for schema columns, and by open-ended formats */
    bool *is_seen;
    bool is_mid_input;  /* in a sequential format: the slice is not the first of its input */
    sumac_arena *arena; /* reset after `destroy_scanner` */
} sumac_binding;

typedef struct sumac_scan sumac_scan;
typedef struct sumac_scan_request sumac_scan_request;

typedef struct {
    /* Set only by a format that is not made of lines. It replaces `create_scanner` and the callbacks after
     * it. */
    sumac_scan *(*create_scan)(const sumac_scan_request *request);

    /* Optional. Returns true if `lines` appear to be in `format`. Called in INPUT_FORMATS order. */
    bool (*detect)(sumac_format format, sumac_text lines);

    /*
     * Adds the column names and any flags, notes and `format_state` to `schema`. On entry `format` and
     * `line_end` are set, and `data_offset` and `data_line` refer to the start of `sample`: advance them past
     * any header. Strings must be copied into `arena`. The caller adds the input name to an error.
     */
    bool (*infer_schema)(sumac_sample *sample, const sumac_input_options *options, sumac_input_schema *schema,
                         sumac_arena *arena, sumac_error *err);

    /*
     * Creates a scanner, or returns NULL on error. The scanner must not keep pointers into `schema`, because
     * it is reused for later inputs with an equal schema unless they are sequential.
     */
    void *(*create_scanner)(const sumac_input_schema *schema, const sumac_binding *binding, sumac_error *err);
    /* Optional. Discards what the scanner remembers of the previous slice. */
    void (*reset_scanner)(void *scanner);
    /* Optional. Frees the scanner's resources that are outside the binding's arena. */
    void (*destroy_scanner)(void *scanner);

    /*
     * Consumes records until `batch` is full or the cursor reaches `window->limit`. It may return earlier
     * once it has consumed a line or stored a row. It never writes to the window's bytes, which may move
     * between calls.
     *
     * On a malformed record it consumes the record, stores its start in `starts[count]`, sets `batch->error`
     * and returns false; the preceding rows remain valid. An error other than SUMAC_EDATA ends the job.
     */
    bool (*scan)(void *scanner, sumac_window *window, sumac_batch *batch);

    /* The next two callbacks are NULL unless the format's records can span lines. */

    /*
     * Returns the most probable start of a record, given that `window->cursor` starts a line. The bytes from
     * `lookbehind` to the cursor are readable.
     */
    const char *(*guess_record_start)(void *scanner, const char *lookbehind, const sumac_window *window);
    size_t lookbehind_bytes; /* how many preceding bytes it needs, if more than the default */
    /* Returns the position after the line end of the valid record at `window->cursor`. */
    const char *(*find_record_end)(void *scanner, const sumac_window *window);

    /*
     * For a sequential format. Returns true if the scanner is in the state that one with `is_mid_input`
     * starts in. A slice continues past its end until then.
     */
    bool (*can_end_slice)(const void *scanner);

    bool may_have_decimal_commas;
} sumac_input_format;

const sumac_input_format *format_find(sumac_format format);
/* Returns the first format whose `detect` accepts `lines`, or FORMAT_CSV if none does. */
sumac_format format_detect(sumac_text lines);
/* Reports that an input has more than INPUT_MAX_COLUMNS columns. Returns false. */
bool format_fail_column_limit(sumac_error *err);

/* Removes the first line from `*lines`, which must not be empty, and returns it without its LF or CRLF. */
static inline sumac_text lines_pop_first(sumac_text *lines)
{
    const char *start = lines->data, *end = memchr(start, '\n', lines->len);
    *lines = text_from_range(end + 1, start + lines->len);
    return text_from_range(start, end - (end > start && end[-1] == '\r'));
}
