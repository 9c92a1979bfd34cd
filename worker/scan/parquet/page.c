/* The numbers in the parsers are the field ids of parquet.thrift. */
#include "worker/scan/parquet/page.h"

#include <isa-l/crc.h>

constexpr size_t PAGE_MAX_BYTES = 512 * MIB;
constexpr size_t HEADER_MAX_BYTES = 16 * MIB;
constexpr size_t HEADER_GUESS_BYTES = 256;

typedef struct {
    size_t size, compressed_size, repetition_bytes, definition_bytes;
    uint32_t checksum;
    bool has_checksum, is_compressed;
} page_header;

void page_reader_open(sumac_page_reader *reader, sumac_source *source, const sumac_column_chunk *chunk,
                      const char *prefetched)
{
    reader->source = source;
    reader->codec = chunk->codec;
    reader->end = chunk->offset + chunk->size;
    reader->offset = prefetched ? reader->end : chunk->offset;
    reader->window = prefetched ? (sumac_text){prefetched, chunk->size} : TEXT_NULL;
}

/* Extends the window to `len` bytes, or to the end of the chunk. */
[[nodiscard]] static bool fill_window(sumac_page_reader *reader, size_t len, sumac_error *err)
{
    size_t retained_len = reader->window.len;
    if (retained_len >= len || reader->offset == reader->end)
        return true;
    size_t read_len = MIN(MAX(len - retained_len + HEADER_GUESS_BYTES, reader->read_ahead_bytes),
                          reader->end - reader->offset);
    if (retained_len)
        memmove(reader->input.data, reader->window.data, retained_len);
    reader->input.len = retained_len;
    char *dest = buffer_reserve(&reader->input, read_len);
    reader->window = (sumac_text){reader->input.data, retained_len + read_len};
    reader->offset += read_len;
    return reader->source->read(reader->source, reader->offset - read_len, dest, read_len, err);
}

/* Parses a DataPageHeader, a DictionaryPageHeader or a DataPageHeaderV2. */
static void parse_type_header(sumac_cursor *in, bool is_v2, bool is_dictionary, sumac_page *page,
                              page_header *header)
{
    bool is_v1 = !is_v2 && !is_dictionary;
    THRIFT_FOR_EACH_FIELD(in, field)
    {
        if (field.id == 1)
            page->value_count = (uint32_t)thrift_read_unsigned(in, field, INT32_MAX);
        else if (field.id == (is_v2 ? 4 : 2))
            page->encoding = (uint8_t)thrift_read_unsigned(in, field, UINT8_MAX);
        else if (is_v1 && field.id == 3)
            page->definition_encoding = (uint8_t)thrift_read_unsigned(in, field, UINT8_MAX);
        else if (is_v1 && field.id == 4)
            page->repetition_encoding = (uint8_t)thrift_read_unsigned(in, field, UINT8_MAX);
        else if (is_v2 && field.id == 5)
            header->definition_bytes = thrift_read_unsigned(in, field, INT32_MAX);
        else if (is_v2 && field.id == 6)
            header->repetition_bytes = thrift_read_unsigned(in, field, INT32_MAX);
        else if (is_v2 && field.id == 7)
            header->is_compressed = thrift_read_bool(in, field);
        else
            thrift_skip_field(in, field);
    }
}

static void parse_header(sumac_cursor *in, sumac_page *page, page_header *header)
{
    *page = (sumac_page){};
    *header = (page_header){.is_compressed = true};
    THRIFT_FOR_EACH_FIELD(in, field)
    {
        header->has_checksum |= field.id == 4;
        if (field.id == 1)
            page->type = (uint8_t)thrift_read_unsigned(in, field, UINT8_MAX);
        else if (field.id == 2)
            header->size = thrift_read_unsigned(in, field, INT32_MAX);
        else if (field.id == 3)
            header->compressed_size = thrift_read_unsigned(in, field, INT32_MAX);
        else if (field.id == 4)
            header->checksum = (uint32_t)thrift_read_integer(in, field);
        else if (field.id == 5 || field.id == 7 || field.id == 8)
            parse_type_header(in, field.id == 8, field.id == 7, page, header);
        else
            thrift_skip_field(in, field);
    }
}

/* A header's size is not stored, so the window grows until the header parses. */
[[nodiscard]] static bool read_header(sumac_page_reader *reader, sumac_page *page, page_header *header,
                                      sumac_error *err)
{
    for (size_t len = HEADER_GUESS_BYTES; len <= HEADER_MAX_BYTES; len *= 16) {
        if (!fill_window(reader, len, err))
            return false;
        sumac_cursor in = cursor_from_text(reader->window);
        parse_header(&in, page, header);
        if (!in.has_error) {
            reader->window = text_from_range(in.position, in.end);
            return true;
        }
    }
    return parquet_fail_damaged(err, "a page header is malformed or missing");
}

/* Copies the next `len` bytes of the chunk to `blocks[0]`, and computes their `*checksum`. */
[[nodiscard]] static bool copy_page_to_store(sumac_page_reader *reader, size_t len, uint32_t *checksum,
                                             sumac_error *err)
{
    sumac_stored_block *block = &reader->blocks[0];
    if (!page_store_map_block(reader->store, len, block, err))
        return false;
    for (size_t offset = 0, step_len; offset < len; offset += step_len) {
        char *dest = block->data + offset;
        step_len = MIN(len - offset, STORE_STEP_BYTES);
        if (reader->window.len) {
            step_len = MIN(step_len, reader->window.len);
            memcpy(dest, reader->window.data, step_len);
            text_advance(&reader->window, step_len);
        } else if (reader->source->read(reader->source, reader->offset, dest, step_len, err)) {
            reader->offset += step_len;
        } else {
            return false;
        }
        *checksum = crc32_gzip_refl(*checksum, (const uint8_t *)dest, step_len);
        stored_block_evict(block);
    }
    return true;
}

/* Reads the page's bytes as they are in the file, and verifies their checksum. */
[[nodiscard]] static bool read_page_bytes(sumac_page_reader *reader, const page_header *header,
                                          sumac_text *bytes, sumac_error *err)
{
    size_t len = header->compressed_size;
    uint32_t checksum = 0;
    if (MAX(header->size, len) > reader->max_buffered_page_bytes) {
        if (!copy_page_to_store(reader, len, &checksum, err))
            return false;
        *bytes = (sumac_text){reader->blocks[0].data, len};
    } else {
        if (!fill_window(reader, len, err))
            return false;
        *bytes = (sumac_text){reader->window.data, len};
        text_advance(&reader->window, len);
        if (header->has_checksum)
            checksum = crc32_gzip_refl(0, (const uint8_t *)bytes->data, len);
    }
    return !header->has_checksum || checksum == header->checksum ||
           parquet_fail_damaged(err, "a page does not match its checksum");
}

/* Replaces `*data` with its `size` decompressed bytes. */
[[nodiscard]] static bool decompress_data(sumac_page_reader *reader, sumac_text *data, size_t size,
                                          sumac_error *err)
{
    bool is_stored = reader->blocks[0].data != nullptr;
    if (!parquet_prepare_codec(reader->codec, data->len, size, err) ||
        (is_stored && !page_store_map_block(reader->store, size, &reader->blocks[1], err)))
        return false;
    reader->decompressed.len = 0;
    sumac_decompression decompression = {
        *data, is_stored ? reader->blocks[1].data : buffer_reserve(&reader->decompressed, size + 1), size,
        is_stored ? reader->blocks : nullptr};
    *data = (sumac_text){decompression.dest, size};
    bool ok = parquet_decompress_page(reader->decompressor, reader->codec, decompression, err);
    page_reader_evict(reader);
    return ok;
}

static void unmap_blocks(sumac_page_reader *reader)
{
    page_store_unmap_block(reader->store, &reader->blocks[0]);
    page_store_unmap_block(reader->store, &reader->blocks[1]);
}

bool page_reader_read(sumac_page_reader *reader, uint64_t max_skipped_values, sumac_page *page,
                      sumac_error *err)
{
    page_header header;
    unmap_blocks(reader);
    if (!read_header(reader, page, &header, err))
        return false;
    size_t level_bytes = header.repetition_bytes + header.definition_bytes;
    if (header.compressed_size > reader->window.len + (reader->end - reader->offset) ||
        level_bytes > MIN(header.size, header.compressed_size))
        return parquet_fail_damaged(err, "a page's size exceeds its column chunk");
    bool is_data = page->type == PAGE_DATA || page->type == PAGE_DATA_V2;
    if (is_data ? page->value_count <= max_skipped_values : page->type != PAGE_DICTIONARY) {
        size_t buffered_len = MIN(header.compressed_size, reader->window.len);
        text_advance(&reader->window, buffered_len);
        reader->offset += header.compressed_size - buffered_len;
        return true;
    }
    if (MAX(header.size, header.compressed_size) > PAGE_MAX_BYTES)
        return sumac_fail(err, SUMAC_ELIMIT, "Write the file with smaller pages.",
                          "a Parquet page exceeds the limit of 512 MiB");
    sumac_text stored;
    if (!read_page_bytes(reader, &header, &stored, err))
        return false;
    page->repetition_levels = (sumac_text){stored.data, header.repetition_bytes};
    page->definition_levels = (sumac_text){stored.data + header.repetition_bytes, header.definition_bytes};
    page->data = text_skip(stored, level_bytes);
    return reader->codec == PARQUET_UNCOMPRESSED || !header.is_compressed ||
           decompress_data(reader, &page->data, header.size - level_bytes, err);
}

void page_reader_free(sumac_page_reader *reader)
{
    unmap_blocks(reader);
    buffer_free(&reader->input);
    buffer_free(&reader->decompressed);
}
