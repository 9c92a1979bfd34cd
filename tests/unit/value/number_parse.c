#include "tests/unit/value/support.h"

#include <stdlib.h>

static const char *parse_and_format(const char *text, sumac_number_style style)
{
    sumac_number number;
    sumac_number_status status = number_parse(text_from_string(text), style, &number, &arena);
    return status == NUMBER_OK ? number_to_string(number) : status == NUMBER_AMBIGUOUS ? "?" : "no";
}

Test(number_parse, parses_each_literal_by_style)
{
    /* The input, then the expected result in the UNKNOWN, POINT, COMMA and STRICT styles. */
    static const char *const cases[][5] = {
        {"010", "10", "10", "10", "10"},
        {" +5\t", "5", "5", "5", "5"},
        {"-0.00", "0.00", "0.00", "?", "0.00"},
        {".5", "0.5", "0.5", "?", "0.5"},
        {"5.", "5", "5", "?", "5"},
        {"1.50e1", "15.0", "15.0", "?", "15.0"},
        {"-25E-3", "-0.025", "-0.025", "-0.025", "-0.025"},
        {"1,5e+03", "?", "?", "1500", "?"},
        {"12,5", "?", "?", "12.5", "?"},
        {"1,234", "?", "1234", "1.234", "?"},
        {"1.234", "1.234", "1.234", "1234", "?"},
        {"0.234", "0.234", "0.234", "?", "0.234"},
        {"1,234.5", "1234.5", "1234.5", "?", "1234.5"},
        {"1,234,567", "1234567", "1234567", "?", "1234567"},
        {"-1.234,50", "?", "?", "-1234.50", "?"},
        {"1 234,567", "?", "?", "1234.567", "?"},
        {"1'234.5", "1234.5", "1234.5", "?", "1234.5"},
        {"12\u00a0345", "12345", "12345", "12345", "12345"},
        {"192.168.100.200", "no", "no", "192168100200", "no"},
    };
    for (size_t i = 0; i < countof(cases); i++)
        for (int style = 0; style < 4; style++)
            cr_expect_str_eq(parse_and_format(cases[i][0], style), cases[i][1 + style], "%s in style %d",
                             cases[i][0], style);
}

Test(number_parse, rejects_invalid_numbers)
{
    static const char *const cases[] = {"",         " ",      "-",         ".",     "5,",  "1e",
                                        "e5",       "1e1001", "1e-1001",   "0x10",  "inf", "1,23,456",
                                        "1,2345.6", "1 2",    "1,234 567", "1.2.3", "--1", "12 EUR"};
    for (size_t i = 0; i < countof(cases); i++)
        for (int style = 0; style < 4; style++)
            cr_expect_str_eq(parse_and_format(cases[i], style), "no", "%s in style %d", cases[i], style);
}

Test(number_parse, accepts_at_most_1000_digits)
{
    char digits[1002] = {};
    memset(digits, '7', 1000);
    cr_expect_str_eq(parse_and_format(digits, NUMBER_STYLE_UNKNOWN), digits);
    digits[1000] = '7';
    cr_expect_str_eq(parse_and_format(digits, NUMBER_STYLE_UNKNOWN), "no");
    cr_expect_eq(strlen(parse_and_format("1e1000", NUMBER_STYLE_UNKNOWN)), 1001);
    cr_expect_eq(number_get_scale(parse_test_number("1e-1000")), 1000);
}

Test(number_parse, detects_the_style_of_unambiguous_cells)
{
    cr_expect_eq(number_detect_style(TEXT("12,5")), NUMBER_STYLE_COMMA);
    cr_expect_eq(number_detect_style(TEXT("1.234.567")), NUMBER_STYLE_COMMA);
    cr_expect_eq(number_detect_style(TEXT("0.250")), NUMBER_STYLE_POINT);
    cr_expect_eq(number_detect_style(TEXT("1,234.5")), NUMBER_STYLE_POINT);
    cr_expect_eq(number_detect_style(TEXT("1,234")), NUMBER_STYLE_UNKNOWN);
    cr_expect_eq(number_detect_style(TEXT("10.100.200.250")), NUMBER_STYLE_UNKNOWN);
}

static sumac_text generate_cell(uint64_t *seed, size_t max_len, char separator)
{
    char text[32] = {};
    size_t len = random_next_below(seed, max_len + 1);
    if (len == 0 && random_next_below(seed, 2))
        return TEXT_NULL;
    size_t zero_count = random_next_below(seed, 4) ? 0 : random_next_below(seed, max_len);
    for (size_t i = 0; i < len; i++)
        text[i] = (char)('0' + (i < zero_count ? 0 : random_next_below(seed, 10)));
    if (len && random_next_below(seed, 4))
        text[random_next_below(seed, len)] = separator;
    if (len && random_next_below(seed, 3) == 0)
        text[0] = '-';
    if (len && random_next_below(seed, 5) == 0)
        text[random_next_below(seed, len)] = ".,-+ e/:\x80\xba\xff"[random_next_below(seed, 11)];
    return copy_with_padding(text, seed);
}

Test(number_parse, batch_parser_matches_scalar_parser)
{
    constexpr size_t MAX_COUNT = 100;
    uint64_t seed = 1;
    for (int iteration = 0; iteration < 8000; iteration++) {
        sumac_number_style style = iteration % 4;
        setenv("SUMAC_SIMD", iteration / 4 % 2 ? "portable" : "", 1);
        size_t max_len = 1 + random_next_below(&seed, 27), count = random_next_below(&seed, MAX_COUNT),
               expected_failures = 0;
        sumac_text cells[MAX_COUNT];
        sumac_number numbers[MAX_COUNT];
        for (size_t i = 0; i < count; i++)
            cells[i] = generate_cell(&seed, max_len, style == NUMBER_STYLE_COMMA ? ',' : '.');
        size_t actual_failures = number_parse_cells(cells, count, style, numbers, &arena);
        for (size_t i = 0; i < count; i++) {
            sumac_number expected = WORD_NULL;
            expected_failures +=
                number_parse(cells[i], style, &expected, &arena) != NUMBER_OK && !text_is_null(cells[i]);
            CHECK(number_get_tag(expected) == number_get_tag(numbers[i]) &&
                      !strcmp(number_to_string(expected), number_to_string(numbers[i])),
                  "\"%.*s\" parsed as %s", TEXT_ARG(cells[i]), number_to_string(numbers[i]));
        }
        CHECK(actual_failures == expected_failures, "%zu failures, expected %zu", actual_failures,
              expected_failures);
        arena_reset(&arena);
    }
}
