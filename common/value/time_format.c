/* Formats times as text. */
#include "common/value/calendar.h"
#include "common/value/digits.h"

#include <stdlib.h>

constexpr size_t MAX_TIME_BYTES = 48; /* bounds a full timestamp, and so any single code */

/* Writes `value`, zero-padded to at least `width` digits. */
static char *put_padded_integer(char *dest, int64_t value, unsigned width)
{
    *dest = '-';
    uint64_t magnitude = (uint64_t)llabs(value);
    unsigned count = digits_count(magnitude);
    return digits_put(dest + (value < 0), magnitude, MAX(count, width));
}

static char *put_two_digits(char *dest, char prefix, int32_t value)
{
    dest[0] = prefix;
    dest[1] = (char)('0' + value / 10);
    dest[2] = (char)('0' + value % 10);
    return dest + 3;
}

static char *put_date(char *dest, const sumac_civil_time *civil)
{
    return put_two_digits(put_two_digits(put_padded_integer(dest, civil->year, 4), '-', civil->month), '-',
                          civil->day);
}

static char *put_offset(char *dest, int32_t offset, bool force_minutes)
{
    int32_t magnitude = abs(offset);
    dest = put_two_digits(dest, offset < 0 ? '-' : '+', magnitude / HOUR_SECONDS);
    if (force_minutes || magnitude % HOUR_SECONDS)
        dest = put_two_digits(dest, ':', magnitude / MINUTE_SECONDS % 60);
    return magnitude % MINUTE_SECONDS ? put_two_digits(dest, ':', magnitude % MINUTE_SECONDS) : dest;
}

void time_format(sumac_time time, const sumac_zone *zone, sumac_buffer *out)
{
    sumac_civil_time civil = time_to_civil(time, zone);
    char *dest = put_date(buffer_reserve(out, MAX_TIME_BYTES), &civil);
    dest = put_two_digits(put_two_digits(put_two_digits(dest, 'T', civil.hour), ':', civil.minute), ':',
                          civil.second);
    if (civil.microsecond) {
        *dest++ = '.';
        for (dest = put_padded_integer(dest, civil.microsecond, 6); dest[-1] == '0';)
            dest--;
    }
    *dest = 'Z';
    buffer_set_end(out, civil.offset ? put_offset(dest, civil.offset, true) : dest + 1);
}

void time_format_date(sumac_time time, const sumac_zone *zone, sumac_buffer *out)
{
    sumac_civil_time civil = time_to_civil(time, zone);
    buffer_set_end(out, put_date(buffer_reserve(out, MAX_TIME_BYTES), &civil));
}

const char *calendar_expand_code(char code)
{
    switch (code) {
    case 'c':
        return "%Y-%m-%d %H:%M:%S";
    case 'F':
    case 'x':
        return "%Y-%m-%d";
    case 'T':
    case 'X':
        return "%H:%M:%S";
    case 'R':
        return "%H:%M";
    case 'D':
        return "%m/%d/%y";
    default:
        return nullptr;
    }
}

/* Returns the zero-based day of the year. */
static int64_t get_day_of_year(const sumac_civil_time *civil)
{
    return calendar_date_to_days(civil->year, civil->month, civil->day) -
           calendar_date_to_days(civil->year, 1, 1);
}

static int32_t get_days_since_monday(const sumac_civil_time *civil)
{
    return (civil->weekday + 6) % 7;
}

/* Returns the Thursday of the week of `civil`, which determines the year of an ISO week. */
static sumac_civil_time find_week_thursday(const sumac_civil_time *civil)
{
    sumac_civil_time thursday = *civil;
    thursday.day += 3 - get_days_since_monday(civil);
    thursday.year += (civil->month == 12 && thursday.day > 31) - (civil->month == 1 && thursday.day < 1);
    if (thursday.year != civil->year) {
        thursday.day += civil->month == 1 ? 31 : -31;
        thursday.month = 13 - civil->month;
    }
    return thursday;
}

typedef struct {
    int64_t value;
    unsigned width; /* 0 if the code is not numeric */
} numeric_field;

static numeric_field get_numeric_field(const sumac_civil_time *civil, char code)
{
    switch (code) {
    case 'Y':
        return (numeric_field){civil->year, 4};
    case 'y':
        return (numeric_field){floor_modulo(civil->year, 100), 2};
    case 'm':
        return (numeric_field){civil->month, 2};
    case 'd':
        return (numeric_field){civil->day, 2};
    case 'e':
        return (numeric_field){civil->day, 1};
    case 'j':
        return (numeric_field){get_day_of_year(civil) + 1, 3};
    case 'u':
        return (numeric_field){get_days_since_monday(civil) + 1, 1};
    case 'w':
        return (numeric_field){civil->weekday, 1};
    case 'U':
        return (numeric_field){(get_day_of_year(civil) + 7 - civil->weekday) / 7, 2};
    case 'W':
        return (numeric_field){(get_day_of_year(civil) + 7 - get_days_since_monday(civil)) / 7, 2};
    case 'V': {
        sumac_civil_time thursday = find_week_thursday(civil);
        return (numeric_field){get_day_of_year(&thursday) / 7 + 1, 2};
    }
    case 'G':
        return (numeric_field){find_week_thursday(civil).year, 4};
    case 'H':
        return (numeric_field){civil->hour, 2};
    case 'I':
        return (numeric_field){(civil->hour + 11) % 12 + 1, 2};
    case 'M':
        return (numeric_field){civil->minute, 2};
    case 'S':
        return (numeric_field){civil->second, 2};
    case 'g':
        return (numeric_field){civil->microsecond / 1000, 3};
    case 'f':
        return (numeric_field){civil->microsecond, 6};
    case 'n':
        return (numeric_field){civil->microsecond * INT64_C(1000), 9};
    case 's':
        return (numeric_field){calendar_to_wall_seconds(civil) - civil->offset, 1};
    default:
        return (numeric_field){};
    }
}

/* Writes the text for the non-numeric `code` and returns its end. Returns NULL for any other code. */
static char *put_text_field(char *dest, const sumac_civil_time *civil, char code)
{
    switch (code) {
    case 'a':
        return mempcpy(dest, calendar_weekday_names[civil->weekday], 3);
    case 'A':
        return stpcpy(dest, calendar_weekday_names[civil->weekday]);
    case 'b':
    case 'h':
        return mempcpy(dest, calendar_month_names[civil->month - 1], 3);
    case 'B':
        return stpcpy(dest, calendar_month_names[civil->month - 1]);
    case 'p':
        return stpcpy(dest, civil->hour < 12 ? "AM" : "PM");
    case 'z':
        return put_offset(dest, civil->offset, false);
    case 'Z':
        return civil->offset ? put_offset(dest, civil->offset, true) : stpcpy(dest, "UTC");
    case '%':
        return stpcpy(dest, "%");
    default:
        return nullptr;
    }
}

static void format_civil(const sumac_civil_time *civil, sumac_text format, sumac_buffer *out)
{
    for (const char *cursor = format.data, *end = cursor + format.len; cursor < end; cursor++) {
        if (*cursor != '%' || cursor + 1 == end) {
            buffer_append_byte(out, *cursor);
            continue;
        }
        const char *start = cursor;
        bool is_unpadded = cursor[1] == '-' && cursor + 2 < end;
        cursor += 1 + is_unpadded;
        numeric_field field = get_numeric_field(civil, *cursor);
        char *dest = buffer_reserve(out, MAX_TIME_BYTES);
        dest = field.width ? put_padded_integer(dest, field.value, is_unpadded ? 1 : field.width)
                           : put_text_field(dest, civil, *cursor);
        if (dest)
            buffer_set_end(out, dest);
        else if (calendar_expand_code(*cursor))
            format_civil(civil, text_from_string(calendar_expand_code(*cursor)), out);
        else
            buffer_append_text(out, text_from_range(start, cursor + 1));
    }
}

void time_format_pattern(sumac_time time, sumac_text format, const sumac_zone *zone, sumac_buffer *out)
{
    sumac_civil_time civil = time_to_civil(time, zone);
    format_civil(&civil, format, out);
}
