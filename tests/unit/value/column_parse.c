#include "common/value/column_parse.h"

#include "tests/unit/check.h"
#include "tests/unit/random.h"

static const char *format_quantity(const char *text, sumac_number_style style, sumac_arena *arena)
{
    sumac_quantity quantity;
    sumac_number_status status = quantity_parse(text_from_string(text), style, &quantity, arena);
    if (status != NUMBER_OK)
        return status == NUMBER_INVALID ? "invalid" : "ambiguous";
    sumac_buffer digits = {};
    number_format(quantity.value, &digits);
    const char *formatted =
        arena_printf(arena, "%.*s %.*s", (int)digits.len, digits.data, TEXT_ARG(unit_get_name(quantity.unit)))
            .data;
    buffer_free(&digits);
    return formatted;
}

Test(column_parse, quantities_have_exact_values)
{
    static const char *const cases[][2] = {
        {"$1,234", "1234 $"},
        {"1,234 EUR", "ambiguous"},
        {"EUR 5", "5 €"},
        {"$ (7.10)", "-7.10 $"},
        {"+£.5", "0.5 £"},
        {"-$5-", "invalid"},
        {"$5 EUR", "invalid"},
        {"ABC 12", "invalid"},
        {"(5", "invalid"},
        {"-0.5%", "-0.005 percent"},
        {"80ns", "0.00000008 duration"},
        {"-1h 30m", "-5400 duration"},
        {"30s1m", "invalid"},
        {"1m30", "invalid"},
        {"1.5KiB", "1536 size"},
        {"2 kB", "2000 size"},
        {"3EiB", "3458764513820540928 size"},
        {"2Kb", "invalid"},
        {"$", "invalid"},
    };
    sumac_arena arena = {};
    for (size_t i = 0; i < countof(cases); i++)
        cr_expect_str_eq(format_quantity(cases[i][0], NUMBER_STYLE_UNKNOWN, &arena), cases[i][1], "%s",
                         cases[i][0]);
    arena_free(&arena);
}

/* Every text of up to seven of these characters covers each valid and invalid position of a separator. */
Test(column_parse, batch_of_amounts_equals_single_amounts)
{
    static const char alphabet[] = "10,.-";
    constexpr size_t RADIX = sizeof alphabet - 1;
    sumac_arena arena = {};
    sumac_quantity first;
    cr_assert_eq(quantity_parse(TEXT("$1"), NUMBER_STYLE_POINT, &first, &arena), NUMBER_OK);
    const sumac_type_hints hints = {.type = COLUMN_TYPE_NUMBER, .unit = first.unit};
    for (size_t code = 1; code < 100000; code++) {
        char digits[16] = "", *end = digits;
        for (size_t rest = code; rest; rest = (rest - 1) / RADIX)
            *end++ = alphabet[(rest - 1) % RADIX];
        bool is_prefixed = code % 3 != 0;
        sumac_number_style style = (sumac_number_style)(code / 7 % 4);
        sumac_text cells[] = {arena_copy(&arena, is_prefixed ? TEXT("$1") : TEXT("1 $")),
                              arena_printf(&arena, is_prefixed ? "$%s" : "%s $", digits)};
        sumac_number numbers[countof(cells)], expected;
        column_parse_numbers(cells, countof(cells), style, &hints, numbers, &arena);
        if (column_parse_number(cells[1], style, &hints, &expected, &arena) != NUMBER_OK)
            expected = WORD_NULL;
        if (numbers[1] != expected)
            cr_assert_fail("\"%s\" in style %d", cells[1].data, style);
        arena_reset(&arena);
    }
    arena_free(&arena);
}

Test(column_parse, batch_of_measures_equals_single_measures)
{
    static const char *const digits[] = {"",
                                         "0",
                                         "-0",
                                         "7",
                                         "-15",
                                         "+3",
                                         "1.50",
                                         "1,500",
                                         ".5",
                                         "5.",
                                         "1e3",
                                         "(2",
                                         "1m3",
                                         "1.500",
                                         "1,234.500",
                                         "0.000",
                                         " 12",
                                         "00120",
                                         "1 200",
                                         "$4",
                                         "99999999999999999",
                                         "0.00000000000000001"};
    static const char *const suffixes[] = {"",   "s",    "ms",     " ms", "\u00b5s", "m", "h",  "d",
                                           "ns", "s-",   "s)",     "%",   " %",      "B", "kB", " KiB",
                                           "K",  " EiB", " bytes", ".s",  "x",       "s "};
    uint64_t random_state = 1;
    sumac_arena arena = {};
    for (size_t round = 0; round < 3000; round++) {
        const sumac_type_hints hints = {.type = COLUMN_TYPE_NUMBER,
                                        .unit = (sumac_unit)(UNIT_PERCENT + round % 3)};
        sumac_number_style style = (sumac_number_style)(round / 3 % 4);
        sumac_text cells[12] = {TEXT_NULL};
        sumac_number numbers[countof(cells)], expected;
        for (size_t i = 1; i < countof(cells); i++)
            cells[i] = arena_printf(&arena, "%s%s", RANDOM_ITEM(&random_state, digits),
                                    RANDOM_ITEM(&random_state, suffixes));
        column_parse_numbers(cells, countof(cells), style, &hints, numbers, &arena);
        for (size_t i = 0; i < countof(cells); i++) {
            if (i == 0 || column_parse_number(cells[i], style, &hints, &expected, &arena) != NUMBER_OK)
                expected = WORD_NULL;
            if (numbers[i] != expected && (number_is_narrow(expected) || expected == WORD_NULL ||
                                           number_compare(numbers[i], expected) != 0))
                cr_assert_fail("\"%s\" in style %d and unit %d", cells[i].data, style, hints.unit);
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
}

Test(column_parse, date_order_resolves_each_day_of_a_leap_year)
{
    for (sumac_time time = 1704067200 * TIME_SECOND; time < 1735689600 * TIME_SECOND; time += TIME_DAY) {
        static const struct {
            const char *format;
            uint8_t evidence;
        } spellings[] = {{"%m/%d/%Y", DATES_MONTH_FIRST},   {"%-m/%-d/%Y", DATES_MONTH_FIRST},
                         {"%-m/%-d/%y", DATES_MONTH_FIRST}, {"%d-%m-%Y %T", DATES_DAY_FIRST},
                         {"%-d.%-m.%Y", DATES_MONTH_FIRST}, {"%d.%m.%y", DATES_SHORT_DOTTED}};
        for (size_t i = 0; i < countof(spellings); i++) {
            sumac_buffer text = {};
            const sumac_time_rules rules = {.date_evidence = spellings[i].evidence};
            time_format_pattern(time, text_from_string(spellings[i].format), &rules.zone, &text);
            sumac_time parsed;
            time_parse_cells(&(sumac_text){text.data, text.len}, 1, &rules, &parsed);
            cr_assert_eq(parsed, time, "%.*s", (int)text.len, text.data);
            buffer_free(&text);
        }
    }
}
