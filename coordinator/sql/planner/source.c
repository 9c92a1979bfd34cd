/* Inlines source blocks into the plan: a SELECT that only projects and filters, and UNPIVOT. */
#include "common/value/column_parse.h"
#include "coordinator/sql/parser/subcommand.h"
#include "coordinator/sql/planner/nested.h"
#include "coordinator/sql/planner/planning.h"

void add_where_condition(sumac_planner *planner, const sumac_name_scope *scope,
                         const sumac_ast_node *condition)
{
    if (condition)
        ast_list_append(planner->arena, &planner->conditions,
                        resolve_row_expression(planner, scope, condition, "WHERE"));
}

void plan_unpivot_columns(sumac_planner *planner, const sumac_relation *columns,
                          const sumac_unpivot_clause *clause, sumac_ast_node **name, sumac_ast_node **value)
{
    sumac_plan *plan = planner->plan;
    *name = make_generated_column(planner, COLUMN_DERIVED, clause->name_column);
    *value = make_generated_column(planner, COLUMN_DERIVED, clause->value_column);
    sumac_unified_column *values = (*value)->column;
    sumac_operator_plan *unpivot = ARENA_PUSH(&plan->arena, plan->operators, plan->operator_count);
    *unpivot = (sumac_operator_plan){.kind = OPERATOR_UNPIVOT,
                                     .flags = clause->drops_nulls ? UNPIVOT_DROPS_NULLS : 0,
                                     .input_columns = ARENA_ARRAY(&plan->arena, uint32_t, columns->count + 1),
                                     .output_columns = ARENA_ARRAY(&plan->arena, uint32_t, 2),
                                     .output_count = 2};
    values->hints = (sumac_type_hints){};
    for (size_t i = 0; i < columns->count; i++) {
        const sumac_relation_entry *entry = columns->entries[i];
        sumac_unified_column *column = entry->value->column;
        values->hints = type_hints_merge(values->hints, column->hints);
        values->hints.has_row_hints |= type_hints_needs_ranks(&column->hints);
        values->spec.type = i == 0 || values->spec.type == column->spec.type ? column->spec.type : TYPE_CELL;
        if (relation_find_exact(columns, entry->name) == entry)
            unpivot->input_columns[unpivot->input_count++] = project_column(planner, column);
    }
    /* With no columns the inputs have no header and no rows, so an arbitrary column is used. */
    if (!unpivot->input_count)
        unpivot->input_columns[unpivot->input_count++] =
            project_column(planner, make_generated_column(planner, COLUMN_FIELD, TEXT("c1"))->column);
    unpivot->output_columns[UNPIVOT_NAME_OUTPUT] = project_column(planner, (*name)->column);
    unpivot->output_columns[UNPIVOT_VALUE_OUTPUT] = project_column(planner, values);
}

/*
 * Adds the hidden entries of `source`, or all of them if `forwards_all`, to `outputs` as hidden entries.
 * Outer blocks can reference these by name, but `*` omits them.
 */
static void forward_hidden_columns(sumac_planner *planner, const sumac_relation *source, bool forwards_all,
                                   sumac_relation *outputs)
{
    for (size_t i = 0; i < source->count; i++) {
        sumac_relation_entry entry = *source->entries[i];
        bool should_forward = (forwards_all || entry.is_hidden) && !relation_find_exact(outputs, entry.name);
        entry.is_hidden = true;
        if (should_forward)
            relation_add_entry(outputs, planner->arena, entry);
    }
}

/* Appends to `dest` the visible entries of `source` that are in neither `dest` nor `excluded`. */
static void add_remaining_columns(sumac_planner *planner, const sumac_relation *source,
                                  const sumac_relation *excluded, sumac_relation *dest)
{
    for (size_t i = 0; i < source->count; i++) {
        const sumac_relation_entry *entry = source->entries[i];
        if (!entry->is_hidden && !relation_find_exact(excluded, entry->name) &&
            !relation_find_exact(dest, entry->name))
            relation_add_entry(dest, planner->arena, *entry);
    }
    dest->is_open |= source->is_open;
}

/*
 * Expands `selectors` into `selected`. A pattern skips the columns in `excluded`, and naming one explicitly
 * is an error.
 */
static void select_columns_excluding(sumac_planner *planner, const sumac_name_scope *scope,
                                     sumac_ast_list selectors, const sumac_relation *excluded,
                                     sumac_relation *selected)
{
    for (size_t i = 0; i < selectors.count; i++) {
        sumac_relation expanded = {};
        expand_column_selector(planner, scope, selectors.items[i], &expanded);
        if (selectors.items[i]->kind == AST_NAME && expanded.count &&
            relation_find_exact(excluded, expanded.entries[0]->name))
            report_usage_error(
                planner->err, selectors.items[i]->location, "Remove it from --keep or from --columns.",
                "column \"%.*s\" cannot be both kept and unpivoted", TEXT_ARG(expanded.entries[0]->name));
        add_remaining_columns(planner, &expanded, excluded, selected);
    }
}

static void inline_unpivot(sumac_planner *planner, const sumac_query *query, sumac_name_scope *scope)
{
    const sumac_unpivot_clause *unpivot = &query->unpivot;
    sumac_relation *retained = &scope->outputs;
    sumac_relation unpivoted = {};
    select_columns_excluding(planner, scope, unpivot->retained, &unpivoted, retained);
    select_columns_excluding(planner, scope, unpivot_list_selectors(planner, unpivot), retained, &unpivoted);
    if (!unpivot->unpivoted.count)
        add_remaining_columns(planner, scope->source, retained, &unpivoted);
    if (!unpivot->retained.count)
        add_remaining_columns(planner, scope->source, &unpivoted, retained);
    if (!unpivoted.count && !planner->schema.all_inputs_empty)
        report_usage_error(planner->err, query->location, "Keep fewer columns.",
                           "no column is left to unpivot");

    if (unpivot_has_groups(unpivot)) {
        plan_unpivot_groups(planner, scope, unpivot, retained);
    } else {
        sumac_ast_node *name;
        sumac_ast_node *value;
        plan_unpivot_columns(planner, &unpivoted, unpivot, &name, &value);
        relation_add_entry(retained, planner->arena,
                           (sumac_relation_entry){.name = name->text, .value = name});
        relation_add_entry(retained, planner->arena,
                           (sumac_relation_entry){.name = value->text, .value = value});
    }
    check_unique_output_names(planner, retained,
                              query->subcommand ? "Choose other names with --names-to and --values-to."
                                                : "Choose other names with INTO NAME n VALUE v.");
    retained->is_open = scope->source->is_open;
    forward_hidden_columns(planner, scope->source, true, retained);
}

static void inline_select(sumac_planner *planner, const sumac_query *query, sumac_name_scope *scope)
{
    bind_select_list(planner, scope, query->select_list);
    add_where_condition(planner, scope, query->where);
    plan_unnest_calls(planner, &scope->outputs);
    if (scope->outputs.is_open)
        forward_hidden_columns(planner, scope->source, false, &scope->outputs);
}

sumac_name_scope plan_source(sumac_planner *planner, const sumac_query *query)
{
    const sumac_query *source = query_get_inlined_source(query);
    if (query->join_stage || !source) {
        sumac_name_scope scope = query->join_stage ? plan_join_stage(planner, query)
                                                   : (sumac_name_scope){.source = &planner->schema.columns,
                                                                        .source_alias = query->source_alias};
        if (query->subcommand && !query->source && !query->join_stage)
            plan_unnest_option(planner, query->subcommand->unnest, &scope);
        return scope;
    }

    sumac_name_scope inner = plan_source(planner, source);
    sumac_query block = *source;
    subcommand_parse_lists(&block, inner.source, planner->arena, planner->err);
    if (block.kind == QUERY_UNPIVOT)
        inline_unpivot(planner, &block, &inner);
    else
        inline_select(planner, &block, &inner);
    sumac_relation *relation = ARENA_NEW(planner->arena, sumac_relation);
    *relation = inner.outputs;
    return (sumac_name_scope){.source = relation, .source_alias = query->source_alias};
}
