/* Chooses round ticks, and their labels, for the value and time axes of a chart. */
#pragma once

#include "coordinator/output/chart/chart.h"

constexpr size_t AXIS_MAX_TICKS = 24;

typedef struct {
    double fraction; /* the position, from 0 at the start of the axis to 1 at its end */
    char label[32];
} sumac_axis_tick;

typedef struct {
    double min, max;
    sumac_axis_tick ticks[AXIS_MAX_TICKS];
    size_t tick_count, max_label_len;
} sumac_axis;

/* Returns an axis that covers `panel`, with ticks at both ends and about `interval_count` intervals, 2 to 10.
 */
sumac_axis axis_from_values(const sumac_chart_panel *panel, size_t interval_count);
/* Returns the time axis of `chart`, with as many ticks as have labels that fit in `width` characters. */
sumac_axis axis_from_times(const sumac_chart *chart, size_t width);
/* Appends the name of the time key, and the chart's first and last times. */
void axis_append_time_caption(const sumac_chart *chart, sumac_buffer *out);

/* Returns the position of `value`, from 0 to 1. */
static inline double axis_get_fraction(const sumac_axis *axis, double value)
{
    return axis->max > axis->min ? (value - axis->min) / (axis->max - axis->min) : 0.5;
}
