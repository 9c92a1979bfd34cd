/* Decides whether the last row of a table is a row of totals. Works on cells, for CSV and for spreadsheets.
 */
#pragma once

#include "common/plan/input.h"

/* Returns the label of a row of totals, such as "total", or NULL if `cells` have none. */
const char *total_row_find_label(const sumac_text *cells, size_t count);

typedef struct sumac_total_row sumac_total_row;

/* Starts checking the last row, `cells`, which has a label. Borrows `schema`, for its number styles. */
sumac_total_row *total_row_new(const sumac_text *cells, size_t count, const sumac_input_schema *schema);
/* Frees *total and sets it to NULL. Does nothing if it is already NULL. */
void total_row_destroy(sumac_total_row **total);

/* Call it for every row of the table in order, including the last. */
void total_row_add_row(sumac_total_row *total, const sumac_text *cells, size_t count, bool is_in_sample);
/* Returns true if an earlier row of the sample has the same label, so that the last row is data. */
bool total_row_is_data(const sumac_total_row *total);
/* Returns true if a nonzero figure of the last row is the sum of the other rows. */
bool total_row_is_sum(const sumac_total_row *total);
/*
 * Reports that the last row is labelled as a total, but `cause`. Skipping `line_count` lines would remove it.
 * Returns false.
 */
bool total_row_fail(const sumac_total_row *total, const char *cause, uint64_t line_count, sumac_error *err);
