/*
 * Loads a zone from its TZif file (RFC 8536): the explicit transitions, then the yearly rule in the footer.
 */
#include "common/base/packing.h"
#include "common/value/time_scan.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int LAST_RULE_YEAR = 2300;
constexpr size_t MAX_FILE_BYTES = 64 << 10;
constexpr size_t TYPE_BYTES = 6;
constexpr int MAX_OFFSET_SECONDS = 26 * HOUR_SECONDS;

/* Transitions further than this from 1970 are ignored, because they could overflow as microseconds. */
constexpr int64_t MAX_TRANSITION_SECONDS = INT64_MAX / TIME_SECOND / 2;

typedef struct {
    sumac_zone *zone;
    sumac_arena *arena;
    int64_t last_transition;
} zone_builder;

static void add_period(zone_builder *builder, int64_t start, int32_t offset)
{
    sumac_zone *zone = builder->zone;
    if (zone->period_count && start <= builder->last_transition)
        return;
    builder->last_transition = start;
    if (zone->period_count == 0 || zone->periods[zone->period_count - 1].offset != offset)
        *ARENA_PUSH(builder->arena, zone->periods, zone->period_count) = (sumac_zone_period){start, offset};
}

/* Reads a signed big-endian integer of `len` bytes. */
static int64_t read_integer(const char *bytes, size_t len)
{
    uint64_t word = 0;
    memcpy(&word, bytes, len);
    return (int64_t)be64toh(word) >> (64 - 8 * len);
}

static size_t unpack_count(sumac_cursor *in)
{
    return (uint32_t)read_integer(unpack_bytes(in, 4).data, 4);
}

typedef struct {
    size_t transition_count, type_count;
    sumac_text transitions, transition_types, types;
} tzif_block;

[[nodiscard]] static bool unpack_block(sumac_cursor *in, size_t time_bytes, tzif_block *block)
{
    constexpr size_t PREAMBLE_BYTES = 20;
    if (!text_starts_with(unpack_bytes(in, PREAMBLE_BYTES), TEXT("TZif")))
        return false;
    size_t unused_bytes = unpack_count(in);
    unused_bytes += unpack_count(in);
    unused_bytes += unpack_count(in) * (time_bytes + 4);
    block->transition_count = unpack_count(in);
    block->type_count = unpack_count(in);
    unused_bytes += unpack_count(in);
    block->transitions = unpack_bytes(in, block->transition_count * time_bytes);
    block->transition_types = unpack_bytes(in, block->transition_count);
    block->types = unpack_bytes(in, block->type_count * TYPE_BYTES);
    unpack_bytes(in, unused_bytes);
    return !in->has_error;
}

static bool add_transition(zone_builder *builder, const tzif_block *block, int64_t start, size_t type_index)
{
    if (type_index >= block->type_count)
        return false;
    int64_t offset = read_integer(block->types.data + type_index * TYPE_BYTES, 4);
    if (start >= -MAX_TRANSITION_SECONDS && start <= MAX_TRANSITION_SECONDS)
        add_period(builder, start, (int32_t)offset);
    return llabs(offset) <= MAX_OFFSET_SECONDS;
}

/* Consumes a zone abbreviation such as CET or <+0530>. */
static bool scan_rule_name(sumac_time_scanner *scan)
{
    const char *start = scan->position;
    bool is_bracketed = scan_byte(scan, '<');
    while (is_bracketed ? peek_byte(scan) && !scan_byte(scan, '>') : peek_byte(scan) >= 'A')
        scan->position++;
    return scan->position > start;
}

/* Consumes [-]h[:mm[:ss]] into `*seconds`. */
static bool scan_rule_seconds(sumac_time_scanner *scan, int32_t *seconds)
{
    bool is_negative = !scan_byte(scan, '+') && scan_byte(scan, '-');
    int32_t parts[3] = {};
    for (size_t i = 0; i < countof(parts) && (i == 0 || scan_byte(scan, ':')); i++)
        if (!scan_digits(scan, 1, 3, &parts[i]))
            return false;
    *seconds = (parts[0] * HOUR_SECONDS + parts[1] * MINUTE_SECONDS + parts[2]) * (is_negative ? -1 : 1);
    return true;
}

typedef struct {
    int32_t month, week, weekday; /* week 5 means the last week of the month */
    int32_t second;               /* wall-clock second of the day, before the transition */
} transition_rule;

/* Consumes a rule such as ",M3.5.0/2", the only form that tzdata uses for an actual transition. */
static bool scan_transition_rule(sumac_time_scanner *scan, transition_rule *rule)
{
    rule->second = 2 * HOUR_SECONDS;
    return scan_byte(scan, ',') && scan_byte(scan, 'M') && scan_digits(scan, 1, 2, &rule->month) &&
           rule->month >= 1 && rule->month <= 12 && scan_byte(scan, '.') &&
           scan_digits(scan, 1, 1, &rule->week) && scan_byte(scan, '.') &&
           scan_digits(scan, 1, 1, &rule->weekday) &&
           (!scan_byte(scan, '/') || scan_rule_seconds(scan, &rule->second));
}

static int64_t rule_to_wall_seconds(const transition_rule *rule, int32_t year)
{
    int64_t month_start = calendar_date_to_days(year, rule->month, 1);
    int64_t day_offset =
        floor_modulo(rule->weekday - calendar_get_weekday(month_start), 7) + (rule->week - 1) * INT64_C(7);
    if (day_offset >= time_get_days_in_month(year, rule->month))
        day_offset -= 7;
    return (month_start + day_offset) * DAY_SECONDS + rule->second;
}

/*
 * Adds the periods of a `footer` such as CET-1CEST,M3.5.0,M10.5.0/3, whose offsets are positive west of UTC.
 * If it has no rule, the last offset applies indefinitely.
 */
static void add_rule_periods(zone_builder *builder, sumac_text footer)
{
    static const sumac_zone utc;
    sumac_time_scanner scan = scanner_from_text(footer);
    int32_t standard_offset;
    if (!scan_byte(&scan, '\n') || !scan_rule_name(&scan) || !scan_rule_seconds(&scan, &standard_offset) ||
        !scan_rule_name(&scan))
        return;
    int32_t dst_offset = standard_offset - HOUR_SECONDS;
    transition_rule start_rule, end_rule;
    if ((peek_byte(&scan) != ',' && !scan_rule_seconds(&scan, &dst_offset)) ||
        !scan_transition_rule(&scan, &start_rule) || !scan_transition_rule(&scan, &end_rule))
        return;

    int32_t first_year = time_to_civil(MAX(builder->last_transition, 0) * TIME_SECOND, &utc).year;
    for (int32_t year = first_year; year <= LAST_RULE_YEAR; year++) {
        int64_t dst_start = rule_to_wall_seconds(&start_rule, year) + standard_offset,
                dst_end = rule_to_wall_seconds(&end_rule, year) + dst_offset;
        add_period(builder, MIN(dst_start, dst_end), dst_start < dst_end ? -dst_offset : -standard_offset);
        add_period(builder, MAX(dst_start, dst_end), dst_start < dst_end ? -standard_offset : -dst_offset);
    }
}

[[nodiscard]] static bool parse_tzif(zone_builder *builder, sumac_text file)
{
    sumac_cursor in = cursor_from_text(file);
    tzif_block block;
    /* Skips the first block, which duplicates the second with 32-bit times. */
    if (!unpack_block(&in, 4, &block) || !unpack_block(&in, 8, &block) ||
        !add_transition(builder, &block, -MAX_TRANSITION_SECONDS, 0))
        return false;
    for (size_t i = 0; i < block.transition_count; i++)
        if (!add_transition(builder, &block, read_integer(block.transitions.data + 8 * i, 8),
                            (uint8_t)block.transition_types.data[i]))
            return false;
    add_rule_periods(builder, text_from_range(in.position, in.end));
    return true;
}

static bool load_zone_file(zone_builder *builder, const char *name)
{
    const char *directory = getenv("TZDIR");
    sumac_text path = arena_printf(builder->arena, "%s/%s",
                                   directory && *directory ? directory : "/usr/share/zoneinfo", name);
    FILE *file = strstr(name, "..") ? nullptr : fopen(path.data, "rbe");
    if (!file)
        return false;
    sumac_buffer bytes = {};
    bytes.len = fread(buffer_reserve(&bytes, MAX_FILE_BYTES), 1, MAX_FILE_BYTES, file);
    (void)fclose(file);
    bool is_valid = parse_tzif(builder, buffer_get_text(&bytes));
    buffer_free(&bytes);
    return is_valid;
}

bool zone_load(const char *name, sumac_zone *zone, sumac_arena *arena, sumac_error *err)
{
    *zone = (sumac_zone){};
    zone_builder builder = {.zone = zone, .arena = arena};
    sumac_time_scanner scan = scanner_from_text(text_from_string(name));
    if (scan_zone(&scan) && scan.position == scan.end) {
        if (scan.civil.offset)
            add_period(&builder, -MAX_TRANSITION_SECONDS, scan.civil.offset);
        return true;
    }
    errno = 0;
    if (load_zone_file(&builder, name))
        return true;
    *zone = (sumac_zone){};
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EIO || errno == EACCES)
        return sumac_fail_errno(err, nullptr, "cannot read the time zone \"%s\"", name);
    return sumac_fail(
        err, SUMAC_EUSAGE,
        "Specify a name from the tzdata package, such as Europe/Berlin, or an offset such as +02:00.",
        "unknown time zone \"%s\"", name);
}
