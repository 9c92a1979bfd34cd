#include "coordinator/output/column_format.h"

#include "common/base/memory.h"
#include "coordinator/output/terminal.h"

#include <math.h>

constexpr ptrdiff_t SIGNIFICANT_DIGITS = 6;

/* The decimals that the nonzero numbers of an inexact column require. */
typedef struct {
    bool has_nonzero;
    ptrdiff_t for_largest;  /* to show SIGNIFICANT_DIGITS of the largest magnitude */
    ptrdiff_t for_smallest; /* to show the smallest magnitude as nonzero */
} required_decimals;

bool has_exponent(sumac_text number)
{
    for (size_t i = 0; i < number.len; i++)
        if (number.data[i] > '9')
            return true;
    return false;
}

size_t count_decimals(sumac_text number)
{
    size_t count = 0;
    while (count < number.len && number.data[number.len - 1 - count] != '.')
        count++;
    return count == number.len || has_exponent(number) ? 0 : count;
}

static void update_required_decimals(required_decimals *required, sumac_text number, size_t integer_len)
{
    size_t index = 0;
    while (index < number.len && number.data[index] < '1')
        index++;
    if (index == number.len || has_exponent(number))
        return;
    /* The decimal position of the leading digit: 1 for tenths, 0 for units, -1 for tens. */
    ptrdiff_t position = (ptrdiff_t)index - (ptrdiff_t)integer_len + (index < integer_len);
    ptrdiff_t significant = position + SIGNIFICANT_DIGITS - 1;
    required->for_largest = required->has_nonzero ? MIN(required->for_largest, significant) : significant;
    required->for_smallest = MAX(required->for_smallest, position - (number.data[index] >= '5'));
    required->has_nonzero = true;
}

static void measure_cell(sumac_column_format *format, required_decimals *required, sumac_display_cell cell)
{
    if (cell.kind != DISPLAY_NUMBER) {
        size_t width = terminal_measure_text(cell.text);
        format->text_width = MAX(format->text_width, width);
        format->has_text |= cell.kind != DISPLAY_NULL && cell.kind != DISPLAY_ALL;
        format->has_subtotals |= cell.kind == DISPLAY_ALL;
        return;
    }
    size_t decimals = count_decimals(cell.text), integer_len = cell.text.len - decimals - (decimals > 0);
    format->has_numbers = true;
    format->integer_width = MAX(format->integer_width, integer_len);
    format->decimals = MAX(format->decimals, decimals);
    if (format->is_inexact)
        update_required_decimals(required, cell.text, integer_len);
}

sumac_column_format *column_formats_compute(const sumac_result *result, sumac_error *err)
{
    sumac_column_format *formats = MEM_ARRAY(sumac_column_format, result->visible_count);
    required_decimals *required = MEM_ARRAY(required_decimals, result->visible_count);
    for (size_t i = 0; i < result->visible_count; i++) {
        const sumac_field *field = &result->visible_fields[i];
        formats[i].is_inexact = field->hints.is_inexact;
        formats[i].is_grouped = field->hints.is_inexact || field->hints.is_additive ||
                                (field->role == ROLE_MEASURE && field->type == TYPE_NUMBER);
    }
    sumac_spool_reader reader = spool_reader_open(&result->spool);
    while (spool_read_next_row(&reader, err))
        for (size_t i = 0; i < result->visible_count; i++)
            measure_cell(&formats[i], &required[i], reader.cells[i]);
    for (size_t i = 0; i < result->visible_count; i++)
        if (formats[i].is_inexact)
            formats[i].decimals = (size_t)MAX(required[i].for_largest, required[i].for_smallest);
    free(required);
    if (spool_reader_close(&reader))
        return formats;
    free(formats);
    return nullptr;
}

/* Adds one unit in the last position to the magnitude of the number in `out`. */
static void increment_last_digit(sumac_buffer *out)
{
    size_t sign_len = out->data[0] == '-';
    for (size_t i = out->len; i-- > sign_len;) {
        if (out->data[i] == '9') {
            out->data[i] = '0';
        } else if (out->data[i] != '.') {
            out->data[i]++;
            return;
        }
    }
    buffer_append_byte(out, '0');
    memmove(out->data + sign_len + 1, out->data + sign_len, out->len - sign_len - 1);
    out->data[sign_len] = '1';
}

sumac_text column_format_round(const sumac_column_format *format, sumac_display_cell cell,
                               sumac_buffer *scratch)
{
    if (!format->is_inexact || cell.kind != DISPLAY_NUMBER || has_exponent(cell.text))
        return cell.text;
    size_t decimals = count_decimals(cell.text);
    scratch->len = 0;
    if (decimals > format->decimals) {
        size_t retained_len = cell.text.len - (decimals - format->decimals);
        buffer_append(scratch, cell.text.data, retained_len - (format->decimals == 0));
        if (cell.text.data[retained_len] >= '5')
            increment_last_digit(scratch);
    } else {
        buffer_append_text(scratch, cell.text);
        buffer_append(scratch, ".", !decimals && format->decimals);
        terminal_append_repeated(scratch, TEXT("0"), format->decimals - decimals);
    }
    return buffer_get_text(scratch);
}

double display_cell_to_double(sumac_display_cell cell, sumac_buffer *scratch)
{
    if (cell.kind != DISPLAY_NUMBER)
        return NAN;
    scratch->len = 0;
    buffer_append_text(scratch, cell.text);
    buffer_append_byte(scratch, '\0');
    return strtod(scratch->data, nullptr);
}
