#include "coordinator/sql/parser/ast.h"

#include <errno.h>
#include <stdlib.h>

/*
 * An operator chain such as a + b + c does not count toward QUERY_MAX_NESTING, but its tree height equals its
 * length.
 */
constexpr int AST_MAX_HEIGHT = 1024;
constexpr size_t AST_MAX_NODE_COUNT = 1000000;

sumac_ast_node *ast_node_new(sumac_arena *arena, sumac_ast_kind kind, sumac_sql_location location,
                             sumac_text text)
{
    sumac_ast_node *node = ARENA_NEW(arena, sumac_ast_node);
    *node = (sumac_ast_node){.kind = kind,
                             .location = location,
                             .text = text,
                             .has_aggregate = kind == AST_AGGREGATE || kind == AST_GROUPING,
                             .has_column_ref = kind == AST_NAME || kind == AST_COLUMN,
                             .has_window = kind == AST_WINDOW,
                             .node_count = 1,
                             .row_expr = EXPR_NONE,
                             .group_expr = EXPR_NONE};
    return node;
}

sumac_ast_node *ast_add_arg(sumac_arena *arena, sumac_ast_node *node, sumac_ast_node *arg)
{
    ast_list_append(arena, &node->args, arg);
    node->has_aggregate |= arg->has_aggregate;
    node->has_window |= arg->has_window;
    node->has_column_ref |= arg->has_column_ref;
    node->height = MAX(node->height, arg->height + 1);
    node->node_count = MIN(node->node_count + arg->node_count, AST_MAX_NODE_COUNT + 1);
    return node;
}

sumac_ast_node *ast_wrap_node(sumac_arena *arena, sumac_ast_kind kind, sumac_text text, sumac_ast_node *arg)
{
    return ast_add_arg(arena, ast_node_new(arena, kind, arg->location, text), arg);
}

sumac_ast_node *ast_new_position(sumac_arena *arena, sumac_sql_location location, size_t position)
{
    sumac_ast_node *node = ast_node_new(arena, AST_POSITION, location, TEXT(""));
    node->position = position;
    return node;
}

void ast_check_size(const sumac_ast_node *node, sumac_error *err)
{
    if (node->height > AST_MAX_HEIGHT)
        report_limit_error(err, node->location,
                           "the expression is over the limit of 1,024 nested operations");
    else if (node->node_count > AST_MAX_NODE_COUNT)
        report_limit_error(err, node->location, "the expression is over the limit of 1,000,000 terms");
}

bool ast_is_integer(const sumac_ast_node *node, uint64_t *value)
{
    if (node->kind != AST_NUMBER || strspn(node->text.data, "0123456789") != node->text.len)
        return false;
    errno = 0;
    *value = strtoull(node->text.data, nullptr, 10);
    return errno == 0;
}

bool ast_is_call(const sumac_ast_node *node, const char *name)
{
    return node->kind == AST_CALL && text_equal(node->text, text_from_string(name));
}

void ast_list_append(sumac_arena *arena, sumac_ast_list *list, sumac_ast_node *node)
{
    *ARENA_PUSH(arena, list->items, list->count) = node;
}

void select_list_append(sumac_arena *arena, sumac_select_list *list, sumac_select_item item)
{
    *ARENA_PUSH(arena, list->items, list->count) = item;
}

sumac_query *query_new(sumac_arena *arena, sumac_query_kind kind, const sumac_query_settings *settings)
{
    sumac_query *query = ARENA_NEW(arena, sumac_query);
    *query = (sumac_query){.kind = kind, .settings = settings, .limit = LIMIT_NONE};
    return query;
}

void query_select_all(sumac_arena *arena, sumac_query *query)
{
    select_list_append(arena, &query->select_list,
                       (sumac_select_item){.node = ast_node_new(arena, AST_STAR, query->location, TEXT(""))});
}

sumac_query *query_new_select_all(sumac_arena *arena, sumac_query *source)
{
    sumac_query *query = query_new(arena, QUERY_SELECT, source->settings);
    query->location = source->location;
    query->is_in_expression = source->is_in_expression;
    query_select_all(arena, query);
    query_set_source(query, source);
    return query;
}

bool query_has_aggregation(const sumac_query *query)
{
    bool has_aggregation = query->group_by || query->groups_by_all || query->having || query->has_no_from;
    for (size_t i = 0; i < query->select_list.count; i++)
        has_aggregation |= query->select_list.items[i].node->has_aggregate;
    for (size_t i = 0; i < query->order_by.count; i++)
        has_aggregation |= query->order_by.items[i]->has_aggregate;
    return has_aggregation || (query->qualify && query->qualify->has_aggregate);
}

bool query_has_windows(const sumac_query *query)
{
    bool has_windows = query->qualify;
    for (size_t i = 0; i < query->select_list.count; i++)
        has_windows |= query->select_list.items[i].node->has_window;
    for (size_t i = 0; i < query->order_by.count; i++)
        has_windows |= query->order_by.items[i]->has_window;
    return has_windows;
}

const sumac_query *query_get_inlined_source(const sumac_query *query)
{
    return query->source && !query->source->is_stage ? query->source : nullptr;
}

/*
 * Returns true if each output row derives from one source row, in order, so that `query` can be inlined by
 * substitution.
 */
static bool is_inlinable(const sumac_query *query)
{
    return query->kind == QUERY_UNPIVOT ||
           (query->kind == QUERY_SELECT && !query_has_aggregation(query) && !query_has_windows(query) &&
            !query->is_distinct && !query->order_by.count && query->limit == LIMIT_NONE && !query->offset);
}

/*
 * Returns true if `query` only selects input columns without renaming them, which an unpivot requires of an
 * inlined source.
 */
static bool is_projection_only(const sumac_query *query)
{
    for (; query; query = query_get_inlined_source(query)) {
        if (query->kind != QUERY_SELECT || query->joins.count)
            return false;
        for (size_t i = 0; i < query->select_list.count; i++) {
            const sumac_select_item *item = &query->select_list.items[i];
            if (item->alias.len || item->column_aliases.count ||
                (item->node->kind != AST_NAME && item->node->kind != AST_STAR))
                return false;
        }
    }
    return true;
}

bool query_is_shared(const sumac_query *query)
{
    return query->is_shared;
}

void query_set_source(sumac_query *query, sumac_query *source)
{
    source->is_stage |=
        !is_inlinable(source) || (query->kind == QUERY_UNPIVOT && !is_projection_only(source));
    query->source = source;
    query->depth = source->depth + 1;
}

void query_add_join(sumac_arena *arena, sumac_query *query, sumac_join_clause join)
{
    if (query->source)
        query->source->is_stage = true;
    if (join.table->source)
        join.table->source->is_stage = true;
    query->depth = MAX(query->depth, join.table->depth);
    *ARENA_PUSH(arena, query->joins.items, query->joins.count) = join;
}

const sumac_query *query_get_innermost_block(const sumac_query *query)
{
    for (const sumac_query *source; (source = query_get_inlined_source(query));)
        query = source;
    return query;
}

sumac_string_list query_get_first_table(const sumac_query *query)
{
    while (query->source)
        query = query->source;
    return query->patterns;
}

const sumac_query *query_get_subquery(const sumac_query *query)
{
    return query_get_innermost_block(query)->source;
}

const char *const *query_get_patterns(const sumac_query *query, size_t *count)
{
    const sumac_string_list *patterns = &query_get_innermost_block(query)->patterns;
    *count = patterns->count;
    return patterns->items;
}

const sumac_agg_function *find_public_aggregate(const char *name)
{
    const sumac_agg_function *function = agg_find_function(name);
    return function && !(function->flags & AGG_INTERNAL) ? function : nullptr;
}
