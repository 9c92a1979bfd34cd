/*
 * Plans a SELECT, including the `group` and `unpivot` subcommands, as a row stream, a row sort or a grouping.
 */
#include "coordinator/sql/parser/option_list.h"
#include "coordinator/sql/parser/subcommand.h"
#include "coordinator/sql/parser/window.h"
#include "coordinator/sql/planner/nested.h"
#include "coordinator/sql/planner/planning.h"

static sumac_ast_node *make_order_term(sumac_planner *planner, const sumac_ast_node *term,
                                       sumac_ast_node *value)
{
    sumac_ast_node *resolved = ast_wrap_node(planner->arena, AST_ORDER, TEXT(""), value);
    resolved->location = term->location;
    resolved->direction = term->direction;
    return resolved;
}

/* Resolves ORDER BY terms. Unlike in other clauses, an output name takes precedence over a source column. */
static sumac_ast_list resolve_order(sumac_planner *planner, const sumac_name_scope *scope,
                                    sumac_ast_list terms)
{
    sumac_ast_list order = {};
    for (size_t i = 0; i < terms.count; i++) {
        const sumac_ast_node *term = terms.items[i];
        const sumac_ast_node *value = term->args.items[0];
        const sumac_relation_entry *output =
            value->kind == AST_NAME ? relation_find_entry(&scope->outputs, value->text, planner->arena)
                                    : nullptr;
        if (value->kind == AST_STAR) {
            for (size_t j = 0; j < scope->outputs.count; j++)
                ast_list_append(planner->arena, &order,
                                make_order_term(planner, term, scope->outputs.entries[j]->value));
        } else if (value->kind == AST_POSITION) {
            ast_list_append(
                planner->arena, &order,
                make_order_term(planner, term, resolve_output_position(planner, &scope->outputs, value)));
        } else {
            if (value->kind == AST_STRING)
                report_usage_error(planner->err, value->location, "A column's name goes in double quotes.",
                                   "ordering by a constant string has no effect");
            ast_list_append(
                planner->arena, &order,
                make_order_term(planner, term,
                                output ? output->value : resolve_expression(planner, scope, value)));
        }
    }
    return order;
}

static void add_keys(sumac_planner *planner, const sumac_query *query, const sumac_name_scope *scope)
{
    for (size_t i = 0; i < scope->outputs.count; i++) {
        sumac_ast_node *value = scope->outputs.entries[i]->value;
        if (i < query->key_count && add_group_key(planner, value) != i && query->group_by)
            report_usage_error(planner->err, value->location, nullptr,
                               "with subtotals, a key can only be specified once");
        if (query->is_distinct ||
            (query->groups_by_all && value->has_column_ref && !value->has_aggregate && !value->has_window))
            add_group_key(planner, value);
    }
    if (query->group_by)
        plan_group_by(planner, scope, query->group_by, query->key_count > 0);
}

/* Appends the grouping_id column, which is the last output of a subcommand with subtotals. */
static void add_grouping_id(sumac_planner *planner, sumac_relation *outputs)
{
    sumac_ast_node *grouping =
        ast_node_new(planner->arena, AST_GROUPING, (sumac_sql_location){}, TEXT("grouping"));
    for (size_t i = 0; i < planner->keys.count; i++)
        ast_add_arg(planner->arena, grouping, planner->keys.items[i]);
    relation_add_entry(
        outputs, planner->arena,
        (sumac_relation_entry){.name = TEXT("grouping_id"), .value = assign_expr_id(planner, grouping)});
}

/*
 * Returns true if the grouping sets equal ROLLUP over all keys and the outputs list the keys in the same
 * order.
 */
static bool is_full_rollup(const sumac_plan *plan)
{
    if (plan->set_count != plan->key_count + 1)
        return false;
    for (size_t i = 0; i < plan->set_count; i++)
        if (plan->sets[i] != grouping_set_from_range(plan->key_count - i, plan->key_count))
            return false;
    size_t output_key_count = 0;
    for (size_t i = 0; i < plan->output_count; i++) {
        uint64_t bit = plan->outputs[i].field.key_bit;
        if (bit && bit != UINT64_C(1) << output_key_count++)
            return false;
    }
    return output_key_count == plan->key_count;
}

static sumac_result_layout choose_layout(const sumac_plan *plan)
{
    if (plan->set_count == 1 && plan->sets[0] == 0)
        return LAYOUT_FLAT;
    bool keeps_hierarchy = plan->finalize.orders_siblings ||
                           (!plan->finalize.order_count && plan->limit == LIMIT_NONE && !plan->offset);
    return keeps_hierarchy && is_full_rollup(plan) ? LAYOUT_ROLLUP : LAYOUT_SETS;
}

/* Plans --limit N --per KEYS as row_number() OVER (PARTITION BY keys ORDER BY terms) <= N. */
static void add_per_limit(sumac_planner *planner, const sumac_subcommand_options *subcommand,
                          const sumac_name_scope *scope, sumac_result_clauses *result)
{
    sumac_arena *arena = planner->arena;
    sumac_ast_list terms = {};
    option_list_parse_order(&(sumac_option_list_context){arena, planner->err, scope->source, &scope->outputs},
                            subcommand->per, false, &terms);
    sumac_window_spec spec = {.order = result->order, .separates_levels = true};
    result->order = resolve_order(planner, scope, terms);
    for (size_t i = 0; i < result->order.count; i++)
        ast_list_append(arena, &spec.partition, result->order.items[i]->args.items[0]);
    for (size_t i = 0; i < spec.order.count; i++)
        ast_list_append(arena, &result->order, spec.order.items[i]);
    const sumac_sql_location location = {};
    sumac_ast_node *row_number =
        window_call_new(arena, ast_node_new(arena, AST_CALL, location, TEXT("row_number")), &spec);
    sumac_ast_node *limit =
        ast_node_new(arena, AST_NUMBER, location, arena_printf(arena, "%ju", (uintmax_t)subcommand->limit));
    result->per_limit = assign_tree_ids(
        planner, ast_add_arg(arena, ast_wrap_node(arena, AST_CALL, TEXT("<="), row_number), limit));
}

static void plan_grouping(sumac_planner *planner, const sumac_query *query, sumac_name_scope *scope)
{
    sumac_plan *plan = planner->plan;
    if (query->subcommand && query->subcommand->fills_gaps && !has_sql_error(planner->err))
        convert_date_keys(planner, &scope->outputs, MIN(query->key_count, scope->outputs.count));
    add_keys(planner, query, scope);
    bool has_grouping_id = query->subcommand && query->group_by;
    if (has_grouping_id)
        add_grouping_id(planner, &scope->outputs);
    sumac_result_clauses result = {.outputs = &scope->outputs};
    if (query->having)
        result.having = resolve_expression(planner, scope, query->having);
    if (query->qualify)
        result.qualify = resolve_expression(planner, scope, query->qualify);
    result.order = resolve_order(
        planner, scope,
        subcommand_parse_order(query, scope->source, &scope->outputs, planner->arena, planner->err));
    result.fills_gaps = query->subcommand && query->subcommand->fills_gaps;
    if (query->subcommand && query->subcommand->per.count)
        add_per_limit(planner, query->subcommand, scope, &result);
    plan_grouped_result(planner, &result);
    if (has_sql_error(planner->err))
        return;

    if (has_grouping_id)
        plan->outputs[plan->output_count - 1].field.role = ROLE_GROUPING_ID;
    plan->finalize.orders_siblings = query->subcommand && query->subcommand->has_rollup;
    plan->finalize.layout = choose_layout(plan);
    plan->finalize.warns_of_unique_keys = plan->key_count && !query->is_distinct && !query->is_stage;
}

/* Returns the aggregate that takes `value` from the first row of a group in `order`, or `value` if it is the
 * same in all rows. */
static sumac_ast_node *select_from_first_row(sumac_planner *planner, sumac_ast_node *value,
                                             sumac_ast_list order)
{
    if (!value->has_column_ref || find_group_key(planner, value) != HASH_MAP_NOT_FOUND)
        return value;
    sumac_ast_node *call = ast_wrap_node(planner->arena, AST_AGGREGATE, TEXT("first"), value);
    call->is_passthrough = true;
    for (size_t i = 0; i < order.count; i++)
        if (find_group_key(planner, order.items[i]->args.items[0]) == HASH_MAP_NOT_FOUND)
            ast_add_arg(planner->arena, call, assign_expr_id(planner, order.items[i]));
    return assign_expr_id(planner, call);
}

static void plan_distinct_on(sumac_planner *planner, const sumac_query *query, sumac_name_scope *scope)
{
    sumac_ast_list keys = resolve_order(planner, scope, query->distinct_on),
                   order = resolve_order(planner, scope, query->order_by);
    for (size_t i = 0; i < keys.count; i++)
        add_group_key(planner, keys.items[i]->args.items[0]);
    sumac_result_clauses result = {.outputs = &scope->outputs};
    for (size_t i = 0; i < order.count; i++)
        ast_list_append(
            planner->arena, &result.order,
            make_order_term(planner, order.items[i],
                            select_from_first_row(planner, order.items[i]->args.items[0], order)));
    for (size_t i = 0; i < scope->outputs.count; i++)
        scope->outputs.entries[i]->value =
            select_from_first_row(planner, scope->outputs.entries[i]->value, order);
    plan_grouped_result(planner, &result);
}

static void plan_row_order(sumac_planner *planner, sumac_ast_list order)
{
    sumac_plan *plan = planner->plan;
    for (size_t i = 0; i < order.count; i++) {
        sumac_expr expr = lower_row_expr_as_scalar(planner, order.items[i]->args.items[0], USE_RAW);
        expr = lower_sort_value(planner, plan->exprs, order.items[i]->location, expr);
        if (!has_sql_error(planner->err))
            *ARENA_PUSH(&plan->arena, plan->row_order, plan->row_order_count) =
                (sumac_order_term){.expr = expr,
                                   .direction = order.items[i]->direction,
                                   .hints = expr_pool_get_hints(plan->exprs, expr)};
    }
}

/*
 * Forwards the `names` that an open-ended input may have outside its sample. They may also be the next
 * stage's aliases, so a field that no row has is removed from the result instead of failing this stage.
 */
static void add_unsampled_fields(sumac_planner *planner, const sumac_relation *names,
                                 const sumac_name_scope *scope, sumac_relation *forwarded)
{
    for (size_t i = 0; planner->schema.is_open_ended && scope->source->is_open && i < names->count; i++) {
        sumac_text name = names->entries[i]->name;
        if (relation_find_entry(&scope->outputs, name, planner->arena) ||
            relation_find_entry(scope->source, name, planner->arena) ||
            relation_find_entry(&planner->schema.columns, name, planner->arena))
            continue;
        const sumac_relation_entry *entry = unified_schema_assume_column(planner, name);
        if (entry) {
            entry->value->column->spec.is_unconfirmed = false;
            relation_add_entry(forwarded, planner->arena, *entry);
        }
    }
}

/*
 * Returns the hidden columns that the next stage may name: the fields of unnested items, and those such as
 * _file that `SELECT *` passes on.
 */
static sumac_relation find_forwarded_columns(sumac_planner *planner, const sumac_query *query,
                                             const sumac_name_scope *scope)
{
    sumac_relation names = {}, forwarded = {};
    for (size_t i = 0; i < query->consumer_names.count; i++) {
        sumac_text name = query->consumer_names.items[i]->text;
        const char *dot = memchr(name.data, '.', name.len);
        relation_add_entry(&names, planner->arena, (sumac_relation_entry){.name = name});
        if (dot)
            relation_add_entry(
                &names, planner->arena,
                (sumac_relation_entry){.name = text_from_range(dot + 1, name.data + name.len)});
    }
    add_item_fields(planner, &scope->outputs, query_is_shared(query) ? nullptr : &names, &forwarded);
    if (!scope->outputs.is_open)
        return forwarded;
    for (size_t i = 0; i < scope->source->count; i++) {
        const sumac_relation_entry *entry = scope->source->entries[i];
        if (entry->is_hidden && !entry->qualifier.len &&
            !relation_find_entry(&scope->outputs, entry->name, planner->arena) &&
            !relation_find_exact(&forwarded, entry->name) &&
            (query_is_shared(query) || relation_find_entry(&names, entry->name, planner->arena)))
            relation_add_entry(&forwarded, planner->arena, *entry);
    }
    add_unsampled_fields(planner, &names, scope, &forwarded);
    return forwarded;
}

static void plan_rows(sumac_planner *planner, const sumac_query *query, const sumac_name_scope *scope)
{
    sumac_plan *plan = planner->plan;
    if (scope->outputs.count == 0)
        return;
    sumac_relation outputs = {};
    sumac_relation forwarded =
        query->is_stage ? find_forwarded_columns(planner, query, scope) : (sumac_relation){};
    for (size_t i = 0; i < scope->outputs.count; i++)
        relation_add_entry(&outputs, planner->arena, *scope->outputs.entries[i]);
    for (size_t i = 0; i < forwarded.count; i++)
        relation_add_entry(&outputs, planner->arena, *forwarded.entries[i]);
    sumac_result_clauses result = {
        .outputs = &outputs,
        .qualify = query->qualify ? resolve_expression(planner, scope, query->qualify) : nullptr,
        .order = resolve_order(planner, scope, query->order_by)};
    if (query_has_windows(query)) {
        plan_windowed_rows(planner, &result);
    } else {
        plan_streamed_result(planner, &outputs);
        plan_row_order(planner, result.order);
    }
    for (size_t i = scope->outputs.count; i < plan->output_count; i++)
        plan->outputs[i].field.role = ROLE_HIDDEN;
}

void plan_select(sumac_planner *planner, sumac_query *query, sumac_name_scope *scope)
{
    bind_select_list(planner, scope, query->select_list);
    add_where_condition(planner, scope, query->where);
    plan_unnest_calls(planner, &scope->outputs);
    if (!scope->outputs.count && !planner->schema.all_inputs_empty)
        report_usage_error(planner->err, query->location, nullptr, "the query selects no column");

    if (query->distinct_on.count && scope->outputs.count)
        plan_distinct_on(planner, query, scope);
    else if (query->is_distinct ? scope->outputs.count > 0 : query_has_aggregation(query))
        plan_grouping(planner, query, scope);
    else
        plan_rows(planner, query, scope);
    if (query->is_stage && !query->has_positional_outputs)
        check_unique_output_names(planner, &scope->outputs, "Give one of them another name with AS.");
}
