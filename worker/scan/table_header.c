#include "worker/scan/table_header.h"

#include "common/base/utf8.h"
#include "common/value/digits.h"
#include "common/value/order.h"
#include "worker/scan/unit_label.h"

constexpr size_t MAX_TYPICAL_TITLES = 4;
constexpr size_t MAX_ACCOUNT_LINES = 40;
constexpr size_t COMPARED_ROWS = 8; /* rows after the header candidate that are compared */
constexpr size_t MAX_NAME_WORDS = 6;

typedef struct {
    sumac_text cells[TABLE_COMPARED_COLUMNS];
    size_t count;
} row_cells;

static row_cells read_row(const sumac_table_sample *table, size_t row)
{
    row_cells result;
    result.count = MIN(table->rows[row].width, TABLE_COMPARED_COLUMNS);
    table->read_cells(table, row, result.cells);
    return result;
}

size_t table_count_rows_with_width(const sumac_table_sample *table, size_t first_row, size_t width)
{
    size_t count = 0;
    for (size_t row = first_row; row < table->row_count; row++)
        count += table->rows[row].width == width;
    return count;
}

/* Returns the most frequent width above 1, or 1 if there is none. Ties go to the later row. */
static size_t find_modal_width(const sumac_table_sample *table)
{
    size_t modal_width = 1, max_count = 0;
    for (size_t row = table->row_count; row-- > 0 && 2 * max_count <= table->row_count;) {
        size_t width = table->rows[row].width,
               count = width > 1 ? table_count_rows_with_width(table, 0, width) : 0;
        if (count > max_count) {
            modal_width = width;
            max_count = count;
        }
    }
    return modal_width;
}

/* The contents of a column are the union of these bits over its cells. */
typedef enum : uint8_t {
    CONTENT_EMPTY = 0,
    CONTENT_NUMBER = 1 << 0,
    CONTENT_TIME = 1 << 1,
    CONTENT_DIGITS = 1 << 2, /* other digits and symbols, such as an amount, an address or a time of day */
    CONTENT_TEXT = 1 << 3,
} content_type;

static bool has_digit(sumac_text cell)
{
    for (size_t i = 0; i < cell.len; i++)
        if (is_digit(cell.data[i]))
            return true;
    return false;
}

static bool has_letter(sumac_text cell)
{
    for (size_t i = 0, len; i < cell.len; i += len) {
        int32_t code_point = utf8_decode(text_skip(cell, i), &len);
        utf8proc_category_t category = utf8proc_category(code_point);
        if (code_point < 0 || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO))
            return true;
    }
    return false;
}

static content_type classify_cell(const sumac_table_sample *table, sumac_text cell)
{
    if (!cell.len || cell_is_null_token(cell))
        return CONTENT_EMPTY;
    if (!has_digit(cell))
        return CONTENT_TEXT;
    sumac_number number;
    if (number_parse(cell, NUMBER_STYLE_UNKNOWN, &number, table->scratch) != NUMBER_INVALID)
        return CONTENT_NUMBER;
    sumac_time time;
    if (time_parse(cell, &table->options->time_rules, &time) != TIME_INVALID)
        return CONTENT_TIME;
    return has_letter(cell) ? CONTENT_TEXT : CONTENT_DIGITS;
}

/* Returns the year that `cell` holds, or 0. */
static int parse_year(sumac_text cell)
{
    int year = 0;
    for (size_t i = 0; cell.len == 4 && i < cell.len && is_digit(cell.data[i]); i++)
        year = 10 * year + cell.data[i] - '0';
    return year >= 1800 && year <= 2200 ? year : 0;
}

/* Returns true if the cells of `row` that are not text are two or more ascending years. */
static bool has_ascending_years(const sumac_table_sample *table, const row_cells *row)
{
    size_t year_count = 0;
    for (int i = 0, previous = 0; i < (int)row->count; i++) {
        content_type type = classify_cell(table, row->cells[i]);
        if (type == CONTENT_EMPTY || type == CONTENT_TEXT)
            continue;
        int year = parse_year(row->cells[i]);
        if (year <= previous)
            return false;
        previous = year;
        year_count++;
    }
    return year_count >= 2;
}

static bool is_named_by_query(const sumac_table_sample *table, size_t row)
{
    row_cells cells = read_row(table, row);
    for (size_t i = 0; i < cells.count; i++)
        for (size_t name_index = 0; name_index < table->options->query_name_count; name_index++)
            if (cells.cells[i].len &&
                is_loose_name_match(cells.cells[i], table->options->query_names[name_index]))
                return true;
    return false;
}

typedef enum : uint8_t { HEADER_UNLIKELY, HEADER_POSSIBLE, HEADER_LIKELY } header_class;

/*
 * Classifies `row` by comparing its cell types with those of the rows in [first_row, end_row). A header
 * differs from the columns that are not text; text columns are inconclusive.
 */
static header_class compare_row(const sumac_table_sample *table, size_t row, size_t first_row, size_t end_row)
{
    uint8_t contents[TABLE_COMPARED_COLUMNS] = {};
    for (size_t next = first_row; next < MIN(end_row, first_row + COMPARED_ROWS); next++) {
        row_cells cells = read_row(table, next);
        for (size_t i = 0; i < cells.count; i++)
            if (!(contents[i] & CONTENT_TEXT))
                contents[i] |= classify_cell(table, cells.cells[i]);
    }
    header_class result = HEADER_POSSIBLE;
    row_cells cells = read_row(table, row);
    for (size_t i = 0; i < cells.count; i++) {
        content_type type = contents[i] & CONTENT_TEXT ? CONTENT_EMPTY : classify_cell(table, cells.cells[i]);
        if (type == CONTENT_EMPTY || (!contents[i] && type != CONTENT_NUMBER))
            continue;
        if (contents[i] && !(contents[i] & type))
            return HEADER_LIKELY;
        result = HEADER_UNLIKELY;
    }
    return result == HEADER_UNLIKELY && has_ascending_years(table, &cells) ? HEADER_LIKELY : result;
}

static header_class classify_row(const sumac_table_sample *table, size_t row)
{
    return compare_row(table, row, row + 1, table->row_count);
}

/*
 * Returns the minimum header_class that a later row must have for `row` to count as a title. A result above
 * HEADER_LIKELY means that `row` is never a title.
 */
static int get_title_threshold(const sumac_table_sample *table, size_t row, size_t width)
{
    row_cells cells = read_row(table, row);
    size_t nonempty_count = 0, compared_count = MIN(width, TABLE_COMPARED_COLUMNS);
    for (size_t i = 0; i < cells.count; i++)
        nonempty_count += cells.cells[i].len > 0;
    if (table->rows[row].width < width)
        return cells.count && 2 * nonempty_count <= compared_count ? HEADER_POSSIBLE : HEADER_LIKELY;
    if (2 * nonempty_count < compared_count)
        return HEADER_POSSIBLE;
    return 2 * nonempty_count == compared_count && cells.cells[0].len ? HEADER_LIKELY : HEADER_LIKELY + 1;
}

/* Returns the index of the first row after the titles, which are narrow or mostly empty rows. */
static size_t skip_titles(const sumac_table_sample *table)
{
    size_t width = find_modal_width(table), header_index = 0;
    int threshold = HEADER_POSSIBLE;
    for (; width > 1 && header_index < table->row_count; header_index++) {
        int row_threshold = get_title_threshold(table, header_index, width);
        if (row_threshold > HEADER_LIKELY)
            break;
        threshold = MAX(threshold, row_threshold);
    }
    if (header_index == 0 || header_index == table->row_count)
        return 0;
    size_t rows_below = table->row_count - header_index - 1,
           uniform_row_count = table_count_rows_with_width(table, header_index + 1, width);
    bool follows_empty_row = table->rows[header_index].follows_empty_row;
    if (!uniform_row_count && !(rows_below ? table->options->is_ragged : follows_empty_row))
        return 0;
    /* Both cases could also be a single column in which some cells contain the delimiter. */
    if ((rows_below && 2 * uniform_row_count <= rows_below) ||
        (header_index > MAX_TYPICAL_TITLES && !follows_empty_row))
        threshold = HEADER_LIKELY;
    header_class actual = classify_row(table, header_index);
    if (actual == HEADER_UNLIKELY && is_named_by_query(table, header_index) && !is_named_by_query(table, 0))
        return header_index;
    return (int)actual >= threshold ? header_index : 0;
}

static size_t count_cells_of_type(const sumac_table_sample *table, size_t row, unsigned types)
{
    row_cells cells = read_row(table, row);
    size_t count = 0;
    for (size_t i = 0; i < cells.count; i++)
        count += (classify_cell(table, cells.cells[i]) & types) != 0;
    return count;
}

static bool starts_with_label(const sumac_table_sample *table, size_t row)
{
    row_cells cells = read_row(table, row);
    return cells.count && cells.cells[0].len && cells.cells[0].data[cells.cells[0].len - 1] == ':';
}

/* Returns true if the rows in [first_row, candidate) are account lines above the header `candidate`. */
static bool are_account_lines(const sumac_table_sample *table, size_t first_row, size_t candidate)
{
    size_t width = table->rows[candidate].width, rows_below = table->row_count - candidate - 1;
    size_t uniform_row_count = table_count_rows_with_width(table, candidate + 1, width) +
                               table_count_rows_with_width(table, candidate + 1, width + 1);
    if (width < 2 || 2 * uniform_row_count < rows_below)
        return false;
    header_class candidate_class = classify_row(table, candidate);
    if (candidate_class == HEADER_UNLIKELY)
        return false;
    if (starts_with_label(table, first_row) && !starts_with_label(table, candidate))
        return true;

    size_t first_width = table->rows[first_row].width, own_row_count = 0;
    while (first_row + own_row_count + 1 < candidate &&
           table->rows[first_row + own_row_count + 1].width == first_width)
        own_row_count++;
    bool has_same_width = first_width == width;
    if (own_row_count >= (has_same_width ? 1 : 2) &&
        compare_row(table, first_row, first_row + 1, first_row + 1 + own_row_count) == HEADER_LIKELY)
        return false;
    if (is_named_by_query(table, first_row) != is_named_by_query(table, candidate))
        return is_named_by_query(table, candidate) && (!has_same_width || candidate_class == HEADER_LIKELY);
    if (!has_same_width)
        return rows_below > 0;
    /* If `first_row` could name every column, `candidate` may be a row with text in a number column. */
    size_t compared_count = MIN(width, TABLE_COMPARED_COLUMNS);
    return candidate_class == HEADER_LIKELY &&
           (count_cells_of_type(table, first_row, CONTENT_TEXT) < compared_count ||
            (count_cells_of_type(table, candidate, CONTENT_TEXT) == compared_count &&
             count_cells_of_type(table, candidate + 1, CONTENT_NUMBER | CONTENT_TIME | CONTENT_DIGITS) >= 2));
}

size_t table_find_header(const sumac_table_sample *table)
{
    size_t header_index = skip_titles(table);
    for (size_t row = header_index + 1; row < MIN(table->row_count, MAX_ACCOUNT_LINES); row++)
        if (table->rows[row].follows_empty_row && are_account_lines(table, header_index, row))
            header_index = row;
    return header_index;
}

bool table_check_header(const sumac_table_sample *table, size_t row, sumac_error *err)
{
    return table->options->has_header || classify_row(table, row) != HEADER_UNLIKELY ||
           is_named_by_query(table, row) ||
           sumac_fail(err, SUMAC_EDATA,
                      "Use --header if it names the columns, or --no-header or --names if it is data.",
                      "the first row has the types of the rows below it, so it may be a header or data");
}

/* Returns true for the row of dashes that sqlcmd writes below its header. */
static bool is_underline(const row_cells *row)
{
    size_t dash_count = 0;
    for (const sumac_text *cell = row->cells; cell < row->cells + row->count; dash_count += cell++->len)
        if (!cell->len || cell->data[0] != '-' || memcmp(cell->data, cell->data + 1, cell->len - 1) != 0)
            return false;
    return dash_count > row->count;
}

bool table_is_units_row(const sumac_table_sample *table, size_t row)
{
    if (table->options->has_header || row + 1 >= table->row_count || table->rows[row].width < 2 ||
        table->rows[row].width != table->rows[row - 1].width)
        return false;
    row_cells units = read_row(table, row);
    if (is_underline(&units))
        return true;
    for (size_t i = 0; i < units.count; i++)
        if (units.cells[i].len && !cell_is_unit_label(units.cells[i]))
            return false;
    uint8_t contents[TABLE_COMPARED_COLUMNS] = {};
    for (size_t next = row + 1; next < table->row_count; next++) {
        row_cells cells = read_row(table, next);
        uint8_t row_contents = 0;
        for (size_t i = 0; i < cells.count; i++) {
            content_type type = classify_cell(table, cells.cells[i]);
            contents[i] |= type;
            row_contents |= type;
        }
        if (!row_contents) /* rows without values are data in this table */
            return false;
    }
    bool has_label = false;
    for (size_t i = 0; i < units.count; i++) {
        bool has_numbers = contents[i] && !(contents[i] & CONTENT_TEXT);
        if (units.cells[i].len && !text_equal(units.cells[i], TEXT("-")) && !has_numbers)
            return false;
        has_label |= units.cells[i].len && has_numbers;
    }
    return has_label && table->rows[row].width <= TABLE_COMPARED_COLUMNS;
}

/* Returns true if `cell` contains a time of day such as 9:30, as a log line does. */
static bool contains_time_of_day(sumac_text cell)
{
    for (size_t i = 1; i + 2 < cell.len; i++)
        if (cell.data[i] == ':' && is_digit(cell.data[i - 1]) && is_digit(cell.data[i + 1]) &&
            is_digit(cell.data[i + 2]))
            return true;
    return false;
}

/* Returns true if `cell` is a short phrase without the punctuation of a sentence or a log message. */
static bool is_column_name(sumac_text cell, size_t max_word_count)
{
    size_t word_count = 1;
    for (size_t i = 0; i < cell.len; i++) {
        word_count += cell.data[i] == ' ' && cell.data[i - 1] != ' ';
        if (cell.data[i] == '=' || (cell.data[i] == ':' && i + 1 < cell.len && cell.data[i + 1] == ' '))
            return false;
    }
    /* A short last word with a period is an abbreviation, as in "Order no.". */
    bool is_sentence = word_count > 1 && cell.len > 5 && cell.data[cell.len - 1] == '.' &&
                       (word_count > 2 || !memchr(cell.data + cell.len - 5, ' ', 5));
    return !cell.len || (word_count <= max_word_count && !is_sentence && !strchr("[{</", cell.data[0]));
}

/* A list of words has no types to compare, so its first line must be an identifier that does not recur. */
static bool is_single_column_name(const sumac_table_sample *table, size_t row, sumac_text cell)
{
    for (size_t next = row + 1; next < table->row_count; next++)
        if (table->rows[next].width == 1 && text_equal(read_row(table, next).cells[0], cell))
            return false;
    return is_column_name(cell, 1) && has_letter(cell) && !has_digit(cell) &&
           !memchr(cell.data, '.', cell.len);
}

static sumac_text get_first_word(sumac_text cell)
{
    const char *space = memchr(cell.data, ' ', cell.len);
    return space ? text_from_range(cell.data, space) : cell;
}

/* Returns true if `row` has a log level, or if a different row starts with the same word. */
static bool resembles_log_line(const sumac_table_sample *table, size_t row, const row_cells *cells)
{
    static const char *const levels[] = {"TRACE", "DEBUG",   "INFO",  "NOTICE",
                                         "WARN",  "WARNING", "ERROR", "FATAL"};
    for (size_t i = 0; i < MIN(cells->count, 3); i++)
        for (size_t level = 0; level < countof(levels); level++)
            if (text_equal(get_first_word(cells->cells[i]), text_from_string(levels[level])))
                return true;
    sumac_text word = get_first_word(cells->cells[0]);
    for (size_t next = row + 1; word.len && next < MIN(table->row_count, row + 1 + COMPARED_ROWS); next++) {
        row_cells other = read_row(table, next);
        if (other.count && text_equal(get_first_word(other.cells[0]), word) &&
            (!text_equal(other.cells[0], cells->cells[0]) ||
             !text_equal(other.cells[other.count - 1], cells->cells[cells->count - 1])))
            return true;
    }
    return false;
}

bool table_has_column_names(const sumac_table_sample *table, size_t row)
{
    if (is_named_by_query(table, row))
        return true;
    row_cells cells = read_row(table, row);
    header_class row_class = classify_row(table, row);
    if (!cells.count || row_class == HEADER_UNLIKELY ||
        (row_class == HEADER_POSSIBLE && resembles_log_line(table, row, &cells)))
        return false;
    size_t name_count = 0;
    for (size_t i = 0; i < cells.count; i++) {
        content_type type = classify_cell(table, cells.cells[i]);
        if (contains_time_of_day(cells.cells[i]) && (type == CONTENT_TEXT || i == 0))
            return false;
        name_count += is_column_name(cells.cells[i], MAX_NAME_WORDS) &&
                      (type == CONTENT_TEXT || type == CONTENT_EMPTY || row_class == HEADER_LIKELY);
    }
    if (cells.count == 1)
        return row_class == HEADER_LIKELY ? name_count : is_single_column_name(table, row, cells.cells[0]);
    size_t row_count = table->row_count - row;
    bool is_uniform = table_count_rows_with_width(table, row, table->rows[row].width) == row_count;
    if (is_uniform && (row_class == HEADER_LIKELY || (cells.count > 3 && 2 * name_count > cells.count)))
        return name_count > 0;
    return name_count == cells.count && 2 * table_count_rows_with_width(table, row, 1) <= row_count;
}
