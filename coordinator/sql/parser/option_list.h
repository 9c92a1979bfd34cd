/*
 * Parses the comma-separated lists in subcommand options. An item that equals a column name needs no quotes,
 * whatever characters it contains, so parsing requires the column names. Each function appends the items of
 * every string in `lists`.
 */
#pragma once

#include "coordinator/sql/parser/relation.h"

typedef struct {
    sumac_arena *arena;
    sumac_error *err;
    const sumac_relation *columns, *outputs; /* the known names; either may be NULL */
} sumac_option_list_context;

/* Parses names and expressions, each with an optional AS alias. */
void option_list_parse_items(const sumac_option_list_context *context, sumac_string_list lists,
                             sumac_select_list *out);
/* Parses column names and wildcard patterns. */
void option_list_parse_columns(const sumac_option_list_context *context, sumac_string_list lists,
                               sumac_ast_list *columns);
/* Parses sort terms. If `allows_unknown_names`, any unquoted term that is not a function call is a name. */
void option_list_parse_order(const sumac_option_list_context *context, sumac_string_list lists,
                             bool allows_unknown_names, sumac_ast_list *terms);
/* Parses grouping sets such as (a,b),(a),() and appends them to the arguments of `sets`. */
void option_list_parse_sets(const sumac_option_list_context *context, sumac_string_list lists,
                            sumac_ast_node *sets);
/* Parses tuples of `tuple_width` strings. A tuple of width 1 has no parentheses. (null) denotes NULL. */
void option_list_parse_values(const sumac_option_list_context *context, sumac_string_list lists,
                              size_t tuple_width, sumac_ast_list *tuples);
