/*
 * The sample is the first INPUT_SAMPLE_BYTES of an input's decoded text, doubled until it contains a header.
 * It counts as complete only if the input is shorter than that size, so the result does not depend on how
 * many further bytes are available.
 */
#include "worker/scan/schema_inference.h"

#include "common/io/json_document.h"
#include "common/io/lines.h"
#include "common/io/magic.h"
#include "common/io/splitter.h"
#include "common/io/zstd_frames.h"
#include "worker/scan/embedded.h"
#include "worker/scan/input_buffer.h"
#include "worker/scan/lines/line.h"
#include "worker/scan/parquet/fields.h"
#include "worker/scan/type_inference.h"
#include "worker/scan/worksheet_types.h"

#include <strings.h>

typedef struct {
    sumac_source *source;
    sumac_stream *stream; /* set only for SAMPLE_RAW_SOURCE */
    const sumac_input_options *options;
    const char *name;
    sumac_buffer bytes;
    uint64_t offset; /* the number of leading NULs, which `bytes` excludes */
    bool is_complete;
} sample_buffer;

[[nodiscard]] static bool read_sample(sample_buffer *buffer, size_t size, sumac_error *err)
{
    while (buffer->bytes.len < size && !buffer->is_complete) {
        /* Limit the buffer size for a small file. */
        size_t len = MIN(size - buffer->bytes.len, MAX(buffer->source->size + 1, 4 * buffer->bytes.len)),
               bytes_read;
        char *dest = buffer_reserve(&buffer->bytes, len);
        if (buffer->stream ? !stream_read(buffer->stream, dest, len, &bytes_read, err)
                           : !source_read_up_to(buffer->source, buffer->offset + buffer->bytes.len, dest, len,
                                                &bytes_read, err))
            return false;
        /* A file that copytruncate left may start with gigabytes of NULs. */
        size_t nul_count = buffer->bytes.len ? 0 : text_count_leading_nuls((sumac_text){dest, bytes_read});
        if (nul_count)
            memmove(dest, dest + nul_count, bytes_read - nul_count);
        buffer->offset += nul_count;
        buffer->bytes.len += bytes_read - nul_count;
        buffer->is_complete = bytes_read < len;
    }
    if (buffer->stream && !stream_is_decoded(buffer->stream))
        buffer->bytes.len =
            MIN(buffer->bytes.len, buffer->source->size - MIN(buffer->offset, buffer->source->size));
    return true;
}

/* Returns CR if the first line and most others end with a bare CR, else LF. Ignores quoted line ends. */
static char detect_line_end(sumac_text text)
{
    size_t lf_count = 0, cr_count = 0, pending_cr_count = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        if (byte == '\r') {
            pending_cr_count += !is_quoted;
            continue;
        }
        if (byte == '\n' && !is_quoted && !cr_count)
            return '\n';
        lf_count += byte == '\n' && !is_quoted;
        cr_count += byte != '\n' && pending_cr_count;
        pending_cr_count = 0;
        is_quoted ^= byte == '"';
    }
    bool has_only_returns =
        text.len && !memchr(text.data, '\n', text.len) && memchr(text.data, '\r', text.len);
    return cr_count + pending_cr_count > lf_count || has_only_returns ? '\r' : '\n';
}

static bool is_blank(sumac_text text)
{
    size_t i = 0;
    while (i < text.len && (text.data[i] == ' ' || (text.data[i] >= '\t' && text.data[i] <= '\r')))
        i++;
    return i == text.len;
}

/* Returns the complete lines that follow any byte-order mark and the --skip lines. */
static sumac_sample extract_sample(sample_buffer *buffer, sumac_input_schema *schema)
{
    sumac_buffer *bytes = &buffer->bytes;
    sumac_format format = buffer->options->format;
    bool may_be_csv = format == FORMAT_DETECT || format_is_delimited(format);
    char line_end = schema->line_end = may_be_csv ? detect_line_end(buffer_get_text(bytes)) : '\n';
    size_t len = bytes->len;
    memset(buffer_reserve(bytes, 1), 0, SUMAC_PADDING);
    if (buffer->is_complete && len && bytes->data[len - 1] != line_end)
        bytes->data[len++] = line_end;

    sumac_text lines = line_strip_prefix(lines_get_complete_prefix((sumac_text){bytes->data, len}, line_end));
    for (; lines.len && schema->data_line < buffer->options->skip_lines; schema->data_line++)
        lines = text_from_range(line_find_next(lines.data, line_end), lines.data + lines.len);
    schema->data_offset = (size_t)(lines.data - bytes->data);
    return (sumac_sample){.lines = lines, .is_complete = buffer->is_complete};
}

/* Returns true if `name` has `extension`, possibly before others as in a.csv.gz. */
static bool has_extension(const char *name, sumac_text extension)
{
    const char *slash = strrchr(name, '/');
    for (const char *dot = slash ? slash : name; (dot = strchr(dot, '.')); dot++)
        if (text_equal_nocase(text_from_range(dot, strchrnul(dot + 1, '.')), extension))
            return true;
    return false;
}

static bool may_be_lines(const sample_buffer *buffer, char line_end)
{
    const sumac_input_options *options = buffer->options;
    return options->format == FORMAT_DETECT && line_end == '\n' && !options->has_header &&
           !options->no_header && !options->name_count && !options->is_ragged && !options->no_quotes &&
           !has_extension(buffer->name, TEXT(".csv")) && !has_extension(buffer->name, TEXT(".tsv"));
}

/* Returns true if `lines` start with a header, as in a table that has log lines in a column. */
static bool starts_with_header(sumac_text lines, const sumac_input_options *options)
{
    sumac_text first, second;
    if (!lines_pop_nonblank(&lines, &first) || !lines_pop_nonblank(&lines, &second))
        return false;
    bool has_delimiter = false;
    for (size_t i = 0; i < first.len; i++) {
        if (strchr("#=:/[{", first.data[i]))
            return false;
        has_delimiter |= strchr(",;\t", first.data[i]) && memchr(second.data, first.data[i], second.len);
    }
    return has_delimiter || input_options_names_column(options, first);
}

/* Detects the format of `lines`. CSV options or a header force FORMAT_CSV unless the input is JSON Lines. */
static sumac_format detect_format(sumac_text lines, const sumac_input_options *options)
{
    sumac_format format = format_detect(lines);
    bool has_csv_options =
        options->delimiter || options->has_header || options->no_header || options->name_count;
    return format != FORMAT_JSONL && (has_csv_options || starts_with_header(lines, options)) ? FORMAT_CSV
                                                                                             : format;
}

/*
 * Fails if the CR-terminated `lines` are in a log format. Only CSV supports bare CR line ends, and parsing a
 * log as CSV would produce a misleading error.
 */
[[nodiscard]] static bool check_cr_line_ends(sumac_text lines, const sumac_input_options *options,
                                             sumac_error *err)
{
    sumac_buffer copy = {};
    for (size_t i = 0; i < lines.len; i++)
        buffer_append_byte(&copy, lines.data[i] == '\r' ? '\n' : lines.data[i]);
    sumac_format format = detect_format(buffer_get_text(&copy), options);
    buffer_free(&copy);
    return format == FORMAT_CSV ||
           sumac_fail(err, SUMAC_EDATA, "Convert them first: tr '\\r' '\\n' < FILE | sumac ...",
                      "its lines end with CR alone, but %s needs LF or CRLF", input_format_get_name(format));
}

[[nodiscard]] static bool infer_from_lines(sample_buffer *buffer, sumac_input_schema *schema,
                                           bool *needs_more_input, sumac_arena *arena, sumac_error *err)
{
    const sumac_input_options *options = buffer->options;
    sumac_sample sample = extract_sample(buffer, schema);
    if (is_blank(sample.lines)) {
        *needs_more_input = !buffer->is_complete;
        schema->format = options->format == FORMAT_DETECT ? FORMAT_CSV : options->format;
        schema->is_empty = true;
        schema->data_offset = buffer->bytes.len;
        return true;
    }
    if (options->format == FORMAT_DETECT)
        schema->format = schema->line_end == '\r' ? FORMAT_CSV : detect_format(sample.lines, options);
    if (options->format == FORMAT_DETECT && schema->line_end == '\r' &&
        !check_cr_line_ends(sample.lines, options, err))
        return false;
    sample.may_be_lines = may_be_lines(buffer, schema->line_end);
    if (!format_find(schema->format)->infer_schema(&sample, options, schema, arena, err))
        return false;
    *needs_more_input = sample.needs_more_input;
    if (sample.needs_more_input)
        return true;
    if (schema->column_count > INPUT_MAX_COLUMNS)
        return format_fail_column_limit(err);
    sumac_text records =
        text_from_range(buffer->bytes.data + schema->data_offset, sample.lines.data + sample.lines.len);
    if (!schema->is_empty &&
        !embedded_infer_columns((sumac_record_sample){.records = records}, options, schema, arena, err))
        return false;
    infer_column_types(records, options, schema, arena);
    schema->data_offset = MIN(schema->data_offset, buffer->bytes.len);
    return true;
}

/* Returns true if the input is a JSON document, and sets `*records_path` to the array of its records. */
static bool detect_json_document(const sample_buffer *buffer, sumac_text *records_path)
{
    const sumac_input_options *options = buffer->options;
    if (options->format != FORMAT_DETECT && options->format != FORMAT_JSONL)
        return false;
    sumac_text text = line_strip_prefix(buffer_get_text(&buffer->bytes));
    for (uint64_t line = 0; line < options->skip_lines && text.len; line++) {
        const char *line_end = memchr(text.data, '\n', text.len);
        text_advance(&text, line_end ? (size_t)(line_end + 1 - text.data) : text.len);
    }
    *records_path = text_from_string(options->records_path ? options->records_path : "");
    if (!records_path->len && json_document_starts_with_array(text, TEXT("Records")) &&
        !input_options_names_column(options, TEXT("Records")))
        *records_path = TEXT("Records");
    /* An array of other values than objects is no log line. Its items are reported as bad rows. */
    bool is_named_array = text_starts_with(text, TEXT("[")) && has_extension(buffer->name, TEXT(".json"));
    return records_path->len || is_named_array || json_document_detect(text);
}

/* Appends the records of the JSON document in `buffer` to `lines`. */
[[nodiscard]] static bool convert_json_document(const sample_buffer *buffer, sumac_text records_path,
                                                sumac_buffer *lines, sumac_error *err)
{
    sumac_decoder *decoder = decoder_new_json_document(records_path, buffer->options->skip_lines);
    sumac_text in = buffer_get_text(&buffer->bytes);
    sumac_output_window out;
    bool ok;
    do {
        out.next = buffer_reserve(lines, in.len + 1);
        out.end = out.next + in.len + 1;
        ok = decoder->decode(decoder, &in, &out, err);
        buffer_set_end(lines, out.next);
    } while (ok && out.next == out.end);
    if (ok && buffer->is_complete && decoder->is_mid_frame)
        ok = decoder_fail_truncated(decoder, err);
    decoder->close(decoder);
    return ok;
}

[[nodiscard]] static bool infer_from_sample(sample_buffer *buffer, sumac_input_schema *schema,
                                            bool *needs_more_input, sumac_arena *arena, sumac_error *err)
{
    *schema = (sumac_input_schema){
        .format = buffer->options->format,
        .is_decoded = !buffer->stream || stream_is_decoded(buffer->stream),
        .is_fully_sampled = buffer->is_complete,
        .format_state = TEXT_NULL,
    };
    sumac_text records_path;
    if (!magic_check_sample(buffer_get_text(&buffer->bytes), err))
        return false;
    if (!detect_json_document(buffer, &records_path)) {
        bool ok = infer_from_lines(buffer, schema, needs_more_input, arena, err);
        schema->data_offset += buffer->offset;
        return ok;
    }
    sumac_input_options options = *buffer->options;
    options.format = schema->format = FORMAT_JSONL;
    options.skip_lines = 0;
    options.records_path = records_path.len ? records_path.data : nullptr;
    sample_buffer converted = {.options = &options, .name = buffer->name, .is_complete = buffer->is_complete};
    bool ok = convert_json_document(buffer, records_path, &converted.bytes, err) &&
              infer_from_lines(&converted, schema, needs_more_input, arena, err);
    buffer_free(&converted.bytes);
    schema->is_json_document = schema->is_decoded = true;
    schema->format_state = arena_copy(arena, records_path);
    return ok;
}

[[nodiscard]] static bool infer_from_growing_sample(sample_buffer *buffer, bool is_prefix,
                                                    sumac_input_schema *schema, bool *needs_more_input,
                                                    sumac_arena *arena, sumac_error *err)
{
    for (size_t size = INPUT_SAMPLE_BYTES >> buffer->options->sample_halvings; size <= RECORD_MAX_BYTES;
         size *= 2) {
        if (!read_sample(buffer, size, err))
            return false;
        /* A prefix that is shorter than a sample comes from a slow pipe, and is used as it is. */
        bool is_prefix_exhausted = is_prefix && buffer->is_complete;
        buffer->is_complete &= !is_prefix;
        *needs_more_input = is_prefix_exhausted && buffer->source->size > INPUT_SAMPLE_BYTES;
        if (!*needs_more_input && !infer_from_sample(buffer, schema, needs_more_input, arena, err))
            return false;
        if (is_prefix_exhausted)
            return true;
        if (!*needs_more_input)
            return true;
    }
    *needs_more_input = false;
    return sumac_fail(err, SUMAC_ELIMIT,
                      LONG_LINE_HINT
                      " If one JSON object holds them all, name their array with --records PATH.",
                      "the first record does not end within the limit of 64 MiB");
}

/* The name is checked first, because reading the start of an S3 object costs a request. */
[[nodiscard]] static bool detect_binary_format(sumac_source *source, const char *name, sumac_format requested,
                                               sumac_format *format, sumac_error *err)
{
    const char *extension = strrchr(name, '.');
    *format = FORMAT_PARQUET;
    if (requested == FORMAT_PARQUET ||
        (requested == FORMAT_DETECT && extension && strcasecmp(extension, ".parquet") == 0))
        return true;
    char prefix[MAGIC_MAX_BYTES];
    size_t len;
    if (!source_read_up_to(source, 0, prefix, sizeof prefix, &len, err))
        return false;
    sumac_magic_kind kind = magic_detect_format((sumac_text){prefix, len}).kind;
    *format = kind == MAGIC_PARQUET ? FORMAT_PARQUET : kind == MAGIC_ZIP ? FORMAT_XLSX : FORMAT_DETECT;
    return true;
}

/* Adds what a worksheet declares to the `schema` that was inferred from its CSV text. */
static void describe_worksheet(const sumac_xlsx_reader *worksheet, sumac_input_schema *schema,
                               sumac_arena *arena)
{
    schema->format = FORMAT_XLSX;
    sumac_text note = xlsx_reader_get_note(worksheet);
    if (note.len)
        *ARENA_PUSH(arena, schema->notes, schema->note_count) = arena_copy(arena, note);
    worksheet_declare_types(worksheet, schema);
}

[[nodiscard]] static bool infer_from_parquet(sumac_source *source, const sumac_input_options *options,
                                             sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    if (!parquet_infer_schema(source, schema, arena, err) ||
        !infer_item_types(source, options, schema, arena, err) ||
        !embedded_infer_columns((sumac_record_sample){.source = source}, options, schema, arena, err))
        return false;
    schema->is_fully_sampled = !schema->is_open_ended;
    return true;
}

/* Among very many inputs, or at a high latency, splitting a file would not repay measuring it. */
[[nodiscard]] static bool detect_frames(const sample_buffer *buffer, sumac_input_schema *schema,
                                        sumac_error *err)
{
    sumac_source *source = buffer->source;
    bool may_split = buffer->stream && stream_get_decoder_count(buffer->stream) == 1 && !source->is_remote &&
                     !buffer->options->sample_halvings && !schema->is_json_document &&
                     !schema->is_sequential && schema->data_offset < source->size / 2;
    return !may_split || zstd_measure_first_frame(source, &schema->frame_bytes, err);
}

bool infer_input_schema(sumac_source *source, sumac_sample_kind kind, const char *name,
                        const sumac_input_options *options, sumac_input_schema *schema,
                        bool *needs_more_input, sumac_arena *arena, sumac_error *err)
{
    sumac_format format = FORMAT_DETECT;
    if (kind == SAMPLE_RAW_SOURCE && !detect_binary_format(source, name, options->format, &format, err))
        return sumac_add_context(err, "%s", name);
    if (format == FORMAT_PARQUET)
        return infer_from_parquet(source, options, schema, arena, err) || sumac_add_context(err, "%s", name);
    if (options->format == FORMAT_PARQUET || (options->format == FORMAT_XLSX && format != FORMAT_XLSX))
        return sumac_fail(err, SUMAC_EDATA, "Remove --from.", "%s is not in the %s format", name,
                          input_format_get_name(options->format));
    sumac_input_options worksheet_options = *options;
    worksheet_options.format = FORMAT_CSV;
    worksheet_options.delimiter = ',';
    sample_buffer buffer = {
        .source = source, .options = format == FORMAT_XLSX ? &worksheet_options : options, .name = name};
    if (kind == SAMPLE_RAW_SOURCE)
        buffer.stream = stream_from_source(source, options->encoding, options->sheet_name);
    bool is_incomplete;
    bool ok =
        infer_from_growing_sample(&buffer, kind == SAMPLE_STREAM_PREFIX, schema, &is_incomplete, arena, err);
    if (needs_more_input)
        *needs_more_input = ok && is_incomplete;
    if (ok && format == FORMAT_XLSX && stream_get_worksheet(buffer.stream))
        describe_worksheet(stream_get_worksheet(buffer.stream), schema, arena);
    ok = ok && detect_frames(&buffer, schema, err);
    stream_close(&buffer.stream);
    buffer_free(&buffer.bytes);
    return ok || sumac_add_context(err, "%s", name);
}
