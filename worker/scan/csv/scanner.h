/*
 * The CSV and TSV scanner. A SIMD kernel scans runs of regular records, which have standard quoting and the
 * expected field count. Every other record goes to the scalar parser in common/io/csv.h, which alone decides
 * whether a record is malformed.
 */
#pragma once

#include "common/io/csv.h"
#include "worker/scan/format.h"
#include "worker/scan/simd/dispatch.h"

typedef struct sumac_csv_scanner sumac_csv_scanner;

/* Appends the regular records at the start of `bytes` until `batch` is full. Returns the bytes consumed. */
typedef size_t csv_kernel_fn(sumac_csv_scanner *scanner, sumac_text bytes, sumac_batch *batch);
SIMD_DECLARE(csv_kernel_fn, csv_scan_regular);

/* Maps an input column to its index in the projection. */
typedef struct {
    size_t column_index, projection_index;
} sumac_csv_projection;

struct sumac_csv_scanner {
    sumac_csv_dialect dialect;
    size_t column_count;
    bool is_ragged, has_trailing_delimiter;
    sumac_text header;                   /* the raw header line, padded; empty if there is none */
    bool is_skip_prefix[256];            /* first bytes of empty rows and of line prefixes */
    uint64_t header_prefix, header_mask; /* the first 8 bytes of `header` */
    sumac_csv_projection *projections;
    size_t projection_count;

    sumac_text *fields; /* scratch space for one record */

    csv_kernel_fn *scan_regular;
    uint64_t *masks; /* kernel scratch space, sized for `max_run_bytes` */
    uint16_t *field_starts;
    char *utf8_scratch;
    size_t run_bytes; /* size of the next run; reduced after an irregular record to limit wasted indexing */
    size_t max_run_bytes;
    size_t run_count;
    unsigned quoted_runs_remaining; /* upcoming runs that are predicted to contain quotes */
    bool has_returns;
    bool stopped_at_irregular; /* the last run ended at a record that needs the scalar parser */
};

/* Returns true if `record`, which excludes its line end, equals the header. */
bool csv_is_repeated_header(const sumac_csv_scanner *scanner, sumac_text record);

/* Callbacks of csv_format; see format.h. The schema's `format_state` is the raw header line. */
[[nodiscard]] bool csv_infer_schema(sumac_sample *sample, const sumac_input_options *options,
                                    sumac_input_schema *schema, sumac_arena *arena, sumac_error *err);
const char *csv_guess_record_start(void *state, const char *lookbehind, const sumac_window *window);
