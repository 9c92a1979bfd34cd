#include "coordinator/output/grid.h"

#include "common/base/memory.h"
#include "common/batch/escape.h"
#include "coordinator/output/column_format.h"
#include "coordinator/output/terminal.h"

constexpr size_t GUTTER_WIDTH = 2;
constexpr size_t MIN_TRUNCATED_WIDTH = 12;
constexpr size_t MAX_PADDED_WIDTH = 200; /* a wider cell overflows its column instead of widening every row */

typedef struct {
    size_t text_width;                    /* maximum width of the header and the non-numeric cells */
    size_t integer_width, fraction_width; /* of numbers; `fraction_width` includes the decimal point */
    bool has_text;
    size_t width;
} sumac_grid_column;

struct sumac_grid {
    sumac_result *result;
    sumac_grid_source source;
    sumac_grid_column *columns;
    sumac_column_format *formats; /* indexed by visible field; NULL if no field is inexact */
    size_t window_width;          /* SIZE_MAX if the output is not a terminal */
    bool has_colour, is_printing;
    size_t panel_start, panel_end;
    uint64_t row_index;
    size_t column_index;
    size_t pending_spaces; /* deferred so that lines have no trailing spaces */
    sumac_buffer cell, scratch, rounded;
};

static bool is_markdown_safe(int32_t character)
{
    return character >= 0x80 || !strchr("\\`*_[]<>|~&$", character);
}

static void append_backslash_escape(sumac_buffer *out, int32_t character, sumac_text bytes)
{
    (void)character;
    buffer_append_byte(out, '\\');
    buffer_append_text(out, bytes);
}

static void format_cell(sumac_grid *grid, sumac_display_cell cell)
{
    /* Quote text that could be mistaken for the (all) or (null) label, the empty string, and text with outer
     * spaces. */
    bool is_quoted =
        cell.kind == DISPLAY_TEXT && grid->row_index > 0 &&
        (!cell.text.len || cell.text.data[0] == ' ' || cell.text.data[cell.text.len - 1] == ' ' ||
         text_equal(cell.text, TEXT("(all)")) || text_equal(cell.text, TEXT("(null)")));
    buffer_append(&grid->cell, "\"", is_quoted);
    if (grid->source.is_markdown) {
        grid->scratch.len = 0;
        escape_controls(&grid->scratch, cell.text);
        escape_text(&grid->cell, buffer_get_text(&grid->scratch), is_markdown_safe, append_backslash_escape);
    } else {
        escape_controls(&grid->cell, cell.text);
    }
    buffer_append(&grid->cell, "\"", is_quoted);
}

static size_t get_fraction_width(sumac_text number)
{
    const char *point = memchr(number.data, '.', number.len);
    return point ? (size_t)(number.data + number.len - point) : 0;
}

static void measure_cell(sumac_grid_column *column, sumac_text text, sumac_display_kind kind, bool is_header)
{
    if (kind == DISPLAY_NUMBER) {
        column->fraction_width = MAX(column->fraction_width, get_fraction_width(text));
        column->integer_width = MAX(column->integer_width, text.len - get_fraction_width(text));
    } else {
        size_t width = terminal_measure_text(text);
        column->text_width = MAX(column->text_width, width);
        column->has_text |= !is_header && kind != DISPLAY_NULL && kind != DISPLAY_ALL;
    }
}

static bool is_right_aligned(const sumac_grid_column *column)
{
    return column->integer_width && !column->has_text;
}

static bool is_in_panel(const sumac_grid *grid, size_t column_index)
{
    return column_index < grid->source.pinned_count ||
           (column_index >= grid->panel_start && column_index < grid->panel_end);
}

static void print_text(sumac_grid *grid, sumac_text text, const char *style)
{
    if (!text.len)
        return;
    sumac_buffer *out = &grid->result->sink.pending;
    memset(buffer_reserve(out, grid->pending_spaces), ' ', grid->pending_spaces);
    out->len += grid->pending_spaces;
    grid->pending_spaces = 0;
    terminal_append_styled(out, grid->has_colour ? style : nullptr, text);
}

static void end_line(sumac_grid *grid)
{
    if (grid->source.is_markdown)
        print_text(grid, TEXT("|"), nullptr);
    buffer_append_byte(&grid->result->sink.pending, '\n');
    grid->pending_spaces = 0;
}

/* Prints the formatted `grid->cell`. Only non-numeric cells are truncated, and only on a terminal. */
static void print_cell(sumac_grid *grid, const sumac_grid_column *column, bool is_number, const char *style)
{
    size_t width = terminal_measure_text(buffer_get_text(&grid->cell));
    if (width > column->width && !is_number && grid->window_width != SIZE_MAX) {
        grid->cell.len = terminal_truncate_text(buffer_get_text(&grid->cell), column->width - 1, &width).len;
        buffer_append_text(&grid->cell, TEXT("…"));
        width++;
    }
    size_t padding = column->width - MIN(width, column->width), right_padding = padding;
    if (is_right_aligned(column))
        right_padding =
            is_number
                ? MIN(padding, column->fraction_width - get_fraction_width(buffer_get_text(&grid->cell)))
                : 0;
    if (grid->source.is_markdown)
        print_text(grid, TEXT("| "), nullptr);
    grid->pending_spaces += padding - right_padding;
    print_text(grid, buffer_get_text(&grid->cell), style);
    grid->pending_spaces += right_padding + (grid->source.is_markdown ? 1 : GUTTER_WIDTH);
}

void grid_add_indent(sumac_grid *grid, sumac_text indent)
{
    buffer_append_text(&grid->cell, indent);
}

void grid_add_cell(sumac_grid *grid, sumac_display_cell cell, const char *style)
{
    size_t index = grid->column_index++;
    if (!grid->is_printing) {
        format_cell(grid, cell);
        measure_cell(&grid->columns[index], buffer_get_text(&grid->cell), cell.kind, grid->row_index == 0);
    } else if (is_in_panel(grid, index)) {
        format_cell(grid, cell);
        print_cell(grid, &grid->columns[index], cell.kind == DISPLAY_NUMBER,
                   grid->row_index ? style : STYLE_BOLD);
    }
    grid->cell.len = 0;
}

/* Returns the style for a pivot suitability rating of the `profile` subcommand, or NULL. */
static const char *get_rating_style(sumac_text rating)
{
    return text_equal(rating, TEXT("green"))    ? STYLE_GREEN
           : text_equal(rating, TEXT("yellow")) ? STYLE_YELLOW
           : text_equal(rating, TEXT("red"))    ? STYLE_RED
                                                : nullptr;
}

void grid_add_value(sumac_grid *grid, const sumac_field *field, sumac_display_cell cell, bool is_subtotal)
{
    const char *style = is_subtotal || field->is_total ? STYLE_BOLD : nullptr;
    if (cell.kind == DISPLAY_NULL) {
        cell.text = grid->result->schema.is_pivot && field->role != ROLE_KEY ? TEXT("") : TEXT("(null)");
        style = STYLE_DIM;
    } else if (!style && text_equal(field->name, TEXT("pivot"))) {
        style = get_rating_style(cell.text);
    }
    if (grid->formats)
        cell.text =
            column_format_round(&grid->formats[field - grid->result->visible_fields], cell, &grid->rounded);
    grid_add_cell(grid, cell, style);
}

static void print_separator(sumac_grid *grid)
{
    for (size_t i = 0; i < grid->source.column_count; i++) {
        if (!is_in_panel(grid, i))
            continue;
        const sumac_grid_column *column = &grid->columns[i];
        bool has_colon = grid->source.is_markdown && is_right_aligned(column);
        terminal_append_repeated(&grid->cell, grid->source.is_markdown ? TEXT("-") : TEXT("─"),
                                 column->width - has_colon);
        buffer_append(&grid->cell, ":", has_colon);
        print_cell(grid, column, false, STYLE_DIM);
        grid->cell.len = 0;
    }
    end_line(grid);
}

void grid_add_separator(sumac_grid *grid)
{
    if (grid->is_printing && !grid->source.is_markdown && grid->row_index > 1)
        print_separator(grid);
}

void grid_add_blank_line(sumac_grid *grid)
{
    if (grid->is_printing && !grid->source.is_markdown)
        end_line(grid);
}

bool grid_end_row(sumac_grid *grid, sumac_error *err)
{
    if (grid->is_printing) {
        end_line(grid);
        if (grid->row_index == 0)
            print_separator(grid);
    }
    grid->row_index++;
    grid->column_index = 0;
    return sink_flush_if_full(&grid->result->sink, err);
}

/* Sizes columns [start, end), limiting text to `max_width`. Returns their total width with gutters. */
static size_t set_column_widths(sumac_grid *grid, size_t start, size_t end, size_t max_width)
{
    size_t total_width = 0;
    for (sumac_grid_column *column = grid->columns + start; column < grid->columns + end; column++) {
        size_t number_width = MIN(column->integer_width + column->fraction_width, MAX_PADDED_WIDTH);
        column->width =
            MAX(MAX(number_width, MIN(column->text_width, max_width)), grid->source.is_markdown ? 3 : 1);
        total_width += column->width + GUTTER_WIDTH;
    }
    return total_width;
}

/*
 * Reduces the text width limit until the columns fit `available_width` or it reaches `min_width`. Returns
 * their total width.
 */
static size_t shrink_columns(sumac_grid *grid, size_t start, size_t end, size_t available_width,
                             size_t min_width)
{
    size_t max_width = MAX_PADDED_WIDTH, total_width;
    while ((total_width = set_column_widths(grid, start, end, max_width)) > available_width &&
           max_width > min_width)
        max_width--;
    return total_width;
}

/* Sizes all columns. Returns the width available in each panel after the pinned columns. */
static size_t fit_columns_to_window(sumac_grid *grid)
{
    size_t count = grid->source.column_count, *pinned_count = &grid->source.pinned_count;
    size_t available_width = grid->window_width == SIZE_MAX ? SIZE_MAX : grid->window_width + GUTTER_WIDTH;
    size_t preferred_width = MAX(grid->window_width / 2, MIN_TRUNCATED_WIDTH);
    if (shrink_columns(grid, 0, count, available_width, MIN(preferred_width, MAX_PADDED_WIDTH)) <=
        available_width) {
        *pinned_count = 0;
        return available_width;
    }
    size_t used_width = shrink_columns(grid, 0, *pinned_count, available_width * 2 / 3, MIN_TRUNCATED_WIDTH);
    if (used_width > available_width * 2 / 3 || *pinned_count == count)
        used_width = *pinned_count = 0;
    set_column_widths(
        grid, *pinned_count, count,
        MIN(MAX(available_width - used_width, MIN_TRUNCATED_WIDTH) - GUTTER_WIDTH, MAX_PADDED_WIDTH));
    return available_width - used_width;
}

[[nodiscard]] static bool print_panels(sumac_grid *grid, sumac_error *err)
{
    size_t available_width = fit_columns_to_window(grid), count = grid->source.column_count;
    grid->is_printing = true;
    for (grid->panel_end = grid->source.pinned_count; grid->panel_end < count;) {
        if (grid->panel_end > grid->source.pinned_count)
            end_line(grid);
        grid->panel_start = grid->panel_end;
        size_t used_width = grid->columns[grid->panel_end++].width + GUTTER_WIDTH;
        while (grid->panel_end < count &&
               (used_width += grid->columns[grid->panel_end].width + GUTTER_WIDTH) <= available_width)
            grid->panel_end++;
        grid->row_index = 0;
        if (!grid->source.emit_rows(grid, grid->result, err))
            return false;
    }
    return true;
}

bool grid_render(sumac_result *result, sumac_grid_source source, sumac_error *err)
{
    int terminal_fd = source.is_markdown ? -1 : file_get_terminal_fd(result->sink.file);
    sumac_grid grid = {.result = result,
                       .source = source,
                       .columns = MEM_ARRAY(sumac_grid_column, source.column_count),
                       .window_width = terminal_fd >= 0 ? terminal_get_width(terminal_fd) : SIZE_MAX,
                       .has_colour = terminal_fd >= 0 && terminal_has_colour(terminal_fd)};
    bool has_inexact_field = false;
    for (size_t i = 0; i < result->visible_count; i++)
        has_inexact_field |= result->visible_fields[i].hints.is_inexact;
    if (has_inexact_field)
        grid.formats = column_formats_compute(result, err);
    bool ok = (!has_inexact_field || grid.formats) && source.emit_rows(&grid, result, err) &&
              print_panels(&grid, err);
    free(grid.formats);
    buffer_free(&grid.rounded);
    free(grid.columns);
    buffer_free(&grid.cell);
    buffer_free(&grid.scratch);
    return ok;
}
