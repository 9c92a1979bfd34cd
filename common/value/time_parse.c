/*
 * Time parsing. ISO 8601, access log timestamps and numeric dates have fast paths. All other formats are
 * parsed by time_parse_general.
 */
#include "common/value/time_scan.h"

constexpr size_t ISO_DATE_LEN = sizeof "2024-03-05" - 1;
constexpr size_t ACCESS_DATE_LEN = sizeof "05/Mar/2024" - 1;
constexpr size_t SHORTEST_DATE_LEN = sizeof "3/5/2024" - 1;
constexpr int TIME_OF_DAY_LEN = sizeof "T14:00:00" - 1;

/*
 * The span cache is direct-mapped by the high bits of a wall time. A slot covers 24 days, and the cache 17
 * years.
 */
constexpr int SPAN_BITS = 21;
constexpr size_t SPAN_COUNT = 256;

typedef struct {
    const sumac_time_rules *rules;
    sumac_wall_span *span_cache; /* NULL where caching would not be faster */
    uint64_t cached_date[2];     /* the last access log date, as two overlapping words */
    int64_t cached_days;
} column_parser;

/* Loads a constant `len` of at most 8 bytes. A memcpy into part of a word would stall store forwarding. */
ALWAYS_INLINE uint64_t load_bytes(const char *source, size_t len)
{
    if (len == sizeof(uint64_t))
        return load_u64(source);
    uint64_t word = 0;
#pragma GCC unroll 7
    for (size_t i = 0; i < len; i++)
        word |= (uint64_t)(uint8_t)source[i] << 8 * i;
    return word;
}

/*
 * Returns true if `text` matches `format`, in which 0 is any digit. Each byte of `*pairs` receives the
 * two-digit number that starts at that index.
 */
ALWAYS_INLINE bool match_format(const char *text, const char *format, uint64_t *pairs)
{
    uint64_t pattern = load_bytes(format, strlen(format)), word = load_bytes(text, strlen(format));
    uint64_t literals = (digits_flag_invalid(pattern ^ REPEAT_BYTE('0')) >> 7) * 0xff;
    word ^= pattern;
    *pairs = digits_combine_pairs(word);
    return (digits_flag_invalid(word) | (word & literals)) == 0;
}

ALWAYS_INLINE int32_t get_pair(uint64_t pairs, unsigned index)
{
    return (int32_t)(pairs >> 8 * index & 0xff);
}

/* Two bits for each month hold its length minus 28. Leap days are rare, so they take the slow path. */
[[nodiscard]] ALWAYS_INLINE bool count_days(int32_t year, int32_t month, int32_t day, int64_t *days)
{
    const uint32_t extra_days = 0x3bbeecc;
    if ((uint32_t)month - 1 >= 12 || (uint32_t)day - 1 >= 28 + (extra_days >> 2 * month & 3))
        return false;
    *days = calendar_date_to_days(year, month, day);
    return true;
}

[[nodiscard]] ALWAYS_INLINE bool parse_iso_date(const char *text, int64_t *days)
{
    uint64_t first_pairs, last_pairs;
    return match_format(text, "0000-00-", &first_pairs) && match_format(text + 8, "00", &last_pairs) &&
           count_days(get_pair(first_pairs, 0) * 100 + get_pair(first_pairs, 2), get_pair(first_pairs, 5),
                      get_pair(last_pairs, 0), days);
}

/* Consumes one or two digits and then `separator`, with no branch on their count. Returns 0 on a mismatch. */
ALWAYS_INLINE int32_t consume_date_part(const char **cursor, char separator)
{
    const char *text = *cursor;
    bool has_two_digits = is_digit(text[1]);
    int32_t value = has_two_digits ? (text[0] - '0') * 10 + text[1] - '0' : text[0] - '0';
    *cursor += 2 + has_two_digits;
    return (is_digit(text[0]) & (text[1 + has_two_digits] == separator)) ? value : 0;
}

/*
 * Consumes a date such as 27.04.2025, or 4/27/2025 in the order of the column's `evidence`. The text at
 * `*cursor` must have at least SHORTEST_DATE_LEN bytes.
 */
[[nodiscard]] ALWAYS_INLINE bool consume_year_last_date(const char **cursor, const char *end,
                                                        uint8_t evidence, int64_t *days)
{
    char separator = (*cursor)[1 + is_digit((*cursor)[1])];
    uint8_t order = separator == '.'                       ? DATES_DAY_FIRST
                    : separator == '/' || separator == '-' ? evidence & DATES_BOTH_ORDERS
                                                           : 0;
    int32_t first = consume_date_part(cursor, separator), second = consume_date_part(cursor, separator);
    uint64_t pairs;
    if (order == 0 || order == DATES_BOTH_ORDERS || end - *cursor < 4 ||
        !match_format(*cursor, "0000", &pairs))
        return false;
    *cursor += 4;
    bool is_day_first = order == DATES_DAY_FIRST;
    return count_days(get_pair(pairs, 0) * 100 + get_pair(pairs, 2), is_day_first ? second : first,
                      is_day_first ? first : second, days);
}

static NEVER_INLINE bool cache_access_date(column_parser *parser, const char *text)
{
    sumac_time_scanner scan = scanner_from_text((sumac_text){text + 3, 3});
    uint64_t first_pairs, last_pairs;
    if (!match_format(text, "00/", &first_pairs) || !match_format(text + 6, "/0000", &last_pairs) ||
        !scan_month(&scan))
        return false;
    int32_t year = get_pair(last_pairs, 1) * 100 + get_pair(last_pairs, 3), day = get_pair(first_pairs, 0);
    if (!calendar_is_valid_date(year, scan.civil.month, day))
        return false;
    parser->cached_date[0] = load_u64(text);
    parser->cached_date[1] = load_u64(text + ACCESS_DATE_LEN - 8);
    parser->cached_days = calendar_date_to_days(year, scan.civil.month, day);
    return true;
}

[[nodiscard]] ALWAYS_INLINE bool parse_access_date(column_parser *parser, const char *text, int64_t *days)
{
    if (text[2] != '/')
        return false;
    bool is_cached = load_u64(text) == parser->cached_date[0] &&
                     load_u64(text + ACCESS_DATE_LEN - 8) == parser->cached_date[1];
    if (!is_cached && !cache_access_date(parser, text))
        return false;
    *days = parser->cached_days;
    return true;
}

ALWAYS_INLINE bool add_time_of_day(const char *text, int64_t *seconds)
{
    uint64_t pairs;
    if (!match_format(text, "00:00:00", &pairs))
        return false;
    int32_t hour = get_pair(pairs, 0), minute = get_pair(pairs, 3), second = get_pair(pairs, 6);
    *seconds += hour * HOUR_SECONDS + minute * MINUTE_SECONDS + second;
    return hour < 24 && minute < 60 && second < 60;
}

/* Consumes a decimal point and up to nine digits, if present, and returns them as microseconds. */
ALWAYS_INLINE int64_t consume_fraction(const char **cursor, const char *end)
{
    if (end - *cursor < 2 || **cursor != '.' || !is_digit((*cursor)[1]))
        return 0;
    const char *start = *cursor + 1;
    ptrdiff_t remaining = end - start, overlap = MAX(8 - remaining, 0); /* keeps the load before `end` */
    uint64_t word = digits_load(start - overlap) >> 8 * overlap, non_digits = digits_flag_invalid(word);
    ptrdiff_t count =
        non_digits ? __builtin_ctzll(non_digits) / 8 : 8 + (remaining > 8 && is_digit(start[8]));
    count = MIN(count, remaining);
    *cursor = start + count;
    return (int64_t)digits_to_integer((word & ((UINT64_C(1) << 8 * MIN(count, 6)) - 1)) << 16);
}

ALWAYS_INLINE int32_t find_wall_offset(column_parser *parser, int64_t seconds)
{
    const sumac_zone *zone = &parser->rules->zone;
    if (!parser->span_cache)
        return zone->period_count ? zone_find_wall_span(zone, seconds).offset : 0;
    sumac_wall_span *span = &parser->span_cache[((uint64_t)seconds >> SPAN_BITS) % SPAN_COUNT];
    if (UNLIKELY(seconds < span->start || seconds >= span->end))
        *span = zone_find_wall_span(zone, seconds);
    return span->offset;
}

/* Subtracts the UTC offset in `suffix` from `*seconds`, or the zone's offset if `suffix` is empty. */
ALWAYS_INLINE bool subtract_offset(column_parser *parser, sumac_text suffix, int64_t *seconds)
{
    if (suffix.len == 0) {
        *seconds -= find_wall_offset(parser, *seconds);
        return true;
    }
    if (suffix.len == 1)
        return suffix.data[0] == 'Z';

    const char *sign = suffix.data + (suffix.data[0] == ' ');
    ptrdiff_t len = suffix.data + suffix.len - sign;
    uint64_t pairs, minute_pairs;
    int32_t minutes;
    if (len == 5 && match_format(sign + 1, "0000", &pairs))
        minutes = get_pair(pairs, 2);
    else if (len == 6 && match_format(sign + 1, "00", &pairs) && sign[3] == ':' &&
             match_format(sign + 4, "00", &minute_pairs))
        minutes = get_pair(minute_pairs, 0);
    else if (len == 3 && match_format(sign + 1, "00", &pairs))
        minutes = 0;
    else
        return false;
    int32_t hours = get_pair(pairs, 0), offset = hours * HOUR_SECONDS + minutes * MINUTE_SECONDS;
    *seconds -= *sign == '-' ? -offset : offset;
    return (*sign == '+' || *sign == '-') && hours < 24 && minutes < 60;
}

[[nodiscard]] ALWAYS_INLINE bool parse_time_fast(column_parser *parser, sumac_text cell, sumac_time *time)
{
    const char *cursor = cell.data, *end = cell.data + cell.len;
    int64_t days, microseconds = 0;
    if (cell.len >= ISO_DATE_LEN && parse_iso_date(cursor, &days))
        cursor += ISO_DATE_LEN;
    else if (cell.len >= ACCESS_DATE_LEN + TIME_OF_DAY_LEN && parse_access_date(parser, cursor, &days))
        cursor += ACCESS_DATE_LEN;
    else if (cell.len < SHORTEST_DATE_LEN ||
             !consume_year_last_date(&cursor, end, parser->rules->date_evidence, &days))
        return false;

    int64_t seconds = days * DAY_SECONDS;
    if (cursor < end) {
        if (end - cursor < TIME_OF_DAY_LEN || !(*cursor == 'T' || *cursor == ' ' || *cursor == ':') ||
            !add_time_of_day(cursor + 1, &seconds))
            return false;
        cursor += TIME_OF_DAY_LEN;
        microseconds = consume_fraction(&cursor, end);
    }
    if (!subtract_offset(parser, text_from_range(cursor, end), &seconds))
        return false;
    *time = seconds * TIME_SECOND + microseconds;
    return true;
}

sumac_time_status time_parse(sumac_text text, const sumac_time_rules *rules, sumac_time *time)
{
    if (rules->date_format && time_parse_date_format(text, rules, time))
        return TIME_OK;
    if (!rules->date_format && text.len >= ISO_DATE_LEN && is_digit(text.data[0]) &&
        parse_time_fast(&(column_parser){.rules = rules}, text, time))
        return TIME_OK;
    return time_parse_general(text, rules, time);
}

size_t time_parse_cells(const sumac_text *cells, size_t count, const sumac_time_rules *rules,
                        sumac_time *times)
{
    column_parser parser = {.rules = rules};
    sumac_wall_span span_cache[SPAN_COUNT];
    if (rules->zone.period_count > 1)
        parser.span_cache = memset(span_cache, 0, sizeof span_cache);
    size_t failure_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (LIKELY(!rules->date_format && parse_time_fast(&parser, cells[i], &times[i])))
            continue;
        if (text_is_null(cells[i])) {
            times[i] = WORD_NULL;
        } else if (i > 0 && times[i - 1] != WORD_NULL && text_equal(cells[i], cells[i - 1])) {
            times[i] = times[i - 1];
        } else if (time_parse(cells[i], rules, &times[i]) != TIME_OK) {
            times[i] = WORD_NULL;
            failure_count++;
        }
    }
    return failure_count;
}
