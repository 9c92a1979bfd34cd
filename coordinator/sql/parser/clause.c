/* Parses the clauses of SQL statements. */
#include "coordinator/sql/parser/parser.h"

constexpr int PIVOT_MAX_IN_TUPLES = INPUT_MAX_COLUMNS;

/* Consumes a comma and returns true if another item follows. A trailing comma is allowed. */
static bool accept_list_separator(sumac_parser *parser)
{
    if (!parser_accept(parser, ","))
        return false;
    sumac_token next = parser_peek_token(parser);
    return next.kind != TOKEN_END &&
           !token_is_one_of(next, ") ; from having window qualify order limit into union");
}

/* Parses the optional EXCLUDE list after a `*` that is already consumed. */
static sumac_ast_node *parse_star(sumac_parser *parser, sumac_sql_location start)
{
    sumac_ast_node *star = ast_node_new(parser->arena, AST_STAR, parser_get_span(parser, start), TEXT(""));
    if (!parser_accept(parser, "exclude"))
        return star;
    bool is_list = parser_accept(parser, "(");
    do
        ast_add_arg(parser->arena, star, parse_name(parser));
    while (is_list && accept_list_separator(parser));
    if (is_list)
        parser_expect(parser, ")");
    return star;
}

sumac_select_item parse_select_item(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_parser lookahead = *parser;
    sumac_token table = parser_consume_token(&lookahead);
    if (parser_is_name(parser, table) && parser_accept(&lookahead, ". *")) {
        *parser = lookahead;
        sumac_ast_node *star = parse_star(parser, start);
        star->text = token_get_value(table, parser->arena);
        return (sumac_select_item){.node = star};
    }
    return parser_accept(parser, "*") ? (sumac_select_item){.node = parse_star(parser, start)}
                                      : parse_aliased_expression(parser);
}

/* Parses a GROUP BY or ORDER BY term. An integer literal is the 1-based position of an output column. */
static sumac_ast_node *parse_expression_or_ordinal(sumac_parser *parser)
{
    sumac_ast_node *node = parse_expression(parser);
    uint64_t number = 0;
    if (!ast_is_integer(node, &number))
        return node;
    sumac_ast_node *position = ast_new_position(parser->arena, node->location, (size_t)number - 1);
    position->text = node->text;
    return position;
}

/* Distinguishes the tuples (a, b) and () from a parenthesised expression such as (a + b) * 2. */
static bool is_tuple_start(const sumac_parser *parser)
{
    if (!parser_matches(parser, "("))
        return false;
    sumac_parser lookahead = *parser;
    size_t depth = 0;
    do {
        sumac_token token = parser_consume_token(&lookahead);
        if (token.kind == TOKEN_END || (depth == 1 && token_equals(token, ",")))
            return true;
        depth += token_equals(token, "(");
        depth -= token_equals(token, ")");
    } while (depth);
    return parser_matches(parser, "( )");
}

static sumac_ast_node *parse_group_element(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_ast_kind kind = AST_TUPLE;
    if (parser_accept(parser, "rollup ("))
        kind = AST_ROLLUP;
    else if (parser_accept(parser, "cube ("))
        kind = AST_CUBE;
    else if (parser_accept(parser, "grouping sets ("))
        kind = AST_GROUPING_SETS;
    else if (is_tuple_start(parser))
        parser_consume_token(parser);
    else
        return parse_expression_or_ordinal(parser);

    sumac_ast_node *list = ast_node_new(parser->arena, kind, start, TEXT(""));
    parser_enter_nesting(parser);
    if (kind != AST_TUPLE || !parser_matches(parser, ")")) {
        do
            ast_add_arg(parser->arena, list, parse_group_element(parser));
        while (accept_list_separator(parser));
    }
    parser_leave_nesting(parser);
    parser_expect(parser, ")");
    return list;
}

void parse_group_by(sumac_parser *parser, sumac_query *query)
{
    if (parser_accept(parser, "all") || parser_accept(parser, "*")) {
        query->groups_by_all = true;
        return;
    }
    sumac_sql_location start = parser_get_location(parser);
    query->group_by = ast_node_new(parser->arena, AST_TUPLE, start, TEXT(""));
    do
        ast_add_arg(parser->arena, query->group_by, parse_group_element(parser));
    while (accept_list_separator(parser));
    query->group_by->location = parser_get_span(parser, start);
    if (parser_matches(parser, "with"))
        parser_fail_unsupported(parser, "WITH ROLLUP", "Write GROUP BY ROLLUP (a, b).");
}

static uint64_t parse_row_count(sumac_parser *parser)
{
    sumac_ast_node *node = parse_primary(parser);
    uint64_t count = 0;
    if (!ast_is_integer(node, &count))
        report_usage_error(parser->err, node->location, nullptr,
                           "a row count must be a non-negative integer");
    if (parser_matches(parser, "%") || parser_matches(parser, "percent"))
        parser_fail_unsupported(parser, "a LIMIT in percent", nullptr);
    return MIN(count, INT64_MAX);
}

static sumac_ast_node *parse_order_term(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    bool is_all = parser_accept(parser, "all") || parser_accept(parser, "*");
    sumac_ast_node *term =
        parse_sort_direction(parser, is_all ? ast_node_new(parser->arena, AST_STAR, start, TEXT(""))
                                            : parse_expression_or_ordinal(parser));
    term->location = parser_get_span(parser, start);
    return term;
}

void parse_distinct_on(sumac_parser *parser, sumac_query *query)
{
    parser_expect(parser, "(");
    do
        ast_list_append(
            parser->arena, &query->distinct_on,
            ast_wrap_node(parser->arena, AST_ORDER, TEXT(""), parse_expression_or_ordinal(parser)));
    while (accept_list_separator(parser));
    parser_expect(parser, ")");
}

void parse_order_and_limit(sumac_parser *parser, sumac_query *query)
{
    if (parser_accept(parser, "order by")) {
        do
            ast_list_append(parser->arena, &query->order_by, parse_order_term(parser));
        while (accept_list_separator(parser));
    }
    bool has_offset = parser_accept(parser, "offset");
    if (has_offset)
        query->offset = parse_row_count(parser);
    if (parser_accept(parser, "limit") && !parser_accept(parser, "all"))
        query->limit = parse_row_count(parser);
    if (!has_offset && parser_accept(parser, "offset"))
        query->offset = parse_row_count(parser);
}

/* Parses one value of a pivot's IN list. Any value but NULL becomes a string with its source text. */
static sumac_ast_node *parse_pivot_value(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    if (parser_accept(parser, "null"))
        return ast_node_new(parser->arena, AST_NULL, start, TEXT(""));
    if (parser_matches(parser, "select"))
        parser_fail_unsupported(parser, "a subquery in IN", "Omit IN to create a column for every value.");
    if (parser_matches(parser, "date") && parser_peek_second_token(parser).kind == TOKEN_STRING)
        parser_consume_token(parser);
    const char *sign = parser_accept(parser, "-") ? "-" : "";
    sumac_token token = parser_peek_token(parser);
    if (token.kind != TOKEN_STRING && token.kind != TOKEN_NUMBER && !parser_is_name(parser, token))
        parser_fail_unexpected(parser, "a value");
    sumac_text value = arena_printf(parser->arena, "%s%s", sign,
                                    token_get_value(parser_consume_token(parser), parser->arena).data);
    return ast_node_new(parser->arena, AST_STRING, parser_get_span(parser, start), value);
}

/* Parses one key's IN list, and replaces `tuples` with the cross product of `tuples` and those values. */
static void parse_pivot_values(sumac_parser *parser, sumac_ast_list *tuples)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_ast_list values = {};
    parser_expect(parser, "(");
    do {
        sumac_ast_node *value = parse_pivot_value(parser);
        value->label = parse_alias(parser);
        ast_list_append(parser->arena, &values, value);
    } while (accept_list_separator(parser));
    parser_expect(parser, ")");

    sumac_ast_list prefixes = *tuples;
    *tuples = (sumac_ast_list){};
    size_t count = MAX(prefixes.count, 1) * values.count;
    if (count > PIVOT_MAX_IN_TUPLES)
        report_limit_error(parser->err, start, "IN lists more than the limit of 65,536 columns");
    for (size_t i = 0; i < count && !has_sql_error(parser->err); i++) {
        sumac_ast_node *value = values.items[i % values.count];
        sumac_ast_node *tuple = ast_node_new(parser->arena, AST_TUPLE, value->location, TEXT(""));
        sumac_ast_list prefix = prefixes.count ? prefixes.items[i / values.count]->args : (sumac_ast_list){};
        for (size_t j = 0; j < prefix.count; j++)
            ast_add_arg(parser->arena, tuple, prefix.items[j]);
        ast_list_append(parser->arena, tuples, ast_add_arg(parser->arena, tuple, value));
    }
}

static void parse_pivot_key(sumac_parser *parser, sumac_pivot_clause *pivot)
{
    sumac_ast_node *key = parse_operand(parser);
    bool has_in_list = parser_accept(parser, "in");
    if (pivot->on.count && has_in_list != (pivot->in_tuples.count > 0))
        report_usage_error(parser->err, key->location, "Specify IN for all keys or for none.",
                           "IN for only some of a pivot's keys is not supported");
    if (has_in_list)
        parse_pivot_values(parser, &pivot->in_tuples);
    select_list_append(parser->arena, &pivot->on,
                       (sumac_select_item){.node = key, .source_text = key->location.text});
}

static void parse_aliased_list(sumac_parser *parser, sumac_select_list *list)
{
    do
        select_list_append(parser->arena, list, parse_aliased_expression(parser));
    while (accept_list_separator(parser));
}

static void parse_pivot_measures(sumac_parser *parser, sumac_pivot_clause *pivot)
{
    parse_aliased_list(parser, &pivot->measures);
    pivot->appends_measure_name = pivot->measures.items[0].alias.len > 0;
}

static void parse_pivot_group_by(sumac_parser *parser, sumac_pivot_clause *pivot)
{
    pivot->has_by = parser_accept(parser, "group by");
    if (pivot->has_by)
        parse_aliased_list(parser, &pivot->by);
}

void parse_standard_pivot(sumac_parser *parser, sumac_pivot_clause *pivot)
{
    parser_expect(parser, "(");
    parse_pivot_measures(parser, pivot);
    parser_expect(parser, "for");
    do
        parse_pivot_key(parser, pivot);
    while (parser_is_name(parser, parser_peek_token(parser)));
    parse_pivot_group_by(parser, pivot);
    parser_expect(parser, ")");
}

void parse_pivot_clauses(sumac_parser *parser, sumac_pivot_clause *pivot)
{
    parser_expect(parser, "on");
    do
        parse_pivot_key(parser, pivot);
    while (parser_accept(parser, ","));
    if (parser_accept(parser, "using"))
        parse_pivot_measures(parser, pivot);
    parse_pivot_group_by(parser, pivot);
    if (parser_matches(parser, "where"))
        parser_fail_unsupported(parser, "WHERE in PIVOT",
                                "Filter the source: PIVOT (FROM 'file' WHERE ...) ON ...");
}

/* Parses the argument of COLUMNS(...). */
static sumac_ast_node *parse_column_selector(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    if (parser_accept(parser, "*"))
        return parse_star(parser, start);
    if (parser_peek_token(parser).kind != TOKEN_STRING)
        parser_fail_unexpected(parser, "* or a regular expression in single quotes");
    return ast_node_new(parser->arena, AST_REGEX, start,
                        token_get_value(parser_consume_token(parser), parser->arena));
}

static sumac_ast_node *parse_unpivot_column(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    if (parser_accept(parser, "*"))
        return parse_star(parser, start);
    if (parser_accept(parser, "columns (")) {
        sumac_ast_node *selector = parse_column_selector(parser);
        parser_expect(parser, ")");
        return selector;
    }
    if (parser_peek_token(parser).kind == TOKEN_NUMBER)
        return ast_node_new(parser->arena, AST_NAME, start,
                            token_get_value(parser_consume_token(parser), parser->arena));
    sumac_ast_list names = parser_matches(parser, "(") ? parse_name_list(parser) : (sumac_ast_list){};
    sumac_ast_node *name = names.count ? nullptr : parse_name(parser);
    sumac_text alias = parse_alias(parser);
    if (name && !alias.len)
        return name;
    sumac_ast_node *group = ast_node_new(parser->arena, AST_TUPLE, parser_get_span(parser, start), alias);
    for (size_t i = 0; i < MAX(names.count, 1); i++)
        ast_add_arg(parser->arena, group, names.count ? names.items[i] : name);
    return group;
}

/* Parses the names of the value columns, with or without parentheses. */
static void parse_value_columns(sumac_parser *parser, sumac_unpivot_clause *unpivot)
{
    bool has_parentheses = parser_accept(parser, "(");
    unpivot->value_column = parse_identifier(parser);
    while (parser_accept(parser, ","))
        ast_list_append(parser->arena, &unpivot->more_value_columns, parse_name(parser));
    if (has_parentheses)
        parser_expect(parser, ")");
}

static void parse_unpivot_columns(sumac_parser *parser, sumac_ast_list *columns)
{
    do
        ast_list_append(parser->arena, columns, parse_unpivot_column(parser));
    while (accept_list_separator(parser));
}

void parse_standard_unpivot(sumac_parser *parser, sumac_unpivot_clause *unpivot)
{
    unpivot->drops_nulls = parser_accept(parser, "exclude nulls") || !parser_accept(parser, "include nulls");
    parser_expect(parser, "(");
    parse_value_columns(parser, unpivot);
    parser_expect(parser, "for");
    unpivot->name_column = parse_identifier(parser);
    parser_expect(parser, "in");
    parser_expect(parser, "(");
    parse_unpivot_columns(parser, &unpivot->unpivoted);
    parser_expect(parser, ")");
    parser_expect(parser, ")");
}

void parse_unpivot_clauses(sumac_parser *parser, sumac_unpivot_clause *unpivot)
{
    *unpivot = (sumac_unpivot_clause){
        .name_column = TEXT("name"), .value_column = TEXT("value"), .drops_nulls = true};
    parser_expect(parser, "on");
    parse_unpivot_columns(parser, &unpivot->unpivoted);
    if (!parser_accept(parser, "into"))
        return;
    parser_expect(parser, "name");
    unpivot->name_column = parse_identifier(parser);
    if (!parser_accept(parser, "values"))
        parser_expect(parser, "value");
    parse_value_columns(parser, unpivot);
}
