/* Date and time functions: field extraction, and conversion to and from numbers and strings. */
#include "common/expr/bind.h"
#include "common/expr/interval.h"
#include "common/expr/time_cache.h"
#include "common/value/order.h"

static inline sumac_calendar_day get_row_day(const sumac_call *call, size_t i)
{
    return time_cache_time_to_day(call_get_time_cache(call), call_get_word(call, 0, i));
}

/* Returns the microseconds since local midnight. */
static inline uint64_t get_row_time_of_day(const sumac_call *call, size_t i)
{
    return (uint64_t)floor_modulo(
        time_cache_utc_to_wall(call_get_time_cache(call), call_get_word(call, 0, i)), TIME_DAY);
}

static inline int64_t get_iso_weekday(sumac_calendar_day day)
{
    return calendar_get_weekday(day.epoch_day - 1) + 1;
}

static inline int64_t get_day_of_year(sumac_calendar_day day)
{
    return day.epoch_day - calendar_date_to_days(day.year, 1, 1) + 1;
}

/* Returns the Thursday of the row's ISO week, which determines the ISO year. */
static inline sumac_calendar_day get_week_thursday(const sumac_call *call, size_t i)
{
    sumac_calendar_day day = get_row_day(call, i);
    return time_cache_get_day(call_get_time_cache(call), day.epoch_day + 4 - get_iso_weekday(day));
}

#define PART_KERNEL(name, value)                                                                             \
    static inline sumac_number compute_##name(const sumac_call *call, size_t i)                              \
    {                                                                                                        \
        return number_make_narrow((int64_t)(value), 0);                                                      \
    }                                                                                                        \
    WORD_KERNEL(eval_##name, compute_##name)

PART_KERNEL(year, get_row_day(call, i).year)
PART_KERNEL(isoyear, get_week_thursday(call, i).year)
PART_KERNEL(quarter, (get_row_day(call, i).month + 2) / 3)
PART_KERNEL(month, get_row_day(call, i).month)
PART_KERNEL(week, (get_day_of_year(get_week_thursday(call, i)) + 6) / 7)
PART_KERNEL(day, get_row_day(call, i).day)
PART_KERNEL(dayofyear, get_day_of_year(get_row_day(call, i)))
PART_KERNEL(dayofweek, calendar_get_weekday(get_row_day(call, i).epoch_day))
PART_KERNEL(isodow, get_iso_weekday(get_row_day(call, i)))
PART_KERNEL(hour, get_row_time_of_day(call, i) / TIME_HOUR)
PART_KERNEL(minute, get_row_time_of_day(call, i) % TIME_HOUR / TIME_MINUTE)
PART_KERNEL(second, get_row_time_of_day(call, i) % TIME_MINUTE / TIME_SECOND)
PART_KERNEL(millisecond, get_row_time_of_day(call, i) % TIME_MINUTE / 1000)
PART_KERNEL(microsecond, get_row_time_of_day(call, i) % TIME_MINUTE)

static inline sumac_time compute_date(const sumac_call *call, size_t i)
{
    return get_row_day(call, i).start_time;
}

static inline sumac_time compute_last_day(const sumac_call *call, size_t i)
{
    return time_cache_get_day(call_get_time_cache(call),
                              month_index_to_epoch_day(day_to_month_index(get_row_day(call, i)) + 1) - 1)
        .start_time;
}

static inline sumac_number compute_epoch(const sumac_call *call, size_t i)
{
    sumac_time time = call_get_word(call, 0, i);
    if (time % TIME_SECOND == 0)
        return number_make_narrow(time / TIME_SECOND, 0);
    return number_normalize(number_from_i128(time, 6, call->arena), call->arena);
}

/* Here and in time_from_epoch_units, `variant` is the number of microseconds per unit. */
static inline sumac_number time_to_epoch_units(const sumac_call *call, size_t i)
{
    return number_from_i128(floor_divide(call_get_word(call, 0, i), call->node->function->variant), 0,
                            call->arena);
}

static inline sumac_time time_from_epoch_units(const sumac_call *call, size_t i)
{
    sumac_number count = call_get_word(call, 0, i);
    int unit_us = call->node->function->variant;
    sumac_i128 time = (sumac_i128)number_get_coefficient(count) * unit_us;
    if (number_get_tag(count) != 0) {
        sumac_number microseconds = number_multiply(count, number_make_narrow(unit_us, 0), call->arena);
        time = microseconds == WORD_NULL ? INT64_MAX : call_round_to_integer(call, microseconds);
    }
    return call_check_time_range(call, i, time,
                                 "to_timestamp() takes seconds, epoch_ms() milliseconds and make_timestamp() "
                                 "microseconds.");
}

static inline sumac_time compute_make_date(const sumac_call *call, size_t i)
{
    int64_t year = call_get_integer(call, 0, i), month = call_get_integer(call, 1, i),
            day = call_get_integer(call, 2, i);
    bool is_in_range = MIN(year, MIN(month, day)) >= 1 && MAX(year, MAX(month, day)) <= 9999;
    if (is_in_range && calendar_is_valid_date((int32_t)year, (int32_t)month, (int32_t)day))
        return time_cache_get_day(call_get_time_cache(call),
                                  calendar_date_to_days((int32_t)year, (int32_t)month, (int32_t)day))
            .start_time;
    call_reject_row(
        call, i, arena_printf(call->arena, "%jd-%02jd-%02jd", (intmax_t)year, (intmax_t)month, (intmax_t)day),
        "is not a date", nullptr);
    return WORD_NULL;
}

static bool has_only_codes(sumac_text format, const char *codes)
{
    for (const char *cursor = format.data; (cursor = strchr(cursor, '%')); cursor += 2) {
        cursor += cursor[1] == '-';
        if (!cursor[1] || !strchr(codes, cursor[1]))
            return false;
    }
    return strlen(format.data) == format.len;
}

#define MONTH_CODES "%YymbBh"
#define DAY_CODES MONTH_CODES "dejaAuwUWVGFDx"
#define HOUR_CODES DAY_CODES "HIp"
#define MINUTE_CODES HOUR_CODES "MR"

typedef enum : uint8_t {
    GRANULARITY_FULL,
    GRANULARITY_MONTH,
    GRANULARITY_DAY,
    GRANULARITY_HOUR,
    GRANULARITY_MINUTE
} format_granularity;

static format_granularity get_format_granularity(const sumac_expr_node *format)
{
    static const char *const codes[] = {MONTH_CODES, DAY_CODES, HOUR_CODES, MINUTE_CODES};
    for (size_t i = 0; format->is_constant && i < countof(codes); i++)
        if (has_only_codes(format->text, codes[i]))
            return (format_granularity)(GRANULARITY_MONTH + i);
    return GRANULARITY_FULL;
}

/*
 * Returns the index of the period that contains the row's time. All times in one period format to the same
 * string.
 */
static inline int64_t get_row_period(const sumac_call *call, size_t i, format_granularity granularity)
{
    if (granularity <= GRANULARITY_DAY)
        return granularity == GRANULARITY_MONTH ? day_to_month_index(get_row_day(call, i))
                                                : get_row_day(call, i).epoch_day;
    int64_t wall_time = time_cache_utc_to_wall(call_get_time_cache(call), call_get_word(call, 0, i));
    return granularity == GRANULARITY_HOUR ? floor_divide(wall_time, TIME_HOUR)
                                           : floor_divide(wall_time, TIME_MINUTE);
}

static void eval_strftime(const sumac_call *call)
{
    constexpr size_t CACHE_SLOTS = 512;
    struct {
        int64_t period;
        const sumac_text *text;
    } cache[CACHE_SLOTS] = {};
    format_granularity granularity = get_format_granularity(call_get_arg_node(call, 1));
    bool is_null[BATCH_ROWS];
    call_find_nulls(call, is_null);
    for (size_t i = 0; i < call->count; i++) {
        call->cells[i] = TEXT_NULL;
        if (is_null[i])
            continue;
        int64_t period = granularity == GRANULARITY_FULL ? (int64_t)i : get_row_period(call, i, granularity);
        size_t slot = (uint64_t)period % CACHE_SLOTS;
        if (cache[slot].text && cache[slot].period == period) {
            call->cells[i] = *cache[slot].text;
            continue;
        }
        time_format_pattern(call_get_word(call, 0, i), call_get_text(call, 1, i), &call->rules->zone,
                            &call->workspace->text);
        call->cells[i] = call_finish_text(call);
        cache[slot].period = period;
        cache[slot].text = &call->cells[i];
    }
}

/* `variant` is true for try_strptime, which returns NULL instead of rejecting the row. */
static inline sumac_time compute_strptime(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    sumac_time time;
    if (time_parse_pattern(text, call_get_text(call, 1, i), &call->rules->zone, &time))
        return time;
    if (!call->node->function->variant && !(call->has_null_tokens && cell_is_null_token(text)))
        call_reject_row(call, i, text, "is not a time in the format given to strptime",
                        "try_strptime returns NULL for such a value.");
    return WORD_NULL;
}

WORD_KERNEL(eval_date, compute_date)
WORD_KERNEL(eval_last_day, compute_last_day)
WORD_KERNEL(eval_epoch, compute_epoch)
WORD_KERNEL(eval_to_epoch_units, time_to_epoch_units)
WORD_KERNEL(eval_from_epoch_units, time_from_epoch_units)
WORD_KERNEL(eval_make_date, compute_make_date)
WORD_KERNEL(eval_strptime, compute_strptime)

static void eval_now(const sumac_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        call->words[i] = call->rules->now;
}

/* Validates a constant format. A conversion code is unknown if formatting leaves it unchanged. */
[[nodiscard]] static bool check_format(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    const sumac_expr_node *format = expr_pool_get_node(exprs, node->args[1]);
    sumac_buffer out = {};
    bool is_valid = true;
    const char *cursor = format->is_constant ? strchr(format->text.data, '%') : nullptr;
    while (cursor && is_valid) {
        sumac_text code = {cursor, strnlen(cursor, cursor[1] == '-' ? 3 : 2)};
        out.len = 0;
        time_format_pattern(0, code, &(sumac_zone){}, &out);
        is_valid =
            !text_equal(buffer_get_text(&out), code) ||
            sumac_fail(err, SUMAC_EUSAGE, "The codes are %Y %m %d %H %M %S and others; %% is a percent sign.",
                       "\"%.*s\" is not a valid time format code", TEXT_ARG(code));
        cursor = strchr(cursor + code.len, '%');
    }
    buffer_free(&out);
    return is_valid;
}

/* Accepts the format as either argument, as DuckDB does. */
static sumac_expr bind_strftime(sumac_expr_binder *binder, const sumac_function *function,
                                const sumac_expr *args, size_t count)
{
    const sumac_expr_node *first = binder_get_node(binder, args[0]);
    bool is_swapped = first->is_constant && memchr(first->text.data, '%', first->text.len);
    return bind_by_signature(binder, function, (const sumac_expr[]){args[is_swapped], args[!is_swapped]},
                             count);
}

/* `variant` is the strftime conversion code. */
static sumac_expr bind_day_or_month_name(sumac_expr_binder *binder, const sumac_function *function,
                                         const sumac_expr *args, size_t count)
{
    (void)count;
    const char code[] = {'%', (char)function->variant};
    return BIND(binder, "strftime", args[0],
                expr_pool_add_string(binder->exprs, (sumac_text){code, sizeof code}));
}

static sumac_expr bind_epoch(sumac_expr_binder *binder, const sumac_function *function,
                             const sumac_expr *args, size_t count)
{
    const sumac_expr_node *arg = binder_get_node(binder, args[0]);
    return node_is_interval(arg) ? bind_call(binder, "seconds of interval", arg->args, arg->arg_count)
                                 : bind_by_signature(binder, function, args, count);
}

/* epoch_ms converts in both directions, depending on the argument type. A cell is treated as a number. */
static sumac_expr bind_epoch_ms(sumac_expr_binder *binder, const sumac_function *function,
                                const sumac_expr *args, size_t count)
{
    return type_is_time(binder_get_node(binder, args[0])->type)
               ? bind_call(binder, "milliseconds of time", args, count)
               : bind_by_signature(binder, function, args, count);
}

static sumac_expr bind_today(sumac_expr_binder *binder, const sumac_function *function,
                             const sumac_expr *args, size_t count)
{
    (void)function;
    return BIND(binder, "date", bind_call(binder, "now", args, count));
}

static sumac_expr bind_date_part(sumac_expr_binder *binder, const sumac_function *function,
                                 const sumac_expr *args, size_t count)
{
    (void)function, (void)count;
    if (!binder_get_node(binder, args[0])->is_constant)
        return BIND_FAIL(binder, nullptr,
                         "the first argument of date_part must be a constant string, such as 'month'");
    sumac_text part = binder_get_node(binder, args[0])->text;
    const char *unit = time_unit_get_canonical_name(part);
    for (const sumac_function *entry = time_functions; entry->signature; entry++)
        for (size_t i = 0; entry->result_type == TYPE_NUMBER && i < countof(entry->names) && entry->names[i];
             i++)
            if (text_equal_nocase(unit ? text_from_string(unit) : part, text_from_string(entry->names[i])))
                return BIND(binder, entry->names[0], args[1]);
    return BIND_FAIL(
        binder,
        "Specify one in quotes: year, quarter, month, week, day, dow, doy, hour, minute, second or epoch.",
        "\"%.*s\" is not a date or time part", TEXT_ARG(part));
}

const sumac_function time_functions[] = {
    {{"year"}, "m", TYPE_NUMBER, .eval = eval_year},
    {{"isoyear"}, "m", TYPE_NUMBER, .eval = eval_isoyear},
    {{"quarter"}, "m", TYPE_NUMBER, .eval = eval_quarter},
    {{"month"}, "m", TYPE_NUMBER, .eval = eval_month},
    {{"week", "weekofyear"}, "m", TYPE_NUMBER, .eval = eval_week},
    {{"day", "dayofmonth"}, "m", TYPE_NUMBER, .eval = eval_day},
    {{"dayofyear", "doy"}, "m", TYPE_NUMBER, .eval = eval_dayofyear},
    {{"dayofweek", "weekday", "dow"}, "m", TYPE_NUMBER, .eval = eval_dayofweek},
    {{"isodow"}, "m", TYPE_NUMBER, .eval = eval_isodow},
    {{"hour"}, "m", TYPE_NUMBER, .eval = eval_hour},
    {{"minute"}, "m", TYPE_NUMBER, .eval = eval_minute},
    {{"second"}, "m", TYPE_NUMBER, .eval = eval_second},
    {{"millisecond"}, "m", TYPE_NUMBER, .eval = eval_millisecond},
    {{"microsecond"}, "m", TYPE_NUMBER, .eval = eval_microsecond},
    {{"date_part", "datepart"}, "Tm", .bind = bind_date_part},
    {{"dayname"}, "m", .variant = 'A', .bind = bind_day_or_month_name},
    {{"monthname"}, "m", .variant = 'B', .bind = bind_day_or_month_name},
    {{"date"}, "m", TYPE_DATE, .eval = eval_date},
    {{"last_day"}, "m", TYPE_DATE, .eval = eval_last_day},
    {{"make_date"}, "nnn", TYPE_DATE, .eval = eval_make_date},
    {{"epoch"}, "m", TYPE_NUMBER, eval_epoch, .bind = bind_epoch},
    {{"epoch_us"}, "m", TYPE_NUMBER, eval_to_epoch_units, .variant = 1},
    {{"milliseconds of time"}, "m", TYPE_NUMBER, eval_to_epoch_units, .variant = 1000},
    {{"to_timestamp"}, "n", TYPE_TIME, eval_from_epoch_units, .variant = TIME_SECOND},
    {{"epoch_ms"}, "n", TYPE_TIME, eval_from_epoch_units, 1000, .bind = bind_epoch_ms},
    {{"make_timestamp"}, "n", TYPE_TIME, eval_from_epoch_units, .variant = 1},
    {{"strftime"}, "mt", TYPE_TEXT, eval_strftime, .bind = bind_strftime, .prepare = check_format},
    {{"strptime"}, "tt", TYPE_TIME, eval_strptime, .prepare = check_format},
    {{"try_strptime"}, "tt", TYPE_TIME, eval_strptime, .variant = true, .prepare = check_format},
    {{"now", "current_timestamp"}, "", TYPE_TIME, .eval = eval_now},
    {{"today", "current_date"}, "", .bind = bind_today},
    {.signature = nullptr},
};
