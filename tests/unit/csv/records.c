/* Checks every CSV read mode against a byte-by-byte reference parser. */
#include "tests/unit/csv/harness.h"

#include "common/base/utf8.h"

#include <stdlib.h>

TestSuite(records, .timeout = 300);

#define HEADER "aa,b,c"

typedef struct {
    const char *cursor, *end;
    char line_end;
} reference_parser;

static bool is_at_field_end(const reference_parser *parser)
{
    return parser->cursor == parser->end || *parser->cursor == ',' || *parser->cursor == parser->line_end;
}

/* Parses a quoted field into `row`. Returns NULL, or an error message if the field is malformed. */
static const char *parse_quoted_field(reference_parser *parser, sumac_buffer *row)
{
    const char *open = parser->cursor++;
    bool is_closed = false;
    while (parser->cursor < parser->end && !is_closed) {
        char byte = *parser->cursor++;
        is_closed = byte == '"' && (parser->cursor == parser->end || *parser->cursor != '"');
        parser->cursor += byte == '"' && !is_closed;
        if (!is_closed)
            buffer_append_byte(row, byte);
    }
    const char *close = parser->cursor;
    while (!is_at_field_end(parser) && (*parser->cursor == ' ' || *parser->cursor == '\r'))
        parser->cursor++;
    if (is_closed && is_at_field_end(parser))
        return nullptr;
    for (parser->cursor = open; parser->cursor < parser->end && *parser->cursor != parser->line_end;)
        parser->cursor++;
    return is_closed && close <= parser->cursor ? "text follows a closing quote" : "a quote is not closed";
}

static void parse_unquoted_field(reference_parser *parser, sumac_buffer *row)
{
    while (!is_at_field_end(parser))
        buffer_append_byte(row, *parser->cursor++);
    while ((parser->cursor == parser->end || *parser->cursor != ',') && row->data[row->len - 1] == '\r')
        row->len--;
}

static void parse_record(reference_parser *parser, unsigned line, bool is_ragged, sumac_buffer *out)
{
    const char *start = parser->cursor, *cause = nullptr;
    sumac_buffer row = {};
    unsigned field_count = 0;
    do {
        parser->cursor += field_count++ > 0;
        buffer_append_byte(&row, '[');
        if (parser->cursor < parser->end && *parser->cursor == '"')
            cause = parse_quoted_field(parser, &row);
        else
            parse_unquoted_field(parser, &row);
        buffer_append_byte(&row, ']');
    } while (parser->cursor < parser->end && *parser->cursor == ',');
    for (; is_ragged && field_count < 3; field_count++)
        buffer_append(&row, "[]", 2);
    int len = (int)(parser->cursor - start);
    while (len && start[len - 1] == '\r')
        len--;
    parser->cursor += parser->cursor < parser->end;

    bool is_skipped = (int)strspn(start, ", ") >= len || text_equal((sumac_text){start, len}, TEXT(HEADER));
    if (cause)
        buffer_printf(out, "%u:!%s<%.*s>\n", line, cause, len, start);
    else if (!is_skipped && field_count != 3)
        buffer_printf(out, "%u:!expected 3 fields, found %u<%.*s>\n", line, field_count, len, start);
    else if (!is_skipped)
        buffer_printf(out, "%u:%.*s\n", line, (int)row.len, row.data);
    buffer_free(&row);
}

static void parse_with_reference(const test_input *input, sumac_buffer *out)
{
    const char *start = input->bytes.data;
    reference_parser parser = {start + sizeof HEADER, start + input->bytes.len, start[sizeof HEADER - 1]};
    for (unsigned line = 1; parser.cursor < parser.end;) {
        for (; start < parser.cursor; start++)
            line += *start == parser.line_end;
        parse_record(&parser, line, input->options.is_ragged, out);
    }
}

static void append_random_choice(uint64_t *seed, const char *const *choices, uint32_t count,
                                 sumac_buffer *out)
{
    buffer_append_text(out, text_from_string(choices[random_below(seed, count)]));
}

/* Generates random records. On average one field in `noise_period` is followed by noise. */
static void generate_records(uint64_t *seed, size_t size, uint32_t noise_period, const char *line_end,
                             sumac_buffer *out)
{
    static const char *const cells[] = {
        "1",
        "",
        "elm",
        "a longer cell that goes on for a while",
        "é€𝄞",
        "\"x\"",
        "\"\"",
        "\"a,b\"",
        "\"say \"\"hi\"\"\"",
        "6\" nail",
        "\"two\nlines\"",
        "\"x\nk,y,1\nz\"",
        "7\"",
        "\"\r\n\"",
        "\",\"",
        "\"\"\"\"",
        "a\"\"b",
    };
    static const char *const noise[] = {
        "\"",     "\"",   ",",    "\n",           "\r",           " ",    "\"\"", "\n" HEADER "\n",
        "\n,,\n", "\xff", "\xc3", "\xed\xa0\x80", "\xe0\x80\x80", "\x80",
    };
    uint32_t kind_count = 1 + random_below(seed, countof(cells));
    for (size_t field = 0; out->len < size; field++) {
        append_random_choice(seed, cells, kind_count, out);
        if (!random_below(seed, noise_period))
            append_random_choice(seed, noise, countof(noise), out);
        buffer_append_text(out, text_from_string(field % 3 < 2 ? "," : line_end));
    }
    out->len -= random_below(seed, 3);
}

static void expect_equal_output(const sumac_buffer *expected, sumac_buffer *actual, const char *read_mode,
                                uint64_t seed)
{
    size_t common_len = 0;
    while (common_len < MIN(expected->len, actual->len) &&
           expected->data[common_len] == actual->data[common_len])
        common_len++;
    size_t context_start = common_len - MIN(common_len, 60);
    if (common_len != expected->len || common_len != actual->len)
        cr_assert_fail("seed %ju, %s: expected\n%.*s\nbut got\n%.*s", (uintmax_t)seed, read_mode,
                       (int)MIN(expected->len - context_start, 200), expected->data + context_start,
                       (int)MIN(actual->len - context_start, 200), actual->data + context_start);
    actual->len = 0;
}

static void check_seed(uint64_t first_seed, size_t size, size_t min_step_bytes)
{
    static const char *const line_ends[] = {"\n", "\n", "\r\n", "\r"};
    uint64_t seed = first_seed;
    const char *line_end = line_ends[random_below(&seed, 4)];
    test_input input = {.options.is_ragged = !random_below(&seed, 4)};
    sumac_buffer bytes = {}, expected = {}, actual = {};
    sumac_error err;
    buffer_printf(&bytes, HEADER "%c", line_end[strlen(line_end) - 1]);
    cr_assert(input_infer_schema(&input, buffer_get_text(&bytes), &err));
    generate_records(&seed, size, 1u << random_below(&seed, 12), line_end, &bytes);
    input.bytes = arena_copy(&input.arena, buffer_get_text(&bytes));
    parse_with_reference(&input, &expected);

    input_read_ranges(&input, size * 2, &actual);
    expect_equal_output(&expected, &actual, "whole", first_seed);
    input_read_ranges(&input, min_step_bytes + random_below(&seed, size / 8), &actual);
    expect_equal_output(&expected, &actual, "in ranges", first_seed);
    input_read_blocks(&input, min_step_bytes + random_below(&seed, size / 8), &actual);
    expect_equal_output(&expected, &actual, "in blocks", first_seed);
    if (size < 200) {
        input_read_ranges(&input, 1, &actual);
        expect_equal_output(&expected, &actual, "at every split", first_seed);
        input_read_blocks(&input, 1, &actual);
        expect_equal_output(&expected, &actual, "in the smallest blocks", first_seed);
    }
    input_free(&input);
    buffer_free(&bytes);
    buffer_free(&expected);
    buffer_free(&actual);
}

/*
 * Generates segments that each mix one kind of row with regular rows. Some have 8 or 9 separators in every 16
 * bytes, on either side of the bits_are_sparse threshold.
 */
static void generate_segments(uint64_t *seed, size_t size, sumac_buffer *out)
{
    static const char *const rows[] = {"1,2,3\n",   "1,,3\n",        "1,,\n",         "\"a,\nb\",,\"c\"\n",
                                       "a,b,c\r\n", "a,b,\"c\"\r\n", "a,6\" nail,\n", "a,\xff,c\n"};
    static const uint32_t noise_periods[] = {1, 3, 2000};
    while (out->len < size) {
        const char *row = rows[random_below(seed, out->len < size / 2 ? 3 : countof(rows))];
        uint32_t noise_period = noise_periods[random_below(seed, countof(noise_periods))];
        for (uint32_t remaining = random_below(seed, 12000); remaining > 0; remaining--)
            buffer_append_text(
                out, text_from_string(random_below(seed, noise_period) ? "plain,rather long,row\n" : row));
    }
}

/* Covers the scanner's quote and CR prediction, and its switch to the 16-bit table in long files. */
static void check_heterogeneous_file(void)
{
    uint64_t seed = 1;
    test_input input = {};
    sumac_buffer bytes = {}, expected = {}, actual = {};
    sumac_error err;
    buffer_printf(&bytes, HEADER "\n");
    cr_assert(input_infer_schema(&input, buffer_get_text(&bytes), &err));
    generate_segments(&seed, 10 * MIB, &bytes);
    input.bytes = arena_copy(&input.arena, buffer_get_text(&bytes));
    parse_with_reference(&input, &expected);
    input_read_ranges(&input, GIB, &actual);
    expect_equal_output(&expected, &actual, "heterogeneous file", 1);
    input_free(&input);
    buffer_free(&bytes);
    buffer_free(&expected);
    buffer_free(&actual);
}

static void check_seeds(void)
{
    check_heterogeneous_file();
    for (uint64_t seed = 0; seed < 1500; seed++)
        check_seed(seed, seed % 3 ? 3000 : 150, 1);
    for (uint64_t seed = 0; seed < 12; seed++)
        check_seed(seed, 300000, 1000);
}

Test(records, native_kernel_matches_reference_parser)
{
    unsetenv("SUMAC_SIMD");
    check_seeds();
}

Test(records, avx2_kernel_matches_reference_parser)
{
    setenv("SUMAC_SIMD", "avx2", 1);
    check_seeds();
}

Test(records, portable_kernel_matches_reference_parser)
{
    setenv("SUMAC_SIMD", "portable", 1);
    check_seeds();
}

static bool is_flagged_invalid_utf8(sumac_text cell, size_t indent)
{
    test_input input = {.options.format = FORMAT_CSV};
    sumac_error err;
    input_infer_schema(
        &input, arena_printf(&input.arena, "k\nx%*s%.*s\n", (int)indent, "", (int)cell.len, cell.data), &err);
    sumac_slice slice = {source_from_memory(input.bytes), &input.schema, .start = 2, .end = UINT64_MAX};
    sumac_record_batch records;
    if (!reader_open(input.reader, &slice, &err) || !reader_read_batch(input.reader, &records, &err))
        cr_assert_fail("%s", err.message);
    source_close(&slice.source);
    input_free(&input);
    return records.needs_utf8_check;
}

Test(records, kernel_flags_only_invalid_utf8)
{
    static const uint8_t boundary_bytes[] = {0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1,
                                             0xc2, 0xdf, 0xe0, 0xe1, 0xed, 0xf0, 0xf4, 0xf5};
    static const uint8_t tails[] = {0x41, 0x80, 0xc2};
    for (size_t i = 0; i < 16 * 16 * 9; i++) {
        const char bytes[] = {boundary_bytes[i % 16], boundary_bytes[i / 16 % 16], tails[i / 256 % 3],
                              tails[i / 768]};
        sumac_text cell = {bytes, sizeof bytes};
        for (size_t indent = 59; indent < 64; indent++)
            if (is_flagged_invalid_utf8(cell, indent) == utf8_is_valid(cell))
                cr_assert_fail("sequence %zu at %zu", i, indent);
    }
}

Test(records, guesses_record_starts_despite_multiline_cells_and_stray_quotes)
{
    static const char *const rows[] = {
        "a,6\" nail,1\n",        "a,7\",2\n",          "b,plain,3\n",
        "c,\"x\nk,y,1\nz\",4\n", "\"p\nq\",r,5\n",     "d,\"say\n\"\"hi\"\"\n,\",6\n",
        "\"\",\"\",\"7\"\n",     "e,f,\"g\nh,i,j\"\n",
    };
    sumac_buffer bytes = {}, actual = {};
    uint64_t seed = 1;
    buffer_printf(&bytes, HEADER "\n");
    while (bytes.len < 20000)
        append_random_choice(&seed, rows, countof(rows), &bytes);
    test_input input = {};
    sumac_error err;
    cr_assert(input_infer_schema(&input, buffer_get_text(&bytes), &err));
    cr_assert_eq(input_read_ranges(&input, 7, &actual), 0);
    input_free(&input);
    buffer_free(&bytes);
    buffer_free(&actual);
}

/* Uses rows of 1 MiB, so that few rows exceed the record size limit. */
static void expect_unclosed_quote_output(bool skips_bad, const char *expected_prefix,
                                         size_t expected_line_count)
{
    sumac_buffer bytes = {}, actual = {};
    buffer_printf(&bytes, "k,v\na,1\n\"open,2\n");
    for (int i = 0; i < 70; i++)
        buffer_printf(&bytes, "%*s,\nb,3\n", (int)MIB, "");
    test_input input = {.options.skips_bad_rows = skips_bad};
    sumac_error err;
    cr_assert(input_infer_schema(&input, buffer_get_text(&bytes), &err));
    buffer_free(&bytes);
    for (int uses_blocks = 0; uses_blocks <= skips_bad; uses_blocks++, actual.len = 0) {
        if (uses_blocks)
            input_read_blocks(&input, 33 * MIB, &actual);
        else
            input_read_ranges(&input, GIB, &actual);
        size_t line_count = 0;
        for (size_t i = 0; i < actual.len; i++)
            line_count += actual.data[i] == '\n';
        cr_assert(text_starts_with(buffer_get_text(&actual), text_from_string(expected_prefix)), "%.*s",
                  TEXT_ARG(buffer_get_text(&actual)));
        cr_assert_eq(line_count, expected_line_count);
    }
    input_free(&input);
    buffer_free(&actual);
}

Test(records, unclosed_quote_past_record_limit_fails_or_is_skipped)
{
    expect_unclosed_quote_output(false, "2:[a][1]\n3: exit 3\n", 2);
    expect_unclosed_quote_output(true, "2:[a][1]\n3:!a quote is not closed<\"open,2>\n5:[b][3]\n", 72);
}
