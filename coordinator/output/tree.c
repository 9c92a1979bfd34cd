/*
 * The tree view: renders the keys as a hierarchy, parents first. A node is a span of contiguous rows with the
 * same outer keys. Its subtotal row may be anywhere in the span or absent, so each span is scanned to find
 * it. The spool is read once per level, and no rows are kept in memory.
 */
#include "common/base/memory.h"
#include "coordinator/output/column_format.h"
#include "coordinator/output/grid.h"
#include "coordinator/output/terminal.h"
#include "coordinator/output/tree_sort.h"

#include <math.h>
#include <stdio.h>

constexpr int MAX_LEVELS = 64;

constexpr uint64_t NO_ROW = UINT64_MAX;

/* Spool offsets of a node's rows. `subtotal` is NO_ROW if the node has no row of its own. */
typedef struct {
    uint64_t start, end, subtotal;
} row_range;

typedef struct {
    const sumac_result *result;
    sumac_grid *grid;
    sumac_spool_reader reader;
    bool *has_share; /* indexed by visible field */
    sumac_buffer indent, scratch;
    sumac_error *err;
} sumac_tree;

/*
 * Returns a flag per visible field that selects the share columns: the first sum or count or, in a pivot,
 * its total column if there is one and otherwise each of its columns.
 */
static bool *select_share_fields(const sumac_result *result)
{
    bool *has_share = MEM_ARRAY(bool, result->visible_count);
    bool has_total = false;
    for (size_t i = 0; i < result->visible_count; i++)
        has_total |= result->visible_fields[i].is_total;
    bool has_subtotals = has_total || result->schema.layout != LAYOUT_FLAT;
    for (size_t i = 0; has_subtotals && i < result->visible_count; i++) {
        const sumac_field *field = &result->visible_fields[i];
        has_share[i] =
            field->role == ROLE_MEASURE && field->hints.is_additive && field->is_total == has_total;
        if (has_share[i] && (has_total || !result->schema.is_pivot))
            break;
    }
    return has_share;
}

/* Returns the first node at `depth` in [start_offset, end_offset). Its `start` is NO_ROW if there is none. */
static row_range find_span(sumac_tree *tree, size_t depth, uint64_t start_offset, uint64_t end_offset)
{
    sumac_spool_reader *reader = &tree->reader;
    row_range span = {NO_ROW, NO_ROW, NO_ROW};
    sumac_display_kind first_kind = DISPLAY_ALL;
    for (reader->next_offset = start_offset;
         reader->next_offset < end_offset && spool_read_next_row(reader, tree->err);) {
        size_t row_depth = result_get_row_depth(tree->result, reader->cells);
        sumac_display_cell key = depth ? reader->cells[tree->result->key_indexes[depth - 1]]
                                       : (sumac_display_cell){DISPLAY_ALL, TEXT("")};
        if (span.start == NO_ROW) {
            if (row_depth < depth)
                continue;
            span.start = reader->offset;
            first_kind = key.kind;
            tree->scratch.len = 0;
            buffer_append_text(&tree->scratch, key.text);
        } else if (row_depth < depth || (row_depth == depth && span.subtotal != NO_ROW) ||
                   key.kind != first_kind || !text_equal(key.text, buffer_get_text(&tree->scratch))) {
            break;
        }
        span.end = reader->next_offset;
        if (row_depth == depth)
            span.subtotal = reader->offset;
    }
    return span;
}

static void add_share_cell(sumac_tree *tree, double share, const char *style)
{
    char text[32] = "";
    if (fabs(share) < 1e9)
        snprintf(text, sizeof text, "%.1f%%", share * 100 + 0.0);
    grid_add_cell(tree->grid,
                  (sumac_display_cell){*text ? DISPLAY_NUMBER : DISPLAY_NULL, text_from_string(text)}, style);
}

/* Emits the line of one node, and stores the denominators of its children's shares in `values`. */
static bool emit_node(sumac_tree *tree, size_t depth, row_range span, const double *parent_values,
                      double *values)
{
    const sumac_result *result = tree->result;
    tree->reader.next_offset = span.subtotal != NO_ROW ? span.subtotal : span.start;
    if (!spool_read_next_row(&tree->reader, tree->err))
        return false;
    const sumac_display_cell *cells = tree->reader.cells, blank = {DISPLAY_NULL, TEXT("")};
    bool is_parent = depth < result->key_count;
    size_t key_index = result->key_indexes[depth ? depth - 1 : 0];
    sumac_display_cell label = cells[key_index];
    label.kind = label.kind == DISPLAY_NULL || label.kind == DISPLAY_ALL ? label.kind : DISPLAY_TEXT;
    grid_add_value(tree->grid, &result->visible_fields[key_index], label, is_parent);
    for (size_t i = 0; i < result->visible_count; i++) {
        if (result->visible_fields[i].role == ROLE_KEY)
            continue;
        if (span.subtotal != NO_ROW)
            grid_add_value(tree->grid, &result->visible_fields[i], cells[i], is_parent);
        else
            grid_add_cell(tree->grid, blank, nullptr);
        if (tree->has_share[i]) {
            values[i] = span.subtotal != NO_ROW ? display_cell_to_double(cells[i], &tree->scratch) : NAN;
            add_share_cell(tree, parent_values ? values[i] / parent_values[i] : NAN, STYLE_DIM);
        }
    }
    return grid_end_row(tree->grid, tree->err);
}

/*
 * Emits the nodes at `depth` within `rows`, each followed by its descendants. `parent_values` is NULL at the
 * top level.
 */
static bool emit_level(sumac_tree *tree, size_t depth, row_range rows, const double *parent_values)
{
    double *values = MEM_ARRAY(double, tree->result->visible_count);
    size_t indent_len = tree->indent.len;
    bool ok = true;
    row_range span = find_span(tree, depth, rows.start, rows.end);
    while (ok && span.start != NO_ROW) {
        row_range next = find_span(tree, depth, span.end, rows.end);
        bool is_last = next.start == NO_ROW, has_line = depth > 0 || span.subtotal != NO_ROW;
        if (parent_values) {
            grid_add_indent(tree->grid, buffer_get_text(&tree->indent));
            grid_add_indent(tree->grid, is_last ? TEXT("└─ ") : TEXT("├─ "));
            buffer_append_text(&tree->indent, is_last ? TEXT("   ") : TEXT("│  "));
        }
        ok = (!has_line || emit_node(tree, depth, span, parent_values, values)) &&
             (depth == tree->result->key_count ||
              emit_level(tree, depth + 1, span, has_line ? values : nullptr));
        tree->indent.len = indent_len;
        span = next;
    }
    free(values);
    return ok;
}

static bool emit_header(sumac_tree *tree)
{
    const sumac_result *result = tree->result;
    for (size_t i = 0; i < result->key_count; i++) {
        buffer_append_text(&tree->scratch, i ? TEXT(" / ") : TEXT(""));
        buffer_append_text(&tree->scratch, result->visible_fields[result->key_indexes[i]].name);
    }
    grid_add_cell(tree->grid, (sumac_display_cell){DISPLAY_TEXT, buffer_get_text(&tree->scratch)}, nullptr);
    for (size_t i = 0; i < result->visible_count; i++) {
        if (result->visible_fields[i].role != ROLE_KEY)
            grid_add_cell(tree->grid, (sumac_display_cell){DISPLAY_TEXT, result->visible_fields[i].name},
                          nullptr);
        if (tree->has_share[i])
            grid_add_cell(tree->grid, (sumac_display_cell){DISPLAY_TEXT, TEXT("share")}, nullptr);
    }
    return grid_end_row(tree->grid, tree->err);
}

[[nodiscard]] static bool emit_tree_rows(sumac_grid *grid, const sumac_result *result, sumac_error *err)
{
    sumac_tree tree = {.result = result,
                       .grid = grid,
                       .reader = spool_reader_open(&result->spool),
                       .has_share = select_share_fields(result),
                       .err = err};
    bool ok =
        emit_header(&tree) && emit_level(&tree, 0, (row_range){.end = result->spool.size_bytes}, nullptr);
    free(tree.has_share);
    buffer_free(&tree.indent);
    buffer_free(&tree.scratch);
    return spool_reader_close(&tree.reader) && ok;
}

[[nodiscard]] static bool check_tree_limits(const sumac_result *result, sumac_error *err)
{
    return result->key_count <= MAX_LEVELS ||
           sumac_fail(err, SUMAC_ELIMIT, "Use --to table.", "the tree view supports at most %d keys",
                      MAX_LEVELS);
}

[[nodiscard]] static bool render_tree(sumac_result *result, sumac_error *err)
{
    if (!result->key_count)
        return output_table.finish(result, err);
    bool is_nested =
        result->key_count == 1 || (result->schema.layout == LAYOUT_ROLLUP && !result->schema.is_pivot);
    if (!is_nested && !tree_sort_spool(result, err))
        return false;
    sumac_grid_source source = {.emit_rows = emit_tree_rows,
                                .column_count = 1 + result->visible_count - result->key_count,
                                .pinned_count = 1};
    bool *has_share = select_share_fields(result);
    for (size_t i = 0; i < result->visible_count; i++)
        source.column_count += has_share[i];
    free(has_share);
    return grid_render(result, source, err);
}

const sumac_output_format output_tree = {
    .name = "tree", .encoding = ENCODING_PACKED, .check = check_tree_limits, .finish = render_tree};
