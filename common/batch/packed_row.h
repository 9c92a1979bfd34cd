/* The packed row format: each cell is a kind byte followed by a length-prefixed text. */
#pragma once

#include "common/base/packing.h"

typedef enum : uint8_t {
    DISPLAY_NULL,
    DISPLAY_ALL, /* a rolled-up key */
    DISPLAY_TEXT,
    DISPLAY_NUMBER, /* the text matches the JSON number grammar */
    DISPLAY_BOOL,
    DISPLAY_DATE,
    DISPLAY_TIME,
    DISPLAY_KIND_COUNT,
} sumac_display_kind;

/* A cell formatted for output, before escaping. */
typedef struct {
    sumac_display_kind kind;
    sumac_text text;
} sumac_display_cell;

static inline sumac_display_cell unpack_display_cell(sumac_cursor *in)
{
    uint64_t kind = unpack_varint(in);
    sumac_text text = unpack_bytes(in, unpack_varint(in));
    return (sumac_display_cell){kind < DISPLAY_KIND_COUNT ? (sumac_display_kind)kind : DISPLAY_TEXT, text};
}

/* Advances `in` past one row. Returns false if the row is truncated. */
static inline bool packed_row_skip(sumac_cursor *in, size_t field_count)
{
    for (size_t i = 0; i < field_count; i++)
        unpack_display_cell(in);
    return !in->has_error;
}
