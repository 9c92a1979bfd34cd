#include "tests/unit/logs/harness.h"

#include "common/base/memory.h"
#include "tests/unit/random.h"
#include "worker/scan/lines/line.h"

/* Copies `text` with exactly SUMAC_PADDING bytes of padding, so that a sanitizer detects over-reads. */
static sumac_text copy_with_padding(sumac_text text)
{
    char *copy = mem_alloc(text.len + SUMAC_PADDING);
    memset(mempcpy(copy, text.data, text.len), '"', SUMAC_PADDING);
    return (sumac_text){copy, text.len};
}

static bool infer_schema(const test_scan *scan, sumac_text lines, sumac_input_schema *schema,
                         sumac_arena *arena, sumac_error *err)
{
    sumac_sample sample = {.lines = copy_with_padding(scan->sample ? text_from_string(scan->sample) : lines),
                           .is_complete = true};
    *schema = (sumac_input_schema){.format = scan->options.format, .line_end = '\n'};
    bool ok = format_find(schema->format)->infer_schema(&sample, &scan->options, schema, arena, err);
    free((void *)sample.lines.data);
    return ok;
}

static sumac_binding make_binding(const test_scan *scan, const sumac_input_schema *schema, sumac_arena *arena)
{
    sumac_text *projection = nullptr;
    size_t count = 0;
    for (sumac_text rest = text_from_string(scan->projection ? scan->projection : ""); rest.len;)
        *ARENA_PUSH(arena, projection, count) = arena_copy(arena, consume_until(&rest, ','));
    for (size_t i = 0; !scan->projection && i < schema->column_count; i++)
        *ARENA_PUSH(arena, projection, count) = schema->columns[i].name;
    size_t *columns = ARENA_ARRAY(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        columns[i] = input_schema_find_column(schema, projection[i]);
    return (sumac_binding){.options = &scan->options,
                           .projection = projection,
                           .projection_count = count,
                           .column_indexes = columns,
                           .is_seen = ARENA_ARRAY(arena, bool, count),
                           .arena = arena};
}

static void append_rows(const sumac_batch *batch, size_t column_count, sumac_buffer *out)
{
    for (size_t row = 0; row < batch->count; row++) {
        for (size_t i = 0; i < column_count; i++) {
            sumac_text cell = batch->cells[i][row];
            buffer_append_text(out, i ? TEXT("|") : TEXT(""));
            for (size_t offset = 0; offset < cell.len; offset++)
                buffer_append_text(out,
                                   cell.data[offset] ? (sumac_text){cell.data + offset, 1} : TEXT("\\0"));
            buffer_append_text(out, text_is_null(cell) ? TEXT("~") : TEXT(""));
        }
        buffer_append_byte(out, '\n');
    }
}

static void scan_window(const test_scan *scan, void *scanner, const sumac_binding *binding, sumac_text lines,
                        sumac_buffer *out)
{
    size_t capacity = scan->capacity ? scan->capacity : 3;
    sumac_text **cells = ARENA_ARRAY(binding->arena, sumac_text *, binding->projection_count);
    for (size_t i = 0; i < binding->projection_count; i++) {
        cells[i] = ARENA_ARRAY(binding->arena, sumac_text, capacity);
        for (size_t row = 0; row < capacity; row++)
            cells[i][row] = TEXT_NULL;
    }
    const char **starts = ARENA_ARRAY(binding->arena, const char *, capacity + 1);
    const char *end = lines.data + lines.len;
    sumac_arena arena = {};
    sumac_error error;
    for (sumac_window window = {lines.data, end, end, true}; window.cursor < end; arena_reset(&arena)) {
        sumac_batch batch = {
            .capacity = capacity, .cells = cells, .starts = starts, .arena = &arena, .error = &error};
        const char *batch_start = window.cursor;
        bool ok = (scan->skips_kernel ? line_scan_window
                                      : format_find(scan->options.format)->scan)(scanner, &window, &batch);
        if (batch.line_count != count_line_ends(batch_start, window.cursor, '\n') ||
            (batch.count && starts[0] < batch_start))
            cr_assert_fail("the batch's line_count or starts do not match the consumed bytes");
        append_rows(&batch, binding->projection_count, out);
        if (!ok)
            buffer_printf(out, "%s%s\n", error.code == SUMAC_EDATA ? "!" : "!!", error.message);
    }
    arena_free(&arena);
}

char *scan_lines(test_scan scan, sumac_text lines)
{
    const sumac_input_format *format = format_find(scan.options.format);
    sumac_arena arena = {};
    sumac_buffer out = {};
    sumac_input_schema schema;
    sumac_error err;
    if (infer_schema(&scan, lines, &schema, &arena, &err)) {
        sumac_binding binding = make_binding(&scan, &schema, &arena);
        void *scanner = format->create_scanner(&schema, &binding, &err);
        cr_assert_not_null(scanner);
        lines = copy_with_padding(lines);
        scan_window(&scan, scanner, &binding, lines, &out);
        free((void *)lines.data);
        if (format->destroy_scanner)
            format->destroy_scanner(scanner);
    } else {
        buffer_printf(&out, "?%s\n", err.message);
    }
    arena_free(&arena);
    buffer_append_byte(&out, '\0');
    return out.data;
}

/* Scans `lines` twice, so that the second pass uses the transitions that the first one cached. */
void expect_rows(test_scan scan, const char *lines, const char *expected_rows)
{
    sumac_arena arena = {};
    scan.sample = scan.sample ? scan.sample : lines;
    char *actual = scan_lines(scan, arena_printf(&arena, "%s%s", lines, lines));
    cr_expect_str_eq(
        actual,
        arena_printf(&arena, "%s%s", expected_rows, expected_rows[0] == '?' ? "" : expected_rows).data,
        "input\n%sactual\n%s", lines, actual);
    free(actual);
    arena_free(&arena);
}

void expect_columns(test_scan scan, const char *lines, const char *expected_names)
{
    sumac_arena arena = {};
    sumac_input_schema schema;
    sumac_error err;
    cr_assert(infer_schema(&scan, text_from_string(lines), &schema, &arena, &err), "%s", err.message);
    sumac_text actual = TEXT("");
    for (size_t i = 0; i < schema.column_count; i++)
        actual =
            arena_printf(&arena, "%s%s%.*s", actual.data, i ? "," : "", TEXT_ARG(schema.columns[i].name));
    cr_expect_str_eq(actual.data, expected_names, "got %s", actual.data);
    arena_free(&arena);
}

sumac_format detect_format(const char *lines)
{
    sumac_text copy = copy_with_padding(text_from_string(lines));
    sumac_format format = format_detect(copy);
    free((void *)copy.data);
    return format;
}

void append_mutated(sumac_buffer *out, sumac_text line, const char *alphabet, uint64_t *seed)
{
    size_t start = out->len;
    buffer_append_text(out, line);
    while (out->len > start && random_next_below(seed, 3) == 0) {
        buffer_reserve(out, 1);
        char *cursor = out->data + start + random_next_below(seed, out->len - start);
        size_t remaining = (size_t)(out->data + out->len - cursor),
               mutation_kind = random_next_below(seed, 10);
        if (mutation_kind == 0) {
            out->len -= remaining;
        } else if (mutation_kind < 4) {
            memmove(cursor, cursor + 1, remaining - 1);
            out->len--;
        } else {
            if (mutation_kind < 7) {
                memmove(cursor + 1, cursor, remaining);
                out->len++;
            }
            *cursor = alphabet[random_next_below(seed, strlen(alphabet))];
        }
    }
    buffer_append_text(out, random_next_below(seed, 8) ? TEXT("\n") : TEXT("\r\n"));
}

static void expect_same_lines(const char *actual, const char *expected)
{
    size_t common_len = 0, line_start = 0;
    for (; actual[common_len] && actual[common_len] == expected[common_len]; common_len++)
        line_start = actual[common_len] == '\n' ? common_len + 1 : line_start;
    cr_assert(actual[common_len] == expected[common_len],
              "kernel output\n%.200s\nscalar parser output\n%.200s", actual + line_start,
              expected + line_start);
}

size_t expect_kernel_matches_parser(test_scan scan, sumac_text lines)
{
    scan.skips_kernel = true;
    char *expected = scan_lines(scan, lines);
    scan.skips_kernel = false;
    static const char *const levels[] = {"portable", "native"};
    for (size_t i = 0; i < countof(levels); i++) {
        setenv("SUMAC_SIMD", levels[i], true);
        char *actual = scan_lines(scan, lines);
        expect_same_lines(actual, expected);
        free(actual);
    }
    size_t row_count = 0;
    for (const char *line = expected; *line; line = line_find_next(line, '\n'))
        row_count += *line != '!';
    free(expected);
    return row_count;
}
