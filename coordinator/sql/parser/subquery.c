/* Parses subqueries inside expressions: scalar, EXISTS and IN. */
#include "coordinator/sql/parser/parser.h"

bool parser_matches_subquery(const sumac_parser *parser)
{
    if (!parser_matches(parser, "("))
        return false;
    sumac_parser lookahead = *parser;
    parser_consume_token(&lookahead);
    return parser_matches(&lookahead, "values (") ||
           token_is_one_of(parser_peek_token(&lookahead), parser->is_sql ? "select from with" : "select");
}

/* Returns a query for as much of the result of `subquery` as its expression requires. */
static sumac_query *limit_result(sumac_arena *arena, const sumac_subquery *subquery)
{
    sumac_query *query = query_new_select_all(arena, subquery->query);
    query->is_stage = true;
    query->is_distinct = subquery->kind == SUBQUERY_IN;
    query->limit = subquery->kind == SUBQUERY_IN       ? SUBQUERY_MAX_VALUES + 1
                   : subquery->kind == SUBQUERY_SCALAR ? 2
                                                       : 1;
    if (subquery->kind == SUBQUERY_EXISTS)
        query->select_list.items[0] = (sumac_select_item){
            .node = ast_node_new(arena, AST_TRUE, query->location, TEXT("")), .alias = TEXT("exists")};
    return query;
}

sumac_ast_node *parse_subquery_expression(sumac_parser *parser, sumac_subquery_kind kind,
                                          sumac_sql_location start)
{
    if (!parser->is_sql) {
        parser_fail_unsupported(parser, "a subquery in an option", "Use --join, or `sumac sql`.");
        return ast_node_new(parser->arena, AST_NULL, start, TEXT(""));
    }
    sumac_subquery *subquery = ARENA_NEW(parser->arena, sumac_subquery);
    bool was_in_expression = parser->is_in_expression;
    parser->is_in_expression = true;
    *subquery = (sumac_subquery){.kind = kind, .query = parse_subquery(parser)};
    parser->is_in_expression = was_in_expression;
    subquery->location = parser_get_span(parser, start);
    subquery->limited_query = limit_result(parser->arena, subquery);
    *ARENA_PUSH(parser->arena, parser->subqueries.items, parser->subqueries.count) = subquery;

    sumac_ast_node *node =
        ast_node_new(parser->arena, AST_SUBQUERY, subquery->location,
                     arena_printf(parser->arena, "subquery %zu", parser->subqueries.count));
    node->subquery = subquery;
    return node;
}

void parser_add_semi_joins(sumac_parser *parser, sumac_query *query, const sumac_ast_node *condition)
{
    for (size_t i = 0; ast_is_call(condition, "and") && i < condition->args.count; i++)
        parser_add_semi_joins(parser, query, condition->args.items[i]);
    bool is_negated = ast_is_call(condition, "not");
    sumac_subquery *subquery = (is_negated ? condition->args.items[0] : condition)->subquery;
    if (!subquery || subquery->kind != SUBQUERY_IN)
        return;
    subquery->is_joined = true;
    sumac_query *table = query_new_select_all(parser->arena, subquery->query);
    parser_add_join(parser, query,
                    (sumac_join_clause){.kind = is_negated ? JOIN_ANTI : JOIN_SEMI,
                                        .location = subquery->location,
                                        .table = table,
                                        .subquery = subquery});
}
