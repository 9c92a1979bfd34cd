/* The table and Markdown views, with one column per visible field. */
#include "coordinator/output/grid.h"

[[nodiscard]] static bool emit_table_rows(sumac_grid *grid, const sumac_result *result, sumac_error *err)
{
    for (size_t i = 0; i < result->visible_count; i++)
        grid_add_cell(grid, (sumac_display_cell){DISPLAY_TEXT, result->visible_fields[i].name}, nullptr);
    bool ok = grid_end_row(grid, err), follows_subtotal = false;
    sumac_spool_reader reader = spool_reader_open(&result->spool);
    while (ok && spool_read_next_row(&reader, err)) {
        size_t rolled_up_count = result_count_rolled_up_keys(result, reader.cells);
        if (rolled_up_count && rolled_up_count == result->key_count)
            grid_add_separator(grid);
        else if (follows_subtotal && !rolled_up_count)
            grid_add_blank_line(grid);
        follows_subtotal = rolled_up_count > 0;
        for (size_t i = 0; i < result->visible_count; i++)
            grid_add_value(grid, &result->visible_fields[i], reader.cells[i], rolled_up_count > 0);
        ok = grid_end_row(grid, err);
    }
    return spool_reader_close(&reader) && ok;
}

static sumac_grid_source make_table_source(const sumac_result *result, bool is_markdown)
{
    size_t leading_key_count = 0;
    while (leading_key_count < result->visible_count &&
           result->visible_fields[leading_key_count].role == ROLE_KEY)
        leading_key_count++;
    return (sumac_grid_source){.emit_rows = emit_table_rows,
                               .column_count = result->visible_count,
                               .pinned_count =
                                   leading_key_count < result->visible_count ? MAX(leading_key_count, 1) : 1,
                               .is_markdown = is_markdown};
}

[[nodiscard]] static bool render_table(sumac_result *result, sumac_error *err)
{
    return grid_render(result, make_table_source(result, false), err);
}

[[nodiscard]] static bool render_markdown(sumac_result *result, sumac_error *err)
{
    return grid_render(result, make_table_source(result, true), err);
}

const sumac_output_format output_table = {
    .name = "table", .encoding = ENCODING_PACKED, .finish = render_table};

const sumac_output_format output_markdown = {.name = "markdown",
                                             .extensions = {".md", ".markdown"},
                                             .encoding = ENCODING_PACKED,
                                             .finish = render_markdown};
