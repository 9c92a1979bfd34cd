/* Cell classification and comparison. */
#include "common/value/order.h"

#include "common/value/calendar.h"
#include "common/value/column_parse.h"
#include "common/value/text_precheck.h"

bool cell_is_null_token(sumac_text cell)
{
    switch (cell.len ? cell.data[0] : 0) {
    case '-':
        return cell.len == 1;
    case ' ':
        return text_trim(cell).len == 0;
    case '0':
        return cell_is_zero_date(cell);
    case '#':
        return text_equal_nocase(cell, TEXT("#N/A"));
    case '\\':
        return text_equal_nocase(cell, TEXT("\\N"));
    case 'n':
    case 'N':
        return cell.len <= 4 &&
               (text_equal_nocase(cell, TEXT("NA")) || text_equal_nocase(cell, TEXT("N/A")) ||
                text_equal_nocase(cell, TEXT("NaN")) || text_equal_nocase(cell, TEXT("null")) ||
                text_equal_nocase(cell, TEXT("None")));
    default:
        return false;
    }
}

sumac_sort_value cell_classify(sumac_text cell, sumac_number_style style, const sumac_time_rules *rules,
                               sumac_arena *arena)
{
    sumac_sort_value value = {
        .kind = text_is_null(cell) ? CELL_NULL : CELL_TEXT, .word = WORD_NULL, .text = cell};
    if (text_is_null(cell) || cell_is_definitely_text(cell, rules))
        return value;
    sumac_number_status number_status = number_parse(cell, style, &value.word, arena);
    if (number_status == NUMBER_OK) {
        value.kind = CELL_NUMBER;
        return value;
    }
    sumac_time_status time_status = time_parse(cell, rules, &value.word);
    value.kind = time_status == TIME_OK ? CELL_TIME : CELL_TEXT;
    value.is_ambiguous =
        time_status != TIME_OK && (number_status == NUMBER_AMBIGUOUS || time_status == TIME_AMBIGUOUS);
    return value;
}

static sumac_sort_value classify_with_fallback(sumac_text cell, sumac_number_style style,
                                               const sumac_time_rules *rules, sumac_arena *arena)
{
    sumac_sort_value value = cell_classify(cell, style, rules, arena);
    sumac_number_style other_style = style == NUMBER_STYLE_COMMA ? NUMBER_STYLE_POINT : NUMBER_STYLE_COMMA;
    return value.is_ambiguous ? cell_classify(cell, other_style, rules, arena) : value;
}

sumac_sort_value cell_classify_any_style(sumac_text cell, const sumac_time_rules *rules, sumac_arena *arena)
{
    return classify_with_fallback(cell, NUMBER_STYLE_POINT, rules, arena);
}

/* Skips cells that could also be numbers, which take precedence: 20240305, or any cell with --date-format. */
void cells_classify_times(const sumac_text *cells, size_t count, const sumac_time_rules *rules,
                          sumac_time *times)
{
    sumac_text candidates[BATCH_ROWS];
    for (size_t i = 0; i < count; i++) {
        sumac_text cell = cells[i];
        bool is_long = cell.len > sizeof "20240305" && !byte_is_blank(cell.data[0]) &&
                       !byte_is_blank(cell.data[cell.len - 1]);
        candidates[i] =
            is_long && !rules->date_format && !cell_is_definitely_text(cell, rules) ? cell : TEXT_NULL;
    }
    if (count)
        time_parse_cells(candidates, count, rules, times);
}

int sort_value_compare(const sumac_sort_value *a, const sumac_sort_value *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    switch (a->kind) {
    case CELL_NUMBER:
        return number_compare(a->word, b->word);
    case CELL_TIME:
        return (a->word > b->word) - (a->word < b->word);
    case CELL_TEXT:
        return text_compare(a->text, b->text);
    default:
        return 0;
    }
}

/* Consumes the digits at the start of `*text` and returns them without leading zeros. */
static sumac_text consume_digit_run(sumac_text *text)
{
    const char *cursor = text->data, *end = cursor + text->len;
    while (cursor < end && *cursor == '0')
        cursor++;
    const char *start = cursor;
    while (cursor < end && is_digit(*cursor))
        cursor++;
    *text = text_from_range(cursor, end);
    return text_from_range(start, cursor);
}

static int compare_digit_runs(sumac_text a, sumac_text b)
{
    while (a.len && b.len) {
        int order = (unsigned char)a.data[0] - (unsigned char)b.data[0];
        if (is_digit(a.data[0]) && is_digit(b.data[0])) {
            sumac_text left = consume_digit_run(&a), right = consume_digit_run(&b);
            order = left.len == right.len ? text_compare(left, right) : left.len < right.len ? -1 : 1;
        } else {
            a = (sumac_text){a.data + 1, a.len - 1};
            b = (sumac_text){b.data + 1, b.len - 1};
        }
        if (order)
            return order;
    }
    return (a.len > 0) - (b.len > 0);
}

static sumac_sort_value classify_in_column(sumac_text cell, const sumac_type_hints *hints,
                                           const sumac_time_rules *rules, sumac_arena *arena)
{
    sumac_number_style style =
        type_hints_get_style(*hints) == NUMBER_STYLE_COMMA ? NUMBER_STYLE_COMMA : NUMBER_STYLE_POINT;
    sumac_number rank;
    column_parse_ranks(&cell, 1, style, hints, &rank, arena);
    return rank == WORD_NULL ? classify_with_fallback(cell, style, rules, arena)
                             : (sumac_sort_value){.kind = CELL_NUMBER, .word = rank, .text = cell};
}

int cell_compare_natural(sumac_text a, sumac_text b, sumac_type_hints hints, const sumac_time_rules *rules)
{
    sumac_arena scratch = {};
    sumac_sort_value left = classify_in_column(a, &hints, rules, &scratch);
    sumac_sort_value right = classify_in_column(b, &hints, rules, &scratch);
    bool are_text = left.kind == CELL_TEXT && right.kind == CELL_TEXT;
    int order = are_text ? compare_digit_runs(a, b) : sort_value_compare(&left, &right);
    arena_free(&scratch);
    return order ? order : text_compare(a, b);
}

int cell_get_calendar_position(sumac_text cell, sumac_calendar_names names)
{
    int count =
        names == CALENDAR_MONTHS ? (int)countof(calendar_month_names) : (int)countof(calendar_weekday_names);
    for (int position = 1; position <= count; position++) {
        sumac_text name =
            text_from_string(names == CALENDAR_MONTHS ? calendar_month_names[position - 1]
                                                      : calendar_weekday_names[position % count]);
        if (cell.len >= sizeof "Jan" - 1 && cell.len <= name.len &&
            text_equal_nocase(cell, (sumac_text){name.data, cell.len}))
            return position;
    }
    return 0;
}

static bool starts_with_number(const sumac_text *cells, size_t count, sumac_arena *arena)
{
    sumac_number number;
    return count > 0 && number_parse(cells[0], NUMBER_STYLE_UNKNOWN, &number, arena) == NUMBER_OK;
}

sumac_vector vector_attach_numbers(sumac_vector values, sumac_type_hints hints, size_t count,
                                   sumac_arena *arena)
{
    bool has_decimal_comma = type_hints_get_style(hints) == NUMBER_STYLE_COMMA;
    values.has_null_tokens = values.type == TYPE_CELL && !hints.has_text && hints.type != COLUMN_TYPE_NONE;
    if (values.words || !values.cells ||
        !(has_decimal_comma || type_hints_needs_ranks(&hints) ||
          starts_with_number(values.cells, count, arena)))
        return values;
    sumac_number *numbers = arena_alloc(arena, count * sizeof *numbers);
    sumac_number_style style = has_decimal_comma         ? NUMBER_STYLE_COMMA
                               : hints.unit == UNIT_NONE ? NUMBER_STYLE_UNKNOWN
                                                         : type_hints_get_style(hints);
    if (type_hints_needs_ranks(&hints))
        column_parse_ranks(values.cells, count, style, &hints, numbers, arena);
    else
        number_parse_cells(values.cells, count, style, numbers, arena);
    values.words = numbers;
    return values;
}
