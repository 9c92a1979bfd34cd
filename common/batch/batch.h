/*
 * A batch of typed columns, and the serialization in which batches cross stages and reach columnar writers:
 *
 *     header     magic number, total bytes, row count, column count
 *     directory  for each column, a word: its end offset << 8 | its item width
 *     columns    text: each length + 1 (0 for NULL) in `width` bytes, then all the bytes
 *                other types: each word truncated to `width` bytes; with width 0, packed numbers
 *
 * Types are not stored: the reader knows them from the result's schema.
 */
#pragma once

#include "common/value/vector.h"

typedef struct {
    const sumac_vector *columns;
    size_t column_count;
    size_t row_count; /* at most BATCH_ROWS */
} sumac_column_batch;

constexpr uint64_t BATCH_MAGIC = 0xb7c8'01fe'6863'74f9;

typedef struct {
    uint64_t magic, total_bytes;
    uint32_t row_count, column_count;
} sumac_batch_header;

/* Appends `batch` to `out`, as several serialized batches if it is large, or none if it is empty. */
void batch_pack(const sumac_column_batch *batch, sumac_buffer *out);

/* Reads the header at the start of `bytes`. Returns false if it is truncated or invalid. */
[[nodiscard]] bool batch_read_header(sumac_text bytes, sumac_batch_header *header);
/*
 * Removes the first serialized batch from `*bytes` and stores it in `*packed`. Returns false if `*bytes` does
 * not start with a whole batch of `column_count` columns.
 */
[[nodiscard]] bool batch_pop_packed(sumac_text *bytes, size_t column_count, sumac_text *packed,
                                    size_t *row_count);
/*
 * Decodes one column of a padded batch from batch_pop_packed. Text points into `packed`. Returns false if the
 * column is corrupt.
 */
[[nodiscard]] bool batch_unpack_column(sumac_text packed, size_t column_index, sumac_type type,
                                       sumac_vector *values, sumac_arena *arena);

/* Returns the total length of the cells in a text column of such a batch. */
size_t batch_count_text_bytes(sumac_text packed, size_t column_index);
/*
 * Appends such a batch to `out`, with each column replaced by its vector in `replacements`. A column whose
 * vector has no `words` is copied. Returns false if the batch is corrupt.
 */
[[nodiscard]] bool batch_replace_columns(sumac_text packed, const sumac_vector *replacements,
                                         sumac_buffer *out);

/* Returns `values` without its first `row_count` rows. */
static inline sumac_vector vector_skip_rows(sumac_vector values, size_t row_count)
{
    values.cells = values.cells ? values.cells + row_count : nullptr;
    values.words = values.words ? values.words + row_count : nullptr;
    return values;
}

/* Returns the values at `rows`, which may repeat. Returns `values` itself if `rows` is nullptr. */
sumac_vector vector_gather_rows(sumac_vector values, const uint16_t *rows, size_t row_count,
                                sumac_arena *arena);
sumac_vector vector_make_nulls(sumac_type type, size_t row_count, sumac_arena *arena);
/* Returns `values` as TYPE_CELL, with each value in its output format. */
sumac_vector vector_to_cells(sumac_vector values, size_t row_count, const sumac_zone *zone,
                             sumac_arena *arena);
