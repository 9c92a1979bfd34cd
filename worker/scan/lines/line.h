/* Shared code for formats with one record per line: the scan loop, detection and tokenizing helpers. */
#pragma once

#include "common/base/byte_search.h"
#include "common/io/lines.h"
#include "common/value/digits.h"
#include "worker/scan/format.h"

typedef enum : uint8_t { LINE_ROW, LINE_SKIPPED, LINE_MALFORMED } sumac_line_kind;

typedef struct sumac_line_scanner sumac_line_scanner;

/* Parses a non-blank `line`, without its line end, into row `batch->count`, or sets `batch->error`. */
typedef sumac_line_kind sumac_line_parser_fn(sumac_line_scanner *scanner, sumac_text line,
                                             sumac_batch *batch);

/* The first member of each line format's scanner. A field is an index into the schema's columns. */
struct sumac_line_scanner {
    sumac_line_parser_fn *parse;
    sumac_text **columns; /* for each field, its output column during a scan, or NULL if not projected */
    const size_t *field_indexes; /* for each projected name, its field or COLUMN_NONE */
    size_t projection_count;
};

/* Initializes `scanner`. A format that resolves field names while parsing sets only `parse` instead. */
void line_scanner_init(sumac_line_scanner *scanner, sumac_line_parser_fn *parse,
                       const sumac_input_schema *schema, const sumac_binding *binding);
/* The default `scan` callback of a line format. */
bool line_scan_window(void *scanner, sumac_window *window, sumac_batch *batch);
/* A format with its own scan loop calls these before and after the loop. */
void line_begin_batch(sumac_line_scanner *scanner, const sumac_batch *batch);
void line_end_batch(const sumac_line_scanner *scanner, const sumac_batch *batch);
/* Consumes the next line of `window`. Returns false if it is malformed. */
bool line_scan_next(sumac_line_scanner *scanner, sumac_window *window, sumac_batch *batch);

sumac_line_kind line_fail_malformed(sumac_batch *batch, const char *hint, const char *cause);

/* Removes lines through the next non-blank one, and stores it in `*line`. Returns false if there is none. */
bool lines_pop_nonblank(sumac_text *lines, sumac_text *line);
/* Returns true if `marker` occurs in the first `max_bytes` of `lines`. */
bool lines_contain_marker(sumac_text lines, size_t max_bytes, const char *marker);
/* Returns true if `predicate` accepts at least half of the first non-blank lines. */
bool lines_match_majority(sumac_text lines, bool (*predicate)(sumac_text line));
/*
 * Returns true if `predicate` accepts the first line or the majority. Use it only with a predicate that lines
 * of other formats cannot satisfy by chance.
 */
bool lines_match_first_or_majority(sumac_text lines, bool (*predicate)(sumac_text line));

/* Appends a column to `schema`. Borrows `name`. */
void line_add_column(sumac_input_schema *schema, sumac_text name, sumac_arena *arena);
void line_add_columns(sumac_input_schema *schema, const char *const *names, size_t count, sumac_arena *arena);

static inline void line_set_cell(sumac_text *column, size_t row, sumac_text cell)
{
    if (column)
        column[row] = cell;
}

static inline void line_clear_row(const sumac_batch *batch, size_t projection_count)
{
    for (size_t i = 0; i < projection_count; i++)
        batch->cells[i][batch->count] = TEXT_NULL;
}

static inline sumac_text dash_to_null(sumac_text cell)
{
    return cell.len == 1 && cell.data[0] == '-' ? TEXT_NULL : cell;
}

static inline sumac_text empty_to_null(sumac_text cell)
{
    return cell.len ? cell : TEXT_NULL;
}

static inline const char *skip_digits(const char *cursor, const char *end)
{
    while (cursor < end && is_digit(*cursor))
        cursor++;
    return cursor;
}

/* Returns the first occurrence of `byte`, or `end`. */
static inline const char *find_byte(const char *cursor, const char *end, char byte)
{
    const char *found = memchr(cursor, byte, (size_t)(end - cursor));
    return found ? found : end;
}

/* Returns the text before the next `separator`, and removes both from `*rest`. */
static inline sumac_text consume_until(sumac_text *rest, char separator)
{
    const char *start = rest->data, *end = start + rest->len, *token_end = find_byte(start, end, separator);
    *rest = text_from_range(token_end + (token_end < end), end);
    return text_from_range(start, token_end);
}

/* Returns true if `text` starts with `pattern`, in which 9 matches any digit. */
static inline bool starts_with_pattern(sumac_text text, sumac_text pattern)
{
    if (text.len < pattern.len)
        return false;
    for (size_t i = 0; i < pattern.len; i++)
        if (pattern.data[i] == '9' ? !is_digit(text.data[i]) : text.data[i] != pattern.data[i])
            return false;
    return true;
}
