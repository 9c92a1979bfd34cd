#include "tests/unit/csv/harness.h"

#include "common/base/utf8.h"
#include "common/io/splitter.h"

bool input_infer_schema(test_input *input, sumac_text bytes, sumac_error *err)
{
    input->bytes = arena_copy(&input->arena, bytes);
    sumac_source *source = source_from_memory(input->bytes);
    bool needs_more_input;
    bool ok = infer_input_schema(source, SAMPLE_RAW_SOURCE, "t.csv", &input->options, &input->schema,
                                 &needs_more_input, &input->arena, err);
    source_close(&source);
    if (!ok)
        return false;
    size_t count = input->schema.column_count;
    input->names = ARENA_ARRAY(&input->arena, sumac_text, count);
    for (size_t i = 0; i < count; i++)
        input->names[i] = input->schema.columns[i].name;
    input->reader = reader_new(&input->options, input->names, count);
    return true;
}

void input_free(test_input *input)
{
    reader_destroy(&input->reader);
    arena_free(&input->arena);
}

static void write_rows(test_input *input, const sumac_record_batch *records, uint64_t first_line,
                       sumac_buffer *out)
{
    for (size_t row = 0; row < records->count; row++) {
        buffer_printf(
            out, "%ju:", (uintmax_t)(first_line + reader_get_raw_record(input->reader, row).line_offset));
        for (size_t i = 0; i < input->schema.column_count; i++) {
            sumac_text cell = records->cells[i][row];
            if (text_is_null(cell) != (cell.len == 0) || !(records->needs_utf8_check || utf8_is_valid(cell)))
                cr_assert_fail("\"%.*s\" is an empty non-NULL cell or unflagged invalid UTF-8",
                               TEXT_ARG(cell));
            buffer_append_byte(out, '[');
            buffer_append_text(out, cell);
            buffer_append_byte(out, ']');
        }
        buffer_append_byte(out, '\n');
    }
}

sumac_extent input_read_slice(test_input *input, sumac_slice slice, uint64_t first_line, sumac_buffer *out)
{
    sumac_error err;
    slice.schema = &input->schema;
    if (!reader_open(input->reader, &slice, &err))
        cr_assert_fail("%s", err.message);
    for (sumac_record_batch records = {}; !records.is_end;) {
        if (!reader_read_batch(input->reader, &records, &err)) {
            buffer_printf(out, "%ju: exit %d\n",
                          (uintmax_t)(first_line + reader_get_extent(input->reader).line_count), err.code);
            break;
        }
        write_rows(input, &records, first_line, out);
        if (records.record_error) {
            sumac_raw_record record = reader_get_raw_record(input->reader, 0);
            buffer_printf(out, "%ju:!%s<%.*s>\n", (uintmax_t)(first_line + record.line_offset),
                          records.record_error->message, (int)record.text.len, record.text.data);
        }
    }
    return reader_get_extent(input->reader);
}

size_t input_read_ranges(test_input *input, uint64_t step_bytes, sumac_buffer *out)
{
    sumac_source *source = source_from_memory(input->bytes);
    uint64_t confirmed_offset = input->schema.data_offset, line = input->schema.data_line + 1;
    size_t reread_count = 0;
    for (uint64_t start = confirmed_offset; start < input->bytes.len; start += step_bytes) {
        size_t saved_len = out->len;
        sumac_slice slice = {.source = source, .start = start, .end = start + step_bytes};
        sumac_extent extent = input_read_slice(input, slice, line, out);
        if (extent.start != confirmed_offset) {
            reread_count++;
            out->len = saved_len;
            slice.start = confirmed_offset;
            slice.is_start_exact = true;
            extent = input_read_slice(input, slice, line, out);
        }
        confirmed_offset = extent.end;
        line += extent.line_count;
    }
    source_close(&source);
    return reread_count;
}

void input_read_blocks(test_input *input, size_t step_bytes, sumac_buffer *out)
{
    uint64_t line = input->schema.data_line + 1;
    for (size_t start = input->schema.data_offset, end = start; start < input->bytes.len;) {
        end = MIN(end + step_bytes, input->bytes.len);
        sumac_text block = {input->bytes.data + start, end - start};
        if (end < input->bytes.len)
            block.len = splitter_find_boundary(&input->schema, &input->options, block);
        sumac_slice slice = {
            .source = source_from_memory(block), .is_block = true, .end = UINT64_MAX, .is_start_exact = true};
        line += input_read_slice(input, slice, line, out).line_count;
        source_close(&slice.source);
        start += block.len;
    }
}

uint32_t random_below(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 33) % bound;
}
