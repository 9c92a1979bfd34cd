/*
 * Parses window calls, the WINDOW clause, and the shorthands share and running. A named window is parsed
 * again at each use, so that the AST has no references.
 */
#include "coordinator/sql/parser/window.h"

bool is_window_only_function(sumac_text name)
{
    return window_function_find(name) != nullptr;
}

static sumac_ast_node *new_tuple(sumac_arena *arena, sumac_sql_location location, sumac_ast_list items)
{
    sumac_ast_node *tuple = ast_node_new(arena, AST_TUPLE, location, TEXT(""));
    for (size_t i = 0; i < items.count; i++)
        ast_add_arg(arena, tuple, items.items[i]);
    return tuple;
}

sumac_ast_node *window_call_new(sumac_arena *arena, const sumac_ast_node *call, const sumac_window_spec *spec)
{
    sumac_sql_location location = call->location;
    sumac_ast_node *over =
        ast_node_new(arena, AST_OVER, location, spec->counts_rows ? TEXT("rows") : TEXT("range"));
    sumac_ast_node *partition = new_tuple(arena, location, spec->partition);
    if (spec->separates_levels)
        ast_add_arg(arena, partition, ast_node_new(arena, AST_GROUPING_SET, location, TEXT("")));
    ast_add_arg(arena, over, partition);
    ast_add_arg(arena, over, new_tuple(arena, location, spec->order));
    ast_add_arg(arena, over,
                spec->start ? spec->start : ast_node_new(arena, AST_BOUND, location, TEXT("preceding")));
    ast_add_arg(arena, over,
                spec->end ? spec->end : ast_node_new(arena, AST_BOUND, location, TEXT("current")));

    sumac_ast_node *window = ast_node_new(arena, AST_WINDOW, location, call->text);
    window->is_distinct = call->is_distinct;
    for (size_t i = 0; i < call->args.count; i++)
        ast_add_arg(arena, window, call->args.items[i]);
    return ast_add_arg(arena, window, over);
}

static sumac_ast_node *parse_bound(sumac_parser *parser)
{
    sumac_sql_location start = parser_get_location(parser);
    sumac_ast_node *bound = ast_node_new(parser->arena, AST_BOUND, start, TEXT("current"));
    if (!parser_accept(parser, "current row")) {
        if (!parser_accept(parser, "unbounded"))
            ast_add_arg(parser->arena, bound, parse_operand(parser));
        bound->text = parser_matches(parser, "following") ? TEXT("following") : TEXT("preceding");
        if (!parser_accept(parser, bound->text.data))
            parser_fail_unexpected(parser, "PRECEDING or FOLLOWING");
    }
    bound->location = parser_get_span(parser, start);
    return bound;
}

/* Returns -2 for UNBOUNDED PRECEDING, up to 2 for UNBOUNDED FOLLOWING. */
static int get_bound_rank(const sumac_ast_node *bound)
{
    int distance = text_equal(bound->text, TEXT("current")) ? 0 : bound->args.count ? 1 : 2;
    return text_equal(bound->text, TEXT("preceding")) ? -distance : distance;
}

static void parse_frame(sumac_parser *parser, sumac_window_spec *spec)
{
    sumac_sql_location start = parser_get_location(parser);
    spec->counts_rows = token_equals(parser_consume_token(parser), "rows");
    bool has_end = parser_accept(parser, "between");
    spec->start = parse_bound(parser);
    if (has_end)
        parser_expect(parser, "and");
    spec->end = has_end ? parse_bound(parser) : nullptr;
    int start_rank = get_bound_rank(spec->start), end_rank = has_end ? get_bound_rank(spec->end) : 0;
    if (start_rank > end_rank || start_rank == 2 || end_rank == -2)
        report_usage_error(parser->err, parser_get_span(parser, start), nullptr,
                           "the frame starts after its end");
    if (parser_matches(parser, "exclude"))
        parser_fail_unsupported(parser, "EXCLUDE in a frame", nullptr);
}

static void parse_spec(sumac_parser *parser, sumac_window_spec *spec);

/* Consumes tokens up to the `)` that closes the current parenthesis, or up to `phrase` at the same depth. */
static bool skip_to_phrase(sumac_parser *parser, const char *phrase)
{
    for (size_t depth = 0; depth || !parser_matches(parser, phrase);) {
        sumac_token token = parser_consume_token(parser);
        if (token.kind == TOKEN_END || (!depth && token_is_one_of(token, ") union")))
            return false;
        depth += token_equals(token, "(");
        depth -= token_equals(token, ")");
    }
    return true;
}

/* Returns true if the next tokens are `name AS (`. */
static bool is_definition_start(const sumac_parser *parser)
{
    sumac_parser lookahead = *parser;
    return parser_is_name(parser, parser_consume_token(&lookahead)) && parser_matches(&lookahead, "as (");
}

/* Parses a window's name, and sets `spec` to its definition in the current SELECT. */
static void parse_window_name(sumac_parser *parser, sumac_window_spec *spec)
{
    sumac_sql_location location = parser_get_location(parser);
    sumac_text name = parse_identifier(parser);
    const char *resume_position = parser->consumed_end;
    parser_seek(parser, parser->select_start ? parser->select_start : resume_position);
    bool has_next = false;
    while (!has_next && skip_to_phrase(parser, "window"))
        has_next = parser_accept(parser, "window") && is_definition_start(parser);
    for (; has_next && !text_equal_nocase(parse_identifier(parser), name);
         has_next = parser_accept(parser, ") ,")) {
        parser_expect(parser, "as (");
        skip_to_phrase(parser, ")");
    }
    if (!has_next)
        report_usage_error(parser->err, location, "Define it after HAVING: WINDOW name AS (ORDER BY x).",
                           "there is no window \"%.*s\"", TEXT_ARG(name));
    parser_expect(parser, "as");
    parse_spec(parser, spec);
    parser_seek(parser, resume_position);
}

static void parse_spec(sumac_parser *parser, sumac_window_spec *spec)
{
    parser_expect(parser, "(");
    parser_enter_nesting(parser);
    sumac_token first = parser_peek_token(parser);
    if (parser_is_name(parser, first) && !token_is_one_of(first, "partition order rows range groups"))
        parse_window_name(parser, spec);
    if ((spec->partition.count && parser_matches(parser, "partition")) ||
        (spec->order.count && parser_matches(parser, "order")) ||
        (spec->start && !parser_matches(parser, ")")))
        report_usage_error(parser->err, parser_get_location(parser), nullptr,
                           "a window cannot override a clause of the window that it names");
    if (parser_accept(parser, "partition by")) {
        do
            ast_list_append(parser->arena, &spec->partition, parse_expression(parser));
        while (parser_accept(parser, ","));
    }
    if (parser_accept(parser, "order by")) {
        do
            ast_list_append(parser->arena, &spec->order,
                            parse_sort_direction(parser, parse_expression(parser)));
        while (parser_accept(parser, ","));
    }
    if (parser_matches(parser, "groups"))
        parser_fail_unsupported(parser, "a GROUPS frame", "Use ROWS, or RANGE over dense_rank().");
    if (token_is_one_of(parser_peek_token(parser), "rows range"))
        parse_frame(parser, spec);
    parser_leave_nesting(parser);
    parser_expect(parser, ")");
}

void parse_window_clause(sumac_parser *parser)
{
    if (!parser_accept(parser, "window"))
        return;
    sumac_hash_map names = {};
    do {
        sumac_sql_location location = parser_get_location(parser);
        sumac_text name = copy_lowercase(parse_identifier(parser), parser->arena);
        size_t index = names.count;
        if (hash_map_insert(&names, parser->arena, name, index) != index)
            report_usage_error(parser->err, location, nullptr, "window \"%.*s\" is defined twice",
                               TEXT_ARG(name));
        parser_expect(parser, "as");
        parse_spec(parser, &(sumac_window_spec){});
    } while (parser_accept(parser, ","));
}

sumac_ast_node *parse_null_treatment(sumac_parser *parser, sumac_ast_node *call)
{
    if (parser_accept(parser, "respect nulls") || !parser_matches(parser, "ignore nulls"))
        return call;
    bool is_first = text_equal(call->text, TEXT("first_value"));
    if ((!is_first && !text_equal(call->text, TEXT("last_value"))) || call->args.count != 1) {
        parser_fail_unsupported(parser, "IGNORE NULLS outside first_value and last_value", nullptr);
        return call;
    }
    parser_accept(parser, "ignore nulls");
    sumac_arena *arena = parser->arena;
    sumac_ast_node *is_null = ast_wrap_node(arena, AST_CALL, TEXT("is null"), call->args.items[0]);
    call->text = is_first ? TEXT("first") : TEXT("last");
    return ast_add_arg(
        arena, call,
        ast_wrap_node(arena, AST_FILTER, TEXT(""), ast_wrap_node(arena, AST_CALL, TEXT("not"), is_null)));
}

/* Rewrites lag(x, n, default) as CASE WHEN lag(TRUE, n) THEN lag(x, n) ELSE default END, and lead likewise.
 */
static sumac_ast_node *expand_default_value(sumac_arena *arena, const sumac_ast_node *call,
                                            const sumac_window_spec *spec)
{
    sumac_ast_node *choice = ast_node_new(arena, AST_CALL, call->location, TEXT("case"));
    sumac_ast_node *values[] = {ast_node_new(arena, AST_TRUE, call->location, TEXT("")), call->args.items[0]};
    for (size_t i = 0; i < countof(values); i++) {
        sumac_ast_node *fetch = ast_wrap_node(arena, AST_CALL, call->text, values[i]);
        ast_add_arg(arena, choice,
                    window_call_new(arena, ast_add_arg(arena, fetch, call->args.items[1]), spec));
    }
    return ast_add_arg(arena, choice, call->args.items[2]);
}

sumac_ast_node *parse_over(sumac_parser *parser, const sumac_ast_node *call)
{
    sumac_window_spec spec = {.separates_levels = !parser->is_sql};
    if (!parser_accept(parser, "over"))
        report_usage_error(parser->err, call->location, "Write OVER (ORDER BY x) after it.",
                           "a window function needs an OVER clause");
    (parser_matches(parser, "(") ? parse_spec : parse_window_name)(parser, &spec);
    bool has_default =
        token_is_one_of((sumac_token){TOKEN_WORD, call->text}, "lag lead") && call->args.count == 3;
    return has_default ? expand_default_value(parser->arena, call, &spec)
                       : window_call_new(parser->arena, call, &spec);
}

sumac_ast_node *window_share_new(sumac_arena *arena, sumac_ast_node *part, sumac_ast_node *measure,
                                 sumac_ast_list keys)
{
    const sumac_window_spec spec = {.partition = keys, .separates_levels = true};
    return ast_add_arg(arena, ast_wrap_node(arena, AST_CALL, TEXT("/"), part),
                       window_call_new(arena, ast_wrap_node(arena, AST_CALL, TEXT("sum"), measure), &spec));
}

sumac_ast_node *parse_window_shorthand(sumac_parser *parser, sumac_text name)
{
    sumac_ast_node *measure = parse_expression(parser);
    sumac_window_spec spec = {.separates_levels = true, .counts_rows = true};
    while (parser_accept(parser, ","))
        ast_list_append(parser->arena, &spec.partition, parse_expression(parser));
    if (text_equal(name, TEXT("share")))
        return window_share_new(parser->arena, measure, measure, spec.partition);
    return window_call_new(parser->arena, ast_wrap_node(parser->arena, AST_CALL, TEXT("sum"), measure),
                           &spec);
}

sumac_ast_node *match_upper_bound(const sumac_ast_node *node, uint64_t *max_value)
{
    sumac_token name = {TOKEN_WORD, node->text};
    if (node->kind != AST_CALL || !token_is_one_of(name, "<= < = > >="))
        return nullptr;
    bool is_reversed = token_is_one_of(name, "> >=");
    if (!ast_is_integer(node->args.items[!is_reversed], max_value))
        return nullptr;
    *max_value -= token_is_one_of(name, "< >") && *max_value > 0;
    return node->args.items[is_reversed];
}

bool is_ordered_rank(const sumac_ast_node *node)
{
    if (node->kind != AST_WINDOW ||
        !token_is_one_of((sumac_token){TOKEN_WORD, node->text}, "row_number rank"))
        return false;
    sumac_ast_node **over = node->args.items[node->args.count - 1]->args.items;
    return over[OVER_ORDER]->args.count && !over[OVER_START]->args.count && !over[OVER_END]->args.count;
}
