/* The scan loop of the line formats whose records may continue on further lines, as with --record-start. */
#pragma once

#include "common/io/multiline.h"
#include "worker/scan/lines/line.h"

/* The first member of such a format's scanner. Its parser receives a whole record. */
typedef struct {
    sumac_line_scanner line;
    sumac_record_matcher *matcher; /* NULL if every line is a record */
} sumac_multiline_scanner;

[[nodiscard]] bool multiline_scanner_init(sumac_multiline_scanner *scanner, sumac_line_parser_fn *parse,
                                          const sumac_input_schema *schema, const sumac_binding *binding,
                                          sumac_error *err);
void multiline_destroy_scanner(void *scanner);
bool multiline_scan_window(void *state, sumac_window *window, sumac_batch *batch);
const char *multiline_guess_record_start(void *scanner, const char *lookbehind, const sumac_window *window);
const char *multiline_find_record_end(void *scanner, const sumac_window *window);

#define MULTILINE_CALLBACKS                                                                                  \
    .scan = multiline_scan_window, .guess_record_start = multiline_guess_record_start,                       \
    .find_record_end = multiline_find_record_end
