/* Encodes display cells as SpreadsheetML. Data is never written as a formula. */
#pragma once

#include "common/base/hash_map.h"
#include "coordinator/output/column_format.h"
#include "coordinator/output/xlsx/styles.h"

typedef struct {
    const sumac_result *result;
    const sumac_column_format *formats;
    sumac_buffer *out;
    sumac_xlsx_styles styles;

    bool shares_strings; /* otherwise each string is inline, and memory does not grow with the sheet */
    sumac_hash_map string_indexes;
    sumac_buffer shared_strings; /* the si elements */
    sumac_arena arena;

    size_t row_number, column_index; /* of the current cell; `row_number` starts at 1 */
    bool is_bold;
    sumac_buffer text, scratch;
} sumac_xlsx_encoder;

/* Appends a cell reference such as B7. `column_index` is below 16,384. */
void xlsx_append_cell_name(sumac_buffer *out, size_t column_index, size_t row_number);
/* Appends the next row element. Fails with SUMAC_ELIMIT if a cell is too long for Excel. */
[[nodiscard]] bool xlsx_encode_row(sumac_xlsx_encoder *encoder, const sumac_display_cell *cells,
                                   size_t outline_level, bool is_bold, sumac_error *err);
void xlsx_encoder_free(sumac_xlsx_encoder *encoder);
