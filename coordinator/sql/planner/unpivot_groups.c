/*
 * Plans an UNPIVOT with aliases or several value columns. The operator unpivots the first column of each
 * group, and a CASE on that column's name selects the group's alias and its other columns.
 */
#include "coordinator/sql/planner/planning.h"

bool unpivot_has_groups(const sumac_unpivot_clause *clause)
{
    bool has_groups = clause->more_value_columns.count > 0;
    for (size_t i = 0; i < clause->unpivoted.count; i++)
        has_groups |= clause->unpivoted.items[i]->kind == AST_TUPLE;
    return has_groups;
}

/* Returns the selectors in item `index` of the unpivoted columns. */
static sumac_ast_list get_group(const sumac_unpivot_clause *clause, size_t index)
{
    sumac_ast_node **item = &clause->unpivoted.items[index];
    return (*item)->kind == AST_TUPLE ? (*item)->args : (sumac_ast_list){item, 1};
}

sumac_ast_list unpivot_list_selectors(sumac_planner *planner, const sumac_unpivot_clause *clause)
{
    sumac_ast_list selectors = {};
    for (size_t i = 0; i < clause->unpivoted.count; i++)
        for (size_t j = 0; j < get_group(clause, i).count; j++)
            ast_list_append(planner->arena, &selectors, get_group(clause, i).items[j]);
    return selectors;
}

/* Returns the first column of each group. Appends to `choices[0]` each group's name, and to `choices[i]` its
 * column i. */
static sumac_relation resolve_groups(sumac_planner *planner, const sumac_name_scope *scope,
                                     const sumac_unpivot_clause *clause, sumac_ast_list *choices)
{
    sumac_arena *arena = planner->arena;
    sumac_relation first_columns = {};
    size_t width = 1 + clause->more_value_columns.count;
    for (size_t i = 0; i < clause->unpivoted.count && !has_sql_error(planner->err); i++) {
        const sumac_ast_node *item = clause->unpivoted.items[i];
        sumac_relation columns = {};
        for (size_t j = 0; j < get_group(clause, i).count; j++)
            expand_column_selector(planner, scope, get_group(clause, i).items[j], &columns);
        if ((width > 1 || item->kind == AST_TUPLE) && columns.count != width)
            report_usage_error(
                planner->err, item->location, "Write ON (a, b), (c, d) INTO NAME n VALUE v, w.",
                "this group has %zu columns, but there are %zu value columns", columns.count, width);
        for (size_t start = 0; start < columns.count && !has_sql_error(planner->err); start += width) {
            const sumac_relation_entry *first = columns.entries[start];
            if (relation_find_exact(&first_columns, first->name))
                report_usage_error(planner->err, item->location, nullptr,
                                   "two groups start with column \"%.*s\"", TEXT_ARG(first->name));
            relation_add_entry(&first_columns, arena, *first);
            sumac_text name = first->name;
            for (size_t j = 1; j < width; j++) {
                const sumac_relation_entry *column = columns.entries[start + j];
                name = arena_printf(arena, "%s_%s", arena_copy(arena, name).data,
                                    arena_copy(arena, column->name).data);
                ast_list_append(arena, &choices[j], column->value);
            }
            bool has_alias = item->kind == AST_TUPLE && item->text.len;
            ast_list_append(arena, &choices[0],
                            ast_node_new(arena, AST_STRING, item->location, has_alias ? item->text : name));
        }
    }
    return first_columns;
}

/* Returns CASE `name` WHEN each of the names of `first_columns` THEN the corresponding one of `choices`. */
static sumac_ast_node *select_by_name(sumac_planner *planner, sumac_ast_node *name,
                                      const sumac_relation *first_columns, sumac_ast_list choices)
{
    sumac_arena *arena = planner->arena;
    sumac_ast_node *choice = ast_node_new(arena, AST_CALL, name->location, TEXT("case"));
    for (size_t i = 0; i < MIN(choices.count, first_columns->count); i++) {
        sumac_ast_node *listed =
            ast_node_new(arena, AST_STRING, name->location, first_columns->entries[i]->name);
        ast_add_arg(arena, choice,
                    ast_add_arg(arena, ast_wrap_node(arena, AST_CALL, TEXT("="), name), listed));
        ast_add_arg(arena, choice, choices.items[i]);
    }
    return assign_tree_ids(planner, choice);
}

void plan_unpivot_groups(sumac_planner *planner, const sumac_name_scope *scope,
                         const sumac_unpivot_clause *clause, sumac_relation *outputs)
{
    sumac_arena *arena = planner->arena;
    sumac_ast_list more_names = clause->more_value_columns;
    sumac_ast_list *choices = ARENA_ARRAY(arena, sumac_ast_list, 1 + more_names.count);
    sumac_relation first_columns = resolve_groups(planner, scope, clause, choices);
    sumac_ast_node *name, *value;
    plan_unpivot_columns(planner, &first_columns, clause, &name, &value);
    relation_add_entry(
        outputs, arena,
        (sumac_relation_entry){.name = name->text,
                               .value = select_by_name(planner, name, &first_columns, choices[0])});
    relation_add_entry(outputs, arena, (sumac_relation_entry){.name = value->text, .value = value});
    for (size_t i = 0; i < more_names.count; i++) {
        value = select_by_name(planner, name, &first_columns, choices[1 + i]);
        relation_add_entry(outputs, arena,
                           (sumac_relation_entry){.name = more_names.items[i]->text, .value = value});
        sumac_ast_node *is_null = ast_wrap_node(arena, AST_CALL, TEXT("is null"), value);
        if (clause->drops_nulls)
            ast_list_append(arena, &planner->conditions,
                            assign_tree_ids(planner, ast_wrap_node(arena, AST_CALL, TEXT("not"), is_null)));
    }
}
