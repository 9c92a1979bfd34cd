/* Compares each kernel's fast path with a reference implementation. */
#include "common/expr/padded_text.h"
#include "tests/unit/check.h"
#include "tests/unit/expr/fixture.h"
#include "tests/unit/random.h"

#include <fnmatch.h>

TestSuite(kernels, .init = fixture_setup, .fini = fixture_teardown);

static const char *const numbers[] = {"0",
                                      "1",
                                      "-1",
                                      "7",
                                      "-7",
                                      "7.0",
                                      "2.50",
                                      "-0.003",
                                      "144115188075855871",
                                      "-144115188075855872",
                                      "144115188075855872",
                                      "1e-18",
                                      "1e-19",
                                      "3e-61",
                                      "1e-62",
                                      "-1e40",
                                      "379625062.5"};

static sumac_number number_from_string(const char *text)
{
    sumac_number number;
    number_parse(text_from_string(text), NUMBER_STYLE_POINT, &number, &fixture.arena);
    return number;
}

static const char *format_call(const char *name, const char *second_arg)
{
    return arena_printf(&fixture.arena, "(%s a %s)", name, second_arg).data;
}

Test(kernels, narrow_arithmetic_matches_general_arithmetic)
{
    static const struct {
        const char *name;
        sumac_number (*compute)(sumac_number, sumac_number, sumac_arena *);
    } operators[] = {{"+", number_add},
                     {"-", number_subtract},
                     {"*", number_multiply},
                     {"//", number_divide_integer},
                     {"%", number_compute_remainder}};
    for (size_t op = 0; op < countof(operators); op++)
        for (size_t a = 0; a < countof(numbers); a++)
            for (size_t b = 0; b < countof(numbers); b++) {
                sumac_number expected = operators[op].compute(number_from_string(numbers[a]),
                                                              number_from_string(numbers[b]), &fixture.arena);
                const char *actual =
                    evaluate_row(format_call(operators[op].name, "b"), numbers[a], numbers[b]);
                CHECK(strcmp(actual, format_result((sumac_vector){TYPE_NUMBER, .words = &expected}, 0)) == 0,
                      "%s %s %s returned %s", numbers[a], operators[op].name, numbers[b], actual);
            }
}

Test(kernels, numbers_compare_by_value)
{
    static const char *const operators[][2] = {{"<", "tff"},  {"<=", "ttf"}, {"=", "ftf"}, {"<>", "tft"},
                                               {">=", "ftt"}, {">", "fft"},  {"in", "ftf"}};
    for (size_t op = 0; op < countof(operators); op++)
        for (size_t a = 0; a < countof(numbers); a++)
            for (size_t b = 0; b < countof(numbers); b++) {
                char expected = operators[op][1][number_compare(number_from_string(numbers[a]),
                                                                number_from_string(numbers[b])) +
                                                 1];
                CHECK(evaluate_row(format_call(operators[op][0], numbers[b]), numbers[a], nullptr)[0] ==
                              expected &&
                          evaluate_row(format_call(operators[op][0], "b"), numbers[a], numbers[b])[0] ==
                              expected,
                      "%s %s %s", numbers[a], operators[op][0], numbers[b]);
            }
}

static char *generate_random_text(uint64_t *seed, const char *alphabet, size_t max_len)
{
    size_t len = random_next_below(seed, max_len + 1);
    char *text = arena_alloc(&fixture.arena, len + 1);
    for (size_t i = 0; i < len; i++)
        text[i] = alphabet[random_next_below(seed, strlen(alphabet))];
    text[len] = '\0';
    return text;
}

Test(kernels, substring_search_matches_memmem)
{
    uint64_t seed = 4;
    for (int iteration = 0; iteration < 20000; iteration++) {
        sumac_text text = text_from_string(generate_random_text(&seed, "aaab\xe9", 70));
        sumac_text needle = text_from_string(generate_random_text(&seed, "aaab", iteration % 8 ? 4 : 40));
        text.len -= random_next_below(&seed, text.len / 2 + 1); /* bytes past text.len must not match */
        CHECK(padded_text_find(text, needle) == memmem(text.data, text.len, needle.data, needle.len),
              "%s in %s", needle.data, text.data);
    }
}

Test(kernels, like_matches_fnmatch)
{
    uint64_t seed = 5;
    for (int iteration = 0; iteration < 3000; iteration++) {
        char *pattern = generate_random_text(&seed, iteration % 2 ? "aab%" : "aab%_", 6),
             *text = generate_random_text(&seed, "aab", 12);
        char constant_result = evaluate_row(
            format_call("like", arena_printf(&fixture.arena, "'%s'", pattern).data), text, nullptr)[0];
        char column_result = evaluate_row("(like a b)", text, pattern)[0];
        for (char *cursor = pattern; (cursor = strpbrk(cursor, "%_"));)
            *cursor = *cursor == '%' ? '*' : '?';
        char expected = fnmatch(pattern, text, 0) == 0 ? 't' : 'f';
        CHECK(constant_result == expected && column_result == expected, "%s like %s", text, pattern);
    }
}

Test(kernels, invalid_utf8_bytes_are_preserved)
{
    const char *text = "\x80Zo\xc3\xab\xff x\xe2\x82";
    cr_assert_str_eq(evaluate_row("(upper a)", text, nullptr), "\x80ZO\xc3\x8b\xff X\xe2\x82");
    cr_assert_str_eq(evaluate_row("(substr a 4 2)", text, nullptr), "\xc3\xab\xff");
    cr_assert_str_eq(evaluate_row("(length a)", text, nullptr), "8");
    cr_assert_str_eq(evaluate_row("(trim a)", text, nullptr), text);
    cr_assert_str_eq(evaluate_row("(regexp_replace a '[ox]' '-' 'g')", text, nullptr),
                     "\x80Z-\xc3\xab\xff -\xe2\x82");
    cr_assert_str_eq(evaluate_row("(like a '_Zo_%x_')", text, nullptr), "true");
}

Test(kernels, time_bucket_aligns_to_local_time_and_contains_input)
{
    static const char *const zones[] = {"Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe",
                                        "Asia/Kathmandu"};
    static const struct {
        const char *width;
        int minutes;
    } buckets[] = {
        {"[15 minutes]", 15}, {"[45 min]", 45}, {"[1 hour]", 60}, {"[6 hours]", 360}, {"[1 day]", 1440}};
    const sumac_time start_of_2017 = 1483228800 * TIME_SECOND, step = 29 * 60 * TIME_SECOND;
    int64_t times[BATCH_ROWS];
    fixture.columns[0].vector = (sumac_vector){TYPE_TIME, .words = times};
    for (size_t case_index = 0; case_index < countof(zones) * countof(buckets); case_index++) {
        const char *name = zones[case_index % countof(zones)];
        const sumac_zone *zone = &fixture.rules.zone;
        int minutes = buckets[case_index / countof(zones)].minutes;
        expr_pool_destroy(&fixture.exprs);
        cr_assert(zone_load(name, &fixture.rules.zone, &fixture.arena, &fixture.err));
        fixture.exprs = expr_pool_new(&fixture.rules);
        sumac_expr args[] = {build_expr(buckets[case_index / countof(zones)].width),
                             expr_pool_add_column(fixture.exprs, 0, TYPE_TIME, TEXT("a"),
                                                  (sumac_type_hints){})},
                   bucket;
        cr_assert(expr_pool_add_call(fixture.exprs, "time_bucket", args, 2, &bucket, &fixture.err));

        for (int64_t batch = 0; batch < 18; batch++) {
            for (int64_t i = 0; i < BATCH_ROWS; i++)
                times[i] = start_of_2017 + (batch * BATCH_ROWS + i) * step;
            begin_batch();
            const int64_t *starts =
                evaluator_compute_vector(fixture.eval, bucket, (sumac_selection){.count = BATCH_ROWS}).words;
            for (size_t i = 0; i < BATCH_ROWS; i++) {
                sumac_time transition_time;
                sumac_civil_time civil = time_to_civil(starts[i], zone);
                zone_get_offset(zone, starts[i], &transition_time, nullptr);
                CHECK((civil.hour * 60 + civil.minute) % minutes == 0 || starts[i] == transition_time,
                      "%s, %d", name, minutes);
                CHECK(starts[i] <= times[i] && times[i] - starts[i] < (minutes + 60) * 60 * TIME_SECOND,
                      "%s, %d", name, minutes);
            }
        }
    }
}

Test(kernels, negated_classes_match_letters_outside_ascii)
{
    static const char *const classes[] = {"\\S", "\\D", "\\W", "[^a]", "."};
    for (size_t i = 0; i < countof(classes); i++) {
        const char *extract_source =
            arena_printf(&fixture.arena, "(regexp_extract a '%s+')", classes[i]).data;
        const char *replace_source =
            arena_printf(&fixture.arena, "(regexp_replace a '%s' '-' 'g')", classes[i]).data;
        cr_assert_str_eq(evaluate_row(extract_source, "é東😀", nullptr), "é東😀", "%s", classes[i]);
        cr_assert_str_eq(evaluate_row(replace_source, "é東😀", nullptr), "---", "%s", classes[i]);
        cr_assert_str_eq(evaluate_row(replace_source, "é\xff\x80東", nullptr), "----", "%s", classes[i]);
    }
}

Test(kernels, case_conversion_can_change_byte_length)
{
    cr_assert_str_eq(evaluate_row("(|| (lower a) (upper a))", "ȺⱥıK𐐨東ȺⱥıK𐐨東", nullptr),
                     "ⱥⱥık𐐨東ⱥⱥık𐐨東ȺȺIK𐐀東ȺȺIK𐐀東");
}
