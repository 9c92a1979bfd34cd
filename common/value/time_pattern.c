/* Parses times by strptime patterns. */
#include "common/value/time_scan.h"

constexpr int EPOCH_DIGITS = 11;

typedef struct {
    sumac_time_scanner scan;
    int32_t day_of_year; /* 0 if the pattern has no %j */
    bool has_meridiem, is_pm;
} pattern_reader;

[[nodiscard]] static bool read_pattern(pattern_reader *reader, sumac_text pattern);

[[nodiscard]] static bool read_two_digit_year(sumac_time_scanner *scan)
{
    int32_t year;
    if (!scan_digits(scan, 1, 2, &year))
        return false;
    scan->civil.year = calendar_expand_year(year);
    return true;
}

[[nodiscard]] static bool read_epoch(sumac_time_scanner *scan)
{
    static const sumac_zone utc;
    const char *start = scan->position;
    int64_t seconds = 0;
    for (; is_digit(peek_byte(scan)) && scan->position - start < EPOCH_DIGITS; scan->position++)
        seconds = seconds * 10 + (*scan->position - '0');
    scan->civil = time_to_civil(seconds * TIME_SECOND, &utc);
    scan->has_offset = true;
    return scan->position > start;
}

[[nodiscard]] static bool read_code(pattern_reader *reader, char code)
{
    sumac_time_scanner *scan = &reader->scan;
    sumac_civil_time *civil = &scan->civil;
    int32_t ignored;
    switch (code) {
    case 'Y':
        return scan_digits(scan, 4, 4, &civil->year);
    case 'y':
        return read_two_digit_year(scan);
    case 'm':
        return scan_digits(scan, 1, 2, &civil->month);
    case 'b':
    case 'B':
    case 'h':
        return scan_month(scan);
    case 'd':
    case 'e':
        scan_spaces(scan);
        return scan_digits(scan, 1, 2, &civil->day);
    case 'j':
        return scan_digits(scan, 1, 3, &reader->day_of_year) && reader->day_of_year > 0;
    case 'a':
    case 'A':
        return scan_weekday(scan);
    case 'u':
    case 'w':
        return scan_digits(scan, 1, 1, &ignored);
    case 'H':
        return scan_digits(scan, 1, 2, &civil->hour);
    case 'I':
        return scan_digits(scan, 1, 2, &civil->hour) && civil->hour >= 1 && civil->hour <= 12;
    case 'p':
        reader->has_meridiem = true;
        reader->is_pm = scan_word(scan, "PM");
        return reader->is_pm || scan_word(scan, "AM");
    case 'M':
        return scan_digits(scan, 1, 2, &civil->minute);
    case 'S':
        return scan_digits(scan, 1, 2, &civil->second);
    case 'f':
    case 'g':
    case 'n':
        return scan_fraction(scan);
    case 's':
        return read_epoch(scan);
    case 'z':
    case 'Z':
        return scan_zone(scan);
    case '%':
        return scan_byte(scan, '%');
    default:
        return calendar_expand_code(code) &&
               read_pattern(reader, text_from_string(calendar_expand_code(code)));
    }
}

[[nodiscard]] static bool read_pattern(pattern_reader *reader, sumac_text pattern)
{
    for (const char *cursor = pattern.data, *end = cursor + pattern.len; cursor < end; cursor++) {
        if (*cursor == '%' && cursor + 1 < end) {
            cursor += 1 + (cursor[1] == '-' && cursor + 2 < end);
            if (!read_code(reader, *cursor))
                return false;
        } else if (*cursor == ' ') {
            scan_spaces(&reader->scan);
        } else if (!scan_byte(&reader->scan, *cursor)) {
            return false;
        }
    }
    return true;
}

static void set_day_of_year(sumac_civil_time *civil, int32_t day)
{
    for (civil->month = 1; civil->month < 12 && day > time_get_days_in_month(civil->year, civil->month);)
        day -= time_get_days_in_month(civil->year, civil->month++);
    civil->day = day;
}

[[nodiscard]] static bool parse_by_pattern(sumac_text text, sumac_text format, bool accepts_time_of_day,
                                           const sumac_zone *zone, sumac_time *time)
{
    pattern_reader reader = {.scan = scanner_from_text(text_trim(text))};
    reader.scan.civil = (sumac_civil_time){.year = 1900, .month = 1, .day = 1};
    if (!read_pattern(&reader, format))
        return false;
    if (reader.day_of_year)
        set_day_of_year(&reader.scan.civil, reader.day_of_year);
    if (reader.has_meridiem && !scan_apply_meridiem(&reader.scan, reader.is_pm))
        return false;
    const sumac_civil_time *civil = &reader.scan.civil;
    if (accepts_time_of_day && (civil->hour | civil->minute | civil->second) == 0 &&
        !scan_optional_time(&reader.scan))
        return false;
    return scan_finish(&reader.scan, zone, time);
}

bool time_parse_pattern(sumac_text text, sumac_text format, const sumac_zone *zone, sumac_time *time)
{
    return parse_by_pattern(text, format, false, zone, time);
}

bool time_parse_date_format(sumac_text text, const sumac_time_rules *rules, sumac_time *time)
{
    return parse_by_pattern(text, text_from_string(rules->date_format), !strchr(rules->date_format, ':'),
                            &rules->zone, time);
}
