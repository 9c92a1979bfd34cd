/* Parses --join. */
#include "coordinator/sql/parser/parser.h"

/* Returns the end of the unquoted file name at `start`: the first space before AS, USING or ON. */
static const char *find_file_name_end(const char *start)
{
    const char *end = start;
    while (*end && !(byte_is_blank(*end) && token_is_one_of(lexer_read_token(end), "as using on") &&
                     strchr(" \t(", *token_get_end(lexer_read_token(end)))))
        end++;
    return end;
}

static sumac_query *parse_lookup_table(sumac_parser *parser, const sumac_query *block)
{
    sumac_query *table = query_new(parser->arena, QUERY_SELECT, block->settings);
    sumac_token token = parser_peek_token(parser);
    sumac_text path = text_trim(text_from_range(parser->source, find_file_name_end(parser->source)));
    if (token.kind == TOKEN_STRING || token.kind == TOKEN_QUOTED_NAME)
        path = parse_identifier(parser);
    else
        parser_seek(parser, path.data + path.len);
    *ARENA_PUSH(parser->arena, table->patterns.items, table->patterns.count) =
        arena_copy(parser->arena, path).data;
    table->source_alias =
        parser_accept(parser, "as") ? parse_identifier(parser) : derive_table_alias(table->patterns);
    query_select_all(parser->arena, table);
    for (size_t i = 0; text_equal(path, TEXT("-")) && i < block->patterns.count; i++)
        if (strcmp(block->patterns.items[i], "-") == 0)
            report_usage_error(parser->err, parser_get_location(parser), nullptr,
                               "stdin cannot be both the input and the file of --join");
    return table;
}

/* Parses the keys after USING, with or without parentheses. As in --by, a name may contain spaces. */
static sumac_ast_list parse_lookup_keys(sumac_parser *parser)
{
    if (parser_matches(parser, "("))
        return parse_name_list(parser);
    sumac_sql_location location = parser_get_location(parser);
    if (parser_peek_token(parser).kind == TOKEN_END)
        parser_fail_unexpected(parser, "a key");
    sumac_string_list names = {};
    sumac_ast_list keys = {};
    split_comma_list(location.text.data, &names, parser->arena);
    for (size_t i = 0; i < names.count; i++)
        ast_list_append(parser->arena, &keys,
                        ast_node_new(parser->arena, AST_NAME, location,
                                     arena_copy(parser->arena, text_trim(text_from_string(names.items[i])))));
    parser_seek(parser, location.text.data + strlen(location.text.data));
    return keys;
}

void parse_lookup(const char *source, sumac_query *block, sumac_arena *arena, sumac_error *err)
{
    sumac_parser parser = parser_from_string(source, arena, err);
    sumac_join_clause join = {.kind = JOIN_LOOKUP,
                              .location = {source, text_from_string(source)},
                              .table = parse_lookup_table(&parser, block)};
    if (parser_accept(&parser, "using"))
        join.using_columns = parse_lookup_keys(&parser);
    else if (parser_accept(&parser, "on"))
        join.condition = parse_expression(&parser);
    else
        report_usage_error(err, parser_get_location(&parser),
                           "Write --join 'FILE using KEY' or --join 'FILE on CONDITION'.",
                           "--join needs a key or a condition");
    parser_expect_end(&parser);
    block->source_alias = derive_table_alias(block->patterns);
    if (text_equal_nocase(block->source_alias, join.table->source_alias))
        block->source_alias = TEXT("");
    parser_add_join(&parser, block, join);
}
