/* Test harness that scans in-memory lines with one format and formats the rows as text. */
#pragma once

#include "common/base/buffer.h"
#include "worker/scan/format.h"

#include <criterion/criterion.h>

typedef struct {
    sumac_input_options options;
    const char *projection; /* comma-separated names; NULL projects all schema columns */
    const char *sample;     /* input for schema inference; NULL uses the scanned lines */
    size_t capacity;        /* rows per batch; 0 selects a small default */
    bool skips_kernel;      /* parse every line with the scalar parser */
} test_scan;

/*
 * Scans `lines` and returns one line per row, with cells separated by | and NULL as ~. A malformed record
 * yields "!" and its message; a schema inference error yields "?" and its message. The caller frees the
 * result.
 */
char *scan_lines(test_scan scan, sumac_text lines);
void expect_rows(test_scan scan, const char *lines, const char *expected_rows);
void expect_columns(test_scan scan, const char *lines, const char *expected_names);
sumac_format detect_format(const char *lines);

/* Appends `line` and a line end, with random mutations that draw their bytes from `alphabet`. */
void append_mutated(sumac_buffer *out, sumac_text line, const char *alphabet, uint64_t *seed);
/* Checks that each SIMD level yields the scalar parser's rows and errors. Returns the valid row count. */
size_t expect_kernel_matches_parser(test_scan scan, sumac_text lines);
