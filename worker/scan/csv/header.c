/* Infers the schema of a CSV input: its dialect, its column names and the offset of its first row. */
#include "common/base/memory.h"
#include "common/base/utf8.h"
#include "common/io/footer.h"
#include "common/io/lines.h"
#include "worker/scan/csv/layout.h"
#include "worker/scan/csv/scanner.h"

static void skip_lines_until(sumac_sample *sample, const char *next, sumac_input_schema *schema)
{
    schema->data_offset += (size_t)(next - sample->lines.data);
    schema->data_line += count_line_ends(sample->lines.data, next, schema->line_end);
    sample->lines = text_from_range(next, sample->lines.data + sample->lines.len);
}

/* Consumes the line that opens a Markdown code block, such as ```csv. */
static void skip_code_fence(sumac_sample *sample, sumac_input_schema *schema)
{
    const char *next = line_find_next(sample->lines.data, schema->line_end);
    if (text_starts_with(sample->lines, TEXT("```")) &&
        next - sample->lines.data <= (ptrdiff_t)sizeof "```plaintext\r" &&
        next < sample->lines.data + sample->lines.len)
        skip_lines_until(sample, next, schema);
}

/* Consumes Excel's "sep=X" line and returns the delimiter X. Returns 0 if there is no such line. */
static char parse_sep_line(sumac_sample *sample, sumac_input_schema *schema)
{
    const char *next = line_find_next(sample->lines.data, schema->line_end);
    sumac_text line = line_from_range(sample->lines.data, next);
    if (line.len == 7 && line.data[0] == '"' && line.data[6] == '"')
        line = (sumac_text){line.data + 1, 5};
    if (line.len < 5 || !text_equal_nocase((sumac_text){line.data, 4}, TEXT("sep=")) || line.data[4] == '"' ||
        !csv_is_empty_row((sumac_csv_dialect){.delimiter = line.data[4]},
                          (sumac_text){line.data + 4, line.len - 4}))
        return 0;
    skip_lines_until(sample, next, schema);
    return line.data[4];
}

static int compare_names_then_indexes(const void *first, const void *second)
{
    const sumac_input_column *a = *(sumac_input_column *const *)first,
                             *b = *(sumac_input_column *const *)second;
    int order = text_compare(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static int compare_name_to_text(const void *name, const void *text)
{
    return text_compare(*(const sumac_text *)name, *(const sumac_text *)text);
}

/* Renames each blank or duplicate column to cN, and appends underscores while that name is in use. */
static void make_names_unique(sumac_input_schema *schema, sumac_arena *arena)
{
    size_t count = schema->column_count;
    sumac_input_column **sorted = MEM_ARRAY(sumac_input_column *, count);
    sumac_text *original_names = MEM_ARRAY(sumac_text, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &schema->columns[i];
    qsort(sorted, count, sizeof(sumac_input_column *), compare_names_then_indexes);
    for (size_t i = 0; i < count; i++)
        original_names[i] = sorted[i]->name;
    for (size_t i = 0; i < count; i++) {
        if (text_trim(original_names[i]).len &&
            (i == 0 || !text_equal(original_names[i - 1], original_names[i])))
            continue;
        sumac_text name = arena_printf(arena, "c%td", sorted[i] - schema->columns + 1);
        while (bsearch(&name, original_names, count, sizeof *original_names, compare_name_to_text))
            name = arena_printf(arena, "%s_", name.data);
        sorted[i]->name = name;
    }
    free(sorted);
    free(original_names);
}

[[nodiscard]] static bool parse_header(sumac_sample *sample, const sumac_csv_layout *layout,
                                       sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    sumac_text header = line_from_range(layout->start, layout->first_record.next);
    if (!utf8_is_valid(header))
        return sumac_fail(err, SUMAC_EDATA, "Name the file's encoding, as in --encoding CP1252.",
                          "the header is not UTF-8");
    sumac_text *fields = MEM_ARRAY(sumac_text, schema->column_count);
    csv_read_record(layout->dialect, layout->start, layout->first_record.next, true, fields,
                    schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++)
        schema->columns[i].name = arena_copy(arena, csv_field_to_cell(layout->dialect, fields[i], arena));
    free(fields);
    schema->format_state = arena_copy(arena, header);
    skip_lines_until(sample, layout->units_end ? layout->units_end : layout->first_record.next, schema);
    if (layout->units_end)
        *ARENA_PUSH(arena, schema->notes, schema->note_count) =
            arena_copy(arena, TEXT("skipped the row of units or dashes below the header; --header keeps it"));
    if (layout->title_count)
        *ARENA_PUSH(arena, schema->notes, schema->note_count) =
            arena_printf(arena, "skipped %zu title line%s above the header", layout->title_count,
                         layout->title_count == 1 ? "" : "s");
    return true;
}

[[nodiscard]] static bool check_first_record(const sumac_csv_layout *layout, bool is_required,
                                             sumac_error *err)
{
    if (memchr(layout->start, '\0', (size_t)(layout->first_record.next - layout->start)))
        return sumac_fail(err, SUMAC_EDATA,
                          "If it is UTF-16 with no byte-order mark, use --encoding UTF-16LE.",
                          "the file contains NUL bytes, so it is not text");
    if (layout->first_record.state == CSV_COMPLETE || !is_required)
        return true;
    csv_fail_malformed(layout->first_record.state, err);
    return sumac_add_context(err, "in the header");
}

bool csv_infer_schema(sumac_sample *full_sample, const sumac_input_options *options,
                      sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    sumac_sample sample = *full_sample;
    if (!sample.may_be_lines)
        skip_code_fence(&sample, schema);
    char delimiter = parse_sep_line(&sample, schema);
    if (options->delimiter || options->format == FORMAT_TSV)
        delimiter = options->delimiter ? options->delimiter : '\t';
    sumac_csv_layout layout = csv_detect_layout(&sample, delimiter, schema->line_end, options, err);
    if (sample.may_be_lines && !delimiter && layout.start && !layout.has_column_names &&
        !memchr(layout.start, '\0', (size_t)(layout.first_record.next - layout.start))) {
        schema->format = FORMAT_LINES;
        return format_find(FORMAT_LINES)->infer_schema(full_sample, options, schema, arena, err);
    }
    schema->delimiter = layout.dialect.delimiter;
    schema->has_quotes = layout.dialect.has_quotes;
    schema->has_backslash_escapes = layout.dialect.has_backslash_escapes;
    schema->skips_spaces = layout.dialect.skips_spaces;
    schema->has_trailing_delimiter = layout.has_trailing_delimiter;
    schema->format = schema->delimiter == '\t' ? FORMAT_TSV : FORMAT_CSV;
    full_sample->needs_more_input = layout.needs_more_input;
    if (!layout.start) {
        skip_lines_until(&sample, sample.lines.data + sample.lines.len, schema);
        schema->is_empty = true;
        return true;
    }

    bool has_header = !options->no_header && !options->name_count;
    if (!check_first_record(&layout, has_header || !layout.max_field_count, err) ||
        (has_header && layout.is_header_ambiguous))
        return false;
    size_t count = layout.column_count;
    if (!has_header && !options->name_count && (options->is_ragged || !count))
        count = layout.max_field_count;
    if (count > INPUT_MAX_COLUMNS)
        return format_fail_column_limit(err);
    schema->column_count = count;
    schema->columns = ARENA_ARRAY(arena, sumac_input_column, count);
    for (size_t i = 0; i < count; i++)
        schema->columns[i].name = i < options->name_count ? arena_copy(arena, options->names[i]) : TEXT_NULL;
    if (has_header && !parse_header(&sample, &layout, schema, arena, err))
        return false;
    for (size_t i = 0; options->trims_cells && i < count; i++)
        schema->columns[i].name = arena_copy(arena, text_trim(schema->columns[i].name));
    make_names_unique(schema, arena);
    /* A footer must not affect the column types. */
    if (sample.is_complete)
        full_sample->lines = text_from_range(
            full_sample->lines.data, sample.lines.data + footer_find_start(schema, options, sample.lines));
    return true;
}
