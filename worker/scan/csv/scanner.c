#include "worker/scan/csv/scanner.h"

#include "common/base/utf8.h"
#include "common/io/lines.h"
#include "worker/scan/simd/bits.h"

/* Size limits of one kernel run, whose offsets are 16 bits. Inputs with many columns get longer runs. */
constexpr size_t MIN_RUN_BYTES = 256;
constexpr size_t DEFAULT_RUN_BYTES = 16 * KIB;
constexpr size_t MAX_RUN_BYTES = 63 * KIB;
constexpr size_t RUN_BYTES_PER_COLUMN = 256;
constexpr size_t INDEX_PADDING = 40; /* entries that the kernel may write past the last field */

bool csv_is_repeated_header(const sumac_csv_scanner *scanner, sumac_text record)
{
    return scanner->header.len && text_equal(line_strip_prefix(record), scanner->header);
}

static void init_skip_prefixes(sumac_csv_scanner *scanner)
{
    scanner->header_mask = bits_mask_below(8 * scanner->header.len);
    scanner->header_prefix = scanner->header.len ? load_u64(scanner->header.data) & scanner->header_mask : 1;
    const char starts[] = {scanner->dialect.line_end, '\r'};
    for (size_t i = 0; i < countof(scanner->is_skip_prefix); i++) {
        char byte = (char)i;
        scanner->is_skip_prefix[i] = csv_is_empty_row(scanner->dialect, (sumac_text){&byte, 1}) ||
                                     memchr(starts, byte, sizeof starts) || line_may_have_prefix(byte);
    }
}

[[nodiscard]] static void *create_csv_scanner(const sumac_input_schema *schema, const sumac_binding *binding,
                                              sumac_error *err)
{
    (void)err;
    sumac_arena *arena = binding->arena;
    size_t run_bytes =
        MIN(MAX(DEFAULT_RUN_BYTES, schema->column_count * RUN_BYTES_PER_COLUMN), MAX_RUN_BYTES);
    sumac_csv_scanner *scanner = ARENA_NEW(arena, sumac_csv_scanner);
    *scanner = (sumac_csv_scanner){
        .dialect = csv_dialect_from_schema(schema),
        .column_count = schema->column_count,
        .is_ragged = binding->options->is_ragged,
        .has_trailing_delimiter = schema->has_trailing_delimiter,
        .header = arena_copy(arena, schema->format_state),
        .projections = ARENA_ARRAY(arena, sumac_csv_projection, binding->projection_count),
        .fields = ARENA_ARRAY(arena, sumac_text, schema->column_count + 1),
        .scan_regular = SIMD_SELECT_WIDE(csv_scan_regular),
        .masks = arena_alloc(arena, (run_bytes / 64 + 1) * sizeof(uint64_t)),
        .field_starts = arena_alloc(arena, (run_bytes + INDEX_PADDING) * sizeof(uint16_t)),
        .run_bytes = run_bytes,
        .utf8_scratch = arena_alloc(arena, run_bytes),
        .max_run_bytes = run_bytes,
    };
    init_skip_prefixes(scanner);
    for (size_t i = 0; i < binding->projection_count; i++)
        if (binding->column_indexes[i] != COLUMN_NONE)
            scanner->projections[scanner->projection_count++] =
                (sumac_csv_projection){.column_index = binding->column_indexes[i], .projection_index = i};

    return scanner;
}

static bool fail_field_count(const sumac_csv_scanner *scanner, size_t field_count, sumac_error *err)
{
    return sumac_fail(
        err, SUMAC_EDATA,
        field_count < scanner->column_count
            ? "Use --ragged to pad short rows, --skip-footer N for notes after the table, or --skip-bad to "
              "leave out damaged rows."
            : "Quote the cells that hold the separator, or use --skip-bad to leave such rows out.",
        "expected %zu field%s, found %zu", scanner->column_count, scanner->column_count == 1 ? "" : "s",
        field_count);
}

/* Consumes a record from the scalar parser: appends it, skips it, or returns false if it is malformed. */
static bool consume_record(sumac_csv_scanner *scanner, sumac_csv_record record, sumac_window *window,
                           sumac_batch *batch)
{
    sumac_text text = line_from_range(window->cursor, record.next);
    batch->starts[batch->count] = window->cursor;
    batch->line_count += count_line_ends(window->cursor, record.next, scanner->dialect.line_end);
    window->cursor = record.next;
    if (csv_is_empty_row(scanner->dialect, text))
        return true;
    if (csv_is_repeated_header(scanner, text)) {
        batch->repeated_header_count++;
        return true;
    }
    if (record.state != CSV_COMPLETE)
        return csv_fail_malformed(record.state, batch->error);
    if (scanner->has_trailing_delimiter && record.field_count == scanner->column_count + 1)
        record.field_count -= !text_trim(scanner->fields[scanner->column_count]).len;
    if (record.field_count > scanner->column_count ||
        (record.field_count < scanner->column_count && !scanner->is_ragged))
        return fail_field_count(scanner, record.field_count, batch->error);
    for (size_t i = 0; i < scanner->projection_count; i++) {
        sumac_csv_projection projected = scanner->projections[i];
        batch->cells[projected.projection_index][batch->count] =
            projected.column_index < record.field_count
                ? csv_field_to_cell(scanner->dialect, scanner->fields[projected.column_index], batch->arena)
                : TEXT_NULL;
    }
    batch->needs_utf8_check = batch->needs_utf8_check || !utf8_is_valid(text);
    batch->count++;
    return true;
}

/* Removes the spaces that follow a delimiter from the rows of `batch` from `first_row` on. */
static void strip_delimiter_spaces(const sumac_csv_scanner *scanner, const sumac_batch *batch,
                                   size_t first_row)
{
    for (size_t i = 0; i < scanner->projection_count; i++) {
        sumac_text *cells = batch->cells[scanner->projections[i].projection_index];
        for (size_t row = first_row; scanner->projections[i].column_index && row < batch->count; row++) {
            sumac_text cell = cells[row];
            while (cell.len && cell.data[0] == ' ')
                text_advance(&cell, 1);
            cells[row] = cell.len ? cell : TEXT_NULL;
        }
    }
}

/* Scans the lines of `run` before the first byte that the kernel would misread in this dialect. */
static size_t scan_nonstandard_run(sumac_csv_scanner *scanner, sumac_text run, sumac_batch *batch)
{
    const char *stop = memchr(run.data, scanner->dialect.skips_spaces ? '"' : '\\', run.len);
    if (stop)
        run = lines_get_complete_prefix(text_from_range(run.data, stop), scanner->dialect.line_end);
    size_t first_row = batch->count, len = run.len ? scanner->scan_regular(scanner, run, batch) : 0;
    if (scanner->dialect.skips_spaces)
        strip_delimiter_spaces(scanner, batch, first_row);
    return len;
}

/* Scans one run with the kernel. Returns false if the next record needs the scalar parser. */
static bool scan_run(sumac_csv_scanner *scanner, sumac_window *window, sumac_batch *batch)
{
    sumac_text run = {window->cursor, MIN(scanner->run_bytes, (size_t)(window->limit - window->cursor))};
    size_t len = csv_is_standard_dialect(scanner->dialect) ? scanner->scan_regular(scanner, run, batch)
                                                           : scan_nonstandard_run(scanner, run, batch);
    window->cursor += len;
    scanner->run_count++;
    size_t next_run_bytes =
        scanner->stopped_at_irregular ? MAX(2 * len, MIN_RUN_BYTES) : 2 * scanner->run_bytes;
    scanner->run_bytes = MIN(next_run_bytes, scanner->max_run_bytes);
    return len && !scanner->stopped_at_irregular;
}

static bool scan_csv_window(void *state, sumac_window *window, sumac_batch *batch)
{
    sumac_csv_scanner *scanner = state;
    while (batch->count < batch->capacity && window->cursor < window->limit) {
        if (scan_run(scanner, window, batch) || batch->count == batch->capacity ||
            window->cursor == window->limit)
            continue;
        sumac_csv_record record =
            csv_read_record(scanner->dialect, window->cursor, window->end, window->is_last, scanner->fields,
                            scanner->column_count + 1);
        if (record.state == CSV_INCOMPLETE)
            break;
        if (!consume_record(scanner, record, window, batch))
            return false;
    }
    return true;
}

static const char *find_record_end(void *state, const sumac_window *window)
{
    const sumac_csv_scanner *scanner = state;
    return csv_read_record(scanner->dialect, window->cursor, window->end, true, nullptr, 0).next;
}

const sumac_input_format csv_format = {
    .infer_schema = csv_infer_schema,
    .create_scanner = create_csv_scanner,
    .scan = scan_csv_window,
    .guess_record_start = csv_guess_record_start,
    .find_record_end = find_record_end,
    .may_have_decimal_commas = true,
};
