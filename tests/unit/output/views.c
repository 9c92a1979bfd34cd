#include "coordinator/output/report.h"
#include "coordinator/output/terminal.h"
#include "tests/unit/output/fixture.h"

#include <criterion/criterion.h>

TestSuite(views, .init = enter_temp_directory, .fini = remove_temp_directory);

static sumac_error err;

static const char *render_view(const char *format, const char *names, sumac_result_layout layout,
                               const char *rows)
{
    sumac_result_schema schema = make_schema(names, layout);
    return render_rows(&schema, format, rows, 1, &err);
}

Test(views, display_width_handles_wide_and_combining_characters)
{
    cr_expect_eq(terminal_measure_text(TEXT("東京")), 4);
    cr_expect_eq(terminal_measure_text(TEXT("e\u0301")), 1);
    cr_expect_eq(terminal_measure_text(TEXT("👩\u200d🔬")), 2);
    cr_expect_eq(terminal_measure_text(TEXT("🇳🇦")), 2);
    cr_expect_eq(terminal_measure_text(TEXT("भारत")), 4);
    size_t width;
    cr_expect(text_equal(terminal_truncate_text(TEXT("a東京"), 4, &width), TEXT("a東")) && width == 3);
}

Test(views, table_aligns_decimal_points_and_separates_subtotals)
{
    cr_assert_str_eq(
        render_view("table", "a|b|#v", LAYOUT_ROLLUP, "東京|x|1.5;東京|*|1.5;~|(all)|100;~|*|100;*|*|101.5;"),
        "a       b            v\n"
        "──────  ───────  ─────\n"
        "東京    x          1.5\n"
        "東京    (all)      1.5\n"
        "\n"
        "(null)  \"(all)\"  100\n"
        "(null)  (all)    100\n"
        "──────  ───────  ─────\n"
        "(all)   (all)    101.5\n");
}

Test(views, markdown_escapes_markup)
{
    cr_assert_str_eq(render_view("markdown", "k|#v", LAYOUT_FLAT, "<b>[x]|1;a\nb|20;"),
                     "| k          |   v |\n"
                     "| ---------- | --: |\n"
                     "| \\<b\\>\\[x\\] |   1 |\n"
                     "| a\\\\nb      |  20 |\n");
}

static const char expected_tree[] = "a / b    v  share\n"
                                    "───────  ─  ─────\n"
                                    "(all)    8\n"
                                    "├─ n     4  50.0%\n"
                                    "│  ├─ x  1  25.0%\n"
                                    "│  └─ y  3  75.0%\n"
                                    "└─ s     4  50.0%\n";

Test(views, tree_prints_parents_first_for_any_row_order)
{
    cr_expect_str_eq(render_view("tree", "a|b|#v", LAYOUT_ROLLUP, "n|x|1;n|y|3;n|*|4;s|*|4;*|*|8;"),
                     expected_tree);
    cr_expect_str_eq(render_view("tree", "a|b|#v", LAYOUT_ROLLUP, "*|*|8;n|*|4;n|x|1;n|y|3;s|*|4;"),
                     expected_tree);
}

Test(views, tree_leaves_missing_subtotals_blank)
{
    cr_assert_str_eq(render_view("tree", "a|b|#v", LAYOUT_ROLLUP, "n|x|1;s|x|1;s|*|4;"), "a / b  v  share\n"
                                                                                         "─────  ─  ─────\n"
                                                                                         "n\n"
                                                                                         "└─ x   1\n"
                                                                                         "s      4\n"
                                                                                         "└─ x   1  25.0%\n");
}

Test(views, tree_preserves_duplicate_rows_of_flat_result)
{
    cr_assert_str_eq(render_view("tree", "a|b|#v", LAYOUT_FLAT, "n|x|1;n|x|2;"), "a / b  v\n"
                                                                                 "─────  ─\n"
                                                                                 "n\n"
                                                                                 "├─ x   1\n"
                                                                                 "└─ x   2\n");
}

static size_t count_occurrences(const char *text, const char *substring)
{
    size_t count = 0, len = strlen(substring);
    for (; *text; text++)
        count += *text == *substring && strncmp(text, substring, len) == 0;
    return count;
}

Test(views, spilled_rows_are_all_rendered)
{
    constexpr size_t REPEAT_COUNT = 40000;
    sumac_result_schema schema = make_schema("a|b|#v", LAYOUT_ROLLUP);
    const char *formats[] = {"table", "markdown", "tree", "html"};
    for (size_t i = 0; i < countof(formats); i++) {
        const char *text =
            render_rows(&schema, formats[i], "north|Zebra|1;north|*|1;south|Zebra|2;", REPEAT_COUNT, &err);
        cr_expect_eq(count_occurrences(text, "Zebra"), 2 * REPEAT_COUNT, "%s", formats[i]);
    }
}

Test(views, exceeding_format_limits_fails)
{
    sumac_result_schema schema = make_schema("k", LAYOUT_FLAT);
    cr_expect(!render_rows(&schema, "xlsx", "a;a;a;a;a;a;a;a;", 1048576 / 8, &err) &&
              err.code == SUMAC_ELIMIT);
    cr_expect(!render_rows(&schema, "html", "a;a;a;a;a;a;a;", 500003 / 7, &err) && err.code == SUMAC_ELIMIT);
    static char long_cell[32769];
    memset(long_cell, 'a', 32768);
    cr_expect(!render_rows(&schema, "xlsx", long_cell, 1, &err) && err.code == SUMAC_ELIMIT);
    cr_expect(render_rows(&schema, "xlsx", long_cell + 1, 1, &err), "%s", err.message);
}

Test(views, progress_shows_rate_remaining_time_and_worker_count)
{
    sumac_buffer out = {};
    report_format_progress((sumac_progress){30000, 1500000000, 6000000000, 8}, &out);
    buffer_append_byte(&out, '\n');
    report_format_progress((sumac_progress){1000, 2500, 0, 1}, &out);
    buffer_append_byte(&out, '\0');
    cr_assert_str_eq(out.data, "█████░░░░░░░░░░░░░░░  25%  1.5 GB  50 MB/s  1:30 left  8 workers\n"
                               "2.5 kB  2.5 kB/s  1 worker");
    buffer_free(&out);
}
