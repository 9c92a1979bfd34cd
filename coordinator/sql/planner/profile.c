/* Plans `profile`: unpivots the selected columns and groups by column name. */
#include "common/value/column_parse.h"
#include "coordinator/sql/parser/parser.h"
#include "coordinator/sql/planner/planning.h"

#include <inttypes.h>

/*
 * Returns the type that profile shows for a column, or nullptr if profile_type determines it. That aggregate
 * sees every cell, but knows only numbers, ISO times and text.
 */
static const char *get_sampled_type_name(const sumac_type_hints *hints, bool has_ranked_dates)
{
    if (column_type_is_time(hints->type))
        return has_ranked_dates ? "time" : nullptr;
    return hints->type == COLUMN_TYPE_NONE || hints->type == COLUMN_TYPE_NUMBER
               ? nullptr
               : column_type_get_name(hints->type);
}

/* Returns the SQL expression of the `type` output. */
static sumac_text build_type_expression(sumac_planner *planner, const sumac_relation *selected)
{
    bool has_ranked_dates = false;
    for (size_t i = 0; i < selected->count; i++)
        has_ranked_dates |= type_hints_has_ranked_dates(&selected->entries[i]->value->column->hints);
    sumac_buffer sql = {};
    buffer_printf(&sql, "CASE WHEN false THEN NULL");
    for (sumac_column_type type = COLUMN_TYPE_TEXT; type <= COLUMN_TYPE_JSON; type++) {
        const char *type_name = nullptr;
        for (size_t i = 0; i < selected->count; i++) {
            const sumac_unified_column *column = selected->entries[i]->value->column;
            if (column->hints.type != type || !get_sampled_type_name(&column->hints, has_ranked_dates))
                continue;
            buffer_printf(&sql, "%s", type_name ? ", " : " WHEN name IN (");
            append_string_literal(&sql, column->spec.name);
            type_name = get_sampled_type_name(&column->hints, has_ranked_dates);
        }
        if (type_name)
            buffer_printf(&sql, ") THEN '%s'", type_name);
    }
    buffer_printf(&sql, " ELSE profile_type(value) END");
    sumac_text text = arena_printf(planner->arena, "%.*s", (int)sql.len, sql.data);
    buffer_free(&sql);
    return text;
}

static sumac_select_list build_profile_select_list(sumac_planner *planner, const sumac_relation *selected,
                                                   uint64_t column_limit)
{
    sumac_text text = arena_printf(
        planner->arena,
        "name AS column, %s AS type, count(*) AS rows, count(*) - count(value) AS nulls,"
        "profile_distinct(value) AS distinct, profile_min(value) AS min, profile_max(value) AS max,"
        "CASE WHEN distinct > %" PRIu64 " THEN 'red' WHEN distinct >= %d THEN 'yellow' ELSE 'green' END"
        " AS pivot",
        build_type_expression(planner, selected).data, column_limit, PIVOT_WARNING_COLUMNS);
    sumac_parser parser = parser_from_string(text.data, planner->arena, planner->err);
    parser.is_internal = true;
    sumac_select_list list = {};
    do
        select_list_append(planner->arena, &list, parse_aliased_expression(&parser));
    while (parser_accept(&parser, ","));
    return list;
}

void plan_profile(sumac_planner *planner, sumac_query *query, sumac_name_scope *scope)
{
    sumac_relation selected = {};
    for (size_t i = 0; i < query->unpivot.unpivoted.count; i++)
        expand_column_selector(planner, scope, query->unpivot.unpivoted.items[i], &selected);
    add_where_condition(planner, scope, query->where);

    sumac_relation_entry name = {.name = TEXT("name")};
    sumac_relation_entry value = {.name = TEXT("value")};
    plan_unpivot_columns(
        planner, &selected,
        &(sumac_unpivot_clause){.name_column = TEXT("metric_name"), .value_column = TEXT("metric_value")},
        &name.value, &value.value);
    /* A profile describes ambiguous dates and mixed units, so the values have no hints that reject them. */
    sumac_type_hints *hints = &value.value->column->hints;
    *hints = (sumac_type_hints){.style_mask = hints->style_mask, .has_row_hints = hints->has_row_hints};
    sumac_relation unpivoted = {};
    relation_add_entry(&unpivoted, planner->arena, name);
    relation_add_entry(&unpivoted, planner->arena, value);
    sumac_name_scope stats_scope = {.source = &unpivoted};
    bind_select_list(planner, &stats_scope,
                     build_profile_select_list(planner, &selected, query->settings->max_pivot_columns));
    add_group_key(planner, name.value);

    /* The unpivoted cells of a row have positions in column order, so first_position sorts by column order.
     */
    sumac_result_clauses result = {.outputs = &stats_scope.outputs};
    sumac_ast_node *first_seen = make_resolved_aggregate(planner, "first_position", nullptr);
    ast_list_append(planner->arena, &result.order,
                    ast_wrap_node(planner->arena, AST_ORDER, TEXT(""), first_seen));
    plan_grouped_result(planner, &result);
    planner->plan->finalize.emits_empty_unpivot_groups = selected.count > 0;
}
