/* Parses SQL statements: WITH, SELECT, VALUES, UNION, PIVOT and UNPIVOT. */
#include "coordinator/sql/parser/window.h"

static sumac_query *parse_statement(sumac_parser *parser);

sumac_query *parser_begin_query(sumac_parser *parser, sumac_query_kind kind)
{
    sumac_query *query = query_new(parser->arena, kind, parser->settings);
    query->location = parser_get_location(parser);
    query->is_in_expression = parser->is_in_expression;
    return query;
}

void parser_check_depth(sumac_parser *parser, const sumac_query *query)
{
    if (query->depth > QUERY_MAX_NESTING)
        report_limit_error(parser->err, query->location, "the query's nesting is deeper than the limit of %d",
                           QUERY_MAX_NESTING);
}

sumac_query *parse_subquery(sumac_parser *parser)
{
    parser_expect(parser, "(");
    parser_enter_nesting(parser);
    sumac_query *query = parse_statement(parser);
    parser_leave_nesting(parser);
    parser_expect(parser, ")");
    return query;
}

static void parse_select_list(sumac_parser *parser, sumac_query *query)
{
    query->is_distinct = parser_accept(parser, "distinct");
    if (!query->is_distinct)
        parser_accept(parser, "all");
    else if (parser_accept(parser, "on"))
        parse_distinct_on(parser, query);
    do
        select_list_append(parser->arena, &query->select_list, parse_select_item(parser));
    while (parser_accept(parser, ",") && !parser_matches(parser, "from"));
}

static bool contains_unnest(const sumac_ast_node *node)
{
    bool is_found = ast_is_call(node, "unnest");
    for (size_t i = 0; i < node->args.count && !is_found; i++)
        is_found = contains_unnest(node->args.items[i]);
    return is_found;
}

/* Handles a SELECT without FROM. Its single row is the grand total of an empty input. */
static void set_empty_source(sumac_parser *parser, sumac_query *query)
{
    bool has_unnest = false;
    for (size_t i = 0; i < query->select_list.count; i++) {
        const sumac_ast_node *node = query->select_list.items[i].node;
        has_unnest |= contains_unnest(node);
        if (node->has_aggregate || node->kind == AST_STAR)
            parser_fail_unexpected(parser, "FROM and a file's name, or '-' for stdin");
    }
    if (has_unnest) { /* it needs a row to expand */
        sumac_query *row = query_new(parser->arena, QUERY_SELECT, query->settings);
        sumac_ast_node *null = ast_node_new(parser->arena, AST_NULL, query->location, TEXT(""));
        select_list_append(parser->arena, &row->select_list,
                           (sumac_select_item){.node = null, .alias = TEXT("row")});
        set_empty_source(parser, row);
        query_set_source(query, row);
        return;
    }
    query->has_no_from = true;
    *ARENA_PUSH(parser->arena, query->patterns.items, query->patterns.count) = "/dev/null";
}

/* Replaces each of the AST_ORDER `terms` that has the text of an item of `select_list` with that item's
 * position. */
static void replace_terms_with_positions(sumac_arena *arena, sumac_ast_list terms,
                                         sumac_select_list select_list)
{
    for (size_t i = 0; i < terms.count; i++) {
        sumac_ast_node *term = terms.items[i];
        for (size_t j = 0; j < select_list.count; j++) {
            if (text_equal_nocase(term->args.items[0]->location.text, select_list.items[j].source_text) &&
                term->args.items[0]->kind != AST_POSITION) {
                term->args.items[0] = ast_new_position(arena, term->location, j);
                term->has_aggregate = term->has_window = false;
            }
        }
    }
}

/*
 * Splits a SELECT DISTINCT with groups or windows into two jobs: `inner` aggregates, and the returned query
 * applies DISTINCT, ORDER BY and LIMIT.
 */
static sumac_query *split_distinct_from_grouping(sumac_arena *arena, sumac_query *inner)
{
    sumac_query original = *inner;
    inner->is_distinct = false;
    inner->order_by = inner->distinct_on = (sumac_ast_list){};
    inner->limit = LIMIT_NONE;
    inner->offset = 0;

    sumac_query *outer = query_new_select_all(arena, inner);
    outer->is_distinct = true;
    outer->order_by = original.order_by;
    outer->limit = original.limit;
    outer->offset = original.offset;
    outer->distinct_on = original.distinct_on;
    replace_terms_with_positions(arena, outer->order_by, original.select_list);
    replace_terms_with_positions(arena, outer->distinct_on, original.select_list);
    return outer;
}

/* If `is_union_branch`, a following ORDER BY or LIMIT belongs to the union. */
static sumac_query *parse_select(sumac_parser *parser, bool is_union_branch)
{
    sumac_query *query = parser_begin_query(parser, QUERY_SELECT);
    const char *outer_select_start = parser->select_start;
    parser->select_start = parser->consumed_end;
    bool has_from = parser_accept(parser, "from");
    if (has_from)
        parse_from(parser, query);
    if (parser_accept(parser, "select"))
        parse_select_list(parser, query);
    else if (has_from)
        query_select_all(parser->arena, query);
    else
        parser_fail_unexpected(parser, "SELECT, FROM, PIVOT, UNPIVOT or WITH");
    if (!has_from && parser_accept(parser, "from"))
        parse_from(parser, query);
    else if (!has_from)
        set_empty_source(parser, query);

    if (parser_accept(parser, "where"))
        *(query->has_no_from ? &query->having : &query->where) = parse_expression(parser);
    if (query->where)
        parser_add_semi_joins(parser, query, query->where);
    if (!query->has_no_from && parser_accept(parser, "group by"))
        parse_group_by(parser, query);
    if (!query->has_no_from && parser_accept(parser, "having"))
        query->having = parse_expression(parser);
    parse_window_clause(parser);
    if (parser_accept(parser, "qualify"))
        query->qualify = parse_expression(parser);
    parse_window_clause(parser);
    if (!is_union_branch && !parser_matches(parser, "union")) {
        parse_order_and_limit(parser, query);
        if (parser_matches(parser, "union"))
            report_usage_error(parser->err, parser_get_location(parser), nullptr,
                               "a SELECT with ORDER BY or LIMIT needs parentheses before UNION");
    }
    parser->select_start = outer_select_start;
    return query->is_distinct && (query_has_aggregation(query) || query_has_windows(query))
               ? split_distinct_from_grouping(parser->arena, query)
               : query;
}

static sumac_query *parse_pivot_or_unpivot(sumac_parser *parser)
{
    sumac_query *query =
        parser_begin_query(parser, parser_matches(parser, "pivot") ? QUERY_PIVOT : QUERY_UNPIVOT);
    parser_consume_token(parser);
    parse_table(parser, query);
    if (query->kind == QUERY_PIVOT) {
        parse_pivot_clauses(parser, &query->pivot);
    } else {
        parse_unpivot_clauses(parser, &query->unpivot);
        query = query_new_select_all(parser->arena, query);
    }
    parse_order_and_limit(parser, query);
    return query;
}

static void add_branch(sumac_parser *parser, sumac_query *query, sumac_query *branch)
{
    if (!query->union_all.branch_count)
        query->patterns = query_get_first_table(branch);
    branch->is_stage = true;
    branch->has_positional_outputs = query->union_all.branch_count && !query->union_all.is_by_name;
    *ARENA_PUSH(parser->arena, query->union_all.branches, query->union_all.branch_count) = branch;
    query->depth = MAX(query->depth, branch->depth + 1);
    parser_check_depth(parser, query);
}

static sumac_query *parse_values(sumac_parser *parser)
{
    sumac_query *query = parser_begin_query(parser, QUERY_VALUES);
    sumac_query *cells = parser_begin_query(parser, QUERY_SELECT);
    sumac_select_list *list = &cells->select_list;
    size_t *values_per_row = &query->union_all.values_per_row;
    parser_consume_token(parser);
    do {
        sumac_sql_location start = parser_get_location(parser);
        size_t first_index = list->count;
        parser_expect(parser, "(");
        do
            select_list_append(
                parser->arena, list,
                (sumac_select_item){.node = parse_expression(parser),
                                    .alias = arena_printf(parser->arena, "col%zu", list->count)});
        while (parser_accept(parser, ","));
        parser_expect(parser, ")");
        *values_per_row = first_index ? *values_per_row : list->count;
        if (list->count - first_index != *values_per_row)
            report_usage_error(parser->err, parser_get_span(parser, start), nullptr,
                               "this row of VALUES has %zu values, but the first has %zu",
                               list->count - first_index, *values_per_row);
    } while (parser_accept(parser, ",") && parser_matches(parser, "("));
    if (list->count > INPUT_MAX_COLUMNS)
        report_limit_error(parser->err, query->location, "VALUES is over the limit of 65,536 values");
    set_empty_source(parser, cells);
    add_branch(parser, query, cells);
    return query_new_select_all(parser->arena, query);
}

static sumac_query *parse_union_operand(sumac_parser *parser, bool is_union_branch)
{
    if (parser_matches(parser, "("))
        return parse_subquery(parser);
    return parser_matches(parser, "values") ? parse_values(parser) : parse_select(parser, is_union_branch);
}

/* Parses the UNION operators after `left`. Each result is SELECT [DISTINCT] * FROM a QUERY_UNION block. */
static sumac_query *parse_unions(sumac_parser *parser, sumac_query *left)
{
    for (sumac_query *block = nullptr; parser_matches(parser, "union");) {
        sumac_query *next_block = parser_begin_query(parser, QUERY_UNION);
        parser_consume_token(parser);
        bool is_distinct = !parser_accept(parser, "all");
        if (is_distinct)
            parser_accept(parser, "distinct");
        bool is_by_name = next_block->union_all.is_by_name = parser_accept(parser, "by name");
        if (!block || block->union_all.is_by_name != is_by_name || (left->is_distinct && !is_distinct))
            add_branch(parser, block = next_block, left);
        add_branch(parser, block, parse_union_operand(parser, true));
        left = query_new_select_all(parser->arena, block);
        left->is_distinct = is_distinct;
    }
    return left;
}

static sumac_query *parse_compound_select(sumac_parser *parser)
{
    bool is_select = !token_is_one_of(parser_peek_token(parser), "( values");
    sumac_query *operand = parse_union_operand(parser, false);
    sumac_query *query = parse_unions(parser, operand);
    if (query == operand && (is_select || !token_is_one_of(parser_peek_token(parser), "order limit offset")))
        return query;
    query = query == operand ? query_new_select_all(parser->arena, query) : query;
    parse_order_and_limit(parser, query);
    return query;
}

static void parse_with(sumac_parser *parser)
{
    if (parser_matches(parser, "recursive"))
        parser_fail_unsupported(parser, "WITH RECURSIVE", nullptr);
    do {
        sumac_cte *cte = ARENA_NEW(parser->arena, sumac_cte);
        cte->name = parse_identifier(parser);
        sumac_ast_list column_aliases =
            parser_matches(parser, "(") ? parse_name_list(parser) : (sumac_ast_list){};
        parser_expect(parser, "as");
        if (!parser_accept(parser, "materialized"))
            parser_accept(parser, "not materialized");
        cte->query = parse_subquery(parser);
        if (column_aliases.count) {
            cte->query = query_new_select_all(parser->arena, cte->query);
            cte->query->select_list.items[0].column_aliases = column_aliases;
        }
        cte->previous = parser->ctes;
        parser->ctes = cte;
    } while (parser_accept(parser, ","));
}

static sumac_query *parse_statement(sumac_parser *parser)
{
    sumac_cte *outer_ctes = parser->ctes;
    if (parser_accept(parser, "with"))
        parse_with(parser);
    sumac_query *query = token_is_one_of(parser_peek_token(parser), "pivot unpivot")
                             ? parse_pivot_or_unpivot(parser)
                             : parse_compound_select(parser);
    parser->ctes = outer_ctes;
    return query;
}

const sumac_query *query_from_sql(const char *sql, const sumac_query_settings *settings, sumac_arena *arena,
                                  sumac_error *err)
{
    err->code = SUMAC_OK;
    sumac_parser parser = parser_from_string(sql, arena, err);
    parser.is_sql = true;
    parser.settings = settings;
    sumac_query *query = parse_statement(&parser);
    query->subqueries = parser.subqueries;
    if (parser_accept(&parser, ";") && parser_peek_token(&parser).kind != TOKEN_END)
        parser_fail_unsupported(&parser, "a second statement", "Run each query separately.");
    parser_expect_end(&parser);
    return has_sql_error(err) ? nullptr : query;
}
