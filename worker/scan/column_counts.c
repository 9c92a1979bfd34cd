/*
 * Classifying one cell is slow, so a batch is first parsed as the type that the column has so far. Only the
 * cells that do not fit, or that may add evidence, are classified.
 */
#include "worker/scan/column_counts.h"

#include "common/value/column_parse.h"
#include "common/value/order.h"
#include "common/value/text_precheck.h"

#include <stdlib.h>

constexpr size_t DECISIVE_MARGIN = 64; /* a majority of this many cells decides a column's type or style */

static bool has_byte(sumac_text cell, char byte)
{
    return memchr(cell.data, byte, cell.len) != nullptr;
}

static bool is_style_decided(const sumac_column_counts *column)
{
    return column->point_count >= column->comma_count + DECISIVE_MARGIN ||
           column->comma_count >= column->point_count + DECISIVE_MARGIN;
}

static bool is_text_decided(const sumac_column_counts *column)
{
    return column->text_count >= column->value_count + DECISIVE_MARGIN;
}

sumac_number_style column_counts_get_style(const sumac_column_counts *column,
                                           const sumac_count_context *context)
{
    if (!context->infers_styles)
        return context->options->decimal_style;
    if (column->point_count == column->comma_count)
        return column->implies_point ? NUMBER_STYLE_POINT : NUMBER_STYLE_UNKNOWN;
    return column->point_count > column->comma_count ? NUMBER_STYLE_POINT : NUMBER_STYLE_COMMA;
}

static void add_type(sumac_column_counts *column, sumac_column_type type)
{
    column->hints.type = column_type_merge(column->hints.type, type);
    bool is_text = type == COLUMN_TYPE_TEXT || type == COLUMN_TYPE_BOOLEAN || type == COLUMN_TYPE_JSON;
    column->text_count += is_text;
    column->value_count += !is_text;
    column->has_ordinals |= type == COLUMN_TYPE_IP || type == COLUMN_TYPE_TIME_OF_DAY;
}

/* A string that needed unescaping is outside the records, and any other is followed by its quote. */
static bool is_json_string(const sumac_count_context *context, sumac_text cell)
{
    sumac_text records = context->json_records;
    return records.len &&
           ((uintptr_t)cell.data - (uintptr_t)records.data >= records.len || cell.data[cell.len] == '"');
}

static bool is_code(const sumac_count_context *context, sumac_text number)
{
    return (number.len > 1 && number.data[0] == '0' && is_digit(number.data[1])) ||
           is_json_string(context, number);
}

static void count_number_style(sumac_column_counts *column, sumac_text digits)
{
    bool has_comma = has_byte(digits, ','), has_separator = has_comma || has_byte(digits, '.');
    column->has_comma |= has_comma;
    column->has_integer |= !has_separator;
    if (is_style_decided(column) || !has_separator)
        return;
    sumac_number_style style = number_detect_style(digits);
    column->point_count += style == NUMBER_STYLE_POINT;
    column->comma_count += style == NUMBER_STYLE_COMMA;
}

/* Returns false if `cell` is no number, or has a unit in a column of bare numbers. */
static bool try_add_number(sumac_column_counts *column, sumac_count_context *context, sumac_text cell)
{
    sumac_type_hints *hints = &column->hints;
    sumac_quantity quantity;
    sumac_number_status status =
        quantity_parse(cell, context->options->decimal_style, &quantity, &context->scratch);
    if (status == NUMBER_INVALID)
        return false;
    if (status == NUMBER_AMBIGUOUS) /* the other style reveals whether it is zero */
        status = quantity_parse(cell, NUMBER_STYLE_COMMA, &quantity, &context->scratch);
    bool is_zero = status == NUMBER_OK && number_get_sign(quantity.value) == 0;
    if (quantity.is_unit_ambiguous) {
        if (column->ambiguous_unit != UNIT_NONE && column->ambiguous_unit != quantity.unit)
            return false;
        column->ambiguous_unit = quantity.unit;
    } else if (!hints->is_unit_settled) {
        hints->unit = is_zero && quantity.unit == UNIT_NONE ? hints->unit : quantity.unit;
        hints->is_unit_settled = !is_zero;
    } else if (hints->unit == UNIT_NONE && quantity.unit != UNIT_NONE && !is_zero) {
        return false;
    }
    column->implies_point |= quantity.implies_point;
    column->has_codes |= quantity.unit == UNIT_NONE && is_code(context, cell);
    if (context->infers_styles)
        count_number_style(column, quantity.digits);
    add_type(column, COLUMN_TYPE_NUMBER);
    return true;
}

/* Returns rules in UTC, so that a date with no time of day is a multiple of TIME_DAY. */
static sumac_time_rules get_time_rules(const sumac_column_counts *column, const sumac_count_context *context)
{
    sumac_time_rules rules = type_hints_get_time_rules(
        &column->hints, &(sumac_time_rules){.date_format = context->options->time_rules.date_format});
    if (!(rules.date_evidence & DATES_BOTH_ORDERS)) /* makes each date that gives an order fail to parse */
        rules.date_evidence |= DATES_BOTH_ORDERS;
    return rules;
}

static bool has_time_of_day(sumac_text cell, sumac_time time)
{
    return time % TIME_DAY != 0 || (cell.len > sizeof "2024-03-05" - 1 && has_byte(cell, ':'));
}

static bool try_add_time(sumac_column_counts *column, const sumac_count_context *context, sumac_text cell)
{
    sumac_time_rules rules = get_time_rules(column, context);
    rules.date_evidence |= DATES_SHORT_DOTTED;
    sumac_time time = 0;
    if (time_parse(cell, &rules, &time) == TIME_INVALID)
        return false;
    if (!rules.date_format)
        column->hints.date_evidence |= time_detect_date_evidence(cell);
    add_type(column, has_time_of_day(cell, time) ? COLUMN_TYPE_TIMESTAMP : COLUMN_TYPE_DATE);
    return true;
}

static bool try_add_ordinal(sumac_column_counts *column, sumac_count_context *context, sumac_text cell,
                            sumac_column_type type)
{
    bool is_valid = cell_parse_ordinal(cell, type, &context->scratch) != WORD_NULL;
    if (is_valid)
        add_type(column, type);
    return is_valid;
}

static sumac_column_type classify_text(const sumac_count_context *context, sumac_text cell)
{
    if (is_json_string(context, cell))
        return COLUMN_TYPE_TEXT;
    if (text_equal_nocase(cell, TEXT("true")) || text_equal_nocase(cell, TEXT("false")))
        return COLUMN_TYPE_BOOLEAN;
    return context->json_records.len && (cell.data[0] == '{' || cell.data[0] == '[') ? COLUMN_TYPE_JSON
                                                                                     : COLUMN_TYPE_TEXT;
}

static void add_cell(sumac_column_counts *column, sumac_count_context *context, sumac_text cell)
{
    const sumac_type_hints *hints = &column->hints;
    if (text_is_null(cell) || (!context->options->no_default_null_tokens && cell_is_null_token(cell)))
        return;
    column->has_arrays |= cell.len && cell.data[0] == '[';
    sumac_time_rules rules = get_time_rules(column, context);
    bool is_ordinary_text = column->text_count && hints->unit == UNIT_NONE &&
                            cell_is_definitely_text(cell, &rules) && (unsigned char)cell.data[0] < 0x80;
    bool is_typed =
        !is_ordinary_text &&
        ((hints->is_declared && try_add_time(column, context, cell)) ||
         (hints->type != COLUMN_TYPE_NUMBER && try_add_ordinal(column, context, cell, COLUMN_TYPE_IP)) ||
         try_add_number(column, context, cell) || try_add_time(column, context, cell) ||
         try_add_ordinal(column, context, cell, COLUMN_TYPE_TIME_OF_DAY));
    if (!is_typed)
        add_type(column, classify_text(context, cell));
}

/* Returns true if `number` has decimals and is too small to have a thousands separator. */
static bool is_short_fraction(sumac_number number)
{
    return number_is_narrow(number) && number_get_tag(number) &&
           digits_count((uint64_t)llabs(number_get_coefficient(number))) <= number_get_tag(number) + 3;
}

static void add_numbers(sumac_column_counts *column, sumac_count_context *context, const sumac_text *cells,
                        size_t count)
{
    sumac_number numbers[INFERENCE_BATCH_ROWS];
    column_parse_numbers(cells, count, column_counts_get_style(column, context), &column->hints, numbers,
                         &context->scratch);
    size_t value_count = 0;
    bool has_codes = false, has_integer = false;
    for (size_t row = 0; row < count; row++) {
        sumac_text cell = cells[row];
        if (numbers[row] == WORD_NULL) {
            add_cell(column, context, cell);
            continue;
        }
        value_count++;
        bool is_bare = column->hints.unit == UNIT_NONE;
        has_codes |= is_bare && is_code(context, cell);
        bool is_integer = number_get_tag(numbers[row]) == 0 && numbers[row] >= 0 &&
                          digits_count((uint64_t)number_get_coefficient(numbers[row])) == cell.len &&
                          is_digit(cell.data[cell.len - 1]);
        has_integer |= is_integer;
        if (!context->infers_styles || is_integer ||
            (is_style_decided(column) && (column->has_comma || is_short_fraction(numbers[row]))))
            continue;
        if (is_bare || is_style_decided(column))
            count_number_style(column, cell);
        else
            add_cell(column, context, cell);
    }
    column->value_count += value_count;
    column->has_codes |= has_codes;
    column->has_integer |= has_integer;
}

static void add_times(sumac_column_counts *column, sumac_count_context *context, const sumac_text *cells,
                      size_t count)
{
    sumac_time_rules rules = get_time_rules(column, context);
    sumac_time times[INFERENCE_BATCH_ROWS];
    time_parse_cells(cells, count, &rules, times);
    for (size_t row = 0; row < count; row++) {
        if (times[row] == WORD_NULL)
            add_cell(column, context, cells[row]);
        else if (column->hints.type == COLUMN_TYPE_TIMESTAMP ||
                 (column->hints.type == COLUMN_TYPE_DATE && !has_time_of_day(cells[row], times[row])))
            column->value_count++;
        else
            add_type(column, COLUMN_TYPE_TIMESTAMP);
    }
}

void column_counts_add_cells(sumac_column_counts *column, sumac_count_context *context,
                             const sumac_text *cells, size_t count)
{
    const sumac_type_hints *hints = &column->hints;
    for (; count && !is_text_decided(column); cells++, count--) {
        if (column_type_is_time(hints->type)) {
            add_times(column, context, cells, count);
            return;
        }
        if (hints->is_unit_settled && column->value_count > column->text_count) {
            add_numbers(column, context, cells, count);
            return;
        }
        add_cell(column, context, *cells);
    }
}

sumac_type_hints column_counts_get_hints(const sumac_column_counts *column)
{
    sumac_type_hints hints = column->hints;
    bool has_unknown_unit = column->ambiguous_unit != UNIT_NONE && column->ambiguous_unit != hints.unit;
    hints.has_text =
        column->text_count || has_unknown_unit || (column->has_ordinals && hints.type == COLUMN_TYPE_TEXT);
    if (has_unknown_unit || column->has_codes)
        hints.type = COLUMN_TYPE_TEXT;
    if (column->text_count > column->value_count) {
        hints.unit = UNIT_NONE;
        hints.date_evidence &= (uint8_t)~DATES_SHORT_DOTTED;
    }
    return hints;
}
