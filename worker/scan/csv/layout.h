/* Detects the delimiter and the header record of a CSV input. */
#pragma once

#include "common/io/csv.h"
#include "worker/scan/format.h"

typedef struct {
    sumac_csv_dialect dialect;
    const char *start; /* start of the header, else of the first record; NULL if all rows are empty */
    sumac_csv_record first_record; /* the record at `start` */
    const char *units_end;         /* the end of a row of units below the header, or NULL */
    size_t title_count;            /* non-empty lines before the header */
    size_t max_field_count;        /* maximum over the sampled records */
    size_t column_count;           /* from --names or the first record */
    bool has_trailing_delimiter;
    bool is_header_ambiguous;
    bool has_column_names; /* set only if the sample `may_be_lines` */
    bool needs_more_input; /* the sample ends inside its first record */
} sumac_csv_layout;

/*
 * Detects the layout of `sample`, and its delimiter if `delimiter` is 0. Sets `header_error` if the header is
 * ambiguous.
 */
sumac_csv_layout csv_detect_layout(const sumac_sample *sample, char delimiter, char line_end,
                                   const sumac_input_options *options, sumac_error *header_error);
