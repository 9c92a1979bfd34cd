/* Infers the format and the fields of each parsed column from the input's sample. */
#include "common/io/container_log.h"
#include "common/value/json.h"
#include "worker/scan/embedded.h"
#include "worker/scan/lines/column_set.h"
#include "worker/scan/lines/line.h"
#include "worker/scan/parsed_scan.h"
#include "worker/scan/reader.h"
#include "worker/scan/type_inference.h"

constexpr size_t DECISIVE_LINES = 32; /* detection stops when this many lines are of one format */

/* Appends the sample's cells of the column `name` to `lines`. */
static void collect_lines(sumac_text records, const sumac_input_options *options,
                          const sumac_input_schema *schema, sumac_text name, sumac_buffer *lines)
{
    sumac_reader *reader = reader_new(options, &name, 1);
    sumac_slice slice = {.source = source_from_memory(records),
                         .schema = schema,
                         .is_block = true,
                         .end = UINT64_MAX,
                         .is_start_exact = true};
    sumac_error ignored;
    sumac_record_batch batch;
    bool is_open = reader_open(reader, &slice, &ignored);
    while (is_open && reader_read_batch(reader, &batch, &ignored) && !batch.is_end)
        for (size_t row = 0; row < batch.count; row++)
            embedded_append_line(lines, batch.cells[0][row], FORMAT_DETECT);
    reader_destroy(&reader);
    source_close(&slice.source);
    memset(buffer_reserve(lines, 0), 0, SUMAC_PADDING);
}

[[nodiscard]] static bool collect_scanned_lines(sumac_source *source, const sumac_input_options *options,
                                                const sumac_input_schema *schema, sumac_text name,
                                                sumac_buffer *lines, sumac_error *err)
{
    sumac_arena scratch = {};
    sumac_text *cells;
    size_t count;
    bool ok = scan_sample_column(source, schema, options, name, &cells, &count, &scratch, err);
    for (size_t row = 0; row < count; row++)
        embedded_append_line(lines, cells[row], FORMAT_DETECT);
    arena_free(&scratch);
    memset(buffer_reserve(lines, 0), 0, SUMAC_PADDING);
    return ok;
}

static sumac_text pop_line_with_end(sumac_text *lines)
{
    const char *start = lines->data;
    lines_pop_first(lines);
    return text_from_range(start, lines->data);
}

static bool is_in_format(sumac_text line, sumac_format format)
{
    return format == FORMAT_JSONL ? line.data[0] == '{' && json_validate(line).len
                                  : format_find(format)->detect(format, line);
}

/* Returns the format of the most `lines`, or FORMAT_DETECT if none has any. */
static sumac_format detect_embedded_format(sumac_text lines)
{
    size_t counts[FORMAT_COUNT] = {};
    sumac_format best = FORMAT_DETECT;
    while (lines.len && counts[best] < DECISIVE_LINES) {
        sumac_text line = pop_line_with_end(&lines);
        sumac_format format = FORMAT_DETECT + 1;
        while (format < FORMAT_COUNT && !(format_is_embeddable(format) && is_in_format(line, format)))
            format++;
        if (format < FORMAT_COUNT && ++counts[format] > counts[best])
            best = format;
    }
    return best;
}

/* Infers `fields` from those `lines` that are in its format, so that free text adds no columns. */
[[nodiscard]] static bool infer_fields(sumac_text lines, sumac_input_schema *fields, sumac_arena *arena,
                                       sumac_error *err)
{
    bool is_open_ended = fields->format == FORMAT_JSONL || fields->format == FORMAT_LOGFMT;
    sumac_buffer matching = {};
    for (size_t count = 0; lines.len && (is_open_ended || count < DECISIVE_LINES);) {
        sumac_text line = pop_line_with_end(&lines);
        if (!is_in_format(line, fields->format))
            continue;
        buffer_append_text(&matching, line);
        count++;
    }
    memset(buffer_reserve(&matching, 0), 0, SUMAC_PADDING);
    sumac_sample sample = {.lines = buffer_get_text(&matching), .is_complete = true};
    bool ok =
        format_find(fields->format)->infer_schema(&sample, &(sumac_input_options){}, fields, arena, err);
    fields->is_open_ended = is_open_ended;
    buffer_free(&matching);
    return ok;
}

/* Adds COLUMN.field for each field, then the field's own name unless a column has it. `*` selects one of the
 * two. */
static void add_field_columns(sumac_input_schema *schema, sumac_parsed_column *parsed,
                              const sumac_input_schema *fields, sumac_arena *arena)
{
    sumac_input_column *own_columns = schema->columns;
    size_t own_count = schema->column_count;
    schema->columns = nullptr; /* ARENA_PUSH needs an array that it has built */
    schema->column_count = 0;
    for (size_t i = 0; i < own_count; i++)
        *ARENA_PUSH(arena, schema->columns, schema->column_count) = own_columns[i];
    parsed->first_column = own_count;
    parsed->field_count = fields->column_count;
    for (size_t i = 0; i < fields->column_count; i++) {
        sumac_input_column *column = ARENA_PUSH(arena, schema->columns, schema->column_count);
        *column = fields->columns[i];
        column->name = arena_printf(arena, "%s.%s", parsed->name.data, column->name.data);
        column->is_hidden = false;
    }
    sumac_column_set names = {.schema = schema, .arena = arena};
    for (size_t i = 0; i < schema->column_count; i++)
        hash_map_insert(&names.indexes, arena, schema->columns[i].name, i);
    for (size_t i = 0; i < fields->column_count; i++) {
        size_t count = schema->column_count;
        column_set_add(&names, fields->columns[i].name);
        if (schema->column_count == count)
            continue;
        schema->columns[own_count + i].is_hidden = true;
        schema->columns[count].hints = fields->columns[i].hints;
        schema->columns[count].nested_hints = fields->columns[i].nested_hints;
    }
    parsed->end_column = schema->column_count;
}

[[nodiscard]] static bool add_parsed_column(sumac_record_sample sample, const sumac_input_options *options,
                                            sumac_parsed_column parsed, sumac_input_schema *schema,
                                            sumac_arena *arena, sumac_error *err)
{
    for (size_t i = 0; i < schema->parsed_count; i++)
        if (is_loose_name_match(schema->parsed[i].name, parsed.name))
            return true;
    if (schema->parsed_count == MAX_PARSED_COLUMNS)
        return sumac_fail(err, SUMAC_ELIMIT, nullptr, "--parse: more columns than the limit of %zu",
                          MAX_PARSED_COLUMNS);
    if (!schema->is_open_ended && input_schema_find_column(schema, parsed.name) == COLUMN_NONE)
        return sumac_fail(err, SUMAC_EUSAGE, "`sumac profile` lists an input's columns.",
                          "--parse: there is no column \"%.*s\"", TEXT_ARG(parsed.name));
    sumac_buffer lines = {};
    bool ok = true;
    if (sample.source)
        ok = collect_scanned_lines(sample.source, options, schema, parsed.name, &lines, err);
    else
        collect_lines(sample.records, options, schema, parsed.name, &lines);
    sumac_input_schema fields = {.format = parsed.format ? parsed.format
                                                         : detect_embedded_format(buffer_get_text(&lines)),
                                 .line_end = '\n',
                                 .format_state = TEXT_NULL};
    fields.format = fields.format ? fields.format : FORMAT_JSONL;
    ok = ok && infer_fields(buffer_get_text(&lines), &fields, arena, err);
    if (ok && sample.source) /* a line format infers them with its own columns */
        infer_column_types(buffer_get_text(&lines), options, &fields, arena);
    buffer_free(&lines);
    if (!ok)
        return false;
    parsed = (sumac_parsed_column){.name = arena_copy(arena, parsed.name),
                                   .format = fields.format,
                                   .format_state = fields.format_state,
                                   .is_source_open_ended = schema->is_open_ended};
    add_field_columns(schema, &parsed, &fields, arena);
    *ARENA_PUSH(arena, schema->parsed, schema->parsed_count) = parsed;
    schema->is_open_ended |= fields.is_open_ended;
    return schema->column_count <= INPUT_MAX_COLUMNS || format_fail_column_limit(err);
}

bool embedded_infer_columns(sumac_record_sample sample, const sumac_input_options *options,
                            sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    const sumac_text implied_names[] = {TEXT("log"), TEXT("attrs")};
    for (size_t i = 0; format_is_container_log(schema->format) && i < countof(implied_names); i++) {
        sumac_parsed_column parsed = {.name = implied_names[i]};
        for (size_t j = 0; j < options->parsed_count; j++)
            parsed = is_loose_name_match(options->parsed[j].name, parsed.name) ? options->parsed[j] : parsed;
        size_t own_count = schema->parsed_count ? schema->parsed[0].first_column : schema->column_count;
        if (input_schema_find_column(schema, parsed.name) < own_count &&
            !add_parsed_column(sample, options, parsed, schema, arena, err))
            return false;
    }
    for (size_t i = 0; i < options->parsed_count; i++)
        if (!add_parsed_column(sample, options, options->parsed[i], schema, arena, err))
            return false;
    return true;
}
