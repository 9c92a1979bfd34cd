#include "coordinator/sql/parser/parser.h"

#include <ctype.h>

static const char clause_keywords[] =
    "select from where group having order limit union intersect except and or as "
    "on when then else using into join";
static const char non_alias_keywords[] = "offset not in is like ilike similar between by end asc desc nulls "
                                         "window qualify over pivot unpivot for inner left right full cross";

/*
 * Unsupported SQL features that get a specific error message. If `name` is NULL, the message uses the
 * keyword.
 */
static const struct {
    const char *keywords, *name, *hint;
} unsupported_features[] = {
    {"natural asof semi anti positional lateral", nullptr,
     "A join is INNER, LEFT, RIGHT, FULL or CROSS, with ON or USING."},
    {"intersect except", nullptr, "Use IN or NOT IN with a subquery."},
    {"insert update delete create drop alter copy attach install load pragma set show", nullptr,
     "A query starts with SELECT, FROM, PIVOT, UNPIVOT or WITH. To save its result, use -o FILE."},
    {"describe summarize", nullptr, "Try `sumac profile FILE`."},
    {"explain", nullptr, "Use --explain."},
    {"within", "WITHIN GROUP", "Write quantile_cont(x, 0.5), or first(x ORDER BY y)."},
    {"fetch", nullptr, "Use LIMIT."},
    {"glob", nullptr, "Use LIKE or regexp_matches."},
    {"collate tablesample sample values recursive replace rename", nullptr, nullptr},
};

sumac_parser parser_from_string(const char *source, sumac_arena *arena, sumac_error *err)
{
    sumac_parser parser = {.arena = arena, .err = err, .source = source};
    parser_seek(&parser, source);
    return parser;
}

void parser_seek(sumac_parser *parser, const char *position)
{
    parser->consumed_end = position;
    parser->token = lexer_read_token(position);
}

sumac_token parser_peek_token(const sumac_parser *parser)
{
    return has_sql_error(parser->err) ? (sumac_token){TOKEN_END, {parser->token.text.data, 0}}
                                      : parser->token;
}

sumac_token parser_peek_second_token(const sumac_parser *parser)
{
    sumac_token first = parser_peek_token(parser);
    return first.kind == TOKEN_END ? first : lexer_read_token(token_get_end(first));
}

sumac_token parser_consume_token(sumac_parser *parser)
{
    sumac_token token = parser_peek_token(parser);
    if (token.kind != TOKEN_END)
        parser_seek(parser, token_get_end(token));
    return token;
}

/* Returns the end of `phrase` in the source if the next tokens match it, otherwise NULL. */
static const char *match_phrase(const sumac_parser *parser, const char *phrase)
{
    sumac_token token = parser_peek_token(parser);
    for (;;) {
        size_t len = strcspn(phrase, " ");
        if (!text_equal_nocase(token.text, (sumac_text){phrase, len}))
            return nullptr;
        if (!phrase[len])
            return token_get_end(token);
        phrase += len + 1;
        token = lexer_read_token(token_get_end(token));
    }
}

bool parser_matches(const sumac_parser *parser, const char *phrase)
{
    return match_phrase(parser, phrase) != nullptr;
}

bool parser_accept(sumac_parser *parser, const char *phrase)
{
    const char *end = match_phrase(parser, phrase);
    if (end)
        parser_seek(parser, end);
    return end != nullptr;
}

static const char *copy_uppercase(sumac_text text, sumac_arena *arena)
{
    char *uppercase = arena_calloc(arena, text.len + 1, 1);
    for (size_t i = 0; i < text.len; i++)
        uppercase[i] = (char)toupper((unsigned char)text.data[i]);
    return uppercase;
}

void parser_expect(sumac_parser *parser, const char *phrase)
{
    if (parser_accept(parser, phrase) || has_sql_error(parser->err))
        return;
    bool is_word = isalpha((unsigned char)*phrase);
    parser_fail_unexpected(parser, is_word ? copy_uppercase(text_from_string(phrase), parser->arena)
                                           : arena_printf(parser->arena, "\"%s\"", phrase).data);
}

void parser_expect_end(sumac_parser *parser)
{
    if (parser_peek_token(parser).kind != TOKEN_END)
        parser_fail_unexpected(parser, parser->is_sql ? "the end of the query" : "the end of the expression");
}

sumac_sql_location parser_get_location(const sumac_parser *parser)
{
    sumac_token token = parser->token;
    return (sumac_sql_location){parser->source,
                                token.kind == TOKEN_END ? (sumac_text){parser->consumed_end, 0} : token.text};
}

sumac_sql_location parser_get_span(const sumac_parser *parser, sumac_sql_location start)
{
    return (sumac_sql_location){parser->source,
                                text_from_range(start.text.data, MAX(parser->consumed_end, start.text.data))};
}

void parser_fail_unsupported(sumac_parser *parser, const char *feature, const char *hint)
{
    report_usage_error(parser->err, parser_get_location(parser), hint, "%s is not supported", feature);
}

static size_t find_unsupported_feature(sumac_token token)
{
    size_t index = 0;
    while (index < countof(unsupported_features) &&
           !token_is_one_of(token, unsupported_features[index].keywords))
        index++;
    return index;
}

static const char *get_syntax_hint(const sumac_parser *parser, sumac_token token)
{
    if (token_equals(token, "`"))
        return "A column's name goes in double quotes: \"Order Date\".";
    if (token.kind == TOKEN_WORD || token.kind == TOKEN_NUMBER || token_is_one_of(token, "@ $ #"))
        return parser->is_sql ? "A name that is a keyword, or has spaces or symbols, needs double quotes."
                              : "Inside an expression, a name with spaces or symbols needs double quotes.";
    return nullptr;
}

void parser_fail_unexpected(sumac_parser *parser, const char *expected)
{
    sumac_token token = parser_peek_token(parser);
    sumac_sql_location location = parser_get_location(parser);
    size_t feature_index = find_unsupported_feature(token);
    if (token.kind == TOKEN_UNTERMINATED) {
        report_usage_error(parser->err, location, nullptr, "unterminated %s",
                           *token.text.data == '/' ? "comment" : "quote");
    } else if (token.kind == TOKEN_END) {
        report_usage_error(parser->err, location, nullptr, "expected %s, but the %s ends here", expected,
                           parser->is_sql ? "query" : "text");
    } else if (feature_index < countof(unsupported_features)) {
        const char *name = unsupported_features[feature_index].name;
        parser_fail_unsupported(parser, name ? name : copy_uppercase(token.text, parser->arena),
                                unsupported_features[feature_index].hint);
    } else {
        const char *quote = token.kind == TOKEN_QUOTED_NAME || token.kind == TOKEN_STRING ? "" : "\"";
        report_usage_error(parser->err, location, get_syntax_hint(parser, token), "expected %s, not %s%.*s%s",
                           expected, quote, TEXT_ARG(token.text), quote);
    }
}

void parser_enter_nesting(sumac_parser *parser)
{
    if (++parser->nesting_depth > QUERY_MAX_NESTING)
        report_limit_error(parser->err, parser_get_location(parser),
                           "the query's nesting is deeper than the limit of %d", QUERY_MAX_NESTING);
}

void parser_leave_nesting(sumac_parser *parser)
{
    parser->nesting_depth--;
}

bool parser_is_name(const sumac_parser *parser, sumac_token token)
{
    return token.kind == TOKEN_QUOTED_NAME ||
           (token.kind == TOKEN_WORD && !(parser->is_sql && token_is_one_of(token, clause_keywords)));
}

/* Returns true if `token` can be an alias without a preceding AS. */
static bool is_implicit_alias(sumac_token token)
{
    return token.kind == TOKEN_QUOTED_NAME ||
           (token.kind == TOKEN_WORD && !token_is_one_of(token, clause_keywords) &&
            !token_is_one_of(token, non_alias_keywords) &&
            find_unsupported_feature(token) == countof(unsupported_features));
}

sumac_text parse_identifier(sumac_parser *parser)
{
    sumac_token token = parser_peek_token(parser);
    bool is_quoted = token.kind == TOKEN_QUOTED_NAME || token.kind == TOKEN_STRING;
    if (is_quoted ? token.text.len == 2 : token.kind != TOKEN_WORD)
        parser_fail_unexpected(parser, "a name");
    return token_get_value(parser_consume_token(parser), parser->arena);
}

sumac_text parse_alias(sumac_parser *parser)
{
    if (!parser->is_sql && parser_matches(parser, "as") &&
        parser_peek_second_token(parser).kind == TOKEN_NUMBER) {
        parser_consume_token(parser);
        return token_get_value(parser_consume_token(parser), parser->arena);
    }
    if (parser_accept(parser, "as") || (parser->is_sql && is_implicit_alias(parser_peek_token(parser))))
        return parse_identifier(parser);
    return TEXT("");
}
