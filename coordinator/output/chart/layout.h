/* Decides which fields of a result are a chart's x axis, series and measures, and which rows it draws. */
#pragma once

#include "coordinator/output/column_format.h"

constexpr size_t NO_FIELD = SIZE_MAX;

typedef enum : uint8_t { FIELD_UNUSED, FIELD_KEY, FIELD_MEASURE } sumac_field_use;

typedef struct {
    const sumac_result *result;
    sumac_column_format *formats; /* this and `uses` are indexed by visible field */
    sumac_field_use *uses;
    size_t x_field;         /* or NO_FIELD */
    size_t rolled_up_count; /* of the rows that are drawn: the minimum of all rows */
    bool is_time;           /* the x key is a time */
    bool fills_bins;        /* the x key is a histogram's, in ascending order */
} sumac_chart_layout;

/* Fills `layout`, apart from `fills_bins`. The caller frees it even on failure. */
[[nodiscard]] bool chart_layout_init(sumac_chart_layout *layout, const sumac_result *result,
                                     sumac_arena *arena, sumac_error *err);
void chart_layout_free(sumac_chart_layout *layout);
/* Sets `fills_bins`. */
[[nodiscard]] bool chart_layout_check_bin_order(sumac_chart_layout *layout, sumac_arena *arena,
                                                sumac_error *err);

/* Also accepts a month such as 2025-03. A number is never a time. */
bool chart_layout_parse_time(const sumac_chart_layout *layout, sumac_display_cell cell, sumac_time *time);
/* Returns the x key of `cells` if it is the lower edge of a histogram's bin, otherwise WORD_NULL. */
sumac_number chart_layout_parse_bin_edge(const sumac_chart_layout *layout, const sumac_display_cell *cells,
                                         sumac_arena *arena);
