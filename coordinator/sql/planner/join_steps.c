/* Converts the steps of a join stage to filter and join operators. */
#include "coordinator/sql/planner/nested.h"
#include "coordinator/sql/planner/planning.h"

static void add_operator_expr(sumac_planner *planner, sumac_operator_plan *spec, const sumac_ast_node *node,
                              sumac_use use)
{
    sumac_expr expr = lower_row_expr(
        planner, resolve_expression(planner, &(sumac_name_scope){.source = &(sumac_relation){}}, node), use);
    *ARENA_PUSH(&planner->plan->arena, spec->exprs, spec->expr_count) = expr;
}

/* Adds a column of the build side to the plan. A row error has the scanned file's location, so it names the
 * column with its table. */
static uint32_t project_output(sumac_planner *planner, size_t column_index)
{
    const sumac_join_graph *graph = planner->join->graph;
    const sumac_join_column *source = &graph->columns[column_index];
    sumac_unified_column *column = planner->join_columns.items[column_index]->column;
    uint32_t plan_index = project_column(planner, column);
    if (source->table_index != JOIN_NO_TABLE && graph->tables[source->table_index].alias.len)
        column->spec.name =
            arena_printf(planner->arena, "%.*s.%s", TEXT_ARG(graph->tables[source->table_index].alias),
                         source->spec.name.data);
    return plan_index;
}

static void plan_step(sumac_planner *planner, const sumac_join_step *step)
{
    const sumac_join_graph *graph = planner->join->graph;
    sumac_plan *plan = planner->plan;
    if (step->filters.count) {
        sumac_operator_plan *filter = ARENA_PUSH(&plan->arena, plan->operators, plan->operator_count);
        filter->kind = OPERATOR_FILTER;
        add_operator_expr(planner, filter, join_graph_make_conjunction(graph, step->filters), USE_CONDITION);
    }
    sumac_operator_plan *join = ARENA_PUSH(&plan->arena, plan->operators, plan->operator_count);
    *join = (sumac_operator_plan){.kind = OPERATOR_JOIN,
                                  .flags = step->flags | (step->conditions.count ? JOIN_HAS_CONDITION : 0),
                                  .table = step->build_rows,
                                  .table_name = graph->tables[step->table_index].name};
    for (size_t i = 0; i < step->outputs.count; i++)
        *ARENA_PUSH(&plan->arena, join->output_columns, join->output_count) =
            project_output(planner, step->outputs.items[i]);
    for (size_t i = 0; i < step->keys.count; i++)
        add_operator_expr(planner, join, step->keys.items[i], USE_RAW);
    if (step->conditions.count)
        add_operator_expr(planner, join, join_graph_make_conjunction(graph, step->conditions), USE_CONDITION);
}

/* Returns the columns of `planner` after --unnest, with a hidden column for each known field of the items. */
static const sumac_relation *unnest_table(sumac_planner *planner, sumac_string_list options)
{
    sumac_name_scope scope = {.source = &planner->schema.columns};
    plan_unnest_option(planner, options, &scope);
    sumac_relation *columns = ARENA_NEW(planner->arena, sumac_relation);
    columns->is_open = scope.source->is_open;
    for (size_t i = 0; i < scope.source->count; i++)
        relation_add_entry(columns, planner->arena, *scope.source->entries[i]);
    add_item_fields(planner, scope.source, nullptr, columns);
    return columns;
}

/* Applies --unnest to the first table, in the analysis and in the stage that scans it. */
static void plan_first_table_unnest(sumac_planner *planner, const sumac_query *block)
{
    sumac_join_graph_table *table = &planner->join->graph->tables[0];
    if (planner->join->is_analysis && block->subcommand)
        table->unnest = block->subcommand->unnest;
    if (!table->unnest.count)
        return;
    if (planner->join->is_analysis) {
        sumac_planner table_planner = {.arena = planner->arena,
                                       .err = planner->err,
                                       .plan = plan_new(),
                                       .schema.missing_column = TEXT_NULL};
        table_planner.plan->input = *table->options;
        unified_schema_build(&table_planner, table->inputs, table->input_count);
        planner->unnested_columns = unnest_table(&table_planner, table->unnest);
        plan_destroy(&table_planner.plan);
    } else if (planner->join->source_table_index == 0) {
        planner->schema.columns = *unnest_table(planner, table->unnest);
    }
}

sumac_name_scope plan_join_stage(sumac_planner *planner, const sumac_query *block)
{
    planner->join = block->join_stage;
    plan_first_table_unnest(planner, block);
    sumac_name_scope scope = {.source = bind_join_scope(planner, block)};
    for (size_t i = 0; i < planner->join->step_count; i++)
        plan_step(planner, &planner->join->steps[i]);
    return scope;
}
