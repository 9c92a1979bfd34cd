/* Finds what a query requires of the stage that it reads, from the AST alone, before either is planned. */
#include "coordinator/sql/parser/column_demand.h"
#include "coordinator/sql/parser/window.h"

typedef void node_visitor_fn(void *context, const sumac_ast_node *node);

static void visit_node(const sumac_ast_node *node, node_visitor_fn *visit, void *context)
{
    if (!node)
        return;
    visit(context, node);
    for (size_t i = 0; i < node->args.count; i++)
        visit_node(node->args.items[i], visit, context);
}

static void visit_block(const sumac_query *query, node_visitor_fn *visit, void *context)
{
    const sumac_select_list lists[] = {query->select_list, query->pivot.on, query->pivot.by,
                                       query->pivot.measures};
    for (const sumac_select_list *list = lists; list < lists + countof(lists); list++)
        for (size_t i = 0; i < list->count; i++)
            visit_node(list->items[i].node, visit, context);
    const sumac_ast_list node_lists[] = {query->order_by, query->unpivot.retained, query->unpivot.unpivoted};
    for (const sumac_ast_list *list = node_lists; list < node_lists + countof(node_lists); list++)
        for (size_t i = 0; i < list->count; i++)
            visit_node(list->items[i], visit, context);
    for (size_t i = 0; i < query->joins.count; i++)
        visit_node(query->joins.items[i].condition, visit, context);
    visit_node(query->where, visit, context);
    visit_node(query->group_by, visit, context);
    visit_node(query->having, visit, context);
    visit_node(query->qualify, visit, context);
}

static void check_aggregate_order(void *needs_order, const sumac_ast_node *node)
{
    const sumac_agg_function *function =
        node->kind == AST_AGGREGATE ? agg_find_function(node->text.data) : nullptr;
    *(bool *)needs_order |=
        node->kind == AST_AGGREGATE && (!function || function->flags & AGG_NEEDS_POSITIONS);
}

/* Returns true if the result of `query` can depend on the order of its source's rows. */
static bool needs_source_order(const sumac_query *query)
{
    if (query->subcommand || query->distinct_on.count)
        return true;
    bool is_aggregated = query->kind == QUERY_PIVOT || query->is_distinct || query_has_aggregation(query);
    bool needs_order = !is_aggregated && (!query->is_order_unused || query_has_windows(query) ||
                                          query->limit != LIMIT_NONE || query->offset);
    visit_block(query, check_aggregate_order, &needs_order);
    return needs_order;
}

typedef struct {
    sumac_ast_list *names;
    sumac_arena *arena;
} name_collector;

static void collect_name(void *context, const sumac_ast_node *node)
{
    const name_collector *collector = context;
    if (node->kind == AST_NAME)
        ast_list_append(collector->arena, collector->names, (sumac_ast_node *)node);
}

/* Adds to the QUALIFY of `stage` each conjunct of `condition` that bounds one of its ranks by name. */
static void push_down_rank_bounds(sumac_query *stage, const sumac_ast_node *condition, sumac_arena *arena)
{
    for (size_t i = 0; ast_is_call(condition, "and") && i < condition->args.count; i++)
        push_down_rank_bounds(stage, condition->args.items[i], arena);
    uint64_t limit;
    const sumac_ast_node *name = match_upper_bound(condition, &limit);
    for (size_t i = 0; name && name->kind == AST_NAME && i < stage->select_list.count; i++) {
        const sumac_select_item *item = &stage->select_list.items[i];
        if (!text_equal(item->alias, name->text) || !is_ordered_rank(item->node))
            continue;
        sumac_ast_node *bound = ast_node_new(arena, AST_CALL, condition->location, condition->text);
        for (size_t j = 0; j < condition->args.count; j++)
            ast_add_arg(arena, bound,
                        condition->args.items[j] == name ? item->node : condition->args.items[j]);
        stage->qualify =
            stage->qualify
                ? ast_add_arg(arena, ast_wrap_node(arena, AST_CALL, TEXT("and"), stage->qualify), bound)
                : bound;
    }
}

const sumac_query *query_specialize_stage(const sumac_query *stage, const sumac_query *consumer,
                                          sumac_arena *arena)
{
    sumac_query *specialized = ARENA_NEW(arena, sumac_query);
    *specialized = *stage;
    specialized->is_order_unused = !query_is_shared(stage) && !needs_source_order(consumer);
    specialized->is_star_unused = !query_is_shared(stage) && !query_reads_all_columns(consumer);
    const sumac_query *reader = consumer;
    while (query_get_inlined_source(reader))
        reader = reader->source;
    if (reader->source == stage && reader->kind == QUERY_SELECT && reader->where && !reader->joins.count &&
        !query_is_shared(stage) && stage->limit == LIMIT_NONE && !stage->offset)
        push_down_rank_bounds(specialized, reader->where, arena);
    name_collector collector = {&specialized->consumer_names, arena};
    for (const sumac_query *block = consumer; block; block = query_get_inlined_source(block))
        visit_block(block, collect_name, &collector);
    for (size_t i = 0; i < consumer->consumer_names.count; i++)
        collect_name(&collector, consumer->consumer_names.items[i]);
    return specialized;
}
