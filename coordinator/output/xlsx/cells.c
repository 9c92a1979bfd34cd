#include "coordinator/output/xlsx/cells.h"

#include "common/base/utf8.h"
#include "common/batch/escape.h"
#include "common/value/digits.h"
#include "coordinator/output/xml.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

constexpr size_t EXCEL_MAX_CELL_UNITS = 32767; /* UTF-16 code units */
constexpr size_t EXCEL_DIGITS = 15;
constexpr int64_t EXCEL_UNIX_EPOCH_DAY = 25569;
constexpr size_t DOUBLE_MAX_DIGITS = 17;
constexpr size_t MAX_SIGNIFICANT_DECIMALS = 6;

static void append_integer(sumac_buffer *out, size_t value)
{
    buffer_set_end(out,
                   number_put(buffer_reserve(out, NUMBER_PUT_BYTES), number_make_narrow((int64_t)value, 0)));
}

void xlsx_append_cell_name(sumac_buffer *out, size_t column_index, size_t row_number)
{
    if (column_index >= 26 + 26 * 26)
        buffer_append_byte(out, (char)('A' + (column_index / 26 - 1) / 26 - 1));
    if (column_index >= 26)
        buffer_append_byte(out, (char)('A' + (column_index / 26 - 1) % 26));
    buffer_append_byte(out, (char)('A' + column_index % 26));
    append_integer(out, row_number);
}

/* Appends the start tag of the current cell, without its closing bracket. */
static void open_cell(sumac_xlsx_encoder *encoder, sumac_xlsx_format format)
{
    sumac_buffer *out = encoder->out;
    buffer_append_text(out, TEXT("<c r=\""));
    xlsx_append_cell_name(out, encoder->column_index, encoder->row_number);
    unsigned style_index = xlsx_intern_style(&encoder->styles, format, encoder->is_bold);
    if (style_index) {
        buffer_append_text(out, TEXT("\" s=\""));
        append_integer(out, style_index);
    }
    buffer_append_byte(out, '"');
}

static void append_numeric_cell(sumac_xlsx_encoder *encoder, sumac_text value, sumac_xlsx_format format)
{
    open_cell(encoder, format);
    buffer_append_text(encoder->out, TEXT("><v>"));
    buffer_append_text(encoder->out, value);
    buffer_append_text(encoder->out, TEXT("</v></c>"));
}

static bool is_excel_escape(const char *cursor, const char *end)
{
    return end - cursor >= 7 && cursor[0] == '_' && cursor[1] == 'x' &&
           parse_hex_digits(cursor + 2, end, 4) >= 0 && cursor[6] == '_';
}

/* Sets `out` to `text` with control characters escaped, except tabs and line feeds. */
static void escape_cell_controls(sumac_buffer *out, sumac_text text)
{
    const char *run_start = text.data, *end = text.data + text.len;
    out->len = 0;
    for (const char *cursor = run_start; cursor < end; cursor++) {
        if (*cursor == '\n' || *cursor == '\t') {
            escape_controls(out, text_from_range(run_start, cursor));
            buffer_append_byte(out, *cursor);
            run_start = cursor + 1;
        }
    }
    escape_controls(out, text_from_range(run_start, end));
}

/* Appends a t element. Escapes the underscore in sequences such as _x0041_, which Excel would decode as A. */
static void append_text_element(sumac_buffer *out, sumac_text text)
{
    const char *run_start = text.data, *end = text.data + text.len;
    bool has_outer_space = text.len && ((uint8_t)text.data[0] <= ' ' || (uint8_t)end[-1] <= ' ');
    buffer_append_text(out, has_outer_space ? TEXT("<t xml:space=\"preserve\">") : TEXT("<t>"));
    for (const char *cursor = run_start; cursor < end; cursor++) {
        if (is_excel_escape(cursor, end)) {
            xml_append_text(out, text_from_range(run_start, cursor));
            buffer_append_text(out, TEXT("_x005F"));
            run_start = cursor;
        }
    }
    xml_append_text(out, text_from_range(run_start, end));
    buffer_append_text(out, TEXT("</t>"));
}

static size_t count_utf16_units(sumac_text utf8)
{
    size_t count = 0;
    for (size_t i = 0; i < utf8.len; i++)
        count += (size_t)!utf8_is_continuation(utf8.data[i]) + ((uint8_t)utf8.data[i] >= 0xf0);
    return count;
}

static size_t intern_string(sumac_xlsx_encoder *encoder, sumac_text text)
{
    size_t count = encoder->string_indexes.count;
    size_t index = hash_map_insert(&encoder->string_indexes, &encoder->arena, text, count);
    if (index == count) {
        buffer_append_text(&encoder->shared_strings, TEXT("<si>"));
        append_text_element(&encoder->shared_strings, text);
        buffer_append_text(&encoder->shared_strings, TEXT("</si>"));
    }
    return index;
}

static sumac_xlsx_format select_text_format(const sumac_column_format *format, sumac_text text)
{
    if (format->has_numbers && !format->has_text) /* a header or a label, aligned with the numbers */
        return XLSX_RIGHT_ALIGNED_TEXT;
    /* The text format prevents Excel from parsing the cell as a formula when it is edited. */
    return text.len && strchr("=+-@", text.data[0]) ? XLSX_TEXT : XLSX_GENERAL;
}

[[nodiscard]] static bool encode_text(sumac_xlsx_encoder *encoder, sumac_text cell, sumac_error *err)
{
    escape_cell_controls(&encoder->text, cell);
    sumac_text text = buffer_get_text(&encoder->text);
    if (text.len > EXCEL_MAX_CELL_UNITS && count_utf16_units(text) > EXCEL_MAX_CELL_UNITS)
        return sumac_fail(
            err, SUMAC_ELIMIT, "Shorten it with substr(), or write the result as CSV.",
            "row %zu of column \"%.*s\" is longer than the 32,767 characters (UTF-16 code units) "
            "of an Excel cell",
            encoder->row_number, TEXT_ARG(encoder->result->visible_fields[encoder->column_index].name));
    open_cell(encoder, select_text_format(&encoder->formats[encoder->column_index], text));
    if (encoder->shares_strings) {
        buffer_printf(encoder->out, " t=\"s\"><v>%zu</v></c>", intern_string(encoder, text));
    } else {
        buffer_append_text(encoder->out, TEXT(" t=\"inlineStr\"><is>"));
        append_text_element(encoder->out, text);
        buffer_append_text(encoder->out, TEXT("</is></c>"));
    }
    return true;
}

/*
 * Copies up to `capacity` significant digits of `number` to `digits`. Returns the total number of significant
 * digits, excluding trailing zeros.
 */
static size_t copy_significant_digits(const char *number, char *digits, size_t capacity)
{
    size_t digit_count = 0, count = 0;
    for (; *number && *number != 'e' && *number != 'E'; number++) {
        if (!isdigit((uint8_t)*number) || (*number == '0' && !digit_count))
            continue;
        if (digit_count < capacity)
            digits[digit_count] = *number;
        digit_count++;
        count = *number == '0' ? count : digit_count;
    }
    return count;
}

/*
 * Returns true if `cell` can be written as a numeric cell. Excel displays 15 digits, so keys are limited to
 * 15 to remain distinguishable. Any other exact number must be unchanged by the conversion to a double, and
 * may have a 17th digit only after MAX_SIGNIFICANT_DECIMALS.
 */
static bool can_store_as_double(sumac_xlsx_encoder *encoder, sumac_display_cell cell)
{
    if (cell.text.len <= EXCEL_DIGITS && !has_exponent(cell.text))
        return true;
    char digits[DOUBLE_MAX_DIGITS], round_trip_digits[sizeof digits], printed[32];
    double value = display_cell_to_double(cell, &encoder->scratch);
    size_t count = copy_significant_digits(encoder->scratch.data, digits, sizeof digits);
    if (count <= EXCEL_DIGITS || encoder->formats[encoder->column_index].is_inexact)
        return !count || isnormal(value);
    size_t max_count =
        count_decimals(cell.text) > MAX_SIGNIFICANT_DECIMALS ? sizeof digits : sizeof digits - 1;
    if (count > max_count || encoder->result->visible_fields[encoder->column_index].role == ROLE_KEY)
        return false;
    snprintf(printed, sizeof printed, "%.*e", (int)count - 1, value);
    return copy_significant_digits(printed, round_trip_digits, sizeof round_trip_digits) == count &&
           memcmp(digits, round_trip_digits, count) == 0;
}

/* The numbers of a measure have the same decimals, so that their points line up. Others are as written. */
static sumac_xlsx_format select_number_format(const sumac_column_format *format, sumac_text number)
{
    size_t decimals = format->is_grouped ? format->decimals : count_decimals(number);
    if (decimals > XLSX_MAX_DECIMALS || has_exponent(number))
        return XLSX_GENERAL;
    return (sumac_xlsx_format)((format->is_grouped ? XLSX_GROUPED : XLSX_FIXED) + decimals);
}

/*
 * Appends a timestamp as local time, because Excel has no time zones. Returns false and appends nothing for
 * years outside 1901 to 9999 and for sub-millisecond precision.
 */
static bool try_encode_time(sumac_xlsx_encoder *encoder, sumac_display_cell cell)
{
    const sumac_time_rules rules = {.zone = *encoder->result->schema.zone};
    sumac_time time;
    if (time_parse(cell.text, &rules, &time) != TIME_OK)
        return false;
    sumac_civil_time civil = time_to_civil(time, &rules.zone);
    if (civil.year <= 1900 || civil.year > 9999 || civil.microsecond % 1000)
        return false;
    int64_t serial_microseconds = time + civil.offset * TIME_SECOND + EXCEL_UNIX_EPOCH_DAY * TIME_DAY;
    encoder->scratch.len = 0;
    number_format(number_from_double((double)serial_microseconds / TIME_DAY, &encoder->arena),
                  &encoder->scratch);
    append_numeric_cell(encoder, buffer_get_text(&encoder->scratch),
                        cell.kind == DISPLAY_DATE ? XLSX_DATE
                        : civil.microsecond       ? XLSX_TIME_MS
                                                  : XLSX_TIME);
    return true;
}

[[nodiscard]] static bool encode_cell(sumac_xlsx_encoder *encoder, sumac_display_cell cell, sumac_error *err)
{
    switch (cell.kind) {
    case DISPLAY_NULL:
        return encoder->result->visible_fields[encoder->column_index].role != ROLE_KEY ||
               encode_text(encoder, TEXT("(null)"), err);
    case DISPLAY_NUMBER:
        if (!can_store_as_double(encoder, cell))
            return encode_text(encoder, cell.text, err);
        append_numeric_cell(encoder, cell.text,
                            select_number_format(&encoder->formats[encoder->column_index], cell.text));
        return true;
    case DISPLAY_DATE:
    case DISPLAY_TIME:
        return try_encode_time(encoder, cell) || encode_text(encoder, cell.text, err);
    case DISPLAY_BOOL:
        open_cell(encoder, XLSX_GENERAL);
        buffer_printf(encoder->out, " t=\"b\"><v>%d</v></c>", text_equal(cell.text, TEXT("true")));
        return true;
    default:
        return encode_text(encoder, cell.text, err);
    }
}

bool xlsx_encode_row(sumac_xlsx_encoder *encoder, const sumac_display_cell *cells, size_t outline_level,
                     bool is_bold, sumac_error *err)
{
    buffer_append_text(encoder->out, TEXT("<row r=\""));
    append_integer(encoder->out, ++encoder->row_number);
    if (outline_level) {
        buffer_append_text(encoder->out, TEXT("\" outlineLevel=\""));
        append_integer(encoder->out, outline_level);
    }
    buffer_append_text(encoder->out, TEXT("\">"));
    for (size_t i = 0; i < encoder->result->visible_count; i++) {
        encoder->column_index = i;
        encoder->is_bold = is_bold || encoder->result->visible_fields[i].is_total;
        if (!encode_cell(encoder, cells[i], err))
            return false;
    }
    buffer_append_text(encoder->out, TEXT("</row>"));
    if (!encoder->shares_strings)
        arena_recycle(&encoder->arena);
    return true;
}

void xlsx_encoder_free(sumac_xlsx_encoder *encoder)
{
    arena_free(&encoder->arena);
    buffer_free(&encoder->shared_strings);
    buffer_free(&encoder->text);
    buffer_free(&encoder->scratch);
}
