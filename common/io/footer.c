#include "common/io/footer.h"

#include "common/base/memory.h"
#include "common/io/csv.h"
#include "common/io/lines.h"
#include "common/io/splitter.h"
#include "common/io/stream.h"
#include "common/io/total_row.h"
#include "common/value/digits.h"

constexpr size_t LABEL_SEARCH_COLUMNS = 8;
constexpr size_t STEP_BYTES = 256 * KIB;

struct sumac_footer_check {
    const sumac_input_schema *schema;
    const sumac_input_options *options;
    sumac_text candidate;
    sumac_footer_source source;
    sumac_total_row *total; /* NULL if the candidate has no row of totals */
    sumac_stream *stream;
    sumac_buffer bytes;
    uint64_t offset; /* the input offset of `bytes` */
    sumac_text *cells;
    sumac_arena scratch;
};

static bool is_empty_line(const sumac_input_schema *schema, sumac_text line)
{
    char delimiter = format_is_delimited(schema->format) ? schema->delimiter : ' ';
    return csv_is_empty_row((sumac_csv_dialect){.delimiter = delimiter}, line);
}

/* Removes lines from the end of `*lines` through the last non-empty one. Returns false if there is none. */
static bool pop_last_line(const sumac_input_schema *schema, sumac_text *lines, sumac_text *line)
{
    for (sumac_text rest = *lines; rest.len;) {
        const char *next = rest.data + rest.len;
        rest = lines_get_complete_prefix((sumac_text){rest.data, rest.len - 1}, schema->line_end);
        *line = line_from_range(rest.data + rest.len, next);
        if (!is_empty_line(schema, *line)) {
            *lines = rest;
            return true;
        }
    }
    return false;
}

/* Returns true for the last line of psql or sqlcmd, such as (3 rows) or (1 row affected). */
static bool is_row_count(sumac_text line)
{
    static const char *const suffixes[] = {" row)", " rows)", " row affected)", " rows affected)"};
    size_t len = 1;
    while (len < line.len && is_digit(line.data[len]))
        len++;
    for (size_t i = 0; line.data[0] == '(' && len > 1 && i < countof(suffixes); i++)
        if (text_equal(text_skip(line, len), text_from_string(suffixes[i])))
            return true;
    return false;
}

/* Parses a record into at most `capacity` cells. The result's `field_count` is their number. */
static sumac_csv_record read_cells(const sumac_input_schema *schema, sumac_text lines, bool is_last,
                                   sumac_text *cells, size_t capacity, sumac_arena *arena)
{
    sumac_csv_dialect dialect = csv_dialect_from_schema(schema);
    sumac_csv_record record =
        csv_read_record(dialect, lines.data, lines.data + lines.len, is_last, cells, capacity);
    record.field_count = MIN(record.field_count, capacity);
    for (size_t i = 0; i < record.field_count; i++)
        cells[i] = csv_field_to_cell(dialect, cells[i], arena);
    return record;
}

/* Returns true if the line at the start of `lines` is a whole record that is labelled as a total. */
static bool is_labelled_total(const sumac_input_schema *schema, sumac_text lines)
{
    lines = text_from_range(lines.data, line_find_next(lines.data, schema->line_end));
    /* The line may end a quoted field that began earlier. */
    if (schema->has_quotes && count_line_ends(lines.data, lines.data + lines.len, '"') % 2)
        return false;
    sumac_arena scratch = {};
    sumac_text cells[LABEL_SEARCH_COLUMNS];
    size_t count = read_cells(schema, lines, true, cells, countof(cells), &scratch).field_count;
    bool is_labelled = total_row_find_label(cells, count) != nullptr;
    arena_free(&scratch);
    return is_labelled;
}

size_t footer_find_start(const sumac_input_schema *schema, const sumac_input_options *options,
                         sumac_text lines)
{
    sumac_text rest = lines, line;
    if (options->has_footer_line_count) {
        for (uint64_t i = 0; i < options->footer_line_count && pop_last_line(schema, &rest, &line);)
            i++;
        return rest.len;
    }
    if (!format_is_delimited(schema->format) || !pop_last_line(schema, &rest, &line))
        return lines.len;
    for (int i = 0; i < 2 && (is_row_count(line) || text_equal(line, TEXT("```"))); i++) {
        lines = rest;
        if (!pop_last_line(schema, &rest, &line))
            return lines.len;
    }
    return is_labelled_total(schema, line) ? rest.len : lines.len;
}

sumac_footer_check *footer_check_new(const sumac_input_schema *schema, const sumac_input_options *options,
                                     sumac_text candidate, sumac_footer_source source)
{
    sumac_footer_check *check = MEM_NEW(sumac_footer_check);
    *check =
        (sumac_footer_check){.schema = schema, .options = options, .candidate = candidate, .source = source};
    if (options->has_footer_line_count || !is_labelled_total(schema, candidate))
        return check;
    size_t capacity = MAX(schema->column_count, LABEL_SEARCH_COLUMNS);
    check->cells = MEM_ARRAY(sumac_text, capacity);
    size_t count = read_cells(schema, candidate, true, check->cells, capacity, &check->scratch).field_count;
    check->total = total_row_new(check->cells, count, schema);
    check->stream = stream_from_source(source.source, source.is_decoded ? nullptr : options->encoding,
                                       options->sheet_name);
    return check;
}

void footer_check_destroy(sumac_footer_check **check)
{
    if (!*check)
        return;
    total_row_destroy(&(*check)->total);
    stream_close(&(*check)->stream);
    buffer_free(&(*check)->bytes);
    arena_free(&(*check)->scratch);
    free((*check)->cells);
    free(*check);
    *check = nullptr;
}

/* Adds the complete records of the buffer to the sums, and removes them from it. */
static void add_buffered_rows(sumac_footer_check *check, bool is_last)
{
    const sumac_input_schema *schema = check->schema;
    sumac_buffer *bytes = &check->bytes;
    sumac_text lines = lines_get_complete_prefix(buffer_get_text(bytes), schema->line_end);
    text_advance(&lines, MIN(lines.len, schema->data_offset - MIN(schema->data_offset, check->offset)));
    while (lines.len) {
        sumac_csv_record record = read_cells(schema, lines, is_last || lines.len >= RECORD_MAX_BYTES,
                                             check->cells, schema->column_count, &check->scratch);
        if (record.state == CSV_INCOMPLETE)
            break;
        uint64_t row_offset = check->offset + (size_t)(lines.data - bytes->data);
        sumac_text text = line_strip_prefix(line_from_range(lines.data, record.next));
        if (record.field_count > 1 && !is_empty_line(schema, text) && !text_equal(text, schema->format_state))
            total_row_add_row(check->total, check->cells, record.field_count,
                              row_offset < INPUT_SAMPLE_BYTES);
        text_advance(&lines, (size_t)(record.next - lines.data));
    }
    arena_reset(&check->scratch);
    size_t consumed_len = (size_t)(lines.data - bytes->data);
    consumed_len += text_count_leading_nuls(text_skip(buffer_get_text(bytes), consumed_len));
    memmove(bytes->data, bytes->data + consumed_len, bytes->len - consumed_len);
    bytes->len -= consumed_len;
    check->offset += consumed_len;
}

[[nodiscard]] static bool sum_next_rows(sumac_footer_check *check, bool *is_end, sumac_error *err)
{
    sumac_buffer *bytes = &check->bytes;
    size_t len = MAX(STEP_BYTES, bytes->len), bytes_read;
    if (!stream_read(check->stream, buffer_reserve(bytes, len), len, &bytes_read, err))
        return false;
    bytes->len += bytes_read;
    *is_end = bytes_read < len;
    if (*is_end && check->source.is_complete)
        buffer_append_byte(bytes, check->schema->line_end);
    memset(bytes->data + bytes->len, 0, SUMAC_PADDING);
    add_buffered_rows(check, *is_end);
    if (*is_end && !check->source.is_complete) /* the last row is not among those that were added */
        total_row_add_row(check->total, nullptr, 0, false);
    return true;
}

static uint64_t count_nonempty_lines(const sumac_input_schema *schema, sumac_text lines)
{
    uint64_t count = 0;
    for (sumac_text line; pop_last_line(schema, &lines, &line);)
        count++;
    return count;
}

bool footer_check_advance(sumac_footer_check *check, sumac_footer *footer, sumac_error *err)
{
    *footer = (sumac_footer){.is_done = true};
    if (check->total && !sum_next_rows(check, &footer->is_done, err))
        return false;
    sumac_text skipped = check->candidate;
    bool is_data = check->total && total_row_is_data(check->total);
    if (is_data) {
        footer->is_done = true;
        footer->data_len = (size_t)(line_find_next(skipped.data, check->schema->line_end) - skipped.data);
    }
    footer->line_count = count_nonempty_lines(check->schema, text_skip(skipped, footer->data_len));
    if (!check->total || is_data || !footer->is_done)
        return true;
    if (!check->source.is_complete)
        return total_row_fail(check->total, "a long pipe cannot be read again to verify its sums",
                              footer->line_count, err);
    return total_row_is_sum(check->total) ||
           total_row_fail(check->total, "none of its figures is the sum of its column", footer->line_count,
                          err);
}
