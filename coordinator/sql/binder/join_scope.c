/* Binds the columns of a join graph within one stage, and builds the names that a block with joins can use.
 */
#include "coordinator/sql/binder/binder.h"

/* Adds the columns of a table to the graph, as a planner that reads only that table would see them. */
static void add_table_columns(sumac_planner *planner, size_t table_index)
{
    sumac_join_graph *graph = planner->join->graph;
    sumac_join_graph_table *table = &graph->tables[table_index];
    sumac_planner table_planner = {.arena = planner->arena,
                                   .err = planner->err,
                                   .plan = &(sumac_plan){.input = *table->options},
                                   .schema.missing_column = TEXT_NULL};
    unified_schema_build(&table_planner, table->inputs, table->input_count);
    table->is_open = table_planner.schema.is_open_ended || table_planner.schema.all_inputs_empty;
    const sumac_relation *columns = table_index == 0 && planner->unnested_columns
                                        ? planner->unnested_columns
                                        : &table_planner.schema.columns;
    for (size_t i = 0; i < columns->count; i++) {
        const sumac_relation_entry *entry = columns->entries[i];
        const sumac_unified_column *column = entry->value->column;
        sumac_plan_column spec = column->spec;
        spec.name = entry->name;
        if (relation_find_exact(columns, entry->name) == entry)
            join_graph_add_column(graph, (sumac_join_column){.table_index = table_index,
                                                             .spec = spec,
                                                             .hints = column->hints,
                                                             .is_hidden = entry->is_hidden});
    }
}

static sumac_ast_node *make_column_node(sumac_planner *planner, size_t column_index, sumac_column_kind kind)
{
    const sumac_join_column *column = &planner->join->graph->columns[column_index];
    sumac_ast_node *node = make_generated_column(planner, kind, column->stored_name);
    node->column->spec.type = column->spec.type;
    node->column->spec.nested_hints = column->spec.nested_hints;
    node->column->hints = column->hints;
    node->column->join_column_number = column_index + 1;
    return node;
}

/* Returns the node of a column in the stage's input, or NULL if the input does not have it. */
static sumac_ast_node *find_scanned_column(sumac_planner *planner, const sumac_join_column *column)
{
    size_t source_index = planner->join->source_table_index;
    if (planner->join->is_analysis || (source_index != JOIN_NO_TABLE && source_index != column->table_index))
        return nullptr;
    if (source_index != JOIN_NO_TABLE && column->spec.kind == COLUMN_POSITION)
        return make_generated_column(planner, COLUMN_POSITION, column->stored_name);
    const sumac_relation_entry *entry = relation_find_exact(
        &planner->schema.columns, source_index == JOIN_NO_TABLE ? column->stored_name : column->spec.name);
    if (!entry && source_index != JOIN_NO_TABLE)
        entry = unified_schema_assume_column(planner, column->spec.name);
    return entry ? entry->value : nullptr;
}

static void bind_new_columns(sumac_planner *planner)
{
    const sumac_join_graph *graph = planner->join->graph;
    for (size_t i = planner->join_columns.count; i < graph->column_count; i++) {
        sumac_ast_node *node = find_scanned_column(planner, &graph->columns[i]);
        ast_list_append(planner->arena, &planner->join_columns,
                        node ? node : make_column_node(planner, i, COLUMN_DERIVED));
    }
}

static sumac_relation_entry *add_qualified_entry(sumac_planner *planner, sumac_relation *relation,
                                                 size_t column_index)
{
    const sumac_join_column *column = &planner->join->graph->columns[column_index];
    sumac_text alias = planner->join->graph->tables[column->table_index].alias;
    sumac_text name = alias.len ? arena_printf(planner->arena, "%.*s.%s", (int)alias.len, alias.data,
                                               column->spec.name.data)
                                : column->spec.name;
    sumac_relation_entry *entry = relation_add_entry(
        relation, planner->arena,
        (sumac_relation_entry){
            .name = name, .value = planner->join_columns.items[column_index], .is_hidden = true});
    entry->qualifier = alias;
    entry->is_in_table_star = !column->is_hidden;
    return entry;
}

static bool is_using_column(const sumac_join_clause *join, sumac_text name)
{
    for (size_t i = 0; join && i < join->using_columns.count; i++)
        if (is_loose_name_match(join->using_columns.items[i]->text, name))
            return true;
    return false;
}

/* Adds the unqualified name of a column. A repeated name becomes ambiguous, and `*` shows it with a suffix.
 */
static void add_unqualified_entry(sumac_planner *planner, sumac_relation *relation, size_t column_index,
                                  size_t earlier_count)
{
    const sumac_join_graph *graph = planner->join->graph;
    const sumac_join_column *column = &graph->columns[column_index];
    sumac_relation_entry entry = {.name = column->spec.name,
                                  .value = planner->join_columns.items[column_index],
                                  .is_hidden = column->is_hidden};
    sumac_relation_entry *earlier = relation_find_entry(relation, entry.name, planner->arena);
    bool is_repeated = false;
    for (size_t i = 0; earlier && i < earlier_count && !is_repeated; i++)
        is_repeated = relation->entries[i] == earlier;
    if (is_repeated && column->is_hidden)
        return;
    if (is_repeated && graph->tables[column->table_index].kind != JOIN_LOOKUP)
        earlier->is_ambiguous = true;
    for (size_t suffix = 1; is_repeated && relation_find_entry(relation, entry.name, planner->arena);
         suffix++)
        entry.name = arena_printf(planner->arena, "%s_%zu", column->spec.name.data, suffix);
    relation_add_entry(relation, planner->arena, entry);
}

static sumac_ast_node *make_resolved_call(sumac_planner *planner, const char *name,
                                          sumac_sql_location location, sumac_ast_node *left,
                                          sumac_ast_node *right)
{
    sumac_ast_node *call = ast_add_arg(
        planner->arena, ast_wrap_node(planner->arena, AST_CALL, text_from_string(name), left), right);
    call->location = location;
    return assign_expr_id(planner, call);
}

static sumac_ast_node *assume_table_column(sumac_planner *planner, size_t table_index, sumac_text name)
{
    join_graph_add_column(
        planner->join->graph,
        (sumac_join_column){.table_index = table_index, .spec = {.name = name}, .is_hidden = true});
    bind_new_columns(planner);
    return planner->join_columns.items[planner->join_columns.count - 1];
}

/* Returns the node of the column `name` of a table, or NULL. An exact match takes precedence. */
static sumac_ast_node *find_table_column(sumac_planner *planner, size_t table_index, sumac_text name)
{
    const sumac_join_graph *graph = planner->join->graph;
    sumac_ast_node *match = nullptr;
    for (size_t i = 0; i < graph->column_count; i++) {
        sumac_text candidate = graph->columns[i].spec.name;
        if (graph->columns[i].table_index == table_index &&
            (match ? text_equal : is_loose_name_match)(candidate, name))
            match = planner->join_columns.items[i];
    }
    return match || !graph->tables[table_index].is_open || !planner->join->is_analysis
               ? match
               : assume_table_column(planner, table_index, name);
}

static void add_join_condition(sumac_planner *planner, size_t table_index, sumac_ast_node *condition)
{
    *ARENA_PUSH(planner->arena, planner->on_conditions, planner->on_condition_count) =
        (sumac_on_condition){table_index, condition};
}

/* Equates each USING column with that of the earlier tables, whose entry then stands for both. */
static void bind_using_columns(sumac_planner *planner, const sumac_name_scope *scope,
                               const sumac_join_clause *join, size_t table_index)
{
    for (size_t i = 0; i < join->using_columns.count; i++) {
        const sumac_ast_node *name = join->using_columns.items[i];
        sumac_relation_entry *left = resolve_entry(planner, scope, name);
        sumac_ast_node *right = find_table_column(planner, table_index, name->text);
        if (!right)
            report_usage_error(planner->err, name->location, "Where the names differ, write ON a = b.",
                               "%.*s has no column \"%.*s\"",
                               TEXT_ARG(planner->join->graph->tables[table_index].name),
                               TEXT_ARG(name->text));
        if (!left || !right)
            return;
        add_join_condition(planner, table_index,
                           make_resolved_call(planner, "=", name->location, left->value, right));
        if (join->kind == JOIN_RIGHT || join->kind == JOIN_FULL)
            left->value = join->kind == JOIN_RIGHT
                              ? right
                              : make_resolved_call(planner, "coalesce", name->location, left->value, right);
    }
}

static void check_unique_alias(sumac_planner *planner, size_t table_index)
{
    const sumac_join_graph_table *tables = planner->join->graph->tables, *table = &tables[table_index];
    for (size_t i = 0; i < table_index && table->alias.len; i++)
        if (text_equal_nocase(tables[i].alias, table->alias))
            report_usage_error(planner->err, table->location,
                               "In SQL, give each an alias: FROM 'a.csv' x JOIN 'a.csv' y.",
                               "two tables are named \"%.*s\"", TEXT_ARG(table->alias));
}

static void add_table_to_scope(sumac_planner *planner, sumac_relation *relation,
                               const sumac_join_clause *join, size_t table_index)
{
    const sumac_join_graph *graph = planner->join->graph;
    sumac_name_scope scope = {.source = relation};
    if (join) {
        check_unique_alias(planner, table_index);
        bind_using_columns(planner, &scope, join, table_index);
    }
    size_t earlier_count = relation->count;
    for (size_t i = 0; i < graph->column_count; i++)
        if (graph->columns[i].table_index == table_index && graph->columns[i].spec.kind != COLUMN_POSITION &&
            !is_using_column(join, graph->columns[i].spec.name))
            add_unqualified_entry(planner, relation, i, earlier_count);
    for (size_t i = 0; i < graph->column_count; i++)
        if (graph->columns[i].table_index == table_index && graph->columns[i].spec.kind != COLUMN_POSITION &&
            graph->tables[table_index].alias.len)
            add_qualified_entry(planner, relation, i);
    if (join && join->condition && planner->join->is_analysis)
        add_join_condition(planner, table_index,
                           resolve_row_expression(planner, &scope, join->condition, "ON"));
}

const sumac_relation *bind_join_scope(sumac_planner *planner, const sumac_query *block)
{
    for (size_t i = 0; planner->join->is_analysis && i < planner->join->graph->table_count; i++)
        add_table_columns(planner, i);
    bind_new_columns(planner);
    sumac_relation *relation = planner->join_scope = ARENA_NEW(planner->arena, sumac_relation);
    if (!block->joins.count) /* a generated block, which has only AST_JOIN_COLUMN nodes */
        return relation;
    relation->is_open = true;
    planner->schema.all_inputs_empty = false;
    add_table_to_scope(planner, relation, nullptr, 0);
    for (size_t i = 0; i < block->joins.count; i++)
        if (!block->joins.items[i].subquery)
            add_table_to_scope(planner, relation, &block->joins.items[i], i + 1);
    return relation;
}

sumac_relation_entry *join_scope_assume_column(sumac_planner *planner, sumac_text name)
{
    const sumac_join_graph *graph = planner->join->graph;
    size_t table_index = 0;
    sumac_text column_name = name;
    while (table_index + 1 < graph->table_count && !graph->tables[table_index].is_open)
        table_index++;
    for (size_t i = 0; i < graph->table_count; i++) {
        sumac_text alias = graph->tables[i].alias;
        if (alias.len && name.len > alias.len && name.data[alias.len] == '.' &&
            text_equal_nocase(alias, (sumac_text){name.data, alias.len})) {
            table_index = i;
            column_name = text_skip(name, alias.len + 1);
        }
    }
    bool is_dropped_by_subquery = relation_find_entry(planner->join_scope, name, planner->arena) != nullptr;
    bool is_visible =
        graph->tables[table_index].kind != JOIN_SEMI && graph->tables[table_index].kind != JOIN_ANTI;
    if (!graph->tables[table_index].is_open || !is_visible ||
        text_equal(column_name, planner->schema.missing_column))
        return nullptr;
    sumac_ast_node *node = find_table_column(planner, table_index, column_name);
    if (!node || (is_dropped_by_subquery && planner->join->is_analysis &&
                  !graph->columns[node->column->join_column_number - 1].is_hidden))
        return nullptr;
    sumac_relation_entry *entry =
        relation_add_entry(planner->join_scope, planner->arena,
                           (sumac_relation_entry){.name = name, .value = node, .is_hidden = true});
    entry->qualifier = (sumac_text){name.data, name.len - MIN(name.len, column_name.len + 1)};
    return entry;
}
