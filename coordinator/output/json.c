/* JSON Lines and JSON array output. */
#include "common/base/memory.h"
#include "coordinator/output/format.h"

static int compare_names(const void *a, const void *b)
{
    return text_compare(*(const sumac_text *)a, *(const sumac_text *)b);
}

/* Fails on duplicate column names, because JSON parsers silently keep only one member per name. */
[[nodiscard]] static bool check_unique_names(const sumac_result *result, sumac_error *err)
{
    size_t count = result->schema.field_count, i = 1;
    sumac_text *names = MEM_ARRAY(sumac_text, count + 1);
    for (size_t field_index = 0; field_index < count; field_index++)
        names[field_index] = result->schema.fields[field_index].name;
    qsort(names, count, sizeof *names, compare_names);
    while (i < count && !text_equal(names[i - 1], names[i]))
        i++;
    bool ok =
        i >= count || sumac_fail(err, SUMAC_EUSAGE, "Give one of them another name with AS.",
                                 "in JSON, two columns cannot both be named \"%.*s\"", TEXT_ARG(names[i]));
    free(names);
    return ok;
}

[[nodiscard]] static bool write_lines(sumac_result *result, sumac_text rows, sumac_error *err)
{
    return sink_write(&result->sink, rows, err);
}

[[nodiscard]] static bool write_array_items(sumac_result *result, sumac_text rows, sumac_error *err)
{
    const char *cursor = rows.data, *end = cursor + rows.len, *line_end;
    for (; (line_end = memchr(cursor, '\n', (size_t)(end - cursor))); cursor = line_end + 1) {
        buffer_append(&result->sink.pending, result->has_rows || cursor > rows.data ? ",\n" : "[\n", 2);
        buffer_append_text(&result->sink.pending, text_from_range(cursor, line_end));
        if (!sink_flush_if_full(&result->sink, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool close_array(sumac_result *result, sumac_error *err)
{
    return sink_write(&result->sink, result->has_rows ? TEXT("\n]\n") : TEXT("[]\n"), err);
}

const sumac_output_format output_jsonl = {.name = "jsonl",
                                          .extensions = {".jsonl", ".ndjson"},
                                          .encoding = ENCODING_JSONL,
                                          .check = check_unique_names,
                                          .write = write_lines};

const sumac_output_format output_json = {.name = "json",
                                         .extensions = {".json"},
                                         .encoding = ENCODING_JSONL,
                                         .check = check_unique_names,
                                         .write = write_array_items,
                                         .finish = close_array};
