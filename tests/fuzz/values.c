/*
 * Checks that scalar and column parsing of a cell agree, and that a formatted value parses back to the same
 * value.
 */
#include "tests/fuzz/fuzz.h"

#include "common/value/column_parse.h"
#include "common/value/order.h"

constexpr size_t COLUMN_CELL_COUNT = 8;
constexpr int MAX_ROUND_TRIP_DIGITS = 1000;

static void fill_cells(sumac_text *cells, sumac_text cell)
{
    for (size_t i = 0; i < COLUMN_CELL_COUNT; i++)
        cells[i] = cell;
}

static bool are_numbers_identical(sumac_number a, sumac_number b)
{
    return a != WORD_NULL && b != WORD_NULL && number_compare(a, b) == 0 &&
           number_get_scale(a) == number_get_scale(b);
}

static void check_number(sumac_text cell, sumac_number_style style, sumac_arena *arena)
{
    sumac_text cells[COLUMN_CELL_COUNT];
    sumac_number number, column[COLUMN_CELL_COUNT];
    fill_cells(cells, cell);
    number_parse_cells(cells, COLUMN_CELL_COUNT, style, column, arena);
    if (number_parse(cell, style, &number, arena) != NUMBER_OK) {
        REQUIRE(column[0] == WORD_NULL);
        return;
    }
    REQUIRE(are_numbers_identical(number, column[0]));
    sumac_buffer formatted = {};
    number_format(number, &formatted);
    sumac_number reparsed = WORD_NULL;
    number_parse(buffer_get_text(&formatted), NUMBER_STYLE_POINT, &reparsed, arena);
    REQUIRE(formatted.len > MAX_ROUND_TRIP_DIGITS || are_numbers_identical(number, reparsed));
    number_from_double(number_to_double(number), arena);
    buffer_free(&formatted);
}

/* A column of amounts has a fast path, which learns the currency's position from the first cell. */
static void check_quantity(sumac_text cell, sumac_number_style style, sumac_arena *arena)
{
    static const char first_cells[][SUMAC_PADDING] = {"$1", "1 €", "CHF 1", "1%", "1s", "1B"};
    for (size_t i = 0; i < countof(first_cells); i++) {
        sumac_text cells[COLUMN_CELL_COUNT];
        fill_cells(cells, cell);
        cells[0] = text_from_string(first_cells[i]);
        sumac_quantity first;
        REQUIRE(quantity_parse(cells[0], style, &first, arena) == NUMBER_OK);
        sumac_type_hints hints = {.type = COLUMN_TYPE_NUMBER, .unit = first.unit};
        sumac_number number, column[COLUMN_CELL_COUNT];
        column_parse_numbers(cells, COLUMN_CELL_COUNT, style, &hints, column, arena);
        bool is_number = column_parse_number(cell, style, &hints, &number, arena) == NUMBER_OK;
        REQUIRE(is_number ? are_numbers_identical(number, column[1]) : column[1] == WORD_NULL);
    }
}

void fuzz_number(const char *variant, sumac_text bytes)
{
    (void)variant;
    sumac_arena arena = {};
    number_detect_style(bytes);
    for (sumac_number_style style = NUMBER_STYLE_UNKNOWN; style <= NUMBER_STYLE_STRICT; style++) {
        check_number(bytes, style, &arena);
        check_quantity(bytes, style, &arena);
    }
    arena_free(&arena);
}

static void check_time(sumac_text cell, const sumac_time_rules *rules)
{
    sumac_text cells[COLUMN_CELL_COUNT];
    sumac_time time, column[COLUMN_CELL_COUNT];
    fill_cells(cells, cell);
    time_parse_cells(cells, COLUMN_CELL_COUNT, rules, column);
    if (time_parse(cell, rules, &time) != TIME_OK) {
        REQUIRE(column[0] == WORD_NULL && column[COLUMN_CELL_COUNT - 1] == WORD_NULL);
        return;
    }
    REQUIRE(column[0] == time && column[COLUMN_CELL_COUNT - 1] == time);
    sumac_buffer formatted = {};
    time_format(time, &rules->zone, &formatted);
    sumac_time reparsed = WORD_NULL;
    time_parse(buffer_get_text(&formatted), &(sumac_time_rules){}, &reparsed);
    int32_t year = time_to_civil(time, &rules->zone).year;
    REQUIRE(reparsed == time || year < 1 || year > 9999);
    if (rules->date_format)
        time_format_pattern(time, text_from_string(rules->date_format), &rules->zone, &formatted);
    buffer_free(&formatted);
}

/* The input is a line with a strptime format, which may be empty, followed by the cell. */
void fuzz_time(const char *variant, sumac_text bytes)
{
    (void)variant;
    static sumac_zone_period summer_of_2024[] = {{0, 3600}, {1711846800, 7200}, {1729990800, 3600}};
    sumac_arena arena = {};
    sumac_text format = fuzz_consume_until(&bytes, '\n');
    sumac_time_rules rules = {.date_format = format.len ? arena_copy(&arena, format).data : nullptr};
    check_time(bytes, &rules);
    rules.zone = (sumac_zone){summer_of_2024, countof(summer_of_2024)};
    check_time(bytes, &rules);
    cell_classify_any_style(bytes, &rules, &arena);
    arena_free(&arena);
}
