#include "common/value/time_scan.h"

constexpr int ABBREVIATION_LEN = 3;
constexpr int CASE_BIT = 0x20;
constexpr int MICROSECOND_DIGITS = 6;

/* Returns the length of the case-insensitive common prefix of the input and `word`, which is all letters. */
static size_t count_matching_letters(const sumac_time_scanner *scan, const char *word)
{
    size_t count = 0, remaining = (size_t)(scan->end - scan->position);
    while (word[count] && count < remaining && (scan->position[count] | CASE_BIT) == (word[count] | CASE_BIT))
        count++;
    return count;
}

bool scan_word(sumac_time_scanner *scan, const char *word)
{
    size_t match_len = count_matching_letters(scan, word);
    if (word[match_len])
        return false;
    scan->position += match_len;
    return true;
}

/* Consumes one of `names` or its abbreviation. Returns its index, or -1 if none matches. */
static int32_t scan_name(sumac_time_scanner *scan, const char *const *names, int32_t count)
{
    if (scan->end - scan->position < ABBREVIATION_LEN)
        return -1;
    const uint32_t case_bits = CASE_BIT * 0x010101;
    uint32_t prefix = 0, name_prefix = 0;
    memcpy(&prefix, scan->position, ABBREVIATION_LEN);
    for (int32_t i = 0; i < count; i++) {
        memcpy(&name_prefix, names[i], sizeof name_prefix);
        if (((prefix ^ name_prefix) & 0xffffff & ~case_bits) != 0)
            continue;
        if (!scan_word(scan, names[i]))
            scan->position += ABBREVIATION_LEN;
        return i;
    }
    return -1;
}

bool scan_month(sumac_time_scanner *scan)
{
    const char *start = scan->position;
    int32_t month = scan_name(scan, calendar_month_names, countof(calendar_month_names)) + 1;
    if (month == 0)
        return false;
    if (month == 9 && scan->position == start + ABBREVIATION_LEN)
        scan_word(scan, "t"); /* accepts "Sept" */
    scan->civil.month = month;
    return true;
}

bool scan_weekday(sumac_time_scanner *scan)
{
    return scan_name(scan, calendar_weekday_names, countof(calendar_weekday_names)) >= 0;
}

bool scan_fraction(sumac_time_scanner *scan)
{
    const char *start = scan->position;
    if (!scan_digits(scan, 1, MICROSECOND_DIGITS, &scan->civil.microsecond))
        return false;
    scan->civil.microsecond *= (int32_t)number_powers_of_ten[MICROSECOND_DIGITS - (scan->position - start)];
    while (is_digit(peek_byte(scan)))
        scan->position++;
    return true;
}

/* Consumes an optional colon and two digits, and returns their value. Returns 0 if they are absent. */
static int32_t scan_offset_part(sumac_time_scanner *scan)
{
    const char *start = scan->position;
    int32_t value = 0;
    scan_byte(scan, ':');
    if (!scan_digits(scan, 2, 2, &value))
        scan->position = start;
    return value;
}

/* Consumes an offset such as +02, +0200 or +02:00. */
static bool scan_offset(sumac_time_scanner *scan)
{
    const char *start = scan->position;
    int32_t hours = 0;
    if ((scan_byte(scan, '+') || scan_byte(scan, '-')) && scan_digits(scan, 1, 2, &hours)) {
        int32_t minutes = scan_offset_part(scan), seconds = scan_offset_part(scan);
        if (hours < 24 && minutes < 60 && seconds < 60) {
            seconds += hours * HOUR_SECONDS + minutes * MINUTE_SECONDS;
            scan->civil.offset = *start == '-' ? -seconds : seconds;
            scan->has_offset = true;
            return true;
        }
    }
    scan->position = start;
    return false;
}

bool scan_zone(sumac_time_scanner *scan)
{
    if (scan_word(scan, "Z")) {
        scan->has_offset = true;
        return true;
    }
    bool is_named = scan_word(scan, "UTC") || scan_word(scan, "GMT") || scan_word(scan, "UT");
    scan->has_offset |= is_named;
    return scan_offset(scan) || is_named;
}

bool scan_apply_meridiem(sumac_time_scanner *scan, bool is_pm)
{
    if (scan->civil.hour < 1 || scan->civil.hour > 12)
        return false;
    scan->civil.hour = scan->civil.hour % 12 + 12 * is_pm;
    return true;
}

/* Accepts a leap second and 24:00, which carry into the next minute and the next day. */
static bool is_valid_time_of_day(const sumac_civil_time *civil)
{
    if (civil->hour == 24)
        return (civil->minute | civil->second | civil->microsecond) == 0;
    return civil->hour < 24 && civil->minute < 60 && civil->second <= 60;
}

bool scan_finish(const sumac_time_scanner *scan, const sumac_zone *zone, sumac_time *time)
{
    const sumac_civil_time *civil = &scan->civil;
    if (scan->position != scan->end || !calendar_is_valid_date(civil->year, civil->month, civil->day) ||
        !is_valid_time_of_day(civil))
        return false;
    if (scan->has_offset)
        *time = (calendar_to_wall_seconds(civil) - civil->offset) * TIME_SECOND + civil->microsecond;
    else
        *time = time_from_civil(civil, zone);
    return true;
}
