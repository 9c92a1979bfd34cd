/*
 * The data of a chart, which the terminal and SVG renderers share. The first time key, or else the first key,
 * is the x axis. The other keys and a pivot's columns are the series. Each measure is a panel with its own
 * scale. Subtotals are omitted.
 */
#pragma once

#include "coordinator/output/format.h"

#include <math.h>

constexpr size_t CHART_MAX_LINES = 50;
constexpr int64_t CHART_MONTH = 31 * TIME_DAY; /* stands for a calendar month in a time step */

typedef struct {
    int64_t x;         /* a time, or an index into `categories` */
    double value;      /* NaN if the cell is not a number */
    const char *label; /* for bars: the value as a table shows it */
    uint32_t sequence; /* the position in the result */
    uint16_t panel_index, series_index;
} sumac_chart_point;

typedef struct {
    sumac_text name;
    /* Bars are ordered by category and then series, and lines by series and then time. */
    const sumac_chart_point *points;
    size_t point_count;
    double min, max; /* of the values and zero */
    bool has_fractions;
} sumac_chart_panel;

/* All texts have their control characters escaped. */
typedef struct {
    bool is_time;
    sumac_text x_name, series_name;
    sumac_text *categories, *series;
    size_t category_count, series_count;
    sumac_chart_panel *panels;
    size_t panel_count;
    sumac_time start, end;
    int64_t
        min_time_step; /* the largest of a month, a day, a minute and a second that all times start; or 0 */
    const sumac_zone *zone;
    sumac_text note; /* reports rows that are not drawn; or empty */
    sumac_chart_point *points;
    size_t point_count;
    sumac_arena arena;
} sumac_chart;

typedef enum : uint8_t {
    CHART_ANY,
    CHART_TIME_ONLY /* a result without a time key or a numeric measure gives a chart with no panels */
} sumac_chart_request;

/* Fills `chart`, which the caller frees even on failure. An empty result gives no panels. */
[[nodiscard]] bool chart_build(sumac_chart *chart, const sumac_result *result, sumac_chart_request request,
                               sumac_error *err);
void chart_free(sumac_chart *chart);
/* The `check` callback of the chart formats. */
[[nodiscard]] bool chart_check_limits(const sumac_result *result, sumac_error *err);

/* Returns true if the series have names: there is a second key, or the result is a pivot. */
static inline bool chart_has_named_series(const sumac_chart *chart)
{
    return chart->series_name.len > 0;
}

/* Returns true if a line segment joins `point`, which has a value, to the point before it in `panel`. */
static inline bool chart_continues_line(const sumac_chart_panel *panel, const sumac_chart_point *point)
{
    return point > panel->points && point[-1].series_index == point->series_index && !isnan(point[-1].value);
}
