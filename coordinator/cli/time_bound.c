#include "coordinator/cli/time_bound.h"

#include "common/base/option_parser.h"

#include <stdio.h>

constexpr uint64_t MAX_DURATION = UINT64_C(1000) * 366 * TIME_DAY;

/* Parses one or more amounts with units, as in 1h30m, into microseconds. */
[[nodiscard]] static bool parse_duration(const char *cursor, uint64_t *duration)
{
    static const char units[] = "smhdw";
    static const uint64_t unit_seconds[] = {1, 60, 3600, 86400, 604800};
    *duration = 0;
    do {
        sumac_text digits = {cursor, strspn(cursor, "0123456789.")};
        const char *unit = cursor[digits.len] ? strchr(units, cursor[digits.len]) : nullptr;
        uint64_t amount;
        if (!unit || !parse_scaled_number(digits, unit_seconds[unit - units] * TIME_SECOND, &amount) ||
            (*duration += amount) > MAX_DURATION)
            return false;
        cursor += digits.len + 1;
    } while (*cursor);
    return true;
}

bool parse_time_bound(const char *value, const sumac_time_rules *rules, sumac_time *time, sumac_error *err)
{
    uint64_t duration = 0;
    if (strcmp(value, "now") == 0 || parse_duration(value, &duration)) {
        *time = rules->now - (int64_t)duration;
        return true;
    }
    /* A year, a month or an hour means the start of that period. */
    static const char *const suffixes[] = {"", "-01-01", "-01", ":00"};
    for (size_t i = 0; i < countof(suffixes); i++) {
        char text[128];
        snprintf(text, sizeof text, "%s%s", value, suffixes[i]);
        if (time_parse(text_from_string(text), rules, time) == TIME_OK)
            return true;
    }
    return sumac_fail(err, SUMAC_EUSAGE,
                      "Write a time such as '2026-03-08 09:00', or a duration such as 90m or 30d.",
                      "\"%s\" is neither a time nor a duration", value);
}
