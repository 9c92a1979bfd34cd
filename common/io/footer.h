/*
 * The footer of a text input: the lines of --skip-footer, or else a CSV file's row of totals and a database
 * client's row count. A reader withholds the lines that could be one until it knows whether the input ends.
 */
#pragma once

#include "common/io/source.h"
#include "common/plan/input.h"

/* Returns the length of the complete `lines` without those that would be a footer if the input ended there.
 */
size_t footer_find_start(const sumac_input_schema *schema, const sumac_input_options *options,
                         sumac_text lines);

/* Verifies a row of totals by reading the input again. It works in steps, so the caller can report progress.
 */
typedef struct sumac_footer_check sumac_footer_check;

typedef struct {
    sumac_source *source; /* the raw input, or the decoded start of a pipe */
    bool is_decoded, is_complete;
} sumac_footer_source;

typedef struct {
    bool is_done;
    size_t data_len;     /* the length of the candidate's prefix that is data */
    uint64_t line_count; /* the non-empty lines that are skipped */
} sumac_footer;

/* `candidate` holds the padded lines that footer_find_start excluded at the input's end. Borrows everything.
 */
sumac_footer_check *footer_check_new(const sumac_input_schema *schema, const sumac_input_options *options,
                                     sumac_text candidate, sumac_footer_source source);
/* Frees *check and sets it to NULL. Does nothing if it is already NULL. */
void footer_check_destroy(sumac_footer_check **check);
/* Call it until `footer->is_done`. Error messages do not include the input's name. */
[[nodiscard]] bool footer_check_advance(sumac_footer_check *check, sumac_footer *footer, sumac_error *err);
