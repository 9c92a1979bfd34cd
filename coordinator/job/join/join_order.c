/* Chooses the order of the joins, and assigns each condition to the earliest point at which it can apply. */
#include "coordinator/job/join/join_run.h"

static bool is_subset(sumac_table_set subset, sumac_table_set set)
{
    return (subset & ~set) == 0;
}

/* Returns true if `condition` decides which rows of `table_index` match those of `joined`. */
static bool is_join_condition(const sumac_join_graph *graph, const sumac_join_condition *condition,
                              size_t table_index, sumac_table_set joined)
{
    return graph->tables[table_index].kind == JOIN_INNER
               ? condition->owner_index == JOIN_NO_TABLE &&
                     is_subset(condition->tables, joined | table_set_from_index(table_index))
               : condition->owner_index == table_index;
}

/* Returns the operand of `condition` that is a key of `table_index` whose other operand is known in `joined`,
 * or -1. */
static int find_build_operand(const sumac_join_graph *graph, const sumac_join_condition *condition,
                              size_t table_index, sumac_table_set joined)
{
    bool allows_constant =
        graph->tables[table_index].kind == JOIN_SEMI || graph->tables[table_index].kind == JOIN_ANTI;
    for (int i = 0; i < 2 && condition->kind != CONDITION_OTHER &&
                    is_join_condition(graph, condition, table_index, joined);
         i++)
        if (condition->operand_tables[i] == table_set_from_index(table_index) &&
            (condition->operand_tables[1 - i] || allows_constant) &&
            is_subset(condition->operand_tables[1 - i], joined))
            return i;
    return -1;
}

typedef enum : uint8_t { LINK_BLOCKED, LINK_CROSS_PRODUCT, LINK_KEYED } table_link;

static table_link classify_link(const sumac_join_graph *graph, size_t table_index, sumac_table_set joined)
{
    table_link link = LINK_CROSS_PRODUCT;
    for (const sumac_join_condition *condition = graph->conditions;
         condition < graph->conditions + graph->condition_count; condition++) {
        if (condition->owner_index == table_index &&
            !is_subset(condition->tables, joined | table_set_from_index(table_index)))
            return LINK_BLOCKED;
        if (find_build_operand(graph, condition, table_index, joined) >= 0)
            link = LINK_KEYED;
    }
    return link;
}

/* Prefers a table with a key to a cross product; then the written order if the row order matters, and else
 * the smallest table. */
static size_t choose_next_table(const sumac_join_graph *graph, sumac_table_set joined)
{
    size_t best = 0;
    table_link best_link = LINK_BLOCKED;
    for (size_t i = 0; i < graph->table_count; i++) {
        table_link link = joined & table_set_from_index(i) ? LINK_BLOCKED : classify_link(graph, i, joined);
        if (link > best_link || (link == best_link && link != LINK_BLOCKED && !graph->needs_row_order &&
                                 graph->tables[i].size_bytes < graph->tables[best].size_bytes)) {
            best = i;
            best_link = link;
        }
    }
    return best;
}

size_t *choose_join_order(const sumac_join_graph *graph, bool may_change_first)
{
    size_t *order = ARENA_ARRAY(graph->arena, size_t, graph->table_count);
    bool is_order_fixed = false;
    for (size_t i = 0; i < graph->table_count; i++) {
        order[i] = i;
        sumac_join_kind kind = graph->tables[i].kind;
        is_order_fixed |= kind == JOIN_RIGHT || kind == JOIN_FULL || kind == JOIN_LOOKUP;
    }
    if (is_order_fixed)
        return order;
    for (size_t i = 1; may_change_first && !graph->needs_row_order && i < graph->table_count; i++)
        if (graph->tables[i].kind == JOIN_INNER &&
            graph->tables[i].size_bytes > graph->tables[order[0]].size_bytes)
            order[0] = i;
    sumac_table_set joined = table_set_from_index(order[0]);
    for (size_t i = 1; i < graph->table_count; i++) {
        order[i] = choose_next_table(graph, joined);
        joined |= table_set_from_index(order[i]);
    }
    return order;
}

static void add_key(sumac_join_run *run, sumac_join_plan *join, sumac_ast_node *probe_key,
                    sumac_ast_node *build_key, sumac_type type)
{
    size_t count = join->build_keys.count;
    *ARENA_PUSH(&run->arena, join->key_types, count) = type;
    ast_list_append(&run->arena, &join->step.keys, probe_key);
    ast_list_append(&run->arena, &join->build_keys, build_key);
}

/* Takes the equalities as keys, or if `kind` is CONDITION_CONTAINMENT, the first containment. */
static void take_keys(sumac_join_run *run, sumac_join_plan *join, sumac_join_condition_kind kind)
{
    for (size_t i = 0; i < run->graph.condition_count && !(join->step.flags & JOIN_HAS_PREFIX); i++) {
        const sumac_join_condition *condition = &run->graph.conditions[i];
        int operand =
            run->is_applied[i] || condition->kind != kind
                ? -1
                : find_build_operand(&run->graph, condition, join->step.table_index, run->joined_tables);
        bool is_reversed = kind == CONDITION_CONTAINMENT && operand == 0;
        if (operand < 0 || (is_reversed && run->graph.tables[join->step.table_index].kind == JOIN_LOOKUP))
            continue;
        add_key(run, join, condition->operands[1 - operand], condition->operands[operand],
                condition->key_type);
        ast_list_append(&run->arena, &join->step.key_conditions, condition->node);
        run->is_applied[i] = true;
        join->step.flags |= kind == CONDITION_CONTAINMENT ? JOIN_HAS_PREFIX : 0;
        join->has_prefix_on_probe_side = is_reversed;
    }
}

sumac_join_plan take_join_conditions(sumac_join_run *run, size_t table_index)
{
    const sumac_join_graph *graph = &run->graph;
    sumac_join_kind kind = graph->tables[table_index].kind;
    sumac_join_plan join = {.step.table_index = table_index};
    join.step.flags =
        (kind == JOIN_INNER || kind == JOIN_RIGHT || kind == JOIN_SEMI ? 0 : JOIN_KEEPS_UNMATCHED) |
        (kind == JOIN_ANTI ? JOIN_DROPS_MATCHED : 0) | (kind == JOIN_LOOKUP ? JOIN_IS_LOOKUP : 0);
    take_keys(run, &join, CONDITION_EQUALITY);
    join.has_equality = join.build_keys.count > 0;
    take_keys(run, &join, CONDITION_CONTAINMENT);
    join.is_cross_product = join.build_keys.count == 0;
    if (join.is_cross_product) {
        sumac_ast_node *constant = ast_node_new(&run->arena, AST_TRUE, (sumac_sql_location){}, TEXT(""));
        add_key(run, &join, constant, constant, TYPE_BOOL);
    }
    for (size_t i = 0; i < graph->condition_count; i++) {
        const sumac_join_condition *condition = &graph->conditions[i];
        if (run->is_applied[i] || !is_join_condition(graph, condition, table_index, run->joined_tables))
            continue;
        bool filters_build =
            condition->tables == table_set_from_index(table_index) && kind != JOIN_RIGHT && kind != JOIN_FULL;
        ast_list_append(&run->arena, filters_build ? &join.build_filters : &join.step.conditions,
                        condition->node);
        run->is_applied[i] = true;
    }
    return join;
}

void take_ready_filters(sumac_join_run *run)
{
    for (size_t i = 0; i < run->graph.condition_count; i++) {
        const sumac_join_condition *condition = &run->graph.conditions[i];
        if (run->is_applied[i] || condition->owner_index != JOIN_NO_TABLE ||
            !is_subset(condition->tables, run->joined_tables))
            continue;
        ast_list_append(&run->arena, &run->segment.filters, condition->node);
        run->is_applied[i] = true;
    }
}

static void mark_columns(const sumac_ast_node *node, bool *is_read)
{
    if (node->kind == AST_JOIN_COLUMN)
        is_read[node->position] = true;
    for (size_t i = 0; i < node->args.count; i++)
        mark_columns(node->args.items[i], is_read);
}

sumac_join_column_list find_needed_columns(const sumac_join_run *run, sumac_table_set tables,
                                           sumac_ast_list conditions)
{
    const sumac_join_graph *graph = &run->graph;
    bool *is_read = ARENA_ARRAY(graph->arena, bool, graph->column_count);
    for (size_t i = 0; i < conditions.count; i++)
        mark_columns(conditions.items[i], is_read);
    for (size_t i = 0; i < graph->condition_count; i++)
        if (!run->is_applied[i])
            mark_columns(graph->conditions[i].node, is_read);
    sumac_join_column_list needed = {};
    for (size_t i = 0; i < graph->column_count; i++) {
        const sumac_join_column *column = &graph->columns[i];
        if ((column->is_used || is_read[i]) && tables & table_set_from_index(column->table_index))
            column_list_append(graph->arena, &needed, i);
    }
    return needed;
}
