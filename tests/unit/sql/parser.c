#include "coordinator/sql/parser/parser.h"
#include "coordinator/sql/planner/planner.h"
#include "tests/unit/check.h"

#include <stdlib.h>

static const sumac_query_settings settings = {.max_pivot_columns = PIVOT_DEFAULT_COLUMN_LIMIT};
static sumac_arena arena;
static sumac_error err;

static void free_arena(void)
{
    arena_free(&arena);
}

TestSuite(parser, .fini = free_arena);

static const char *format_ast(const sumac_ast_node *node)
{
    const char *text = node->text.data;
    for (size_t i = 0; i < node->args.count; i++)
        text = arena_printf(&arena, "%s %s", text, format_ast(node->args.items[i])).data;
    return node->args.count ? arena_printf(&arena, "(%s)", text).data : text;
}

static void assert_tree(const char *source, const char *expected)
{
    sumac_parser parser = parser_from_string(source, &arena, &err);
    const sumac_ast_node *node = parse_expression(&parser);
    parser_expect_end(&parser);
    cr_assert_not(has_sql_error(&err), "%s: %s", source, err.message);
    cr_assert_str_eq(format_ast(node), expected);
}

Test(parser, operators_follow_sql_precedence)
{
    assert_tree("a - b - c * d", "(- (- a b) (* c d))");
    assert_tree("a or b and not c = 1 or d", "(or a (and b (not (= c 1))) d)");
    assert_tree("a || b + 1 like c", "(like (|| a (+ b 1)) c)");
    assert_tree("a = b is not null", "(not (is null (= a b)))");
    assert_tree("a between 1 and 2 and b not in (3, 4)", "(and (between a 1 2) (not (in b 3 4)))");
    assert_tree("-a::DECIMAL(9, 2)", "(negate (cast a decimal(9,2)))");
}

Test(parser, nested_field_path_parses_as_one_name)
{
    assert_tree("a.\"b c\"[01]['d'].end", "a.b c[1].d.end");
}

Test(parser, unreserved_keywords_parse_as_names)
{
    assert_tree("date(date) < interval + month", "(< (date date) (+ interval month))");
    assert_tree("time + INTERVAL 2 days", "(+ time 2 days)");
}

static void assert_usage_error(const char *sql, const char *expected_message, const char *expected_at_caret)
{
    cr_assert_null(query_from_sql(sql, &settings, &arena, &err), "%s", sql);
    cr_assert_eq(err.code, SUMAC_EUSAGE);
    cr_assert_not_null(strstr(err.message, expected_message), "%s: %s", sql, err.message);
    const char *caret_line = strchr(err.excerpt, '\n') + 1;
    cr_assert_eq(
        strncmp(err.excerpt + strcspn(caret_line, "^"), expected_at_caret, strlen(expected_at_caret)), 0,
        "%s", err.excerpt);
}

Test(parser, unsupported_sql_error_reports_feature_and_location)
{
    assert_usage_error("FROM 'a' NATURAL JOIN 'b'", "NATURAL is not", "NATURAL");
    assert_usage_error("FROM 'a' JOIN 'b' WHERE x", "ON or USING", "WHERE");
    assert_usage_error("FROM '-' a, '-' b", "stdin cannot be read twice", "'-' b");
    assert_usage_error("SELECT 1 except SELECT 2", "EXCEPT is not", "except");
    assert_usage_error("SELECT rank() OVER (GROUPS 1 PRECEDING) FROM 'a'", "a GROUPS frame is not", "GROUPS");
    assert_usage_error("FROM 'a' QUALIFY sum(x) OVER (ROWS 1 PRECEDING EXCLUDE TIES)",
                       "EXCLUDE in a frame is not", "EXCLUDE");
    assert_usage_error("FROM 'a' WHERE abs(SELECT 1)", "subquery", "SELECT");
    assert_usage_error("SELECT DISTINCT ON a FROM 'a'", "expected", "a FROM");
    assert_usage_error("DELETE FROM 'a'", "DELETE is not", "DELETE");
    assert_usage_error("SELECT 1; SELECT 2", "second statement", "SELECT 2");
    assert_usage_error("SELECT lowr(a) FROM 'a'", "no function \"lowr\"", "lowr");
    assert_usage_error("SELECT a[0] FROM 'a'", "from 1", "0");
}

Test(parser, caret_uses_display_width_and_long_lines_are_truncated)
{
    cr_assert_null(query_from_sql("SELECT '日本',\t? FROM 'a'", &settings, &arena, &err));
    cr_assert_str_eq(err.excerpt, "SELECT '日本', ? FROM 'a'\n               ^");
    assert_usage_error(arena_printf(&arena, "SELECT %0900d, ? %0900d", 1, 2).data, "expected an expression",
                       "?");
}

static size_t count_jobs(const char *sql)
{
    size_t job_count = 0;
    for (const sumac_query *query = query_from_sql(sql, &settings, &arena, &err); query;
         query = query_get_subquery(query))
        job_count++;
    return job_count;
}

Test(parser, eligible_subqueries_are_inlined_into_one_job)
{
    cr_assert_eq(count_jobs("SELECT sum(b) FROM (SELECT a + 1 AS b FROM (FROM 't' WHERE a > 0))"), 1);
    cr_assert_eq(count_jobs("PIVOT (UNPIVOT (SELECT a, b FROM 't') ON b) ON a"), 1);
    cr_assert_eq(count_jobs("SELECT a FROM (FROM 't' LIMIT 1)"), 2);
    cr_assert_eq(count_jobs("UNPIVOT (SELECT a AS b FROM 't') ON b"), 2);
    cr_assert_eq(count_jobs("UNPIVOT (UNPIVOT 't' ON a) ON b"), 2);
    cr_assert_eq(count_jobs("SELECT DISTINCT sum(a) FROM (PIVOT 't' ON b) GROUP BY c"), 3);
}

static sumac_plan *plan_sql(const char *sql, bool is_open_ended)
{
    sumac_input_column columns[] = {{.name = TEXT("a")}, {.name = TEXT("b")}, {.name = TEXT("c")}};
    sumac_input_schema schema = {.format = FORMAT_JSONL,
                                 .is_open_ended = is_open_ended,
                                 .is_fully_sampled = true,
                                 .columns = columns,
                                 .column_count = countof(columns)};
    const sumac_query *query = query_from_sql(sql, &settings, &arena, &err);
    return query ? planner_build_plan(query, &(sumac_input_options){}, &(sumac_planner_input){"t", &schema},
                                      1, &err)
                 : nullptr;
}

Test(parser, plan_deduplicates_columns_and_aggregates)
{
    sumac_plan *plan = plan_sql(
        "SELECT sum(a) AS b, SUM(A) + 1, min(DISTINCT a), min(a), late FROM 't' GROUP BY late HAVING b > 1",
        true);
    cr_assert_not_null(plan, "%s", err.message);
    cr_assert_eq(plan->aggregate_count, 2);
    cr_assert_eq(plan->column_count, 2);
    cr_assert(plan->columns[0].is_unconfirmed && !plan->columns[1].is_unconfirmed);
    plan_destroy(&plan);
}

/*
 * Inserts, replaces and deletes tokens in valid queries. Each result must yield a plan or a usage error with
 * a message.
 */
Test(parser, fuzzed_queries_yield_plan_or_usage_error)
{
    static const char *const queries[] = {
        "SELECT a , sum ( b ) FILTER ( WHERE c > 1 ) s , GROUPING ( a ) FROM 't' GROUP BY ROLLUP ( a , c ) "
        "HAVING s > 1 ORDER BY 2",
        "SELECT DISTINCT CASE a WHEN 1 THEN b END , * EXCLUDE ( c ) FROM ( FROM 't' WHERE a IN ( 1 , 2 ) ) x "
        "ORDER BY ALL",
        "PIVOT ( UNPIVOT 't' ON b , c ) ON a IN ( 1 , NULL ) USING first ( value ORDER BY name ) GROUP BY "
        "name ORDER BY 1",
        "WITH w AS ( SELECT a :: DATE + INTERVAL ( b ) DAY d FROM 't' ) SELECT string_agg ( DISTINCT d , ';' "
        ") FROM w LIMIT 1",
        "SELECT a , b FROM 't' ORDER BY c DESC , 1",
    };
    static const char *const fragments[] = {"(",
                                            ")",
                                            ",",
                                            "*",
                                            "a",
                                            "z",
                                            "1",
                                            "9",
                                            "'x'",
                                            "NULL",
                                            "sum ( a )",
                                            "count ( * )",
                                            "",
                                            "",
                                            "",
                                            "( )",
                                            "CUBE ( b )",
                                            ", a",
                                            "+ b",
                                            "GROUPING ( b )",
                                            "INTERVAL 1 DAY",
                                            "AS a"};
    unsigned short seed[3] = {1, 2, 3};
    size_t planned_count = 0;
    for (size_t iteration = 0; iteration < 20000; iteration++) {
        sumac_buffer sql = {};
        for (const char *cursor = queries[iteration % countof(queries)]; *cursor; cursor += *cursor == ' ') {
            size_t len = strcspn(cursor, " ");
            long choice = nrand48(seed) % 40;
            if (choice < 2)
                buffer_printf(&sql, "%s ", fragments[(size_t)nrand48(seed) % countof(fragments)]);
            if (choice > 0)
                buffer_printf(&sql, "%.*s ", (int)len, cursor);
            cursor += len;
        }
        buffer_append_byte(&sql, '\0');
        sumac_plan *plan = plan_sql(sql.data, iteration % 2);
        CHECK(plan || (err.code == SUMAC_EUSAGE && err.message[0]), "%s", sql.data);
        planned_count += plan != nullptr;
        plan_destroy(&plan);
        buffer_free(&sql);
        arena_reset(&arena);
    }
    cr_assert_gt(planned_count, 2000);
}
