/* Chooses how the views display each column of a result, from a scan of all its cells. */
#pragma once

#include "coordinator/output/format.h"

typedef struct {
    size_t text_width;    /* maximum display width of the non-numeric cells */
    size_t integer_width; /* maximum length of a number before its decimal point, with its sign */
    size_t decimals;      /* of every number if `is_inexact`; otherwise the maximum as written */
    bool has_numbers, has_text, has_subtotals;
    bool is_inexact;
    bool is_grouped; /* has thousands separators in the views that use them; never an identifier or a year */
} sumac_column_format;

/* Returns one format per visible field, which the caller frees, or NULL on error. */
[[nodiscard]] sumac_column_format *column_formats_compute(const sumac_result *result, sumac_error *err);

/* Returns the text of `cell`, rounded in `scratch` if it is a number of an inexact column. */
sumac_text column_format_round(const sumac_column_format *format, sumac_display_cell cell,
                               sumac_buffer *scratch);

/* Returns the double nearest to `cell`, or NaN if it is not a number. Overwrites `scratch`. */
double display_cell_to_double(sumac_display_cell cell, sumac_buffer *scratch);

/* Returns the number of digits after the decimal point of `number`, or 0 if it has an exponent. */
size_t count_decimals(sumac_text number);
bool has_exponent(sumac_text number);
