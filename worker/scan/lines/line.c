#include "worker/scan/lines/line.h"

constexpr size_t DETECTION_LINES = 64;

void line_scanner_init(sumac_line_scanner *scanner, sumac_line_parser_fn *parse,
                       const sumac_input_schema *schema, const sumac_binding *binding)
{
    scanner->parse = parse;
    scanner->columns = ARENA_ARRAY(binding->arena, sumac_text *, schema->column_count);
    scanner->field_indexes = binding->column_indexes;
    scanner->projection_count = binding->projection_count;
}

void line_begin_batch(sumac_line_scanner *scanner, const sumac_batch *batch)
{
    for (size_t i = 0; i < scanner->projection_count; i++)
        if (scanner->field_indexes[i] != COLUMN_NONE)
            scanner->columns[scanner->field_indexes[i]] = batch->cells[i];
}

/* If two projected names resolve to one field, only one column was filled; copies it to the other. */
void line_end_batch(const sumac_line_scanner *scanner, const sumac_batch *batch)
{
    for (size_t i = 0; i < scanner->projection_count; i++) {
        size_t field = scanner->field_indexes[i];
        if (field != COLUMN_NONE && scanner->columns[field] != batch->cells[i])
            memcpy(batch->cells[i], scanner->columns[field], batch->count * sizeof(sumac_text));
    }
}

static bool is_blank(sumac_text line)
{
    return line.len == 0 || (byte_is_blank(line.data[0]) && text_trim(line).len == 0);
}

bool line_scan_next(sumac_line_scanner *scanner, sumac_window *window, sumac_batch *batch)
{
    sumac_text rest = text_from_range(window->cursor, window->limit), line = lines_pop_first(&rest);
    window->cursor = rest.data;
    batch->starts[batch->count] = line.data;
    line = line_strip_prefix(line);
    batch->line_count++;
    sumac_line_kind kind = is_blank(line) ? LINE_SKIPPED : scanner->parse(scanner, line, batch);
    batch->count += kind == LINE_ROW;
    return kind != LINE_MALFORMED;
}

bool line_scan_window(void *scanner, sumac_window *window, sumac_batch *batch)
{
    bool ok = true;
    line_begin_batch(scanner, batch);
    while (ok && window->cursor < window->limit && batch->count < batch->capacity)
        ok = line_scan_next(scanner, window, batch);
    line_end_batch(scanner, batch);
    return ok;
}

sumac_line_kind line_fail_malformed(sumac_batch *batch, const char *hint, const char *cause)
{
    sumac_fail(batch->error, SUMAC_EDATA, hint, "%s", cause);
    return LINE_MALFORMED;
}

bool lines_pop_nonblank(sumac_text *lines, sumac_text *line)
{
    while (lines->len) {
        *line = line_strip_prefix(lines_pop_first(lines));
        if (!is_blank(*line))
            return true;
    }
    return false;
}

bool lines_contain_marker(sumac_text lines, size_t max_bytes, const char *marker)
{
    /* Every file is searched for a dozen markers. Most have a byte that it lacks, or no match of both ends.
     */
    typedef char block __attribute__((vector_size(16), aligned(1), may_alias));
    size_t len = MIN(lines.len, max_bytes), marker_len = strlen(marker);
    for (size_t i = 0; i < marker_len; i++)
        if (!memchr(lines.data, marker[i], len))
            return false;
    for (size_t offset = 0; offset + marker_len <= len; offset += sizeof(block)) {
        const char *start = lines.data + offset;
        block matches = (block)((*(const block *)start == marker[0]) &
                                (*(const block *)(start + marker_len - 1) == marker[marker_len - 1]));
        if ((load_u64(&matches) | load_u64((const char *)&matches + sizeof(uint64_t))) &&
            memmem(start, MIN(len - offset, sizeof(block) + marker_len - 1), marker, marker_len))
            return true;
    }
    return false;
}

bool lines_match_majority(sumac_text lines, bool (*predicate)(sumac_text line))
{
    size_t line_count = 0, match_count = 0;
    for (sumac_text line; line_count < DETECTION_LINES && lines_pop_nonblank(&lines, &line); line_count++)
        match_count += predicate(line);
    return match_count > 0 && 2 * match_count >= line_count;
}

bool lines_match_first_or_majority(sumac_text lines, bool (*predicate)(sumac_text line))
{
    sumac_text rest = lines, first;
    return lines_pop_nonblank(&rest, &first) && (predicate(first) || lines_match_majority(lines, predicate));
}

void line_add_column(sumac_input_schema *schema, sumac_text name, sumac_arena *arena)
{
    ARENA_PUSH(arena, schema->columns, schema->column_count)->name = name;
}

void line_add_columns(sumac_input_schema *schema, const char *const *names, size_t count, sumac_arena *arena)
{
    for (size_t i = 0; i < count; i++)
        line_add_column(schema, arena_copy(arena, text_from_string(names[i])), arena);
}
