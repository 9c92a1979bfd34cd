#include "worker/scan/type_inference.h"

#include "common/base/memory.h"
#include "worker/scan/column_counts.h"
#include "worker/scan/format.h"
#include "worker/scan/item_counts.h"
#include "worker/scan/parsed_scan.h"
#include "worker/scan/reader.h"

constexpr int MAX_NAMES_IN_NOTE = 3;
/* exceeds the sample's byte count, so it applies only to sparse records */
constexpr size_t MAX_SAMPLED_CELLS = 512 * 1024;

static sumac_text get_batch_text(sumac_reader *reader, size_t row_count)
{
    const char *start = reader_get_raw_record(reader, 0).text.data;
    sumac_text last = reader_get_raw_record(reader, row_count - 1).text;
    return text_from_range(start, last.data + last.len);
}

/* Counts cell types in `bytes`. Ignores malformed records and limit errors, which the scan reports later. */
static void scan_sample(sumac_count_context *context, sumac_text bytes, const sumac_input_schema *schema,
                        sumac_column_counts *columns, sumac_item_counts *items)
{
    sumac_text *names = MEM_ARRAY(sumac_text, schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++)
        names[i] = schema->columns[i].name;
    sumac_reader *reader = reader_new(context->options, names, schema->column_count);
    reader_limit_batch_size(reader, INFERENCE_BATCH_ROWS);
    sumac_slice slice = {
        .source = source_from_memory(bytes),
        .schema = schema,
        .is_block = true,
        .end = UINT64_MAX,
        .is_start_exact = true,
    };
    sumac_error ignored;
    sumac_record_batch records;
    bool is_open = reader_open(reader, &slice, &ignored);
    size_t cell_count = 0;
    while (is_open && cell_count < MAX_SAMPLED_CELLS && reader_read_batch(reader, &records, &ignored) &&
           !records.is_end) {
        cell_count += (records.count + schema->is_open_ended) * schema->column_count;
        context->json_records = records.count && schema->format == FORMAT_JSONL
                                    ? get_batch_text(reader, records.count)
                                    : TEXT_NULL;
        for (size_t i = 0, parsed_index = 0; records.count && i < schema->column_count; i++) {
            for (; parsed_index < schema->parsed_count && schema->parsed[parsed_index].first_column == i;
                 parsed_index++)
                context->json_records = schema->parsed[parsed_index].format == FORMAT_JSONL
                                            ? reader_get_parsed_text(reader, parsed_index)
                                            : TEXT_NULL;
            column_counts_add_cells(&columns[i], context, records.cells[i], records.count);
            if (columns[i].has_arrays && input_options_names_column(context->options, names[i]))
                item_counts_add_cells(&items[i], context->options, records.cells[i], records.count);
        }
        arena_reset(&context->scratch);
    }
    reader_destroy(&reader);
    source_close(&slice.source);
    free(names);
}

/* A few such numbers in a text column, such as addresses, do not indicate the file's number style. */
static bool has_decimal_commas(const sumac_column_counts *column)
{
    return column->comma_count > column->point_count && column->comma_count >= column->text_count;
}

static bool has_thousands_separators(const sumac_column_counts *column)
{
    return column->has_comma && column->point_count > column->comma_count &&
           column->point_count >= column->text_count;
}

/* Adds a note that lists the columns that satisfy `predicate`. Returns true if there are any. */
static bool add_columns_note(const char *message, bool (*predicate)(const sumac_column_counts *),
                             const sumac_column_counts *columns, sumac_input_schema *schema,
                             sumac_arena *arena)
{
    sumac_buffer names = {};
    size_t count = 0;
    for (size_t i = 0; i < schema->column_count; i++)
        if (predicate(&columns[i]) && count++ < MAX_NAMES_IN_NOTE)
            buffer_printf(&names, "%s\"%.*s\"", names.len ? ", " : "", TEXT_ARG(schema->columns[i].name));
    if (count > MAX_NAMES_IN_NOTE)
        buffer_printf(&names, " and %zu more", count - MAX_NAMES_IN_NOTE);
    if (count)
        *ARENA_PUSH(arena, schema->notes, schema->note_count) =
            arena_printf(arena, "%s in %.*s; --decimal overrides this", message, (int)names.len, names.data);
    buffer_free(&names);
    return count > 0;
}

/*
 * Returns true if 1.500 could be 1500 in a column that does not show its own style. Semicolons usually
 * separate a file because it has decimal commas.
 */
static bool may_group_with_points(const sumac_count_context *context, const sumac_input_schema *schema,
                                  const sumac_column_counts *columns)
{
    bool has_points = false;
    for (size_t i = 0; i < schema->column_count; i++)
        has_points |= columns[i].point_count > MAX(columns[i].comma_count, columns[i].text_count);
    return context->infers_styles && schema->delimiter == ';' && !has_points;
}

/* Copies --date-format into the hints of a column that it applies to, so that it follows the cells into later
 * stages. */
static void adopt_date_format(sumac_type_hints *hints, const char *date_format)
{
    if (date_format && column_type_is_time(hints->type) && !hints->date_format[0] &&
        strlen(date_format) < sizeof hints->date_format)
        memcpy(hints->date_format, date_format, strlen(date_format));
}

void infer_column_types(sumac_text records, const sumac_input_options *options, sumac_input_schema *schema,
                        sumac_arena *arena)
{
    if (!schema->column_count)
        return;
    sumac_count_context context = {
        .options = options,
        .infers_styles = format_find(schema->format)->may_have_decimal_commas &&
                         options->decimal_style == NUMBER_STYLE_UNKNOWN,
    };
    sumac_column_counts *columns = MEM_ARRAY(sumac_column_counts, schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++) {
        const sumac_type_hints *declared = input_options_find_declared_type(options, schema->columns[i].name);
        if (declared && column_type_is_time(declared->type)) {
            columns[i].hints = *declared;
            columns[i].hints.type = COLUMN_TYPE_NONE;
        }
    }
    sumac_item_counts *items = MEM_ARRAY(sumac_item_counts, schema->column_count);
    scan_sample(&context, records, schema, columns, items);
    bool has_commas =
        add_columns_note("reading decimal commas (1.234,5)", has_decimal_commas, columns, schema, arena);
    add_columns_note("reading commas as thousands separators (1,234.5)", has_thousands_separators, columns,
                     schema, arena);
    bool doubts_points = may_group_with_points(&context, schema, columns);
    for (size_t i = 0; i < schema->column_count; i++) {
        sumac_number_style style = column_counts_get_style(&columns[i], &context);
        if (style == NUMBER_STYLE_UNKNOWN && (has_commas || (doubts_points && columns[i].has_integer)))
            style = NUMBER_STYLE_STRICT;
        sumac_type_hints *hints = &schema->columns[i].hints;
        *hints = column_counts_get_hints(&columns[i]);
        hints->style_mask = style_to_bit(style);
        adopt_date_format(hints, options->time_rules.date_format);
        schema->columns[i].nested_hints = item_counts_finish(&items[i], options, arena);
    }
    arena_free(&context.scratch);
    free(items);
    free(columns);
}

bool infer_item_types(sumac_source *source, const sumac_input_options *options, sumac_input_schema *schema,
                      sumac_arena *arena, sumac_error *err)
{
    sumac_arena scratch = {};
    bool ok = true;
    for (size_t i = 0; ok && i < schema->column_count; i++) {
        sumac_input_column *column = &schema->columns[i];
        if (column->hints.type != COLUMN_TYPE_JSON || column->is_hidden ||
            !input_options_names_column(options, column->name))
            continue;
        sumac_text *cells;
        size_t count;
        sumac_item_counts items = {};
        ok = scan_sample_column(source, schema, options, column->name, &cells, &count, &scratch, err);
        item_counts_add_cells(&items, options, cells, count);
        column->nested_hints = item_counts_finish(&items, options, arena);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return ok;
}
