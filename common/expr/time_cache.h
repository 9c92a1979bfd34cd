/*
 * A cache of UTC offsets and calendar days in the job's time zone. It is effective because most rows repeat
 * the days of earlier rows. A wall time is a local time in microseconds, counted as if the zone were UTC.
 */
#pragma once

#include "common/expr/kernel.h"
#include "common/value/calendar.h"

constexpr int64_t TIME_MINUTE = MINUTE_SECONDS * TIME_SECOND;
constexpr int64_t TIME_HOUR = HOUR_SECONDS * TIME_SECOND;

typedef struct {
    int32_t epoch_day; /* days since 1970-01-01 */
    int32_t year;
    int8_t month, day; /* 1-based; month 0 indicates an empty slot */
    sumac_time start_time;
} sumac_calendar_day;

typedef struct {
    sumac_time start, end;
    int64_t offset;
} sumac_offset_span;

/* The day slots cover 11 years. The span slots, indexed by a time's high bits, cover 18 years. */
constexpr size_t TIME_CACHE_DAY_SLOTS = 4096;
constexpr size_t TIME_CACHE_SPAN_SLOTS = 1024;
constexpr int TIME_CACHE_SPAN_SHIFT = 39;

typedef struct sumac_time_cache {
    const sumac_zone *zone;
    sumac_offset_span spans[TIME_CACHE_SPAN_SLOTS];
    sumac_calendar_day days[TIME_CACHE_DAY_SLOTS];
} sumac_time_cache;

sumac_time_cache *time_cache_new(const sumac_zone *zone);
sumac_calendar_day time_cache_compute_day(const sumac_time_cache *cache, int32_t epoch_day);
sumac_time time_cache_wall_to_utc(const sumac_time_cache *cache, int64_t wall_time);
/* Returns `time` if it is within the years 1 to 9999. Otherwise rejects row `i` and returns WORD_NULL. */
sumac_time call_check_time_range(const sumac_call *call, size_t i, sumac_i128 time, const char *hint);

static inline sumac_time_cache *call_get_time_cache(const sumac_call *call)
{
    if (UNLIKELY(!call->workspace->time_cache))
        call->workspace->time_cache = time_cache_new(&call->rules->zone);
    return call->workspace->time_cache;
}

static inline sumac_offset_span time_cache_get_span(sumac_time_cache *cache, sumac_time time)
{
    if (cache->zone->period_count == 0)
        return (sumac_offset_span){INT64_MIN, INT64_MAX, 0};
    sumac_offset_span *span =
        &cache->spans[((uint64_t)time >> TIME_CACHE_SPAN_SHIFT) % TIME_CACHE_SPAN_SLOTS];
    if (UNLIKELY(time < span->start || time >= span->end))
        span->offset = zone_get_offset(cache->zone, time, &span->start, &span->end) * TIME_SECOND;
    return *span;
}

static inline int64_t time_cache_utc_to_wall(sumac_time_cache *cache, sumac_time time)
{
    return time + time_cache_get_span(cache, time).offset;
}

static inline sumac_calendar_day time_cache_get_day(sumac_time_cache *cache, int64_t epoch_day)
{
    sumac_calendar_day *day = &cache->days[(uint64_t)epoch_day % TIME_CACHE_DAY_SLOTS];
    if (UNLIKELY(day->epoch_day != epoch_day || !day->month))
        *day = time_cache_compute_day(cache, (int32_t)epoch_day);
    return *day;
}

static inline sumac_calendar_day time_cache_time_to_day(sumac_time_cache *cache, sumac_time time)
{
    return time_cache_get_day(cache, floor_divide(time_cache_utc_to_wall(cache, time), TIME_DAY));
}

/* Returns the number of months since January of the year 0. */
static inline int64_t day_to_month_index(sumac_calendar_day day)
{
    return day.year * INT64_C(12) + day.month - 1;
}

/* Returns the first day of the month `month_index`, in days since 1970-01-01. */
static inline int64_t month_index_to_epoch_day(int64_t month_index)
{
    return calendar_date_to_days((int32_t)floor_divide(month_index, 12),
                                 (int32_t)floor_modulo(month_index, 12) + 1, 1);
}
