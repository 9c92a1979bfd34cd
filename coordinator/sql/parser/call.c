/* Parses name(...) syntax: scalar functions, aggregates, and special forms such as CAST and EXTRACT. */
#include "coordinator/sql/parser/suggestion.h"
#include "coordinator/sql/parser/window.h"

typedef struct {
    const char *names, *replacement;
} alias_entry;

/* Maps aggregate aliases to canonical names. */
static const alias_entry aggregate_aliases[] = {
    {"max_by argmax", "arg_max"},  {"min_by argmin", "arg_min"}, {"group_concat listagg", "string_agg"},
    {"quantile", "quantile_disc"}, {"countif", "count_if"},      {"array_agg", "list"},
    {"wavg", "weighted_avg"},
};

/* Hints for unsupported DuckDB functions, for which a spelling suggestion would be misleading. */
static const alias_entry unsupported_function_hints[] = {
    {"string_split str_split split", "There are no lists. split_part(s, ',', 1) returns one part."},
    {"yearweek", "Write strftime(t, '%G%V')."},
    {"format", "Write printf('%s: %.2f', name, x)."},
};

static const char *find_replacement(const alias_entry *entries, size_t count, sumac_text name)
{
    for (size_t i = 0; i < count; i++)
        if (token_is_one_of((sumac_token){TOKEN_WORD, name}, entries[i].names))
            return entries[i].replacement;
    return nullptr;
}

static bool is_scalar_function(sumac_text name)
{
    const char *function_name;
    for (size_t i = 0; (function_name = expr_get_function_name(i)); i++)
        if (text_equal(name, text_from_string(function_name)))
            return true;
    return false;
}

void fail_unknown_function(sumac_error *err, const sumac_ast_node *call, bool expects_aggregate)
{
    const char *hint =
        find_replacement(unsupported_function_hints, countof(unsupported_function_hints), call->text);
    if (!report_usage_error(err, call->location, hint ? hint : "`sumac help functions` lists them.",
                            "there is no %s \"%.*s\"", expects_aggregate ? "aggregate" : "function",
                            TEXT_ARG(call->text)) ||
        hint)
        return;
    sumac_suggestion suggestion = {.input = call->text};
    const sumac_agg_function *aggregate;
    for (size_t i = 0; (aggregate = agg_get_function(i)); i++)
        if (!(aggregate->flags & AGG_INTERNAL))
            suggestion_add_candidate(&suggestion, text_from_string(aggregate->name));
    const char *function;
    for (size_t i = 0; !expects_aggregate && (function = expr_get_function_name(i)); i++)
        suggestion_add_candidate(&suggestion, text_from_string(function));
    if (suggestion.best_match.len)
        sumac_set_hint(err, "Did you mean %.*s?", TEXT_ARG(suggestion.best_match));
}

static void parse_arguments(sumac_parser *parser, sumac_ast_node *call)
{
    if (parser_matches(parser, ")"))
        return;
    do
        ast_add_arg(parser->arena, call, parse_expression(parser));
    while (parser_accept(parser, ","));
}

static void parse_aggregate_arguments(sumac_parser *parser, sumac_ast_node *call)
{
    if (text_equal(call->text, TEXT("count")) && parser_accept(parser, "*"))
        return;
    call->is_distinct = parser_accept(parser, "distinct");
    parse_arguments(parser, call);
    if (!parser_accept(parser, "order by"))
        return;
    do
        ast_add_arg(parser->arena, call, parse_sort_direction(parser, parse_expression(parser)));
    while (parser_accept(parser, ","));
}

static void parse_filter(sumac_parser *parser, sumac_ast_node *call)
{
    if (!parser_accept(parser, "filter ("))
        return;
    parser_accept(parser, "where");
    ast_add_arg(parser->arena, call,
                ast_wrap_node(parser->arena, AST_FILTER, TEXT(""), parse_expression(parser)));
    parser_expect(parser, ")");
}

static sumac_ast_node *parse_extract(sumac_parser *parser, sumac_sql_location start)
{
    sumac_ast_node *part = ast_node_new(parser->arena, AST_STRING, start, parse_identifier(parser));
    parser_expect(parser, "from");
    return parser_make_call(parser, start, "date_part", part, parse_expression(parser));
}

/* Parses the arguments of position(part IN text). */
static sumac_ast_node *parse_position(sumac_parser *parser, sumac_sql_location start)
{
    sumac_ast_node *part = parse_operand(parser);
    parser_expect(parser, "in");
    return parser_make_call(parser, start, "strpos", parse_expression(parser), part);
}

/* Parses the arguments of date_add(time, interval). */
static sumac_ast_node *parse_date_add(sumac_parser *parser, sumac_sql_location start)
{
    sumac_ast_node *time = parse_expression(parser);
    parser_expect(parser, ",");
    return parser_make_call(parser, start, "+", time, parse_expression(parser));
}

/* Returns `condition` AND `value` IS NOT NULL. `condition` may be NULL. */
static sumac_ast_node *require_not_null(sumac_parser *parser, sumac_ast_node *condition,
                                        sumac_ast_node *value)
{
    sumac_ast_node *is_present = ast_wrap_node(
        parser->arena, AST_CALL, TEXT("not"), ast_wrap_node(parser->arena, AST_CALL, TEXT("is null"), value));
    return condition ? parser_make_call(parser, value->location, "and", condition, is_present) : is_present;
}

/*
 * Rewrites any_value, arg_min and arg_max with an ORDER BY as `first` over the rows whose arguments are not
 * NULL. Returns any other aggregate unchanged.
 */
static sumac_ast_node *rewrite_ordered_selection(sumac_parser *parser, sumac_ast_node *call)
{
    sumac_token name = {TOKEN_WORD, call->text};
    size_t arg_count = token_is_one_of(name, "any_value arbitrary") ? 1
                       : token_is_one_of(name, "arg_min arg_max")   ? 2
                                                                    : 0;
    sumac_ast_node **args = call->args.items;
    if (!arg_count || call->args.count <= arg_count || args[arg_count]->kind != AST_ORDER ||
        args[arg_count - 1]->kind == AST_ORDER)
        return call;
    sumac_ast_node *first = ast_wrap_node(parser->arena, AST_AGGREGATE, TEXT("first"), args[0]);
    if (arg_count == 2) {
        sumac_ast_node *term = ast_wrap_node(parser->arena, AST_ORDER, TEXT(""), args[1]);
        term->direction.is_descending = token_equals(name, "arg_max");
        ast_add_arg(parser->arena, first, term);
    }
    sumac_ast_node *condition = nullptr;
    for (size_t i = arg_count; i < call->args.count; i++) {
        if (args[i]->kind == AST_FILTER)
            condition = args[i]->args.items[0];
        else
            ast_add_arg(parser->arena, first, args[i]);
    }
    for (size_t i = 0; i < arg_count; i++)
        condition = require_not_null(parser, condition, args[i]);
    return ast_add_arg(parser->arena, first, ast_wrap_node(parser->arena, AST_FILTER, TEXT(""), condition));
}

static sumac_ast_node *parse_call_body(sumac_parser *parser, sumac_sql_location start, sumac_text name)
{
    sumac_token word = {TOKEN_WORD, name};
    if (token_is_one_of(word, "cast try_cast")) {
        sumac_ast_node *value = parse_expression(parser);
        parser_expect(parser, "as");
        return parse_cast_type(parser, start, name.data, value);
    }
    if (token_equals(word, "extract"))
        return parse_extract(parser, start);
    if (token_is_one_of(word, "share running"))
        return parse_window_shorthand(parser, name);
    if (token_equals(word, "position"))
        return parse_position(parser, start);
    if (token_is_one_of(word, "date_add dateadd"))
        return parse_date_add(parser, start);
    const char *canonical_name = find_replacement(aggregate_aliases, countof(aggregate_aliases), name);
    if (canonical_name)
        name = text_from_string(canonical_name);
    if (parser->is_internal ? agg_find_function(name.data) : find_public_aggregate(name.data)) {
        sumac_ast_node *call = ast_node_new(parser->arena, AST_AGGREGATE, start, name);
        parse_aggregate_arguments(parser, call);
        return call;
    }
    bool is_grouping = token_is_one_of(word, "grouping grouping_id");
    sumac_ast_node *call = ast_node_new(parser->arena, is_grouping ? AST_GROUPING : AST_CALL, start, name);
    if (!is_grouping && !is_scalar_function(name) && token_is_one_of(parser_peek_token(parser), "* distinct"))
        fail_unknown_function(parser->err, call, false);
    parse_arguments(parser, call);
    if (is_window_only_function(name))
        return parse_null_treatment(parser, call);
    if (token_is_one_of(word, "substr substring"))
        while (parser_accept(parser, call->args.count == 1 ? "from" : "for"))
            ast_add_arg(parser->arena, call, parse_expression(parser));
    return call;
}

sumac_ast_node *parse_call(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    if (parser_matches(parser, "columns"))
        parser_fail_unsupported(parser, "COLUMNS outside UNPIVOT", "Write * or * EXCLUDE (a, b).");
    sumac_text name = copy_lowercase(parser_consume_token(parser).text, parser->arena);
    parser_expect(parser, "(");
    sumac_ast_node *call = parse_call_body(parser, start, name);
    parser_expect(parser, ")");
    if (call->kind == AST_AGGREGATE) {
        parse_filter(parser, call);
        call = rewrite_ordered_selection(parser, call);
    }
    call->location = parser_get_span(parser, start);
    if (is_window_only_function(name) || (call->kind == AST_AGGREGATE && parser_matches(parser, "over")))
        call = parse_over(parser, call);
    if (parser_matches(parser, "within group"))
        parser_fail_unexpected(parser, "the end of the call");
    bool is_syntax = token_is_one_of((sumac_token){TOKEN_WORD, name}, "cast try_cast date_add dateadd share");
    if (call->kind == AST_CALL && !is_syntax && !is_window_only_function(name) &&
        !is_scalar_function(call->text))
        fail_unknown_function(parser->err, call, false);
    if (parser_matches(parser, "over"))
        report_usage_error(parser->err, parser_get_location(parser), "Put OVER directly after the aggregate.",
                           "%s does not take OVER", name.data);
    call->location = parser_get_span(parser, start);
    return call;
}
