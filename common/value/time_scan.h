/* Scanners for the components of a time. A scan_ function advances the position only if it returns true. */
#pragma once

#include "common/value/calendar.h"
#include "common/value/digits.h"

/* The input position and the fields parsed so far. */
typedef struct {
    const char *position, *end;
    sumac_civil_time civil; /* `offset` is valid if `has_offset` is set */
    bool has_offset;
} sumac_time_scanner;

static inline sumac_time_scanner scanner_from_text(sumac_text text)
{
    return (sumac_time_scanner){.position = text.data, .end = text.data + text.len};
}

/* Returns the next byte without consuming it, or NUL at the end of the text. */
static inline char peek_byte(const sumac_time_scanner *scan)
{
    return scan->position < scan->end ? *scan->position : (char)0;
}

static inline bool scan_byte(sumac_time_scanner *scan, char byte)
{
    if (scan->position == scan->end || *scan->position != byte)
        return false;
    scan->position++;
    return true;
}

static inline bool scan_spaces(sumac_time_scanner *scan)
{
    const char *start = scan->position;
    while (scan_byte(scan, ' '))
        continue;
    return scan->position > start;
}

/* Consumes from `min_digits` to `max_digits` digits, greedily, into `*value`. `max_digits` is at most 9. */
static inline bool scan_digits(sumac_time_scanner *scan, int min_digits, int max_digits, int32_t *value)
{
    int32_t parsed = 0, count = 0;
    for (; count < max_digits && count < scan->end - scan->position && is_digit(scan->position[count]);
         count++)
        parsed = parsed * 10 + (scan->position[count] - '0');
    if (count < min_digits)
        return false;
    scan->position += count;
    *value = parsed;
    return true;
}

/* Returns the year from 1969 to 2068 that ends with `two_digits`. */
static inline int32_t calendar_expand_year(int32_t two_digits)
{
    return two_digits + (two_digits < 69 ? 2000 : 1900);
}

/* Consumes `word`, ignoring case. */
bool scan_word(sumac_time_scanner *scan, const char *word);
/* Both consume a full English name or its three-letter abbreviation. */
bool scan_month(sumac_time_scanner *scan);
bool scan_weekday(sumac_time_scanner *scan);
/* Consumes the fractional digits of a second, truncating them to microseconds. */
bool scan_fraction(sumac_time_scanner *scan);
/* Consumes a numeric offset, Z, UTC or GMT. UTC and GMT may be followed by an offset. */
bool scan_zone(sumac_time_scanner *scan);

/* Converts the hour from the 12-hour to the 24-hour clock. Returns false unless it is from 1 to 12. */
bool scan_apply_meridiem(sumac_time_scanner *scan, bool is_pm);
/*
 * Stores the parsed instant in `*time`. Returns false if input remains or the date or time of day is invalid.
 */
bool scan_finish(const sumac_time_scanner *scan, const sumac_zone *zone, sumac_time *time);

/* Consumes the end of the text, or a separator, a time of day and an optional zone. */
bool scan_optional_time(sumac_time_scanner *scan);

/* Like time_parse_pattern with `rules->date_format`, but a time of day may follow a date. */
[[nodiscard]] bool time_parse_date_format(sumac_text text, const sumac_time_rules *rules, sumac_time *time);
/* Parses the built-in formats of time_parse without its fast paths. */
sumac_time_status time_parse_general(sumac_text text, const sumac_time_rules *rules, sumac_time *time);
