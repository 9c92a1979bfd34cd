/* --parse for a format that is not made of lines, and the samples of such a format. */
#pragma once

#include "worker/scan/scan.h"

/* Returns a scan that wraps that of each slice's format, and fills the fields of the schema's parsed columns.
 */
sumac_scan *parsed_scan_new(const sumac_scan_request *request);

/* Reads the first batch of the column `name` of `source` as cells, which it copies into `arena`. */
[[nodiscard]] bool scan_sample_column(sumac_source *source, const sumac_input_schema *schema,
                                      const sumac_input_options *options, sumac_text name, sumac_text **cells,
                                      size_t *count, sumac_arena *arena, sumac_error *err);
