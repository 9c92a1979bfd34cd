/* Conversions between instants, wall-clock times and calendar dates. */
#include "common/value/calendar.h"

const char *const calendar_month_names[12] = {"January",   "February", "March",    "April",
                                              "May",       "June",     "July",     "August",
                                              "September", "October",  "November", "December"};
const char *const calendar_weekday_names[7] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                               "Thursday", "Friday", "Saturday"};

int32_t time_get_days_in_month(int32_t year, int32_t month)
{
    if (month == 2)
        return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    return 30 + (month + month / 8) % 2;
}

ALWAYS_INLINE int64_t get_period_start(const sumac_zone_period *period, bool is_wall_time)
{
    return period->start + (is_wall_time ? period->offset : 0);
}

/* Returns the index of the last period that starts at or before `seconds`, or 0 if there is none. */
ALWAYS_INLINE size_t find_period(const sumac_zone *zone, int64_t seconds, bool is_wall_time)
{
    size_t index = 0;
    for (size_t remaining = zone->period_count; remaining > 1; remaining -= remaining / 2)
        index += get_period_start(&zone->periods[index + remaining / 2], is_wall_time) <= seconds
                     ? remaining / 2
                     : 0;
    return index;
}

int32_t zone_get_offset(const sumac_zone *zone, sumac_time time, sumac_time *start, sumac_time *end)
{
    size_t index = find_period(zone, floor_divide(time, TIME_SECOND), false);
    if (start)
        *start = index > 0 ? zone->periods[index].start * TIME_SECOND : INT64_MIN;
    if (end)
        *end = index + 1 < zone->period_count ? zone->periods[index + 1].start * TIME_SECOND : INT64_MAX;
    return zone->period_count ? zone->periods[index].offset : 0;
}

/* A skipped wall time gets the offset before the transition, and a repeated one the offset after it. */
sumac_wall_span zone_find_wall_span(const sumac_zone *zone, int64_t wall_seconds)
{
    size_t index = find_period(zone, wall_seconds, true);
    return (sumac_wall_span){
        .start = index > 0 ? get_period_start(&zone->periods[index], true) : INT64_MIN,
        .end = index + 1 < zone->period_count ? get_period_start(&zone->periods[index + 1], true) : INT64_MAX,
        .offset = zone->period_count ? zone->periods[index].offset : 0,
    };
}

sumac_civil_time time_to_civil(sumac_time time, const sumac_zone *zone)
{
    int32_t offset = zone->period_count ? zone_get_offset(zone, time, nullptr, nullptr) : 0;
    int64_t wall = floor_divide(time, TIME_SECOND) + offset, days = floor_divide(wall, DAY_SECONDS);
    int32_t second = (int32_t)(wall - days * DAY_SECONDS);

    /* Measured in quarter days, the average century and year both have integer lengths. */
    int64_t quarters = 4 * (days + DAYS_BEFORE_1970) + 3;
    uint32_t century_quarters = (uint32_t)floor_modulo(quarters, ERA_DAYS) | 3;
    uint32_t day_of_year = century_quarters % 1461 / 4, months = (5 * day_of_year + 2) / 153;
    bool is_next_year = months >= 10;
    return (sumac_civil_time){
        .year = (int32_t)(100 * floor_divide(quarters, ERA_DAYS) + century_quarters / 1461 + is_next_year),
        .month = (int32_t)months + 3 - 12 * is_next_year,
        .day = (int32_t)(day_of_year - (153 * months + 2) / 5 + 1),
        .hour = second / HOUR_SECONDS,
        .minute = second / MINUTE_SECONDS % 60,
        .second = second % MINUTE_SECONDS,
        .microsecond = (int32_t)((time % TIME_SECOND + TIME_SECOND) % TIME_SECOND),
        .weekday = calendar_get_weekday(days),
        .offset = offset,
    };
}

sumac_time time_from_civil(const sumac_civil_time *civil, const sumac_zone *zone)
{
    int64_t seconds = calendar_to_wall_seconds(civil);
    if (zone->period_count)
        seconds -= zone_find_wall_span(zone, seconds).offset;
    sumac_i128 time = (sumac_i128)seconds * TIME_SECOND + civil->microsecond;
    return time > WORD_NULL && time <= INT64_MAX ? (sumac_time)time : WORD_NULL;
}
