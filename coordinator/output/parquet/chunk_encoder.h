/* Encodes a column chunk as zstd-compressed pages, with a dictionary where values repeat. */
#pragma once

#include "coordinator/output/parquet/column_type.h"
#include "coordinator/output/parquet/dictionary_builder.h"

/* What the footer records about a chunk. Offsets are relative to the chunk's start. */
typedef struct {
    uint64_t size, uncompressed_size, data_page_offset, null_count;
    sumac_parquet_encoding encoding; /* of the data pages */
    sumac_text min_value, max_value; /* TEXT_NULL if they are omitted */
} sumac_chunk_summary;

/* One thread's buffers. A zeroed encoder is ready for use. */
typedef struct {
    struct ZSTD_CCtx_s *zstd;
    sumac_group_table table;
    sumac_buffer values, definitions, codes, entries, page, compressed;
    sumac_arena scratch;
} sumac_chunk_encoder;

/*
 * Appends the chunk of column `column_index` of the padded `batches`, which have `row_count` rows, to `out`.
 * The summary's texts are in `arena`. Returns false if `batches` is corrupt.
 */
[[nodiscard]] bool chunk_encode(sumac_chunk_encoder *encoder, const sumac_output_column *column,
                                size_t column_index, sumac_text batches, size_t row_count, sumac_buffer *out,
                                sumac_chunk_summary *summary, sumac_arena *arena);
void chunk_encoder_free(sumac_chunk_encoder *encoder);

/* Appends the ColumnChunk of the footer, for a chunk at file offset `offset`. */
void chunk_write_metadata(const sumac_output_column *column, const sumac_chunk_summary *summary,
                          uint64_t offset, size_t row_count, sumac_buffer *out);
