#include "common/io/total_row.h"

#include "common/base/memory.h"
#include "common/value/digits.h"

#include <ctype.h>

constexpr size_t MAX_SCRATCH_BYTES = MIB;

typedef struct {
    size_t column_index;
    sumac_number_style style;
    sumac_number difference; /* the sum of the rows so far, minus twice the last row's figure */
} column_sum;

struct sumac_total_row {
    const char *label;
    column_sum *sums;
    size_t sum_count;
    bool is_previous_labelled, is_data;
    sumac_arena scratch;
};

static bool has_ascii_letter(sumac_text cell)
{
    for (size_t i = 0; i < cell.len; i++)
        if (isalpha((uint8_t)cell.data[i]))
            return true;
    return false;
}

const char *total_row_find_label(const sumac_text *cells, size_t count)
{
    static const char *const labels[] = {"total", "totals", "grand total", "sum",
                                         "summe", "gesamt", "totale",      "totaal"};
    size_t index = 0;
    while (index < count && !has_ascii_letter(cells[index]))
        index++;
    if (index == count || count < 2)
        return nullptr;
    sumac_text cell = text_trim(cells[index]);
    cell.len -= cell.data[cell.len - 1] == ':';
    for (size_t i = 0; i < countof(labels); i++)
        if (is_loose_name_match(cell, text_from_string(labels[i])))
            return labels[i];
    return nullptr;
}

/* Returns the signed amount in `cell`, ignoring a currency or unit around it. Returns 0 if there is none. */
static sumac_number parse_figure(sumac_text cell, sumac_number_style style, sumac_arena *arena)
{
    sumac_number number;
    if (number_parse(cell, style, &number, arena) == NUMBER_OK)
        return number;
    const char *start = cell.data, *end = cell.data + cell.len;
    while (start < end && !is_digit(*start))
        start++;
    while (start < end && !is_digit(end[-1]))
        end--;
    sumac_text digits = text_from_range(start, end);
    if (number_parse(digits, style, &number, arena) != NUMBER_OK &&
        number_parse(digits, NUMBER_STYLE_POINT, &number, arena) != NUMBER_OK &&
        number_parse(digits, NUMBER_STYLE_COMMA, &number, arena) != NUMBER_OK)
        return 0;
    bool is_negative = memchr(cell.data, '-', cell.len) || memchr(cell.data, '(', cell.len) ||
                       memmem(cell.data, cell.len, "\u2212", strlen("\u2212"));
    return is_negative ? number_subtract(0, number, arena) : number;
}

sumac_total_row *total_row_new(const sumac_text *cells, size_t count, const sumac_input_schema *schema)
{
    sumac_total_row *total = MEM_NEW(sumac_total_row);
    sumac_arena *arena = &total->scratch;
    total->label = total_row_find_label(cells, count);
    total->sums = MEM_ARRAY(column_sum, count);
    for (size_t i = 0; i < MIN(count, schema->column_count); i++) {
        sumac_number figure = parse_figure(cells[i], type_hints_get_style(schema->columns[i].hints), arena);
        if (number_get_sign(figure))
            total->sums[total->sum_count++] =
                (column_sum){i, type_hints_get_style(schema->columns[i].hints),
                             number_subtract(0, number_add(figure, figure, arena), arena)};
    }
    return total;
}

void total_row_destroy(sumac_total_row **total)
{
    if (!*total)
        return;
    arena_free(&(*total)->scratch);
    free((*total)->sums);
    free(*total);
    *total = nullptr;
}

static void compact_scratch(sumac_total_row *total)
{
    sumac_arena old_scratch = total->scratch;
    total->scratch = (sumac_arena){};
    for (column_sum *sum = total->sums; sum < total->sums + total->sum_count; sum++)
        sum->difference = number_copy(sum->difference, &total->scratch);
    arena_free(&old_scratch);
}

void total_row_add_row(sumac_total_row *total, const sumac_text *cells, size_t count, bool is_in_sample)
{
    total->is_data |= total->is_previous_labelled;
    total->is_previous_labelled = is_in_sample && total_row_find_label(cells, count) == total->label;
    sumac_arena *arena = &total->scratch;
    for (column_sum *sum = total->sums; sum < total->sums + total->sum_count; sum++)
        if (sum->column_index < count)
            sum->difference =
                number_add(sum->difference, parse_figure(cells[sum->column_index], sum->style, arena), arena);
    if (arena->total_bytes > MAX_SCRATCH_BYTES)
        compact_scratch(total);
}

bool total_row_is_data(const sumac_total_row *total)
{
    return total->is_data;
}

bool total_row_is_sum(const sumac_total_row *total)
{
    for (size_t i = 0; i < total->sum_count; i++)
        if (number_get_sign(total->sums[i].difference) == 0)
            return true;
    return false;
}

bool total_row_fail(const sumac_total_row *total, const char *cause, uint64_t line_count, sumac_error *err)
{
    sumac_fail(err, SUMAC_EDATA, nullptr, "the last row is labelled \"%s\", but %s", total->label, cause);
    return sumac_set_hint(err, "Use --skip-footer %ju to leave it out, or --skip-footer 0 if it is data.",
                          (uintmax_t)line_count);
}
