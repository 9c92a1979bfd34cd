/* Timestamps, time zones, calendar conversion, parsing and formatting. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* Microseconds since 1970-01-01T00:00:00Z, or WORD_NULL. A date is the first instant of its day. */
typedef int64_t sumac_time;

constexpr int64_t TIME_SECOND = INT64_C(1000000);
constexpr int64_t TIME_DAY = 86400 * TIME_SECOND;

typedef struct {
    int64_t start;  /* seconds since 1970; the first period also covers all earlier times */
    int32_t offset; /* seconds east of UTC */
} sumac_zone_period;

/*
 * A time zone. It is serialized in the plan, so results do not depend on a worker's tzdata. A zone with no
 * periods is UTC.
 */
typedef struct {
    sumac_zone_period *periods;
    size_t period_count;
} sumac_zone;

/* The evidence that a column's dates give about the order of day and month. */
typedef enum : uint8_t {
    DATES_DAY_FIRST = 1 << 0,    /* 25/03/2025 */
    DATES_MONTH_FIRST = 1 << 1,  /* 03/25/2025 or 3/25/25 */
    DATES_AMBIGUOUS = 1 << 2,    /* 03/05/2025 */
    DATES_SHORT_DOTTED = 1 << 3, /* 25.03.25 */
} sumac_date_evidence;

constexpr uint8_t DATES_BOTH_ORDERS = DATES_DAY_FIRST | DATES_MONTH_FIRST;

/* The time settings of a job. Zeroed rules mean UTC with no --date-format. */
typedef struct {
    sumac_zone zone;
    const char *date_format; /* a strptime pattern, tried before the built-in formats; may be NULL */
    sumac_time now;
    uint8_t date_evidence; /* the sumac_date_evidence bits of the column that is being parsed */
} sumac_time_rules;

typedef struct {
    int32_t year, month, day; /* `month` and `day` start at 1 */
    int32_t hour, minute, second, microsecond;
    int32_t weekday; /* Sunday is 0; output only */
    int32_t offset;  /* seconds east of UTC; output only */
} sumac_civil_time;

typedef enum : uint8_t {
    TIME_OK,
    TIME_INVALID,
    TIME_AMBIGUOUS /* the order of day and month is unknown, or contradicts the column's */
} sumac_time_status;

/* Loads the zone `name` from the system's tzdata, or parses it as a fixed offset such as +02:00. */
[[nodiscard]] bool zone_load(const char *name, sumac_zone *zone, sumac_arena *arena, sumac_error *err);
/* Returns the UTC offset at `time`, which is valid in [*start, *end). Either pointer may be NULL. */
int32_t zone_get_offset(const sumac_zone *zone, sumac_time time, sumac_time *start, sumac_time *end);

sumac_civil_time time_to_civil(sumac_time time, const sumac_zone *zone);
/*
 * Resolves a wall time that an offset transition skips or repeats as DuckDB does. Returns WORD_NULL if the
 * result is out of range.
 */
sumac_time time_from_civil(const sumac_civil_time *civil, const sumac_zone *zone);
int32_t time_get_days_in_month(int32_t year, int32_t month);

/* `text` needs no padding. */
sumac_time_status time_parse(sumac_text text, const sumac_time_rules *rules, sumac_time *time);
/*
 * Parses `count` cells into `times`, storing WORD_NULL for an invalid cell. Returns the number of non-NULL
 * cells that failed to parse. This is the hot path.
 */
size_t time_parse_cells(const sumac_text *cells, size_t count, const sumac_time_rules *rules,
                        sumac_time *times);
/* Returns the sumac_date_evidence bits that `text` gives, or 0. */
uint8_t time_detect_date_evidence(sumac_text text);
/* Parses a time of day with no date, such as 9:30, 09:30:00.25 or 9:30 PM. */
[[nodiscard]] bool time_parse_time_of_day(sumac_text text, int64_t *microseconds);
/* Parses `text` by the strptime pattern `format`, with DuckDB's codes. */
[[nodiscard]] bool time_parse_pattern(sumac_text text, sumac_text format, const sumac_zone *zone,
                                      sumac_time *time);

/*
 * These append, in order: ISO 8601 such as 2024-03-05T14:00:00Z, with any nonzero fraction or offset; a date
 * such as 2024-03-05; and the strftime pattern `format`.
 */
void time_format(sumac_time time, const sumac_zone *zone, sumac_buffer *out);
void time_format_date(sumac_time time, const sumac_zone *zone, sumac_buffer *out);
void time_format_pattern(sumac_time time, sumac_text format, const sumac_zone *zone, sumac_buffer *out);
