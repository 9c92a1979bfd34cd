/* Plans unnest() and --unnest as an operator, whose columns take the place of the calls. */
#include "common/value/nested_hints.h"
#include "coordinator/sql/parser/option_list.h"
#include "coordinator/sql/parser/suggestion.h"
#include "coordinator/sql/planner/nested.h"

/* Where the values of an item column come from. */
typedef struct sumac_item_source {
    size_t operator_index;
    sumac_expr list;
    sumac_text list_name;
    sumac_text nested_hints; /* of the list */
    sumac_relation members;  /* the members that have a column, by path */
} sumac_item_source;

/* The calls of one SELECT, which share an operator. */
typedef struct {
    sumac_ast_list columns; /* each has the `expr_id` of its call */
    size_t operator_index;
} unnest_group;

static size_t add_operator(sumac_planner *planner)
{
    sumac_plan *plan = planner->plan;
    sumac_operator_plan *spec = ARENA_PUSH(&plan->arena, plan->operators, plan->operator_count);
    spec->kind = OPERATOR_UNNEST;
    *ARENA_PUSH(&plan->arena, spec->exprs, spec->expr_count) = expr_pool_add_bool(plan->exprs, true);
    return plan->operator_count - 1;
}

/* Returns a new column for the values at `path`, which is ITEMS_PATH or that of a field. */
static sumac_ast_node *add_output(sumac_planner *planner, const sumac_item_source *source, sumac_text path,
                                  sumac_text name)
{
    sumac_plan *plan = planner->plan;
    sumac_ast_node *node = make_generated_column(planner, COLUMN_DERIVED, name);
    sumac_plan_column *column = &node->column->spec;
    bool is_sampled = nested_hints_find(source->nested_hints, path, &node->column->hints);
    bool is_field = !text_equal(path, ITEMS_PATH);
    column->is_unconfirmed = is_field && !is_sampled && source->nested_hints.len;
    column->nested_hints = nested_hints_descend(source->nested_hints, path, planner->arena);
    sumac_operator_plan *spec = &plan->operators[source->operator_index];
    *ARENA_PUSH(&plan->arena, spec->exprs, spec->expr_count) = source->list;
    *ARENA_PUSH(&plan->arena, spec->exprs, spec->expr_count) =
        expr_pool_add_string(plan->exprs, is_field ? text_skip(path, 1) : TEXT_NULL);
    *ARENA_PUSH(&plan->arena, spec->output_columns, spec->output_count) =
        project_column(planner, node->column);
    return node;
}

static const sumac_unified_column *find_column(sumac_planner *planner, const sumac_ast_node *node)
{
    node = node->kind == AST_COLUMN ? node : find_item_member(planner, node);
    return node ? node->column : nullptr;
}

sumac_text get_nested_hints(sumac_planner *planner, const sumac_ast_node *node)
{
    const sumac_unified_column *column = find_column(planner, node);
    return column ? column->spec.nested_hints : TEXT("");
}

static sumac_ast_node *add_item_column(sumac_planner *planner, size_t operator_index, sumac_ast_node *list,
                                       sumac_text name)
{
    sumac_item_source *source = ARENA_NEW(planner->arena, sumac_item_source);
    const sumac_unified_column *column = find_column(planner, list);
    *source = (sumac_item_source){.operator_index = operator_index,
                                  .list = lower_row_expr(planner, list, USE_TEXT),
                                  .list_name = column ? column->spec.name : name,
                                  .nested_hints = get_nested_hints(planner, list)};
    sumac_ast_node *node = add_output(planner, source, ITEMS_PATH, name);
    node->column->item_source = source;
    return node;
}

/* Returns the items that `node` is a field of, and appends its path to `*path`. Returns NULL for any other
 * node. */
static sumac_item_source *find_item_path(sumac_planner *planner, const sumac_ast_node *node, sumac_text *path)
{
    if (node->kind == AST_COLUMN)
        return node->column->item_source;
    sumac_item_source *source =
        ast_is_call(node, "nested field") ? find_item_path(planner, node->args.items[0], path) : nullptr;
    if (source)
        *path = arena_printf(planner->arena, "%s.%s", path->data, node->args.items[1]->text.data);
    return source;
}

/* Returns the sampled path that equals `path`, else one that matches it loosely, else `path`. */
static sumac_text match_sampled_path(sumac_text nested_hints, sumac_text path)
{
    sumac_text match = path, sampled;
    sumac_type_hints hints;
    for (sumac_cursor in = cursor_from_text(nested_hints);
         nested_hints.len && nested_hints_next(&in, &sampled, &hints);) {
        if (text_equal(sampled, path))
            return path;
        match = match.data == path.data && is_loose_name_match(sampled, path) ? sampled : match;
    }
    return match;
}

static void fail_missing_field(sumac_planner *planner, const sumac_item_source *source, sumac_text path,
                               sumac_sql_location location)
{
    sumac_suggestion suggestion = {.input = text_skip(path, 1)};
    sumac_text sampled;
    sumac_type_hints hints;
    for (sumac_cursor in = cursor_from_text(source->nested_hints);
         source->nested_hints.len && nested_hints_next(&in, &sampled, &hints);)
        if (!memchr(sampled.data, '[', sampled.len))
            suggestion_add_candidate(&suggestion, text_skip(sampled, 1));
    if (report_usage_error(planner->err, location, nullptr, "no item of \"%.*s\" has a field \"%.*s\"",
                           TEXT_ARG(source->list_name), TEXT_ARG(suggestion.input)) &&
        suggestion.best_match.len)
        sumac_set_hint(planner->err, "Did you mean \"%.*s\"?", TEXT_ARG(suggestion.best_match));
}

static sumac_ast_node *find_or_add_field(sumac_planner *planner, sumac_item_source *source, sumac_text path,
                                         sumac_sql_location location)
{
    path = match_sampled_path(source->nested_hints, path);
    const sumac_relation_entry *member = relation_find_exact(&source->members, path);
    if (member)
        return member->value;
    sumac_text name = arena_printf(planner->arena, "%.*s%.*s", (int)source->list_name.len,
                                   source->list_name.data, (int)path.len, path.data);
    if (text_equal(name, planner->schema.missing_column))
        fail_missing_field(planner, source, path, location);
    sumac_ast_node *column = add_output(planner, source, path, name);
    relation_add_entry(&source->members, planner->arena,
                       (sumac_relation_entry){.name = path, .value = column});
    return column;
}

sumac_ast_node *find_item_member(sumac_planner *planner, const sumac_ast_node *node)
{
    sumac_text path = TEXT("");
    sumac_item_source *source = find_item_path(planner, node, &path);
    return source && path.len ? find_or_add_field(planner, source, path, node->location) : nullptr;
}

static void add_field_entry(sumac_planner *planner, const sumac_relation_entry *item, sumac_text path,
                            sumac_relation *fields)
{
    sumac_text name = arena_printf(planner->arena, "%.*s%.*s", (int)item->name.len, item->name.data,
                                   (int)path.len, path.data);
    if (path.data[0] == '.' && !memchr(path.data, '[', path.len) && !relation_find_exact(fields, name))
        relation_add_entry(
            fields, planner->arena,
            (sumac_relation_entry){.name = name,
                                   .value = find_or_add_field(planner, item->value->column->item_source, path,
                                                              item->value->location),
                                   .is_hidden = true});
}

void add_item_fields(sumac_planner *planner, const sumac_relation *columns, const sumac_relation *names,
                     sumac_relation *fields)
{
    for (size_t i = 0; i < columns->count; i++) {
        const sumac_relation_entry *item = columns->entries[i];
        if (item->value->kind != AST_COLUMN || !item->value->column->item_source)
            continue;
        sumac_text packed = item->value->column->item_source->nested_hints, path;
        sumac_type_hints hints;
        for (sumac_cursor in = cursor_from_text(packed);
             !names && packed.len && nested_hints_next(&in, &path, &hints);)
            add_field_entry(planner, item, path, fields);
        for (size_t j = 0; names && j < names->count; j++) {
            sumac_text name = names->entries[j]->name;
            /* The prefix may also be the next stage's alias for this one. */
            if (name.len > item->name.len + 1 && text_starts_with(name, item->name) &&
                !relation_find_exact(columns, name) &&
                !relation_find_exact(columns, text_skip(name, item->name.len + 1)))
                add_field_entry(planner, item, text_skip(name, item->name.len), fields);
        }
    }
}

static bool is_unnest_call(const sumac_ast_node *node)
{
    return node->kind == AST_CALL && text_equal(node->text, TEXT("unnest")) && node->args.count == 1 &&
           !node->has_aggregate;
}

/* Replaces each unnest call in `node` by its column. Only if `may_add`, a new call joins `group`. */
static void replace_calls(sumac_planner *planner, sumac_ast_node *node, bool may_add, unnest_group *group)
{
    if (!is_unnest_call(node)) {
        for (size_t i = 0; i < node->args.count; i++) {
            replace_calls(planner, node->args.items[i], may_add, group);
            node->has_column_ref |= node->kind == AST_CALL && node->args.items[i]->has_column_ref;
        }
        return;
    }
    size_t index = 0;
    while (index < group->columns.count && group->columns.items[index]->expr_id != node->expr_id)
        index++;
    if (index == group->columns.count) {
        if (!may_add)
            return;
        group->operator_index = index ? group->operator_index : add_operator(planner);
        sumac_ast_node *column =
            add_item_column(planner, group->operator_index, node->args.items[0], node->location.text);
        column->expr_id = node->expr_id;
        column->label = TEXT("");
        ast_list_append(planner->arena, &group->columns, column);
    }
    sumac_sql_location location = node->location;
    *node = *group->columns.items[index];
    node->location = location;
}

static bool reads_items(const sumac_ast_node *node, size_t operator_index)
{
    const sumac_item_source *source = node->kind == AST_COLUMN ? node->column->item_source : nullptr;
    bool is_read = source && source->operator_index == operator_index;
    for (size_t i = 0; i < node->args.count && !is_read; i++)
        is_read = reads_items(node->args.items[i], operator_index);
    return is_read;
}

void plan_unnest_calls(sumac_planner *planner, const sumac_relation *outputs)
{
    unnest_group group = {};
    for (size_t i = 0; i < outputs->count; i++)
        replace_calls(planner, outputs->entries[i]->value, true, &group);
    /* The conditions that need no item also run first, so that they can guard the list. */
    for (size_t i = 0; group.columns.count && i < planner->conditions.count; i++) {
        sumac_ast_node *condition = planner->conditions.items[i];
        replace_calls(planner, condition, false, &group);
        if (reads_items(condition, group.operator_index))
            continue;
        sumac_expr lowered = lower_row_expr(planner, condition, USE_CONDITION);
        sumac_expr *guard = &planner->plan->operators[group.operator_index].exprs[0];
        *guard = lower_conjunction(planner, *guard, lowered);
    }
}

void plan_unnest_option(sumac_planner *planner, sumac_string_list columns, sumac_name_scope *scope)
{
    sumac_select_list lists = {};
    option_list_parse_items(
        &(sumac_option_list_context){.arena = planner->arena, .err = planner->err, .columns = scope->source},
        columns, &lists);
    for (size_t i = 0; i < lists.count && !has_sql_error(planner->err); i++) {
        sumac_ast_node *list = resolve_row_expression(planner, scope, lists.items[i].node, "--unnest");
        sumac_text name = lists.items[i].alias.len ? lists.items[i].alias
                          : list->label.len        ? list->label
                                                   : lists.items[i].source_text;
        sumac_relation_entry item = {.name = name,
                                     .value = add_item_column(planner, add_operator(planner), list, name)};
        sumac_relation *relation = ARENA_NEW(planner->arena, sumac_relation);
        relation->is_open = scope->source->is_open;
        for (size_t j = 0; j < scope->source->count; j++) {
            const sumac_relation_entry *entry = scope->source->entries[j];
            bool is_replaced = text_equal(entry->name, name);
            if (is_replaced || !text_starts_with(entry->name, name) || entry->name.data[name.len] != '.')
                relation_add_entry(relation, planner->arena, is_replaced ? item : *entry);
        }
        if (!relation_find_exact(relation, name))
            relation_add_entry(relation, planner->arena, item);
        scope->source = relation;
    }
}
