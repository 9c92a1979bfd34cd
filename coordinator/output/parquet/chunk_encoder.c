/* The numbers in the Thrift calls are the field ids of parquet.thrift. */
#include "coordinator/output/parquet/chunk_encoder.h"

#include "common/base/fatal.h"
#include "coordinator/output/parquet/delta_encoder.h"
#include "coordinator/output/parquet/rle_encoder.h"

#include <isa-l/crc.h>
#include <zstd.h>

constexpr size_t PAGE_MAX_ROWS = 32 * KIB;
constexpr size_t PAGE_TARGET_BYTES = MIB;
/* Fewer values are written PLAIN. */
constexpr size_t MIN_DELTA_VALUES = 1024;
constexpr int COMPRESSION_LEVEL = 1;
constexpr size_t MAX_STATISTIC_BYTES = 256;

typedef struct {
    sumac_chunk_encoder *encoder;
    const sumac_output_column *column;
    sumac_stored_values values; /* without the NULLs */
    uint32_t *definitions;      /* 1 for each row that is not NULL; NULL if that is every row */
    size_t text_bytes;
    sumac_buffer *out;
    sumac_chunk_summary *summary;
} chunk_state;

static bool is_ascii_range(const char *start, const char *end)
{
    uint8_t all_bits = 0;
    for (; start < end; start++)
        all_bits |= (uint8_t)*start;
    return all_bits < 0x80;
}

/* Returns the number of words that it copied. */
static size_t copy_non_null_words(const int64_t *restrict source, size_t count, int64_t *restrict dest)
{
    /* Only a word with every tag bit set can be NULL. This form of the test is vectorized. */
    int64_t tag_carries = 0;
    for (size_t i = 0; i < count; i++)
        tag_carries |= ((dest[i] = source[i]) & NUMBER_TAG_MASK) + 1;
    if (tag_carries <= NUMBER_TAG_MASK)
        return count;
    size_t value_count = 0;
    for (size_t i = 0; i < count; i++) {
        dest[value_count] = source[i];
        value_count += source[i] != WORD_NULL;
    }
    return value_count;
}

/* Appends the values of rows from `first_row` on to `self->values`. */
static void append_values(chunk_state *self, const sumac_vector *vector, size_t first_row, size_t count,
                          size_t row_count)
{
    sumac_arena *scratch = &self->encoder->scratch;
    sumac_stored_values *values = &self->values;
    int64_t numbers[BATCH_ROWS], *words = values->words ? values->words + values->count : numbers;
    sumac_text *cells = values->cells ? values->cells + values->count : nullptr;
    size_t value_count = 0;
    const int64_t *source_words = vector->words;
    const sumac_text *source_cells = vector->cells;
    if (!source_cells) {
        value_count = copy_non_null_words(source_words, count, words);
        output_column_store_words(self->column, words, value_count, cells, scratch);
    } else if (!cells) {
        value_count = store_double_cells(source_cells, count, words);
    } else {
        for (size_t i = 0; i < count; i++) {
            sumac_text cell = cells[value_count] = source_cells[i];
            value_count += !text_is_null(cell);
        }
        /* The texts of a batch are adjacent. */
        bool is_ascii = !value_count || is_ascii_range(cells[0].data, cells[value_count - 1].data +
                                                                          cells[value_count - 1].len);
        for (size_t i = 0; !is_ascii && i < value_count; i++)
            cells[i] = escape_invalid_utf8(cells[i], scratch);
    }
    values->count += value_count;
    if (value_count < count && !self->definitions) {
        self->definitions =
            (uint32_t *)buffer_reserve(&self->encoder->definitions, row_count * sizeof *self->definitions);
        for (size_t row = 0; row < first_row; row++)
            self->definitions[row] = 1;
    }
    for (size_t i = 0; self->definitions && i < count; i++)
        self->definitions[first_row + i] =
            source_cells ? !text_is_null(source_cells[i]) : source_words[i] != WORD_NULL;
}

[[nodiscard]] static bool load_values(chunk_state *self, size_t column_index, sumac_text batches,
                                      size_t row_count)
{
    sumac_arena batch_arena = {};
    void *items = buffer_reserve(&self->encoder->values, row_count * sizeof(sumac_text));
    self->values = output_column_stores_bytes(self->column) ? (sumac_stored_values){.cells = items}
                                                            : (sumac_stored_values){.words = items};
    bool ok = true;
    for (size_t first_row = 0, count = 0; ok && first_row < row_count; first_row += count) {
        sumac_batch_header header;
        sumac_text packed;
        sumac_vector vector;
        arena_reset(&batch_arena);
        ok = batch_read_header(batches, &header) &&
             batch_pop_packed(&batches, header.column_count, &packed, &count) &&
             count <= row_count - first_row &&
             batch_unpack_column(packed, column_index, self->column->type, &vector, &batch_arena);
        if (ok && vector.cells)
            self->text_bytes += batch_count_text_bytes(packed, column_index);
        if (ok)
            append_values(self, &vector, first_row, count, row_count);
    }
    arena_free(&batch_arena);
    return ok;
}

static void encode_plain(const chunk_state *self, sumac_stored_values values, size_t start, size_t count,
                         sumac_buffer *out)
{
    sumac_physical_type type = self->column->physical_type;
    if (values.cells) {
        size_t prefix_len = type == PHYSICAL_BYTE_ARRAY ? sizeof(uint32_t) : 0,
               total_len = count * prefix_len;
        for (size_t i = start; i < start + count; i++)
            total_len += values.cells[i].len;
        char *dest = buffer_reserve(out, total_len);
        for (size_t i = start; i < start + count; i++) {
            store_u64(dest, values.cells[i].len);
            dest = copy_padded(dest + prefix_len, values.cells[i]);
        }
        buffer_set_end(out, dest);
    } else if (type == PHYSICAL_INT64 || type == PHYSICAL_DOUBLE) {
        buffer_append(out, values.words + start, count * sizeof(int64_t));
    } else {
        uint32_t *narrow_values = arena_alloc(&self->encoder->scratch, count * sizeof *narrow_values);
        for (size_t i = 0; i < count; i++)
            narrow_values[i] = (uint32_t)values.words[start + i];
        if (type == PHYSICAL_BOOLEAN)
            pack_bits(narrow_values, count, 1, out);
        else
            buffer_append(out, narrow_values, count * sizeof *narrow_values);
    }
}

/* Compresses and appends the encoder's `page`, and clears it. */
static void write_page(chunk_state *self, sumac_page_type type, sumac_parquet_encoding encoding,
                       size_t value_count)
{
    sumac_chunk_encoder *encoder = self->encoder;
    size_t size = encoder->page.len, capacity = ZSTD_compressBound(size), start = self->out->len;
    char *compressed = buffer_reserve(&encoder->compressed, capacity);
    size_t compressed_size =
        ZSTD_compressCCtx(encoder->zstd, compressed, capacity, encoder->page.data, size, COMPRESSION_LEVEL);
    if (ZSTD_isError(compressed_size))
        fatal_exit_out_of_memory();
    sumac_thrift_struct header = {.out = self->out};
    thrift_write_i32(&header, 1, type);
    thrift_write_i32(&header, 2, (int32_t)size);
    thrift_write_i32(&header, 3, (int32_t)compressed_size);
    thrift_write_i32(&header, 4, (int32_t)crc32_gzip_refl(0, (const uint8_t *)compressed, compressed_size));
    sumac_thrift_struct details = thrift_begin_struct(&header, type == PAGE_DATA ? 5 : 7);
    thrift_write_i32(&details, 1, (int32_t)value_count);
    thrift_write_i32(&details, 2, encoding);
    if (type == PAGE_DATA) {
        thrift_write_i32(&details, 3, ENCODING_RLE);
        thrift_write_i32(&details, 4, ENCODING_RLE);
    }
    thrift_end_struct(&details);
    thrift_end_struct(&header);
    self->summary->size += self->out->len - start + compressed_size;
    self->summary->uncompressed_size += self->out->len - start + size;
    buffer_append(self->out, compressed, compressed_size);
    encoder->page.len = 0;
}

/* Starts the page with the definition levels of `count` rows. Returns how many of them have a value. */
static size_t encode_definitions(const chunk_state *self, size_t first_row, size_t count)
{
    sumac_buffer *page = &self->encoder->page;
    buffer_set_end(page, buffer_reserve(page, sizeof(uint32_t)) + sizeof(uint32_t));
    if (self->definitions)
        rle_encode(self->definitions + first_row, count, 1, page);
    else
        rle_encode_repeats(1, count, 1, page);
    memcpy(page->data, &(uint32_t){(uint32_t)(page->len - sizeof(uint32_t))}, sizeof(uint32_t));
    size_t value_count = count;
    for (size_t i = 0; self->definitions && i < count; i++)
        value_count -= !self->definitions[first_row + i];
    return value_count;
}

/* Returns an integer whose order is that of the first 8 bytes of value `index`. */
ALWAYS_INLINE int64_t get_order_key(sumac_stored_values values, size_t index, sumac_physical_type type)
{
    if (values.cells)
        return (int64_t)(text_load_word(values.cells[index], 0) ^ (uint64_t)(type == PHYSICAL_BYTE_ARRAY)
                                                                      << 63);
    int64_t word = values.words[index];
    return type == PHYSICAL_DOUBLE && word < 0 ? word ^ INT64_MAX : word;
}

static sumac_text encode_statistic(const chunk_state *self, sumac_stored_values values, size_t index,
                                   bool is_min, sumac_arena *arena)
{
    if (values.cells)
        return values.cells[index].len <= MAX_STATISTIC_BYTES ? arena_copy(arena, values.cells[index])
                                                              : TEXT_NULL;
    sumac_physical_type type = self->column->physical_type;
    int64_t word = type == PHYSICAL_DOUBLE && is_min && values.words[index] == 0 ? INT64_MIN /* -0.0 */
                                                                                 : values.words[index];
    size_t len = type == PHYSICAL_BOOLEAN ? 1 : type == PHYSICAL_INT32 ? sizeof(int32_t) : sizeof word;
    return arena_copy(arena, (sumac_text){(const char *)&word, len});
}

static void compute_statistics(const chunk_state *self, sumac_stored_values values, sumac_arena *arena)
{
    sumac_physical_type type = self->column->physical_type;
    size_t min_index = 0, max_index = 0;
    int64_t min_key = get_order_key(values, 0, type), max_key = min_key;
    for (size_t i = 1; i < values.count; i++) {
        int64_t key = get_order_key(values, i, type);
        if (UNLIKELY(key <= min_key) &&
            (key < min_key || (values.cells && text_compare(values.cells[i], values.cells[min_index]) < 0))) {
            min_index = i;
            min_key = key;
        }
        if (UNLIKELY(key >= max_key) &&
            (key > max_key || (values.cells && text_compare(values.cells[i], values.cells[max_index]) > 0))) {
            max_index = i;
            max_key = key;
        }
    }
    self->summary->min_value = encode_statistic(self, values, min_index, true, arena);
    self->summary->max_value = encode_statistic(self, values, max_index, false, arena);
}

static sumac_parquet_encoding choose_value_encoding(const chunk_state *self)
{
    sumac_stored_values values = self->values;
    sumac_physical_type type = self->column->physical_type;
    if (values.count < MIN_DELTA_VALUES)
        return ENCODING_PLAIN;
    if (type == PHYSICAL_INT64 && delta_suits_integers(values.words, values.count))
        return ENCODING_DELTA_BINARY_PACKED;
    return type == PHYSICAL_BYTE_ARRAY && delta_suits_texts(values.cells, values.count)
               ? ENCODING_DELTA_BYTE_ARRAY
               : ENCODING_PLAIN;
}

/* `codes` has `entry_count` distinct values. It is used only with a dictionary. */
static void write_data_pages(chunk_state *self, size_t row_count, const uint32_t *codes, size_t entry_count)
{
    sumac_chunk_encoder *encoder = self->encoder;
    sumac_parquet_encoding encoding = self->summary->encoding;
    size_t value_bytes = encoding == ENCODING_RLE_DICTIONARY ? 0 : self->text_bytes;
    size_t page_rows = MIN(howmany(row_count, value_bytes / PAGE_TARGET_BYTES + 1), PAGE_MAX_ROWS);
    for (size_t first_row = 0, first_value = 0; first_row < row_count; first_row += page_rows) {
        size_t count = MIN(row_count - first_row, page_rows),
               value_count = encode_definitions(self, first_row, count);
        if (encoding == ENCODING_RLE_DICTIONARY) {
            unsigned bit_width = MAX(parquet_get_bit_width((uint32_t)entry_count - 1), 1);
            buffer_append_byte(&encoder->page, (char)bit_width);
            rle_encode(codes + first_value, value_count, bit_width, &encoder->page);
        } else if (encoding == ENCODING_DELTA_BINARY_PACKED) {
            delta_encode_integers(self->values.words + first_value, value_count, &encoder->page);
        } else if (encoding == ENCODING_DELTA_BYTE_ARRAY) {
            delta_encode_texts(self->values.cells + first_value, value_count,
                               (int64_t *)buffer_reserve(&encoder->codes, value_count * sizeof(int64_t)),
                               &encoder->page);
        } else {
            encode_plain(self, self->values, first_value, value_count, &encoder->page);
        }
        write_page(self, PAGE_DATA, encoding, count);
        first_value += value_count;
    }
}

bool chunk_encode(sumac_chunk_encoder *encoder, const sumac_output_column *column, size_t column_index,
                  sumac_text batches, size_t row_count, sumac_buffer *out, sumac_chunk_summary *summary,
                  sumac_arena *arena)
{
    if (!encoder->zstd) {
        if (!(encoder->zstd = ZSTD_createCCtx()))
            fatal_exit_out_of_memory();
        group_table_init(&encoder->table, sizeof(uint64_t), (uintptr_t)encoder);
    }
    arena_reset(&encoder->scratch);
    chunk_state self = {.encoder = encoder, .column = column, .out = out, .summary = summary};
    if (!load_values(&self, column_index, batches, row_count))
        return false;
    *summary = (sumac_chunk_summary){
        .null_count = row_count - self.values.count, .min_value = TEXT_NULL, .max_value = TEXT_NULL};

    sumac_stored_values entries = {};
    uint32_t *codes = (uint32_t *)buffer_reserve(&encoder->codes, self.values.count * sizeof *codes);
    bool has_dictionary = column->physical_type != PHYSICAL_BOOLEAN &&
                          dictionary_build(self.values, &encoder->table, &entries, codes, &encoder->entries);
    if (self.values.count)
        compute_statistics(&self, has_dictionary ? entries : self.values, arena);
    if (has_dictionary) {
        encode_plain(&self, entries, 0, entries.count, &encoder->page);
        write_page(&self, PAGE_DICTIONARY, ENCODING_PLAIN, entries.count);
        summary->data_page_offset = summary->size;
    }
    summary->encoding = has_dictionary ? ENCODING_RLE_DICTIONARY : choose_value_encoding(&self);
    write_data_pages(&self, row_count, codes, entries.count);
    return true;
}

void chunk_encoder_free(sumac_chunk_encoder *encoder)
{
    if (encoder->zstd)
        group_table_free(&encoder->table);
    ZSTD_freeCCtx(encoder->zstd);
    buffer_free(&encoder->values);
    buffer_free(&encoder->definitions);
    buffer_free(&encoder->codes);
    buffer_free(&encoder->entries);
    buffer_free(&encoder->page);
    buffer_free(&encoder->compressed);
    arena_free(&encoder->scratch);
}

void chunk_write_metadata(const sumac_output_column *column, const sumac_chunk_summary *summary,
                          uint64_t offset, size_t row_count, sumac_buffer *out)
{
    bool has_dictionary = summary->data_page_offset > 0;
    sumac_thrift_struct chunk = {.out = out};
    thrift_write_i64(&chunk, 2, 0); /* file_offset: required, but deprecated */
    sumac_thrift_struct metadata = thrift_begin_struct(&chunk, 3);
    thrift_write_i32(&metadata, 1, column->physical_type);
    thrift_begin_list(&metadata, 2, THRIFT_I32, has_dictionary ? 3 : 2);
    if (has_dictionary)
        pack_zigzag(out, ENCODING_PLAIN);
    pack_zigzag(out, ENCODING_RLE);
    pack_zigzag(out, summary->encoding);
    thrift_begin_list(&metadata, 3, THRIFT_BINARY, 1);
    pack_varint(out, column->name.len);
    buffer_append_text(out, column->name);
    thrift_write_i32(&metadata, 4, PARQUET_ZSTD);
    thrift_write_i64(&metadata, 5, (int64_t)row_count);
    thrift_write_i64(&metadata, 6, (int64_t)summary->uncompressed_size);
    thrift_write_i64(&metadata, 7, (int64_t)summary->size);
    thrift_write_i64(&metadata, 9, (int64_t)(offset + summary->data_page_offset));
    if (has_dictionary)
        thrift_write_i64(&metadata, 11, (int64_t)offset);
    sumac_thrift_struct statistics = thrift_begin_struct(&metadata, 12);
    thrift_write_i64(&statistics, 3, (int64_t)summary->null_count);
    if (!text_is_null(summary->min_value) && !text_is_null(summary->max_value)) {
        thrift_write_binary(&statistics, 5, summary->max_value);
        thrift_write_binary(&statistics, 6, summary->min_value);
    }
    thrift_end_struct(&statistics);
    thrift_end_struct(&metadata);
    thrift_end_struct(&chunk);
}
