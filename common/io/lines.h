/* Helpers for lines terminated by the byte `line_end`: LF, or CR in files from old spreadsheet programs. */
#pragma once

#include "common/base/text.h"

#define BYTE_ORDER_MARK TEXT("\xef\xbb\xbf")

/*
 * Returns the prefix of `bytes` up to and including the last `line_end`, or an empty string if there is none.
 */
static inline sumac_text lines_get_complete_prefix(sumac_text bytes, char line_end)
{
    const char *last = bytes.len ? memrchr(bytes.data, line_end, bytes.len) : nullptr;
    return last ? text_from_range(bytes.data, last + 1) : (sumac_text){bytes.data, 0};
}

/* Returns the position just past the first `line_end` at or after `cursor`. One must exist. */
static inline const char *line_find_next(const char *cursor, char line_end)
{
    return (const char *)rawmemchr(cursor, line_end) + 1;
}

/* Returns the text in [start, next) without its line end and any preceding CRs. */
static inline sumac_text line_from_range(const char *start, const char *next)
{
    const char *end = next - 1;
    while (end > start && end[-1] == '\r')
        end--;
    return text_from_range(start, end);
}

static inline sumac_text line_strip_bom(sumac_text line)
{
    size_t bom_len = text_starts_with(line, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.len : 0;
    return text_skip(line, bom_len);
}

/*
 * Returns `text` without its leading NULs and byte-order marks. logrotate's copytruncate leaves the former at
 * the start of a line, and concatenated files the latter.
 */
static inline sumac_text line_strip_prefix(sumac_text text)
{
    while (UNLIKELY(text.len && (text.data[0] == '\0' || text_starts_with(text, BYTE_ORDER_MARK))))
        text_advance(&text, text.data[0] ? BYTE_ORDER_MARK.len : 1);
    return text;
}

static inline size_t text_count_leading_nuls(sumac_text text)
{
    size_t count = 0;
    while (count < text.len && text.data[count] == '\0')
        count++;
    return count;
}

/* Returns false if line_strip_prefix leaves a line that starts with `first_byte` unchanged. */
static inline bool line_may_have_prefix(char first_byte)
{
    return first_byte == '\0' || first_byte == BYTE_ORDER_MARK.data[0];
}

static inline uint64_t count_line_ends(const char *cursor, const char *end, char line_end)
{
    uint64_t count = 0;
    for (; (cursor = memchr(cursor, line_end, (size_t)(end - cursor))); cursor++)
        count++;
    return count;
}
