/* Draws a chart as an SVG element, for an image file or for the HTML page. */
#pragma once

#include "coordinator/output/chart/chart.h"

typedef struct {
    double width;        /* in pixels */
    double plot_height;  /* of each panel of lines */
    size_t column_count; /* the maximum number of panels of lines that are side by side */
    bool is_embedded;    /* inherits the text colour of a page, and has no background */
} sumac_svg_layout;

void svg_append_chart(sumac_buffer *out, const sumac_chart *chart, sumac_svg_layout layout);
