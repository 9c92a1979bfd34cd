/* The parts of a workbook that give its cells their meaning: the sheet list, the styles and the shared
 * strings. */
#pragma once

#include "common/base/buffer.h"
#include "common/io/xlsx/package.h"

/* What a number format shows a number as. */
typedef enum : uint8_t {
    SHOWN_AS_NUMBER,
    SHOWN_AS_DATE,
    SHOWN_AS_TIMESTAMP,
    SHOWN_AS_TIME,
    SHOWN_AS_ELAPSED_TIME
} sumac_format_kind;

/* A zeroed value is empty. */
typedef struct {
    const char *sheet_path;
    sumac_text note; /* names the other worksheets */
    bool has_1904_epoch;
    sumac_buffer style_kinds; /* a sumac_format_kind for each cell style */
    sumac_buffer strings;     /* the shared strings, concatenated */
    uint32_t *string_ends;
    size_t string_count, string_capacity;
    sumac_arena arena;
} sumac_workbook;

[[nodiscard]] bool workbook_load(sumac_package *package, const char *sheet_name, sumac_workbook *workbook,
                                 sumac_error *err);
void workbook_free(sumac_workbook *workbook);

/* Classifies a built-in format by `id`, or a custom one by its `code`. */
sumac_format_kind classify_number_format(uint64_t id, const char *code);
/* Appends a cell's number, whose stored text is the NUL-terminated `text`, in the form of `kind`. */
void format_cell_number(sumac_text text, sumac_format_kind kind, bool has_1904_epoch, sumac_buffer *out);
/* Replaces each _xHHHH_ escape in `text`, from `start` on, with its character. */
void unescape_cell_text(sumac_buffer *text, size_t start);
