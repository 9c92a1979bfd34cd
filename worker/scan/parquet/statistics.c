#include "worker/scan/parquet/statistics.h"

#include "common/expr/function.h"
#include "common/value/order.h"

/* The orders of a value relative to a constant. */
constexpr unsigned BELOW = 1;
constexpr unsigned EQUAL = 2;
constexpr unsigned ABOVE = 4;

static int compare_values(const sumac_vector *bounds, size_t row, int64_t word, sumac_text text)
{
    if (type_is_text(bounds->type))
        return text_compare(bounds->cells[row], text);
    return bounds->type == TYPE_NUMBER ? number_compare(bounds->words[row], word)
                                       : (bounds->words[row] > word) - (bounds->words[row] < word);
}

bool chunk_get_bounds(const sumac_column_chunk *chunk, const sumac_parquet_node *leaf, const sumac_zone *zone,
                      sumac_vector *bounds, sumac_arena *arena)
{
    const sumac_text stored[] = {chunk->min_value, chunk->max_value};
    size_t len = leaf->physical_type == PHYSICAL_BOOLEAN ? 1 : leaf->value_bytes;
    sumac_type type = parquet_get_leaf_type(leaf);
    /* INT96 has no defined order, and formatted text does not have the order of its bytes. */
    if (leaf->physical_type == PHYSICAL_INT96 || (type_is_text(type) && len) || text_is_null(stored[0]) ||
        text_is_null(stored[1]) || (len && (stored[0].len != len || stored[1].len != len)))
        return false;
    char *fixed_values = arena_calloc(arena, 2, leaf->value_bytes);
    memcpy(fixed_values, stored[0].data, len);
    memcpy(fixed_values + leaf->value_bytes, stored[1].data, len);
    sumac_error ignored;
    const void *values =
        len ? (const void *)fixed_values : memcpy(arena_alloc(arena, sizeof stored), stored, sizeof stored);
    if (!parquet_convert_values(&(sumac_conversion){leaf, zone, CONVERT_TYPED}, values, 2, bounds, arena,
                                &ignored) ||
        vector_is_null(bounds, 0) || vector_is_null(bounds, 1))
        return false;
    if (type == TYPE_TIME && !leaf->is_utc && zone->period_count > 1) {
        /* Around a transition, a later wall time can be an earlier instant. */
        int64_t *widened = arena_alloc(arena, 2 * sizeof *widened);
        widened[0] = bounds->words[0] - TIME_DAY;
        widened[1] = bounds->words[1] + TIME_DAY;
        bounds->words = widened;
    }
    return compare_values(bounds, 0, bounds->words ? bounds->words[1] : 0, stored[1]) <= 0;
}

/* Returns the leaf whose values `node` has, or NULL. */
static const sumac_parquet_node *find_leaf(const sumac_row_group_statistics *self,
                                           const sumac_expr_node *node)
{
    const sumac_parquet_node *leaf =
        node->kind == EXPR_NODE_COLUMN ? self->leaves[node->column_index] : nullptr;
    if (!leaf)
        return nullptr;
    sumac_type type = parquet_get_leaf_type(leaf);
    return type == node->type || (type_is_text(type) && type_is_text(node->type)) ? leaf : nullptr;
}

/* Returns false if no value of `column` has one of the `orders` relative to `constant`. */
static bool may_have_order(const sumac_row_group_statistics *self, const sumac_expr_node *column,
                           unsigned orders, const sumac_expr_node *constant)
{
    const sumac_parquet_node *leaf = find_leaf(
        self, expr_pool_get_node(self->exprs, expr_pool_skip_date_conversion(self->exprs, column->id)));
    if (!leaf || !constant->is_constant || node_is_null(constant))
        return true;
    const sumac_time_rules *rules = expr_pool_get_time_rules(self->exprs);
    const sumac_column_chunk *chunk = &self->chunks[leaf->first_leaf];
    if (chunk_has_only_nulls(chunk))
        return false;
    /* Cells are ordered by what they parse as, so only equality with plain text is bytewise. */
    if (column->type == TYPE_CELL &&
        (orders != EQUAL ||
         cell_classify(constant->text, NUMBER_STYLE_UNKNOWN, rules, self->arena).kind != CELL_TEXT))
        return true;
    sumac_vector bounds;
    if (!chunk_get_bounds(chunk, leaf, &rules->zone, &bounds, self->arena) ||
        (bounds.type == TYPE_NUMBER) != (constant->type == TYPE_NUMBER) ||
        type_is_text(bounds.type) != type_is_text(constant->type))
        return true;
    int min_order = compare_values(&bounds, 0, constant->word, constant->text),
        max_order = compare_values(&bounds, 1, constant->word, constant->text);
    return orders & ((min_order < 0 ? BELOW : 0) | (min_order <= 0 && max_order >= 0 ? EQUAL : 0) |
                     (max_order > 0 ? ABOVE : 0));
}

static bool is_call_to(const sumac_expr_node *node, const char *name)
{
    return node->kind == EXPR_NODE_CALL && strcmp(node->function->names[0], name) == 0;
}

static const sumac_expr_node *get_argument(const sumac_row_group_statistics *self,
                                           const sumac_expr_node *call, size_t index)
{
    return expr_pool_get_node(self->exprs, call->args[index]);
}

static bool may_satisfy_comparison(const sumac_row_group_statistics *self, const sumac_expr_node *call)
{
    static const char *const operators[] = {[BELOW] = "<", [EQUAL] = "=",          [BELOW | EQUAL] = "<=",
                                            [ABOVE] = ">", [BELOW | ABOVE] = "<>", [ABOVE | EQUAL] = ">="};
    for (unsigned orders = BELOW; orders < countof(operators); orders++) {
        if (!is_call_to(call, operators[orders]))
            continue;
        const sumac_expr_node *left = get_argument(self, call, 0), *right = get_argument(self, call, 1);
        unsigned mirrored = (orders & EQUAL) | (orders & BELOW ? ABOVE : 0) | (orders & ABOVE ? BELOW : 0);
        return may_have_order(self, left, orders, right) && may_have_order(self, right, mirrored, left);
    }
    return true;
}

bool row_group_may_match(const sumac_row_group_statistics *statistics, sumac_expr condition)
{
    const sumac_expr_node *node = expr_pool_get_node(statistics->exprs, condition);
    bool is_and = is_call_to(node, "and");
    if (is_and || is_call_to(node, "or")) {
        for (size_t i = 0; i < node->arg_count; i++)
            if (row_group_may_match(statistics, node->args[i]) != is_and)
                return !is_and;
        return is_and;
    }
    if (is_call_to(node, "in set")) {
        for (size_t i = 1; i < node->arg_count; i++)
            if (may_have_order(statistics, get_argument(statistics, node, 0), EQUAL,
                               get_argument(statistics, node, i)))
                return true;
        return false;
    }
    bool is_not_null = is_call_to(node, "not") && is_call_to(get_argument(statistics, node, 0), "is null");
    if (is_not_null)
        node = get_argument(statistics, node, 0);
    if (!is_call_to(node, "is null"))
        return may_satisfy_comparison(statistics, node);
    const sumac_parquet_node *leaf = find_leaf(statistics, get_argument(statistics, node, 0));
    if (!leaf)
        return true;
    const sumac_column_chunk *chunk = &statistics->chunks[leaf->first_leaf];
    /* NaN and null tokens are NULL too, but the file does not count them. */
    return is_not_null ? !chunk_has_only_nulls(chunk)
                       : chunk->null_count != 0 || parquet_is_floating_point(leaf) ||
                             parquet_get_leaf_type(leaf) == TYPE_CELL;
}

const sumac_parquet_node *row_group_find_time_leaf(const sumac_row_group_statistics *statistics,
                                                   sumac_expr time)
{
    const sumac_expr_node *node = expr_pool_get_node(statistics->exprs, time);
    const sumac_parquet_node *leaf = find_leaf(statistics, node);
    return leaf && leaf->physical_type != PHYSICAL_INT96 ? leaf : nullptr;
}

sumac_time_stats row_group_get_times(const sumac_row_group_statistics *statistics,
                                     const sumac_parquet_node *leaf)
{
    const sumac_column_chunk *chunk = &statistics->chunks[leaf->first_leaf];
    const sumac_zone *zone = &expr_pool_get_time_rules(statistics->exprs)->zone;
    sumac_vector bounds;
    if (chunk->null_count != 0 || !chunk_get_bounds(chunk, leaf, zone, &bounds, statistics->arena))
        return (sumac_time_stats){TIME_STATS_EMPTY.range, true};
    return (sumac_time_stats){{bounds.words[0], bounds.words[1]}, false};
}
