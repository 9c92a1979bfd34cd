/*
 * --parse: reads the text of a column in a line format of its own. The cells of a batch are copied into one
 * buffer of lines, which that format's scanner reads at its usual speed.
 */
#pragma once

#include "common/io/source.h"
#include "worker/scan/format.h"

typedef struct sumac_embedded_scanner sumac_embedded_scanner;

typedef struct {
    sumac_text records;   /* of a line format */
    sumac_source *source; /* set for any other format, whose first rows are scanned */
} sumac_record_sample;

/* Appends the fields of each column that --parse or the format names to `schema`. */
[[nodiscard]] bool embedded_infer_columns(sumac_record_sample sample, const sumac_input_options *options,
                                          sumac_input_schema *schema, sumac_arena *arena, sumac_error *err);

/*
 * Creates the scanner of the parsed columns, and adapts `schema` and `binding` for the input's own scanner.
 * It appends at most one projected name for each parsed column, so `binding->is_seen` needs that capacity.
 */
[[nodiscard]] sumac_embedded_scanner *embedded_scanner_new(sumac_input_schema *schema, sumac_binding *binding,
                                                           size_t batch_capacity, sumac_error *err);
/* Frees the resources outside the binding's arena, and sets `*scanner` to NULL. Does nothing if it is NULL.
 */
void embedded_scanner_destroy(sumac_embedded_scanner **scanner);
/* Fills the projected fields in the rows of `batch`. The cells are valid until the next call. */
void embedded_scan_batch(sumac_embedded_scanner *scanner, const sumac_batch *batch);

/* Returns the lines of the last batch that were parsed for `schema->parsed[parsed_index]`. */
sumac_text embedded_get_lines(const sumac_embedded_scanner *scanner, size_t parsed_index);

/* Appends `cell` to `lines` as one line. Returns false, and appends nothing, if it cannot be in `format`. */
bool embedded_append_line(sumac_buffer *lines, sumac_text cell, sumac_format format);
