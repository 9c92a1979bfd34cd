#include "worker/scan/reader.h"

#include "common/base/memory.h"
#include "common/io/lines.h"
#include "common/plan/late_fields.h"
#include "worker/scan/embedded.h"
#include "worker/scan/input_buffer.h"

constexpr size_t MAX_BATCH_CELLS = 128 * 1024; /* a wide projection reduces the rows in a batch */
constexpr size_t COLUMN_PADDING_CELLS = 4;     /* keeps columns from mapping to the same cache set */
constexpr size_t LOOKBEHIND_BYTES = 4096;      /* preceding bytes available to `guess_record_start` */

struct sumac_reader {
    const sumac_input_options *options;
    const sumac_text *projection;
    size_t projection_count;
    bool *is_seen;
    bool lists_first_late_fields; /* each slice needs a new scanner, which has seen none of them */

    const sumac_input_format *format;
    void *scanner;
    sumac_embedded_scanner *embedded;         /* NULL unless the schema has parsed columns */
    sumac_buffer schema_key, next_schema_key; /* keys of the scanner's schema and of the next slice's */
    sumac_arena scanner_arena;

    sumac_input_buffer input;
    sumac_extent extent;
    uint64_t slice_end;
    uint64_t raw_bytes_start; /* input offset from which `extent.raw_bytes` is counted */

    sumac_batch batch;
    sumac_arena cell_arena;
    sumac_error error;
    enum {
        RECORD_ERROR_NONE,
        RECORD_ERROR_PENDING,
        RECORD_ERROR_REPORTED
    } error_state; /* state of the record that follows the batch's rows */
    const char *batch_start;
    size_t batch_bytes;
    uint64_t batch_line_offset;
    const char *line_cursor; /* lines have been counted up to this position */
    uint64_t line_cursor_offset;
};

sumac_reader *reader_new(const sumac_input_options *options, const sumac_text *projection,
                         size_t projection_count)
{
    sumac_reader *reader = MEM_NEW(sumac_reader);
    reader->options = options;
    reader->projection = projection;
    reader->projection_count = projection_count;
    reader->is_seen = MEM_ARRAY(bool, projection_count + MAX_PARSED_COLUMNS);
    for (size_t i = 0; i < projection_count; i++)
        reader->lists_first_late_fields |= column_lists_first_late_fields(projection[i]);
    reader->batch = (sumac_batch){
        .capacity = MIN(MAX_BATCH_CELLS / (projection_count + 1) + 1, BATCH_ROWS),
        .arena = &reader->cell_arena,
        .error = &reader->error,
    };
    return reader;
}

void reader_limit_batch_size(sumac_reader *reader, size_t max_rows)
{
    reader->batch.capacity = MIN(reader->batch.capacity, max_rows);
}

static void destroy_scanner(sumac_reader *reader)
{
    if (reader->scanner && reader->format->destroy_scanner)
        reader->format->destroy_scanner(reader->scanner);
    reader->scanner = nullptr;
    embedded_scanner_destroy(&reader->embedded);
    arena_reset(&reader->scanner_arena);
}

static void free_reader(sumac_reader *reader)
{
    destroy_scanner(reader);
    input_buffer_close(&reader->input);
    arena_free(&reader->scanner_arena);
    arena_free(&reader->cell_arena);
    buffer_free(&reader->schema_key);
    buffer_free(&reader->next_schema_key);
    free(reader->is_seen);
    free(reader);
}

void reader_destroy(sumac_reader **reader)
{
    if (*reader)
        free_reader(*reader);
    *reader = nullptr;
}

/* Serializes every field of `schema` that a scanner may depend on. */
static void pack_schema_key(const sumac_input_schema *schema, sumac_buffer *out)
{
    const char dialect[] = {(char)schema->format,
                            schema->delimiter,
                            schema->line_end,
                            (char)schema->has_quotes,
                            (char)schema->has_backslash_escapes,
                            (char)schema->skips_spaces,
                            (char)schema->has_trailing_delimiter};
    out->len = 0;
    buffer_append(out, dialect, sizeof dialect);
    pack_text(out, schema->format_state);
    for (size_t i = 0; i < schema->parsed_count; i++) {
        pack_varint(out, schema->parsed[i].first_column * FORMAT_COUNT + schema->parsed[i].format);
        pack_text(out, schema->parsed[i].format_state);
    }
    for (size_t i = 0; i < schema->column_count; i++)
        pack_text(out, schema->columns[i].name);
}

static void allocate_null_batch(sumac_reader *reader, size_t column_count)
{
    sumac_arena *arena = &reader->scanner_arena;
    size_t row_count = reader->batch.capacity, stride = row_count + COLUMN_PADDING_CELLS;
    sumac_text **columns = ARENA_ARRAY(arena, sumac_text *, column_count);
    sumac_text *cells = arena_alloc(arena, column_count * stride * sizeof *cells);
    for (size_t i = 0; i < column_count * stride; i++)
        cells[i] = TEXT_NULL;
    for (size_t i = 0; i < column_count; i++)
        columns[i] = cells + i * stride;
    reader->batch.cells = columns;
    reader->batch.starts = ARENA_ARRAY(arena, const char *, row_count + 1);
}

static const size_t *resolve_projection(sumac_reader *reader, const sumac_input_schema *schema)
{
    size_t *columns = ARENA_ARRAY(&reader->scanner_arena, size_t, reader->projection_count);
    for (size_t i = 0, next = 0; i < reader->projection_count; i++) {
        columns[i] = input_schema_find_next_column(schema, reader->projection[i], &next);
        reader->is_seen[i] |= columns[i] != COLUMN_NONE;
    }
    return columns;
}

[[nodiscard]] static bool prepare_scanner(sumac_reader *reader, const sumac_input_schema *schema,
                                          bool is_first, sumac_error *err)
{
    pack_schema_key(schema, &reader->next_schema_key);
    if (reader->scanner && !schema->is_sequential && !reader->lists_first_late_fields &&
        text_equal(buffer_get_text(&reader->schema_key), buffer_get_text(&reader->next_schema_key)))
        return true;
    destroy_scanner(reader);
    pack_schema_key(schema, &reader->schema_key);
    sumac_binding binding = {
        .options = reader->options,
        .projection = reader->projection,
        .projection_count = reader->projection_count,
        .column_indexes = resolve_projection(reader, schema),
        .is_seen = reader->is_seen,
        .is_mid_input = !is_first,
        .arena = &reader->scanner_arena,
    };
    reader->format = format_find(schema->format);
    sumac_input_schema own_schema = *schema;
    if (schema->parsed_count &&
        !(reader->embedded = embedded_scanner_new(&own_schema, &binding, reader->batch.capacity, err)))
        return false;
    allocate_null_batch(reader, binding.projection_count);
    reader->scanner = reader->format->create_scanner(&own_schema, &binding, err);
    return reader->scanner != nullptr;
}

[[nodiscard]] static bool open_at_guessed_start(sumac_reader *reader, const sumac_slice *slice,
                                                sumac_error *err)
{
    sumac_input_buffer *input = &reader->input;
    uint64_t lookbehind_bytes =
        MIN(slice->start,
            reader->format->guess_record_start ? MAX(LOOKBEHIND_BYTES, reader->format->lookbehind_bytes) : 1);
    if (!input_buffer_open(input, slice, slice->start - lookbehind_bytes, reader->options, err) ||
        !input_buffer_seek_line(input, slice->start, err))
        return false;
    if (reader->format->guess_record_start && input->window.cursor < input->window.end)
        input->window.cursor =
            reader->format->guess_record_start(reader->scanner, input->bytes.data, &input->window);
    return true;
}

static bool open_empty_slice(sumac_reader *reader, const sumac_slice *slice, sumac_error *err)
{
    const sumac_slice empty_slice = {.source = slice->source, .schema = slice->schema, .is_block = true};
    return input_buffer_open(&reader->input, &empty_slice, slice->start, reader->options, err);
}

/* The extent of such a slice is in the offsets of its first frame and of the next slice's. */
[[nodiscard]] static bool open_frames(sumac_reader *reader, const sumac_slice *slice, bool is_first,
                                      sumac_error *err)
{
    uint64_t start = slice->start;
    if (!is_first && !slice->is_start_exact &&
        !zstd_guess_frame_start(slice->source, &start, slice->end, err))
        return false;
    reader->extent.start = reader->extent.end = start;
    reader->raw_bytes_start = is_first ? 0 : start;
    return start >= MIN(slice->end, slice->source->size)
               ? open_empty_slice(reader, slice, err)
               : input_buffer_open_frames(&reader->input, slice, is_first ? 0 : start, reader->options, err);
}

bool reader_open(sumac_reader *reader, const sumac_slice *slice, sumac_error *err)
{
    const sumac_input_schema *schema = slice->schema;
    reader->extent = (sumac_extent){.start = slice->start, .end = slice->start};
    reader->error_state = RECORD_ERROR_NONE;
    reader->batch_bytes = 0;
    if (schema->is_empty) {
        reader->raw_bytes_start = slice->start;
        return open_empty_slice(reader, slice, err);
    }
    bool is_first = slice->start <= (slice->is_block ? 0 : schema->data_offset);
    reader->slice_end = slice->end;
    if (!prepare_scanner(reader, schema, is_first, err))
        return false;
    if (reader->format->reset_scanner)
        reader->format->reset_scanner(reader->scanner);
    if (schema->frame_bytes && !slice->is_block && !(is_first && slice->end == UINT64_MAX))
        return open_frames(reader, slice, is_first, err);
    if (slice->is_start_exact || is_first
            ? !input_buffer_open(&reader->input, slice, slice->start, reader->options, err)
            : !open_at_guessed_start(reader, slice, err))
        return false;
    reader->extent.start = reader->extent.end = input_buffer_get_position(&reader->input);
    reader->raw_bytes_start = is_first ? 0 : reader->extent.start;
    return true;
}

/* A cell of spaces becomes NULL, like an empty cell of a CSV file. */
static void trim_cells(const sumac_reader *reader)
{
    for (size_t column_index = 0; column_index < reader->projection_count; column_index++) {
        sumac_text *cells = reader->batch.cells[column_index];
        for (size_t row = 0; row < reader->batch.count; row++) {
            sumac_text cell = cells[row];
            if (cell.len && (byte_is_blank(cell.data[0]) || byte_is_blank(cell.data[cell.len - 1]))) {
                cell = text_trim(cell);
                cells[row] = cell.len ? cell : TEXT_NULL;
            }
        }
    }
}

static void apply_null_tokens(const sumac_reader *reader)
{
    const sumac_batch *batch = &reader->batch;
    for (size_t i = 0; i < reader->options->null_token_count; i++) {
        sumac_text token = reader->options->null_tokens[i];
        uint64_t prefix = 0, mask = token.len < 8 ? (UINT64_C(1) << 8 * token.len) - 1 : UINT64_MAX;
        memcpy(&prefix, token.data, MIN(token.len, 8));
        for (size_t column_index = 0; column_index < reader->projection_count; column_index++) {
            sumac_text *cells = batch->cells[column_index];
            for (size_t row = 0; row < batch->count; row++) {
                bool has_same_prefix =
                    !((cells[row].len ^ token.len) | ((load_u64(cells[row].data) & mask) ^ prefix));
                if (has_same_prefix && (token.len <= 8 || text_equal(cells[row], token)))
                    cells[row] = TEXT_NULL;
            }
        }
    }
}

/*
 * Scans one batch, and returns true if it consumed input or found an error. With `forces_record_end`, an
 * unterminated record is reported as malformed.
 */
static bool scan_window(sumac_reader *reader, bool forces_record_end)
{
    sumac_batch *batch = &reader->batch;
    sumac_window window = reader->input.window;
    batch->count = batch->line_count = batch->repeated_header_count = 0;
    batch->needs_utf8_check = false;
    if (window.cursor >= window.limit)
        return false;
    if (forces_record_end) {
        window.limit = line_find_next(window.cursor, reader->input.line_end);
        window.is_last = true;
    }
    arena_reset(&reader->cell_arena);
    reader->line_cursor = reader->batch_start = window.cursor;
    reader->line_cursor_offset = reader->batch_line_offset = reader->extent.line_count;
    if (!reader->format->scan(reader->scanner, &window, batch))
        reader->error_state = RECORD_ERROR_PENDING;
    reader->input.window.cursor = window.cursor;
    reader->batch_bytes = (size_t)(window.cursor - reader->batch_start);
    reader->extent.line_count += batch->line_count;
    reader->extent.repeated_header_count += batch->repeated_header_count;
    return reader->batch_bytes || batch->count || reader->error_state == RECORD_ERROR_PENDING;
}

/* Consumes at least one line, or reaches the end of the slice. */
[[nodiscard]] static bool scan_next_batch(sumac_reader *reader, sumac_error *err)
{
    sumac_input_buffer *input = &reader->input;
    if (input_buffer_should_refill(input, reader->batch_bytes + reader->batch_bytes / 8) &&
        !input_buffer_fill(input, err))
        return false;
    while (!scan_window(reader, false) && !input_buffer_is_exhausted(input) &&
           !input_buffer_is_at_footer(input)) {
        if (input_buffer_is_full(input)) {
            bool spans_lines = input->window.cursor < input->window.end;
            if (spans_lines && reader->options->record_start)
                return sumac_fail(err, SUMAC_ELIMIT,
                                  "Check that the pattern matches the first line of each record.",
                                  "no line matches --record-start within the limit of 64 MiB");
            return (reader->options->skips_bad_rows && scan_window(reader, true)) ||
                   sumac_fail(err, SUMAC_ELIMIT,
                              spans_lines ? "Close the quote, or use --skip-bad or --no-quotes."
                                          : LONG_LINE_HINT,
                              "a record is longer than the limit of 64 MiB%s",
                              spans_lines ? ": a quote is not closed" : "");
        }
        if (!input_buffer_fill(input, err))
            return false;
    }
    return true;
}

static uint64_t get_line_offset(sumac_reader *reader, const char *start)
{
    if (start < reader->line_cursor) {
        reader->line_cursor = reader->batch_start;
        reader->line_cursor_offset = reader->batch_line_offset;
    }
    reader->line_cursor_offset += count_line_ends(reader->line_cursor, start, reader->input.line_end);
    reader->line_cursor = start;
    return reader->line_cursor_offset;
}

[[nodiscard]] static bool report_record_error(sumac_reader *reader, sumac_record_batch *records,
                                              sumac_error *err)
{
    reader->error_state = RECORD_ERROR_REPORTED;
    if (reader->error.code == SUMAC_EDATA) {
        records->record_error = &reader->error;
        return true;
    }
    reader->extent.line_count = get_line_offset(reader, reader->batch.starts[reader->batch.count]);
    *err = reader->error;
    return false;
}

/* Also moves the end of the slice on, if the next slice could not start there. */
static void update_extent(sumac_reader *reader)
{
    sumac_input_buffer *input = &reader->input;
    if (reader->format->can_end_slice && input_buffer_is_exhausted(input) &&
        !reader->format->can_end_slice(reader->scanner))
        input_buffer_extend_range(input, reader->slice_end);
    reader->extent.end = input->frames ? input_buffer_update_frames(input) : input_buffer_get_position(input);
    reader->extent.raw_bytes = input->stream && !input->frames ? stream_get_consumed_bytes(input->stream)
                                                               : reader->extent.end - reader->raw_bytes_start;
}

bool reader_read_batch(sumac_reader *reader, sumac_record_batch *records, sumac_error *err)
{
    const sumac_batch *batch = &reader->batch;
    *records = (sumac_record_batch){.cells = (const sumac_text *const *)batch->cells};
    while (reader->error_state != RECORD_ERROR_PENDING) {
        reader->error_state = RECORD_ERROR_NONE;
        if (input_buffer_is_exhausted(&reader->input)) {
            records->is_end = true;
            return true;
        }
        uint64_t start_offset = input_buffer_get_position(&reader->input);
        bool is_at_footer = input_buffer_is_at_footer(&reader->input);
        if (is_at_footer ? !input_buffer_skip_footer(&reader->input, err) : !scan_next_batch(reader, err))
            return false;
        update_extent(reader);
        if (is_at_footer) {
            if (input_buffer_get_position(&reader->input) > start_offset)
                reader->extent.footer_line_count = reader->input.footer.line_count;
            return true;
        }
        if (batch->count) {
            if (reader->embedded)
                embedded_scan_batch(reader->embedded, batch);
            if (reader->options->trims_cells)
                trim_cells(reader);
            apply_null_tokens(reader);
            records->count = batch->count;
            records->needs_utf8_check = batch->needs_utf8_check;
            return true;
        }
    }
    return report_record_error(reader, records, err);
}

sumac_raw_record reader_get_raw_record(sumac_reader *reader, size_t row)
{
    bool is_malformed = reader->error_state == RECORD_ERROR_REPORTED;
    sumac_window window = reader->input.window;
    const char *next = window.cursor;
    window.cursor = reader->batch.starts[is_malformed ? reader->batch.count : row];
    if (!is_malformed)
        next = reader->format->find_record_end ? reader->format->find_record_end(reader->scanner, &window)
                                               : line_find_next(window.cursor, reader->input.line_end);
    return (sumac_raw_record){.line_offset = get_line_offset(reader, window.cursor),
                              .text = line_from_range(window.cursor, next)};
}

sumac_extent reader_get_extent(const sumac_reader *reader)
{
    return reader->extent;
}

bool reader_has_seen_column(const sumac_reader *reader, size_t projection_index)
{
    return reader->is_seen[projection_index];
}

sumac_text reader_get_parsed_text(const sumac_reader *reader, size_t parsed_index)
{
    return embedded_get_lines(reader->embedded, parsed_index);
}
