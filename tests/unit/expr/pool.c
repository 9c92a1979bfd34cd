#include "tests/unit/check.h"
#include "tests/unit/expr/fixture.h"
#include "tests/unit/random.h"

TestSuite(pool, .init = fixture_setup, .fini = fixture_teardown);

static const sumac_type types[FIXTURE_COLUMN_COUNT] = {TYPE_CELL, TYPE_CELL, TYPE_CELL};

static const char *const samples[] = {
    "(case (< a 1e40) (* a 1.50) null)",
    "(and (in b 'x' 'yy' 3) (like b 'x%') true)",
    "(regexp_replace (upper b) '(.)' '\\1\\1' 'g')",
    "(date_trunc 'month' (+ c [1 day]))",
    "(try_cast (coalesce b a) 'decimal(6, 2)')",
    "(greatest a b null)",
};

static void build_samples(sumac_expr *sample_exprs, sumac_buffer *packed)
{
    for (size_t i = 0; i < countof(samples); i++)
        sample_exprs[i] = build_expr(samples[i]);
    expr_pool_pack(fixture.exprs, packed);
    set_cell(0, 0, "2");
    set_cell(1, 0, "3");
    set_cell(2, 0, "2025-01-31");
}

Test(pool, interns_equal_expressions)
{
    cr_assert_eq(build_expr("(substr (+ a 1) 2)"), build_expr("(substring (+ a 1) 2)"));
    cr_assert_eq(build_expr("(+ a 1e50)"), build_expr("(+ a 1e50)"));
    cr_assert_neq(build_expr("(+ a 1)"), build_expr("(+ a 1.0)"));
    cr_assert_neq(build_expr("''"), build_expr("null"));
}

Test(pool, folds_constants)
{
    sumac_vector value;
    cr_assert(expr_pool_get_constant(fixture.exprs, build_expr("(|| (* 0.5 3) (upper 'x'))"), &value));
    cr_assert_str_eq(format_result(value, 0), "1.5X");
    cr_assert_not(expr_pool_get_constant(fixture.exprs, build_expr("(* a 0)"), &value));
}

Test(pool, invalid_call_is_usage_error)
{
    static const char *const cases[][2] = {
        {"(+ 1 'x')", "\"x\" is not a number"},
        {"(sqrt -1)", "no square root"},
        {"(lower a b)", "takes 1 argument, not 2"},
        {"(regexp_matches a '(')", "not a regular expression"},
        {"(regexp_extract a 'x' b)", "must be a constant"},
        {"(date_trunc 'fortnight' a)", "not a unit of time"},
        {"(strftime a '%Y-%q')", "\"%q\" is not a valid time format code"},
        {"(year 5)", "a number cannot be used as a time"},
        {"(< (date a) 5)", "cannot be compared"},
        {"(abs [1 day])", "an interval is not a number"},
        {"(time_bucket [1 month 1 day] a)", "width of a bucket"},
        {"(time_bucket [0 hours] a)", "width of a bucket"},
        {"(cast a 'blob')", "type blob is not supported"},
        {"[3 parsecs]", "counts with units"},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        CHECK(try_build_expr(cases[i][0]) == EXPR_NONE && fixture.err.code == SUMAC_EUSAGE, "%s",
              cases[i][0]);
        CHECK(strstr(fixture.err.message, cases[i][1]), "%s: %s", cases[i][0], fixture.err.message);
    }
}

Test(pool, use_is_pushed_down_through_conditionals)
{
    sumac_expr converted;
    uint8_t uses[FIXTURE_COLUMN_COUNT] = {};
    cr_assert(expr_pool_convert_for_use(fixture.exprs, build_expr("(case (= c 'x') (coalesce a b))"),
                                        USE_NUMBER, &converted, &fixture.err));
    expr_pool_collect_uses(fixture.exprs, converted, uses);
    cr_assert_arr_eq(uses, ((uint8_t[]){1 << USE_NUMBER, 1 << USE_NUMBER, 1 << USE_TEXT}), sizeof uses);
}

Test(pool, enforces_nesting_depth_limit)
{
    sumac_expr one = build_expr("1"), sum = build_expr("a"), next_sum;
    size_t term_count = 0;
    for (; expr_pool_add_call(fixture.exprs, "+", (sumac_expr[]){sum, one}, 2, &next_sum, &fixture.err);
         term_count++)
        sum = next_sum;
    cr_assert_eq(fixture.err.code, SUMAC_ELIMIT);
    cr_assert_eq(term_count, 4096);
    set_cell(0, 0, "4");
    begin_batch();
    cr_assert_str_eq(
        format_result(evaluator_compute_vector(fixture.eval, sum, (sumac_selection){.count = 1}), 0), "4100");
}

Test(pool, unpack_preserves_ids_and_values)
{
    static const char *const expected[] = {"3.00", "false", "33", "2025-02-01T00:00:00Z", "3.00", "3"};
    sumac_expr sample_exprs[countof(samples)];
    sumac_buffer packed = {};
    build_samples(sample_exprs, &packed);
    size_t count = expr_pool_get_count(fixture.exprs);
    expr_pool_destroy(&fixture.exprs);

    fixture.exprs = expr_pool_new(&fixture.rules);
    cr_assert(
        expr_pool_unpack(fixture.exprs, buffer_get_text(&packed), types, FIXTURE_COLUMN_COUNT, &fixture.err));
    buffer_free(&packed);
    cr_assert_eq(expr_pool_get_count(fixture.exprs), count);
    begin_batch();
    for (size_t i = 0; i < countof(samples); i++)
        cr_assert_str_eq(
            format_result(
                evaluator_compute_vector(fixture.eval, sample_exprs[i], (sumac_selection){.count = 1}), 0),
            expected[i]);
}

Test(pool, corrupt_pool_is_rejected_or_safe_to_evaluate)
{
    sumac_expr sample_exprs[countof(samples)];
    sumac_buffer packed = {};
    build_samples(sample_exprs, &packed);
    uint64_t seed = 1;
    size_t rejected_count = 0;
    for (int iteration = 0; iteration < 1500; iteration++) {
        char *byte = &packed.data[random_next_below(&seed, packed.len)], saved = *byte;
        *byte = (char)random_next_below(&seed, iteration % 2 ? 256 : 12);
        sumac_expr_pool *exprs = expr_pool_new(&fixture.rules);
        bool is_valid =
            expr_pool_unpack(exprs, buffer_get_text(&packed), types, FIXTURE_COLUMN_COUNT, &fixture.err);
        sumac_evaluator *eval = evaluator_new(exprs, true);
        evaluator_begin_batch(eval, fixture.columns);
        for (sumac_expr expr = 0; is_valid && expr < expr_pool_get_count(exprs); expr++)
            format_result(evaluator_compute_vector(eval, expr, (sumac_selection){.count = 1}), 0);
        rejected_count += !is_valid;
        evaluator_destroy(&eval);
        expr_pool_destroy(&exprs);
        *byte = saved;
    }
    buffer_free(&packed);
    cr_assert_gt(rejected_count, 500);
}

Test(pool, functions_reject_or_evaluate_random_arguments)
{
    static const char *const operands[] = {
        "a",    "b",  "c",     "null",         "true",    "-1",       "0",     "2.5",
        "1e30", "''", "'day'", "'2025-03-01'", "[1 day]", "(date c)", "(now)", "(* b [1 month])"};
    static const char *const syntax[] = {
        "+",  "-",       "*",    "/",      "//",   "||",    "<",    "=",
        "in", "between", "case", "negate", "like", "ilike", "cast", "_is_distinct_from"};
    const char *const cells[] = {
        "\xc3\xa9\xff\x80", "-99999999999999999", "9999-12-31", nullptr, "", "0001-01-01", "3"};
    for (size_t row = 0; row < 49; row++)
        for (size_t column = 0; column < FIXTURE_COLUMN_COUNT; column++)
            set_cell(column, row, cells[(column + row + column * (row / 7)) % countof(cells)]);
    uint64_t seed = 2;
    size_t name_count = 0, accepted_count = 0;
    while (expr_get_function_name(name_count))
        name_count++;
    for (int iteration = 0; iteration < 8000; iteration++) {
        const char *name = iteration % 4 ? expr_get_function_name(random_next_below(&seed, name_count))
                                         : RANDOM_ITEM(&seed, syntax);
        sumac_text call = arena_printf(&fixture.arena, "(%s %s", name, RANDOM_ITEM(&seed, operands));
        for (size_t extra_arg_count = random_next_below(&seed, 3); extra_arg_count; extra_arg_count--)
            call = arena_printf(&fixture.arena, "%s %s", call.data, RANDOM_ITEM(&seed, operands));
        sumac_expr expr = try_build_expr(arena_printf(&fixture.arena, "%s)", call.data).data);
        if (expr == EXPR_NONE)
            continue;
        accepted_count++;
        begin_batch();
        sumac_vector values = evaluator_compute_vector(fixture.eval, expr, (sumac_selection){.count = 49});
        for (size_t row = 0; row < 49; row++)
            format_result(values, row);
    }
    cr_assert_gt(accepted_count, 1000);
}
