/* Interval arithmetic and time bucketing. Days and months are counted in the local time of the job's zone. */
#include "common/expr/interval.h"

#include "common/expr/time_cache.h"
#include "common/value/digits.h"

#include <math.h>
#include <stdlib.h>

constexpr int DAYS_PER_MONTH = 30; /* nominal length, as in DuckDB */
constexpr size_t PART_COUNT = 3;

/* Adding this many years moves any time out of range, and adding fewer cannot overflow. */
constexpr int MAX_YEARS = 20000;

bool node_is_interval(const sumac_expr_node *node)
{
    return node->function == &interval_functions[0];
}

bool expr_pool_is_interval(const sumac_expr_pool *exprs, sumac_expr expr)
{
    return node_is_interval(expr_pool_get_node(exprs, expr));
}

static bool interval_from_doubles(double months, double days, double microseconds, sumac_interval *interval)
{
    days += (months - trunc(months)) * DAYS_PER_MONTH;
    microseconds += (days - trunc(days)) * (double)TIME_DAY;
    const double max_days = MAX_YEARS * 366;
    if (!(fabs(months) <= MAX_YEARS * 12 && fabs(days) <= max_days &&
          fabs(microseconds) <= max_days * TIME_DAY))
        return false;
    *interval = (sumac_interval){(int64_t)months, (int64_t)days, llround(microseconds)};
    return true;
}

/*
 * Converts fractional months to days and fractional days to microseconds. Returns false if the interval
 * exceeds MAX_YEARS.
 */
static inline bool interval_from_numbers(sumac_number months, sumac_number days, sumac_number microseconds,
                                         sumac_interval *interval)
{
    *interval = (sumac_interval){number_get_coefficient(months), number_get_coefficient(days),
                                 number_get_coefficient(microseconds)};
    if (LIKELY(number_get_tag(months | days | microseconds) == 0))
        return llabs(interval->months) <= MAX_YEARS * 12 && llabs(interval->days) <= MAX_YEARS * 366;
    return interval_from_doubles(number_to_double(months), number_to_double(days),
                                 number_to_double(microseconds), interval);
}

/* Reads an interval from the call's last three arguments. Rejects row `i` if it is too long. */
static inline bool get_interval_args(const sumac_call *call, size_t i, sumac_interval *interval)
{
    size_t first = call->node->arg_count - PART_COUNT;
    if (interval_from_numbers(call_get_word(call, first, i), call_get_word(call, first + 1, i),
                              call_get_word(call, first + 2, i), interval))
        return true;
    call_reject_row(call, i, TEXT("INTERVAL"), "is longer than 20,000 years", nullptr);
    return false;
}

static void append_unit_count(sumac_buffer *out, int64_t count, const char *unit)
{
    if (count)
        buffer_printf(out, "%jd %s%s ", (intmax_t)count, unit, llabs(count) == 1 ? "" : "s");
}

/* Formats an interval as DuckDB does: 1 year 2 days 03:04:05.5. */
static inline sumac_text format_interval(const sumac_call *call, size_t i)
{
    sumac_buffer *out = &call->workspace->text;
    sumac_interval interval;
    if (!get_interval_args(call, i, &interval))
        return TEXT_NULL;
    append_unit_count(out, interval.months / 12, "year");
    append_unit_count(out, interval.months % 12, "month");
    append_unit_count(out, interval.days, "day");
    if (interval.microseconds || out->len == 0) {
        intmax_t magnitude = llabs(interval.microseconds);
        buffer_printf(out, "%s%02jd:%02jd:%s", interval.microseconds < 0 ? "-" : "", magnitude / TIME_HOUR,
                      magnitude % TIME_HOUR / TIME_MINUTE,
                      magnitude % TIME_MINUTE < 10 * TIME_SECOND ? "0" : "");
        number_format(number_normalize(number_make_narrow(magnitude % TIME_MINUTE, 6), call->arena), out);
    } else {
        out->len--;
    }
    return call_finish_text(call);
}

/* The inverse of format_interval. Returns false for any other text. */
static bool parse_formatted_interval(sumac_text text, sumac_interval *interval)
{
    *interval = (sumac_interval){};
    while (text.len) {
        int64_t sign = text.data[0] == '-' ? -1 : 1, count = 0, microseconds;
        text_advance(&text, sign < 0);
        for (; text.len && is_digit(text.data[0]) && count < INT32_MAX / 10; text_advance(&text, 1))
            count = count * 10 + (text.data[0] - '0');
        if (text_starts_with(text, TEXT(":"))) {
            char time_of_day[sizeof "0:00:00.000000" + SUMAC_PADDING] = "0";
            if (text.len > strlen(":00:00.000000"))
                return false;
            memcpy(time_of_day + 1, text.data, text.len);
            if (!time_parse_time_of_day((sumac_text){time_of_day, text.len + 1}, &microseconds))
                return false;
            interval->microseconds = sign * (count * TIME_HOUR + microseconds);
            return true;
        }
        if (text_starts_with(text, TEXT(" day")))
            interval->days = sign * count;
        else if (text_starts_with(text, TEXT(" year")) || text_starts_with(text, TEXT(" month")))
            interval->months += sign * count * (text.data[1] == 'y' ? 12 : 1);
        else
            return false;
        const char *space = memchr(text.data + 1, ' ', text.len - 1);
        text_advance(&text, space ? (size_t)(space + 1 - text.data) : text.len);
    }
    return true;
}

/* The function's `variant` is the index of the part. */
static inline sumac_number parse_interval_part(const sumac_call *call, size_t i)
{
    sumac_interval interval;
    if (!parse_formatted_interval(call_get_text(call, 0, i), &interval)) {
        call_reject_row(call, i, call_get_text(call, 0, i), "is not an interval", nullptr);
        return WORD_NULL;
    }
    const int64_t parts[] = {interval.months, interval.days, interval.microseconds};
    return number_from_i128(parts[call->node->function->variant], 0, call->arena);
}

static inline sumac_number compute_interval_seconds(const sumac_call *call, size_t i)
{
    sumac_interval interval;
    if (!get_interval_args(call, i, &interval))
        return WORD_NULL;
    int64_t days = interval.months % 12 * DAYS_PER_MONTH + interval.days;
    int64_t years = interval.months / 12 * (365 * TIME_DAY + TIME_DAY / 4);
    return number_normalize(number_from_i128(years + days * TIME_DAY + interval.microseconds, 6, call->arena),
                            call->arena);
}

/* Adds an interval to a time. Adding months clamps the day to the last day of the target month. */
static inline sumac_time add_interval(const sumac_call *call, size_t i)
{
    sumac_time time = call_get_word(call, 0, i);
    sumac_interval interval;
    if (!get_interval_args(call, i, &interval))
        return WORD_NULL;
    if (interval.months || interval.days) {
        sumac_time_cache *cache = call_get_time_cache(call);
        int64_t days = interval.days;
        if (interval.months) {
            sumac_calendar_day day = time_cache_time_to_day(cache, time);
            int64_t month = day_to_month_index(day) + interval.months;
            days += MIN(month_index_to_epoch_day(month) + day.day, month_index_to_epoch_day(month + 1)) - 1 -
                    day.epoch_day;
        }
        /* If the resulting local time is ambiguous, keep the original UTC offset. */
        int64_t offset = time_cache_get_span(cache, time).offset;
        time += days * TIME_DAY;
        if (time_cache_get_span(cache, time).offset != offset)
            time = time_cache_wall_to_utc(cache, time + offset);
    }
    return call_check_time_range(call, i, (sumac_i128)time + interval.microseconds, nullptr);
}

TEXT_KERNEL(eval_format_interval, format_interval)
WORD_KERNEL(eval_interval_part, parse_interval_part)
WORD_KERNEL(eval_interval_seconds, compute_interval_seconds)
WORD_KERNEL(eval_add_interval, add_interval)

/*
 * Validates the bucket width, or the unit of date_diff, in the call's last three arguments, and stores it in
 * node->prepared.
 */
[[nodiscard]] static bool prepare_width(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    sumac_number parts[PART_COUNT];
    bool is_valid = true;
    for (size_t i = 0; i < PART_COUNT; i++) {
        parts[i] = expr_pool_get_node(exprs, node->args[node->arg_count - PART_COUNT + i])->word;
        is_valid = is_valid && parts[i] != WORD_NULL && number_get_sign(parts[i]) >= 0;
    }
    sumac_interval *width = ARENA_NEW(expr_pool_get_arena(exprs), sumac_interval);
    node->prepared = width;
    is_valid = is_valid && interval_from_numbers(parts[0], parts[1], parts[2], width);
    return (is_valid && (width->months > 0) != (width->days > 0 || width->microseconds > 0)) ||
           sumac_fail(err, SUMAC_EUSAGE, nullptr,
                      "the width of a bucket must be positive, and must not mix months with smaller units");
}

/*
 * Returns the start of the bucket that contains `time`. The two occurrences of a repeated local hour have
 * separate buckets. A start that falls into a gap moves to the offset transition.
 */
static inline sumac_time compute_subday_bucket(sumac_time_cache *cache, sumac_time time, int64_t width,
                                               int64_t origin)
{
    sumac_offset_span span = time_cache_get_span(cache, time);
    sumac_time start = time - floor_modulo(time + span.offset - origin, width);
    if (LIKELY(start >= span.start))
        return start;
    return MIN(time_cache_wall_to_utc(cache, start + span.offset), span.start);
}

/* The arguments are the time, the origin and the three parts of the width. */
static inline sumac_time compute_time_bucket(const sumac_call *call, size_t i)
{
    const sumac_interval *width = call->node->prepared;
    sumac_time_cache *cache = call_get_time_cache(call);
    sumac_time time = call_get_word(call, 0, i), origin = call_get_word(call, 1, i);
    if (width->months) {
        int64_t month = day_to_month_index(time_cache_time_to_day(cache, time));
        if (width->months > 1)
            month -= floor_modulo(month - day_to_month_index(time_cache_time_to_day(cache, origin)),
                                  width->months);
        return time_cache_get_day(cache, month_index_to_epoch_day(month)).start_time;
    }
    int64_t length = width->days * TIME_DAY + width->microseconds,
            wall_origin = time_cache_utc_to_wall(cache, origin);
    if (length % TIME_DAY || wall_origin % TIME_DAY)
        return compute_subday_bucket(cache, time, length, wall_origin);
    int64_t wall_time = time_cache_utc_to_wall(cache, time);
    return time_cache_get_day(cache, (wall_time - floor_modulo(wall_time - wall_origin, length)) / TIME_DAY)
        .start_time;
}

/* Counts the unit boundaries between two times. For weeks it counts complete weeks, as DuckDB does. */
static inline sumac_number compute_date_diff(const sumac_call *call, size_t i)
{
    const sumac_interval *unit = call->node->prepared;
    sumac_time start = call_get_word(call, 0, i), end = call_get_word(call, 1, i);
    sumac_time_cache *cache = call_get_time_cache(call);
    int64_t count;
    if (unit->months) {
        count = floor_divide(day_to_month_index(time_cache_time_to_day(cache, end)), unit->months) -
                floor_divide(day_to_month_index(time_cache_time_to_day(cache, start)), unit->months);
    } else if (unit->days) {
        count =
            (time_cache_time_to_day(cache, end).epoch_day - time_cache_time_to_day(cache, start).epoch_day) /
            unit->days;
    } else {
        int64_t offset = time_cache_get_span(cache, start).offset;
        count =
            floor_divide(end + offset, unit->microseconds) - floor_divide(start + offset, unit->microseconds);
    }
    return number_from_i128(count, 0, call->arena);
}

WORD_KERNEL(eval_time_bucket, compute_time_bucket)
WORD_KERNEL(eval_date_diff, compute_date_diff)

/* Binds a call to `name` with the arguments `first`, `second` and the three parts of `interval`. */
static sumac_expr bind_call_with_interval(sumac_expr_binder *binder, const char *name, sumac_expr first,
                                          sumac_expr second, sumac_expr interval)
{
    if (interval == EXPR_NONE)
        return interval;
    const sumac_expr *parts = binder_get_node(binder, interval)->args;
    return BIND(binder, name, first, second, parts[0], parts[1], parts[2]);
}

/* Returns DuckDB's default origin: 2000-01-01 for a width in months, and otherwise Monday 2000-01-03. */
static sumac_expr bind_default_origin(sumac_expr_binder *binder, const sumac_expr_node *width)
{
    sumac_number months = binder_get_node(binder, width->args[0])->word;
    return BIND(binder, "make_date", bind_integer_literal(binder, 2000), bind_integer_literal(binder, 1),
                bind_integer_literal(binder, months != WORD_NULL && number_get_sign(months) ? 1 : 3));
}

static sumac_expr bind_time_bucket(sumac_expr_binder *binder, const sumac_function *function,
                                   const sumac_expr *args, size_t count)
{
    (void)function;
    sumac_expr width = bind_interval_string(binder, args[0]);
    if (width == EXPR_NONE)
        return width;
    if (!node_is_interval(binder_get_node(binder, width)) || !binder_get_node(binder, width)->is_constant)
        return BIND_FAIL(binder, "Write time_bucket(INTERVAL '15 minutes', time).",
                         "the first argument of time_bucket must be a constant interval");
    sumac_expr origin = count > 2 ? args[2] : bind_default_origin(binder, binder_get_node(binder, width));
    if (count > 2 && node_is_interval(binder_get_node(binder, origin)))
        origin = BIND(binder, "+", bind_default_origin(binder, binder_get_node(binder, width)), origin);
    sumac_expr bucket = bind_call_with_interval(binder, "bucket of time", args[1], origin, width);
    return binder_get_node(binder, args[1])->type == TYPE_DATE ? BIND(binder, "date", bucket) : bucket;
}

static sumac_expr bind_date_trunc(sumac_expr_binder *binder, const sumac_function *function,
                                  const sumac_expr *args, size_t count)
{
    (void)function, (void)count;
    sumac_interval unit;
    if (!bind_time_unit(binder, args[0], &unit))
        return EXPR_NONE;
    return BIND(binder, "time_bucket", bind_interval(binder, unit), bind_as_type(binder, args[1], TYPE_TIME));
}

static sumac_expr bind_date_diff(sumac_expr_binder *binder, const sumac_function *function,
                                 const sumac_expr *args, size_t count)
{
    (void)function, (void)count;
    sumac_interval unit;
    if (!bind_time_unit(binder, args[0], &unit))
        return EXPR_NONE;
    return bind_call_with_interval(binder, "units between", args[1], args[2], bind_interval(binder, unit));
}

/*
 * Applies the operator `name` to each part of `interval`. `other` is a number, or an interval whose
 * corresponding part is used.
 */
static sumac_expr bind_partwise_operator(sumac_expr_binder *binder, const char *name,
                                         const sumac_expr_node *interval, sumac_expr other)
{
    sumac_expr parts[PART_COUNT];
    const sumac_expr_node *operand = binder_get_node(binder, other);
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i] =
            BIND(binder, name, interval->args[i], node_is_interval(operand) ? operand->args[i] : other);
    return bind_call(binder, "make interval", parts, PART_COUNT);
}

static sumac_expr bind_time_shift(sumac_expr_binder *binder, sumac_expr time, sumac_expr interval,
                                  bool is_subtraction)
{
    interval = is_subtraction ? BIND(binder, "negate", interval) : interval;
    if (interval == EXPR_NONE)
        return interval;
    const sumac_expr *parts = binder_get_node(binder, interval)->args;
    return BIND(binder, "add interval", time, parts[0], parts[1], parts[2]);
}

/* Binds end - start: a number of days for dates, and an interval of days and microseconds for times. */
static sumac_expr bind_time_difference(sumac_expr_binder *binder, const sumac_expr_node *end,
                                       const sumac_expr_node *start)
{
    if (end->type != TYPE_TIME && start->type != TYPE_TIME)
        return bind_call_with_interval(binder, "units between", start->id, end->id,
                                       bind_interval(binder, (sumac_interval){.days = 1}));
    sumac_expr length =
        BIND(binder, "-", BIND(binder, "epoch_us", end->id), BIND(binder, "epoch_us", start->id));
    sumac_expr day = bind_integer_literal(binder, TIME_DAY);
    return BIND(binder, "make interval", bind_integer_literal(binder, 0), BIND(binder, "//", length, day),
                BIND(binder, "%", length, day));
}

static sumac_expr bind_additive_operator(sumac_expr_binder *binder, const char *name,
                                         const sumac_expr_node *a, const sumac_expr_node *b)
{
    bool is_subtraction = name[0] == '-';
    if (node_is_interval(b))
        return node_is_interval(a) ? bind_partwise_operator(binder, name, a, b->id)
                                   : bind_time_shift(binder, a->id, b->id, is_subtraction);
    if (!is_subtraction && (node_is_interval(a) || (b->type == TYPE_DATE && !type_is_time(a->type))))
        return bind_additive_operator(binder, name, b, a);
    if (is_subtraction && !node_is_interval(a) && a->type != TYPE_NUMBER && b->type != TYPE_NUMBER)
        return bind_time_difference(binder, a, b);
    if (a->type == TYPE_DATE && !type_is_time(b->type)) {
        sumac_expr days = BIND(binder, "*", bind_interval(binder, (sumac_interval){.days = 1}), b->id);
        return BIND(binder, "date", bind_time_shift(binder, a->id, days, is_subtraction));
    }
    return BIND_FAIL(binder, "Add or subtract an interval, as in time + INTERVAL 1 HOUR.",
                     "%s does not apply to these operands", name);
}

sumac_expr bind_time_arithmetic(sumac_expr_binder *binder, const sumac_function *function,
                                const sumac_expr *args, size_t count)
{
    const char *name = function->names[0];
    const sumac_expr_node *a = binder_get_node(binder, args[0]),
                          *b = binder_get_node(binder, args[count - 1]);
    if (name[0] == '+' || name[0] == '-')
        return bind_additive_operator(binder, name, a, b);
    if (count == 1 && node_is_interval(a))
        return bind_partwise_operator(binder, "*", a, bind_integer_literal(binder, -1));
    if (node_is_interval(a) && !node_is_interval(b))
        return bind_partwise_operator(binder, name, a, b->id);
    if (name[0] == '*' && node_is_interval(b) && !node_is_interval(a))
        return bind_partwise_operator(binder, name, b, a->id);
    return bind_by_signature(binder, function, args, count);
}

static sumac_expr bind_formatted_interval(sumac_expr_binder *binder, const sumac_function *,
                                          const sumac_expr *args, size_t)
{
    return BIND(binder, "make interval", BIND(binder, "parse months", args[0]),
                BIND(binder, "parse days", args[0]), BIND(binder, "parse microseconds", args[0]));
}

const sumac_function interval_functions[] = {
    /* node_is_interval requires index 0 */
    {{"make interval"}, "nnn", TYPE_TEXT, .eval = eval_format_interval},
    {{"seconds of interval"}, "nnn", TYPE_NUMBER, .eval = eval_interval_seconds},
    {{"parse interval"}, "t", .bind = bind_formatted_interval},
    {{"parse months"}, "t", TYPE_NUMBER, .eval = eval_interval_part, .variant = 0},
    {{"parse days"}, "t", TYPE_NUMBER, .eval = eval_interval_part, .variant = 1},
    {{"parse microseconds"}, "t", TYPE_NUMBER, .eval = eval_interval_part, .variant = 2},
    {{"add interval"}, "mnnn", TYPE_TIME, .eval = eval_add_interval},
    {{"bucket of time"}, "mmNNN", TYPE_TIME, eval_time_bucket, .prepare = prepare_width},
    {{"units between"}, "mmNNN", TYPE_NUMBER, eval_date_diff, .prepare = prepare_width},
    {{"time_bucket"}, "Vm?v", .bind = bind_time_bucket},
    {{"date_trunc", "datetrunc"}, "Tm", .bind = bind_date_trunc},
    {{"date_diff", "datediff"}, "Tmm", .bind = bind_date_diff},
    {.signature = nullptr},
};
