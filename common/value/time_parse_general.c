/* The built-in time formats, which need no --date-format: a date, then an optional time of day and zone. */
#include "common/value/time_scan.h"

constexpr size_t MIN_DATE_LEN = sizeof "1/2/24" - 1;
constexpr size_t MAX_TIME_LEN = 80;

/* A date of three numbers that ends with its year. Zeroed for any other date. */
typedef struct {
    uint8_t evidence; /* sumac_date_evidence bits */
    bool needs_order; /* its separator does not imply the order of day and month */
    bool has_short_year;
} day_order;

static bool scan_year(sumac_time_scanner *scan)
{
    return scan_digits(scan, 4, 4, &scan->civil.year);
}

static bool scan_meridiem(sumac_time_scanner *scan)
{
    const char *start = scan->position;
    const sumac_text narrow_space = TEXT("\u202f");
    if (!scan_spaces(scan) && text_starts_with(text_from_range(scan->position, scan->end), narrow_space))
        scan->position += narrow_space.len;
    bool is_pm = scan_word(scan, "PM");
    if ((is_pm || scan_word(scan, "AM")) && scan_apply_meridiem(scan, is_pm))
        return true;
    scan->position = start;
    return false;
}

static bool scan_optional_fraction(sumac_time_scanner *scan)
{
    return !(scan_byte(scan, '.') || scan_byte(scan, ',')) || scan_fraction(scan);
}

/* Consumes a time of day such as 14:00, 14:00:00.25, 2:00 PM or 2 PM. */
static bool scan_time_of_day(sumac_time_scanner *scan)
{
    sumac_civil_time *civil = &scan->civil;
    if (!scan_digits(scan, 1, 2, &civil->hour))
        return false;
    if (!scan_byte(scan, ':'))
        return scan_meridiem(scan);
    if (!scan_digits(scan, 2, 2, &civil->minute))
        return false;
    if (scan_byte(scan, ':') && !(scan_digits(scan, 2, 2, &civil->second) && scan_optional_fraction(scan)))
        return false;
    scan_meridiem(scan);
    return true;
}

/* An offset may be followed by a zone abbreviation, which is ignored: +0100 CET, or +0100 (CET). */
static void scan_optional_zone(sumac_time_scanner *scan)
{
    scan_spaces(scan);
    if (!scan_zone(scan) || !scan_spaces(scan))
        return;
    const char *start = scan->position;
    bool is_bracketed = scan_byte(scan, '(');
    const char *name = scan->position;
    while (peek_byte(scan) >= 'A' && peek_byte(scan) <= 'Z')
        scan->position++;
    if (scan->position - name < 3 || scan->position - name > 5 || (is_bracketed && !scan_byte(scan, ')')))
        scan->position = start;
}

bool scan_optional_time(sumac_time_scanner *scan)
{
    if (scan->position == scan->end)
        return true;
    if (!scan_word(scan, "T") && !scan_byte(scan, ':')) {
        scan_byte(scan, ',');
        if (!scan_spaces(scan))
            return false;
    }
    if (!scan_time_of_day(scan))
        return false;
    scan_optional_zone(scan);
    return true;
}

/* Consumes the part of 20240305 or 20240305T140000Z that follows the year. */
static bool scan_compact_date(sumac_time_scanner *scan)
{
    sumac_civil_time *civil = &scan->civil;
    if (!scan_digits(scan, 2, 2, &civil->month) || !scan_digits(scan, 2, 2, &civil->day))
        return false;
    if (!scan_word(scan, "T"))
        return true;
    if (!scan_digits(scan, 2, 2, &civil->hour) || !scan_digits(scan, 2, 2, &civil->minute) ||
        (scan_digits(scan, 2, 2, &civil->second) && !scan_optional_fraction(scan)))
        return false;
    scan_zone(scan);
    return true;
}

static bool scan_date_separator(sumac_time_scanner *scan)
{
    return scan_byte(scan, '-') || scan_byte(scan, '/') || scan_byte(scan, '.');
}

/* Consumes the part of 2024-03-05, 2024/3/5 or 2024-Mar-05 that follows the year. */
static bool scan_year_first_date(sumac_time_scanner *scan)
{
    char separator = peek_byte(scan);
    if (!scan_date_separator(scan))
        return scan_compact_date(scan);
    return (scan_digits(scan, 1, 2, &scan->civil.month) || scan_month(scan)) && scan_byte(scan, separator) &&
           scan_digits(scan, 1, 2, &scan->civil.day) && scan_optional_time(scan);
}

static void scan_ordinal_suffix(sumac_time_scanner *scan)
{
    static const char *const suffixes[] = {"st", "nd", "rd", "th"};
    for (size_t i = 0; i < countof(suffixes) && !scan_word(scan, suffixes[i]); i++)
        continue;
}

/* Consumes an optional period or comma, then any spaces. Returns false if it consumes nothing. */
static bool scan_word_separator(sumac_time_scanner *scan)
{
    bool has_punctuation = scan_byte(scan, '.') || scan_byte(scan, ',');
    return scan_spaces(scan) || has_punctuation;
}

/* A leading month or weekday name must be followed by a space. cell_is_definitely_text relies on this. */
static bool scan_name_separator(sumac_time_scanner *scan)
{
    return scan_word_separator(scan) && scan->position[-1] == ' ';
}

/* Consumes the part of "Mar 5, 2024" or of date(1)'s "Mar  5 14:00:00 UTC 2024" that follows the month. */
static bool scan_month_first_date(sumac_time_scanner *scan)
{
    if (!scan_name_separator(scan) || !scan_digits(scan, 1, 2, &scan->civil.day))
        return false;
    scan_ordinal_suffix(scan);
    if (!scan_word_separator(scan))
        return false;
    if (scan_year(scan))
        return scan_optional_time(scan);
    if (!scan_time_of_day(scan) || !scan_spaces(scan))
        return false;
    return (!scan_zone(scan) || scan_spaces(scan)) && scan_year(scan);
}

static void swap_day_and_month(sumac_civil_time *civil)
{
    int32_t day = civil->month;
    civil->month = civil->day;
    civil->day = day;
}

/*
 * Consumes the part of 25/03/2024 or 03/25/2024 that follows the second number. If `separator` is a period,
 * the day is always first.
 */
static bool scan_numeric_date(sumac_time_scanner *scan, char separator, bool is_zero_padded, day_order *order)
{
    sumac_civil_time *civil = &scan->civil;
    if (!scan_byte(scan, separator))
        return false;
    order->needs_order = separator != '.';
    order->has_short_year = !scan_year(scan);
    bool accepts_short_year = separator == '/' || (separator == '.' && is_zero_padded);
    if (order->has_short_year && !(accepts_short_year && scan_digits(scan, 2, 2, &civil->year)))
        return false;
    if (order->has_short_year)
        civil->year = calendar_expand_year(civil->year);
    if (!order->needs_order)
        order->evidence = order->has_short_year ? DATES_SHORT_DOTTED : 0;
    else if (MAX(civil->day, civil->month) > 12)
        order->evidence = civil->day > 12 ? DATES_DAY_FIRST : DATES_MONTH_FIRST;
    else if (civil->day != civil->month || order->has_short_year)
        order->evidence = DATES_AMBIGUOUS;
    if (order->evidence == DATES_MONTH_FIRST)
        swap_day_and_month(civil);
    return scan_optional_time(scan);
}

/* Consumes a date that starts with one or two digits: 5 Mar 2024, 05/Mar/2024 or 05.03.2024. */
static bool scan_day_first_date(sumac_time_scanner *scan, day_order *order)
{
    const char *start = scan->position;
    if (!scan_digits(scan, 1, 2, &scan->civil.day))
        return false;
    char separator = peek_byte(scan);
    if (!scan_date_separator(scan))
        scan_ordinal_suffix(scan);
    else if (scan_digits(scan, 1, 2, &scan->civil.month))
        return scan_numeric_date(scan, separator, scan->position - start == sizeof "05.03" - 1, order);
    scan_spaces(scan);
    return scan_month(scan) && (scan_word_separator(scan) || scan_date_separator(scan)) && scan_year(scan) &&
           scan_optional_time(scan);
}

static bool scan_time(sumac_time_scanner *scan, day_order *order)
{
    if (scan_year(scan))
        return scan_year_first_date(scan);
    if (!is_digit(peek_byte(scan))) {
        if (!is_digit(scan->end[-1]) && !memchr(scan->position, ':', (size_t)(scan->end - scan->position)))
            return false;
        if (scan_weekday(scan) && !scan_name_separator(scan))
            return false;
        if (scan_month(scan))
            return scan_month_first_date(scan);
    }
    return scan_day_first_date(scan, order);
}

/* Reads an ambiguous date with its day first. */
[[nodiscard]] static bool scan_whole_time(sumac_text text, sumac_time_scanner *scan, day_order *order)
{
    text = text_trim(text);
    *scan = scanner_from_text(text);
    *order = (day_order){};
    return text.len >= MIN_DATE_LEN && text.len <= MAX_TIME_LEN && scan_time(scan, order);
}

/* With the day first, a short year could as well be the first number, so only the month first resolves it. */
static bool is_order_resolved(day_order order, uint8_t column_order)
{
    if (order.has_short_year)
        return column_order == DATES_MONTH_FIRST && order.evidence != DATES_DAY_FIRST;
    if (order.evidence == DATES_AMBIGUOUS)
        return column_order == DATES_DAY_FIRST || column_order == DATES_MONTH_FIRST;
    return order.evidence == 0 || column_order == 0 || column_order == order.evidence;
}

sumac_time_status time_parse_general(sumac_text text, const sumac_time_rules *rules, sumac_time *time)
{
    sumac_time_scanner scan;
    day_order order;
    if (!scan_whole_time(text, &scan, &order) ||
        (order.evidence & ~rules->date_evidence & DATES_SHORT_DOTTED))
        return TIME_INVALID;
    uint8_t column_order = rules->date_evidence & DATES_BOTH_ORDERS;
    if (order.evidence == DATES_AMBIGUOUS && column_order == DATES_MONTH_FIRST)
        swap_day_and_month(&scan.civil);
    sumac_time parsed;
    /* A date that needs an order could contradict the date format. */
    if (!scan_finish(&scan, &rules->zone, &parsed) || (order.needs_order && rules->date_format))
        return TIME_INVALID;
    if (order.needs_order && !is_order_resolved(order, column_order))
        return TIME_AMBIGUOUS;
    *time = parsed;
    return TIME_OK;
}

uint8_t time_detect_date_evidence(sumac_text text)
{
    sumac_time_scanner scan;
    day_order order;
    sumac_time time;
    return scan_whole_time(text, &scan, &order) && scan_finish(&scan, &(sumac_zone){}, &time) ? order.evidence
                                                                                              : 0;
}

bool time_parse_time_of_day(sumac_text text, int64_t *microseconds)
{
    sumac_time_scanner scan = scanner_from_text(text_trim(text));
    scan.civil = (sumac_civil_time){.year = 1970, .month = 1, .day = 1};
    return scan_time_of_day(&scan) && scan_finish(&scan, &(sumac_zone){}, microseconds);
}
