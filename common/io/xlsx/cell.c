/* The text of a cell's value. A date or time is stored as a number of days, and only its format tells so. */
#include "common/io/xlsx/workbook.h"

#include "common/value/number.h"
#include "common/value/time.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

constexpr int64_t DAY_MILLISECONDS = 86400000;
/* The serial numbers of 1970-01-01 and 10000-01-01. */
constexpr int64_t UNIX_EPOCH_SERIAL_1900 = 25569;
constexpr int64_t UNIX_EPOCH_SERIAL_1904 = 24107;
constexpr double END_SERIAL = 2958466;
/* The 1900 system counts a February 29, 1900, so earlier serial numbers are a day behind. */
constexpr double FIRST_SERIAL_OF_MARCH_1900 = 61;

static sumac_format_kind classify_builtin_format(uint64_t id)
{
    if (id == 22)
        return SHOWN_AS_TIMESTAMP;
    if (id == 46)
        return SHOWN_AS_ELAPSED_TIME;
    if ((id >= 18 && id <= 21) || id == 32 || id == 33 || id == 45 || id == 47)
        return SHOWN_AS_TIME;
    bool is_date = (id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58);
    return is_date ? SHOWN_AS_DATE : SHOWN_AS_NUMBER;
}

sumac_format_kind classify_number_format(uint64_t id, const char *code)
{
    if (!code)
        return classify_builtin_format(id);
    bool has_date = false, has_time = false, has_month_or_minute = false;
    for (const char *next = code; *next && *next != ';'; next += *next != '\0') {
        int letter = tolower((uint8_t)*next);
        if (letter == '[' && next[1 + strspn(next + 1, "hHmMsS")] == ']' && next[1] != ']')
            return SHOWN_AS_ELAPSED_TIME;
        if (letter == '"' || letter == '[')
            next = strchrnul(next + 1, letter == '"' ? '"' : ']');
        else if (letter == '\\' || letter == '_' || letter == '*') /* the next character is literal */
            next++;
        has_date |= letter == 'y' || letter == 'd';
        has_time |= letter == 'h' || letter == 's';
        has_month_or_minute |= letter == 'm';
    }
    if (has_time)
        return has_date ? SHOWN_AS_TIMESTAMP : SHOWN_AS_TIME;
    return has_date || has_month_or_minute ? SHOWN_AS_DATE : SHOWN_AS_NUMBER;
}

static void format_clock_time(int64_t milliseconds, sumac_buffer *out)
{
    int seconds = (int)(milliseconds / 1000 % 3600), fraction = (int)(milliseconds % 1000);
    buffer_printf(out, "%02d:%02d:%02d", (int)(milliseconds / 3600000), seconds / 60, seconds % 60);
    if (fraction)
        buffer_printf(out, ".%03d", fraction);
    while (fraction && out->data[out->len - 1] == '0')
        out->len--;
}

static void format_serial(double serial, sumac_format_kind kind, bool has_1904_epoch, sumac_buffer *out)
{
    int64_t milliseconds = llround(serial * (double)DAY_MILLISECONDS), days = milliseconds / DAY_MILLISECONDS;
    if (kind == SHOWN_AS_ELAPSED_TIME || (kind == SHOWN_AS_TIME && days == 0)) {
        format_clock_time(milliseconds, out);
        return;
    }
    days -= has_1904_epoch ? UNIX_EPOCH_SERIAL_1904
                           : UNIX_EPOCH_SERIAL_1900 - (serial < FIRST_SERIAL_OF_MARCH_1900);
    time_format_date(days * TIME_DAY, &(sumac_zone){}, out);
    if (kind != SHOWN_AS_DATE || milliseconds % DAY_MILLISECONDS) {
        buffer_append_byte(out, ' ');
        format_clock_time(milliseconds % DAY_MILLISECONDS, out);
    }
}

/* Returns true for a plain decimal of at most 15 digits with no redundant zero, which is already shortest. */
static bool is_shortest_decimal(sumac_text text)
{
    const char *digits = text.data + (*text.data == '-'), *point = digits + strspn(digits, "0123456789");
    const char *end = *point == '.' ? point + 1 + strspn(point + 1, "0123456789") : point;
    return text.len <= 15 && *end == '\0' && point > digits && (*digits != '0' || point == digits + 1) &&
           (end == point || (end[-1] != '0' && end[-1] != '.'));
}

void format_cell_number(sumac_text text, sumac_format_kind kind, bool has_1904_epoch, sumac_buffer *out)
{
    bool is_verbatim = kind == SHOWN_AS_NUMBER && is_shortest_decimal(text);
    char *end;
    double value = is_verbatim ? 0 : strtod(text.data, &end);
    if (is_verbatim || *end != '\0' || !isfinite(value)) {
        buffer_append_text(out, text);
    } else if (kind != SHOWN_AS_NUMBER && value >= 0 && value < END_SERIAL) {
        format_serial(value, kind, has_1904_epoch, out);
    } else {
        sumac_arena scratch = {};
        number_format(number_from_double(value, &scratch), out);
        arena_free(&scratch);
    }
}

/* Returns the code point of the escape at the start of `text`, or -1. */
static int32_t parse_escape(sumac_text text)
{
    if (!text_starts_with(text, TEXT("_x")) || text.len < strlen("_xHHHH_") || text.data[6] != '_' ||
        strspn(text.data + 2, "0123456789abcdefABCDEF") != 4)
        return -1;
    int32_t code_point = (int32_t)strtol(text.data + 2, nullptr, 16);
    return utf8proc_codepoint_valid(code_point) ? code_point : -1;
}

void unescape_cell_text(sumac_buffer *text, size_t start)
{
    char *dest = text->len > start ? memchr(text->data + start, '_', text->len - start) : nullptr;
    if (!dest)
        return;
    for (sumac_text rest = text_from_range(dest, text->data + text->len); rest.len;) {
        int32_t code_point = parse_escape(rest);
        if (code_point < 0)
            *dest++ = *rest.data;
        else
            dest += utf8proc_encode_char(code_point, (uint8_t *)dest);
        text_advance(&rest, code_point < 0 ? 1 : strlen("_xHHHH_"));
    }
    buffer_set_end(text, dest);
}
