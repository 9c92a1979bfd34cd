/* The syntax of window functions. */
#pragma once

#include "common/base/hash_map.h"
#include "coordinator/sql/parser/parser.h"

/* The arguments of an AST_OVER node, which is the last argument of an AST_WINDOW. */
enum { OVER_PARTITION, OVER_ORDER, OVER_START, OVER_END };

/* A zeroed value is OVER (). */
typedef struct {
    sumac_ast_list partition, order;
    sumac_ast_node *start, *end; /* AST_BOUND nodes; by default UNBOUNDED PRECEDING and CURRENT ROW */
    bool counts_rows;            /* ROWS, not RANGE */
    bool separates_levels;       /* each grouping set has its own partitions */
} sumac_window_spec;

/* Returns an AST_WINDOW with the name and the arguments of `call`. */
sumac_ast_node *window_call_new(sumac_arena *arena, const sumac_ast_node *call,
                                const sumac_window_spec *spec);
/* Returns `part` divided by the sum of `measure` within `keys` and the grouping set. */
sumac_ast_node *window_share_new(sumac_arena *arena, sumac_ast_node *part, sumac_ast_node *measure,
                                 sumac_ast_list keys);

/* Returns true for a function such as rank, which is not also an aggregate. */
bool is_window_only_function(sumac_text name);
/* Parses the optional IGNORE NULLS or RESPECT NULLS after the arguments of `call`. */
sumac_ast_node *parse_null_treatment(sumac_parser *parser, sumac_ast_node *call);
/* Parses the OVER clause after `call`. */
sumac_ast_node *parse_over(sumac_parser *parser, const sumac_ast_node *call);
/* Parses the arguments of share or running. */
sumac_ast_node *parse_window_shorthand(sumac_parser *parser, sumac_text name);
/* Validates and skips the optional WINDOW clause. */
void parse_window_clause(sumac_parser *parser);

/*
 * If the condition `node` is x <= N, x < N or x = N for an integer literal N, returns x and sets `max_value`.
 * Otherwise returns NULL.
 */
sumac_ast_node *match_upper_bound(const sumac_ast_node *node, uint64_t *max_value);
/* Returns true if `node` is a row_number or rank with an ORDER BY and no frame offset. */
bool is_ordered_rank(const sumac_ast_node *node);
