#include "worker/scan/csv/layout.h"

#include "common/io/lines.h"
#include "worker/scan/table_header.h"

/* The first non-empty rows of the sample, parsed with one dialect. */
typedef struct {
    sumac_table_sample rows;
    sumac_csv_dialect dialect;
    const char *starts[TABLE_SAMPLE_ROWS];
    sumac_csv_record records[TABLE_SAMPLE_ROWS];
} sample_table;

static void read_rows(sample_table *table, const sumac_sample *sample)
{
    const char *cursor = sample->lines.data, *end = cursor + sample->lines.len;
    bool follows_empty_row = false;
    size_t count = 0;
    while (cursor < end && count < TABLE_SAMPLE_ROWS) {
        sumac_csv_record record =
            csv_read_record(table->dialect, cursor, end, sample->is_complete, nullptr, 0);
        if (record.state == CSV_INCOMPLETE)
            break;
        bool is_empty = csv_is_empty_row(table->dialect, line_from_range(cursor, record.next));
        if (!is_empty) {
            table->starts[count] = cursor;
            table->records[count] = record;
            table->rows.rows[count++] = (sumac_table_row){record.field_count, follows_empty_row};
        }
        follows_empty_row = is_empty;
        cursor = record.next;
    }
    table->rows.row_count = count;
}

static void read_cells(const sumac_table_sample *rows, size_t row, sumac_text *cells)
{
    const sample_table *table = (const sample_table *)rows;
    csv_read_record(table->dialect, table->starts[row], table->records[row].next, true, cells,
                    TABLE_COMPARED_COLUMNS);
    for (size_t i = 0; i < MIN(rows->rows[row].width, TABLE_COMPARED_COLUMNS); i++)
        cells[i] = text_trim(csv_field_to_cell(table->dialect, cells[i], rows->scratch));
}

/* Scores are compared field by field, in this order. */
typedef struct {
    size_t split_row_count, uniform_row_count, width;
} dialect_score;

static dialect_score score_dialect(const sumac_table_sample *rows, size_t header_index)
{
    size_t width = rows->row_count ? rows->rows[header_index].width : 0;
    if (width < 2)
        return (dialect_score){};
    size_t unsplit_count = table_count_rows_with_width(rows, header_index, 0) +
                           table_count_rows_with_width(rows, header_index, 1);
    return (dialect_score){rows->row_count - header_index - unsplit_count,
                           table_count_rows_with_width(rows, header_index, width), width};
}

static bool is_better_score(dialect_score a, dialect_score b)
{
    if (a.split_row_count != b.split_row_count)
        return a.split_row_count > b.split_row_count;
    return a.uniform_row_count != b.uniform_row_count ? a.uniform_row_count > b.uniform_row_count
                                                      : a.width > b.width;
}

static size_t parse_with_delimiter(sample_table *table, const sumac_sample *sample, char delimiter)
{
    if (table->dialect.delimiter != delimiter) { /* else the rows are already parsed */
        table->dialect.delimiter = delimiter;
        read_rows(table, sample);
    }
    const sumac_input_options *options = table->rows.options;
    return options->no_header || options->name_count ? 0 : table_find_header(&table->rows);
}

/* Returns true if a single-column input has values such as 12,5, which semicolon CSV leaves unquoted. */
static bool has_unquoted_decimal_commas(const sample_table *table)
{
    size_t count = 0;
    for (size_t row = 1; row < table->rows.row_count; row++) {
        sumac_text line = line_from_range(table->starts[row], table->records[row].next);
        sumac_number number;
        if (line.data[0] == '"' || !memchr(line.data, ',', line.len))
            continue;
        if (number_parse(line, NUMBER_STYLE_COMMA, &number, table->rows.scratch) != NUMBER_OK)
            return false;
        count++;
    }
    return count > 0;
}

static char detect_delimiter(sample_table *table, const sumac_sample *sample)
{
    static const char candidates[] = {'\t', ';', ',',
                                      '|'}; /* ties go to the delimiter that is rarest in text */
    char best = 0;
    dialect_score best_score = {};
    for (size_t i = 0; i < countof(candidates); i++) {
        if (!memchr(sample->lines.data, candidates[i], sample->lines.len))
            continue;
        dialect_score score = score_dialect(&table->rows, parse_with_delimiter(table, sample, candidates[i]));
        if (is_better_score(score, best_score)) {
            best = candidates[i];
            best_score = score;
        }
    }
    if (best)
        return best;
    parse_with_delimiter(table, sample, ',');
    return has_unquoted_decimal_commas(table) ? ';' : ',';
}

/* Returns true if a space follows every delimiter of `row`, except possibly one that ends the row. */
static bool has_spaces_after_delimiters(const sample_table *table, size_t row)
{
    size_t delimiter_count = 0;
    bool is_quoted = false;
    sumac_text line = line_from_range(table->starts[row], table->records[row].next);
    for (size_t i = 0; i + 1 < line.len; i++) {
        is_quoted ^= table->dialect.has_quotes && line.data[i] == '"';
        if (is_quoted || line.data[i] != table->dialect.delimiter)
            continue;
        if (line.data[i + 1] != ' ')
            return false;
        delimiter_count++;
    }
    return delimiter_count > 0;
}

/* Returns the number of records from `cursor` on that are malformed in `dialect`. */
static size_t count_malformed_records(sumac_csv_dialect dialect, const char *cursor,
                                      const sumac_sample *sample)
{
    size_t count = 0;
    for (const char *end = sample->lines.data + sample->lines.len; cursor < end;) {
        sumac_csv_record record = csv_read_record(dialect, cursor, end, sample->is_complete, nullptr, 0);
        if (record.state == CSV_INCOMPLETE)
            break;
        count += record.state != CSV_COMPLETE;
        cursor = record.next;
    }
    return count;
}

/* Returns true if the sample has fewer quoting errors when a backslash escapes a quote. */
static bool needs_backslash_escapes(sumac_csv_dialect dialect, const sumac_sample *sample)
{
    const char *backslash =
        dialect.has_quotes ? memchr(sample->lines.data, '\\', sample->lines.len) : nullptr;
    if (!backslash ||
        !memmem(backslash, (size_t)(sample->lines.data + sample->lines.len - backslash), "\\\"", 2))
        return false;
    size_t standard_count = count_malformed_records(dialect, sample->lines.data, sample);
    dialect.has_backslash_escapes = true;
    return count_malformed_records(dialect, sample->lines.data, sample) < standard_count;
}

/* Detects the dialect's other properties, given its delimiter. Returns the new `header_index`. */
static size_t refine_dialect(sample_table *table, const sumac_sample *sample, size_t header_index)
{
    sumac_csv_dialect *dialect = &table->dialect;
    dialect->skips_spaces = table->rows.row_count && has_spaces_after_delimiters(table, header_index);
    dialect->has_backslash_escapes = needs_backslash_escapes(*dialect, sample);
    if (csv_is_standard_dialect(*dialect))
        return header_index;
    read_rows(table, sample);
    return parse_with_delimiter(table, sample, dialect->delimiter);
}

/* Returns true if `row` has `width` cells and a delimiter after the last. */
static bool ends_with_delimiter(const sample_table *table, size_t row, size_t width)
{
    sumac_text line = line_from_range(table->starts[row], table->records[row].next);
    while (line.len && line.data[line.len - 1] == ' ')
        line.len--;
    return table->rows.rows[row].width == width + 1 && line.data[line.len - 1] == table->dialect.delimiter;
}

/* Sets the column count, which excludes a trailing delimiter that only the header or only the rows have. */
static void count_columns(const sample_table *table, size_t header_index, sumac_csv_layout *layout)
{
    const sumac_table_sample *rows = &table->rows;
    size_t width = rows->options->name_count ? rows->options->name_count : rows->rows[header_index].width;
    size_t first_row = header_index + !rows->options->name_count, longer_row_count = 0;
    size_t row_count = rows->row_count - first_row;
    for (size_t row = first_row; row < rows->row_count; row++)
        longer_row_count += ends_with_delimiter(table, row, width);
    bool is_header_longer = !rows->options->no_header && width > 1 &&
                            ends_with_delimiter(table, header_index, width - 1) &&
                            2 * table_count_rows_with_width(rows, first_row, width - 1) > row_count;
    layout->column_count = width - is_header_longer;
    layout->has_trailing_delimiter = is_header_longer || 2 * longer_row_count > row_count;
}

sumac_csv_layout csv_detect_layout(const sumac_sample *sample, char delimiter, char line_end,
                                   const sumac_input_options *options, sumac_error *header_error)
{
    sumac_arena scratch = {};
    sample_table table = {
        .rows = {.read_cells = read_cells, .options = options, .scratch = &scratch},
        .dialect = {.line_end = line_end, .has_quotes = !options->no_quotes},
    };
    size_t header_index =
        parse_with_delimiter(&table, sample, delimiter ? delimiter : detect_delimiter(&table, sample));
    header_index = refine_dialect(&table, sample, header_index);
    const sumac_table_sample *rows = &table.rows;
    sumac_csv_layout layout = {.dialect = table.dialect,
                               .needs_more_input = !sample->is_complete && !rows->row_count};
    if (rows->row_count) {
        layout.start =
            line_strip_prefix(text_from_range(table.starts[header_index], table.records[header_index].next))
                .data;
        layout.first_record = table.records[header_index];
        layout.title_count = header_index;
        if (table_is_units_row(rows, header_index + 1))
            layout.units_end = table.records[header_index + 1].next;
        count_columns(&table, header_index, &layout);
        layout.is_header_ambiguous = !table_check_header(rows, header_index, header_error);
        layout.has_column_names = sample->may_be_lines && table_has_column_names(rows, header_index);
    }
    for (size_t row = header_index; row < rows->row_count; row++)
        layout.max_field_count = MAX(layout.max_field_count, rows->rows[row].width);
    arena_free(&scratch);
    return layout; // NOLINT(clang-analyzer-core.StackAddressEscape): `layout` points into `sample`
}
