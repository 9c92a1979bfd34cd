/*
 * Selects rows by their dictionary codes, before any value is materialized. Each leading conjunct of the
 * predicate that reads one column is evaluated once for each entry of that column's dictionary.
 */
#pragma once

#include "common/plan/plan.h"
#include "worker/scan/parquet/column.h"

typedef struct sumac_dictionary_filter sumac_dictionary_filter;

/* Borrows `plan`, which has a WHERE. */
sumac_dictionary_filter *dictionary_filter_new(const sumac_plan *plan);
/* Frees `*filter` and sets it to NULL. Does nothing if it is already NULL. */
void dictionary_filter_destroy(sumac_dictionary_filter **filter);

/*
 * Looks ahead in `readers`, which has one for each plan column that is a leaf. If few rows can satisfy it,
 * reduces `*row_count` to the rows that were examined, and sets `*selected` to at most BATCH_ROWS of them. It
 * is valid until the next call. Otherwise changes neither.
 */
[[nodiscard]] bool dictionary_filter_select_rows(sumac_dictionary_filter *self,
                                                 sumac_column_reader *const *readers, size_t *row_count,
                                                 sumac_selection *selected, sumac_error *err);

/* For `group_count` groups of 8 `codes` below 256, writes a byte that has each code's bit of `code_bits`. */
void match_small_codes_avx2(const uint32_t *codes, size_t group_count, const uint32_t code_bits[8],
                            uint8_t *matches);
