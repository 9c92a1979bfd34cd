#include "coordinator/sql/binder/join_graph.h"

#include "common/value/nested_hints.h"

static bool has_stored_name(const sumac_join_graph *graph, sumac_text name)
{
    return relation_find_entry(&graph->stored_names, name, graph->arena) != nullptr;
}

size_t join_graph_add_column(sumac_join_graph *graph, sumac_join_column column)
{
    sumac_text name = column.spec.name = arena_copy(graph->arena, column.spec.name);
    for (size_t suffix = 1; !name.len || has_stored_name(graph, name); suffix++)
        name = arena_printf(graph->arena, "%s_%zu", column.spec.name.data,
                            column.table_index == JOIN_NO_TABLE ? graph->column_count + suffix : suffix);
    column.stored_name = name;
    column.spec.nested_hints = nested_hints_merge(TEXT(""), column.spec.nested_hints, graph->arena);
    relation_add_entry(&graph->stored_names, graph->arena, (sumac_relation_entry){.name = name});
    *ARENA_PUSH(graph->arena, graph->columns, graph->column_count) = column;
    return graph->column_count - 1;
}

size_t join_graph_add_computed_column(sumac_join_graph *graph, sumac_text name, sumac_type type)
{
    return join_graph_add_column(graph, (sumac_join_column){.table_index = JOIN_NO_TABLE,
                                                            .spec = {.name = name, .type = type},
                                                            .is_hidden = true});
}

sumac_ast_node *join_graph_reference_column(const sumac_join_graph *graph, size_t column_index)
{
    sumac_ast_node *node = ast_node_new(graph->arena, AST_JOIN_COLUMN, (sumac_sql_location){},
                                        graph->columns[column_index].stored_name);
    node->position = column_index;
    node->has_column_ref = true;
    return node;
}

sumac_ast_node *join_graph_make_call(const sumac_join_graph *graph, const char *name, sumac_ast_node *left,
                                     sumac_ast_node *right)
{
    sumac_ast_node *call = ast_wrap_node(graph->arena, AST_CALL, text_from_string(name), left);
    return right ? ast_add_arg(graph->arena, call, right) : call;
}

sumac_ast_node *join_graph_make_conjunction(const sumac_join_graph *graph, sumac_ast_list conditions)
{
    if (conditions.count < 2)
        return conditions.count ? conditions.items[0] : nullptr;
    sumac_ast_node *conjunction = ast_node_new(graph->arena, AST_CALL, (sumac_sql_location){}, TEXT("and"));
    for (size_t i = 0; i < conditions.count; i++)
        ast_add_arg(graph->arena, conjunction, conditions.items[i]);
    return conjunction;
}
