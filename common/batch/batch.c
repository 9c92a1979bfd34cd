#include "common/batch/batch.h"

/* A batch is split until it is at most this large, so that a reader's buffer stays small. */
constexpr size_t MAX_PACKED_BYTES = MIB;
constexpr unsigned WIDTH_BITS = 8;
constexpr size_t PACKED_NUMBERS_WIDTH = 0;

ALWAYS_INLINE void store_words(char *restrict dest, const int64_t *restrict words, size_t row_count,
                               size_t width)
{
    for (size_t row = 0; row < row_count; row++) {
        if (width == 2)
            memcpy(dest + row * width, &(int16_t){(int16_t)words[row]}, width);
        else
            memcpy(dest + row * width, &(int32_t){(int32_t)words[row]}, width);
    }
}

/* This and the next function return the item width that they used. */
static size_t pack_word_column(const int64_t *words, sumac_type type, size_t row_count, sumac_buffer *out)
{
    int64_t magnitude_bits = 0, has_wide_tag = 0;
    for (size_t row = 0; row < row_count; row++) {
        magnitude_bits |= words[row] ^ words[row] >> 63;
        has_wide_tag |= (((words[row] & NUMBER_TAG_MASK) ^ NUMBER_WIDE) - 1) & INT64_MIN;
    }
    if (has_wide_tag && type == TYPE_NUMBER) {
        for (size_t row = 0; row < row_count; row++)
            pack_number(out, words[row]);
        return PACKED_NUMBERS_WIDTH;
    }
    size_t width = magnitude_bits <= INT16_MAX ? 2 : magnitude_bits <= INT32_MAX ? 4 : 8;
    char *dest = buffer_reserve(out, row_count * width);
    if (width == 2)
        store_words(dest, words, row_count, 2);
    else if (width == 4)
        store_words(dest, words, row_count, 4);
    else
        memcpy(dest, words, row_count * width);
    out->len += row_count * width;
    return width;
}

static size_t pack_text_column(const sumac_text *restrict cells, size_t row_count, size_t text_bytes,
                               sumac_buffer *out)
{
    /* Most lengths fit in a byte, so that width is tried first. */
    char *lengths = buffer_reserve(out, row_count * sizeof(uint64_t) + text_bytes),
         *dest = lengths + row_count;
    size_t length_bits = 0;
    for (size_t row = 0; row < row_count; row++) {
        sumac_text cell = cells[row];
        size_t stored_len = cell.len + !text_is_null(cell);
        length_bits |= stored_len;
        lengths[row] = (char)stored_len;
        dest = copy_padded(dest, cell);
    }
    size_t width = length_bits <= UINT8_MAX ? 1 : sizeof(uint64_t);
    if (width > 1) {
        memmove(lengths + row_count * width, lengths + row_count, text_bytes);
        for (size_t row = 0; row < row_count; row++)
            store_u64(lengths + row * width, cells[row].len + !text_is_null(cells[row]));
    }
    out->len += row_count * width + text_bytes;
    return width;
}

static size_t sum_lengths(const sumac_text *cells, size_t row_count)
{
    size_t text_bytes = 0;
    for (size_t row = 0; row < row_count; row++)
        text_bytes += cells[row].len;
    return text_bytes;
}

/* Appends the header and the space for the directory. Returns the batch's offset in `out`. */
static size_t begin_batch(size_t row_count, size_t column_count, sumac_buffer *out)
{
    size_t start = out->len, directory_bytes = column_count * sizeof(uint64_t);
    sumac_batch_header header = {BATCH_MAGIC, sizeof header, (uint32_t)row_count, (uint32_t)column_count};
    buffer_append(out, &header, sizeof header);
    buffer_set_end(out, buffer_reserve(out, directory_bytes) + directory_bytes);
    return start;
}

/* Records that column `column_index` of the batch at offset `start` ends at the end of `out`. */
static void end_column(size_t start, size_t column_index, size_t width, sumac_buffer *out)
{
    char *batch = out->data + start;
    store_u64(batch + sizeof(sumac_batch_header) + column_index * sizeof(uint64_t),
              (out->len - start) << WIDTH_BITS | width);
    store_u64(batch + offsetof(sumac_batch_header, total_bytes), out->len - start);
}

static void pack_rows(const sumac_column_batch *batch, size_t first_row, size_t row_count, sumac_buffer *out)
{
    size_t start = begin_batch(row_count, batch->column_count, out),
           estimated_bytes = row_count * batch->column_count * sizeof(uint64_t);
    for (size_t i = 0; i < batch->column_count; i++) {
        const sumac_vector *column = &batch->columns[i];
        bool is_text = type_is_text(column->type);
        size_t text_bytes = is_text ? sum_lengths(column->cells + first_row, row_count) : 0;
        if ((estimated_bytes += text_bytes) > MAX_PACKED_BYTES && row_count > 1) {
            out->len = start;
            pack_rows(batch, first_row, row_count / 2, out);
            pack_rows(batch, first_row + row_count / 2, row_count - row_count / 2, out);
            return;
        }
        size_t width = is_text ? pack_text_column(column->cells + first_row, row_count, text_bytes, out)
                               : pack_word_column(column->words + first_row, column->type, row_count, out);
        end_column(start, i, width, out);
    }
}

void batch_pack(const sumac_column_batch *batch, sumac_buffer *out)
{
    if (batch->row_count)
        pack_rows(batch, 0, batch->row_count, out);
}

bool batch_read_header(sumac_text bytes, sumac_batch_header *header)
{
    if (bytes.len < sizeof *header)
        return false;
    memcpy(header, bytes.data, sizeof *header);
    return header->magic == BATCH_MAGIC && header->row_count >= 1 && header->row_count <= BATCH_ROWS &&
           header->total_bytes >= sizeof *header + header->column_count * sizeof(uint64_t);
}

bool batch_pop_packed(sumac_text *bytes, size_t column_count, sumac_text *packed, size_t *row_count)
{
    sumac_batch_header header;
    if (!batch_read_header(*bytes, &header) || header.column_count != column_count ||
        header.total_bytes > bytes->len)
        return false;
    *packed = (sumac_text){bytes->data, header.total_bytes};
    *row_count = header.row_count;
    text_advance(bytes, header.total_bytes);
    return true;
}

[[nodiscard]] static bool unpack_text_column(sumac_text bytes, size_t width, size_t row_count,
                                             sumac_text *cells)
{
    if ((width != 1 && width != sizeof(uint64_t)) || bytes.len < row_count * width)
        return false;
    size_t offset = row_count * width;
    if (width == 1 && !memchr(bytes.data, 0, row_count)) { /* no NULL, and the sum cannot overflow */
        for (size_t row = 0; row < row_count; row++) {
            size_t len = (size_t)(uint8_t)bytes.data[row] - 1;
            cells[row] = (sumac_text){bytes.data + MIN(offset, bytes.len), len};
            offset += len;
        }
        return offset <= bytes.len;
    }
    for (size_t row = 0; row < row_count; row++) {
        uint64_t stored_len = width == 1 ? (uint8_t)bytes.data[row] : load_u64(bytes.data + row * width);
        size_t len = stored_len - (stored_len != 0);
        if (UNLIKELY(len > bytes.len - offset))
            return false;
        cells[row] = (sumac_text){stored_len ? bytes.data + offset : text_null_bytes, len};
        offset += len;
    }
    return true;
}

ALWAYS_INLINE void load_words(const char *source, size_t row_count, size_t width, int64_t *words)
{
    for (size_t row = 0; row < row_count; row++) {
        union {
            int16_t two_bytes;
            int32_t four_bytes;
        } stored;
        memcpy(&stored, source + row * width, width);
        words[row] = width == 2 ? stored.two_bytes : stored.four_bytes;
    }
}

/* Rejects the words that would be dereferenced as wide numbers or used as indexes. */
static bool are_valid_words(const int64_t *words, size_t row_count, sumac_type type)
{
    int64_t has_invalid = 0;
    int64_t tag_carries = 0; /* only a tag above NUMBER_MAX_SCALE carries; this form is vectorized */
    for (size_t row = 0; type == TYPE_NUMBER && row < row_count; row++)
        tag_carries |= (words[row] & NUMBER_TAG_MASK) + (NUMBER_TAG_MASK - NUMBER_MAX_SCALE);
    for (size_t row = 0; tag_carries > NUMBER_TAG_MASK && row < row_count; row++)
        has_invalid |= ((words[row] & NUMBER_TAG_MASK) > NUMBER_MAX_SCALE) & (words[row] != WORD_NULL);
    for (size_t row = 0; type == TYPE_BOOL && row < row_count; row++)
        has_invalid |= ((uint64_t)words[row] > 1) & (words[row] != WORD_NULL);
    return !has_invalid;
}

[[nodiscard]] static bool unpack_word_column(sumac_text bytes, size_t width, size_t row_count,
                                             sumac_type type, int64_t *words, sumac_arena *arena)
{
    if (width == PACKED_NUMBERS_WIDTH) {
        sumac_cursor in = cursor_from_text(bytes);
        for (size_t row = 0; row < row_count; row++)
            words[row] = unpack_number(&in, arena);
        return type == TYPE_NUMBER && !in.has_error;
    }
    if (bytes.len != row_count * width)
        return false;
    if (width == 2)
        load_words(bytes.data, row_count, 2, words);
    else if (width == 4)
        load_words(bytes.data, row_count, 4, words);
    else if (width == 8)
        memcpy(words, bytes.data, bytes.len);
    else
        return false;
    return are_valid_words(words, row_count, type);
}

/* Returns false if the directory entry of the column is invalid. */
[[nodiscard]] static bool locate_column(sumac_text packed, size_t column_index, sumac_batch_header *header,
                                        sumac_text *bytes, size_t *width)
{
    memcpy(header, packed.data, sizeof *header);
    const char *entry = packed.data + sizeof *header + column_index * sizeof(uint64_t);
    size_t start = column_index ? load_u64(entry - sizeof(uint64_t)) >> WIDTH_BITS
                                : sizeof *header + header->column_count * sizeof(uint64_t);
    size_t end = load_u64(entry) >> WIDTH_BITS;
    if (start > end || end > packed.len)
        return false;
    *width = (uint8_t)*entry;
    *bytes = (sumac_text){packed.data + start, end - start};
    return true;
}

size_t batch_count_text_bytes(sumac_text packed, size_t column_index)
{
    sumac_batch_header header;
    sumac_text bytes;
    size_t width;
    return locate_column(packed, column_index, &header, &bytes, &width)
               ? bytes.len - MIN(header.row_count * width, bytes.len)
               : 0;
}

bool batch_replace_columns(sumac_text packed, const sumac_vector *replacements, sumac_buffer *out)
{
    sumac_batch_header header;
    memcpy(&header, packed.data, sizeof header);
    size_t start = begin_batch(header.row_count, header.column_count, out);
    for (size_t i = 0; i < header.column_count; i++) {
        sumac_text bytes;
        size_t width;
        if (!locate_column(packed, i, &header, &bytes, &width))
            return false;
        if (replacements[i].words)
            width = pack_word_column(replacements[i].words, replacements[i].type, header.row_count, out);
        else
            buffer_append_text(out, bytes);
        end_column(start, i, width, out);
    }
    return true;
}

bool batch_unpack_column(sumac_text packed, size_t column_index, sumac_type type, sumac_vector *values,
                         sumac_arena *arena)
{
    sumac_batch_header header;
    sumac_text bytes;
    size_t width;
    if (!locate_column(packed, column_index, &header, &bytes, &width))
        return false;
    if (type_is_text(type)) {
        sumac_text *cells = arena_alloc(arena, header.row_count * sizeof *cells);
        *values = (sumac_vector){.type = type, .cells = cells};
        return unpack_text_column(bytes, width, header.row_count, cells);
    }
    int64_t *words = arena_alloc(arena, header.row_count * sizeof *words);
    *values = (sumac_vector){.type = type, .words = words};
    return unpack_word_column(bytes, width, header.row_count, type, words, arena);
}
