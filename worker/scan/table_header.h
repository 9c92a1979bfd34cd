/* The rules that find the header among the first rows of a table, for CSV and for spreadsheets. */
#pragma once

#include "common/plan/input.h"

constexpr size_t TABLE_SAMPLE_ROWS = 100;
constexpr size_t TABLE_COMPARED_COLUMNS = 64;

typedef struct {
    size_t width; /* the cell count, including empty cells; 0 if the row is malformed */
    bool follows_empty_row;
} sumac_table_row;

typedef struct sumac_table_sample sumac_table_sample;

/* The first non-empty rows of a table. An implementation embeds this struct as its first member. */
struct sumac_table_sample {
    /* Stores the first MIN(width, TABLE_COMPARED_COLUMNS) cells of `row`, without surrounding spaces. */
    void (*read_cells)(const sumac_table_sample *table, size_t row, sumac_text *cells);
    const sumac_input_options *options;
    sumac_arena *scratch;
    sumac_table_row rows[TABLE_SAMPLE_ROWS];
    size_t row_count;
};

/* Returns the index of the header row. The rows above it are titles or account lines. */
size_t table_find_header(const sumac_table_sample *table);
/* Fails if `row` may be data, and neither the options nor the query make it the header. */
[[nodiscard]] bool table_check_header(const sumac_table_sample *table, size_t row, sumac_error *err);
/* Returns true if the query names a cell of `row`, or if its cells read as column names and not as a log. */
bool table_has_column_names(const sumac_table_sample *table, size_t row);
/* Returns true if `row`, the first below the header, holds only dashes or the units of the numbers below. */
bool table_is_units_row(const sumac_table_sample *table, size_t row);

/* Returns the number of rows from `first_row` on that have `width` cells. */
size_t table_count_rows_with_width(const sumac_table_sample *table, size_t first_row, size_t width);
