/* The values of --since and --until. */
#pragma once

#include "common/value/time.h"

/* Parses `value`, a time or a duration before `rules->now`, into `*time`. */
[[nodiscard]] bool parse_time_bound(const char *value, const sumac_time_rules *rules, sumac_time *time,
                                    sumac_error *err);
