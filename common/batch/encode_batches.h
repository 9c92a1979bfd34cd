/*
 * ENCODING_BATCHES, for encode.c. A row that is to be reordered is encoded separately, as its packed values,
 * and is converted to a batch once its order is final.
 */
#pragma once

#include "common/batch/encode.h"

/* These implement encoder_append, encoder_finish_rows and encoder_slice_rows. They reset `scratch`. */
void batches_append(const sumac_result_schema *schema, const sumac_vector *columns,
                    const uint64_t *rollup_masks, size_t row_count, sumac_buffer *out, size_t *row_ends,
                    sumac_arena *scratch);
void batches_from_rows(const sumac_result_schema *schema, sumac_text rows, sumac_buffer *out,
                       sumac_arena *scratch);
void batches_slice(const sumac_result_schema *schema, sumac_text batches, uint64_t first_row,
                   uint64_t end_row, sumac_buffer *out, sumac_arena *scratch);
