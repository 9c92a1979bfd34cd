#include "common/io/splitter.h"

#include "common/io/container_log.h"
#include "common/io/csv.h"
#include "common/io/lines.h"
#include "common/io/multiline.h"

/*
 * Returns the last line start that begins a record regardless of the preceding quote state. This is usually
 * the end of `lines`.
 */
static const char *find_unambiguous_record_start(sumac_csv_dialect dialect, sumac_text lines)
{
    const char *line = lines.data + lines.len, *quote;
    while ((quote = csv_find_last_odd_quote(lines.data, line)) &&
           csv_can_open_field(dialect, lines.data, quote))
        line =
            lines.data + lines_get_complete_prefix(text_from_range(lines.data, quote), dialect.line_end).len;
    return line;
}

/* Returns the end of the last complete record, by parsing every record. */
static const char *parse_to_boundary(sumac_csv_dialect dialect, sumac_text lines, bool must_end_first_record)
{
    const char *cursor = lines.data, *end = lines.data + lines.len;
    if (!memchr(lines.data, '"', lines.len))
        return end;
    while (cursor < end) {
        sumac_csv_record record =
            csv_read_record(dialect, cursor, end, must_end_first_record && cursor == lines.data, nullptr, 0);
        if (record.state == CSV_INCOMPLETE)
            break;
        cursor = record.next;
    }
    return cursor;
}

/*
 * Returns the end of the last complete record. Only quoted fields can contain a line end, so the search jumps
 * from quote to quote.
 */
static const char *find_csv_boundary(sumac_csv_dialect dialect, sumac_text lines, bool must_end_first_record)
{
    if (!csv_is_standard_dialect(dialect))
        return parse_to_boundary(dialect, lines, must_end_first_record);
    const char *end = lines.data + lines.len;
    /* the last known record start before `cursor` */
    const char *record = find_unambiguous_record_start(dialect, lines);
    for (const char *cursor = record;; cursor++) {
        const char *quote = memchr(cursor, '"', (size_t)(end - cursor));
        if (!quote)
            return end;
        sumac_text skipped_lines =
            lines_get_complete_prefix(text_from_range(cursor, quote), dialect.line_end);
        if (skipped_lines.len)
            record = skipped_lines.data + skipped_lines.len;
        cursor = quote;
        if (!csv_can_open_field(dialect, record, quote))
            continue;
        if (csv_skip_quoted_field(dialect, &cursor, end, must_end_first_record && record == lines.data) ==
            CSV_INCOMPLETE)
            return record;
        if (*cursor == dialect.line_end)
            record = cursor + 1;
    }
}

size_t splitter_find_boundary(const sumac_input_schema *schema, const sumac_input_options *options,
                              sumac_text bytes)
{
    if (format_is_container_log(schema->format))
        return container_find_boundary(schema->format, lines_get_complete_prefix(bytes, '\n'));
    if (multiline_is_enabled(schema->format, options))
        return multiline_find_boundary(options, lines_get_complete_prefix(bytes, '\n'));
    if (!schema->has_quotes)
        return lines_get_complete_prefix(bytes, schema->line_end).len;

    /* Limit the lookahead to RECORD_MAX_BYTES, as the readers do. */
    size_t boundary = 0;
    for (;;) {
        bool is_window_full = bytes.len - boundary >= RECORD_MAX_BYTES;
        sumac_text window = {bytes.data + boundary, MIN(bytes.len - boundary, RECORD_MAX_BYTES)};
        sumac_text lines = lines_get_complete_prefix(window, schema->line_end);
        if (!lines.len)
            return boundary;
        const char *end = find_csv_boundary(csv_dialect_from_schema(schema), lines,
                                            is_window_full && options->skips_bad_rows);
        boundary = (size_t)(end - bytes.data);
        if (!is_window_full || end == lines.data)
            return boundary;
    }
}
