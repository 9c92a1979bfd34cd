/* Reads the pages of a column chunk in order: parses each header, verifies its checksum and decompresses it.
 */
#pragma once

#include "common/base/buffer.h"
#include "worker/scan/parquet/codec.h"
#include "worker/scan/parquet/metadata.h"

/* The texts are padded, and valid until the next page is read. */
typedef struct {
    sumac_page_type type;
    uint32_t value_count; /* includes NULLs */
    sumac_parquet_encoding encoding, definition_encoding, repetition_encoding;
    sumac_text repetition_levels, definition_levels; /* only in PAGE_DATA_V2; otherwise they are in `data` */
    sumac_text data;
} sumac_page;

typedef struct {
    sumac_source *source;
    sumac_page_decompressor *decompressor;
    sumac_page_store *store;
    sumac_parquet_codec codec;
    size_t read_ahead_bytes;
    size_t max_buffered_page_bytes; /* a larger page goes to `store` */
    sumac_text window;              /* the bytes that were read from the source and not yet consumed */
    uint64_t offset, end;           /* the file range of the chunk that follows `window` */
    sumac_buffer input, decompressed;
    sumac_stored_block blocks[2]; /* a large page as it is in the file, and decompressed */
} sumac_page_reader;

/*
 * Starts on `chunk`, and keeps the buffers of `reader`. `prefetched` is NULL, or all the bytes of the chunk,
 * padded. The caller sets `decompressor`, `store` and the two sizes.
 */
void page_reader_open(sumac_page_reader *reader, sumac_source *source, const sumac_column_chunk *chunk,
                      const char *prefetched);
/* Reads the next page. A data page of at most `max_skipped_values` values is returned without its data. */
[[nodiscard]] bool page_reader_read(sumac_page_reader *reader, uint64_t max_skipped_values, sumac_page *page,
                                    sumac_error *err);
void page_reader_free(sumac_page_reader *reader);

/* Call after each part of a page has been decoded. */
static inline void page_reader_evict(const sumac_page_reader *reader)
{
    if (UNLIKELY(reader->blocks[0].data)) {
        stored_block_evict(&reader->blocks[0]);
        stored_block_evict(&reader->blocks[1]);
    }
}
