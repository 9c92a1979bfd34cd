#include "coordinator/sql/parser/location.h"

#include "common/base/utf8.h"

#include <stdarg.h>
#include <stdio.h>

/* The number of bytes of a long line that an excerpt shows on each side of the location. */
constexpr int CONTEXT_BYTES_BEFORE = 60;
constexpr int CONTEXT_BYTES_AFTER = 60;

/* Returns the first UTF-8 character boundary at or after `cursor`, skipping at most 3 continuation bytes. */
static const char *find_character_start(const char *cursor, const char *end)
{
    for (int skipped = 0; skipped < 3 && cursor < end && utf8_is_continuation(*cursor); skipped++)
        cursor++;
    return cursor;
}

/*
 * Copies `text` to `dest`, replacing control characters and invalid bytes with spaces to keep the caret
 * aligned. Returns the display width.
 */
static int copy_printable(sumac_text text, char *dest)
{
    int width = 0;
    for (size_t len; text.len; text_advance(&text, len)) {
        int32_t code_point = utf8_decode(text, &len);
        bool is_printable = code_point >= ' ' && code_point != 0x7f;
        dest = mempcpy(dest, is_printable ? text.data : " ", is_printable ? len : 1);
        width += is_printable ? utf8proc_charwidth(code_point) : 1;
    }
    *dest = '\0';
    return width;
}

void attach_error_location(sumac_error *err, sumac_sql_location location)
{
    if (!location.source)
        return;
    const char *position = location.text.data;
    const char *line = position;
    while (line > location.source && line[-1] != '\n')
        line--;
    const char *line_end = position + strcspn(position, "\r\n");
    const char *start = position - line > CONTEXT_BYTES_BEFORE
                            ? find_character_start(position - CONTEXT_BYTES_BEFORE, position)
                            : line;
    const char *end = line_end - position > CONTEXT_BYTES_AFTER
                          ? find_character_start(position + CONTEXT_BYTES_AFTER, line_end)
                          : line_end;

    char before[CONTEXT_BYTES_BEFORE + 1];
    char after[CONTEXT_BYTES_AFTER + 4];
    const char *ellipsis = start > line ? "..." : "";
    int column = (int)strlen(ellipsis) + copy_printable(text_from_range(start, position), before);
    copy_printable(text_from_range(position, end), after);
    snprintf(err->excerpt, sizeof err->excerpt, "%s%s%s%s\n%*s^", ellipsis, before, after,
             end < line_end ? "..." : "", column, "");
}

[[nodiscard]] static bool record_first_error(sumac_error *err, sumac_error_code code,
                                             sumac_sql_location location, const char *hint,
                                             const char *format, va_list args)
{
    if (has_sql_error(err))
        return false;
    char message[sizeof err->message];
    vsnprintf(message, sizeof message, format, args);
    sumac_fail(err, code, hint, "%s", message);
    attach_error_location(err, location);
    return true;
}

bool report_usage_error(sumac_error *err, sumac_sql_location location, const char *hint, const char *format,
                        ...)
{
    va_list args;
    va_start(args, format);
    bool is_first = record_first_error(err, SUMAC_EUSAGE, location, hint, format, args);
    va_end(args);
    return is_first;
}

bool report_limit_error(sumac_error *err, sumac_sql_location location, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool is_first = record_first_error(err, SUMAC_ELIMIT, location, nullptr, format, args);
    va_end(args);
    return is_first;
}
