#include "tests/unit/logs/harness.h"

#include "common/value/json.h"
#include "tests/unit/random.h"
#include "worker/scan/json/scanner.h"

static test_scan make_jsonl_scan(const char *names)
{
    return (test_scan){.options.format = FORMAT_JSONL, .projection = names};
}

Test(jsonl, preserves_value_text)
{
    expect_rows(make_jsonl_scan("v"),
                "{\"v\":-1.50E+3}\n"
                "{\"v\":\"\"}\n"
                "{\"v\":null}\n"
                "{}\n"
                "  \n"
                "{\"v\":false}\r\n"
                "{\"v\":NaN}\n"
                "{\"v\": [1, {\"a\":\"]\"}] }\n"
                "\357\273\277{\"v\":{}}\n",
                "-1.50E+3\n"
                "\n"
                "~\n"
                "~\n"
                "false\n"
                "NaN\n"
                "[1, {\"a\":\"]\"}]\n"
                "{}\n");
}

Test(jsonl, decodes_escapes)
{
    expect_rows(make_jsonl_scan("v"),
                "{\"\\u0076\":\"\\\"\\\\\\/\\t\\u00e9\"}\n"
                "{\"v\":\"\\ud83d\\ude00\"}\n"
                "{\"v\":\"\\ud83d-\\ude00\\ud83d\\u0041\"}\n"
                "{\"v\":\"a\\u0000b\"}\n"
                "{\"w\":\"\\q\",\"v\":\"\\\\\"}\n"
                "{\"v\":\"\\u12\"}\n",
                "\"\\/\té\n"
                "😀\n"
                "�-��A\n"
                "a\\0b\n"
                "\\\n"
                "!malformed JSON: expected a string whose escapes are valid at byte 6\n");
}

Test(jsonl, name_matches_nested_path_or_dotted_key)
{
    expect_rows(make_jsonl_scan("a.b.c,t[2].n,t[1]"),
                "{\"a\":{\"b\":{\"c\":1}},\"t\":[0,{\"n\":2},{\"n\":3}]}\n"
                "{\"a.b\":{\"c\":2},\"t[1]\":\"key\"}\n"
                "{\"a\":{\"b.c\":3},\"t\":{\"1\":5}}\n"
                "{\"a.b.c\":4,\"a\":{\"x\":0}}\n"
                "{\"x\":{\"a.b.c\":5},\"a\":[{\"b.c\":5}],\"\":{\"a.b.c\":5}}\n",
                "1|2|0\n"
                "2|~|key\n"
                "3|~|~\n"
                "4|~|~\n"
                "~|~|~\n");
}

Test(jsonl, last_duplicate_key_replaces_entire_value)
{
    expect_rows(make_jsonl_scan("v,a.b"),
                "{\"v\":1,\"v\":2,\"a\":{\"b\":1,\"b\":2}}\n"
                "{\"v\":1,\"v\":null,\"a\":{\"b\":1},\"a\":{\"c\":2}}\n"
                "{\"a\":{\"b\":1},\"a\":7}\n"
                "{\"a\":{\"c\":1},\"a.b\":3,\"a\":{}}\n",
                "2|2\n"
                "~|~\n"
                "~|~\n"
                "~|3\n");
}

Test(jsonl, sample_determines_case_sensitivity)
{
    test_scan scan = make_jsonl_scan("id,level,Level");
    scan.sample = "{\"id\":1,\" LEVEL \":2}\n";
    expect_rows(scan,
                "{\"ID\":1,\" LEVEL \":2}\n"
                "{\"level\":3,\"LEVEL\":4,\"id\":5}\n",
                "~|2|2\n"
                "5|3|4\n");
}

Test(jsonl, reports_syntax_errors_outside_the_projection)
{
    expect_rows(make_jsonl_scan("v"),
                "{\"v\":1,\"w\":}\n"
                "{\"v\":1,\"w\":tru}\n"
                "{\"v\":1,\"w\":1.2.3}\n"
                "{\"v\":1,\"w\":[1}}\n"
                "{\"v\":1,,}\n"
                "{\"v\" 1}\n"
                "{\"v\":1,\"w\":\"x\\\"}\n"
                "{\"v\":1}{\"v\":2}\n"
                "[1]\n"
                "{\"v\":1}\n",
                "!malformed JSON: expected a value at byte 12\n"
                "!malformed JSON: expected a value at byte 12\n"
                "!malformed JSON: expected a comma or } at byte 15\n"
                "!malformed JSON: expected a comma or ] at byte 14\n"
                "!malformed JSON: expected a key in double quotes at byte 8\n"
                "!malformed JSON: expected a colon at byte 6\n"
                "!malformed JSON: expected a closing quote, but the line ends\n"
                "!malformed JSON: expected the end of the line at byte 8\n"
                "!malformed JSON: expected an object at byte 1\n"
                "1\n");
}

Test(jsonl, lists_leaves_in_order_of_first_occurrence)
{
    expect_columns(make_jsonl_scan(nullptr),
                   "{\"b\":1,\"h\":{\"s\":2,\"u\":{\"p\":null}},\"t\":[{\"x\":1}]}\n"
                   "{\"a\\u0062\":{},\"h\":{\"m\":1},\"b\":2}\n",
                   "b,h.s,h.u.p,t,ab,h.m");
}

Test(jsonl, finds_new_leaves_despite_cached_transitions)
{
    expect_columns(make_jsonl_scan(nullptr),
                   "{\"a\":{\"x\":1}}\n{\"b\":{\"y\":1}}\n{\"c\":{}}\n{\"b\":{\"x\":1}}\n{\"c\":{\"x\":1}}\n{"
                   "\"a\":{}}\n",
                   "a.x,b.y,c,b.x,c.x,a");
}

Test(jsonl, limits_nesting_depth)
{
    sumac_buffer lines = {};
    for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
        buffer_printf(&lines, "{\"v\":1,\"w\":");
        for (size_t i = 0; i < 2 * (depth - 1); i++)
            buffer_append_byte(&lines, i < depth - 1 ? '[' : ']');
        buffer_printf(&lines, "}\n");
    }
    expect_rows(make_jsonl_scan("v"), lines.data,
                "1\n!!JSON nesting is deeper than the limit of 1024 levels\n");
    buffer_free(&lines);
}

static void append_string(sumac_buffer *out, uint64_t *seed)
{
    static const char *const fragments[] = {
        "a", "7", "\\\\", "\\\"", "\\n", "\\u00e9", ":", "},", "some plain words"};
    buffer_append_byte(out, '"');
    for (size_t count = random_next_below(seed, random_next_below(seed, 8) ? 4 : 40); count; count--)
        buffer_printf(out, "%s", RANDOM_ITEM(seed, fragments));
    buffer_append_byte(out, '"');
}

static void append_value(sumac_buffer *out, size_t depth, uint64_t *seed)
{
    static const char *const keys[] = {
        "a", "b", "A", "a.b", "t", "x:y", "a key that is longer than a pattern is"};
    static const char *const scalars[] = {"0", "12345", "-7", "1.25", "3e-2", "true", "null", "-Infinity"};
    size_t kind = depth == 0 ? 0 : depth < 3 ? random_next_below(seed, 6) : 2 + random_next_below(seed, 4);
    if (kind >= 4) {
        append_string(out, seed);
    } else if (kind >= 2) {
        buffer_printf(out, "%s", RANDOM_ITEM(seed, scalars));
    } else {
        buffer_append_byte(out, "{["[kind]);
        for (size_t i = 0, count = random_next_below(seed, 4); i < count; i++) {
            buffer_printf(out, "%s", i ? "," : "");
            if (kind == 0)
                buffer_printf(out, "\"%s\":%s", RANDOM_ITEM(seed, keys),
                              random_next_below(seed, 20) ? "" : " ");
            append_value(out, depth + 1, seed);
        }
        buffer_append_byte(out, "}]"[kind]);
    }
}

/* A few records repeat often, so that their transitions are cached when a mutated copy is scanned. */
Test(jsonl, kernel_matches_scalar_parser)
{
    static const char *const projections[] = {"", "a,b", "a.b,a.a.t,A", "t[1],t[2].a,t,a[3]",
                                              "B,x:y,a key that is longer than a pattern is"};
    for (uint64_t iteration = 0; iteration < 40; iteration++) {
        uint64_t seed = iteration;
        sumac_buffer lines = {}, record = {};
        for (size_t i = 0; i < 1500; i++) {
            uint64_t record_seed = iteration * 1000 + random_next_below(&seed, iteration % 2 ? 10 : 300);
            record.len = 0;
            append_value(&record, 0, &record_seed);
            append_mutated(&lines, buffer_get_text(&record), "\"\\{}[]:, \t\r09-.ea\xff", &seed);
        }
        test_scan scan = make_jsonl_scan(projections[iteration % countof(projections)]);
        scan.sample = "{\"b\":1}\n";
        scan.capacity = 1 + random_next_below(&seed, 400);
        cr_expect_gt(expect_kernel_matches_parser(scan, buffer_get_text(&lines)), 900);
        buffer_free(&lines);
        buffer_free(&record);
    }
}

Test(jsonl, kernel_matches_scalar_parser_on_unique_keys_and_long_lines)
{
    constexpr size_t LINE_COUNT = 45000;
    sumac_buffer lines = {};
    for (int i = 0; i < LINE_COUNT; i++) {
        int width = i % 20000 ? 0 : (int)JSON_INDEX_BYTES - 2000 + i / 10;
        buffer_printf(&lines, "{\"m\":{\"k%d\":1},\"r%d\":\"%*s\",\"v\":%d}\n", i, i < 10000 ? 0 : i, width,
                      "", i);
    }
    test_scan scan = make_jsonl_scan("v");
    scan.sample = "{}\n";
    scan.capacity = BATCH_ROWS;
    cr_expect_eq(expect_kernel_matches_parser(scan, buffer_get_text(&lines)), LINE_COUNT);
    buffer_free(&lines);
}
