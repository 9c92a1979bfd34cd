#include "tests/unit/check.h"
#include "tests/unit/expr/fixture.h"
#include "tests/unit/random.h"

TestSuite(evaluator, .init = fixture_setup, .fini = fixture_teardown);

static const sumac_selection first_row = {.count = 1};

Test(evaluator, implements_three_valued_logic)
{
    static const char *const inputs[] = {"false", nullptr, "true"};
    static const char *const expected[] = {"false", "NULL", "true"};
    for (size_t a = 0; a < 3; a++) {
        cr_assert_str_eq(evaluate_row("(not a)", inputs[a], nullptr), expected[2 - a]);
        for (size_t b = 0; b < 3; b++) {
            cr_assert_str_eq(evaluate_row("(and a b)", inputs[a], inputs[b]), expected[MIN(a, b)]);
            cr_assert_str_eq(evaluate_row("(or a b)", inputs[a], inputs[b]), expected[MAX(a, b)]);
        }
    }
}

Test(evaluator, short_circuit_skips_excluded_cells)
{
    cr_assert_str_eq(evaluate_row("(and (> a 1) (> b 1))", "0", "x"), "false");
    cr_assert_str_eq(evaluate_row("(or (> a 1) (> b 1))", "2", "x"), "true");
    cr_assert_str_eq(evaluate_row("(case (> a 1) (+ b 1) 7)", "0", "x"), "7");
    cr_assert_str_eq(evaluate_row("(coalesce a b 0)", "5", "x"), "5");
    cr_assert_str_eq(evaluate_row("(if (and (> a 1) (> b 1)) 1 2)", nullptr, "x"), "2");
    cr_assert_str_eq(evaluate_row("(and (> a 1) (> b 1))", "2", "x"), "column \"b\": \"x\" is not a number");
}

Test(evaluator, invalid_cell_error_has_specific_message_and_hint)
{
    static const char *const cases[][4] = {
        {"(+ a 1)", "1,234", "is an ambiguous number", "--decimal ,"},
        {"(year a)", "03/05/2025", "is an ambiguous date", "--date-format"},
        {"(year a)", "1700000000", "is not a time", "to_timestamp"},
        {"(+ a 1)", "2025-03-05", "is not a number", "date_diff"},
        {"(< a b)", "03/05/2025", "is an ambiguous date", "--date-format"},
        {"(upper a)", "caf\xe9", "is not UTF-8", "--encoding"},
        {"(+ a 1)", "1\xa0", "is not UTF-8", "--encoding"},
        {"(+ (lower a) 1)", "X", "in an expression on column \"a\": \"x\" is not a number", "try_cast"},
    };
    fixture.columns[0].needs_utf8_check = true;
    for (size_t i = 0; i < countof(cases); i++) {
        const char *message = evaluate_row(cases[i][0], cases[i][1], "2025-01-01");
        CHECK(strstr(message, cases[i][2]) && strstr(fixture.err.hint, cases[i][3]), "%s", message);
    }
}

Test(evaluator, column_parsing_uses_number_style_and_null_tokens)
{
    fixture.columns[0].style = NUMBER_STYLE_COMMA;
    cr_assert_str_eq(evaluate_row("(* (coalesce b a) 2)", "1.200,5", "n/a"), "2401.0");
    cr_assert_str_eq(evaluate_row("(try_cast a 'double')", "2,50", nullptr), "2.5");
    cr_assert_str_eq(evaluate_row("(try_cast a 'double')", "x", nullptr), "NULL");
    cr_assert_str_eq(evaluate_row("(> a b)", "10,5", "9.5"), "true");
    fixture.columns[0].row_styles = (const uint8_t[]){NUMBER_STYLE_POINT};
    cr_assert_str_eq(evaluate_row("(+ a 0)", "1,200", nullptr), "1200");

    sumac_expr sum = build_expr("(+ a 1)");
    set_cell(0, 0, "NA");
    sumac_evaluator *strict_evaluator = evaluator_new(fixture.exprs, false);
    evaluator_begin_batch(strict_evaluator, fixture.columns);
    evaluator_compute_vector(strict_evaluator, sum, first_row);
    cr_assert_not_null(evaluator_get_bad_rows(strict_evaluator));
    evaluator_destroy(&strict_evaluator);
}

Test(evaluator, caches_results_and_does_not_copy_unfiltered_columns)
{
    sumac_expr column = build_expr("a"), sum = build_expr("(+ a 1)");
    uint16_t rows[] = {1, 3};
    set_cell(0, 3, "5");
    begin_batch();
    cr_assert_eq(evaluator_compute_vector(fixture.eval, column, (sumac_selection){.count = 4}).cells,
                 fixture.cells[0]);
    const int64_t *words = evaluator_compute_vector(fixture.eval, sum, (sumac_selection){rows, 2}).words;
    cr_assert_eq(evaluator_compute_vector(fixture.eval, sum, (sumac_selection){rows, 2}).words, words);
    rows[1] = 2;
    cr_assert_str_eq(
        format_result(evaluator_compute_vector(fixture.eval, sum, (sumac_selection){rows, 2}), 1), "NULL");
}

Test(evaluator, oversized_results_fail_with_limit_error)
{
    static const char *const cases[][2] = {
        {"(lpad a 1e12 'x')", "x"},
        {"(replace (lpad a 10000 a) a (lpad a 10000 a))", "x"},
        {"(regexp_matches a '^(x+x+)+(y|z)')", "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"},
    };
    for (size_t i = 0; i < countof(cases); i++)
        CHECK(strstr(evaluate_row(cases[i][0], cases[i][1], nullptr), "limit") &&
                  fixture.err.code == SUMAC_ELIMIT,
              "%s", cases[i][0]);

    sumac_expr power = build_expr("a");
    for (int i = 0; i < 40; i++)
        cr_assert(
            expr_pool_add_call(fixture.exprs, "*", (sumac_expr[]){power, power}, 2, &power, &fixture.err));
    set_cell(0, 0, "3");
    begin_batch();
    evaluator_compute_vector(fixture.eval, power, first_row);
    evaluator_get_row_error(fixture.eval, 0, &fixture.err);
    cr_assert_eq(fixture.err.code, SUMAC_ELIMIT);
}

/* Appends a random expression. In a pattern, N is a placeholder for a number and B for a boolean. */
static void append_random_expr(uint64_t *seed, char kind, int depth, sumac_buffer *out)
{
    static const char *const numbers[] = {"a",
                                          "b",
                                          "c",
                                          "2",
                                          "(+ N N)",
                                          "(coalesce N N)",
                                          "(case B N B N N)",
                                          "(case B N)",
                                          "(nullif N N)",
                                          "(greatest N N)"};
    static const char *const conditions[] = {"(< a 2)",  "(= b 1)", "(> c a)",  "(in c 0 3)",   "(and B B B)",
                                             "(or B B)", "(not B)", "(<= N N)", "(_is_null N)", "(and B B)"};
    const char *pattern =
        (kind == 'N' ? numbers : conditions)[random_next_below(seed, depth ? countof(numbers) : 4)];
    for (; *pattern; pattern++)
        if (*pattern == 'N' || *pattern == 'B')
            append_random_expr(seed, *pattern, depth - 1, out);
        else
            buffer_append_byte(out, *pattern);
}

static sumac_expr build_random_expr(uint64_t *seed, char kind)
{
    sumac_buffer source = {};
    append_random_expr(seed, kind, 3, &source);
    buffer_append_byte(&source, '\0');
    sumac_expr expr = build_expr(source.data);
    buffer_free(&source);
    return expr;
}

Test(evaluator, batch_evaluation_matches_single_row_evaluation)
{
    constexpr size_t ROW_COUNT = 40;
    constexpr size_t OUTPUT_COUNT = 3;
    static const char *const cells[] = {"0", "1", "2", "3", "1.0", "1e30", nullptr};
    uint64_t seed = 3;
    for (int iteration = 0; iteration < 150; iteration++) {
        for (size_t row = 0; row < ROW_COUNT; row++)
            for (size_t column = 0; column < FIXTURE_COLUMN_COUNT; column++)
                set_cell(column, row, RANDOM_ITEM(&seed, cells));
        sumac_expr where = build_random_expr(&seed, 'B'), outputs[OUTPUT_COUNT];
        for (size_t i = 0; i < OUTPUT_COUNT; i++)
            outputs[i] = build_random_expr(&seed, i ? 'N' : 'B');

        begin_batch();
        sumac_selection selected =
            evaluator_filter_rows(fixture.eval, where, (sumac_selection){.count = ROW_COUNT});
        sumac_vector values[OUTPUT_COUNT];
        for (size_t i = 0; i < OUTPUT_COUNT; i++)
            values[i] = evaluator_compute_vector(fixture.eval, outputs[i], selected);

        sumac_evaluator *row_evaluator = evaluator_new(fixture.exprs, true);
        size_t selected_index = 0;
        for (uint16_t row = 0; row < ROW_COUNT; row++) {
            sumac_selection single_row = {&row, 1};
            evaluator_begin_batch(row_evaluator, fixture.columns);
            if (evaluator_compute_vector(row_evaluator, where, single_row).words[0] != 1)
                continue;
            CHECK(selected_index < selected.count && selection_get_row(selected, selected_index) == row,
                  "round %d, row %d", iteration, row);
            for (size_t i = 0; i < OUTPUT_COUNT; i++)
                CHECK(
                    strcmp(format_result(evaluator_compute_vector(row_evaluator, outputs[i], single_row), 0),
                           format_result(values[i], selected_index)) == 0,
                    "round %d, row %d", iteration, row);
            selected_index++;
        }
        evaluator_destroy(&row_evaluator);
        CHECK(selected_index == selected.count, "round %d", iteration);
    }
}
