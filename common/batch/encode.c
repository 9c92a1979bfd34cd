/*
 * Rows are encoded in tiles that fit the L1 cache. First a separate loop encodes each column: a cell that
 * needs no escaping is referenced in place, and all others are written to an arena. Then one loop joins the
 * encoded cells with vector copies. CSV and TSV skip the first step for text: most cells need no quotes, so a
 * tile is copied speculatively and then validated as a whole. A tile that fails validation is joined again,
 * checking each cell.
 */
#include "common/batch/encode.h"

#include "common/base/memory.h"
#include "common/base/utf8.h"
#include "common/batch/encode_batches.h"
#include "common/batch/escape.h"
#include "common/batch/packed_row.h"
#include "common/value/digits.h"
#include "common/value/json.h"

constexpr size_t TILE_CELLS = 768;
constexpr size_t TILE_MIN_ROWS = 8;
constexpr int LANE_COUNT = 16;
/* The number of tiles that are joined without speculation after one fails validation. */
constexpr int FALLBACK_TILES = 32;

typedef signed char byte_vector __attribute__((vector_size(LANE_COUNT * sizeof(char))));

struct sumac_encoder {
    const sumac_result_schema *schema;
    sumac_encoding encoding;
    size_t tile_rows;
    sumac_text *encoded;        /* `tile_rows` encoded cells for each column */
    uint8_t *kinds;             /* the display kind of each encoded cell; unused for CSV and TSV */
    const sumac_text **columns; /* for each column, its encoded cells or its input cells */
    sumac_text *json_keys;      /* {"name": for the first field, then ,"name": */
    size_t row_overhead;        /* the maximum bytes in a row besides its encoded cells */
    size_t fallback_tiles;
    sumac_arena persistent_arena, tile_arena;
    sumac_buffer scratch;
};

/* One column of a tile. */
typedef struct {
    sumac_vector vector;
    const sumac_field *field;
    size_t row_count;
    sumac_text *encoded;
    uint8_t *kinds;
} tile_column;

static const char null_literal[SUMAC_PADDING] = "null", all_literal[SUMAC_PADDING] = "(all)";

static char get_separator(sumac_encoding encoding)
{
    return encoding == ENCODING_TSV ? '\t' : ',';
}

static bool is_delimited(sumac_encoding encoding)
{
    return encoding == ENCODING_CSV || encoding == ENCODING_TSV;
}

static void encode_json_keys(sumac_encoder *encoder)
{
    const sumac_result_schema *schema = encoder->schema;
    encoder->json_keys = ARENA_ARRAY(&encoder->persistent_arena, sumac_text, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        buffer_append_text(&encoder->scratch, i ? TEXT(",\"") : TEXT("{\""));
        escape_json(&encoder->scratch, schema->fields[i].name);
        buffer_append_text(&encoder->scratch, TEXT("\":"));
        encoder->json_keys[i] = arena_copy(&encoder->persistent_arena, buffer_get_text(&encoder->scratch));
        encoder->row_overhead += encoder->json_keys[i].len;
        encoder->scratch.len = 0;
    }
}

sumac_encoder *encoder_new(const sumac_result_schema *schema, sumac_encoding encoding)
{
    size_t column_count = MAX(schema->field_count, 1);
    size_t cell_overhead = is_delimited(encoding) ? LANE_COUNT + 1 : 1 + VARINT_MAX_BYTES;
    sumac_encoder *encoder = MEM_NEW(sumac_encoder);
    encoder->schema = schema;
    encoder->encoding = encoding;
    encoder->tile_rows = MAX(TILE_CELLS / column_count, TILE_MIN_ROWS);
    encoder->encoded = ARENA_ARRAY(&encoder->persistent_arena, sumac_text, encoder->tile_rows * column_count);
    encoder->kinds = ARENA_ARRAY(&encoder->persistent_arena, uint8_t, encoder->tile_rows *column_count);
    encoder->columns = ARENA_ARRAY(&encoder->persistent_arena, const sumac_text *, column_count);
    encoder->row_overhead = column_count * cell_overhead;
    if (encoding == ENCODING_JSONL)
        encode_json_keys(encoder);
    return encoder;
}

void encoder_destroy(sumac_encoder **encoder)
{
    if (!*encoder)
        return;
    arena_free(&(*encoder)->persistent_arena);
    arena_free(&(*encoder)->tile_arena);
    buffer_free(&(*encoder)->scratch);
    free(*encoder);
    *encoder = nullptr;
}

/*
 * The lowest byte value that is special. As signed bytes, all non-ASCII bytes are below the control
 * characters.
 */
typedef enum : int8_t { FROM_BEYOND_ASCII = -128, FROM_CONTROLS = 0 } control_range_start;

ALWAYS_INLINE byte_vector match_special_bytes(const char *source, control_range_start range_start,
                                              signed char special)
{
    byte_vector bytes;
    memcpy(&bytes, source, LANE_COUNT);
    return ((bytes >= (signed char)range_start) & (bytes < ' ')) | (bytes == '"') | (bytes == special);
}

ALWAYS_INLINE bool is_any_lane_set(byte_vector lanes)
{
    uint64_t halves[2];
    memcpy(halves, &lanes, LANE_COUNT);
    return halves[0] | halves[1];
}

/* Implements has_special_byte for a `cell` of at most LANE_COUNT bytes. */
ALWAYS_INLINE bool has_special_byte_short(sumac_text cell, control_range_start range_start,
                                          signed char special)
{
    static const uint64_t length_masks[4] = {UINT64_MAX, UINT64_MAX};
    byte_vector length_mask;
    memcpy(&length_mask, (const char *)length_masks + LANE_COUNT - cell.len, LANE_COUNT);
    return is_any_lane_set(match_special_bytes(cell.data, range_start, special) & length_mask);
}

/* Returns true if the padded `cell` contains a quote, `special`, or a byte from `range_start` to 0x1f. */
ALWAYS_INLINE bool has_special_byte(sumac_text cell, control_range_start range_start, signed char special)
{
    for (; UNLIKELY(cell.len > LANE_COUNT); cell.data += LANE_COUNT, cell.len -= LANE_COUNT)
        if (is_any_lane_set(match_special_bytes(cell.data, range_start, special)))
            return true;
    return has_special_byte_short(cell, range_start, special);
}

/* Counts the special bytes in the CSV or TSV rows from offset `start` to the end of `out`. */
static size_t count_special_bytes(sumac_buffer *out, size_t start, char separator)
{
    size_t count = 0;
    memset(buffer_reserve(out, LANE_COUNT), ' ', LANE_COUNT);
    while (start < out->len) {
        byte_vector counts = {};
        for (size_t end = MIN(out->len, start + INT8_MAX * LANE_COUNT); start < end; start += LANE_COUNT)
            counts -= match_special_bytes(out->data + start, FROM_BEYOND_ASCII, (signed char)separator);
        for (size_t lane = 0; lane < LANE_COUNT; lane++)
            count += (uint8_t)counts[lane];
    }
    return count;
}

/* `cell` must be padded. Short integers and cells that start with a letter are classified inline. */
ALWAYS_INLINE bool is_json_number(sumac_text cell)
{
    if ((uint8_t)cell.data[0] > '9' || !cell.len)
        return false;
    if (cell.len <= 8 && !digits_flag_invalid(digits_load(cell.data) << (64 - 8 * cell.len)))
        return (cell.data[0] != '0') | (cell.len == 1);
    return text_is_json_number(cell);
}

/* Copies the scratch buffer to the tile arena, clears the buffer and returns the copy. */
static sumac_text move_scratch_to_arena(sumac_encoder *encoder)
{
    sumac_text copy = arena_copy(&encoder->tile_arena, buffer_get_text(&encoder->scratch));
    encoder->scratch.len = 0;
    return copy;
}

static sumac_text get_null_literal(const sumac_encoder *encoder)
{
    return encoder->encoding == ENCODING_JSONL ? (sumac_text){null_literal, 4} : TEXT_NULL;
}

static NEVER_INLINE sumac_text encode_json_string(sumac_encoder *encoder, sumac_text cell)
{
    if (!has_special_byte(cell, FROM_CONTROLS, '\\') && utf8_is_valid(cell))
        return cell;
    escape_json(&encoder->scratch, cell);
    return move_scratch_to_arena(encoder);
}

/* This and the next two functions return the total length of the cells that they encode. */
static size_t encode_text_column(sumac_encoder *encoder, tile_column column)
{
    const bool is_json = encoder->encoding == ENCODING_JSONL;
    const bool may_be_number =
        column.vector.type == TYPE_CELL && column.field->hints.type != COLUMN_TYPE_TEXT;
    const bool may_be_boolean = column.field->hints.type == COLUMN_TYPE_BOOLEAN;
    /* In a column with decimal commas, 1.200 means 1200, so it must not be emitted as a JSON number. */
    const bool has_decimal_comma = column.field->hints.style_mask & style_to_bit(NUMBER_STYLE_COMMA);
    const bool may_be_json = is_json && column.field->hints.type == COLUMN_TYPE_JSON;
    const sumac_text null = get_null_literal(encoder);
    size_t total_bytes = 0;
    for (size_t row = 0; row < column.row_count; row++) {
        sumac_text cell = column.vector.cells[row];
        sumac_display_kind kind = DISPLAY_TEXT;
        if (text_is_null(cell)) {
            kind = DISPLAY_NULL;
            cell = null;
        } else if (may_be_number && is_json_number(cell) &&
                   !(has_decimal_comma && memchr(cell.data, '.', cell.len))) {
            kind = DISPLAY_NUMBER;
        } else if (may_be_boolean && (text_equal(cell, TEXT("true")) || text_equal(cell, TEXT("false")))) {
            kind = DISPLAY_BOOL;
        } else if (may_be_json && json_is_writable_cell(cell, column.vector.type == TYPE_CELL)) {
            kind = DISPLAY_NUMBER; /* any kind that is written without quotes */
            cell = json_minify(json_validate(cell), &encoder->tile_arena);
        } else if (is_json && UNLIKELY(has_special_byte(cell, FROM_BEYOND_ASCII, '\\'))) {
            cell = encode_json_string(encoder, cell);
        }
        column.encoded[row] = cell;
        column.kinds[row] = (uint8_t)kind;
        total_bytes += cell.len;
    }
    return total_bytes;
}

/* Encodes a column of any type that is stored in a word. These values never need escaping. */
static size_t encode_word_column(sumac_encoder *encoder, tile_column column)
{
    static const uint8_t kind_by_type[] = {[TYPE_NUMBER] = DISPLAY_NUMBER,
                                           [TYPE_TIME] = DISPLAY_TIME,
                                           [TYPE_DATE] = DISPLAY_DATE,
                                           [TYPE_BOOL] = DISPLAY_BOOL};
    const int64_t *words = column.vector.words;
    const bool is_number = column.vector.type == TYPE_NUMBER;
    const uint8_t kind = kind_by_type[column.vector.type];
    const sumac_text null = get_null_literal(encoder);
    /* Each number has a fixed-size slot, so its address does not depend on the previous number's length. */
    char *slot = arena_alloc(&encoder->tile_arena, column.row_count * NUMBER_PUT_BYTES);
    size_t total_bytes = 0;
    for (size_t row = 0; row < column.row_count; row++, slot += NUMBER_PUT_BYTES) {
        sumac_text encoded = null;
        if (is_number && number_get_tag(words[row]) <= NUMBER_PUT_MAX_SCALE) {
            encoded = text_from_range(slot, number_put(slot, words[row]));
        } else if (words[row] != WORD_NULL) {
            vector_format(&column.vector, row, encoder->schema->zone, &encoder->scratch);
            encoded = move_scratch_to_arena(encoder);
        }
        column.encoded[row] = encoded;
        column.kinds[row] = words[row] == WORD_NULL ? DISPLAY_NULL : kind;
        total_bytes += encoded.len;
    }
    return total_bytes;
}

static size_t encode_rolled_up_keys(const sumac_encoder *encoder, tile_column column,
                                    const uint64_t *rollup_masks)
{
    bool uses_all_literal = encoder->schema->is_pivot || encoder->encoding == ENCODING_PACKED;
    sumac_text encoded = uses_all_literal ? (sumac_text){all_literal, 5} : get_null_literal(encoder);
    size_t total_bytes = 0;
    for (size_t row = 0; row < column.row_count; row++) {
        if (rollup_masks[row] & column.field->key_bit) {
            column.encoded[row] = encoded;
            column.kinds[row] = uses_all_literal ? DISPLAY_ALL : DISPLAY_NULL;
            total_bytes += encoded.len;
        }
    }
    return total_bytes;
}

/* Returns an upper bound on the total length of the encoded cells, excluding text in CSV and TSV. */
static size_t encode_tile(sumac_encoder *encoder, const sumac_vector *columns, const uint64_t *rollup_masks,
                          size_t first_row, size_t row_count)
{
    size_t total_bytes = 0;
    for (size_t i = 0; i < encoder->schema->field_count; i++) {
        tile_column column = {.vector = columns[i],
                              .field = &encoder->schema->fields[i],
                              .row_count = row_count,
                              .encoded = encoder->encoded + i * encoder->tile_rows,
                              .kinds = encoder->kinds + i * encoder->tile_rows};
        bool may_roll_up = rollup_masks && column.field->key_bit;
        encoder->columns[i] = column.encoded;
        if (!type_is_text(column.vector.type)) {
            column.vector.words += first_row;
            total_bytes += encode_word_column(encoder, column);
        } else if (!is_delimited(encoder->encoding)) {
            column.vector.cells += first_row;
            total_bytes += encode_text_column(encoder, column);
        } else if (may_roll_up) {
            memcpy(column.encoded, column.vector.cells + first_row, row_count * sizeof(sumac_text));
        } else {
            encoder->columns[i] = column.vector.cells + first_row;
        }
        if (may_roll_up)
            total_bytes += encode_rolled_up_keys(encoder, column, rollup_masks);
    }
    return total_bytes;
}

/* Writes any `cell` at `dest`, reserves space for a tile of short cells after it, and returns its end. */
static NEVER_INLINE char *put_delimited_cell(const sumac_encoder *encoder, sumac_text cell, sumac_buffer *out,
                                             const char *dest)
{
    const char separator = get_separator(encoder->encoding);
    const size_t tile_bytes = encoder->tile_rows * encoder->row_overhead;
    buffer_set_end(out, dest);
    char *end = buffer_reserve(out, cell.len + 2 + tile_bytes);
    if (cell.len && !has_special_byte(cell, FROM_BEYOND_ASCII, (signed char)separator))
        return copy_padded(end, cell);
    /* A row that consists of one NULL is quoted, because CSV readers skip blank lines. */
    if (text_is_null(cell) && encoder->schema->field_count > 1)
        return end;
    if (has_special_byte(cell, FROM_CONTROLS, '"') || !utf8_is_valid(cell)) {
        escape_csv(out, cell, separator);
        return buffer_reserve(out, tile_bytes);
    }
    size_t quote_len = !cell.len || has_special_byte(cell, FROM_CONTROLS, (signed char)separator);
    *end = '"';
    end = copy_padded(end + quote_len, cell);
    *end = '"';
    return end + quote_len;
}

/* Each join_ function appends one tile to `out`, which must have the capacity for it. */
ALWAYS_INLINE void join_cells(const sumac_encoder *encoder, const sumac_text *const *restrict columns,
                              size_t column_count, size_t row_count, bool is_speculative, sumac_buffer *out,
                              size_t *row_ends)
{
    const char separator = get_separator(encoder->encoding);
    /* the length of NULL in the `is_short` test; 0 selects the slow path */
    const size_t null_len = column_count > 1;
    char *dest = out->data + out->len;
    for (size_t row = 0; row < row_count; row++) {

#pragma GCC unroll 3
        for (size_t i = 0; i < column_count; i++) {
            sumac_text cell = columns[i][row];
            bool is_short = cell.len + (text_is_null(cell) & null_len) - 1 < LANE_COUNT;
            if (LIKELY(is_short && (is_speculative || !has_special_byte_short(cell, FROM_BEYOND_ASCII,
                                                                              (signed char)separator))))
                dest = (char *)memcpy(dest, cell.data, LANE_COUNT) + cell.len;
            else
                dest = put_delimited_cell(encoder, cell, out, dest);
            *dest++ = separator;
        }
        dest[-1] = '\n';
        if (row_ends)
            row_ends[row] = (size_t)(dest - out->data);
    }
    buffer_set_end(out, dest);
}

/* Results with few columns, such as an unpivot's, have the most rows, so their loop is unrolled. */
static NEVER_INLINE void join_cells_speculatively(const sumac_encoder *encoder, size_t row_count,
                                                  sumac_buffer *out, size_t *row_ends)
{
    const sumac_text *const *columns = encoder->columns;
    size_t column_count = encoder->schema->field_count;
    if (column_count == 2)
        join_cells(encoder, (const sumac_text *[]){columns[0], columns[1]}, 2, row_count, true, out,
                   row_ends);
    else if (column_count == 3)
        join_cells(encoder, (const sumac_text *[]){columns[0], columns[1], columns[2]}, 3, row_count, true,
                   out, row_ends);
    else
        join_cells(encoder, columns, column_count, row_count, true, out, row_ends);
}

static NEVER_INLINE void join_delimited_rows(sumac_encoder *encoder, size_t row_count, sumac_buffer *out,
                                             size_t *row_ends)
{
    const size_t column_count = encoder->schema->field_count, start = out->len;
    if (encoder->fallback_tiles == 0) {
        join_cells_speculatively(encoder, row_count, out, row_ends);
        /* A valid tile has exactly one special byte for each cell: its separator or line feed. */
        if (count_special_bytes(out, start, get_separator(encoder->encoding)) == row_count * column_count)
            return;
        out->len = start;
        encoder->fallback_tiles = FALLBACK_TILES;
    }
    encoder->fallback_tiles--;
    join_cells(encoder, encoder->columns, column_count, row_count, false, out, row_ends);
}

static NEVER_INLINE void join_json_rows(const sumac_encoder *encoder, size_t row_count, sumac_buffer *out,
                                        size_t *row_ends)
{
    static const uint8_t quote_len_by_kind[DISPLAY_KIND_COUNT] = {
        [DISPLAY_ALL] = 1, [DISPLAY_TEXT] = 1, [DISPLAY_DATE] = 1, [DISPLAY_TIME] = 1};
    const size_t column_count = encoder->schema->field_count, stride = encoder->tile_rows;
    const sumac_text *encoded = encoder->encoded, *json_keys = encoder->json_keys;
    const uint8_t *kinds = encoder->kinds;
    char *dest = out->data + out->len;
    for (size_t row = 0; row < row_count; row++) {
        for (size_t i = 0, cell_index = row; i < column_count; i++, cell_index += stride) {
            size_t quote_len = quote_len_by_kind[kinds[cell_index]];
            dest = copy_padded(dest, json_keys[i]);
            *dest = '"';
            dest = copy_padded(dest + quote_len, encoded[cell_index]);
            *dest = '"';
            dest += quote_len;
        }
        *dest++ = '}';
        *dest++ = '\n';
        if (row_ends)
            row_ends[row] = (size_t)(dest - out->data);
    }
    buffer_set_end(out, dest);
}

static void join_packed_rows(const sumac_encoder *encoder, size_t row_count, sumac_buffer *out,
                             size_t *row_ends)
{
    const size_t column_count = encoder->schema->field_count;
    char *dest = out->data + out->len;
    for (size_t row = 0; row < row_count; row++) {
        for (size_t i = row; i < column_count * encoder->tile_rows; i += encoder->tile_rows) {
            *dest++ = (char)encoder->kinds[i];
            dest = copy_padded(put_varint(dest, encoder->encoded[i].len), encoder->encoded[i]);
        }
        if (row_ends)
            row_ends[row] = (size_t)(dest - out->data);
    }
    buffer_set_end(out, dest);
}

void encoder_append(sumac_encoder *encoder, const sumac_vector *columns, const uint64_t *rollup_masks,
                    size_t row_count, sumac_buffer *out, size_t *row_ends)
{
    if (encoder->encoding == ENCODING_BATCHES) {
        batches_append(encoder->schema, columns, rollup_masks, row_count, out, row_ends,
                       &encoder->tile_arena);
        return;
    }
    for (size_t first_row = 0; first_row < row_count; first_row += encoder->tile_rows) {
        size_t tile_row_count = MIN(row_count - first_row, encoder->tile_rows);
        const uint64_t *masks = rollup_masks ? rollup_masks + first_row : nullptr;
        size_t *tile_row_ends = row_ends ? row_ends + first_row : nullptr;
        buffer_reserve(out, encode_tile(encoder, columns, masks, first_row, tile_row_count) +
                                tile_row_count * encoder->row_overhead);
        if (is_delimited(encoder->encoding))
            join_delimited_rows(encoder, tile_row_count, out, tile_row_ends);
        else if (encoder->encoding == ENCODING_JSONL)
            join_json_rows(encoder, tile_row_count, out, tile_row_ends);
        else
            join_packed_rows(encoder, tile_row_count, out, tile_row_ends);
        arena_reset(&encoder->tile_arena);
    }
}

void encode_header(const sumac_result_schema *schema, sumac_encoding encoding, sumac_buffer *out)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        escape_csv(out, schema->fields[i].name, get_separator(encoding));
        buffer_append_byte(out, i + 1 < schema->field_count ? get_separator(encoding) : '\n');
    }
}

/* Returns the length in bytes of the first `row_count` rows of `rows`, or of all rows if there are fewer. */
static size_t measure_encoded_rows(sumac_encoding encoding, size_t field_count, sumac_text rows,
                                   uint64_t row_count)
{
    if (encoding == ENCODING_PACKED) {
        sumac_cursor in = cursor_from_text(rows);
        for (; row_count && cursor_get_remaining(&in); row_count--)
            packed_row_skip(&in, field_count);
        return rows.len - cursor_get_remaining(&in);
    }
    size_t len = 0;
    for (bool is_quoted = false; row_count && len < rows.len; len++) {
        is_quoted ^= is_delimited(encoding) && rows.data[len] == '"';
        row_count -= !is_quoted && rows.data[len] == '\n';
    }
    return len;
}

sumac_text encoder_finish_rows(sumac_encoder *encoder, sumac_text rows)
{
    if (encoder->encoding != ENCODING_BATCHES)
        return rows;
    encoder->scratch.len = 0;
    batches_from_rows(encoder->schema, rows, &encoder->scratch, &encoder->tile_arena);
    return buffer_get_text(&encoder->scratch);
}

sumac_text encoder_slice_rows(sumac_encoder *encoder, sumac_text rows, uint64_t first_row, uint64_t end_row)
{
    size_t field_count = encoder->schema->field_count;
    if (encoder->encoding != ENCODING_BATCHES) {
        rows.len = measure_encoded_rows(encoder->encoding, field_count, rows, end_row);
        return text_skip(rows, measure_encoded_rows(encoder->encoding, field_count, rows, first_row));
    }
    encoder->scratch.len = 0;
    batches_slice(encoder->schema, rows, first_row, end_row, &encoder->scratch, &encoder->tile_arena);
    return buffer_get_text(&encoder->scratch);
}
