#include "coordinator/sql/parser/option_list.h"

#include "coordinator/sql/parser/parser.h"

/* Limits on the prefix of each item that is searched for a known name. Real names are much shorter. */
constexpr size_t UNQUOTED_NAME_MAX_BYTES = 1024;
constexpr size_t UNQUOTED_NAME_MAX_PADDING = 8;

static const char *skip_spaces(const char *cursor)
{
    return cursor + strspn(cursor, " \t\r\n");
}

static sumac_ast_node *node_from_range(const sumac_parser *parser, sumac_ast_kind kind, const char *start,
                                       const char *end)
{
    sumac_text text = text_trim(text_from_range(start, end));
    return ast_node_new(parser->arena, kind, (sumac_sql_location){parser->source, text},
                        arena_copy(parser->arena, text));
}

static sumac_ast_node *consume_raw_text(sumac_parser *parser, sumac_ast_kind kind, const char *end)
{
    sumac_ast_node *node = node_from_range(parser, kind, skip_spaces(parser->consumed_end), end);
    parser_seek(parser, end);
    return node;
}

/* The tokens that may follow a name in an item, in addition to a comma. */
typedef struct {
    const char *keywords;
    bool allows_parenthesis;
} name_terminators;

static bool is_name_end(const char *cursor, name_terminators terminators)
{
    if (*cursor == ' ')
        return token_is_one_of(lexer_read_token(cursor), terminators.keywords);
    return *cursor == '\0' || *cursor == ',' || (*cursor == ')' && terminators.allows_parenthesis);
}

static bool has_name(const sumac_option_list_context *context, const sumac_relation *names, sumac_text text)
{
    return names && text.len <= names->max_name_len && relation_find_entry(names, text, context->arena);
}

/*
 * Consumes the longest known name at the start of the item and returns its node. Returns NULL if no name
 * matches.
 */
static sumac_ast_node *accept_known_name(const sumac_option_list_context *context, sumac_parser *parser,
                                         name_terminators terminators)
{
    size_t max_name_len = MAX(context->columns ? context->columns->max_name_len : 0,
                              context->outputs ? context->outputs->max_name_len : 0);
    const char *start = skip_spaces(parser->consumed_end);
    for (size_t len = strnlen(start, MIN(max_name_len + UNQUOTED_NAME_MAX_PADDING, UNQUOTED_NAME_MAX_BYTES));
         len > 0; len--) {
        sumac_text text = text_trim((sumac_text){start, len});
        if (is_name_end(start + len, terminators) &&
            (has_name(context, context->columns, text) || has_name(context, context->outputs, text)))
            return consume_raw_text(parser, AST_NAME, start + len);
    }
    return nullptr;
}

static const char *find_name_end(const char *start, name_terminators terminators)
{
    while (!is_name_end(start, terminators))
        start++;
    return start;
}

/*
 * Returns true if the item, such as `Ordr Date`, is more likely a misspelled name than an invalid expression.
 */
static bool is_probable_name(const sumac_parser *parser, name_terminators terminators)
{
    const char *start = skip_spaces(parser->consumed_end);
    sumac_text text = text_trim(text_from_range(start, find_name_end(start, terminators)));
    if (!text.len || strcspn(start, "('\"<>=|") < text.len)
        return false;
    sumac_error speculative_error = {};
    sumac_parser speculative_parser =
        parser_from_string(arena_copy(parser->arena, text).data, parser->arena, &speculative_error);
    parse_expression(&speculative_parser);
    parser_expect_end(&speculative_parser);
    return speculative_error.code == SUMAC_EUSAGE && !token_equals(parser->token, "case");
}

static sumac_ast_node *parse_name_or_expression(const sumac_option_list_context *context,
                                                sumac_parser *parser, name_terminators terminators)
{
    sumac_ast_node *name = accept_known_name(context, parser, terminators);
    if (name)
        return name;
    if (context->columns && is_probable_name(parser, terminators))
        return consume_raw_text(parser, AST_NAME,
                                find_name_end(skip_spaces(parser->consumed_end), terminators));
    return parse_expression(parser);
}

/* Consumes a comma and returns true if there is one. Otherwise reports an error unless the list ends here. */
static bool accept_item_separator(sumac_parser *parser)
{
    if (parser_accept(parser, ","))
        return true;
    if (parser_peek_token(parser).kind != TOKEN_END)
        parser_fail_unexpected(parser, "a comma");
    return false;
}

/* Reports an error if one word follows an expression, as in `count(*) n`. */
static void reject_implicit_alias(sumac_parser *parser, const sumac_select_item *item)
{
    sumac_token word = parser_peek_token(parser), next = parser_peek_second_token(parser);
    bool is_alias = item->node->kind != AST_NAME && !item->alias.len &&
                    (word.kind == TOKEN_WORD || word.kind == TOKEN_QUOTED_NAME) &&
                    (next.kind == TOKEN_END || token_equals(next, ","));
    if (is_alias && report_usage_error(parser->err, parser_get_location(parser), nullptr,
                                       "expected a comma or AS before %.*s", TEXT_ARG(word.text)))
        sumac_set_hint(parser->err, "A name needs `as`: %.*s as %.*s.", TEXT_ARG(item->source_text),
                       TEXT_ARG(word.text));
}

void option_list_parse_items(const sumac_option_list_context *context, sumac_string_list lists,
                             sumac_select_list *out)
{
    for (size_t i = 0; i < lists.count; i++) {
        sumac_parser parser = parser_from_string(lists.items[i], context->arena, context->err);
        do {
            const char *start = skip_spaces(parser.consumed_end);
            sumac_select_item item = {
                .node = parse_name_or_expression(context, &parser, (name_terminators){.keywords = "as"})};
            item.source_text = text_from_range(start, MAX(start, parser.consumed_end));
            item.alias = parse_alias(&parser);
            reject_implicit_alias(&parser, &item);
            /*
             * A number without an alias is treated as a column name: it is more often a mistyped year than a
             * constant key.
             */
            if (item.node->kind == AST_NUMBER && !item.alias.len)
                item.node = ast_node_new(context->arena, AST_NAME, item.node->location, item.node->text);
            select_list_append(context->arena, out, item);
        } while (accept_item_separator(&parser));
    }
}

/* Parses a quoted string, or else the raw text up to the next character in `delimiters`. */
static sumac_ast_node *parse_raw_or_quoted_text(sumac_parser *parser, sumac_ast_kind kind,
                                                const char *delimiters)
{
    const char *start = skip_spaces(parser->consumed_end);
    sumac_token token = parser->token;
    bool is_quoted = (token.kind == TOKEN_QUOTED_NAME || token.kind == TOKEN_STRING) &&
                     token.text.data == start && strchr(delimiters, *skip_spaces(token_get_end(token)));
    if (!is_quoted)
        return consume_raw_text(parser, kind, start + strcspn(start, delimiters));
    sumac_sql_location location = parser_get_location(parser);
    parser_seek(parser, token_get_end(token));
    return ast_node_new(parser->arena, kind, location, token_get_value(token, parser->arena));
}

static bool is_unquoted(const sumac_ast_node *node)
{
    return node->text.len == node->location.text.len;
}

void option_list_parse_columns(const sumac_option_list_context *context, sumac_string_list lists,
                               sumac_ast_list *columns)
{
    for (size_t i = 0; i < lists.count; i++) {
        sumac_parser parser = parser_from_string(lists.items[i], context->arena, context->err);
        do {
            sumac_ast_node *column = accept_known_name(context, &parser, (name_terminators){.keywords = ""});
            if (!column) {
                column = parse_raw_or_quoted_text(&parser, AST_NAME, ",");
                if (is_unquoted(column) && strchr(column->text.data, '*'))
                    column->kind = AST_PATTERN;
            }
            if (!column->text.len)
                report_usage_error(context->err, column->location, nullptr, "expected a column's name");
            ast_list_append(context->arena, columns, column);
        } while (accept_item_separator(&parser));
    }
}

static sumac_ast_node *parse_sort_expression(const sumac_option_list_context *context, sumac_parser *parser,
                                             bool allows_unknown_names)
{
    const name_terminators terminators = {.keywords = "asc desc nulls"};
    sumac_ast_node *value = accept_known_name(context, parser, terminators);
    if (value)
        return value;
    const char *start = skip_spaces(parser->consumed_end);
    const char *end = find_name_end(start, terminators);
    sumac_token first = parser_peek_token(parser);
    bool is_call =
        first.kind == TOKEN_WORD && *token_get_end(first) == '(' && token_get_end(first)[-1] != '_';
    bool is_quoted = first.kind == TOKEN_QUOTED_NAME || first.kind == TOKEN_STRING;
    if (allows_unknown_names && end > start && !is_call && !is_quoted)
        return consume_raw_text(parser, AST_NAME, end);
    value = parse_name_or_expression(context, parser, terminators);
    uint64_t number = 0;
    return ast_is_integer(value, &number)
               ? ast_new_position(context->arena, value->location, (size_t)number - 1)
               : value;
}

void option_list_parse_order(const sumac_option_list_context *context, sumac_string_list lists,
                             bool allows_unknown_names, sumac_ast_list *terms)
{
    for (size_t i = 0; i < lists.count; i++) {
        sumac_parser parser = parser_from_string(lists.items[i], context->arena, context->err);
        do
            ast_list_append(
                context->arena, terms,
                parse_sort_direction(&parser, parse_sort_expression(context, &parser, allows_unknown_names)));
        while (accept_item_separator(&parser));
    }
}

static sumac_ast_node *parse_grouping_set(const sumac_option_list_context *context, sumac_parser *parser)
{
    const name_terminators terminators = {.keywords = "", .allows_parenthesis = true};
    sumac_ast_node *set = ast_node_new(context->arena, AST_TUPLE, parser_get_location(parser), TEXT(""));
    if (parser_accept(parser, "( )"))
        return set;
    bool is_list = parser_accept(parser, "(");
    do
        ast_add_arg(context->arena, set, parse_name_or_expression(context, parser, terminators));
    while (is_list && parser_accept(parser, ","));
    if (is_list)
        parser_expect(parser, ")");
    return set;
}

void option_list_parse_sets(const sumac_option_list_context *context, sumac_string_list lists,
                            sumac_ast_node *sets)
{
    for (size_t i = 0; i < lists.count; i++) {
        sumac_parser parser = parser_from_string(lists.items[i], context->arena, context->err);
        do
            ast_add_arg(context->arena, sets, parse_grouping_set(context, &parser));
        while (accept_item_separator(&parser));
    }
}

static sumac_ast_node *parse_in_value(sumac_parser *parser, const char *delimiters)
{
    sumac_sql_location location = parser_get_location(parser);
    if (parser_accept(parser, "( null )"))
        return ast_node_new(parser->arena, AST_NULL, parser_get_span(parser, location), TEXT(""));
    sumac_ast_node *value = parse_raw_or_quoted_text(parser, AST_STRING, delimiters);
    if (!value->location.text.len)
        report_usage_error(parser->err, value->location, "The column of NULLs is (null).",
                           "expected a value");
    return value;
}

void option_list_parse_values(const sumac_option_list_context *context, sumac_string_list lists,
                              size_t tuple_width, sumac_ast_list *tuples)
{
    for (size_t i = 0; i < lists.count; i++) {
        sumac_parser parser = parser_from_string(lists.items[i], context->arena, context->err);
        do {
            sumac_ast_node *tuple =
                ast_node_new(context->arena, AST_TUPLE, parser_get_location(&parser), TEXT(""));
            bool is_list = tuple_width > 1 && parser_accept(&parser, "(");
            do
                ast_add_arg(context->arena, tuple, parse_in_value(&parser, is_list ? ",)" : ","));
            while (is_list && parser_accept(&parser, ","));
            if (is_list)
                parser_expect(&parser, ")");
            tuple->location = parser_get_span(&parser, tuple->location);
            ast_list_append(context->arena, tuples, tuple);
        } while (accept_item_separator(&parser));
    }
}

void split_comma_list(const char *list, sumac_string_list *out, sumac_arena *arena)
{
    sumac_error unused_error = {};
    sumac_parser parser = parser_from_string(list, arena, &unused_error);
    do {
        const char *item = parse_raw_or_quoted_text(&parser, AST_STRING, ",")->text.data;
        *ARENA_PUSH(arena, out->items, out->count) = item;
    } while (parser_accept(&parser, ","));
}
