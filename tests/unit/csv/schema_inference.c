#include "tests/unit/csv/harness.h"

#include "common/io/splitter.h"

TestSuite(schema_inference, .timeout = 60);

/* Appends "DELIMITER DATA_LINE [name][name]" and "; note" for each note, or the error message, to `out`. */
static void format_inferred_schema(sumac_text bytes, sumac_input_options options, sumac_buffer *out)
{
    test_input input = {.options = options};
    sumac_error err;
    if (input_infer_schema(&input, bytes, &err)) {
        const sumac_input_schema *schema = &input.schema;
        buffer_printf(out, "%c %ju ", schema->is_empty ? '0' : schema->delimiter,
                      (uintmax_t)schema->data_line);
        for (size_t i = 0; i < schema->column_count; i++)
            buffer_printf(out, "[%.*s]", TEXT_ARG(schema->columns[i].name));
        for (size_t i = 0; i < schema->note_count; i++)
            buffer_printf(out, "; %.15s", schema->notes[i].data);
    } else {
        buffer_printf(out, "%s", err.message);
    }
    input_free(&input);
}

#define AMBIGUOUS_HEADER                                                                                     \
    "t.csv: the first row has the types of the rows below it, so it may be a header or data"

Test(schema_inference, detects_delimiter_and_header)
{
    static const struct {
        const char *bytes, *expected;
        sumac_input_options options;
    } cases[] = {
        {"", "0 0 "},
        {"\xef\xbb\xbf\r\n", "0 0 "},
        {",,\n,,\n", "0 2 "},
        {"a,b", ", 1 [a][b]"},
        {"a|b\rx|1\r", "| 1 [a][b]"},
        {"\"a\nb\",c\rx,1\r", ", 1 [a\nb][c]"},
        {"a,6\" b\rx,1\r", ", 1 [a][6\" b]"},
        {"a,b\r\r\nx,1\r\r\n", ", 1 [a][b]"},
        {"a\tb, c\nx\ty, z\n", "\t 1 [a][b, c]"},
        {"item;cost, net\nx;1,5\n", "; 1 [item][cost, net]; reading decimal"},
        {"a,b\nx;y;z,1\np;q;r,2\n", ", 1 [a][b]"},
        {"\"a;b\",c\n\"x;y\",1\n", ", 1 [a;b][c]"},
        {"cost\n1,5\n2\n", "; 1 [cost]; reading decimal"},
        {"name\nash\nyew\nfir, tall\nbox\n", ", 1 [name]"},
        {"sep=|\na;x|b\n", "| 2 [a;x][b]"},
        {"\n\na,b\nx,1\n", ", 3 [a][b]"},
        {"Harvest\na,b\nx,y\n", ", 2 [a][b]; skipped 1 title"},
        {"Harvest,,\n,,\na,b,c\nx,y,z\n", ", 3 [a][b][c]; skipped 1 title"},
        {"Harvest,\na,b\nx,1\n", ", 2 [a][b]; skipped 1 title"},
        {"Harvest, north\nland;1999;2000\nx;5;6\n", "; 2 [land][1999][2000]; skipped 1 title"},
        {"Made May 5, 2020\na,b,c\nx,y,1\n", ", 2 [a][b][c]; skipped 1 title"},
        {"Harvest\n\na,b\n", ", 3 [a][b]; skipped 1 title"},
        {"Harvest\na,b\nx,1\ny,2,3\n", ", 2 [a][b]; skipped 1 title"},
        {"name\na\nb\nc\nd\nfir, tall\nyew, old\n", ", 1 [name]"},
        {"a, b\nx, 1\n", ", 1 [a][b]"},
        {"a, \"b, c\"\nx, 1\n", ", 1 [a][b, c]"},
        {"a,b, c\nx,y, 1\n", ", 1 [a][b][ c]"},
        {"a,b,\nx,1\n", ", 1 [a][b]"},
        {"a,b,\nx,1,\n", ", 1 [a][b][c3]"},
        {"a,b,c\nx,y,1\n,\"Total\",1\n,,\n", ", 1 [a][b][c]"},
        {"a,b\ntotal,1\ntotal,1\n", ", 1 [a][b]"},
        {"a,b,c,d\nx,y\np,q\n", ", 1 [a][b][c][d]"},
        {"a,b\n1,x,5\n2,y,6\n", ", 1 [a][b]"},
        {",a\nx,y\np,q\n", ", 1 [c1][a]"},
        {"a,\nx,y\np,q\n", ", 1 [a][c2]"},
        {"a,,,\nx,1,2,3\ny,4,5,6\n", ", 1 [a][c2][c3][c4]"},
        {"a,a, ,c2,A\n", ", 1 [a][c2_][c3][c2][A]"},
        {"x,1.5\ny,2.5\n", AMBIGUOUS_HEADER},
        {"x,1.5\ny,2.5\n", ", 1 [x][1.5]", {.has_header = true}},
        {"x,2024-01-01\ny,2024-01-02\n", AMBIGUOUS_HEADER},
        {"x,2000\ny,8\n", AMBIGUOUS_HEADER},
        {"x,2001,2000\ny,8,9\n", AMBIGUOUS_HEADER},
        {"x,10.0.0.1\ny,10.0.0.2\n", AMBIGUOUS_HEADER},
        {"age,0-4,5-9\nx,8,9\n", ", 1 [age][0-4][5-9]"},
        {"Bank,North,x\nIBAN,XY12,y\n\na,b\nx,1\n", ", 4 [a][b]; skipped 2 title"},
        {"Owner:,Ann\nBalance:,5\n\na,b\nx,1\n", ", 4 [a][b]; skipped 2 title"},
        {"a,b\nx,1\n\ny,none left\nz,2\n", ", 1 [a][b]"},
        {"a,b\n\ny,none left\nz,2\n", ", 1 [a][b]"},
        {"a,b\nx,y\n\np,q\nr,s\n", ", 1 [a][b]"},
        {"land,2024-01-01\nx,5\n", ", 1 [land][2024-01-01]"},
        {"x;1\ny;2\n", "; 0 [c1][c2]", {.no_header = true}},
        {"x\ny,2,3\n", ", 0 [c1][c2][c3]", {.no_header = true, .is_ragged = true}},
        {"p,q\na,b\nx,1\n", ", 2 [a][b]", {.skip_lines = 1}},
        {"a,b\n", "0 1 ", {.skip_lines = 5}},
        {"a,b\nx,y\n", "\t 1 [a,b]", {.format = FORMAT_TSV}},
        {"caf\xe9,b\n", "t.csv: the header is not UTF-8"},
        {"\"a,b\n", "t.csv: in the header: a quote is not closed"},
        {"PK\3\4", "t.csv: damaged xlsx workbook: its zip archive is truncated, corrupt or encrypted"},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        sumac_buffer actual = {};
        format_inferred_schema(text_from_string(cases[i].bytes), cases[i].options, &actual);
        cr_expect_str_eq(actual.data, cases[i].expected, "input %s: actual %s", cases[i].bytes, actual.data);
        buffer_free(&actual);
    }
}

Test(schema_inference, infers_text_columns_and_number_styles)
{
    test_input input = {};
    sumac_error err;
    cr_assert(input_infer_schema(&input,
                                 TEXT("comma;point;unsure;word;day;mixed\n"
                                      "1.234;0.25;1.234;NA;03/04/2024;NA\n"
                                      "12,5;1,000;7;ash;2024-03-04;4\n"),
                                 &err));
    const sumac_input_column *columns = input.schema.columns;
    cr_expect_eq(type_hints_get_style(columns[0].hints), NUMBER_STYLE_COMMA);
    cr_expect_eq(type_hints_get_style(columns[1].hints), NUMBER_STYLE_POINT);
    cr_expect_eq(type_hints_get_style(columns[2].hints), NUMBER_STYLE_STRICT);
    for (size_t i = 0; i < 6; i++)
        cr_expect_eq(columns[i].hints.has_text, i == 3, "column %zu", i);
    cr_expect_eq(input.schema.note_count, 2);
    input_free(&input);
}

static sumac_input_schema infer_with_sample_kind(sumac_text bytes, sumac_sample_kind kind,
                                                 bool *needs_more_input, sumac_arena *arena)
{
    sumac_source *source = source_from_memory(bytes);
    sumac_input_schema schema = {};
    sumac_error err;
    cr_assert(infer_input_schema(source, kind, "-", &(sumac_input_options){}, &schema, needs_more_input,
                                 arena, &err));
    source_close(&source);
    return schema;
}

Test(schema_inference, ignores_bytes_after_the_sample)
{
    sumac_buffer bytes = {};
    sumac_arena arena = {};
    buffer_printf(&bytes, "k,v\n");
    while (bytes.len < INPUT_SAMPLE_BYTES)
        buffer_printf(&bytes, "a,1\n");
    buffer_printf(&bytes, "a,word\n");
    bool needs_more_input;
    for (sumac_sample_kind kind = SAMPLE_RAW_SOURCE; kind <= SAMPLE_STREAM_PREFIX; kind++) {
        sumac_input_schema schema =
            infer_with_sample_kind(buffer_get_text(&bytes), kind, &needs_more_input, &arena);
        cr_assert(!needs_more_input && schema.column_count == 2 && !schema.columns[1].hints.has_text);
    }
    infer_with_sample_kind((sumac_text){bytes.data, 2}, SAMPLE_STREAM_PREFIX, &needs_more_input, &arena);
    cr_assert(needs_more_input);
    buffer_free(&bytes);
    arena_free(&arena);
}
