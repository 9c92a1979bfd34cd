/*
 * A recursive-descent parser for SQL and subcommand options. After an error (see location.h) it sees only
 * TOKEN_END, so every loop terminates, and functions that return a node still return a valid one.
 */
#pragma once

#include "coordinator/sql/parser/ast.h"
#include "coordinator/sql/parser/lexer.h"

/* A common table expression. */
typedef struct sumac_cte {
    sumac_text name;
    sumac_query *query;
    bool is_referenced;
    struct sumac_cte *previous;
} sumac_cte;

typedef struct {
    sumac_arena *arena;
    sumac_error *err;
    const char *source;
    sumac_token token;        /* the lookahead token */
    const char *consumed_end; /* the end of the last consumed token */
    const char *select_start; /* of the innermost SELECT, whose WINDOW clause is in scope; or NULL */
    size_t nesting_depth, term_count;
    bool is_sql;      /* clause keywords are reserved */
    bool is_internal; /* the planner generated `source`, which may call AGG_INTERNAL aggregates */

    /* The state of an SQL statement. */
    const sumac_query_settings *settings;
    sumac_cte *ctes; /* those in scope, most recent first */
    sumac_subquery_list subqueries;
    bool is_in_expression, has_stdin_table;
} sumac_parser;

[[nodiscard]] sumac_parser parser_from_string(const char *source, sumac_arena *arena, sumac_error *err);
/* Resumes parsing at `position`, treating all earlier text as consumed. */
void parser_seek(sumac_parser *parser, const char *position);

sumac_token parser_peek_token(const sumac_parser *parser);
sumac_token parser_peek_second_token(const sumac_parser *parser);
sumac_token parser_consume_token(sumac_parser *parser);
/* `phrase` is a keyword or symbol, or a space-separated sequence of them, such as "order by". */
bool parser_matches(const sumac_parser *parser, const char *phrase);
bool parser_accept(sumac_parser *parser, const char *phrase);
void parser_expect(sumac_parser *parser, const char *phrase);
void parser_expect_end(sumac_parser *parser);

/* Return the location of the next token, and the span from `start` to the end of the last consumed token. */
sumac_sql_location parser_get_location(const sumac_parser *parser);
sumac_sql_location parser_get_span(const sumac_parser *parser, sumac_sql_location start);

/*
 * Reports an error at the next token. The message names the feature if the token starts unsupported SQL, and
 * `expected` otherwise.
 */
void parser_fail_unexpected(sumac_parser *parser, const char *expected);
void parser_fail_unsupported(sumac_parser *parser, const char *feature, const char *hint);
/* Call these around each nested construct to enforce QUERY_MAX_NESTING. */
void parser_enter_nesting(sumac_parser *parser);
void parser_leave_nesting(sumac_parser *parser);

/* Returns true if `token` can be a column name. */
bool parser_is_name(const sumac_parser *parser, sumac_token token);
/* Parses a word, a quoted name or a string literal, and returns its unquoted text. */
sumac_text parse_identifier(sumac_parser *parser);
/* Parses an optional alias and returns it, or an empty string. In SQL, the AS keyword is optional. */
sumac_text parse_alias(sumac_parser *parser);

/* expression.c */
sumac_ast_node *parse_expression(sumac_parser *parser);
/* Parses an expression whose operators bind more tightly than comparisons and IN. */
sumac_ast_node *parse_operand(sumac_parser *parser);
/* Parses an expression and its optional alias. */
sumac_select_item parse_aliased_expression(sumac_parser *parser);
/* Parses the optional ASC, DESC and NULLS modifiers after `value`, and returns an AST_ORDER node. */
sumac_ast_node *parse_sort_direction(sumac_parser *parser, sumac_ast_node *value);
/* Returns a call node that spans from `start` to the last consumed token. `right` may be NULL. */
sumac_ast_node *parser_make_call(sumac_parser *parser, sumac_sql_location start, const char *name,
                                 sumac_ast_node *left, sumac_ast_node *right);

/* primary.c */
sumac_ast_node *parse_primary(sumac_parser *parser);
/* Parses a column name or the path of a nested field. */
sumac_ast_node *parse_name(sumac_parser *parser);
/* Parses a type name, and returns a call to the function `name` that casts `value` to that type. */
sumac_ast_node *parse_cast_type(sumac_parser *parser, sumac_sql_location start, const char *name,
                                sumac_ast_node *value);

/* call.c */
sumac_ast_node *parse_call(sumac_parser *parser);
/* Reports that `call->text` is not a function, and suggests the closest known name. */
void fail_unknown_function(sumac_error *err, const sumac_ast_node *call, bool expects_aggregate);

/* statement.c */
/* Returns a new block that starts at the next token. */
sumac_query *parser_begin_query(sumac_parser *parser, sumac_query_kind kind);
/* Parses a statement in parentheses. */
sumac_query *parse_subquery(sumac_parser *parser);
/* Reports a limit error if `query` has more than QUERY_MAX_NESTING blocks below it. */
void parser_check_depth(sumac_parser *parser, const sumac_query *query);

/* from.c */
/* Both set the source of `query`. parse_from also parses joins. */
void parse_table(sumac_parser *parser, sumac_query *query);
void parse_from(sumac_parser *parser, sumac_query *query);
/* Parses a list of names in parentheses. */
sumac_ast_list parse_name_list(sumac_parser *parser);
/* Calls query_add_join, and enforces JOIN_MAX_TABLES. */
void parser_add_join(sumac_parser *parser, sumac_query *query, sumac_join_clause join);
/* Returns the file name of a single pattern without its extensions, or an empty string for a list. */
sumac_text derive_table_alias(sumac_string_list patterns);

/* lookup.c */
/* Parses the value of one --join, and appends it to the joins of `block`. */
void parse_lookup(const char *source, sumac_query *block, sumac_arena *arena, sumac_error *err);

/* subquery.c */
/* Returns true if the next tokens start a statement in parentheses. */
bool parser_matches_subquery(const sumac_parser *parser);
/* Returns an AST_SUBQUERY node that spans from `start`. */
sumac_ast_node *parse_subquery_expression(sumac_parser *parser, sumac_subquery_kind kind,
                                          sumac_sql_location start);
/* Adds a join to `query` for each conjunct of `condition` that is [NOT] IN (subquery). */
void parser_add_semi_joins(sumac_parser *parser, sumac_query *query, const sumac_ast_node *condition);

/* clause.c */
sumac_select_item parse_select_item(sumac_parser *parser);
void parse_group_by(sumac_parser *parser, sumac_query *query);
/* Parses the keys in parentheses after DISTINCT ON. */
void parse_distinct_on(sumac_parser *parser, sumac_query *query);
void parse_order_and_limit(sumac_parser *parser, sumac_query *query);
/* Parse the clauses that follow the source in a PIVOT or UNPIVOT statement. */
void parse_pivot_clauses(sumac_parser *parser, sumac_pivot_clause *pivot);
void parse_unpivot_clauses(sumac_parser *parser, sumac_unpivot_clause *unpivot);
/* Parse the SQL-standard PIVOT and UNPIVOT forms in a FROM clause, starting after the keyword. */
void parse_standard_pivot(sumac_parser *parser, sumac_pivot_clause *pivot);
void parse_standard_unpivot(sumac_parser *parser, sumac_unpivot_clause *unpivot);
