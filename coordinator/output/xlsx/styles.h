/* The cell styles of a workbook. A style is a number format with a regular or a bold font. */
#pragma once

#include "common/base/buffer.h"

constexpr unsigned XLSX_MAX_DECIMALS = 30;

typedef enum : uint8_t {
    XLSX_GENERAL,
    XLSX_TEXT,
    XLSX_RIGHT_ALIGNED_TEXT,
    XLSX_DATE,
    XLSX_TIME,
    XLSX_TIME_MS,
    XLSX_FIXED,                                        /* plus the number of decimals */
    XLSX_GROUPED = XLSX_FIXED + XLSX_MAX_DECIMALS + 1, /* likewise, with thousands separators */
    XLSX_FORMAT_COUNT = XLSX_GROUPED + XLSX_MAX_DECIMALS + 1,
} sumac_xlsx_format;

/* The styles that cells use, in order of first use. A zeroed table has only style 0: regular and General. */
typedef struct {
    uint8_t indexes[2 * XLSX_FORMAT_COUNT]; /* by style key: 2 * format + is_bold */
    uint8_t keys[2 * XLSX_FORMAT_COUNT];    /* by style index */
    uint8_t max_index;
} sumac_xlsx_styles;

static inline unsigned xlsx_intern_style(sumac_xlsx_styles *styles, sumac_xlsx_format format, bool is_bold)
{
    uint8_t key = (uint8_t)(2 * format + is_bold);
    if (key && !styles->indexes[key]) {
        styles->indexes[key] = ++styles->max_index;
        styles->keys[styles->max_index] = key;
    }
    return styles->indexes[key];
}

/* Appends the content of the styleSheet element. */
void xlsx_append_styles(const sumac_xlsx_styles *styles, sumac_buffer *out);
