/* Plans unnest, and the calls on nested data. */
#pragma once

#include "coordinator/sql/planner/planning.h"

/* unnest.c */
/* Plans the unnest calls in `outputs`, and replaces them by columns. Call it after add_where_condition. */
void plan_unnest_calls(sumac_planner *planner, const sumac_relation *outputs);
/* Plans --unnest: in `scope->source`, the items of each of `columns` take the place of the list. */
void plan_unnest_option(sumac_planner *planner, sumac_string_list columns, sumac_name_scope *scope);
/* Returns the operator's column for `node` if that is a member of unnested items, else NULL. */
sumac_ast_node *find_item_member(sumac_planner *planner, const sumac_ast_node *node);
/* Returns the hints of the values inside the JSON arrays of the resolved `node`, which may be empty. */
sumac_text get_nested_hints(sumac_planner *planner, const sumac_ast_node *node);
/*
 * Adds to `fields` a hidden entry for each of `names` that is a field of unnested items among `columns`. If
 * `names` is NULL, adds every field that the samples show.
 */
void add_item_fields(sumac_planner *planner, const sumac_relation *columns, const sumac_relation *names,
                     sumac_relation *fields);

/* nested_calls.c */
/* Returns the function for `call`: its own, or for len and contains one that also takes a list. */
const char *choose_list_overload(const sumac_planner *planner, const sumac_expr_pool *exprs,
                                 const sumac_ast_node *call, const sumac_expr *args);
/* Returns the column that the scan parses anyway, if `node` extracts it with ->> from a parsed column. */
sumac_ast_node *find_parsed_field(sumac_planner *planner, const sumac_ast_node *node);
/* Sets `is_parsed_json` for each of `columns` that all `inputs` parse as JSON. */
void mark_parsed_columns(const sumac_relation *columns, const sumac_planner_input *inputs,
                         size_t input_count);
