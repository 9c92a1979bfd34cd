/*
 * Streams a worksheet as CSV, with a line for each row of the sheet. Header, title and footer rows are then
 * found by the rules of CSV.
 */
#pragma once

#include "common/io/decoder.h"
#include "common/io/source.h"

typedef struct sumac_xlsx_reader sumac_xlsx_reader;

/* Borrows `source`. Opens the worksheet `sheet_name`, or the first visible one if that is NULL. */
[[nodiscard]] sumac_xlsx_reader *xlsx_reader_open(sumac_source *source, const char *sheet_name,
                                                  sumac_error *err);
/* Frees `*reader` and sets it to NULL. Does nothing if it is already NULL. */
void xlsx_reader_close(sumac_xlsx_reader **reader);

/* Writes the next bytes to `out`. Writes nothing only at the end of the sheet. */
[[nodiscard]] bool xlsx_reader_read(sumac_xlsx_reader *reader, sumac_output_window *out, sumac_error *err);
/* Returns a note that names the worksheets that were not chosen, or the empty text. */
sumac_text xlsx_reader_get_note(const sumac_xlsx_reader *reader);

/* The kinds of value that a worksheet stores. */
typedef enum : uint8_t {
    XLSX_STRING,
    XLSX_NUMBER,
    XLSX_DATE,
    XLSX_TIMESTAMP,
    XLSX_TIME,
    XLSX_BOOLEAN,
    XLSX_ERROR,
    XLSX_KIND_COUNT
} sumac_xlsx_kind;

/*
 * Returns a mask with bit `1 << kind` set for each kind of value that the first rows have in CSV column
 * `column_index`, after line `header_line`.
 */
unsigned xlsx_reader_get_kinds(const sumac_xlsx_reader *reader, size_t column_index, uint64_t header_line);
