/*
 * The CSV kernel. It makes three passes over a run of bytes that fits in the L1 cache: index the fields,
 * validate the row widths, and extract each projected column. See worker/scan/simd/dispatch.h.
 */
#include "common/io/lines.h"
#include "worker/scan/csv/index_body.h"
#include "worker/scan/simd/utf8.h"

/* The regular records at the start of a run. */
typedef struct {
    uint16_t *first_fields; /* index of each row's first field */
    uint16_t *widths;       /* field count of each row, if `has_short_rows` */
    const char **starts;
    size_t count, record_count, repeated_header_count;
    size_t next_field;
    bool has_short_rows;
    bool has_line_prefix; /* a record starts with a NUL or a byte-order mark, and needs the scalar parser */
} run_rows;

typedef enum : uint8_t { RECORD_ROW, RECORD_EMPTY, RECORD_HEADER, RECORD_PREFIXED } record_kind;

static NEVER_INLINE record_kind classify_record(const sumac_csv_scanner *scanner, const char *start,
                                                const char *next)
{
    sumac_text record = line_from_range(start, next);
    if (line_strip_prefix(record).len < record.len)
        return RECORD_PREFIXED;
    if (csv_is_empty_row(scanner->dialect, record))
        return RECORD_EMPTY;
    return csv_is_repeated_header(scanner, record) ? RECORD_HEADER : RECORD_ROW;
}

/* Returns true for an empty row or a repeated header. The first 8 bytes rule out nearly every record. */
ALWAYS_INLINE bool should_skip_record(const sumac_csv_scanner *scanner, run_rows *rows, const char *start,
                                      const char *next)
{
    uint64_t word = load_u64(start);
    if (LIKELY(!scanner->is_skip_prefix[(uint8_t)word]) &&
        LIKELY((word & scanner->header_mask) != scanner->header_prefix))
        return false;
    record_kind kind = classify_record(scanner, start, next);
    rows->repeated_header_count += kind == RECORD_HEADER;
    rows->has_line_prefix |= kind == RECORD_PREFIXED;
    return kind != RECORD_ROW;
}

/*
 * Collects all records and returns true if each has `column_count` fields. If the total field count matches
 * and each record's last field ends a line, no other field can end one.
 */
static NEVER_INLINE bool collect_uniform_records(const sumac_csv_scanner *scanner, const run_index *index,
                                                 run_rows *rows)
{
    const size_t width = scanner->column_count, field_count = index->field_count;
    if (field_count != index->record_count * width)
        return false;
    const char line_end = scanner->dialect.line_end, *bytes = index->bytes, *start = bytes;
    const uint16_t *field_starts = index->field_starts;
    run_rows collected = *rows;
    for (size_t first = 0; first < field_count; first += width) {
        const char *next = bytes + field_starts[first + width];
        if (UNLIKELY(next[-1] != line_end))
            return false;
        if (!should_skip_record(scanner, &collected, start, next)) {
            collected.first_fields[collected.count] = (uint16_t)first;
            collected.starts[collected.count++] = start;
        }
        start = next;
    }
    if (collected.has_line_prefix)
        return false;
    collected.record_count = index->record_count;
    collected.next_field = field_count;
    *rows = collected;
    return true;
}

/* Returns true if the record before the field `next_field` ends with a delimiter that the dialect allows. */
static bool ends_with_delimiter(const sumac_csv_scanner *scanner, const run_index *index, size_t next_field)
{
    return scanner->has_trailing_delimiter &&
           !line_from_range(index->bytes + index->field_starts[next_field - 1],
                            index->bytes + index->field_starts[next_field])
                .len;
}

/* Collects the records that precede the first one with an invalid field count. */
static NEVER_INLINE run_rows collect_ragged_records(const sumac_csv_scanner *scanner, const run_index *index,
                                                    run_rows rows)
{
    const char line_end = scanner->dialect.line_end;
    const size_t max_width = scanner->column_count, min_width = scanner->is_ragged ? 1 : max_width;
    for (; rows.next_field < index->field_count; rows.record_count++) {
        size_t first = rows.next_field, width = 1;
        while (get_field_terminator(index, first + width - 1) != line_end)
            width++;
        const char *start = index->bytes + index->field_starts[first];
        if (!should_skip_record(scanner, &rows, start, index->bytes + index->field_starts[first + width])) {
            size_t used_width =
                width - (width > max_width && ends_with_delimiter(scanner, index, first + width));
            if (used_width < min_width || used_width > max_width)
                break;
            rows.has_short_rows |= used_width < max_width;
            rows.first_fields[rows.count] = (uint16_t)first;
            rows.widths[rows.count] = (uint16_t)used_width;
            rows.starts[rows.count++] = start;
        }
        if (rows.has_line_prefix)
            break;
        rows.next_field += width;
    }
    return rows;
}

ALWAYS_INLINE sumac_text extract_cell(const char *bytes, const uint16_t *field, bool has_quotes,
                                      bool has_returns)
{
    const char *start = bytes + field[0];
    size_t len = (size_t)field[1] - field[0] - 1;
    while (has_returns && *(start + len - 1) == '\r')
        len--;
    if (has_quotes) {
        size_t is_quoted = *start == '"';
        start += is_quoted;
        len -= 2 * is_quoted;
    }
    /* Empty cells are unpredictable, so a table lookup replaces the branch. */
    const char *const starts[] = {start, text_null_bytes};
    return (sumac_text){starts[len == 0], len};
}

constexpr size_t EXTRACT_LANES = 4;

/* Vectorized extract_cell for EXTRACT_LANES rows that contain no quotes or CRs. */
ALWAYS_INLINE void extract_unquoted_cells(const char *bytes, const uint16_t *field_starts,
                                          const uint16_t *first_fields, sumac_text *cells)
{
    typedef uint64_t lanes __attribute__((vector_size(EXTRACT_LANES * sizeof(uint64_t))));
    lanes bounds = {load_u64(field_starts + first_fields[0]), load_u64(field_starts + first_fields[2]),
                    load_u64(field_starts + first_fields[1]), load_u64(field_starts + first_fields[3])};
    lanes offsets = bounds & UINT16_MAX, lens = (bounds >> 16 & UINT16_MAX) - offsets - 1;
    lanes starts = offsets + (uintptr_t)bytes;
    starts ^= (starts ^ (uintptr_t)text_null_bytes) & (lanes)(lens == 0);
    lanes low_pairs = {starts[0], lens[0], starts[2], lens[2]},
          high_pairs = {starts[1], lens[1], starts[3], lens[3]};
    memcpy(cells, &low_pairs, sizeof low_pairs);
    memcpy(cells + 2, &high_pairs, sizeof high_pairs);
}

ALWAYS_INLINE void extract_cells(const run_index *index, const run_rows *rows, size_t column,
                                 sumac_text *cells, bool has_quotes, bool has_returns)
{
    const char *bytes = index->bytes;
    const uint16_t *field_starts = index->field_starts + column, *first_fields = rows->first_fields;
    const size_t count = rows->count;
    size_t row = 0;
    for (; !has_quotes && !has_returns && row + EXTRACT_LANES <= count; row += EXTRACT_LANES)
        extract_unquoted_cells(bytes, field_starts, first_fields + row, cells + row);
#pragma GCC unroll 4
    for (; row < count; row++)
        cells[row] = extract_cell(bytes, field_starts + first_fields[row], has_quotes, has_returns);
}

static void extract_ragged_cells(const run_index *index, const run_rows *rows, size_t column,
                                 sumac_text *cells)
{
    for (size_t row = 0; row < rows->count; row++) {
        size_t width = rows->widths[row];
        cells[row] = column < width
                         ? extract_cell(index->bytes, index->field_starts + rows->first_fields[row] + column,
                                        index->has_quotes, index->has_returns && column + 1 == width)
                         : TEXT_NULL;
    }
}

/* Returns true if a cell of `column` is quoted. Most files quote only a few columns. */
static bool has_quoted_cell(const run_index *index, const run_rows *rows, size_t column)
{
#pragma GCC unroll 4
    for (size_t row = 0; row < rows->count; row++)
        if (index->bytes[index->field_starts[rows->first_fields[row] + column]] == '"')
            return true;
    return false;
}

static void unescape_quotes(const run_index *index, const run_rows *rows, size_t column, sumac_text *cells,
                            sumac_arena *arena)
{
    for (size_t row = 0; row < rows->count; row++) {
        sumac_text cell = cells[row];
        bool may_have_quote = bits_find_first(simd_match_byte(simd_load(cell.data), '"')) < cell.len;
        if (may_have_quote && index->bytes[index->field_starts[rows->first_fields[row] + column]] == '"')
            cells[row] = csv_unescape_quotes(cell, arena);
    }
}

static NEVER_INLINE void extract_column(const run_index *index, const run_rows *rows, size_t column,
                                        bool is_last, sumac_text *cells, sumac_arena *arena)
{
    bool has_returns = index->has_returns && is_last;
    bool has_quotes = index->has_quotes && (rows->has_short_rows || has_quoted_cell(index, rows, column));
    if (rows->has_short_rows)
        extract_ragged_cells(index, rows, column, cells);
    else if (has_quotes && has_returns)
        extract_cells(index, rows, column, cells, true, true);
    else if (has_quotes)
        extract_cells(index, rows, column, cells, true, false);
    else if (has_returns)
        extract_cells(index, rows, column, cells, false, true);
    else
        extract_cells(index, rows, column, cells, false, false);
    if (has_quotes && index->doubled_quotes)
        unescape_quotes(index, rows, column, cells, arena);
}

static bool are_cells_ascii(const sumac_text *cells, size_t count)
{
    for (const sumac_text *cell = cells; cell < cells + count; cell++) {
        size_t offset = 0;
        for (; cell->len - offset >= SIMD_BYTES; offset += SIMD_BYTES)
            if (simd_match_non_ascii(simd_load(cell->data + offset)))
                return false;
        if (bits_find_first(simd_match_non_ascii(simd_load(cell->data + offset))) < cell->len - offset)
            return false;
    }
    return true;
}

static bool are_cells_utf8(const sumac_text *cells, size_t count, char *scratch)
{
    char *dest = scratch;
    for (size_t row = 0; row < count; row++) {
        dest = copy_padded(dest, cells[row]);
        *dest++ = '\n';
    }
    return simd_is_utf8(scratch, dest);
}

/*
 * Returns true if the last `count` rows of `batch`, which lie in `run`, are valid UTF-8. Checks only the
 * projected cells unless more than two thirds of the columns are projected.
 */
static bool is_run_utf8(const sumac_csv_scanner *scanner, sumac_text run, const sumac_batch *batch,
                        size_t count)
{
    if (3 * scanner->projection_count > 2 * scanner->column_count)
        return simd_is_utf8(run.data, run.data + run.len);
    for (size_t i = 0; i < scanner->projection_count; i++) {
        const sumac_text *cells =
            batch->cells[scanner->projections[i].projection_index] + batch->count - count;
        if (!are_cells_ascii(cells, count) && !are_cells_utf8(cells, count, scanner->utf8_scratch))
            return false;
    }
    return true;
}

size_t SIMD_KERNEL(csv_scan_regular)(sumac_csv_scanner *scanner, sumac_text bytes, sumac_batch *batch)
{
    const size_t free_row_count = batch->capacity - batch->count;
    const char line_end = scanner->dialect.line_end;
    run_index index = build_adaptive_index(scanner, bytes, free_row_count);
    trim_index(&index, line_end, free_row_count);

    uint16_t first_fields[BATCH_ROWS], widths[BATCH_ROWS];
    run_rows rows = {.first_fields = first_fields, .widths = widths, .starts = batch->starts + batch->count};
    if (!collect_uniform_records(scanner, &index, &rows))
        rows = collect_ragged_records(scanner, &index, rows);
    scanner->stopped_at_irregular = index.is_truncated || rows.record_count < index.record_count;
    for (size_t i = 0; rows.count && i < scanner->projection_count; i++) {
        sumac_csv_projection projected = scanner->projections[i];
        extract_column(&index, &rows, projected.column_index,
                       projected.column_index + 1 == scanner->column_count,
                       batch->cells[projected.projection_index] + batch->count, batch->arena);
    }

    const char *end = bytes.data + index.field_starts[rows.next_field];
    batch->count += rows.count;
    batch->repeated_header_count += rows.repeated_header_count;
    batch->line_count += index.has_quotes
                             ? index.line_end_count - count_line_ends(end, bytes.data + index.len, line_end)
                             : rows.record_count;
    batch->needs_utf8_check |=
        !index.is_ascii && !is_run_utf8(scanner, text_from_range(bytes.data, end), batch, rows.count);
    return (size_t)(end - bytes.data);
}
