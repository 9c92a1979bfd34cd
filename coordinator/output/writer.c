#include "coordinator/output/writer.h"
#include "common/value/nested_hints.h"

#include "common/base/memory.h"
#include "coordinator/output/format.h"

#include <strings.h>
#include <unistd.h>

#define OUTPUT_FORMATS(ROW)                                                                                  \
    ROW(output_table)                                                                                        \
    ROW(output_csv)                                                                                          \
    ROW(output_tsv)                                                                                          \
    ROW(output_jsonl)                                                                                        \
    ROW(output_json)                                                                                         \
    ROW(output_markdown)                                                                                     \
    ROW(output_tree)                                                                                         \
    ROW(output_chart)                                                                                        \
    ROW(output_svg)                                                                                          \
    ROW(output_parquet)                                                                                      \
    ROW(output_xlsx)                                                                                         \
    ROW(output_html)

#define DECLARE(format) extern const sumac_output_format format;
OUTPUT_FORMATS(DECLARE)

#define ADDRESS(format) &(format),
static const sumac_output_format *const formats[] = {OUTPUT_FORMATS(ADDRESS)};

static const sumac_compressor *const compressors[] = {&gzip_compressor, &zstd_compressor};

struct sumac_writer {
    sumac_arena arena;
    const sumac_output_format *format;
    sumac_result result;
    sumac_zone zone;
    bool has_begun;
};

const char *writer_get_format_name(size_t index)
{
    return index < countof(formats) ? formats[index]->name : nullptr;
}

static bool has_extension(sumac_text path, const char *extension)
{
    size_t len = strlen(extension);
    return path.len >= len && strncasecmp(path.data + path.len - len, extension, len) == 0;
}

/* Removes a compression extension from `*path` and returns its compressor, or NULL if there is none. */
static const sumac_compressor *strip_compressor_extension(sumac_text *path)
{
    for (size_t i = 0; i < countof(compressors); i++) {
        if (has_extension(*path, compressors[i]->extension)) {
            path->len -= strlen(compressors[i]->extension);
            return compressors[i];
        }
    }
    return nullptr;
}

static const sumac_output_format *find_format_by_extension(sumac_text path)
{
    for (size_t i = 0; i < countof(formats); i++)
        for (size_t j = 0; j < countof(formats[i]->extensions) && formats[i]->extensions[j]; j++)
            if (has_extension(path, formats[i]->extensions[j]))
                return formats[i];
    return nullptr;
}

[[nodiscard]] static bool select_format_by_name(sumac_writer *writer, const char *name, sumac_error *err)
{
    const char *names = "";
    for (size_t i = 0; i < countof(formats); i++) {
        if (strcasecmp(formats[i]->name, name) == 0) {
            writer->format = formats[i];
            return true;
        }
        names = arena_printf(&writer->arena, "%s%s%s", names, i ? ", " : "", formats[i]->name).data;
    }
    sumac_fail(err, SUMAC_EUSAGE, nullptr, "there is no output format \"%s\"", name);
    return sumac_set_hint(err, "--to accepts one of %s.", names);
}

/* Rejects the extensions of unsupported formats, because the file name would not match its contents. */
[[nodiscard]] static bool check_extension(sumac_text path, sumac_error *err)
{
    static const char *const unsupported[] = {".arrow", ".feather", ".orc", ".avro", ".xls", ".ods",
                                              ".pdf",   ".xml",     ".zip", ".bz2",  ".xz",  ".lz4"};
    static const char *const images[] = {".png",  ".jpg",  ".jpeg", ".gif", ".webp", ".bmp", ".tif",
                                         ".tiff", ".avif", ".heic", ".ico", ".eps",  ".ps",  ".svgz"};
    for (size_t i = 0; i < countof(images); i++)
        if (has_extension(path, images[i]))
            return sumac_fail(err, SUMAC_EUSAGE, "End the name with .svg to draw a chart.",
                              "sumac does not write %s images", images[i]);
    for (size_t i = 0; i < countof(unsupported); i++)
        if (has_extension(path, unsupported[i]))
            return sumac_fail(
                err, SUMAC_EUSAGE,
                "End the name with .csv, .jsonl, .parquet or .xlsx, or choose a format with --to. "
                "Add .gz or .zst to compress.",
                "sumac does not write %s files", unsupported[i]);
    return true;
}

[[nodiscard]] static bool open_destination(sumac_writer *writer, const sumac_destination *destination,
                                           sumac_error *err)
{
    sumac_output_sink *sink = &writer->result.sink;
    bool is_stdout = !destination->path || strcmp(destination->path, "-") == 0;
    sumac_text stem = is_stdout ? TEXT("") : text_from_string(destination->path);
    sink->compressor = strip_compressor_extension(&stem);
    writer->format = find_format_by_extension(stem);
    if (destination->format ? !select_format_by_name(writer, destination->format, err)
                            : !check_extension(stem, err))
        return false;
    sink->file = is_stdout ? file_from_fd(STDOUT_FILENO, "the output") : file_open(destination->path, err);
    if (!sink->file)
        return false;
    if (sink->compressor)
        sink->compressor_state =
            sink->compressor->open(MIN(MAX(destination->thread_count, 1), COMPRESSOR_MAX_THREADS));
    bool is_terminal = file_get_terminal_fd(sink->file) >= 0;
    if (!writer->format)
        writer->format = is_terminal ? &output_table : &output_csv;
    if (writer->format->is_binary && is_terminal)
        return sumac_fail(err, SUMAC_EUSAGE, "Name a file with -o.", "%s cannot be shown on a terminal",
                          writer->format->name);
    return true;
}

[[nodiscard]] static bool check_limits(const sumac_writer *writer, sumac_error *err)
{
    return !writer->format->check || writer->format->check(&writer->result, err);
}

static const char *copy_string(sumac_writer *writer, const char *string, const char *fallback)
{
    return string ? arena_copy(&writer->arena, text_from_string(string)).data : fallback;
}

sumac_writer *writer_open(const sumac_destination *destination, sumac_error *err)
{
    sumac_writer *writer = MEM_NEW(sumac_writer);
    writer->result.title = copy_string(writer, destination->title, "sumac");
    writer->result.thread_count = destination->thread_count;
    writer->result.memory_bytes = destination->memory_bytes;
    writer->result.spool.temp_dir = copy_string(writer, destination->temp_dir, "/var/tmp");
    if (!open_destination(writer, destination, err) || !check_limits(writer, err))
        writer_destroy(&writer);
    return writer;
}

[[nodiscard]] static bool write_stage_batches(sumac_result *result, sumac_text batches, sumac_error *err)
{
    return sink_write(&result->sink, batches, err);
}

sumac_writer *writer_open_stage(int fd)
{
    static const sumac_output_format output_stage = {.encoding = ENCODING_BATCHES,
                                                     .write = write_stage_batches};
    sumac_writer *writer = MEM_NEW(sumac_writer);
    writer->format = &output_stage;
    writer->result.sink.file = file_from_fd(fd, "the result of a subquery");
    return writer;
}

void writer_destroy(sumac_writer **writer)
{
    if (!*writer)
        return;
    if ((*writer)->result.format_state)
        (*writer)->format->destroy(&(*writer)->result);
    sink_free(&(*writer)->result.sink);
    spool_clear(&(*writer)->result.spool);
    arena_free(&(*writer)->arena);
    free(*writer);
    *writer = nullptr;
}

sumac_encoding writer_get_encoding(const sumac_writer *writer)
{
    return writer->format->encoding;
}

static void collect_visible_fields(sumac_result *result, sumac_arena *arena)
{
    result->visible_fields = ARENA_ARRAY(arena, sumac_field, result->schema.field_count);
    result->key_indexes = ARENA_ARRAY(arena, size_t, result->schema.field_count);
    for (size_t i = 0; i < result->schema.field_count; i++) {
        const sumac_field *field = &result->schema.fields[i];
        if (field->role == ROLE_KEY) {
            /*
             * Insertion sort by `key_bit`: a SELECT list may order the keys differently from their nesting.
             */
            size_t insert_index = result->key_count++;
            for (; insert_index &&
                   result->visible_fields[result->key_indexes[insert_index - 1]].key_bit > field->key_bit;
                 insert_index--)
                result->key_indexes[insert_index] = result->key_indexes[insert_index - 1];
            result->key_indexes[insert_index] = result->visible_count;
        }
        if (field->role != ROLE_GROUPING_ID)
            result->visible_fields[result->visible_count++] = *field;
    }
}

static void copy_pivot_names(sumac_result_schema *schema, sumac_arena *arena)
{
    sumac_text *measure_names = ARENA_ARRAY(arena, sumac_text, schema->pivot_measure_count);
    for (size_t i = 0; i < schema->pivot_measure_count; i++)
        measure_names[i] = arena_copy(arena, schema->pivot_measure_names[i]);
    schema->pivot_measure_names = measure_names;
    schema->pivot_key_name = arena_copy(arena, schema->pivot_key_name);
}

bool writer_begin(sumac_writer *writer, const sumac_result_schema *schema, sumac_error *err)
{
    sumac_field *fields = ARENA_ARRAY(&writer->arena, sumac_field, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        fields[i] = schema->fields[i];
        fields[i].name = arena_copy(&writer->arena, fields[i].name);
        fields[i].nested_hints = nested_hints_merge(TEXT(""), fields[i].nested_hints, &writer->arena);
    }
    for (size_t i = 0; schema->zone && i < schema->zone->period_count; i++)
        *ARENA_PUSH(&writer->arena, writer->zone.periods, writer->zone.period_count) =
            schema->zone->periods[i];
    writer->result.schema = *schema;
    writer->result.schema.fields = fields;
    writer->result.schema.zone = &writer->zone;
    if (schema->is_pivot)
        copy_pivot_names(&writer->result.schema, &writer->arena);
    writer->result.spool.schema = &writer->result.schema;
    collect_visible_fields(&writer->result, &writer->arena);
    writer->has_begun = true;
    return check_limits(writer, err) &&
           (!writer->format->begin || writer->format->begin(&writer->result, err));
}

bool writer_write(sumac_writer *writer, sumac_text rows, sumac_error *err)
{
    sumac_result *result = &writer->result;
    if (!rows.len)
        return true;
    bool ok = writer->format->write ? writer->format->write(result, rows, err)
                                    : spool_append(&result->spool, rows, err) && check_limits(writer, err);
    result->has_rows = true;
    return ok;
}

bool writer_commit(sumac_writer *writer, sumac_error *err)
{
    return (!writer->format->finish || writer->format->finish(&writer->result, err)) &&
           sink_commit(&writer->result.sink, err);
}

const sumac_result_schema *writer_get_schema(const sumac_writer *writer)
{
    return writer->has_begun ? &writer->result.schema : nullptr;
}

void writer_clear_field_name(sumac_writer *writer, size_t field_index)
{
    ((sumac_field *)writer->result.schema.fields)[field_index].name.len = 0;
}

bool writer_has_broken_pipe(const sumac_writer *writer)
{
    return file_has_broken_pipe(writer->result.sink.file);
}
