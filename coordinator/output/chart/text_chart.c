/* Draws a chart as text: bars in block elements, and lines in Braille patterns of 2 by 4 dots. */
#include "common/base/memory.h"
#include "coordinator/output/chart/axis.h"
#include "coordinator/output/terminal.h"

#include <math.h>

constexpr size_t MIN_WIDTH = 24;
constexpr size_t MAX_WIDTH = 400;
constexpr size_t MIN_BAR_WIDTH = 8;
constexpr size_t GUTTER_WIDTH = 2;
constexpr size_t PLOT_ROWS = 12;
constexpr size_t SMALL_PLOT_ROWS = 4;
constexpr size_t ALL_SERIES = SIZE_MAX;

static const char *const series_styles[] = {STYLE_BLUE,    STYLE_YELLOW, STYLE_GREEN,
                                            STYLE_MAGENTA, STYLE_CYAN,   STYLE_RED};

typedef struct {
    const sumac_chart *chart;
    sumac_buffer *out;
    size_t width;
    bool has_colour;
    sumac_buffer scratch;
} text_canvas;

typedef struct {
    uint8_t dots; /* the low byte of a Braille code point */
    uint8_t series_index;
} plot_cell;

typedef struct {
    sumac_axis values, times;
    size_t column_count, rows_per_tick, row_count;
    plot_cell *cells;
} line_plot;

static void append_styled(text_canvas *canvas, const char *style, sumac_text text)
{
    terminal_append_styled(canvas->out, canvas->has_colour && text.len ? style : nullptr, text);
}

static void append_spaces(text_canvas *canvas, size_t count)
{
    terminal_append_repeated(canvas->out, TEXT(" "), count);
}

static void end_line(text_canvas *canvas)
{
    while (canvas->out->len && canvas->out->data[canvas->out->len - 1] == ' ')
        canvas->out->len--;
    buffer_append_byte(canvas->out, '\n');
}

static const char *get_series_style(size_t series_index)
{
    return series_styles[series_index % countof(series_styles)];
}

/* Appends `text`, truncated or padded to `width`, and a gutter. Appends nothing if `width` is 0. */
static void append_label(text_canvas *canvas, const char *style, sumac_text text, size_t width)
{
    if (!width)
        return;
    size_t text_width = terminal_measure_text(text);
    bool is_truncated = text_width > width;
    append_styled(canvas, style, is_truncated ? terminal_truncate_text(text, width - 1, &text_width) : text);
    if (is_truncated)
        append_styled(canvas, style, TEXT("…"));
    append_spaces(canvas, width - text_width - is_truncated + GUTTER_WIDTH);
}

static size_t measure_labels(sumac_text header, const sumac_text *labels, size_t count)
{
    size_t max_width = terminal_measure_text(header);
    for (size_t i = 0; i < count; i++) {
        size_t width = terminal_measure_text(labels[i]);
        max_width = MAX(max_width, width);
    }
    return max_width;
}

/* Appends the bar of `point` within `width` columns. A nonzero value always has a visible bar. */
static void append_bar(text_canvas *canvas, const sumac_chart_panel *panel, const sumac_chart_point *point,
                       size_t width)
{
    static const char *const left_eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    if (isnan(point->value) || point->value == 0)
        return;
    double range = panel->max - panel->min,
           usable_width = (double)(width - (panel->min < 0 && panel->max > 0));
    size_t zero_column = (size_t)ceil(-panel->min / range * usable_width);
    size_t eighths = (size_t)fmax(round(fabs(point->value) / range * usable_width * 8), 1);
    bool is_negative = point->value < 0;
    canvas->scratch.len = 0;
    append_spaces(canvas, zero_column - (is_negative ? MIN((eighths + 7) / 8, zero_column) : 0));
    if (is_negative && eighths % 8)
        buffer_append_text(&canvas->scratch, eighths % 8 < 3   ? TEXT("▕")
                                             : eighths % 8 < 7 ? TEXT("▐")
                                                               : TEXT("█"));
    terminal_append_repeated(&canvas->scratch, TEXT("█"), eighths / 8);
    if (!is_negative)
        buffer_append_text(&canvas->scratch, text_from_string(left_eighths[eighths % 8]));
    append_styled(canvas, get_series_style(point->series_index), buffer_get_text(&canvas->scratch));
}

static size_t get_fraction_width(const char *label)
{
    return strlen(strchrnul(label, '.'));
}

static void draw_bars(text_canvas *canvas, const sumac_chart_panel *panel)
{
    const sumac_chart *chart = canvas->chart;
    const sumac_chart_point *end = panel->points + panel->point_count;
    size_t integer_width = 0, fraction_width = 0;
    for (const sumac_chart_point *point = panel->points; point < end; point++) {
        integer_width = MAX(integer_width, strcspn(point->label, "."));
        fraction_width = MAX(fraction_width, get_fraction_width(point->label));
    }
    size_t name_width = terminal_measure_text(panel->name);
    size_t value_width = MAX(integer_width + fraction_width, MIN(name_width, canvas->width / 4));
    size_t category_width = measure_labels(chart->x_name, chart->categories, chart->category_count);
    size_t series_width = measure_labels(chart->series_name, chart->series, chart->series_count);
    series_width = MIN(series_width, canvas->width / 4);
    category_width = MIN(category_width, canvas->width / 2 - series_width);
    size_t used_width = category_width + series_width + value_width +
                        GUTTER_WIDTH * (size_t)(1 + (category_width > 0) + (series_width > 0));
    size_t bar_width = MAX(canvas->width - MIN(used_width, canvas->width), MIN_BAR_WIDTH);

    append_label(canvas, STYLE_BOLD, chart->x_name, category_width);
    append_label(canvas, STYLE_BOLD, chart->series_name, series_width);
    append_spaces(canvas, value_width - MIN(name_width, value_width));
    append_styled(canvas, STYLE_BOLD, panel->name);
    end_line(canvas);
    for (const sumac_chart_point *point = panel->points; point < end; point++) {
        bool starts_category = point == panel->points || point->x != point[-1].x;
        append_label(canvas, nullptr, starts_category ? chart->categories[point->x] : TEXT(""),
                     category_width);
        append_label(canvas, nullptr, chart->series[point->series_index], series_width);
        append_spaces(canvas, value_width - fraction_width - strcspn(point->label, "."));
        append_styled(canvas, isnan(point->value) ? STYLE_DIM : nullptr, text_from_string(point->label));
        append_spaces(canvas, fraction_width - get_fraction_width(point->label) + GUTTER_WIDTH);
        append_bar(canvas, panel, point, bar_width);
        end_line(canvas);
    }
}

static void set_dot(line_plot *plot, long x, long y, size_t series_index)
{
    static const uint8_t dot_bits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    plot_cell *cell = &plot->cells[(size_t)y / 4 * plot->column_count + (size_t)x / 2];
    cell->dots |= dot_bits[y % 4][x % 2];
    cell->series_index = (uint8_t)series_index;
}

/* Draws the line of one series, or ALL_SERIES. A value that is not a number interrupts its line. */
static void rasterize_lines(line_plot *plot, const sumac_chart_panel *panel, size_t series_index)
{
    long previous_x = 0, previous_y = 0;
    for (const sumac_chart_point *point = panel->points; point < panel->points + panel->point_count;
         point++) {
        if (isnan(point->value) || (series_index != ALL_SERIES && point->series_index != series_index))
            continue;
        long x =
            lround(axis_get_fraction(&plot->times, (double)point->x) * (double)(2 * plot->column_count - 1));
        long y = 2 + lround((1 - axis_get_fraction(&plot->values, point->value)) *
                            (double)(4 * plot->row_count - 4));
        long step_count =
            chart_continues_line(panel, point) ? MAX(labs(x - previous_x), labs(y - previous_y)) : 0;
        set_dot(plot, x, y, point->series_index);
        for (long step = 1; step < step_count; step++) {
            double fraction = (double)step / (double)step_count;
            set_dot(plot, previous_x + lround((double)(x - previous_x) * fraction),
                    previous_y + lround((double)(y - previous_y) * fraction), point->series_index);
        }
        previous_x = x;
        previous_y = y;
    }
}

static void draw_plot_rows(text_canvas *canvas, line_plot *plot, const sumac_chart_panel *panel,
                           size_t series_index)
{
    plot->cells = MEM_ARRAY(plot_cell, plot->row_count * plot->column_count);
    rasterize_lines(plot, panel, series_index);
    for (size_t row = 0; row < plot->row_count; row++) {
        bool has_tick = row % plot->rows_per_tick == 0;
        size_t tick_index = plot->values.tick_count - 1 - row / plot->rows_per_tick;
        buffer_printf(canvas->out, "%*s ", (int)plot->values.max_label_len,
                      has_tick ? plot->values.ticks[tick_index].label : "");
        append_styled(canvas, STYLE_DIM, has_tick ? TEXT("┤") : TEXT("│"));
        for (size_t column = 0; column < plot->column_count; column++) {
            plot_cell cell = plot->cells[row * plot->column_count + column];
            const char braille[] = {(char)0xe2, (char)(0xa0 | cell.dots >> 6),
                                    (char)(0x80 | (cell.dots & 0x3f))};
            if (cell.dots)
                append_styled(canvas, get_series_style(cell.series_index),
                              (sumac_text){braille, sizeof braille});
            else
                append_spaces(canvas, 1);
        }
        end_line(canvas);
    }
    free(plot->cells);
}

static size_t get_tick_column(const line_plot *plot, size_t tick_index)
{
    return (size_t)lround(plot->times.ticks[tick_index].fraction * (double)(2 * plot->column_count - 1)) / 2;
}

static void draw_time_axis(text_canvas *canvas, const line_plot *plot)
{
    const size_t margin = plot->values.max_label_len + 2;
    canvas->scratch.len = 0;
    buffer_append_text(&canvas->scratch, TEXT("└"));
    for (size_t column = 0, tick_index = 0; column < plot->column_count; column++) {
        bool has_tick = tick_index < plot->times.tick_count && get_tick_column(plot, tick_index) <= column;
        buffer_append_text(&canvas->scratch, has_tick ? TEXT("┬") : TEXT("─"));
        tick_index += has_tick;
    }
    append_spaces(canvas, margin - 1);
    append_styled(canvas, STYLE_DIM, buffer_get_text(&canvas->scratch));
    end_line(canvas);
    for (size_t i = 0, column = 0; i < plot->times.tick_count; i++) {
        sumac_text label = text_from_string(plot->times.ticks[i].label);
        size_t center = margin + get_tick_column(plot, i);
        size_t start = MIN(center - MIN(label.len / 2, center), canvas->width - label.len);
        if (i && start <= column)
            continue;
        append_spaces(canvas, start - column);
        buffer_append_text(canvas->out, label);
        column = start + label.len;
    }
    end_line(canvas);
}

static void draw_legend(text_canvas *canvas)
{
    const sumac_chart *chart = canvas->chart;
    for (size_t i = 0, column = 0; i < chart->series_count; i++) {
        size_t width = MIN(terminal_measure_text(chart->series[i]), canvas->width - 2);
        if (column + 2 + width > canvas->width) {
            end_line(canvas);
            column = 0;
        }
        append_styled(canvas, get_series_style(i), TEXT("● "));
        append_label(canvas, nullptr, chart->series[i], width);
        column += 2 + width + GUTTER_WIDTH;
    }
    end_line(canvas);
}

/* Lines share a plot if each has its own colour. Otherwise each has a small plot, and all share the axes. */
static void draw_lines(text_canvas *canvas, const sumac_chart_panel *panel)
{
    const sumac_chart *chart = canvas->chart;
    const bool shares_plot = chart->series_count <= (canvas->has_colour ? countof(series_styles) : 1);
    line_plot plot = {.values = axis_from_values(panel, shares_plot ? 5 : 3)};
    size_t interval_count = plot.values.tick_count - 1;
    plot.rows_per_tick = ((shares_plot ? PLOT_ROWS : SMALL_PLOT_ROWS) + interval_count - 1) / interval_count;
    plot.row_count = plot.rows_per_tick * interval_count + 1;
    plot.column_count = canvas->width - plot.values.max_label_len - 2;
    plot.times = axis_from_times(chart, plot.column_count);

    append_styled(canvas, STYLE_BOLD, panel->name);
    if (chart_has_named_series(chart)) {
        buffer_append_text(canvas->out, TEXT(" by "));
        buffer_append_text(canvas->out, chart->series_name);
    }
    end_line(canvas);
    if (shares_plot && chart_has_named_series(chart))
        draw_legend(canvas);
    for (size_t i = 0; i < (shares_plot ? 1 : chart->series_count); i++) {
        if (!shares_plot) {
            append_label(canvas, get_series_style(i), chart->series[i], canvas->width);
            end_line(canvas);
        }
        draw_plot_rows(canvas, &plot, panel, shares_plot ? ALL_SERIES : i);
    }
    draw_time_axis(canvas, &plot);
}

static void draw_footer(text_canvas *canvas)
{
    const sumac_chart *chart = canvas->chart;
    canvas->scratch.len = 0;
    if (!chart->panel_count)
        buffer_append_text(&canvas->scratch, TEXT("(no rows)"));
    else if (chart->is_time)
        axis_append_time_caption(chart, &canvas->scratch);
    const sumac_text lines[] = {buffer_get_text(&canvas->scratch), chart->note};
    for (size_t i = 0; i < countof(lines); i++) {
        if (lines[i].len) {
            append_styled(canvas, STYLE_DIM, lines[i]);
            end_line(canvas);
        }
    }
}

[[nodiscard]] static bool render_text_chart(sumac_result *result, sumac_error *err)
{
    sumac_chart chart;
    int terminal_fd = file_get_terminal_fd(result->sink.file);
    size_t width = terminal_get_width(terminal_fd);
    text_canvas canvas = {.chart = &chart,
                          .out = &result->sink.pending,
                          .width = MIN(MAX(width, MIN_WIDTH), MAX_WIDTH),
                          .has_colour = terminal_fd >= 0 && terminal_has_colour(terminal_fd)};
    bool ok = chart_build(&chart, result, CHART_ANY, err);
    for (size_t i = 0; ok && i < chart.panel_count; i++) {
        buffer_append(canvas.out, "\n", i > 0);
        (chart.is_time ? draw_lines : draw_bars)(&canvas, &chart.panels[i]);
        ok = sink_flush_if_full(&result->sink, err);
    }
    if (ok)
        draw_footer(&canvas);
    buffer_free(&canvas.scratch);
    chart_free(&chart);
    return ok;
}

const sumac_output_format output_chart = {
    .name = "chart", .encoding = ENCODING_PACKED, .check = chart_check_limits, .finish = render_text_chart};
