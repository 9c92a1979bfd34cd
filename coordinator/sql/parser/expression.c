/* Parses operators by precedence climbing. */
#include "coordinator/sql/parser/parser.h"

typedef enum : uint8_t {
    PREC_OR,
    PREC_AND,
    PREC_NOT,
    PREC_IS,
    PREC_COMPARE,
    PREC_MATCH,
    PREC_CONCAT,
    PREC_ADD,
    PREC_MULTIPLY,
    PREC_POWER,
    PREC_SIGN,
    PREC_CAST,
} precedence_level;

typedef struct infix_operator infix_operator;

struct infix_operator {
    const char *phrase, *function;
    /* Parses the text after the operator. `start` is the location where `left` begins. */
    sumac_ast_node *(*parse)(sumac_parser *parser, const infix_operator *op, sumac_sql_location start,
                             sumac_ast_node *left);
    precedence_level precedence;
    bool is_negated;
};

static sumac_ast_node *parse_subexpression(sumac_parser *parser, precedence_level min_precedence);

static sumac_ast_node *finish_node(sumac_parser *parser, sumac_sql_location start, sumac_ast_node *node)
{
    node->location = parser_get_span(parser, start);
    ast_check_size(node, parser->err);
    return node;
}

sumac_ast_node *parser_make_call(sumac_parser *parser, sumac_sql_location start, const char *name,
                                 sumac_ast_node *left, sumac_ast_node *right)
{
    sumac_ast_node *call = ast_wrap_node(parser->arena, AST_CALL, text_from_string(name), left);
    if (right)
        ast_add_arg(parser->arena, call, right);
    return finish_node(parser, start, call);
}

static sumac_ast_node *parse_binary_operator(sumac_parser *parser, const infix_operator *op,
                                             sumac_sql_location start, sumac_ast_node *left)
{
    return parser_make_call(parser, start, op->function, left,
                            parse_subexpression(parser, op->precedence + 1));
}

static sumac_ast_node *parse_operator_chain(sumac_parser *parser, const infix_operator *op,
                                            sumac_sql_location start, sumac_ast_node *left)
{
    sumac_ast_node *call = parse_binary_operator(parser, op, start, left);
    while (parser_accept(parser, op->phrase))
        ast_add_arg(parser->arena, call, parse_subexpression(parser, op->precedence + 1));
    return finish_node(parser, start, call);
}

static sumac_ast_node *parse_postfix_operator(sumac_parser *parser, const infix_operator *op,
                                              sumac_sql_location start, sumac_ast_node *left)
{
    return parser_make_call(parser, start, op->function, left, nullptr);
}

static sumac_ast_node *parse_like(sumac_parser *parser, const infix_operator *op, sumac_sql_location start,
                                  sumac_ast_node *left)
{
    sumac_ast_node *call = parse_binary_operator(parser, op, start, left);
    if (parser_accept(parser, "escape"))
        ast_add_arg(parser->arena, call, parse_operand(parser));
    return finish_node(parser, start, call);
}

static sumac_ast_node *parse_between(sumac_parser *parser, const infix_operator *op, sumac_sql_location start,
                                     sumac_ast_node *left)
{
    sumac_ast_node *call = parse_binary_operator(parser, op, start, left);
    parser_expect(parser, "and");
    return finish_node(parser, start, ast_add_arg(parser->arena, call, parse_operand(parser)));
}

/*
 * Counts the items of a list that consist of a literal, starting with the comma at `cursor`. Sets `*end` to
 * the end of the last one.
 */
static size_t count_literal_items(const char *cursor, const char **end)
{
    size_t count = 0;
    for (sumac_token token = lexer_read_token(cursor); token_equals(token, ","); count++) {
        sumac_token prefix = lexer_read_token(token_get_end(token));
        bool is_signed = token_is_one_of(prefix, "- +"), is_typed = token_is_one_of(prefix, "date timestamp");
        sumac_token literal = is_signed || is_typed ? lexer_read_token(token_get_end(prefix)) : prefix;
        bool is_literal = (literal.kind == TOKEN_NUMBER && !is_typed) ||
                          (literal.kind == TOKEN_STRING && !is_signed) || token_equals(prefix, "null");
        token = lexer_read_token(token_get_end(literal));
        if (!is_literal || !token_is_one_of(token, ", ) ]"))
            break;
        *end = token_get_end(literal);
    }
    return count;
}

/* Parses the items of an IN list into the arguments of `call`. */
static void parse_list_items(sumac_parser *parser, sumac_ast_node *call, const char *closing_bracket)
{
    const char *literals_end = parser->consumed_end;
    do {
        ast_add_arg(parser->arena, call, parse_expression(parser));
        if (parser->consumed_end <= literals_end || has_sql_error(parser->err) ||
            count_literal_items(parser->consumed_end, &literals_end) < LITERALS_MIN_COUNT)
            continue;
        parser_consume_token(parser);
        sumac_sql_location start = parser_get_location(parser);
        parser_seek(parser, literals_end);
        sumac_sql_location location = parser_get_span(parser, start);
        ast_add_arg(parser->arena, call, ast_node_new(parser->arena, AST_LITERALS, location, location.text));
    } while (parser_accept(parser, ",") && !parser_matches(parser, closing_bracket));
}

static sumac_ast_node *parse_in_list(sumac_parser *parser, const infix_operator *op, sumac_sql_location start,
                                     sumac_ast_node *left)
{
    if (parser_matches_subquery(parser))
        return finish_node(
            parser, start,
            ast_add_arg(parser->arena, parse_subquery_expression(parser, SUBQUERY_IN, start), left));
    sumac_ast_node *call = parser_make_call(parser, start, op->function, left, nullptr);
    bool has_brackets = parser_accept(parser, "[");
    if (!has_brackets)
        parser_expect(parser, "(");
    const char *closing_bracket = has_brackets ? "]" : ")";
    parser_enter_nesting(parser);
    parse_list_items(parser, call, closing_bracket);
    parser_leave_nesting(parser);
    parser_expect(parser, closing_bracket);
    return finish_node(parser, start, call);
}

static sumac_ast_node *parse_cast(sumac_parser *parser, const infix_operator *op, sumac_sql_location start,
                                  sumac_ast_node *left)
{
    return parse_cast_type(parser, start, op->function, left);
}

/* The path after -> or ->> is a single term, so that x->'a'->>'b' and x->>'n' + 1 read from left to right. */
static sumac_ast_node *parse_json_path(sumac_parser *parser, const infix_operator *op,
                                       sumac_sql_location start, sumac_ast_node *left)
{
    sumac_sql_location path_start = parser_get_location(parser);
    bool is_negative = parser_accept(parser, "-");
    sumac_ast_node *path = parse_primary(parser);
    return parser_make_call(parser, start, op->function, left,
                            is_negative ? parser_make_call(parser, path_start, "negate", path, nullptr)
                                        : path);
}

static sumac_ast_node *make_nested_field(sumac_parser *parser, sumac_sql_location start,
                                         sumac_ast_node *object, sumac_text key)
{
    sumac_text path = key.len && key.data[0] != '$' && key.data[0] != '/'
                          ? key
                          : arena_printf(parser->arena, "$.\"%s\"", key.data);
    return parser_make_call(parser, start, "nested field", object,
                            ast_node_new(parser->arena, AST_STRING, start, path));
}

/* Parses a subscript that is not part of a column name, as in tags[-1]. */
static sumac_ast_node *parse_subscript(sumac_parser *parser, const infix_operator *op,
                                       sumac_sql_location start, sumac_ast_node *left)
{
    parser_enter_nesting(parser);
    sumac_ast_node *subscript = parse_expression(parser);
    parser_leave_nesting(parser);
    parser_expect(parser, "]");
    return subscript->kind == AST_STRING ? make_nested_field(parser, start, left, subscript->text)
                                         : parser_make_call(parser, start, op->function, left, subscript);
}

static sumac_ast_node *parse_member(sumac_parser *parser, const infix_operator *op, sumac_sql_location start,
                                    sumac_ast_node *left)
{
    (void)op;
    return make_nested_field(parser, start, left, parse_identifier(parser));
}

static const infix_operator operators[] = {
    {"or", "or", parse_operator_chain, PREC_OR, false},
    {"and", "and", parse_operator_chain, PREC_AND, false},
    {"is null", "is null", parse_postfix_operator, PREC_IS, false},
    {"isnull", "is null", parse_postfix_operator, PREC_IS, false},
    {"is not null", "is null", parse_postfix_operator, PREC_IS, true},
    {"not null", "is null", parse_postfix_operator, PREC_IS, true},
    {"notnull", "is null", parse_postfix_operator, PREC_IS, true},
    {"is true", "is true", parse_postfix_operator, PREC_IS, false},
    {"is not true", "is true", parse_postfix_operator, PREC_IS, true},
    {"is false", "is false", parse_postfix_operator, PREC_IS, false},
    {"is not false", "is false", parse_postfix_operator, PREC_IS, true},
    {"is distinct from", "is distinct from", parse_binary_operator, PREC_IS, false},
    {"is not distinct from", "is distinct from", parse_binary_operator, PREC_IS, true},
    {"=", "=", parse_binary_operator, PREC_COMPARE, false},
    {"==", "=", parse_binary_operator, PREC_COMPARE, false},
    {"<>", "<>", parse_binary_operator, PREC_COMPARE, false},
    {"!=", "<>", parse_binary_operator, PREC_COMPARE, false},
    {"<", "<", parse_binary_operator, PREC_COMPARE, false},
    {"<=", "<=", parse_binary_operator, PREC_COMPARE, false},
    {">", ">", parse_binary_operator, PREC_COMPARE, false},
    {">=", ">=", parse_binary_operator, PREC_COMPARE, false},
    {"in", "in", parse_in_list, PREC_MATCH, false},
    {"not in", "in", parse_in_list, PREC_MATCH, true},
    {"between", "between", parse_between, PREC_MATCH, false},
    {"not between", "between", parse_between, PREC_MATCH, true},
    {"like", "like", parse_like, PREC_MATCH, false},
    {"not like", "like", parse_like, PREC_MATCH, true},
    {"ilike", "ilike", parse_like, PREC_MATCH, false},
    {"not ilike", "ilike", parse_like, PREC_MATCH, true},
    {"similar to", "~", parse_binary_operator, PREC_MATCH, false},
    {"not similar to", "~", parse_binary_operator, PREC_MATCH, true},
    {"~", "~", parse_binary_operator, PREC_CONCAT, false},
    {"<<=", "<<=", parse_binary_operator, PREC_CONCAT, false},
    {">>=", ">>=", parse_binary_operator, PREC_CONCAT, false},
    {"||", "||", parse_binary_operator, PREC_CONCAT, false},
    {"+", "+", parse_binary_operator, PREC_ADD, false},
    {"-", "-", parse_binary_operator, PREC_ADD, false},
    {"*", "*", parse_binary_operator, PREC_MULTIPLY, false},
    {"/", "/", parse_binary_operator, PREC_MULTIPLY, false},
    {"//", "//", parse_binary_operator, PREC_MULTIPLY, false},
    {"%", "%", parse_binary_operator, PREC_MULTIPLY, false},
    {"^", "pow", parse_binary_operator, PREC_POWER, false},
    {"**", "pow", parse_binary_operator, PREC_POWER, false},
    {"->", "json_extract", parse_json_path, PREC_CAST, false},
    {"->>", "json_extract_string", parse_json_path, PREC_CAST, false},
    {"[", "list_extract", parse_subscript, PREC_CAST, false},
    {".", "nested field", parse_member, PREC_CAST, false},
    {"::", "cast", parse_cast, PREC_CAST, false},
};

static const infix_operator *accept_operator(sumac_parser *parser, precedence_level min_precedence)
{
    if (parser_matches(parser, "at time zone"))
        parser_fail_unsupported(parser, "AT TIME ZONE", "--tz sets the zone of the whole job.");
    for (size_t i = 0; i < countof(operators); i++)
        if (operators[i].precedence >= min_precedence && parser_accept(parser, operators[i].phrase))
            return &operators[i];
    return nullptr;
}

static void count_term(sumac_parser *parser)
{
    size_t max_count = parser->settings ? parser->settings->max_term_count : 0;
    if (!max_count || ++parser->term_count <= max_count || has_sql_error(parser->err))
        return;
    report_limit_error(parser->err, parser_get_location(parser),
                       "the query is over the limit of %zu terms that the memory budget allows", max_count);
    sumac_set_hint(parser->err, "Raise --memory, list the values after IN, or join a file that holds them.");
}

static sumac_ast_node *parse_unary_expression(sumac_parser *parser)
{
    count_term(parser);
    sumac_sql_location start = parser_get_location(parser);
    if (!token_is_one_of(parser_peek_token(parser), "not - +"))
        return parse_primary(parser);
    sumac_token prefix = parser_consume_token(parser);
    parser_enter_nesting(parser);
    sumac_ast_node *value = parse_subexpression(parser, token_equals(prefix, "not") ? PREC_NOT : PREC_SIGN);
    parser_leave_nesting(parser);
    if (token_equals(prefix, "+"))
        return value;
    return parser_make_call(parser, start, token_equals(prefix, "-") ? "negate" : "not", value, nullptr);
}

static sumac_ast_node *parse_subexpression(sumac_parser *parser, precedence_level min_precedence)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_ast_node *left = parse_unary_expression(parser);
    for (const infix_operator *op; (op = accept_operator(parser, min_precedence));) {
        left = op->parse(parser, op, start, left);
        if (op->is_negated)
            left = parser_make_call(parser, start, "not", left, nullptr);
    }
    return left;
}

sumac_ast_node *parse_expression(sumac_parser *parser)
{
    return parse_subexpression(parser, PREC_OR);
}

sumac_ast_node *parse_operand(sumac_parser *parser)
{
    return parse_subexpression(parser, PREC_CONCAT);
}

sumac_select_item parse_aliased_expression(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_select_item item = {.node = parse_expression(parser)};
    item.source_text = parser_get_span(parser, start).text;
    item.alias = parse_alias(parser);
    return item;
}

sumac_ast_node *parse_sort_direction(sumac_parser *parser, sumac_ast_node *value)
{
    sumac_ast_node *term = ast_wrap_node(parser->arena, AST_ORDER, TEXT(""), value);
    term->direction.is_descending = !parser_accept(parser, "asc") && parser_accept(parser, "desc");
    if (parser_accept(parser, "nulls")) {
        term->direction.nulls_first = parser_accept(parser, "first");
        if (!term->direction.nulls_first && !parser_accept(parser, "last"))
            parser_fail_unexpected(parser, "FIRST or LAST");
    }
    return term;
}
