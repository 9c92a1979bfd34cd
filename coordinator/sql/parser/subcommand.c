/* Builds the same AST from subcommand options that the equivalent SQL would produce. */
#include "coordinator/sql/parser/subcommand.h"

#include "coordinator/sql/parser/option_list.h"
#include "coordinator/sql/parser/parser.h"

/* Parses `conditions` and joins them with AND. Returns NULL if there are none. */
[[nodiscard]] static sumac_ast_node *parse_conditions(sumac_string_list conditions, sumac_arena *arena,
                                                      sumac_error *err)
{
    sumac_ast_node *conjunction = ast_node_new(arena, AST_CALL, (sumac_sql_location){}, TEXT("and"));
    for (size_t i = 0; i < conditions.count; i++) {
        sumac_parser parser = parser_from_string(conditions.items[i], arena, err);
        ast_add_arg(arena, conjunction, parse_expression(&parser));
        parser_expect_end(&parser);
    }
    return conditions.count > 1 ? conjunction : conditions.count ? conjunction->args.items[0] : nullptr;
}

static sumac_query *new_input_block(sumac_query_kind kind, const sumac_subcommand_options *subcommand,
                                    const sumac_query_settings *settings, sumac_arena *arena)
{
    static const char *standard_input[] = {"-"};
    sumac_query *query = query_new(arena, kind, settings);
    query->subcommand = subcommand;
    query->patterns = subcommand->inputs.count ? subcommand->inputs : (sumac_string_list){standard_input, 1};
    query->unpivot = (sumac_unpivot_clause){
        .name_column = text_from_string(subcommand->names_to ? subcommand->names_to : "metric_name"),
        .value_column = text_from_string(subcommand->values_to ? subcommand->values_to : "metric_value"),
        .drops_nulls = subcommand->drops_nulls};
    return query;
}

static sumac_query *new_outer_block(sumac_query_kind kind, const sumac_subcommand_options *subcommand,
                                    const sumac_query_settings *settings, sumac_arena *arena)
{
    sumac_query *query = new_input_block(kind, subcommand, settings, arena);
    if (subcommand->unpivot.count)
        query_set_source(query, new_input_block(QUERY_UNPIVOT, subcommand, settings, arena));
    return query;
}

[[nodiscard]] static const sumac_query *finish_query(sumac_query *query,
                                                     const sumac_subcommand_options *subcommand,
                                                     sumac_arena *arena, sumac_error *err)
{
    query->subcommand = subcommand;
    query->where = parse_conditions(subcommand->where, arena, err);
    query->having = parse_conditions(subcommand->having, arena, err);
    query->qualify = parse_conditions(subcommand->qualify, arena, err);
    query->limit = subcommand->per.count ? LIMIT_NONE : subcommand->limit;
    for (size_t i = 0; i < subcommand->joins.count; i++)
        parse_lookup(subcommand->joins.items[i], (sumac_query *)query_get_innermost_block(query), arena, err);
    return has_sql_error(err) ? nullptr : query;
}

static sumac_select_item make_count_star(sumac_sql_location location, sumac_text name, sumac_arena *arena)
{
    return (sumac_select_item){.node = ast_node_new(arena, AST_AGGREGATE, location, TEXT("count")),
                               .alias = name};
}

static bool is_row_count_name(const sumac_ast_node *name)
{
    return name->kind == AST_NAME && token_is_one_of((sumac_token){TOKEN_WORD, name->text}, "len count");
}

/* Parses --agg as a list of measures. The name `count` alone means count(*). */
[[nodiscard]] static sumac_select_list parse_measures(const sumac_subcommand_options *subcommand,
                                                      const char *hint, sumac_arena *arena, sumac_error *err)
{
    sumac_select_list measures = {};
    option_list_parse_items(&(sumac_option_list_context){.arena = arena, .err = err}, subcommand->agg,
                            &measures);
    for (size_t i = 0; i < measures.count; i++) {
        sumac_select_item *item = &measures.items[i];
        if (is_row_count_name(item->node))
            *item = make_count_star(item->node->location, item->alias, arena);
        else if (item->node->kind == AST_NAME &&
                 find_public_aggregate(copy_lowercase(item->node->text, arena).data))
            report_usage_error(err, item->node->location, hint, "%s needs a column", item->node->text.data);
    }
    if (!subcommand->agg.count)
        select_list_append(arena, &measures, make_count_star((sumac_sql_location){}, TEXT(""), arena));
    return measures;
}

const sumac_query *query_from_group(const sumac_subcommand_options *subcommand,
                                    const sumac_query_settings *settings, sumac_arena *arena,
                                    sumac_error *err)
{
    err->code = SUMAC_OK;
    sumac_query *query = new_outer_block(QUERY_SELECT, subcommand, settings, arena);
    query->select_list = parse_measures(subcommand, "Write it as a call: --agg 'sum(total)'.", arena, err);
    bool has_aggregate = false;
    for (size_t i = 0; i < query->select_list.count; i++)
        has_aggregate |= query->select_list.items[i].node->has_aggregate;
    if (!has_aggregate)
        report_usage_error(err, query->select_list.items[0].node->location,
                           "Write a call such as sum(x) or max(x). Keys go in --by.",
                           "--agg needs an aggregate");
    if (subcommand->per.count && subcommand->has_rollup)
        report_usage_error(err, (sumac_sql_location){},
                           "There, --limit alone keeps the first rows of each parent.",
                           "--per does not apply to a rollup or a tree");
    return finish_query(query, subcommand, arena, err);
}

/*
 * Parses and validates --agg as function names, as --values requires. parse_pivot_lists builds the calls once
 * the value columns are known.
 */
[[nodiscard]] static sumac_select_list parse_function_names(const sumac_subcommand_options *subcommand,
                                                            sumac_arena *arena, sumac_error *err)
{
    static const char *default_function[] = {"first"};
    sumac_select_list names = {};
    option_list_parse_items(
        &(sumac_option_list_context){.arena = arena, .err = err},
        subcommand->agg.count ? subcommand->agg : (sumac_string_list){default_function, 1}, &names);
    for (size_t i = 0; i < names.count; i++) {
        sumac_ast_node *name = names.items[i].node;
        name->text = copy_lowercase(name->text, arena);
        if (name->kind != AST_NAME)
            report_usage_error(err, name->location,
                               "Write --values COLUMN --agg sum, or --agg 'sum(COLUMN)' alone.",
                               "with --values, --agg takes only a function's name");
        else if (!is_row_count_name(name) && !find_public_aggregate(name->text.data))
            fail_unknown_function(err, name, true);
    }
    return names;
}

const sumac_query *query_from_pivot(const sumac_subcommand_options *subcommand,
                                    const sumac_query_settings *settings, sumac_arena *arena,
                                    sumac_error *err)
{
    err->code = SUMAC_OK;
    sumac_query *query = new_outer_block(QUERY_PIVOT, subcommand, settings, arena);
    if (subcommand->has_totals && subcommand->values.count && !subcommand->agg.count)
        report_usage_error(err, (sumac_sql_location){}, "Name the aggregate, as in --agg sum.",
                           "--totals does not apply to `first`, the default aggregate of --values");
    query->pivot.has_by = true;
    query->pivot.measures = subcommand->values.count
                                ? parse_function_names(subcommand, arena, err)
                                : parse_measures(subcommand, "Name it with --values COLUMN.", arena, err);
    return finish_query(query, subcommand, arena, err);
}

const sumac_query *query_from_unpivot(const sumac_subcommand_options *subcommand,
                                      const sumac_query_settings *settings, sumac_arena *arena,
                                      sumac_error *err)
{
    err->code = SUMAC_OK;
    return finish_query(
        query_new_select_all(arena, new_input_block(QUERY_UNPIVOT, subcommand, settings, arena)), subcommand,
        arena, err);
}

const sumac_query *query_from_profile(const sumac_subcommand_options *subcommand,
                                      const sumac_query_settings *settings, sumac_arena *arena,
                                      sumac_error *err)
{
    err->code = SUMAC_OK;
    return finish_query(new_input_block(QUERY_PROFILE, subcommand, settings, arena), subcommand, arena, err);
}

/*
 * Returns a position node if `member` matches the alias or text of one of `keys`, otherwise `member`. If
 * `adds_keys` (there is no --by), an unmatched member becomes a new key.
 */
static sumac_ast_node *resolve_set_member(const sumac_option_list_context *context, sumac_ast_node *member,
                                          bool adds_keys, sumac_select_list *keys)
{
    size_t index = 0;
    while (index < keys->count &&
           !(member->kind == AST_NAME && is_loose_name_match(keys->items[index].alias, member->text)) &&
           !text_equal(keys->items[index].source_text, member->location.text))
        index++;
    if (index == keys->count && adds_keys)
        select_list_append(context->arena, keys,
                           (sumac_select_item){.node = member, .source_text = member->location.text});
    return index < keys->count ? ast_new_position(context->arena, member->location, index) : member;
}

static sumac_ast_node *parse_grouping_sets(const sumac_option_list_context *context,
                                           const sumac_subcommand_options *subcommand,
                                           sumac_select_list *keys)
{
    if (!subcommand->has_rollup && !subcommand->has_cube && !subcommand->sets.count)
        return nullptr;
    sumac_ast_kind kind = subcommand->has_rollup ? AST_ROLLUP
                          : subcommand->has_cube ? AST_CUBE
                                                 : AST_GROUPING_SETS;
    sumac_ast_node *group_by = ast_node_new(context->arena, kind, (sumac_sql_location){}, TEXT(""));
    for (size_t i = 0; kind != AST_GROUPING_SETS && i < keys->count; i++)
        ast_add_arg(context->arena, group_by,
                    ast_new_position(context->arena, keys->items[i].node->location, i));
    option_list_parse_sets(context, subcommand->sets, group_by);
    for (size_t i = 0; kind == AST_GROUPING_SETS && i < group_by->args.count; i++) {
        sumac_ast_list members = group_by->args.items[i]->args;
        for (size_t j = 0; j < members.count; j++)
            members.items[j] = resolve_set_member(context, members.items[j], !subcommand->by.count, keys);
    }
    return keys->count ? group_by : nullptr;
}

static void parse_group_lists(const sumac_option_list_context *context, sumac_query *block)
{
    sumac_select_list measures = block->select_list;
    block->select_list = (sumac_select_list){};
    option_list_parse_items(context, block->subcommand->by, &block->select_list);
    block->group_by = parse_grouping_sets(context, block->subcommand, &block->select_list);
    block->key_count = block->select_list.count;
    for (size_t i = 0; i < measures.count; i++)
        select_list_append(context->arena, &block->select_list, measures.items[i]);
}

static sumac_select_item make_measure(const sumac_select_item *function, const sumac_select_item *value,
                                      sumac_arena *arena)
{
    sumac_text name = function->node->text;
    sumac_select_item measure = {
        .node = ast_add_arg(arena, ast_node_new(arena, AST_AGGREGATE, function->node->location, name),
                            value->node),
        .source_text =
            arena_printf(arena, "%s(%.*s)", name.data, (int)value->source_text.len, value->source_text.data)};
    if (text_equal(name, TEXT("len")))
        measure = make_count_star(function->node->location, name, arena);
    if (function->alias.len || value->alias.len)
        measure.alias = function->alias.len ? function->alias : value->alias;
    return measure;
}

static void parse_pivot_lists(const sumac_option_list_context *context,
                              const sumac_subcommand_options *subcommand, sumac_pivot_clause *pivot)
{
    option_list_parse_items(context, subcommand->on, &pivot->on);
    option_list_parse_items(context, subcommand->by, &pivot->by);
    option_list_parse_values(context, subcommand->in, pivot->on.count, &pivot->in_tuples);
    if (!subcommand->values.count)
        return;
    sumac_select_list functions = pivot->measures;
    sumac_select_list values = {};
    pivot->measures = (sumac_select_list){};
    option_list_parse_items(context, subcommand->values, &values);
    for (size_t i = 0; i < values.count; i++) {
        ast_list_append(context->arena, &pivot->values, values.items[i].node);
        for (size_t j = 0; j < functions.count; j++)
            select_list_append(context->arena, &pivot->measures,
                               make_measure(&functions.items[j], &values.items[i], context->arena));
    }
}

void subcommand_parse_lists(sumac_query *block, const sumac_relation *columns, sumac_arena *arena,
                            sumac_error *err)
{
    const sumac_subcommand_options *subcommand = block->subcommand;
    if (!subcommand)
        return;
    sumac_option_list_context context = {.arena = arena, .err = err, .columns = columns};
    if (block->kind == QUERY_PIVOT) {
        parse_pivot_lists(&context, subcommand, &block->pivot);
    } else if (block->kind == QUERY_SELECT) {
        parse_group_lists(&context, block);
    } else {
        option_list_parse_columns(&context, subcommand->keep, &block->unpivot.retained);
        option_list_parse_columns(&context,
                                  subcommand->unpivot.count ? subcommand->unpivot : subcommand->columns,
                                  &block->unpivot.unpivoted);
    }
    if (block->kind == QUERY_PROFILE && !subcommand->columns.count)
        ast_list_append(arena, &block->unpivot.unpivoted,
                        ast_node_new(arena, AST_STAR, block->location, TEXT("")));
}

sumac_ast_list subcommand_parse_order(const sumac_query *block, const sumac_relation *columns,
                                      const sumac_relation *outputs, sumac_arena *arena, sumac_error *err)
{
    if (!block->subcommand)
        return block->order_by;
    sumac_ast_list terms = {};
    sumac_option_list_context context = {.arena = arena, .err = err, .columns = columns, .outputs = outputs};
    option_list_parse_order(&context, block->subcommand->order_by, block->kind == QUERY_PIVOT, &terms);
    return terms;
}
