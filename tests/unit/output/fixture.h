/* Builds small results from text: ; ends a row and | ends a cell. The cell ~ is NULL, and * is rolled up. */
#pragma once

#include "coordinator/output/writer.h"

/*
 * Returns a schema that is valid until the test ends. Names that start with # are numeric measures; the
 * others are keys.
 */
sumac_result_schema make_schema(const char *names, sumac_result_layout layout);
/* Returns `rows` in `encoding` as a NUL-terminated string. */
const char *encode_to_string(const sumac_result_schema *schema, sumac_encoding encoding, const char *rows);
/* Writes `rows` `repeat_count` times in `format`. Returns the output, or NULL with `err` set. */
const char *render_rows(const sumac_result_schema *schema, const char *format, const char *rows,
                        size_t repeat_count, sumac_error *err);

/* Creates an empty temporary directory and makes it the working directory. */
void enter_temp_directory(void);
void remove_temp_directory(void);
sumac_text read_file(const char *path);
