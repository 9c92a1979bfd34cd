#include "coordinator/output/chart/layout.h"

#include <stdlib.h>

static bool is_numeric_field(const sumac_chart_layout *layout, size_t field)
{
    const sumac_column_format *format = &layout->formats[field];
    return layout->result->schema.is_pivot ? format->has_numbers : format->has_numbers && !format->has_text;
}

/*
 * A result without aggregates, such as a SELECT over a subquery, has only keys. Its measures are its trailing
 * numeric columns after the first column or, if there are none, all its numeric columns.
 */
static void classify_fields(sumac_chart_layout *layout)
{
    const sumac_result *result = layout->result;
    size_t first_trailing = result->visible_count;
    while (first_trailing > 1 && is_numeric_field(layout, first_trailing - 1))
        first_trailing--;
    for (size_t i = 0; i < result->visible_count; i++) {
        const sumac_field *field = &result->visible_fields[i];
        bool is_numeric = is_numeric_field(layout, i);
        if (result->key_count == result->visible_count) {
            bool is_measure = is_numeric && (i >= first_trailing || first_trailing == result->visible_count);
            layout->uses[i] = is_measure ? FIELD_MEASURE : FIELD_KEY;
        } else if (field->role == ROLE_KEY) {
            layout->uses[i] = FIELD_KEY;
        } else if (is_numeric && !field->is_total) {
            layout->uses[i] = FIELD_MEASURE;
        }
    }
}

bool chart_layout_parse_time(const sumac_chart_layout *layout, sumac_display_cell cell, sumac_time *time)
{
    const sumac_time_rules rules = {.zone = *layout->result->schema.zone};
    return cell.kind != DISPLAY_NUMBER &&
           (time_parse(cell.text, &rules, time) == TIME_OK ||
            (cell.text.len == 7 && time_parse_pattern(cell.text, TEXT("%Y-%m"), &rules.zone, time)));
}

/* Sets `x_field`, `rolled_up_count` and `is_time`. */
[[nodiscard]] static bool select_x_axis(sumac_chart_layout *layout, sumac_arena *arena, sumac_error *err)
{
    const sumac_result *result = layout->result;
    bool *is_time = ARENA_ARRAY(arena, bool, result->visible_count);
    for (size_t i = 0; i < result->visible_count; i++)
        is_time[i] = layout->uses[i] == FIELD_KEY && layout->formats[i].has_text;
    sumac_spool_reader reader = spool_reader_open(&result->spool);
    while (spool_read_next_row(&reader, err)) {
        size_t rolled_up_count = result_count_rolled_up_keys(result, reader.cells);
        layout->rolled_up_count = MIN(layout->rolled_up_count, rolled_up_count);
        sumac_time time;
        for (size_t i = 0; i < result->visible_count; i++)
            if (is_time[i] && reader.cells[i].kind != DISPLAY_NULL && reader.cells[i].kind != DISPLAY_ALL)
                is_time[i] = chart_layout_parse_time(layout, reader.cells[i], &time);
    }
    for (size_t i = 0; i < result->key_count && !layout->is_time; i++) {
        size_t field = result->key_indexes[i];
        layout->is_time = is_time[field];
        if (is_time[field] || (layout->x_field == NO_FIELD && layout->uses[field] == FIELD_KEY))
            layout->x_field = field;
    }
    return spool_reader_close(&reader);
}

bool chart_layout_init(sumac_chart_layout *layout, const sumac_result *result, sumac_arena *arena,
                       sumac_error *err)
{
    *layout = (sumac_chart_layout){.result = result,
                                   .formats = column_formats_compute(result, err),
                                   .uses = ARENA_ARRAY(arena, sumac_field_use, result->visible_count),
                                   .x_field = NO_FIELD,
                                   .rolled_up_count = SIZE_MAX};
    if (!layout->formats)
        return false;
    classify_fields(layout);
    return select_x_axis(layout, arena, err);
}

void chart_layout_free(sumac_chart_layout *layout)
{
    free(layout->formats);
}

sumac_number chart_layout_parse_bin_edge(const sumac_chart_layout *layout, const sumac_display_cell *cells,
                                         sumac_arena *arena)
{
    sumac_number edge;
    bool is_edge = layout->x_field != NO_FIELD && layout->result->visible_fields[layout->x_field].bin_width &&
                   number_parse(cells[layout->x_field].text, NUMBER_STYLE_POINT, &edge, arena) == NUMBER_OK;
    return is_edge ? edge : WORD_NULL;
}

bool chart_layout_check_bin_order(sumac_chart_layout *layout, sumac_arena *arena, sumac_error *err)
{
    layout->fills_bins =
        layout->x_field != NO_FIELD && layout->result->visible_fields[layout->x_field].bin_width;
    sumac_number previous_edge = WORD_NULL;
    sumac_spool_reader reader = spool_reader_open(&layout->result->spool);
    while (layout->fills_bins && spool_read_next_row(&reader, err)) {
        sumac_number edge = chart_layout_parse_bin_edge(layout, reader.cells, arena);
        if (edge == WORD_NULL)
            continue;
        layout->fills_bins = previous_edge == WORD_NULL || number_compare(previous_edge, edge) <= 0;
        previous_edge = edge;
    }
    return spool_reader_close(&reader);
}
