#include "common/expr/time_cache.h"

#include "common/base/memory.h"

sumac_time_cache *time_cache_new(const sumac_zone *zone)
{
    sumac_time_cache *cache = MEM_NEW(sumac_time_cache);
    cache->zone = zone;
    return cache;
}

sumac_time time_cache_wall_to_utc(const sumac_time_cache *cache, int64_t wall_time)
{
    if (cache->zone->period_count == 0)
        return wall_time;
    return wall_time -
           zone_find_wall_span(cache->zone, floor_divide(wall_time, TIME_SECOND)).offset * TIME_SECOND;
}

sumac_calendar_day time_cache_compute_day(const sumac_time_cache *cache, int32_t epoch_day)
{
    int64_t midnight = epoch_day * TIME_DAY;
    sumac_civil_time civil = time_to_civil(midnight, &(sumac_zone){});
    return (sumac_calendar_day){epoch_day, civil.year, (int8_t)civil.month, (int8_t)civil.day,
                                time_cache_wall_to_utc(cache, midnight)};
}

sumac_time call_check_time_range(const sumac_call *call, size_t i, sumac_i128 time, const char *hint)
{
    if (LIKELY(time >= calendar_date_to_days(1, 1, 1) * TIME_DAY &&
               time < calendar_date_to_days(10000, 1, 1) * TIME_DAY))
        return (sumac_time)time;
    return call_reject_word(call, i, call_get_arg_node(call, 0)->type, call_get_word(call, 0, i),
                            "would give a time outside the years 1 to 9999", hint);
}
