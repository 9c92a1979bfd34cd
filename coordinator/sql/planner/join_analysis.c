/* Fills a join graph from a dry run of the planner: its conditions, their key types, and the columns in use.
 */
#include "common/value/column_parse.h"
#include "coordinator/sql/planner/planning.h"

/* Copies the resolved `node` into the graph, and adds the tables that it reads to `*tables`. Returns NULL if
 * it reads a column of no table. */
static sumac_ast_node *export_node(const sumac_join_graph *graph, const sumac_ast_node *node,
                                   sumac_table_set *tables)
{
    if (node->kind == AST_COLUMN) {
        size_t number = node->column->join_column_number;
        if (!number)
            return nullptr;
        *tables |= table_set_from_index(graph->columns[number - 1].table_index);
        sumac_ast_node *reference = join_graph_reference_column(graph, number - 1);
        reference->location = node->location;
        return reference;
    }
    sumac_ast_node *copy =
        ast_node_new(graph->arena, node->kind, node->location, arena_copy(graph->arena, node->text));
    for (size_t i = 0; i < node->args.count; i++) {
        sumac_ast_node *arg = export_node(graph, node->args.items[i], tables);
        if (!arg)
            return nullptr;
        ast_add_arg(graph->arena, copy, arg);
    }
    return copy;
}

static sumac_ast_node *convert_key(const sumac_join_graph *graph, sumac_ast_node *operand,
                                   sumac_type key_type)
{
    if (key_type == TYPE_NUMBER)
        return join_graph_make_call(graph, "+", operand,
                                    ast_node_new(graph->arena, AST_NUMBER, (sumac_sql_location){},
                                                 arena_copy(graph->arena, TEXT("0"))));
    sumac_text type_name =
        arena_copy(graph->arena, key_type == TYPE_TIME ? TEXT("timestamp") : TEXT("varchar"));
    return join_graph_make_call(graph, "cast", operand,
                                ast_node_new(graph->arena, AST_STRING, (sumac_sql_location){}, type_name));
}

static sumac_column_type get_operand_type(sumac_planner *planner, sumac_ast_node *operand)
{
    const sumac_expr_pool *exprs = planner->plan->exprs;
    sumac_expr expr = lower_row_expr(planner, operand, USE_RAW);
    sumac_type type = expr_pool_get_type(exprs, expr);
    return type == TYPE_CELL ? expr_pool_get_hints(exprs, expr).type : type_get_column_type(type);
}

/* Operands are equal by value if both are numbers or both are times, and else as text. */
static sumac_type choose_key_type(sumac_planner *planner, sumac_ast_node *const *operands)
{
    sumac_column_type type =
        column_type_merge(get_operand_type(planner, operands[0]), get_operand_type(planner, operands[1]));
    return type == COLUMN_TYPE_NUMBER ? TYPE_NUMBER : column_type_is_time(type) ? TYPE_TIME : TYPE_TEXT;
}

static void classify_condition(sumac_planner *planner, const sumac_ast_node *node,
                               sumac_join_condition *condition)
{
    const sumac_join_graph *graph = planner->join->graph;
    bool is_equality = ast_is_call(node, "="), is_reversed = ast_is_call(node, ">>=");
    if (!is_equality && !is_reversed && !ast_is_call(node, "<<="))
        return;
    condition->kind = is_equality ? CONDITION_EQUALITY : CONDITION_CONTAINMENT;
    condition->key_type = is_equality ? choose_key_type(planner, node->args.items) : TYPE_TEXT;
    for (size_t i = 0; i < 2; i++)
        condition->operands[i] = convert_key(
            graph, export_node(graph, node->args.items[i ^ is_reversed], &condition->operand_tables[i]),
            condition->key_type);
}

/* Returns the tables up to the last RIGHT or FULL join before `end_index`. A filter cannot move below such a
 * join. */
static sumac_table_set find_barrier_tables(const sumac_join_graph *graph, size_t end_index)
{
    while (end_index > 0 && graph->tables[end_index - 1].kind != JOIN_RIGHT &&
           graph->tables[end_index - 1].kind != JOIN_FULL)
        end_index--;
    return end_index ? UINT64_MAX >> (64 - end_index) : 0;
}

/* `table_index` is the join that `node` belongs to, or the table count for WHERE. */
static void add_condition(sumac_planner *planner, sumac_ast_node *node, size_t table_index)
{
    sumac_join_graph *graph = planner->join->graph;
    bool is_filter = table_index == graph->table_count || graph->tables[table_index].kind == JOIN_INNER;
    sumac_join_condition condition = {.tables = is_filter ? find_barrier_tables(graph, table_index) : 0,
                                      .owner_index = is_filter ? JOIN_NO_TABLE : table_index};
    condition.node = export_node(graph, node, &condition.tables);
    if (is_filter ||
        !(graph->tables[table_index].kind == JOIN_SEMI || graph->tables[table_index].kind == JOIN_ANTI))
        lower_row_expr(planner, node, USE_CONDITION);
    if (has_sql_error(planner->err))
        return;
    classify_condition(planner, node, &condition);
    *ARENA_PUSH(graph->arena, graph->conditions, graph->condition_count) = condition;
}

static bool has_conjunct(const sumac_ast_node *node, size_t expr_id)
{
    for (size_t i = 0; ast_is_call(node, "and") && i < node->args.count; i++)
        if (has_conjunct(node->args.items[i], expr_id))
            return true;
    return node->expr_id == expr_id;
}

/* Adds each equality within `node` that all operands of the OR call `disjunction` require, so that it can be
 * a key. */
static void add_common_equalities(sumac_planner *planner, const sumac_ast_node *disjunction,
                                  sumac_ast_node *node, size_t table_index)
{
    for (size_t i = 0; ast_is_call(node, "and") && i < node->args.count; i++)
        add_common_equalities(planner, disjunction, node->args.items[i], table_index);
    bool is_common = ast_is_call(node, "=");
    for (size_t i = 1; is_common && i < disjunction->args.count; i++)
        is_common = has_conjunct(disjunction->args.items[i], node->expr_id);
    if (is_common)
        add_condition(planner, node, table_index);
}

static void add_conjuncts(sumac_planner *planner, sumac_ast_node *node, size_t table_index)
{
    if (ast_is_call(node, "and")) {
        for (size_t i = 0; i < node->args.count; i++)
            add_conjuncts(planner, node->args.items[i], table_index);
        return;
    }
    if (ast_is_call(node, "or"))
        add_common_equalities(planner, node, node->args.items[0], table_index);
    add_condition(planner, node, table_index);
}

/* Adds the equality of the left operand of the IN node `membership` with the one column of its subquery. */
static void add_semi_join_key(sumac_planner *planner, const sumac_query *block,
                              const sumac_ast_node *membership)
{
    const sumac_join_graph *graph = planner->join->graph;
    size_t table_index = 1, column_count = 0;
    while (block->joins.items[table_index - 1].subquery != membership->subquery)
        table_index++;
    sumac_ast_node *equality = ast_wrap_node(planner->arena, AST_CALL, TEXT("="), membership->args.items[0]);
    equality->location = membership->location;
    for (size_t i = 0; i < graph->column_count; i++)
        if (graph->columns[i].table_index == table_index && !graph->columns[i].is_hidden &&
            column_count++ == 0)
            ast_add_arg(planner->arena, equality, planner->join_columns.items[i]);
    if (column_count == 1)
        add_condition(planner, equality, table_index);
    else
        report_usage_error(planner->err, membership->location, nullptr,
                           "the subquery must return one column, not %zu", column_count);
}

/*
 * Splits WHERE, given as written and as resolved. Appends to `movable` the resolved conjuncts that read only
 * tables, and moves the others to the graph's `late_conditions`.
 */
static void split_where(sumac_planner *planner, sumac_ast_node *written, sumac_ast_node *resolved,
                        sumac_ast_list *movable)
{
    sumac_join_graph *graph = planner->join->graph;
    sumac_table_set tables = 0;
    if (ast_is_call(written, "and")) {
        for (size_t i = 0; i < written->args.count; i++)
            split_where(planner, written->args.items[i], resolved->args.items[i], movable);
    } else if (export_node(graph, resolved, &tables)) {
        ast_list_append(planner->arena, movable, resolved);
    } else {
        if ((ast_is_call(written, "not") ? written->args.items[0] : written)->kind == AST_SUBQUERY)
            report_usage_error(planner->err, written->location, "Test it in an outer query.",
                               "IN (subquery) on a generated column is not supported");
        ast_list_append(graph->arena, &graph->late_conditions, written);
        lower_row_expr(planner, resolved, USE_CONDITION);
    }
}

static bool needs_row_order(const sumac_plan *plan, const sumac_query *query)
{
    bool needs_order =
        !plan_has_groups(plan) && (!query->is_order_unused || plan->limit != LIMIT_NONE || plan->offset);
    for (size_t i = 0; i < plan->aggregate_count; i++)
        needs_order |= (plan->aggregates[i].function->flags & AGG_NEEDS_POSITIONS) != 0;
    for (size_t i = 0; i < plan->column_count; i++)
        needs_order |= plan->columns[i].kind == COLUMN_POSITION;
    return needs_order;
}

void analyze_joins(sumac_planner *planner, const sumac_query *query)
{
    sumac_join_graph *graph = planner->join->graph;
    const sumac_query *block = query_get_innermost_block(query);
    if (has_sql_error(planner->err))
        return;
    sumac_ast_list movable = {};
    if (block->where)
        split_where(planner, block->where, planner->conditions.items[0], &movable);
    for (size_t i = block->where ? 1 : 0; i < planner->conditions.count; i++)
        lower_row_expr(planner, planner->conditions.items[i], USE_CONDITION);
    planner->conditions.count = 0;
    for (size_t i = 0; i < graph->column_count; i++)
        graph->columns[i].is_used = planner->join_columns.items[i]->column->plan_index != COLUMN_NONE;
    graph->is_scanned_twice = planner->histogram_count > 0;
    graph->needs_row_order = needs_row_order(planner->plan, query);

    for (size_t i = 0; i < planner->on_condition_count; i++)
        add_conjuncts(planner, planner->on_conditions[i].node, planner->on_conditions[i].table_index);
    for (size_t i = 0; i < movable.count; i++) {
        const sumac_ast_node *operand =
            ast_is_call(movable.items[i], "not") ? movable.items[i]->args.items[0] : movable.items[i];
        if (operand->kind == AST_SUBQUERY)
            add_semi_join_key(planner, block, operand);
        else
            add_conjuncts(planner, movable.items[i], graph->table_count);
    }
}
