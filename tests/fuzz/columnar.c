/* The fuzz input is a Parquet file, whose rows are all read, or the XML parts of a workbook. */
#include "tests/fuzz/fuzz.h"

#include "common/io/xlsx.h"
#include "worker/scan/format.h"
#include "worker/scan/parquet/fields.h"
#include "worker/scan/scan.h"

#include <isa-l/crc.h>
#include <stdio.h>

/* A few bytes can declare billions of rows. */
constexpr size_t MAX_BATCHES = 8;
constexpr size_t MAX_PROJECTED_COLUMNS = 32;

/* Projects every column. If the first is a number, it is compared with a constant, so statistics are read. */
static sumac_scan_request build_request(const sumac_input_schema *schema, sumac_plan *plan)
{
    size_t count = plan->column_count = MIN(schema->column_count, MAX_PROJECTED_COLUMNS);
    sumac_text *projection = ARENA_ARRAY(&plan->arena, sumac_text, count);
    uint32_t *indexes = ARENA_ARRAY(&plan->arena, uint32_t, count);
    plan->columns = ARENA_ARRAY(&plan->arena, sumac_plan_column, count);
    for (uint32_t i = 0; i < count; i++) {
        const sumac_input_column *column = &schema->columns[i];
        plan->columns[i] =
            (sumac_plan_column){.type = column->type, .name = column->name, .hints = column->hints};
        projection[i] = column->name;
        indexes[i] = i;
    }
    if (count && plan->columns[0].type == TYPE_NUMBER) {
        sumac_error err;
        const sumac_expr args[] = {
            expr_pool_add_column(plan->exprs, 0, TYPE_NUMBER, projection[0], plan->columns[0].hints),
            expr_pool_add_number(plan->exprs, number_make_narrow(2, 0))};
        REQUIRE(expr_pool_add_call(plan->exprs, ">", args, countof(args), &plan->where, &err));
    }
    return (sumac_scan_request){.plan = plan,
                                .projection = projection,
                                .column_indexes = indexes,
                                .projection_count = count,
                                .resources = {MIB, P_tmpdir},
                                .bounded_time = EXPR_NONE};
}

static void format_batch(const sumac_scan_batch *batch, size_t column_count)
{
    sumac_buffer text = {};
    for (const sumac_vector *column = batch->columns; column < batch->columns + column_count; column++)
        for (size_t row = 0; row < batch->row_count; row++, text.len = 0)
            if (!vector_is_null(column, row))
                vector_format(column, row, &(sumac_zone){}, &text);
    buffer_free(&text);
}

void fuzz_parquet(const char *, sumac_text bytes)
{
    sumac_plan *plan = plan_new();
    sumac_source *source = source_from_memory(bytes);
    source->is_remote = bytes.len % 2;
    sumac_input_schema schema;
    sumac_error err;
    if (parquet_infer_schema(source, &schema, &plan->arena, &err)) {
        sumac_scan_request request = build_request(&schema, plan);
        sumac_scan *scan = format_find(FORMAT_PARQUET)->create_scan(&request);
        const sumac_slice slice = {.source = source, .schema = &schema, .end = UINT64_MAX};
        sumac_scan_batch batch = {};
        bool ok = scan->open(scan, &slice, &err);
        for (size_t i = 0; ok && i < MAX_BATCHES && !batch.is_end && scan->read_batch(scan, &batch, &err);
             i++)
            format_batch(&batch, request.projection_count);
        scan->destroy(scan);
    }
    source_close(&source);
    plan_destroy(&plan);
}

static void append_integer(sumac_buffer *out, uint64_t value, size_t len)
{
    buffer_append(out, &value, len);
}

/* Appends the fields that a local header and a directory entry share, for an uncompressed member. */
static void append_member_fields(sumac_buffer *out, const char *path, sumac_text contents)
{
    append_integer(out, 10, 6); /* version, flags, method */
    append_integer(out, 0, 4);  /* time */
    append_integer(out, crc32_gzip_refl(0, (const uint8_t *)contents.data, contents.len), 4);
    append_integer(out, contents.len << 32 | contents.len, 8);
    append_integer(out, strlen(path), 4);
}

/* Each line of `bytes` becomes one part, so that mutations are not rejected by a checksum. */
static void build_archive(sumac_text bytes, sumac_buffer *out)
{
    static const char *const paths[] = {
        "_rels/.rels", "_rels/workbook.xml.rels", "workbook.xml", "styles", "strings", "sheet"};
    sumac_buffer directory = {};
    for (size_t i = 0; i < countof(paths); i++) {
        sumac_text contents = fuzz_consume_until(&bytes, '\n');
        buffer_append_text(&directory, TEXT("PK\1\2\12\0"));
        append_member_fields(&directory, paths[i], contents);
        append_integer(&directory, 0, 6);
        append_integer(&directory, out->len << 32, 8);
        buffer_append_text(&directory, text_from_string(paths[i]));
        buffer_append_text(out, TEXT("PK\3\4"));
        append_member_fields(out, paths[i], contents);
        buffer_append_text(out, text_from_string(paths[i]));
        buffer_append_text(out, contents);
    }
    size_t directory_offset = out->len;
    buffer_append_text(out, buffer_get_text(&directory));
    buffer_append_text(out, TEXT("PK\5\6\0\0\0\0"));
    append_integer(out, countof(paths) << 16 | countof(paths), 4);
    append_integer(out, directory_offset << 32 | directory.len, 8);
    append_integer(out, 0, 2);
    buffer_free(&directory);
}

void fuzz_xlsx(const char *, sumac_text bytes)
{
    sumac_buffer archive = {};
    build_archive(bytes, &archive);
    sumac_source *source = source_from_memory(buffer_get_text(&archive));
    sumac_error err;
    sumac_xlsx_reader *reader = xlsx_reader_open(source, nullptr, &err);
    char block[4 * KIB];
    sumac_output_window out;
    do
        out = (sumac_output_window){block, block + sizeof block};
    while (reader && xlsx_reader_read(reader, &out, &err) && out.next != block);
    xlsx_reader_close(&reader);
    source_close(&source);
    buffer_free(&archive);
}
