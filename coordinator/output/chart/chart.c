#include "coordinator/output/chart/chart.h"

#include "common/base/hash_map.h"
#include "common/base/memory.h"
#include "common/batch/escape.h"
#include "coordinator/output/chart/layout.h"

#include <math.h>

constexpr size_t MAX_BARS = 10000;
constexpr size_t MAX_PANELS = 50;
constexpr size_t MAX_POINTS = 500000;
constexpr size_t MAX_LABEL_BYTES = 16 * MIB;
constexpr double MAX_MAGNITUDE = 1e300; /* keeps the difference of two values finite */

#define LIMIT_HINT "Use fewer keys, wider time buckets, --having or --limit."

typedef struct {
    sumac_chart *chart;
    const sumac_result *result;
    sumac_chart_layout layout;
    size_t *panel_indexes;      /* by visible field */
    sumac_number next_bin_edge; /* the upper edge of the last bin, or WORD_NULL */
    size_t point_capacity;
    uint64_t null_time_count;
    sumac_hash_map category_indexes, series_indexes;
    sumac_buffer label, scratch;
} chart_builder;

static void append_label_part(chart_builder *builder, sumac_text part)
{
    if (builder->label.len)
        buffer_append_text(&builder->label, TEXT(" / "));
    escape_controls(&builder->label, part);
}

static void append_key_label(chart_builder *builder, sumac_display_cell cell)
{
    bool is_quoted = !cell.text.len || cell.text.data[0] == ' ' || cell.text.data[cell.text.len - 1] == ' ';
    sumac_buffer quoted = {};
    if (is_quoted)
        buffer_printf(&quoted, "\"%.*s\"", (int)cell.text.len, cell.text.data);
    append_label_part(builder, cell.kind == DISPLAY_NULL ? TEXT("(null)")
                               : is_quoted               ? buffer_get_text(&quoted)
                                                         : cell.text);
    buffer_free(&quoted);
}

/* Returns a copy of the label, and clears it. */
static sumac_text move_label(chart_builder *builder)
{
    sumac_text copy = arena_copy(&builder->chart->arena, buffer_get_text(&builder->label));
    builder->label.len = 0;
    return copy;
}

static sumac_text copy_escaped(chart_builder *builder, sumac_text text)
{
    append_label_part(builder, text);
    return move_label(builder);
}

static bool is_series_key(const chart_builder *builder, size_t field)
{
    return builder->layout.uses[field] == FIELD_KEY && field != builder->layout.x_field;
}

/* Creates a panel for each measure, and names the axis and the series. */
static void create_panels(chart_builder *builder)
{
    sumac_chart *chart = builder->chart;
    const sumac_result *result = builder->result;
    sumac_hash_map panel_indexes = {};
    for (size_t i = 0; i < result->visible_count; i++) {
        if (builder->layout.uses[i] != FIELD_MEASURE)
            continue;
        sumac_text name = result_get_measure_name(result, i);
        sumac_text identity = result->schema.is_pivot ? name : HASH_MAP_KEY(i);
        builder->panel_indexes[i] =
            hash_map_insert(&panel_indexes, &chart->arena, identity, chart->panel_count);
        if (builder->panel_indexes[i] == chart->panel_count)
            ARENA_PUSH(&chart->arena, chart->panels, chart->panel_count)->name = copy_escaped(builder, name);
    }
    chart->x_name = builder->layout.x_field == NO_FIELD
                        ? TEXT("")
                        : copy_escaped(builder, result->visible_fields[builder->layout.x_field].name);
    for (size_t i = 0; i < result->key_count; i++)
        if (is_series_key(builder, result->key_indexes[i]))
            append_label_part(builder, result->visible_fields[result->key_indexes[i]].name);
    if (result->schema.is_pivot)
        append_label_part(builder, result->schema.pivot_key_name);
    chart->series_name = move_label(builder);
}

/* Returns the index of the label in `*labels`, appending it if it is new, and clears the label. */
static size_t intern_label(chart_builder *builder, sumac_hash_map *indexes, sumac_text **labels,
                           size_t *count)
{
    sumac_arena *arena = &builder->chart->arena;
    size_t index = hash_map_insert(indexes, arena,
                                   builder->label.len ? buffer_get_text(&builder->label) : TEXT(""), *count);
    if (index == *count)
        *ARENA_PUSH(arena, *labels, *count) = move_label(builder);
    builder->label.len = 0;
    return index;
}

/* Returns the name of a pivot column without its measure suffix. */
static sumac_text get_pivot_value_name(const sumac_result *result, size_t field)
{
    sumac_text name = result->visible_fields[field].name;
    if (result->schema.pivot_measure_count > 1)
        name.len -= MIN(name.len, result_get_measure_name(result, field).len + 1);
    return name;
}

static void push_point(chart_builder *builder, sumac_chart_point point)
{
    sumac_chart *chart = builder->chart;
    point.sequence = (uint32_t)chart->point_count;
    MEM_RESERVE(chart->points, builder->point_capacity, chart->point_count + 1);
    chart->points[chart->point_count++] = point;
}

static void add_point(chart_builder *builder, const sumac_display_cell *cells, size_t field, int64_t x)
{
    sumac_chart *chart = builder->chart;
    const sumac_result *result = builder->result;
    for (size_t i = 0; i < result->key_count; i++)
        if (is_series_key(builder, result->key_indexes[i]))
            append_key_label(builder, cells[result->key_indexes[i]]);
    if (result->schema.is_pivot)
        append_label_part(builder, get_pivot_value_name(result, field));
    size_t series_index =
        intern_label(builder, &builder->series_indexes, &chart->series, &chart->series_count);
    double value = display_cell_to_double(cells[field], &builder->scratch);
    sumac_chart_point point = {.x = x,
                               .value = fabs(value) > MAX_MAGNITUDE ? copysign(MAX_MAGNITUDE, value) : value,
                               .panel_index = (uint16_t)builder->panel_indexes[field],
                               .series_index = (uint16_t)series_index};
    if (!chart->is_time) {
        sumac_text text =
            column_format_round(&builder->layout.formats[field], cells[field], &builder->scratch);
        bool is_null = cells[field].kind == DISPLAY_NULL;
        point.label = is_null && !result->schema.is_pivot ? "(null)" : copy_escaped(builder, text).data;
    }
    push_point(builder, point);
}

[[nodiscard]] static bool check_size(const sumac_chart *chart, sumac_error *err)
{
    if (chart->panel_count > MAX_PANELS)
        return sumac_fail(err, SUMAC_ELIMIT, "Select fewer measures.", "a chart holds at most %zu measures",
                          MAX_PANELS);
    if (chart->is_time && chart->series_count > CHART_MAX_LINES)
        return sumac_fail(err, SUMAC_ELIMIT, LIMIT_HINT, "a chart holds at most %zu lines for each measure",
                          CHART_MAX_LINES);
    if (chart->point_count > (chart->is_time ? MAX_POINTS : MAX_BARS))
        return sumac_fail(err, SUMAC_ELIMIT, LIMIT_HINT, "a chart holds at most %s",
                          chart->is_time ? "500,000 points" : "10,000 bars");
    return chart->arena.total_bytes <= MAX_LABEL_BYTES ||
           sumac_fail(err, SUMAC_ELIMIT, "Shorten the keys with substr().",
                      "a chart holds at most %zu MiB of labels", MAX_LABEL_BYTES / MIB);
}

static void append_bin_label(chart_builder *builder, sumac_number edge)
{
    sumac_number width = builder->result->visible_fields[builder->layout.x_field].bin_width;
    sumac_arena *arena = &builder->chart->arena;
    builder->next_bin_edge = number_normalize(number_add(edge, width, arena), arena);
    number_format(edge, &builder->label);
    buffer_append_text(&builder->label, TEXT(" to "));
    number_format(builder->next_bin_edge, &builder->label);
}

/* Adds a category with no value for each bin between the previous row's and the one at `edge`. */
[[nodiscard]] static bool add_empty_bins(chart_builder *builder, sumac_number edge, sumac_error *err)
{
    sumac_chart *chart = builder->chart;
    while (builder->layout.fills_bins && builder->next_bin_edge != WORD_NULL &&
           number_compare(builder->next_bin_edge, edge) < 0) {
        append_bin_label(builder, builder->next_bin_edge);
        size_t x =
            intern_label(builder, &builder->category_indexes, &chart->categories, &chart->category_count);
        for (size_t i = 0; i < chart->panel_count; i++)
            push_point(builder, (sumac_chart_point){
                                    .x = (int64_t)x, .value = NAN, .label = "", .panel_index = (uint16_t)i});
        if (!check_size(chart, err))
            return false;
    }
    return true;
}

static int64_t get_time_resolution(sumac_civil_time time)
{
    if (time.microsecond || time.second)
        return time.microsecond ? 0 : TIME_SECOND;
    if (time.minute || time.hour)
        return 60 * TIME_SECOND;
    return time.day > 1 ? TIME_DAY : CHART_MONTH;
}

[[nodiscard]] static bool add_row(chart_builder *builder, const sumac_display_cell *cells, sumac_error *err)
{
    sumac_chart *chart = builder->chart;
    int64_t x = 0;
    if (!chart->is_time) {
        sumac_number edge = chart_layout_parse_bin_edge(&builder->layout, cells, &chart->arena);
        if (edge != WORD_NULL && !add_empty_bins(builder, edge, err))
            return false;
        if (edge != WORD_NULL)
            append_bin_label(builder, edge);
        else if (builder->layout.x_field != NO_FIELD)
            append_key_label(builder, cells[builder->layout.x_field]);
        x = (int64_t)intern_label(builder, &builder->category_indexes, &chart->categories,
                                  &chart->category_count);
    } else if (chart_layout_parse_time(&builder->layout, cells[builder->layout.x_field], &x)) {
        chart->start = MIN(chart->start, x);
        chart->end = MAX(chart->end, x);
        int64_t resolution = get_time_resolution(time_to_civil(x, chart->zone));
        chart->min_time_step = MIN(chart->min_time_step, resolution);
    } else {
        builder->null_time_count += cells[builder->layout.x_field].kind == DISPLAY_NULL;
        return true;
    }
    for (size_t i = 0; i < builder->result->visible_count; i++) {
        if (builder->layout.uses[i] != FIELD_MEASURE)
            continue;
        add_point(builder, cells, i, x);
        if (!check_size(chart, err))
            return false;
    }
    return true;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_points(const void *left, const void *right, void *context)
{
    const sumac_chart_point *a = left, *b = right;
    int by_x = COMPARE(a->x, b->x), by_series = COMPARE(a->series_index, b->series_index);
    bool is_time = ((const sumac_chart *)context)->is_time;
    return 8 * COMPARE(a->panel_index, b->panel_index) +
           (is_time ? 4 * by_series + 2 * by_x : 4 * by_x + 2 * by_series) +
           COMPARE(a->sequence, b->sequence);
}

static void assign_points_to_panels(sumac_chart *chart)
{
    if (!chart->point_count) {
        chart->panel_count = 0;
        return;
    }
    qsort_r(chart->points, chart->point_count, sizeof *chart->points, compare_points, chart);
    for (const sumac_chart_point *point = chart->points; point < chart->points + chart->point_count;
         point++) {
        sumac_chart_panel *panel = &chart->panels[point->panel_index];
        if (!panel->point_count++)
            panel->points = point;
        panel->min = fmin(panel->min, point->value);
        panel->max = fmax(panel->max, point->value);
        panel->has_fractions |= point->value > floor(point->value);
    }
}

[[nodiscard]] static bool read_points(chart_builder *builder, sumac_chart_request request, sumac_error *err)
{
    sumac_chart *chart = builder->chart;
    const sumac_result *result = builder->result;
    if (!result->spool.row_count || (request == CHART_TIME_ONLY && !chart->is_time))
        return true;
    create_panels(builder);
    if (!chart->panel_count)
        return request == CHART_TIME_ONLY ||
               sumac_fail(err, SUMAC_EUSAGE, "Add a measure such as count(*) or sum(x), or use --to table.",
                          "a chart needs a column of numbers, and the result has none");
    sumac_spool_reader reader = spool_reader_open(&result->spool);
    bool ok = true;
    while (ok && spool_read_next_row(&reader, err))
        if (result_count_rolled_up_keys(result, reader.cells) == builder->layout.rolled_up_count)
            ok = add_row(builder, reader.cells, err);
    if (!spool_reader_close(&reader) || !ok)
        return false;
    assign_points_to_panels(chart);
    if (builder->null_time_count)
        chart->note = arena_printf(&chart->arena, "Not drawn: %zu row%s where %.*s is NULL.",
                                   (size_t)builder->null_time_count, builder->null_time_count == 1 ? "" : "s",
                                   TEXT_ARG(chart->x_name));
    return true;
}

bool chart_build(sumac_chart *chart, const sumac_result *result, sumac_chart_request request,
                 sumac_error *err)
{
    *chart = (sumac_chart){
        .zone = result->schema.zone, .start = INT64_MAX, .end = INT64_MIN, .min_time_step = CHART_MONTH};
    chart_builder builder = {.chart = chart,
                             .result = result,
                             .panel_indexes = ARENA_ARRAY(&chart->arena, size_t, result->visible_count),
                             .next_bin_edge = WORD_NULL};
    bool ok = chart_layout_init(&builder.layout, result, &chart->arena, err) &&
              (request != CHART_ANY || chart_layout_check_bin_order(&builder.layout, &chart->arena, err));
    chart->is_time = builder.layout.is_time;
    ok = ok && read_points(&builder, request, err);
    chart_layout_free(&builder.layout);
    buffer_free(&builder.label);
    buffer_free(&builder.scratch);
    return ok;
}

void chart_free(sumac_chart *chart)
{
    free(chart->points);
    arena_free(&chart->arena);
}

bool chart_check_limits(const sumac_result *result, sumac_error *err)
{
    return result->spool.row_count <= MAX_POINTS ||
           sumac_fail(err, SUMAC_ELIMIT, LIMIT_HINT, "a chart holds at most 500,000 points or 10,000 bars");
}
