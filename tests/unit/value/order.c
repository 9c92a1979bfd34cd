#include "tests/unit/value/support.h"

static const sumac_time_rules utc;

static int get_sign(int order)
{
    return (order > 0) - (order < 0);
}

/* Compares the sort keys of rows 0 and 1 of `vector`. Returns -1, 0 or 1. */
static int compare_keys(const sumac_vector *vector, sumac_sort_direction direction)
{
    sumac_buffer a = {}, b = {};
    sort_key_append(vector, 0, direction, &utc, &a);
    sort_key_append(vector, 1, direction, &utc, &b);
    int order = get_sign(memcmp(a.data, b.data, MIN(a.len, b.len)));
    CHECK(order != 0 || a.len == b.len, "one key is a prefix of the other");
    CHECK((uint8_t)a.data[0] != SORT_KEY_BEFORE && (uint8_t)a.data[0] != SORT_KEY_AFTER,
          "the key starts with a reserved byte");
    buffer_free(&a);
    buffer_free(&b);
    return order;
}

static void check_order(const sumac_vector *vector, int ascending_order, const char *a, const char *b)
{
    bool has_null = vector_is_null(vector, 0) || vector_is_null(vector, 1);
    for (int variant = 0; variant < 4; variant++) {
        sumac_sort_direction direction = {.is_descending = variant & 1, .nulls_first = variant >> 1};
        bool is_reversed = has_null ? direction.nulls_first : direction.is_descending;
        CHECK(compare_keys(vector, direction) == (is_reversed ? -ascending_order : ascending_order),
              "%s and %s", a, b);
    }
}

Test(order, recognizes_null_tokens)
{
    static const char *const null_tokens[] = {"na", "N/a", "NAN", "Null", "none", "\\n", "-"};
    static const char *const non_tokens[] = {"", "n", "--", "nil", "NA ", "nulls"};
    for (size_t i = 0; i < countof(null_tokens); i++)
        cr_expect(cell_is_null_token(text_from_string(null_tokens[i])), "%s", null_tokens[i]);
    for (size_t i = 0; i < countof(non_tokens); i++)
        cr_expect_not(cell_is_null_token(text_from_string(non_tokens[i])), "%s", non_tokens[i]);
}

Test(order, cells_sort_as_numbers_times_text_and_null)
{
    static const char *const sorted[] = {"-1e30",
                                         "-2",
                                         "-1.5",
                                         "-1e-30",
                                         "-0",
                                         "0",
                                         "0.0",
                                         " 7",
                                         "+7",
                                         "007",
                                         "7",
                                         "7.0",
                                         "7e0",
                                         "9,5",
                                         "10",
                                         "1,234",
                                         "99999999999999999.5",
                                         "100000000000000000",
                                         "1e17",
                                         "31.12.1969",
                                         "2020-01-01T01:00:00+01:00",
                                         "2020/01/01",
                                         "2 Jan 2020",
                                         "",
                                         "\1",
                                         "\1\1",
                                         "\2",
                                         "04/07/2020",
                                         "B",
                                         "a",
                                         "a\1",
                                         "abcdefgh",
                                         "abcdefghi",
                                         "\xc3\xa9",
                                         nullptr};
    uint64_t seed = 7;
    for (size_t i = 0; i < countof(sorted); i++) {
        for (size_t j = 0; j < countof(sorted); j++) {
            sumac_text cells[] = {sorted[i] ? copy_with_padding(sorted[i], &seed) : TEXT_NULL,
                                  sorted[j] ? copy_with_padding(sorted[j], &seed) : TEXT_NULL};
            check_order(&(sumac_vector){.type = TYPE_CELL, .cells = cells}, (i > j) - (i < j), sorted[i],
                        sorted[j]);
        }
    }
}

Test(order, number_keys_sort_by_value_then_by_text)
{
    uint64_t seed = 8;
    for (int iteration = 0; iteration < 30000; iteration++, arena_reset(&arena)) {
        const char *a = generate_decimal(&seed), *b = generate_decimal(&seed);
        if (iteration % 2)
            b = arena_printf(&arena, "%s%s%0*d", a, strchr(a, '.') ? "" : ".", iteration % 23, iteration % 3)
                    .data;
        sumac_number numbers[] = {parse_test_number(a), parse_test_number(b)};
        sumac_text cells[] = {copy_with_padding(a, &seed), copy_with_padding(b, &seed)};
        int value_order = number_compare(numbers[0], numbers[1]);
        check_order(&(sumac_vector){.type = TYPE_NUMBER, .words = numbers}, value_order, a, b);
        check_order(&(sumac_vector){.type = TYPE_CELL, .cells = cells},
                    value_order ? value_order : get_sign(strcmp(a, b)), a, b);
    }
}

Test(order, equal_short_decimals_sort_by_bytes)
{
    static const char *const equal_values[][10] = {
        {" 1.5", "+1.5", "01.5", "1,5", "1.5", "1.5 ", "1.50", "1.500000", "1.5000000", "15e-1"},
        {"-.5", "-0.5", "-0.50", "-0.5e0", "-00.5", "-5.e-1"},
        {"-0.0", ".0", "0", "0.0", "0.00", "00.0"},
        {".001", "0.001", "0.0010", "1.e-3"},
    };
    uint64_t seed = 9;
    for (size_t row = 0; row < countof(equal_values); row++) {
        for (size_t i = 0; i < countof(equal_values[row]) && equal_values[row][i]; i++) {
            for (size_t j = 0; j < i; j++) {
                sumac_text cells[] = {copy_with_padding(equal_values[row][j], &seed),
                                      copy_with_padding(equal_values[row][i], &seed)};
                check_order(&(sumac_vector){.type = TYPE_CELL, .cells = cells}, -1, equal_values[row][j],
                            equal_values[row][i]);
            }
        }
    }
}

Test(order, every_fraction_digit_affects_the_order)
{
    static const char *const prefixes[] = {"0.0000000000000000000000000000000000",
                                           "-7.9999999999999999999999999999999999",
                                           "1234.1000090000000000010000000000090000"};
    static const char *const suffixes[] = {"", "0", "1", "9", "01", "99", "0000000000001"};
    for (size_t i = 0; i < countof(prefixes); i++) {
        for (int len = (int)strcspn(prefixes[i], ".") + 2; prefixes[i][len]; len++) {
            for (size_t pair = 0; pair < countof(suffixes) * countof(suffixes); pair++) {
                const char *a =
                    arena_printf(&arena, "%.*s%s", len, prefixes[i], suffixes[pair / countof(suffixes)]).data;
                const char *b =
                    arena_printf(&arena, "%.*s%s", len, prefixes[i], suffixes[pair % countof(suffixes)]).data;
                sumac_number numbers[] = {parse_test_number(a), parse_test_number(b)};
                check_order(&(sumac_vector){.type = TYPE_NUMBER, .words = numbers},
                            number_compare(numbers[0], numbers[1]), a, b);
            }
        }
    }
}

/* vector_attach_numbers parses a batch only if its first cell is a number, so it must not change any key. */
Test(order, batch_and_scalar_classification_match)
{
    static const char *const fragments[] = {"1", "12", "234", "2024", "0305", "03", "0", ".",
                                            ".", ",",  ",",   "-",    " ",    "e",  "T", "+"};
    uint64_t seed = 10;
    sumac_buffer scalar_key = {}, batch_key = {};
    for (int iteration = 0; iteration < 100000;
         iteration++, arena_reset(&arena), scalar_key.len = batch_key.len = 0) {
        const char *text = "";
        for (size_t remaining = 1 + random_next_below(&seed, 6); remaining > 0; remaining--)
            text = arena_printf(&arena, "%s%s", text, RANDOM_ITEM(&seed, fragments)).data;
        sumac_text cells[] = {copy_with_padding("1", &seed), copy_with_padding(text, &seed)};
        sumac_vector unparsed = {.type = TYPE_TEXT, .cells = cells},
                     parsed = vector_attach_numbers(unparsed, (sumac_type_hints){}, 2, &arena);
        sort_key_append(&unparsed, 1, (sumac_sort_direction){}, &utc, &scalar_key);
        sort_key_append(&parsed, 1, (sumac_sort_direction){}, &utc, &batch_key);
        CHECK(parsed.words && text_equal(buffer_get_text(&scalar_key), buffer_get_text(&batch_key)),
              "the key of %s", text);
        sumac_time time;
        cells_classify_times(&cells[1], 1, &utc, &time);
        sumac_sort_value value = cell_classify_any_style(cells[1], &utc, &arena);
        CHECK(time == WORD_NULL || (value.kind == CELL_TIME && value.word == time), "the time of %s", text);
    }
    buffer_free(&scalar_key);
    buffer_free(&batch_key);
}

Test(order, small_integer_has_a_short_key)
{
    uint64_t seed = 9;
    sumac_text cell = copy_with_padding("100000", &seed);
    sumac_buffer key = {};
    sort_key_append(&(sumac_vector){.type = TYPE_CELL, .cells = &cell}, 0, (sumac_sort_direction){}, &utc,
                    &key);
    cr_expect_leq(key.len, 4);
    buffer_free(&key);
}

Test(order, natural_order_compares_digit_runs_numerically)
{
    static const char *const sorted[] = {"-3",   "2",    "10",     "wk",      "wk02", "wk2",
                                         "wk2b", "wk10", "wk10.9", "wk10.10", "x"};
    uint64_t seed = 1;
    for (size_t i = 0; i < countof(sorted); i++)
        for (size_t j = 0; j < countof(sorted); j++)
            cr_expect_eq(get_sign(cell_compare_natural(copy_with_padding(sorted[i], &seed),
                                                       copy_with_padding(sorted[j], &seed),
                                                       (sumac_type_hints){}, &utc)),
                         (i > j) - (i < j), "%s and %s", sorted[i], sorted[j]);
}
