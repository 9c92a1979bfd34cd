/* Parses primary expressions: literals, names, CASE, casts and parenthesised expressions. */
#include "coordinator/sql/parser/parser.h"

static const char interval_units[] =
    "microsecond microseconds millisecond milliseconds second seconds minute minutes hour hours day days "
    "week "
    "weeks month months quarter quarters year years decade decades century centuries";

static sumac_ast_node *consume_literal(sumac_parser *parser, sumac_ast_kind kind)
{
    sumac_sql_location location = parser_get_location(parser);
    sumac_text value = token_get_value(parser_consume_token(parser), parser->arena);
    bool has_value = kind == AST_NUMBER || kind == AST_STRING;
    return ast_node_new(parser->arena, kind, location, has_value ? value : TEXT(""));
}

static void append_subscript(sumac_parser *parser, sumac_buffer *name)
{
    sumac_token token = parser_peek_token(parser);
    sumac_ast_node *subscript = consume_literal(parser, token.kind == TOKEN_NUMBER ? AST_NUMBER : AST_STRING);
    uint64_t index = 0;
    if (token.kind == TOKEN_STRING)
        buffer_printf(name, ".%s", subscript->text.data);
    else if (ast_is_integer(subscript, &index) && index > 0)
        buffer_printf(name, "[%s]", subscript->text.data + strspn(subscript->text.data, "0"));
    else
        report_usage_error(parser->err, subscript->location, "An array's first item is [1].",
                           "an array index must be an integer from 1");
    parser_expect(parser, "]");
}

static bool is_literal_subscript(const sumac_parser *parser)
{
    sumac_token literal = parser_peek_second_token(parser);
    return parser_matches(parser, "[") && (literal.kind == TOKEN_NUMBER || literal.kind == TOKEN_STRING) &&
           token_equals(lexer_read_token(token_get_end(literal)), "]");
}

sumac_ast_node *parse_name(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_buffer name = {};
    buffer_append_text(&name, parse_identifier(parser));
    for (;;) {
        if (parser_accept(parser, ".")) {
            buffer_append_byte(&name, '.');
            buffer_append_text(&name, parse_identifier(parser));
        } else if (is_literal_subscript(parser) && parser_accept(parser, "[")) {
            append_subscript(parser, &name);
        } else {
            break;
        }
    }
    sumac_text text = arena_copy(parser->arena, buffer_get_text(&name));
    buffer_free(&name);
    return ast_node_new(parser->arena, AST_NAME, parser_get_span(parser, start), text);
}

/* Parses a type name and returns it in lower case without spaces, such as "decimal(10,2)". */
static sumac_text parse_type(sumac_parser *parser)
{
    if (parser_accept(parser, "double precision"))
        return TEXT("double");
    if (parser_accept(parser, "timestamp with time zone") ||
        parser_accept(parser, "timestamp without time zone"))
        return TEXT("timestamp");
    if (parser_peek_token(parser).kind != TOKEN_WORD)
        parser_fail_unexpected(parser, "a type");
    sumac_buffer type = {};
    buffer_append_text(&type, parser_consume_token(parser).text);
    if (parser_matches(parser, "(")) {
        do
            buffer_append_text(&type, parser_consume_token(parser).text);
        while (parser_peek_token(parser).kind == TOKEN_NUMBER || parser_matches(parser, ","));
        parser_expect(parser, ")");
        buffer_append_byte(&type, ')');
    }
    sumac_text text = copy_lowercase(buffer_get_text(&type), parser->arena);
    buffer_free(&type);
    return text;
}

static sumac_ast_node *make_cast(sumac_parser *parser, sumac_sql_location start, const char *name,
                                 sumac_ast_node *value, sumac_text type)
{
    if (value->kind == AST_STRING && text_equal(type, TEXT("interval")))
        return ast_node_new(parser->arena, AST_INTERVAL, parser_get_span(parser, start), value->text);
    return parser_make_call(parser, start, name, value, ast_node_new(parser->arena, AST_STRING, start, type));
}

sumac_ast_node *parse_cast_type(sumac_parser *parser, sumac_sql_location start, const char *name,
                                sumac_ast_node *value)
{
    return make_cast(parser, start, name, value, parse_type(parser));
}

static sumac_ast_node *parse_typed_literal(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_text type = parse_type(parser);
    return make_cast(parser, start, "cast", consume_literal(parser, AST_STRING), type);
}

static bool is_interval_start(const sumac_parser *parser)
{
    sumac_token amount = parser_peek_second_token(parser);
    return parser_matches(parser, "interval") &&
           (amount.kind == TOKEN_STRING || amount.kind == TOKEN_NUMBER || token_equals(amount, "("));
}

static sumac_ast_node *parse_parenthesised_expression(sumac_parser *parser)
{
    parser_consume_token(parser);
    sumac_ast_node *inner = parse_expression(parser);
    if (parser_matches(parser, ","))
        parser_fail_unsupported(parser, "a row of several values",
                                "Join them into one: concat_ws('|', a, b).");
    parser_expect(parser, ")");
    return inner;
}

/* Parses INTERVAL '1 day', INTERVAL 1 DAY, or INTERVAL (expression) DAY. */
static sumac_ast_node *parse_interval(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    parser_consume_token(parser);
    bool is_string_literal = parser_peek_token(parser).kind == TOKEN_STRING;
    sumac_ast_node *factor = parser_matches(parser, "(") ? parse_parenthesised_expression(parser) : nullptr;
    sumac_text literal = factor ? TEXT("1") : token_get_value(parser_consume_token(parser), parser->arena);
    if (token_is_one_of(parser_peek_token(parser), interval_units))
        literal = arena_printf(parser->arena, "%s %s", literal.data,
                               token_get_value(parser_consume_token(parser), parser->arena).data);
    else if (!is_string_literal)
        parser_fail_unexpected(parser, "a unit such as HOUR or DAY");
    sumac_ast_node *interval =
        ast_node_new(parser->arena, AST_INTERVAL, parser_get_span(parser, start), literal);
    return factor ? parser_make_call(parser, start, "*", interval, factor) : interval;
}

static sumac_ast_node *parse_case(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_ast_node *call = ast_node_new(parser->arena, AST_CALL, start, TEXT("case"));
    parser_consume_token(parser);
    sumac_ast_node *operand = parser_matches(parser, "when") ? nullptr : parse_expression(parser);
    parser_expect(parser, "when");
    do {
        sumac_sql_location when_location = parser_get_location(parser);
        sumac_ast_node *condition = parse_expression(parser);
        ast_add_arg(parser->arena, call,
                    operand ? parser_make_call(parser, when_location, "=", operand, condition) : condition);
        parser_expect(parser, "then");
        ast_add_arg(parser->arena, call, parse_expression(parser));
    } while (parser_accept(parser, "when"));
    if (parser_accept(parser, "else"))
        ast_add_arg(parser->arena, call, parse_expression(parser));
    parser_expect(parser, "end");
    call->location = parser_get_span(parser, start);
    return call;
}

static sumac_ast_node *parse_nested_expression(sumac_parser *parser, sumac_ast_node *(*parse)(sumac_parser *))
{
    parser_enter_nesting(parser);
    sumac_ast_node *node = parse(parser);
    parser_leave_nesting(parser);
    ast_check_size(node, parser->err);
    return node;
}

sumac_ast_node *parse_primary(sumac_parser *parser)
{
    sumac_token token = parser_peek_token(parser);
    if (token.kind == TOKEN_NUMBER || token.kind == TOKEN_STRING)
        return consume_literal(parser, token.kind == TOKEN_NUMBER ? AST_NUMBER : AST_STRING);
    if (token_equals(token, "null"))
        return consume_literal(parser, AST_NULL);
    if (token_is_one_of(token, "true false"))
        return consume_literal(parser, token_equals(token, "true") ? AST_TRUE : AST_FALSE);
    sumac_sql_location start = parser_get_location(parser);
    if (parser_matches(parser, "exists (") && parser_accept(parser, "exists"))
        return parse_subquery_expression(parser, SUBQUERY_EXISTS, start);
    if (parser_matches_subquery(parser))
        return parse_subquery_expression(parser, SUBQUERY_SCALAR, start);
    if (token_equals(token, "("))
        return parse_nested_expression(parser, parse_parenthesised_expression);
    if (token_equals(token, "case"))
        return parse_nested_expression(parser, parse_case);
    if (is_interval_start(parser))
        return parse_nested_expression(parser, parse_interval);
    if (token_is_one_of(token, "date timestamp timestamptz") &&
        parser_peek_second_token(parser).kind == TOKEN_STRING)
        return parse_typed_literal(parser);
    if (token_equals(token, "select"))
        report_usage_error(parser->err, start, nullptr, "a subquery needs its own parentheses");
    if (!parser_is_name(parser, token))
        parser_fail_unexpected(parser, "an expression");
    if (token.kind == TOKEN_WORD && token_equals(parser_peek_second_token(parser), "("))
        return parse_nested_expression(parser, parse_call);
    return parse_name(parser);
}
