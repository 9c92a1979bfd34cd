/* Accumulates what the sampled cells of one column show about its type. */
#pragma once

#include "common/plan/input.h"

/* Zero-initialized, except that a column declared as a time sets `hints.is_declared` and `hints.date_format`.
 */
typedef struct {
    sumac_type_hints hints;          /* incomplete until column_counts_get_hints */
    size_t text_count, value_count;  /* cells that are text, and cells of any other type */
    size_t point_count, comma_count; /* numbers that unambiguously use each decimal separator */
    bool has_comma;                  /* some number contains a comma */
    bool implies_point;              /* some amount has a leading $ or £ */
    bool has_integer;                /* some number has no separator */
    bool has_codes;                  /* some number has leading zeros, or is a JSON string */
    bool has_ordinals;               /* some cell is an address or a time of day */
    bool has_arrays;                 /* some cell starts like a JSON array */
    sumac_unit ambiguous_unit;       /* the possible unit of cells such as 5m */
} sumac_column_counts;

typedef struct {
    const sumac_input_options *options;
    bool infers_styles;
    sumac_text json_records; /* the text of the batch's records if they are JSON, or empty */
    sumac_arena scratch;
} sumac_count_context;

constexpr size_t INFERENCE_BATCH_ROWS = 128;

/* Adds `count` cells, at most INFERENCE_BATCH_ROWS. */
void column_counts_add_cells(sumac_column_counts *column, sumac_count_context *context,
                             const sumac_text *cells, size_t count);
/* Returns the number style that the column's own cells show, or that the options set. */
sumac_number_style column_counts_get_style(const sumac_column_counts *column,
                                           const sumac_count_context *context);
/* Returns the column's hints, without `style_mask`. */
sumac_type_hints column_counts_get_hints(const sumac_column_counts *column);
