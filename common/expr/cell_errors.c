/* The errors for cells that cannot be converted. Each hint names a remedy that keeps the row, if there is
 * one. */
#include "common/expr/convert.h"
#include "common/value/column_parse.h"
#include "common/value/digits.h"

static void reject_ambiguous_date(const sumac_call *call, size_t i, sumac_text cell, uint8_t column_evidence)
{
    uint8_t orders = (column_evidence | time_detect_date_evidence(cell)) & DATES_BOTH_ORDERS;
    if (orders == DATES_BOTH_ORDERS)
        call_reject_row(
            call, i, cell,
            "is an ambiguous date: the column has dates with the day first and with the month first",
            "Read each order in its own job with --date-format, or choose the format for each row: "
            "strptime(x, CASE WHEN ... END).");
    else
        call_reject_row(call, i, cell, "is an ambiguous date",
                        "Day and month could swap: give --date-format '%d/%m/%Y' or --date-format "
                        "'%m/%d/%Y', with %y for a year of two digits.");
}

static void reject_ambiguous_number(const sumac_call *call, size_t i, sumac_text cell)
{
    bool has_source = expr_find_source_column(call->exprs, call->node) || type_is_text(call->node->type) ||
                      call->node->type == TYPE_BOOL;
    call_reject_row(call, i, cell, "is an ambiguous number",
                    has_source ? "Specify the decimal separator: --decimal , or --decimal ."
                               : "A computed text needs a decimal point and no separators: see replace().");
}

static sumac_time_status get_time_status(const sumac_call *call, sumac_text cell,
                                         const sumac_type_hints *hints)
{
    sumac_time_rules rules = type_hints_get_time_rules(hints, call->rules);
    sumac_time time;
    return time_parse(cell, &rules, &time);
}

void call_reject_ambiguous(const sumac_call *call, size_t i, sumac_text cell)
{
    if (get_time_status(call, cell, &(sumac_type_hints){}) == TIME_AMBIGUOUS)
        reject_ambiguous_date(call, i, cell, 0);
    else
        reject_ambiguous_number(call, i, cell);
}

static void reject_other_unit(const sumac_call *call, size_t i, sumac_text cell,
                              const sumac_quantity *quantity, sumac_unit column_unit)
{
    bool is_declarable = quantity->unit == UNIT_DURATION || quantity->unit == UNIT_SIZE;
    if (quantity->is_unit_ambiguous)
        call_reject_row(call, i, cell, "is not a number, and its unit is ambiguous",
                        "Declare the unit with --type COLUMN=duration or --type COLUMN=size.");
    else if (column_unit == UNIT_NONE)
        call_reject_row(call, i, cell, "is not a number without a unit, like the column's first",
                        is_declarable ? "duration(x) and parse_size(x) convert any text, and read a bare "
                                        "number as seconds or bytes."
                                      : "Fix the cell, or remove the unit, as in replace(x, ' EUR', '').");
    else
        call_reject_row(
            call, i, cell, "does not have the unit of the column's first number",
            unit_is_money(column_unit)
                ? "Group by the currency, and take the amount with regexp_extract(x, '-?[0-9][0-9.,]*')."
                : "duration(x) and parse_size(x) read a bare number as seconds or bytes; replace(x, '%', '') "
                  "removes a percent sign.");
}

/* Matches a list such as nginx's "0.01, 5.0" or "0.01 : 5.0". */
static bool is_number_list(sumac_text cell)
{
    return cell.len && (is_digit(cell.data[0]) || cell.data[0] == '-') &&
           (memmem(cell.data, cell.len, ", ", 2) || memmem(cell.data, cell.len, " : ", 3));
}

void call_reject_number(const sumac_call *call, size_t i, sumac_text cell, sumac_number_style style,
                        const sumac_type_hints *hints, bool is_lenient)
{
    sumac_number number;
    if (column_parse_number(cell, style, hints, &number, call->arena) == NUMBER_AMBIGUOUS) {
        reject_ambiguous_number(call, i, cell);
        return;
    }
    if (is_lenient)
        return;
    sumac_quantity quantity;
    int64_t microseconds;
    if (quantity_parse(cell, style, &quantity, call->arena) != NUMBER_INVALID)
        reject_other_unit(call, i, cell, &quantity, hints->unit);
    else if (get_time_status(call, cell, hints) != TIME_INVALID)
        call_reject_row(
            call, i, cell, "is not a number but a time",
            "Subtract times with date_diff(), add an INTERVAL, or compare with a time in quotes.");
    else if (time_parse_time_of_day(cell, &microseconds))
        call_reject_row(
            call, i, cell, "is not a number but a time of day",
            "Compare it with a time in quotes, or take its seconds with epoch('1970-01-01 ' || x || 'Z').");
    else if (text_equal_nocase(cell, TEXT("true")) || text_equal_nocase(cell, TEXT("false")))
        call_reject_row(call, i, cell, "is not a number",
                        "count(*) filter (where x) counts the true values, and x::boolean is 1 or 0.");
    else if (is_number_list(cell))
        call_reject_row(call, i, cell, "is not a number but a list",
                        "Take one item, as in split_part(x, ', ', -1) for the last.");
    else if (call->node->kind != EXPR_NODE_COLUMN)
        call_reject_row(call, i, cell, "is not a number",
                        "try_cast(... as double) returns NULL for such a value.");
    else if (cell.data[0] != '#' && /* an error value such as #DIV/0! */
             quantity.digits.len < cell.len &&
             number_parse(quantity.digits, style, &number, call->arena) != NUMBER_INVALID)
        call_reject_row(call, i, cell, "is not a number",
                        "Fix the cell, or take its digits with regexp_extract(x, '-?[0-9][0-9.,]*').");
    else if (hints->has_text)
        call_reject_row(call, i, cell, "is not a number",
                        "Read that text as NULL with --null TEXT, or any text with try_cast(x as double).");
    else
        call_reject_row(call, i, cell, "is not a number",
                        "Fix the cell, read it as NULL with --null TEXT, or skip such rows with --skip-bad.");
}

void call_reject_time(const sumac_call *call, size_t i, sumac_text cell, const sumac_type_hints *hints,
                      bool is_lenient)
{
    sumac_number number;
    if (get_time_status(call, cell, hints) == TIME_AMBIGUOUS)
        reject_ambiguous_date(call, i, cell, hints->date_evidence);
    else if (is_lenient)
        return;
    else if (number_parse(cell, NUMBER_STYLE_POINT, &number, call->arena) == NUMBER_OK)
        call_reject_row(call, i, cell, "is not a time",
                        "to_timestamp() reads seconds since 1970, epoch_ms() milliseconds, and --date-format "
                        "any other format.");
    else
        call_reject_row(
            call, i, cell, "is not a time",
            "Write it as 2024-03-05 14:00:00, or specify its format with --date-format (strptime codes).");
}
