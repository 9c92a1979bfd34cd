#include "coordinator/output/chart/svg.h"

#include "coordinator/output/chart/axis.h"
#include "coordinator/output/terminal.h"
#include "coordinator/output/xml.h"

/* Lengths are in pixels. Text widths are estimated, because the viewer chooses the font. */
constexpr double CHARACTER_WIDTH = 7.2;
constexpr double LINE_HEIGHT = 20;
constexpr double BASELINE_OFFSET = 4; /* from the vertical centre of a line of text */
constexpr double MARGIN = 14;
constexpr double LABEL_GAP = 8;
constexpr double SWATCH_WIDTH = 22;
constexpr double BAR_HEIGHT = 15;
constexpr size_t MAX_MARKED_POINTS = 60; /* per line */

static const char *const series_colours[] = {"#d6543e", "#3a7cc4", "#3d9a63", "#e0a020", "#8e63c7",
                                             "#22a7b3", "#d368a6", "#8c6d4a", "#96a524", "#7c8794"};
static const char *const dash_patterns[] = {"none", "7 4", "1 4", "9 4 1 4", "14 5"};
static_assert(countof(series_colours) * countof(dash_patterns) >= CHART_MAX_LINES);

typedef struct {
    const sumac_chart *chart;
    sumac_svg_layout layout;
    sumac_buffer out, scratch;
    double y; /* the top of the unused area */
} svg_canvas;

/* A plot area, and its axes. For bars, `x_axis` has the values and `y_axis` is unused. */
typedef struct {
    double left, top, width, height;
    sumac_axis x_axis, y_axis;
} svg_plot;

static double estimate_width(sumac_text text)
{
    return CHARACTER_WIDTH * (double)terminal_measure_text(text);
}

static const char *get_series_colour(size_t series_index)
{
    return series_colours[series_index % countof(series_colours)];
}

/* Draws `text`, vertically centred on `y`. If it exceeds `max_width` it is truncated, and has a tooltip. */
static void draw_text(svg_canvas *canvas, double x, double y, const char *attributes, sumac_text text,
                      double max_width)
{
    size_t max_columns = (size_t)fmax(max_width / CHARACTER_WIDTH + 0.5, 2), width;
    bool is_truncated = terminal_measure_text(text) > max_columns;
    buffer_printf(&canvas->out, "<text x=\"%.1f\" y=\"%.1f\"%s>", x, y + BASELINE_OFFSET, attributes);
    xml_append_text(&canvas->out,
                    is_truncated ? terminal_truncate_text(text, max_columns - 1, &width) : text);
    if (is_truncated) {
        buffer_printf(&canvas->out, "…<title>");
        xml_append_text(&canvas->out, text);
        buffer_printf(&canvas->out, "</title>");
    }
    buffer_printf(&canvas->out, "</text>\n");
}

static void draw_tick_label(svg_canvas *canvas, double x, double y, const char *anchor,
                            const sumac_axis_tick *tick)
{
    buffer_printf(&canvas->out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" opacity=\".7\">%s</text>\n",
                  x, y + BASELINE_OFFSET, anchor, tick->label);
}

static void draw_grid_line(svg_canvas *canvas, double x, double y, double width, double height, bool is_axis)
{
    buffer_printf(&canvas->out, "<path d=\"M%.1f %.1fl%.1f %.1f\" stroke=\"currentColor\" opacity=\"%s\"/>\n",
                  x, y, width, height, is_axis ? ".55" : ".12");
}

static void append_line_attributes(svg_canvas *canvas, size_t series_index)
{
    buffer_printf(&canvas->out,
                  " fill=\"none\" stroke=\"%s\" stroke-width=\"2\" stroke-dasharray=\"%s\" "
                  "stroke-linecap=\"round\" stroke-linejoin=\"round\"",
                  get_series_colour(series_index), dash_patterns[series_index / countof(series_colours)]);
}

/* Bars have a legend if their colours are unique. Otherwise each bar has the name of its series. */
static bool has_legend(const sumac_chart *chart)
{
    return chart_has_named_series(chart) &&
           (chart->is_time || chart->series_count <= countof(series_colours));
}

static void draw_legend(svg_canvas *canvas)
{
    const sumac_chart *chart = canvas->chart;
    const double max_label_width = fmax(canvas->layout.width / 3, 200);
    draw_text(canvas, MARGIN, canvas->y + LINE_HEIGHT / 2, " opacity=\".7\"", chart->series_name,
              max_label_width);
    double x = MARGIN + fmin(estimate_width(chart->series_name), max_label_width) + MARGIN;
    for (size_t i = 0; i < chart->series_count; i++) {
        double width = SWATCH_WIDTH + fmin(estimate_width(chart->series[i]), max_label_width);
        if (x + width > canvas->layout.width - MARGIN) {
            x = MARGIN;
            canvas->y += LINE_HEIGHT;
        }
        double y = canvas->y + LINE_HEIGHT / 2;
        if (chart->is_time) {
            buffer_printf(&canvas->out, "<path d=\"M%.1f %.1fh16\"", x, y);
            append_line_attributes(canvas, i);
        } else {
            buffer_printf(&canvas->out, "<path d=\"M%.1f %.1fh11v11h-11z\" fill=\"%s\"", x + 5, y - 5.5,
                          get_series_colour(i));
        }
        buffer_printf(&canvas->out, "/>\n");
        draw_text(canvas, x + SWATCH_WIDTH, y, "", chart->series[i], max_label_width);
        x += width + MARGIN;
    }
    canvas->y += LINE_HEIGHT + LABEL_GAP / 2;
}

static double get_plot_x(const svg_plot *plot, double value)
{
    return plot->left + plot->width * axis_get_fraction(&plot->x_axis, value);
}

static double get_plot_y(const svg_plot *plot, double value)
{
    return plot->top + plot->height * (1 - axis_get_fraction(&plot->y_axis, value));
}

static void draw_x_ticks(svg_canvas *canvas, const svg_plot *plot)
{
    for (size_t i = 0; i < plot->x_axis.tick_count; i++) {
        double x = plot->left + plot->width * plot->x_axis.ticks[i].fraction;
        draw_grid_line(canvas, x, plot->top, 0, plot->height + LABEL_GAP / 2, false);
        draw_tick_label(canvas, x, plot->top + plot->height + MARGIN, "middle", &plot->x_axis.ticks[i]);
    }
}

/* Returns the label of a bar: its category on the first of a group, and its series if there is no legend. */
static sumac_text format_bar_label(svg_canvas *canvas, const sumac_chart_panel *panel,
                                   const sumac_chart_point *point)
{
    const sumac_chart *chart = canvas->chart;
    if (has_legend(chart) || !chart_has_named_series(chart))
        return point == panel->points || point->x != point[-1].x ? chart->categories[point->x] : TEXT("");
    canvas->scratch.len = 0;
    buffer_append_text(&canvas->scratch, chart->categories[point->x]);
    buffer_append(&canvas->scratch, " / ", canvas->scratch.len ? 3 : 0);
    buffer_append_text(&canvas->scratch, chart->series[point->series_index]);
    return buffer_get_text(&canvas->scratch);
}

/* Returns the vertical distance from the previous bar's top to the top of the bar of `point`. */
static double get_bar_advance(const sumac_chart_panel *panel, const sumac_chart_point *point)
{
    return point == panel->points ? LABEL_GAP / 2 : BAR_HEIGHT + (point->x == point[-1].x ? 1 : LABEL_GAP);
}

static void draw_bars(svg_canvas *canvas, const sumac_chart_panel *panel)
{
    const sumac_chart_point *end = panel->points + panel->point_count;
    const double width = canvas->layout.width;
    svg_plot plot = {.top = canvas->y + LINE_HEIGHT,
                     .height = BAR_HEIGHT + LABEL_GAP / 2,
                     .x_axis = axis_from_values(panel, 8)};
    double label_width = estimate_width(canvas->chart->x_name), value_width = 0;
    for (const sumac_chart_point *point = panel->points; point < end; point++) {
        label_width = fmax(label_width, estimate_width(format_bar_label(canvas, panel, point)));
        value_width = fmax(value_width, estimate_width(text_from_string(point->label)));
        plot.height += get_bar_advance(panel, point);
    }
    label_width = fmin(label_width, width * 0.4);
    value_width = fmin(value_width, width * 0.3);
    plot.left = MARGIN + label_width + LABEL_GAP;
    plot.width = width - plot.left - LABEL_GAP - value_width - MARGIN;
    const double title_y = canvas->y + LINE_HEIGHT / 2, zero_x = get_plot_x(&plot, 0);
    draw_text(canvas, plot.left - LABEL_GAP, title_y, " text-anchor=\"end\" opacity=\".7\"",
              canvas->chart->x_name, label_width);
    draw_text(canvas, plot.left, title_y, " font-weight=\"600\"", panel->name, plot.width);
    draw_x_ticks(canvas, &plot);
    double y = plot.top;
    for (const sumac_chart_point *point = panel->points; point < end; point++) {
        y += get_bar_advance(panel, point);
        double x = isnan(point->value) ? zero_x : get_plot_x(&plot, point->value);
        sumac_text label = format_bar_label(canvas, panel, point);
        if (label.len)
            draw_text(canvas, plot.left - LABEL_GAP, y + BAR_HEIGHT / 2, " text-anchor=\"end\"", label,
                      label_width);
        buffer_printf(
            &canvas->out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.0f\" fill=\"%s\"/>\n",
            fmin(x, zero_x), y, fabs(x - zero_x), BAR_HEIGHT, get_series_colour(point->series_index));
        draw_text(canvas, fmax(x, zero_x) + LABEL_GAP / 2, y + BAR_HEIGHT / 2, " opacity=\".7\"",
                  text_from_string(point->label), value_width);
    }
    draw_grid_line(canvas, zero_x, plot.top, 0, plot.height, true);
    canvas->y = plot.top + plot.height + LINE_HEIGHT + MARGIN;
}

/*
 * Appends the path data of the points in [first, end). Of the points in one pixel column, only the first, the
 * last and the extremes are drawn, so the size of a line is bounded by the width of the plot.
 */
static void append_path_data(svg_canvas *canvas, const svg_plot *plot, const sumac_chart_panel *panel,
                             const sumac_chart_point *first, const sumac_chart_point *end)
{
    for (const sumac_chart_point *point = first; point < end; point++) {
        if (isnan(point->value))
            continue;
        const double x = get_plot_x(plot, (double)point->x);
        const bool is_continued = chart_continues_line(panel, point);
        /* A zero-length segment with round caps makes an isolated point visible. */
        buffer_printf(&canvas->out, is_continued ? "L%.1f %.1f" : "M%.1f %.1fh0", x,
                      get_plot_y(plot, point->value));
        const sumac_chart_point *last = point;
        double min = point->value, max = point->value;
        for (const sumac_chart_point *next = point + 1;
             next < end && get_plot_x(plot, (double)next->x) < x + 1; next++) {
            last = isnan(next->value) ? last : next;
            min = fmin(min, next->value);
            max = fmax(max, next->value);
        }
        if (last > point)
            buffer_printf(&canvas->out, "V%.1fV%.1fV%.1f", get_plot_y(plot, min), get_plot_y(plot, max),
                          get_plot_y(plot, last->value));
        point = last;
    }
}

static void draw_line(svg_canvas *canvas, const svg_plot *plot, const sumac_chart_panel *panel,
                      const sumac_chart_point *first, const sumac_chart_point *end)
{
    buffer_printf(&canvas->out, "<path d=\"");
    append_path_data(canvas, plot, panel, first, end);
    buffer_append_byte(&canvas->out, '"');
    append_line_attributes(canvas, first->series_index);
    buffer_printf(&canvas->out, "><title>");
    xml_append_text(&canvas->out, chart_has_named_series(canvas->chart)
                                      ? canvas->chart->series[first->series_index]
                                      : panel->name);
    buffer_printf(&canvas->out, "</title></path>\n");
    for (const sumac_chart_point *point = first; (size_t)(end - first) <= MAX_MARKED_POINTS && point < end;
         point++)
        if (!isnan(point->value))
            buffer_printf(&canvas->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\" fill=\"%s\"/>\n",
                          get_plot_x(plot, (double)point->x), get_plot_y(plot, point->value),
                          get_series_colour(point->series_index));
}

/* Draws `panel` at `canvas->y`, in the horizontal range [left, left + width]. */
static void draw_line_panel(svg_canvas *canvas, const sumac_chart_panel *panel, double left, double width)
{
    svg_plot plot = {.top = canvas->y + LINE_HEIGHT + LABEL_GAP, .height = canvas->layout.plot_height};
    plot.y_axis = axis_from_values(panel, plot.height < 200 ? 4 : 7);
    plot.left = left + MARGIN + CHARACTER_WIDTH * (double)MAX(plot.y_axis.max_label_len, 4) + LABEL_GAP;
    plot.width = left + width - 2 * MARGIN - plot.left;
    plot.x_axis = axis_from_times(canvas->chart, (size_t)(plot.width / CHARACTER_WIDTH));
    draw_text(canvas, left + MARGIN, canvas->y + LINE_HEIGHT / 2, " font-weight=\"600\"", panel->name,
              width - 2 * MARGIN);
    for (size_t i = 0; i < plot.y_axis.tick_count; i++) {
        double y = plot.top + plot.height * (1 - plot.y_axis.ticks[i].fraction);
        draw_grid_line(canvas, plot.left, y, plot.width, 0, false);
        draw_tick_label(canvas, plot.left - LABEL_GAP, y, "end", &plot.y_axis.ticks[i]);
    }
    draw_x_ticks(canvas, &plot);
    draw_grid_line(canvas, plot.left, get_plot_y(&plot, 0), plot.width, 0, true);
    const sumac_chart_point *end = panel->points + panel->point_count;
    for (const sumac_chart_point *first = panel->points, *next = first; first < end; first = next) {
        while (next < end && next->series_index == first->series_index)
            next++;
        draw_line(canvas, &plot, panel, first, next);
    }
}

static void draw_footnote(svg_canvas *canvas, sumac_text text)
{
    draw_text(canvas, canvas->layout.width / 2, canvas->y + LINE_HEIGHT / 2,
              " text-anchor=\"middle\" opacity=\".7\"", text, canvas->layout.width * 1.15);
    canvas->y += LINE_HEIGHT;
}

static void draw_line_panels(svg_canvas *canvas)
{
    const sumac_chart *chart = canvas->chart;
    const size_t column_count = MIN(chart->panel_count, canvas->layout.column_count);
    const double width = canvas->layout.width / (double)column_count;
    for (size_t i = 0; i < chart->panel_count; i++) {
        draw_line_panel(canvas, &chart->panels[i], width * (double)(i % column_count), width);
        if ((i + 1) % column_count == 0 || i + 1 == chart->panel_count)
            canvas->y += canvas->layout.plot_height + 2 * LINE_HEIGHT + MARGIN;
    }
    canvas->scratch.len = 0;
    axis_append_time_caption(chart, &canvas->scratch);
    draw_footnote(canvas, buffer_get_text(&canvas->scratch));
}

void svg_append_chart(sumac_buffer *out, const sumac_chart *chart, sumac_svg_layout layout)
{
    const double vertical_margin = layout.is_embedded ? 0 : MARGIN;
    svg_canvas canvas = {.chart = chart, .layout = layout, .y = vertical_margin};
    if (has_legend(chart))
        draw_legend(&canvas);
    if (!chart->panel_count)
        draw_footnote(&canvas, TEXT("(no rows)"));
    else if (chart->is_time)
        draw_line_panels(&canvas);
    else
        for (size_t i = 0; i < chart->panel_count; i++)
            draw_bars(&canvas, &chart->panels[i]);
    if (chart->note.len)
        draw_footnote(&canvas, chart->note);

    const double height = canvas.y + vertical_margin;
    buffer_printf(
        out,
        "<svg width=\"%.0f\" height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"Chart\" "
        "font-family=\"system-ui, sans-serif\" font-size=\"12\" fill=\"currentColor\"",
        layout.width, height, layout.width, height);
    if (layout.is_embedded)
        buffer_printf(out, ">\n");
    else
        buffer_printf(out, " color=\"#26211e\" xmlns=\"http://www.w3.org/2000/svg\">\n"
                           "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n");
    buffer_append_text(out, buffer_get_text(&canvas.out));
    buffer_printf(out, "</svg>\n");
    buffer_free(&canvas.out);
    buffer_free(&canvas.scratch);
}

[[nodiscard]] static bool render_svg(sumac_result *result, sumac_error *err)
{
    sumac_chart chart;
    bool ok = chart_build(&chart, result, CHART_ANY, err);
    if (ok)
        svg_append_chart(&result->sink.pending, &chart,
                         (sumac_svg_layout){.width = 800,
                                            .plot_height = chart.panel_count > 1 ? 170 : 280,
                                            .column_count = 1});
    chart_free(&chart);
    return ok;
}

const sumac_output_format output_svg = {.name = "svg",
                                        .extensions = {".svg"},
                                        .encoding = ENCODING_PACKED,
                                        .check = chart_check_limits,
                                        .finish = render_svg};
