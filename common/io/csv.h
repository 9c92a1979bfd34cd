/*
 * The CSV record grammar, shared by all code that must agree on record boundaries.
 *
 * A field that starts with a quote extends to the next quote that is not doubled. Any other quote is data.
 * Only spaces and CRs may appear between the closing quote and the end of the field. If other bytes appear,
 * or the quote is never closed, the record is malformed and ends with the line on which the field began.
 * NULs and byte-order marks before a record are ignored.
 */
#pragma once

#include "common/plan/input.h"

typedef struct {
    char delimiter, line_end;
    bool has_quotes;
    bool has_backslash_escapes; /* within quotes, \" is a quote and \\ is a backslash */
    bool skips_spaces;          /* spaces after a delimiter are part of it */
} sumac_csv_dialect;

static inline sumac_csv_dialect csv_dialect_from_schema(const sumac_input_schema *schema)
{
    return (sumac_csv_dialect){schema->delimiter, schema->line_end, schema->has_quotes,
                               schema->has_backslash_escapes, schema->skips_spaces};
}

/* Returns true if quotes alone show where fields start and end, which the parallel searches rely on. */
static inline bool csv_is_standard_dialect(sumac_csv_dialect dialect)
{
    return !dialect.has_backslash_escapes && !dialect.skips_spaces;
}

typedef enum : uint8_t {
    CSV_COMPLETE,
    CSV_INCOMPLETE, /* more input is needed to find the end of the record */
    CSV_UNCLOSED_QUOTE,
    CSV_TEXT_AFTER_QUOTE, /* the closing quote is on the same line as the opening quote */
} sumac_csv_state;

typedef struct {
    sumac_csv_state state;
    const char *next;   /* just past the record's line end, unless CSV_INCOMPLETE */
    size_t field_count; /* 0 unless CSV_COMPLETE */
} sumac_csv_record;

/*
 * In the functions below, `end` points just past a line end, and `is_last` is true if no more input follows.
 */

/* Returns the closing quote of the quoted field that contains `cursor`, or NULL. */
const char *csv_find_closing_quote(const char *cursor, const char *end);
/*
 * Returns the start of the last odd-length run of quotes before `cursor`, or NULL. If `cursor` starts a line
 * within a quoted field, the result is that field's opening quote.
 */
const char *csv_find_last_odd_quote(const char *start, const char *cursor);
/* Returns true if `quote` is at a position where a field can start. `start` must be the start of a line. */
bool csv_can_open_field(sumac_csv_dialect dialect, const char *start, const char *quote);

/* Returns the delimiter or line end after the closing `quote`, or NULL if other text precedes it. */
const char *csv_find_quoted_field_end(sumac_csv_dialect dialect, const char *quote);
/*
 * Advances `*cursor` from an opening quote to the delimiter or line end after its field. Leaves it unchanged
 * if the result is CSV_INCOMPLETE.
 */
sumac_csv_state csv_skip_quoted_field(sumac_csv_dialect dialect, const char **cursor, const char *end,
                                      bool is_last);

/*
 * Parses one record from padded input. Stores the first `capacity` fields verbatim, except for trailing CRs.
 */
sumac_csv_record csv_read_record(sumac_csv_dialect dialect, const char *cursor, const char *end, bool is_last,
                                 sumac_text *fields, size_t capacity);
/*
 * Returns the value of a field of a complete record. Allocates from `arena` if the field contains doubled
 * quotes.
 */
sumac_text csv_field_to_cell(sumac_csv_dialect dialect, sumac_text field, sumac_arena *arena);
/*
 * Replaces each doubled quote in `content`, the text between a field's quotes, with a single quote character.
 */
sumac_text csv_unescape_quotes(sumac_text content, sumac_arena *arena);

/* Returns true if `line` contains only delimiters and whitespace. */
bool csv_is_empty_row(sumac_csv_dialect dialect, sumac_text line);
/* Sets `err` to the error for the malformed `state`, and returns false. */
bool csv_fail_malformed(sumac_csv_state state, sumac_error *err);
