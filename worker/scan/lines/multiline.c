#include "worker/scan/lines/multiline.h"

bool multiline_scanner_init(sumac_multiline_scanner *scanner, sumac_line_parser_fn *parse,
                            const sumac_input_schema *schema, const sumac_binding *binding, sumac_error *err)
{
    line_scanner_init(&scanner->line, parse, schema, binding);
    if (!multiline_is_enabled(schema->format, binding->options))
        return true;
    scanner->matcher = record_matcher_new(binding->options, err);
    return scanner->matcher != nullptr;
}

void multiline_destroy_scanner(void *scanner)
{
    record_matcher_destroy(&((sumac_multiline_scanner *)scanner)->matcher);
}

/* Returns the first line at or after `line` that starts a record, or `end`. Counts the lines before it. */
static const char *find_record_start(sumac_record_matcher *matcher, const char *line, const char *end,
                                     uint64_t *line_count)
{
    for (const char *next; matcher && line < end; line = next, ++*line_count) {
        next = line_find_next(line, '\n');
        if (record_matcher_is_start(matcher, line_from_range(line, next)))
            break;
    }
    return line;
}

const char *multiline_guess_record_start(void *scanner, const char *lookbehind, const sumac_window *window)
{
    (void)lookbehind;
    return find_record_start(((sumac_multiline_scanner *)scanner)->matcher, window->cursor, window->end,
                             &(uint64_t){0});
}

const char *multiline_find_record_end(void *scanner, const sumac_window *window)
{
    return find_record_start(((sumac_multiline_scanner *)scanner)->matcher,
                             line_find_next(window->cursor, '\n'), window->end, &(uint64_t){0});
}

/* Removes the blank lines at both ends of `record`, and its last line end. */
static sumac_text trim_blank_lines(sumac_text record)
{
    const char *end = record.data + record.len;
    sumac_text first;
    if (!lines_pop_nonblank(&record, &first))
        return TEXT_NULL;
    const char *last_end = first.data + first.len;
    for (sumac_text line; record.data < end && lines_pop_nonblank(&record, &line);)
        last_end = line.data + line.len;
    return text_from_range(first.data, last_end);
}

bool multiline_scan_window(void *state, sumac_window *window, sumac_batch *batch)
{
    sumac_multiline_scanner *scanner = state;
    if (!scanner->matcher)
        return line_scan_window(state, window, batch);
    sumac_line_kind kind = LINE_SKIPPED;
    line_begin_batch(&scanner->line, batch);
    while (kind != LINE_MALFORMED && window->cursor < window->limit && batch->count < batch->capacity) {
        uint64_t line_count = 1;
        const char *next = find_record_start(scanner->matcher, line_find_next(window->cursor, '\n'),
                                             window->end, &line_count);
        if (next == window->end && !window->is_last)
            break;
        sumac_text record = trim_blank_lines(text_from_range(window->cursor, next));
        batch->starts[batch->count] = window->cursor;
        batch->line_count += line_count;
        window->cursor = next;
        kind = record.len ? scanner->line.parse(&scanner->line, record, batch) : LINE_SKIPPED;
        batch->count += kind == LINE_ROW;
    }
    line_end_batch(&scanner->line, batch);
    return kind != LINE_MALFORMED;
}
