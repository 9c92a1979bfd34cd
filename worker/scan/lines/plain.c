/* The `lines` format, for text that is no table and no known log: one column, `line`. */
#include "worker/scan/lines/multiline.h"

[[nodiscard]] static bool infer_lines_schema(sumac_sample *sample, const sumac_input_options *options,
                                             sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    (void)sample, (void)options, (void)err;
    line_add_column(schema, arena_copy(arena, TEXT("line")), arena);
    return true;
}

static sumac_line_kind parse_plain_line(sumac_line_scanner *scanner, sumac_text line, sumac_batch *batch)
{
    line_set_cell(scanner->columns[0], batch->count, line);
    return LINE_ROW;
}

[[nodiscard]] static void *create_lines_scanner(const sumac_input_schema *schema,
                                                const sumac_binding *binding, sumac_error *err)
{
    if (!schema->column_count) {
        sumac_fail(err, SUMAC_EDATA, nullptr, "the schema of a lines input has column_count 0");
        return nullptr;
    }
    sumac_multiline_scanner *scanner = ARENA_NEW(binding->arena, sumac_multiline_scanner);
    return multiline_scanner_init(scanner, parse_plain_line, schema, binding, err) ? scanner : nullptr;
}

const sumac_input_format lines_format = {.infer_schema = infer_lines_schema,
                                         .create_scanner = create_lines_scanner,
                                         .destroy_scanner = multiline_destroy_scanner,
                                         MULTILINE_CALLBACKS};
