/* Parses the FROM clause: tables, their aliases, and joins. */
#include "coordinator/sql/parser/parser.h"

static const struct {
    const char *phrase;
    sumac_join_kind kind;
} join_phrases[] = {
    {"join", JOIN_INNER},           {"inner join", JOIN_INNER},     {"left join", JOIN_LEFT},
    {"left outer join", JOIN_LEFT}, {"right join", JOIN_RIGHT},     {"right outer join", JOIN_RIGHT},
    {"full join", JOIN_FULL},       {"full outer join", JOIN_FULL},
};

sumac_text derive_table_alias(sumac_string_list patterns)
{
    if (patterns.count != 1)
        return TEXT("");
    const char *slash = strrchr(patterns.items[0], '/');
    const char *name = slash ? slash + 1 : patterns.items[0];
    return (sumac_text){name, strcspn(name, ".")};
}

static void add_pattern(sumac_parser *parser, sumac_query *query, sumac_sql_location location,
                        const char *pattern)
{
    bool is_stdin = strcmp(pattern, "-") == 0;
    if (is_stdin && parser->has_stdin_table)
        report_usage_error(parser->err, location, "Name it once: WITH t AS (FROM '-') ...",
                           "stdin cannot be read twice");
    parser->has_stdin_table |= is_stdin;
    *ARENA_PUSH(parser->arena, query->patterns.items, query->patterns.count) = pattern;
}

static void parse_patterns(sumac_parser *parser, sumac_query *query)
{
    bool is_list = parser_accept(parser, "[");
    do {
        sumac_sql_location location = parser_get_location(parser);
        sumac_token_kind kind = parser_peek_token(parser).kind;
        if (kind != TOKEN_STRING && kind != TOKEN_QUOTED_NAME)
            parser_fail_unexpected(parser, "a file's name in single quotes");
        add_pattern(parser, query, location, parse_identifier(parser).data);
    } while (is_list && parser_accept(parser, ",") && !parser_matches(parser, "]"));
    if (is_list)
        parser_expect(parser, "]");
}

/* Parses a DuckDB table function such as read_csv. Only the file name argument is supported. */
static void parse_table_function(sumac_parser *parser, sumac_query *query)
{
    if (!token_is_one_of(
            parser_peek_token(parser),
            "read_csv read_csv_auto read_json read_json_auto read_ndjson read_parquet read_xlsx"))
        parser_fail_unsupported(parser, token_get_value(parser_peek_token(parser), parser->arena).data,
                                "A source is 'a file or glob', a list of them, or a query in parentheses.");
    parser_consume_token(parser);
    parser_expect(parser, "(");
    parse_patterns(parser, query);
    if (parser_accept(parser, ","))
        parser_fail_unsupported(parser, "an option of a table function",
                                "Use sumac's own options, such as --delimiter and --no-header.");
    parser_expect(parser, ")");
}

static void parse_named_table(sumac_parser *parser, sumac_query *query)
{
    bool is_quoted = parser_peek_token(parser).kind == TOKEN_QUOTED_NAME;
    sumac_ast_node *name = parse_name(parser);
    for (sumac_cte *cte = parser->ctes; cte; cte = cte->previous) {
        if (text_equal_nocase(cte->name, name->text)) {
            cte->query->is_stage |= cte->query->is_shared = cte->is_referenced;
            cte->is_referenced = true;
            query_set_source(query, cte->query);
            query->source_alias = name->text;
            return;
        }
    }
    if (!is_quoted && (!strchr(name->text.data, '.') || token_is_one_of(parser_peek_token(parser), "/ - *")))
        report_usage_error(parser->err, name->location,
                           "A file's name goes in single quotes: FROM 'sales.csv'. Stdin is '-'.",
                           "there is no table \"%.*s\"", TEXT_ARG(name->text));
    add_pattern(parser, query, name->location, name->text.data);
}

sumac_ast_list parse_name_list(sumac_parser *parser)
{
    sumac_ast_list names = {};
    parser_expect(parser, "(");
    do
        ast_list_append(parser->arena, &names, parse_name(parser));
    while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return names;
}

/* Moves the source of `query`, and its joins, to `block`. */
static void move_source(sumac_query *query, sumac_query *block)
{
    block->patterns = query->patterns;
    block->source_alias = query->source_alias;
    block->joins = query->joins;
    if (query->source)
        query_set_source(block, query->source);
    query->patterns = (sumac_string_list){};
    query->joins = (sumac_join_list){};
}

/* Inserts a SELECT * block between `query` and its source, and returns that block. */
static sumac_query *wrap_source(sumac_parser *parser, sumac_query *query)
{
    sumac_query *block = parser_begin_query(parser, QUERY_SELECT);
    query_select_all(parser->arena, block);
    move_source(query, block);
    query_set_source(query, block);
    return block;
}

/* Parses a PIVOT or UNPIVOT after a source, and inserts it as a block between the source and `query`. */
static void parse_source_pivot_or_unpivot(sumac_parser *parser, sumac_query *query)
{
    sumac_query *block =
        parser_begin_query(parser, parser_matches(parser, "pivot") ? QUERY_PIVOT : QUERY_UNPIVOT);
    parser_consume_token(parser);
    if (parser_matches(parser, "on"))
        parser_fail_unsupported(parser, "ON after FROM",
                                "Start the query with PIVOT source ON ..., or UNPIVOT source ON ...");
    if (query->joins.count)
        wrap_source(parser, query);
    move_source(query, block);
    if (block->kind == QUERY_PIVOT) {
        parse_standard_pivot(parser, &block->pivot);
    } else {
        parse_standard_unpivot(parser, &block->unpivot);
        block = query_new_select_all(parser->arena, block);
    }
    query_set_source(query, block);
    query->source_alias = parse_alias(parser);
}

static void parse_pivots_and_unpivots(sumac_parser *parser, sumac_query *query)
{
    while (query->depth <= QUERY_MAX_NESTING && token_is_one_of(parser_peek_token(parser), "pivot unpivot"))
        parse_source_pivot_or_unpivot(parser, query);
    parser_check_depth(parser, query);
}

void parse_table(sumac_parser *parser, sumac_query *query)
{
    sumac_token token = parser_peek_token(parser);
    if (token_equals(token, "("))
        query_set_source(query, parse_subquery(parser));
    else if (token_equals(token, "lateral"))
        parser_fail_unexpected(parser, "a table");
    else if (!parser_is_name(parser, token))
        parse_patterns(parser, query);
    else if (token_equals(parser_peek_second_token(parser), "("))
        parse_table_function(parser, query);
    else
        parse_named_table(parser, query);
    sumac_text alias = parse_alias(parser);
    if (alias.len || !query->source)
        query->source_alias = alias.len ? alias : derive_table_alias(query->patterns);
    if (alias.len && parser_matches(parser, "("))
        wrap_source(parser, query)->select_list.items[0].column_aliases = parse_name_list(parser);
    parse_pivots_and_unpivots(parser, query);
    if (parser_matches(parser, "using sample"))
        parser_fail_unsupported(parser, "USING SAMPLE", nullptr);
}

static bool accept_join_phrase(sumac_parser *parser, sumac_join_kind *kind)
{
    for (size_t i = 0; i < countof(join_phrases); i++) {
        *kind = join_phrases[i].kind;
        if (parser_accept(parser, join_phrases[i].phrase))
            return true;
    }
    return false;
}

static void parse_join_condition(sumac_parser *parser, sumac_join_clause *join)
{
    if (parser_accept(parser, "using"))
        join->using_columns = parse_name_list(parser);
    else if (parser_accept(parser, "on"))
        join->condition = parse_expression(parser);
    else
        parser_fail_unexpected(parser, "ON or USING");
}

void parser_add_join(sumac_parser *parser, sumac_query *query, sumac_join_clause join)
{
    if (query->joins.count + 1 >= JOIN_MAX_TABLES)
        report_limit_error(parser->err, join.location, "the query block is over the limit of %d tables",
                           JOIN_MAX_TABLES);
    query_add_join(parser->arena, query, join);
    parser_check_depth(parser, query);
}

void parse_from(sumac_parser *parser, sumac_query *query)
{
    parse_table(parser, query);
    for (bool has_comma = false;;) {
        sumac_join_clause join = {.kind = JOIN_INNER, .location = parser_get_location(parser)};
        bool is_comma = parser_accept(parser, ",");
        bool is_cross = is_comma || parser_accept(parser, "cross join");
        if (!is_cross && !accept_join_phrase(parser, &join.kind))
            return;
        if (has_comma && (join.kind == JOIN_RIGHT || join.kind == JOIN_FULL))
            report_usage_error(parser->err, join.location, "Put that join first, or in a subquery.",
                               "a RIGHT or FULL JOIN after a comma is not supported");
        has_comma |= is_comma;
        join.table = parser_begin_query(parser, QUERY_SELECT);
        query_select_all(parser->arena, join.table);
        parse_table(parser, join.table);
        if (!is_cross)
            parse_join_condition(parser, &join);
        join.location = parser_get_span(parser, join.location);
        parser_add_join(parser, query, join);
        parse_pivots_and_unpivots(parser, query);
    }
}
