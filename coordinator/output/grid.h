/*
 * Aligns cells in columns for the plain-text views. The source is called once to measure the cells and again
 * to print them. Columns that exceed the terminal width continue in further panels, with one call per panel.
 */
#pragma once

#include "coordinator/output/format.h"

typedef struct sumac_grid sumac_grid;

typedef struct {
    /* For the header and each row, calls grid_add_cell for every column and then grid_end_row. */
    bool (*emit_rows)(sumac_grid *grid, const sumac_result *result, sumac_error *err);
    size_t column_count;
    size_t pinned_count; /* number of leading columns that every panel repeats */
    bool is_markdown;
} sumac_grid_source;

[[nodiscard]] bool grid_render(sumac_result *result, sumac_grid_source source, sumac_error *err);

/* Adds `cell`, escaping its text. `style` is a STYLE_* escape sequence from terminal.h, or NULL. */
void grid_add_cell(sumac_grid *grid, sumac_display_cell cell, const char *style);
/* Prefixes the next cell with `indent`, which is not escaped. */
void grid_add_indent(sumac_grid *grid, sumac_text indent);
[[nodiscard]] bool grid_end_row(sumac_grid *grid, sumac_error *err);
/* Add a horizontal rule or a blank line between rows. Both are omitted in Markdown. */
void grid_add_separator(sumac_grid *grid);
void grid_add_blank_line(sumac_grid *grid);

/* Adds a cell of `field`, an element of `visible_fields`, with its rounding, NULL label and style. */
void grid_add_value(sumac_grid *grid, const sumac_field *field, sumac_display_cell cell, bool is_subtotal);
