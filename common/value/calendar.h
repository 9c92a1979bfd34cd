/* Gregorian calendar and wall-clock arithmetic, internal to the implementation of time.h. */
#pragma once

#include "common/value/number.h"
#include "common/value/time.h"

constexpr int MINUTE_SECONDS = 60;
constexpr int HOUR_SECONDS = 3600;
constexpr int DAY_SECONDS = 86400;

/* Years are counted from March, so the leap day is last. An era is 400 years. */
constexpr int ERA_DAYS = 146097;
constexpr int DAYS_BEFORE_1970 = 719468;

extern const char *const calendar_month_names[12];
extern const char *const calendar_weekday_names[7];

static inline int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline int64_t floor_modulo(int64_t value, int64_t divisor)
{
    return value - floor_divide(value, divisor) * divisor;
}

/* Returns the days since 1970-01-01. `month` is from 1 to 12, and `day` may be outside the month's range. */
static inline int64_t calendar_date_to_days(int32_t year, int32_t month, int32_t day)
{
    const int64_t era_bias = 1 << 23; /* makes every year positive */
    uint64_t years = (uint64_t)(era_bias * 400 + year - (month <= 2));
    uint64_t months = (uint64_t)month + 9 - 12 * (uint64_t)(month > 2), centuries = years / 100;
    uint64_t days = years * 365 + years / 4 - centuries + centuries / 4 + (153 * months + 2) / 5;
    return (int64_t)days + day - 1 - era_bias * ERA_DAYS - DAYS_BEFORE_1970;
}

static inline int64_t calendar_to_wall_seconds(const sumac_civil_time *civil)
{
    int64_t hours = calendar_date_to_days(civil->year, civil->month, civil->day) * 24 + civil->hour;
    return (hours * 60 + civil->minute) * 60 + civil->second;
}

/* Returns the weekday of `days` since 1970-01-01, with Sunday as 0. */
static inline int32_t calendar_get_weekday(int64_t days)
{
    return (int32_t)floor_modulo(days + 4, 7);
}

static inline bool calendar_is_valid_date(int32_t year, int32_t month, int32_t day)
{
    return month >= 1 && month <= 12 && day >= 1 && (day <= 28 || day <= time_get_days_in_month(year, month));
}

/* A half-open range of wall-clock seconds since 1970 with one UTC offset. A zeroed span is empty. */
typedef struct {
    int64_t start, end;
    int32_t offset;
} sumac_wall_span;

sumac_wall_span zone_find_wall_span(const sumac_zone *zone, int64_t wall_seconds);

/* Returns the expansion of a composite strftime `code` such as %T, or NULL for any other code. */
const char *calendar_expand_code(char code);
