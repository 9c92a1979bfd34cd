#include "common/value/time_scan.h"
#include "tests/unit/value/support.h"

#include <stdlib.h>
#include <time.h>

static sumac_time_rules load_rules(const char *zone_name)
{
    sumac_time_rules rules = {};
    sumac_error err;
    cr_assert(zone_load(zone_name, &rules.zone, &arena, &err), "%s", err.message);
    return rules;
}

/* Formats `time` by the strftime `pattern`, or as ISO 8601 if `pattern` is NULL. */
static const char *time_to_string(sumac_time time, const char *pattern, const sumac_time_rules *rules)
{
    sumac_buffer text = {};
    if (pattern)
        time_format_pattern(time, text_from_string(pattern), &rules->zone, &text);
    else
        time_format(time, &rules->zone, &text);
    sumac_text copy = arena_copy(&arena, buffer_get_text(&text));
    buffer_free(&text);
    return copy.data;
}

static const char *parse_and_format(const char *text, const sumac_time_rules *rules)
{
    sumac_time time;
    sumac_time_status status = time_parse(text_from_string(text), rules, &time);
    return status == TIME_OK ? time_to_string(time, nullptr, rules) : status == TIME_AMBIGUOUS ? "?" : "no";
}

static void expect_parse_results(const char *const *texts, const char *expected)
{
    static const sumac_time_rules utc;
    for (; *texts; texts++) {
        cr_expect_str_eq(parse_and_format(*texts, &utc), expected, "%s", *texts);
        sumac_sort_value value = cell_classify(text_from_string(*texts), NUMBER_STYLE_UNKNOWN, &utc, &arena);
        cr_expect_eq(value.kind == CELL_TEXT, !is_digit(*expected), "%s", *texts);
    }
}
#define EXPECT_PARSE_RESULTS(expected, ...)                                                                  \
    expect_parse_results((const char *const[]){__VA_ARGS__, nullptr}, expected)

Test(time, parses_every_builtin_format)
{
    EXPECT_PARSE_RESULTS("2021-09-23T00:00:00Z", "2021-09-23", " 2021/9/23 ", "2021.09.23", "20210923T0000",
                         "Sep 23 2021", "23.09.2021", "23/09/2021", "9/23/2021", "23-09-2021", "23 Sep 2021",
                         "23-SEP-2021", "23rd september 2021", "Sept. 23, 2021",
                         "Thursday, September 23, 2021", "2021-09-22T24:00:00", "9/23/2021 12:00 AM",
                         "2021-09-22T23:59:60Z");
    EXPECT_PARSE_RESULTS("2021-09-23T16:05:00Z", "2021-09-23 16:05", "2021-09-23t16:05:00z",
                         "2021-09-23T21:35:00+05:30", "2021-09-23 14:05:00-02", "2021-09-23 16:05:00 UTC",
                         "2021-09-23 18:05:00 +0200 CEST", "20210923T160500Z", "23/Sep/2021:09:05:00 -0700",
                         "Thu, 23 Sep 2021 16:05:00 GMT", "Thu, 23 Sep 2021 17:05 +0100 (BST)",
                         "Thu Sep 23 16:05:00 UTC 2021", "9/23/2021, 4:05:00 pm", "23.09.2021 18:05 GMT+2");
    EXPECT_PARSE_RESULTS("1969-12-31T23:59:59.25Z", "1969-12-31T23:59:59.250Z", "1969-12-31 23:59:59,25",
                         "1969-12-31T23:59:59.250000999999");
    EXPECT_PARSE_RESULTS("2020-04-01T00:00:00Z", "Apr 1 2020", "Wednesday, 1 April 2020");
    EXPECT_PARSE_RESULTS("2020-04-04T00:00:00Z", "04/04/2020");
    EXPECT_PARSE_RESULTS("?", "04/07/2020", "4-7-2020 10:00", "25/03/24");
    EXPECT_PARSE_RESULTS("no", "", "2021-02-29", "1900-02-29", "2021-04-31", "2021-13-01", "13/13/2021",
                         "2021-09-23T", "2021-09-23 25:00", "2021-09-23 13:00 PM", "2021-09-23 10:00 EST",
                         "2021-09/23", "1.2.10", "May 2021", "Monday morning", "2021-09-23T10:00:00+24:00",
                         "10.1.2021.7");
}

Test(time, date_format_takes_precedence)
{
    sumac_time_rules rules = {.date_format = "%m/%d/%y %I.%M%p"};
    cr_expect_str_eq(parse_and_format("04/07/69 12.30am", &rules), "1969-04-07T00:30:00Z");
    cr_expect_str_eq(parse_and_format("2020-01-02", &rules), "2020-01-02T00:00:00Z");
    rules.date_format = "%d/%m/%Y";
    cr_expect_str_eq(parse_and_format("04/25/2020", &rules), "no");
    rules.date_format = "%Y %j %T.%f%z";
    cr_expect_str_eq(parse_and_format("2020 366 01:02:03.5-01", &rules), "2020-12-31T02:02:03.5Z");
    cr_expect_str_eq(parse_and_format("2021 366 01:02:03.5-01", &rules), "no");
    rules.date_format = "%s";
    cr_expect_str_eq(parse_and_format("86400", &rules), "1970-01-02T00:00:00Z");
}

Test(time, resolves_skipped_and_repeated_hours)
{
    sumac_time_rules rules = load_rules("America/New_York");
    cr_expect_str_eq(parse_and_format("2021-03-14 02:30:00", &rules), "2021-03-14T03:30:00-04:00");
    cr_expect_str_eq(parse_and_format("2021-11-07 01:30:00", &rules), "2021-11-07T01:30:00-05:00");
    rules = load_rules("-03:30");
    cr_expect_str_eq(parse_and_format("2021-01-01T00:00:00Z", &rules), "2020-12-31T20:30:00-03:30");
}

Test(time, rejects_an_unknown_zone)
{
    static const char *const names[] = {"Europe/Atlantis", "Europe", "", "zone.tab",
                                        "../zoneinfo/Asia/Tokyo"};
    for (size_t i = 0; i < countof(names); i++) {
        sumac_zone zone;
        sumac_error err;
        cr_expect(!zone_load(names[i], &zone, &arena, &err) && err.code == SUMAC_EUSAGE, "%s", names[i]);
    }
}

Test(time, zones_and_format_codes_match_libc)
{
    static const char *const zones[] = {
        "UTC",          "Europe/Dublin", "America/Santiago", "Australia/Lord_Howe",
        "Asia/Kolkata", "America/Nuuk",  "Pacific/Apia",     "Asia/Jerusalem"};
    static const char pattern[] = "%F %T %a %A %b %B %j %u %w %U %W %G-%V %y %I%p %-d %%";
    uint64_t seed = 5;
    for (size_t i = 0; i < countof(zones); i++) {
        sumac_time_rules rules = load_rules(zones[i]);
        setenv("TZ", zones[i], 1);
        tzset();
        for (int iteration = 0; iteration < 10000; iteration++) {
            time_t seconds = (time_t)random_next_below(&seed, 13000000000) - 4000000000;
            struct tm local;
            char expected[128];
            strftime(expected, sizeof expected, pattern, localtime_r(&seconds, &local));
            sumac_time time = seconds * TIME_SECOND + (int64_t)random_next_below(&seed, 2) * 1230,
                       reparsed = 0;
            const char *actual = time_to_string(time, pattern, &rules);
            CHECK(strcmp(actual, expected) == 0, "%s: %s, expected %s", zones[i], actual, expected);
            actual = time_to_string(time, nullptr, &rules);
            CHECK(time_parse(text_from_string(actual), &rules, &reparsed) == TIME_OK && reparsed == time,
                  "%s", actual);
        }
    }
}

Test(time, batch_parser_matches_general_parser)
{
    constexpr size_t COUNT = 60000;
    static const char *const pattern[] = {
        "%F", "%FT%TZ", "%F %T", "%FT%T.%g%z", "%F %T.%n", "%FT%T.%f%Z", "%d/%b/%Y:%T -0130", "%d/%b/%Y:%T"};
    static sumac_text cells[COUNT];
    static sumac_time times[COUNT];
    sumac_time_rules rules = load_rules("Australia/Adelaide");
    uint64_t seed = 6;
    sumac_time time = 0;
    for (size_t i = 0; i < COUNT; i++) {
        time = i % 50 ? time + 1234567 : (sumac_time)random_next_below(&seed, 2000000000) * TIME_SECOND;
        char *text = (char *)time_to_string(time, RANDOM_ITEM(&seed, pattern), &rules);
        if (random_next_below(&seed, 2))
            text[random_next_below(&seed, strlen(text))] = RANDOM_ITEM(&seed, "012369-+:./ TZ\xf0");
        cells[i] = i % 97 ? copy_with_padding(text, &seed) : TEXT_NULL;
    }
    size_t failure_count = time_parse_cells(cells, COUNT, &rules, times);
    for (size_t i = 0; i < COUNT; i++) {
        sumac_time expected = WORD_NULL, scalar_result = WORD_NULL;
        failure_count -=
            time_parse_general(cells[i], &rules, &expected) != TIME_OK && !text_is_null(cells[i]);
        time_parse(cells[i], &rules, &scalar_result);
        CHECK(times[i] == expected && scalar_result == expected, "%.*s", TEXT_ARG(cells[i]));
    }
    cr_expect_eq(failure_count, 0);
}
