#include "coordinator/output/chart/axis.h"

#include <math.h>
#include <stdio.h>

constexpr size_t LABEL_GAP = 3;
constexpr double MIN_VALUE_RANGE = 1e-300;
constexpr int64_t MINUTE = 60 * TIME_SECOND;
constexpr int64_t HOUR = 60 * MINUTE;
constexpr int64_t MONTH = CHART_MONTH;
constexpr int64_t YEAR = 12 * MONTH;
constexpr int64_t FIRST_MONDAY = 4 * TIME_DAY;

// clang-format off
static const int64_t time_steps[] = {
    1000, 10000, 100000, 500000, TIME_SECOND, 2 * TIME_SECOND, 5 * TIME_SECOND, 15 * TIME_SECOND, 30 * TIME_SECOND,
    MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR,
    12 * HOUR, TIME_DAY, 2 * TIME_DAY, 7 * TIME_DAY, 14 * TIME_DAY, MONTH, 2 * MONTH, 3 * MONTH, 6 * MONTH,
    YEAR, 2 * YEAR, 5 * YEAR, 10 * YEAR, 20 * YEAR, 50 * YEAR, 100 * YEAR, 500 * YEAR, 2000 * YEAR,
};
// clang-format on

static sumac_axis_tick *add_tick(sumac_axis *axis, double value)
{
    sumac_axis_tick *tick = &axis->ticks[axis->tick_count++];
    tick->fraction = axis_get_fraction(axis, value);
    return tick;
}

static void measure_labels(sumac_axis *axis)
{
    for (size_t i = 0; i < axis->tick_count; i++)
        axis->max_label_len = MAX(axis->max_label_len, strlen(axis->ticks[i].label));
}

/* From steps of 1,000, labels have an SI prefix. */
static void format_value_tick(sumac_axis_tick *tick, double value, double step)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    int exponent = (int)floor(log10(step * 1.5));
    if (value == 0 || exponent < -6 || exponent >= 3 * (int)countof(prefixes))
        snprintf(tick->label, sizeof tick->label, "%.3g", value + 0.0);
    else if (exponent < 3)
        snprintf(tick->label, sizeof tick->label, "%.*f", MAX(-exponent, 0), value);
    else {
        int prefix_index = MIN((int)(log10(fabs(value) * 1.001) / 3), (int)countof(prefixes) - 1);
        snprintf(tick->label, sizeof tick->label, "%g%s", value / pow(1000, prefix_index),
                 prefixes[prefix_index]);
    }
}

sumac_axis axis_from_values(const sumac_chart_panel *panel, size_t interval_count)
{
    double max = panel->max - panel->min < MIN_VALUE_RANGE ? 1 : panel->max;
    double min_step = fmax((max - panel->min) / (double)interval_count, panel->has_fractions ? 0 : 1);
    double power = pow(10, floor(log10(min_step))), mantissa = min_step / power;
    double step = power * (mantissa <= 1 ? 1 : mantissa <= 2 ? 2 : mantissa <= 5 ? 5 : 10);
    int first = (int)floor(panel->min / step), last = (int)ceil(max / step);
    sumac_axis axis = {.min = first * step, .max = last * step};
    for (int i = first; i <= last; i++)
        format_value_tick(add_tick(&axis, i * step), i * step, step);
    measure_labels(&axis);
    return axis;
}

static int64_t divide_floor(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

/* Returns the multiple of `step` on the wall clock that is `index` steps after the last one up to `start`. */
static sumac_time get_tick_time(const sumac_chart *chart, int64_t step, int64_t index)
{
    sumac_civil_time civil = time_to_civil(chart->start, chart->zone);
    if (step >= MONTH) {
        int64_t month_count = step / MONTH;
        int64_t month =
            (divide_floor(civil.year * INT64_C(12) + civil.month - 1, month_count) + index) * month_count;
        int64_t year = divide_floor(month, 12);
        civil =
            (sumac_civil_time){.year = (int32_t)year, .month = (int32_t)(month - 12 * year + 1), .day = 1};
    } else {
        int64_t wall_time = chart->start + civil.offset * TIME_SECOND - FIRST_MONDAY;
        civil = time_to_civil((divide_floor(wall_time, step) + index) * step + FIRST_MONDAY, &(sumac_zone){});
    }
    return time_from_civil(&civil, chart->zone);
}

static void format_time_tick(sumac_axis_tick *tick, sumac_civil_time time, int64_t step)
{
    char *label = tick->label;
    constexpr size_t SIZE = sizeof tick->label;
    if (step >= YEAR)
        snprintf(label, SIZE, "%d", time.year);
    else if (step >= MONTH)
        snprintf(label, SIZE, "%d-%02d", time.year, time.month);
    else if (step >= TIME_DAY || (step >= MINUTE && !time.hour && !time.minute))
        snprintf(label, SIZE, "%02d-%02d", time.month, time.day);
    else if (step >= MINUTE)
        snprintf(label, SIZE, "%02d:%02d", time.hour, time.minute);
    else if (step >= TIME_SECOND)
        snprintf(label, SIZE, "%02d:%02d:%02d", time.hour, time.minute, time.second);
    else
        snprintf(label, SIZE, "%02d:%02d.%03d", time.minute, time.second, time.microsecond / 1000);
}

/* Adds a tick at each multiple of `step`. Returns false if there are too many for `width` characters. */
static bool try_time_step(sumac_axis *axis, const sumac_chart *chart, int64_t step, size_t width)
{
    for (int64_t index = 0; index < (int64_t)AXIS_MAX_TICKS; index++) {
        sumac_time time = get_tick_time(chart, step, index);
        if (time > chart->end || (index && time == WORD_NULL)) {
            measure_labels(axis);
            double spacing = (double)step / (axis->max - axis->min) * (double)width;
            return axis->tick_count < 2 || spacing >= (double)(axis->max_label_len + LABEL_GAP);
        }
        if (time >= chart->start)
            format_time_tick(add_tick(axis, (double)time), time_to_civil(time, chart->zone), step);
    }
    return false;
}

sumac_axis axis_from_times(const sumac_chart *chart, size_t width)
{
    const sumac_axis empty_axis = {.min = (double)chart->start, .max = (double)chart->end};
    for (size_t i = 0; i < countof(time_steps); i++) {
        sumac_axis axis = empty_axis;
        if (time_steps[i] >= chart->min_time_step && try_time_step(&axis, chart, time_steps[i], width))
            return axis;
    }
    return empty_axis;
}

void axis_append_time_caption(const sumac_chart *chart, sumac_buffer *out)
{
    auto append_time = chart->min_time_step < TIME_DAY ? time_format : time_format_date;
    buffer_append_text(out, chart->x_name);
    buffer_append_text(out, TEXT(": "));
    append_time(chart->start, chart->zone, out);
    if (chart->end > chart->start) {
        buffer_append_text(out, TEXT(" to "));
        append_time(chart->end, chart->zone, out);
    }
}
