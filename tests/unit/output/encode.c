#include "common/batch/escape.h"
#include "common/batch/packed_row.h"
#include "tests/unit/output/fixture.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(encode, csv_quotes_only_when_required)
{
    sumac_result_schema schema = make_schema("k|#v", LAYOUT_FLAT);
    const char *rows = "plain|1.50;|~;~|-2;a,b|0;say \"hi\"|1;a\tb|1;two\r\nlines|1;caf\xc3\xa9 \xff|1;";
    cr_assert_str_eq(encode_to_string(&schema, ENCODING_CSV, rows),
                     "plain,1.50\n\"\",\n,-2\n\"a,b\",0\n\"say \"\"hi\"\"\",1\na\tb,1\n\"two\r\nlines\",1\n"
                     "caf\xc3\xa9 \\xff,1\n");
    cr_assert_str_eq(encode_to_string(&schema, ENCODING_TSV, "a,b|0;a\tb|1;"), "a,b\t0\n\"a\tb\"\t1\n");
}

Test(encode, single_null_column_is_quoted)
{
    sumac_result_schema key = make_schema("k", LAYOUT_FLAT), measure = make_schema("#v", LAYOUT_FLAT);
    cr_assert_str_eq(encode_to_string(&key, ENCODING_CSV, "~;a;"), "\"\"\na\n");
    cr_assert_str_eq(encode_to_string(&measure, ENCODING_TSV, "~;1;"), "\"\"\n1\n");
}

Test(encode, json_escapes_names_and_cells)
{
    sumac_result_schema schema = make_schema("a\"b", LAYOUT_FLAT);
    cr_assert_str_eq(encode_to_string(&schema, ENCODING_JSONL, "\\\n\x01\x80;~;;-1.5e3;007;"),
                     "{\"a\\\"b\":\"\\\\\\n\\u0001\\\\x80\"}\n{\"a\\\"b\":null}\n{\"a\\\"b\":\"\"}\n"
                     "{\"a\\\"b\":-1.5e3}\n{\"a\\\"b\":\"007\"}\n");
}

Test(encode, json_encodes_each_type)
{
    static const char digits[SUMAC_PADDING] = "12";
    sumac_field fields[] = {{TEXT("key"), TYPE_TEXT, ROLE_KEY},      {TEXT("text"), TYPE_TEXT, ROLE_MEASURE},
                            {TEXT("cell"), TYPE_CELL, ROLE_MEASURE}, {TEXT("bool"), TYPE_BOOL, ROLE_KEY},
                            {TEXT("date"), TYPE_DATE, ROLE_KEY},     {TEXT("time"), TYPE_TIME, ROLE_KEY}};
    sumac_result_schema schema = {.fields = fields, .field_count = countof(fields), .zone = &(sumac_zone){}};
    sumac_vector columns[countof(fields)];
    const sumac_text cell = {digits, 2};
    const int64_t zero = 0;
    for (size_t i = 0; i < countof(fields); i++)
        columns[i] = (sumac_vector){.type = fields[i].type, .cells = &cell, .words = &zero};
    sumac_encoder *encoder = encoder_new(&schema, ENCODING_JSONL);
    sumac_buffer out = {};
    encoder_append(encoder, columns, nullptr, 1, &out, nullptr);
    buffer_append_byte(&out, '\0');
    cr_assert_str_eq(out.data,
                     "{\"key\":\"12\",\"text\":\"12\",\"cell\":12,\"bool\":false,\"date\":\"1970-01-01\","
                     "\"time\":\"1970-01-01T00:00:00Z\"}\n");
    buffer_free(&out);
    encoder_destroy(&encoder);
}

Test(encode, json_numbers_follow_the_json_grammar)
{
    const char *numbers[] = {"0", "-0", "10", "0.50", "1e5", "1E-05", "-2.5e+3", "99999999", "123456789"};
    const char *non_numbers[] = {"-",  "01", "-01", "+1",    ".5",  "5.", "1e", "1e+",
                                 " 1", "1 ", "0x1", "1.2.3", "NaN", "1:", "1/", "12345678a"};
    sumac_result_schema schema = make_schema("k", LAYOUT_FLAT);
    const size_t value_start = strlen("{\"k\":");
    for (size_t i = 0; i < countof(numbers); i++)
        cr_expect_neq(encode_to_string(&schema, ENCODING_JSONL, numbers[i])[value_start], '"', "%s",
                      numbers[i]);
    for (size_t i = 0; i < countof(non_numbers); i++)
        cr_expect_eq(encode_to_string(&schema, ENCODING_JSONL, non_numbers[i])[value_start], '"', "%s",
                     non_numbers[i]);
}

Test(encode, rolled_up_key_is_all_only_in_a_pivot)
{
    sumac_result_schema schema = make_schema("k|#v", LAYOUT_ROLLUP);
    cr_assert_str_eq(encode_to_string(&schema, ENCODING_CSV, "*|3;"), ",3\n");
    cr_assert_str_eq(encode_to_string(&schema, ENCODING_JSONL, "*|3;"), "{\"k\":null,\"v\":3}\n");
    schema.is_pivot = true;
    cr_assert_str_eq(encode_to_string(&schema, ENCODING_CSV, "*|3;"), "(all),3\n");
    cr_assert_str_eq(encode_to_string(&schema, ENCODING_JSONL, "*|3;"), "{\"k\":\"(all)\",\"v\":3}\n");
}

Test(encode, control_characters_are_escaped)
{
    sumac_buffer out = {};
    escape_controls(&out, TEXT("a\033[2J\t\x7f\xc2\x9b\xe2\x80\xae\xed\xa0\x80\xc3\xa9\\\0\xe2\x82"));
    buffer_append_byte(&out, '\0');
    cr_assert_str_eq(out.data, "a\\x1b[2J\\t\\x7f\\u009b\\u202e\\xed\\xa0\\x80\xc3\xa9\\\\x00\\xe2\\x82");
    buffer_free(&out);
}

constexpr size_t COLUMN_COUNT = 3;

/* Returns NULL or up to 49 bytes, mostly letters. The padding is quotes, to detect reads past the end. */
static sumac_text generate_cell(sumac_arena *arena, unsigned *seed)
{
    static const char special_bytes[] = "\",\t\n\r\\\0\x1f\x7f\x80\xc3\xa9";
    if (rand_r(seed) % 9 == 0)
        return TEXT_NULL;
    size_t len = (size_t)rand_r(seed) % 50;
    char *bytes = memset(arena_alloc(arena, len + 16), '"', len + 16);
    for (size_t i = 0; i < len; i++)
        bytes[i] = rand_r(seed) % 40 ? 'a' : special_bytes[(size_t)rand_r(seed) % (sizeof special_bytes - 1)];
    return (sumac_text){bytes, len};
}

static void encode_reference_cell(sumac_encoding encoding, sumac_text cell, size_t column_index,
                                  sumac_buffer *out)
{
    char separator = encoding == ENCODING_CSV ? ',' : '\t';
    bool is_last = column_index == COLUMN_COUNT - 1, is_null = text_is_null(cell);
    if (encoding == ENCODING_PACKED) {
        pack_varint(out, is_null ? DISPLAY_NULL : DISPLAY_TEXT);
        pack_varint(out, cell.len);
        buffer_append_text(out, cell);
    } else if (encoding == ENCODING_JSONL) {
        buffer_printf(out, "%c\"%c\":%s", column_index ? ',' : '{', "abc"[column_index],
                      is_null ? "null" : "\"");
        escape_json(out, cell);
        buffer_printf(out, "%s%s", is_null ? "" : "\"", is_last ? "}\n" : "");
    } else {
        if (!is_null)
            escape_csv(out, cell, separator);
        buffer_append_byte(out, is_last ? '\n' : separator);
    }
}

Test(encode, batch_matches_reference_encoder)
{
    static sumac_text cells[COLUMN_COUNT][BATCH_ROWS];
    sumac_result_schema schema = make_schema("a|b|c", LAYOUT_FLAT);
    sumac_vector columns[COLUMN_COUNT];
    sumac_arena arena = {};
    unsigned seed = 1;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        for (size_t row = 0; row < BATCH_ROWS; row++)
            cells[i][row] = generate_cell(&arena, &seed);
        columns[i] = (sumac_vector){.type = TYPE_CELL, .cells = cells[i]};
    }
    for (sumac_encoding encoding = ENCODING_CSV; encoding <= ENCODING_PACKED; encoding++) {
        sumac_encoder *encoder = encoder_new(&schema, encoding);
        sumac_buffer actual = {}, expected = {};
        size_t row_ends[BATCH_ROWS];
        encoder_append(encoder, columns, nullptr, BATCH_ROWS, &actual, row_ends);
        for (size_t row = 0; row < BATCH_ROWS; row++) {
            for (size_t i = 0; i < COLUMN_COUNT; i++)
                encode_reference_cell(encoding, cells[i][row], i, &expected);
            cr_assert_eq(row_ends[row], expected.len, "encoding %d, row %zu", encoding, row);
            if (row % 50 == 0)
                cr_assert_eq(encoder_slice_rows(encoder, buffer_get_text(&actual), 0, row + 1).len,
                             expected.len);
        }
        cr_assert(text_equal(buffer_get_text(&actual), buffer_get_text(&expected)));
        cr_assert_eq(encoder_slice_rows(encoder, buffer_get_text(&actual), 0, 0).len, 0);
        cr_assert_eq(encoder_slice_rows(encoder, buffer_get_text(&actual), 0, UINT64_MAX).len, actual.len);
        buffer_free(&actual);
        buffer_free(&expected);
        encoder_destroy(&encoder);
    }
    arena_free(&arena);
}

Test(encode, speculative_copy_detects_a_single_special_byte)
{
    static const char special_bytes[] = "\",\t\n\r\x80", normal_text[32] = "0123456789abcdef";
    static sumac_text cells[COLUMN_COUNT][BATCH_ROWS];
    sumac_result_schema schema = make_schema("a|b|c", LAYOUT_FLAT);
    sumac_vector columns[COLUMN_COUNT];
    unsigned seed = 2;
    for (size_t iteration = 0; iteration < 300; iteration++) {
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            for (size_t row = 0; row < BATCH_ROWS; row++)
                cells[i][row] = (sumac_text){normal_text, 1 + (size_t)rand_r(&seed) % 16};
            columns[i] = (sumac_vector){.type = TYPE_CELL, .cells = cells[i]};
        }
        char special_text[32] = "0123456789abcdef";
        sumac_text *target =
            &cells[iteration % COLUMN_COUNT][iteration % 2 ? BATCH_ROWS - 1 : rand_r(&seed) % BATCH_ROWS];
        special_text[(size_t)rand_r(&seed) % target->len] =
            special_bytes[(size_t)rand_r(&seed) % (sizeof special_bytes - 1)];
        target->data = special_text;

        sumac_encoding encoding = iteration % 5 ? ENCODING_CSV : ENCODING_TSV;
        sumac_encoder *encoder = encoder_new(&schema, encoding);
        sumac_buffer actual = {}, expected = {};
        encoder_append(encoder, columns, nullptr, BATCH_ROWS, &actual, nullptr);
        for (size_t cell = 0; cell < (size_t)COLUMN_COUNT * BATCH_ROWS; cell++)
            encode_reference_cell(encoding, cells[cell % COLUMN_COUNT][cell / COLUMN_COUNT],
                                  cell % COLUMN_COUNT, &expected);
        cr_assert(text_equal(buffer_get_text(&actual), buffer_get_text(&expected)), "iteration %zu",
                  iteration);
        buffer_free(&actual);
        buffer_free(&expected);
        encoder_destroy(&encoder);
    }
}
