/* Plans a pivot as a grouping by the row keys followed by the ON keys, whose values become columns. */
#include "coordinator/sql/parser/subcommand.h"
#include "coordinator/sql/parser/window.h"
#include "coordinator/sql/planner/planning.h"

static void fail_role_conflict(sumac_planner *planner, const sumac_ast_node *node)
{
    sumac_text name = node->label.len ? node->label : node->location.text;
    report_usage_error(planner->err, node->location,
                       "A column can be only one of a row key, a column key and a value.",
                       "\"%.*s\" has two roles in the pivot", TEXT_ARG(name));
}

static void add_keys(sumac_planner *planner, const sumac_relation *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        sumac_ast_node *key = keys->entries[i]->value;
        if (find_group_key(planner, key) != HASH_MAP_NOT_FOUND)
            fail_role_conflict(planner, key);
        add_group_key(planner, key);
    }
}

static sumac_relation resolve_items(sumac_planner *planner, const sumac_name_scope *scope,
                                    sumac_select_list list)
{
    sumac_name_scope local_scope = {.source = scope->source, .source_alias = scope->source_alias};
    bind_select_list(planner, &local_scope, list);
    return local_scope.outputs;
}

static sumac_relation collect_unreferenced_columns(sumac_planner *planner, const sumac_relation *source)
{
    sumac_relation unreferenced = {};
    for (size_t i = 0; i < source->count; i++)
        if (!source->entries[i]->is_hidden && !source->entries[i]->is_referenced)
            relation_add_entry(&unreferenced, planner->arena, *source->entries[i]);
    return unreferenced;
}

static void append_entries(sumac_planner *planner, sumac_relation *dest, const sumac_relation *source)
{
    for (size_t i = 0; i < source->count; i++)
        relation_add_entry(dest, planner->arena, *source->entries[i]);
}

static sumac_relation resolve_measures(sumac_planner *planner, const sumac_name_scope *scope,
                                       sumac_select_list list)
{
    sumac_relation measures = resolve_items(planner, scope, list);
    if (!list.count)
        relation_add_entry(
            &measures, planner->arena,
            (sumac_relation_entry){.name = TEXT("count"),
                                   .value = make_resolved_aggregate(planner, "count", nullptr)});
    for (size_t i = 0; i < measures.count; i++)
        if (!measures.entries[i]->value->has_aggregate)
            report_usage_error(planner->err, measures.entries[i]->value->location,
                               "Use an aggregate such as sum(x) or first(x).",
                               "a pivot's measure must be an aggregate");
    check_unique_output_names(planner, &measures, "Give one of the measures another name with AS.");
    return measures;
}

/* Returns a condition that is true if the text of `key` equals element `key_index` of any of `tuples`. */
static sumac_expr lower_key_in_list(sumac_planner *planner, sumac_ast_node *key, sumac_ast_list tuples,
                                    size_t key_index)
{
    sumac_expr_pool *exprs = planner->plan->exprs;
    sumac_expr *args = ARENA_ARRAY(planner->arena, sumac_expr, tuples.count + 1);
    size_t count = 0;
    bool has_null = false;
    args[count++] = lower_listed_key(planner, key, tuples, key_index);
    for (size_t i = 0; i < tuples.count; i++) {
        const sumac_ast_node *value = tuples.items[i]->args.items[key_index];
        if (value->kind == AST_NULL)
            has_null = true;
        else
            args[count++] = expr_pool_add_string(exprs, value->text);
    }
    sumac_expr conditions[2];
    size_t condition_count = 0;
    if (count > 1)
        conditions[condition_count++] = lower_call(planner, exprs, key->location, "in", args, count);
    if (has_null)
        conditions[condition_count++] = lower_call(planner, exprs, key->location, "is null", args, 1);
    return condition_count == 1
               ? conditions[0]
               : lower_call(planner, exprs, key->location, "or", conditions, condition_count);
}

static sumac_expr lower_keys_in_lists(sumac_planner *planner, const sumac_relation *on, sumac_ast_list tuples)
{
    sumac_expr *conditions = ARENA_ARRAY(planner->arena, sumac_expr, on->count);
    for (size_t i = 0; i < on->count; i++)
        conditions[i] = lower_key_in_list(planner, on->entries[i]->value, tuples, i);
    return on->count == 1 ? conditions[0]
                          : lower_call(planner, planner->plan->exprs, (sumac_sql_location){}, "and",
                                       conditions, on->count);
}

/*
 * Sets plan->where to drop rows that match none of `tuples`, as --in requires. `tuples` may be a subset of
 * the cross product of the keys' values.
 */
static void add_in_list_filter(sumac_planner *planner, const sumac_relation *on, sumac_ast_list tuples)
{
    sumac_expr condition = lower_keys_in_lists(planner, on, tuples);
    if (on->count > 1 && tuples.count > 1) {
        sumac_expr *conditions = ARENA_ARRAY(planner->arena, sumac_expr, tuples.count);
        for (size_t i = 0; i < tuples.count; i++)
            conditions[i] = lower_keys_in_lists(planner, on, (sumac_ast_list){&tuples.items[i], 1});
        condition =
            lower_call(planner, planner->plan->exprs, (sumac_sql_location){}, "or", conditions, tuples.count);
    }
    planner->plan->where = condition;
    for (size_t i = 0; i < on->count; i++) {
        sumac_ast_node *key = on->entries[i]->value;
        sumac_expr listed_key = lower_listed_key(planner, key, tuples, i);
        if (listed_key != lower_row_expr(planner, key, USE_TEXT))
            planner->plan->keys[planner->plan->key_count - on->count + i] = listed_key;
    }
}

/*
 * With SQL's IN, a row whose ON keys are unlisted still produces an output row for its row keys. Maps those
 * ON keys to a sentinel value, whose cell aggregates no rows and is not output.
 */
static void map_unlisted_to_sentinel(sumac_planner *planner, const sumac_relation *on, sumac_ast_list tuples)
{
    sumac_plan *plan = planner->plan;
    size_t len = 1;
    for (size_t i = 0; i < plan->pivot.in_column_count * on->count; i++)
        len = MAX(len, plan->pivot.in_values[i].len + 1);
    sumac_expr sentinel = expr_pool_add_string(
        plan->exprs, (sumac_text){memset(arena_alloc(planner->arena, len), '-', len), len});
    planner->aggregate_filter = lower_keys_in_lists(planner, on, tuples);
    for (size_t i = 0; i < on->count; i++) {
        sumac_ast_node *key = on->entries[i]->value;
        const sumac_expr args[] = {planner->aggregate_filter, lower_listed_key(planner, key, tuples, i),
                                   sentinel};
        plan->keys[plan->key_count - on->count + i] =
            lower_call(planner, plan->exprs, key->location, "case", args, countof(args));
    }
}

static void plan_in_list(sumac_planner *planner, const sumac_query *query, const sumac_relation *on)
{
    sumac_plan *plan = planner->plan;
    sumac_ast_list tuples = query->pivot.in_tuples;
    plan->pivot.in_values = ARENA_ARRAY(&plan->arena, sumac_text, tuples.count * on->count);
    plan->pivot.in_aliases = ARENA_ARRAY(&plan->arena, sumac_text, tuples.count * on->count);
    plan->pivot.in_column_count = tuples.count;
    sumac_hash_map seen_tuples = {};
    for (size_t i = 0; i < tuples.count && !has_sql_error(planner->err); i++) {
        const sumac_ast_node *tuple = resolve_expression(planner, &(sumac_name_scope){}, tuples.items[i]);
        if (tuple->args.count != on->count)
            report_usage_error(
                planner->err, tuple->location, "With several --on keys, write --in '(2024,q1),(2024,q2)'.",
                "each listed column needs one value for each key, and there are %zu", on->count);
        if (hash_map_insert(&seen_tuples, planner->arena, HASH_MAP_KEY(tuple->expr_id), i) != i)
            report_usage_error(planner->err, tuple->location, "List each value once.",
                               "two output columns would be named %.*s", TEXT_ARG(tuple->location.text));
        for (size_t j = 0; j < on->count && !has_sql_error(planner->err); j++) {
            const sumac_ast_node *value = tuple->args.items[j];
            plan->pivot.in_aliases[i * on->count + j] =
                arena_copy(&plan->arena, tuples.items[i]->args.items[j]->label);
            plan->pivot.in_values[i * on->count + j] =
                value->kind == AST_NULL ? TEXT_NULL : arena_copy(&plan->arena, value->text);
        }
    }
    if (has_sql_error(planner->err))
        return;
    if (query->subcommand)
        add_in_list_filter(planner, on, tuples);
    else
        map_unlisted_to_sentinel(planner, on, tuples);
}

/*
 * Resolves a sort term. A name that is neither a row key nor a measure is assumed to be a pivot column, which
 * can be verified only at run time.
 */
static sumac_ast_node *resolve_sort_expression(sumac_planner *planner, const sumac_name_scope *scope,
                                               size_t by_count, sumac_ast_node *value)
{
    const sumac_relation *outputs = &scope->outputs;
    if (value->kind == AST_POSITION && value->position < by_count)
        return resolve_output_position(planner, outputs, value);
    if (value->kind != AST_NAME && value->kind != AST_POSITION && value->kind != AST_STRING)
        return resolve_expression(planner, scope, value);
    const sumac_relation_entry *output = relation_find_entry(outputs, value->text, planner->arena);
    if (!output && text_equal(value->text, TEXT("(all)")) && outputs->count == by_count + 1)
        output = outputs->entries[by_count];
    return output ? output->value : ast_node_new(planner->arena, AST_NAME, value->location, value->text);
}

static sumac_ast_list resolve_order(sumac_planner *planner, const sumac_name_scope *scope, size_t by_count,
                                    sumac_ast_list terms)
{
    sumac_ast_list order = {};
    for (size_t i = 0; i < terms.count; i++) {
        sumac_ast_node *value = terms.items[i]->args.items[0];
        bool is_all = value->kind == AST_STAR;
        for (size_t j = 0; j < (is_all ? by_count : 1); j++) {
            sumac_ast_node *term =
                ast_wrap_node(planner->arena, AST_ORDER, TEXT(""),
                              is_all ? scope->outputs.entries[j]->value
                                     : resolve_sort_expression(planner, scope, by_count, value));
            term->direction = terms.items[i]->direction;
            ast_list_append(planner->arena, &order, term);
        }
    }
    return order;
}

static void add_total_sets(sumac_planner *planner, const sumac_query *query, size_t by_count,
                           sumac_ast_list order)
{
    sumac_plan *plan = planner->plan;
    bool has_rollup = query->subcommand && query->subcommand->has_rollup;
    bool has_totals = query->subcommand && query->subcommand->has_totals;
    bool needs_row_totals = has_totals;
    for (size_t i = 0; i < order.count; i++)
        needs_row_totals |= order.items[i]->args.items[0]->kind != AST_NAME;
    if (!has_rollup && !needs_row_totals)
        return;
    check_grouping_key_limit(planner, query->location);
    for (size_t rolled_up_count = 0; rolled_up_count <= by_count && !has_sql_error(planner->err);
         rolled_up_count++) {
        if (rolled_up_count && !has_rollup && !(has_totals && rolled_up_count == by_count))
            continue;
        sumac_grouping_set row_set = grouping_set_from_range(by_count - rolled_up_count, by_count);
        add_grouping_set(planner, row_set);
        if (needs_row_totals)
            add_grouping_set(planner, row_set | grouping_set_from_range(by_count, plan->key_count));
    }
    plan->pivot.has_total_column = has_totals;
    plan->finalize.orders_siblings = by_count && (has_rollup || has_totals);
    plan->finalize.layout = plan->finalize.orders_siblings ? LAYOUT_ROLLUP : LAYOUT_FLAT;
}

static void plan_result(sumac_planner *planner, const sumac_query *query, const sumac_result_clauses *result)
{
    const sumac_subcommand_options *subcommand = query->subcommand;
    sumac_pivot *pivot = &planner->plan->pivot;
    sumac_ast_node *first_seen = nullptr;
    sumac_ast_node *cell_row_count = nullptr;
    if (subcommand && subcommand->orders_by_first_seen) {
        first_seen = make_resolved_aggregate(planner, "first_position", nullptr);
        plan_aggregates(planner, first_seen);
    }
    if (subcommand && subcommand->values.count && !subcommand->agg.count) {
        cell_row_count = make_resolved_aggregate(planner, "count", nullptr);
        plan_aggregates(planner, cell_row_count);
    }
    plan_grouped_result(planner, result);
    if (first_seen)
        pivot->first_position = lower_group_expr(planner, first_seen, USE_RAW);
    if (cell_row_count)
        pivot->cell_row_count = lower_group_expr(planner, cell_row_count, USE_RAW);
    if (subcommand && subcommand->fill)
        pivot->fill = arena_copy(&planner->plan->arena, text_from_string(subcommand->fill));
}

static sumac_text join_names(sumac_arena *arena, const sumac_relation *keys)
{
    sumac_buffer names = {};
    for (size_t i = 0; i < keys->count; i++)
        buffer_printf(&names, "%s%.*s", i ? ", " : "", TEXT_ARG(keys->entries[i]->name));
    sumac_text copy = arena_copy(arena, buffer_get_text(&names));
    buffer_free(&names);
    return copy;
}

static bool is_count(const sumac_ast_node *node)
{
    return node->kind == AST_AGGREGATE && agg_find_function(node->text.data)->flags & AGG_IS_COUNT;
}

/* Replaces `measure` by its percentage of the sum within `keys`. */
static void convert_to_percentage(sumac_planner *planner, sumac_relation_entry *measure,
                                  const sumac_relation *keys)
{
    sumac_arena *arena = planner->arena;
    sumac_ast_node *value = measure->value;
    bool is_sum = value->kind == AST_AGGREGATE && text_equal(value->text, TEXT("sum"));
    if (!(is_sum || is_count(value)) || value->is_distinct || text_equal(value->text, TEXT("count_distinct")))
        report_usage_error(planner->err, value->location, "Name the aggregate, as in --agg sum.",
                           "--percent takes only sums and counts that add up");
    sumac_ast_list partition = {};
    for (size_t i = 0; i < keys->count; i++)
        ast_list_append(arena, &partition, keys->entries[i]->value);
    sumac_ast_node *part = ast_add_arg(arena, ast_wrap_node(arena, AST_CALL, TEXT("*"), value),
                                       ast_node_new(arena, AST_NUMBER, value->location, TEXT("100")));
    measure->value = assign_tree_ids(planner, window_share_new(arena, part, value, partition));
}

void plan_pivot(sumac_planner *planner, sumac_query *query, sumac_name_scope *scope)
{
    const sumac_pivot_clause *clause = &query->pivot;
    sumac_relation on = resolve_items(planner, scope, clause->on);
    sumac_relation measures = resolve_measures(planner, scope, clause->measures);
    sumac_relation by = clause->has_by ? resolve_items(planner, scope, clause->by)
                                       : collect_unreferenced_columns(planner, scope->source);
    planner->plan->pivot.on_key_count = on.count;
    planner->plan->pivot.on_key_names = join_names(&planner->plan->arena, &on);
    add_keys(planner, &by);
    add_keys(planner, &on);
    check_unique_output_names(planner, &by, "Give one of them another name with AS.");
    for (size_t i = 0; i < clause->values.count; i++) {
        const sumac_ast_node *value = resolve_expression(planner, scope, clause->values.items[i]);
        if (find_group_key(planner, value) != HASH_MAP_NOT_FOUND)
            fail_role_conflict(planner, value);
    }

    append_entries(planner, &scope->outputs, &by);
    append_entries(planner, &scope->outputs, &measures);
    sumac_result_clauses result = {.outputs = &scope->outputs};
    sumac_name_scope condition_scope = {.source = scope->source, .source_alias = scope->source_alias};
    append_entries(planner, &condition_scope.outputs, &scope->outputs);
    append_entries(planner, &condition_scope.outputs, &on);
    add_where_condition(planner, &condition_scope, query->where);
    if (query->having)
        result.having = resolve_expression(planner, &condition_scope, query->having);
    result.order = resolve_order(
        planner, scope, by.count,
        subcommand_parse_order(query, scope->source, &scope->outputs, planner->arena, planner->err));

    sumac_pivot *pivot = &planner->plan->pivot;
    pivot->has_measure_suffix = clause->appends_measure_name || measures.count > 1;
    if (clause->in_tuples.count)
        plan_in_list(planner, query, &on);
    else
        pivot->column_limit = query->settings->max_pivot_columns;
    add_total_sets(planner, query, by.count, result.order);
    const char *percent = query->subcommand ? query->subcommand->percent : nullptr;
    for (size_t i = 0; percent && i < measures.count; i++)
        convert_to_percentage(planner, scope->outputs.entries[by.count + i],
                              strcmp(percent, "row") == 0      ? &by
                              : strcmp(percent, "column") == 0 ? &on
                                                               : &(sumac_relation){});
    plan_result(planner, query, &result);
    for (size_t i = 0; percent && i < measures.count; i++)
        planner->plan->outputs[by.count + i].is_count = is_count(measures.entries[i]->value);
}
