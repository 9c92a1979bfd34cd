/*
 * Guesses whether a line starts a record or lies inside a quoted cell. Inside a quoted cell, the nearest
 * unescaped quote before the line opens a field and the nearest one after it closes a field, so checking both
 * rules that case out for most lines. The remaining lines are parsed as records and validated.
 */
#include "worker/scan/csv/scanner.h"

typedef enum : uint8_t { LINE_STARTS_RECORD, LINE_IS_QUOTED, LINE_IS_AMBIGUOUS } quote_state;

static quote_state infer_quote_state(sumac_csv_dialect dialect, const char *lookbehind, const char *line)
{
    const char *quote = csv_find_last_odd_quote(lookbehind, line);
    if (!quote || quote == lookbehind)
        return LINE_IS_AMBIGUOUS;
    if (!csv_can_open_field(dialect, lookbehind, quote))
        return LINE_STARTS_RECORD;
    bool may_close = csv_find_quoted_field_end(dialect, csv_find_closing_quote(quote, line)) != nullptr;
    return may_close ? LINE_IS_AMBIGUOUS : LINE_IS_QUOTED;
}

/* Returns true if all records from `window->cursor` through the one that contains `quote` are valid. */
static bool are_records_valid(const sumac_csv_scanner *scanner, const sumac_window *window, const char *quote)
{
    for (const char *cursor = window->cursor; cursor <= quote;) {
        sumac_csv_record record =
            csv_read_record(scanner->dialect, cursor, window->end, window->is_last, nullptr, 0);
        if (record.state == CSV_INCOMPLETE)
            return false;
        record.field_count -= scanner->has_trailing_delimiter && record.field_count > scanner->column_count;
        bool is_blank = *cursor == scanner->dialect.line_end || *cursor == '\r';
        bool is_short = record.field_count < scanner->column_count && !scanner->is_ragged && !is_blank;
        if (record.state != CSV_COMPLETE || record.field_count > scanner->column_count || is_short)
            return false;
        cursor = record.next;
    }
    return true;
}

const char *csv_guess_record_start(void *state, const char *lookbehind, const sumac_window *window)
{
    const sumac_csv_scanner *scanner = state;
    const sumac_csv_dialect dialect = scanner->dialect;
    quote_state line_state = dialect.has_quotes && csv_is_standard_dialect(dialect)
                                 ? infer_quote_state(dialect, lookbehind, window->cursor)
                                 : LINE_STARTS_RECORD;
    if (line_state == LINE_STARTS_RECORD)
        return window->cursor;
    const char *quote = csv_find_closing_quote(window->cursor, window->end);
    const char *field_end = quote ? csv_find_quoted_field_end(dialect, quote) : nullptr;
    if (!field_end || (line_state == LINE_IS_AMBIGUOUS && are_records_valid(scanner, window, quote)))
        return window->cursor;
    sumac_csv_record remainder =
        csv_read_record(dialect, field_end, window->end, window->is_last, nullptr, 0);
    return remainder.state == CSV_COMPLETE && remainder.field_count <= scanner->column_count ? remainder.next
                                                                                             : window->cursor;
}
