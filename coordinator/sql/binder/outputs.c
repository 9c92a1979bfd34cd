/* Binds the outputs of a query block: expands stars and patterns, and derives output names. */
#include "common/base/utf8.h"
#include "coordinator/sql/binder/binder.h"
#include "coordinator/sql/parser/lexer.h"

/* Returns true if `name` matches `pattern`, in which `*` is the only wildcard. */
static bool matches_wildcard(sumac_text pattern, sumac_text name)
{
    size_t pattern_index = 0;
    size_t backtrack_pattern_index = 0; /* the index after the last `*` in `pattern` */
    size_t backtrack_name_index = 0;
    for (size_t i = 0; i < name.len;) {
        if (pattern_index < pattern.len && pattern.data[pattern_index] == '*') {
            backtrack_pattern_index = ++pattern_index;
            backtrack_name_index = i;
        } else if (pattern_index < pattern.len && pattern.data[pattern_index] == name.data[i]) {
            pattern_index++;
            i++;
        } else if (backtrack_pattern_index) {
            pattern_index = backtrack_pattern_index;
            i = ++backtrack_name_index;
        } else {
            return false;
        }
    }
    while (pattern_index < pattern.len && pattern.data[pattern_index] == '*')
        pattern_index++;
    return pattern_index == pattern.len;
}

static void select_by_wildcard(sumac_planner *planner, const sumac_relation *source, sumac_text pattern,
                               bool normalizes_names, sumac_relation *selected)
{
    for (size_t i = 0; i < source->count; i++) {
        const sumac_relation_entry *entry = source->entries[i];
        sumac_text name =
            normalizes_names ? copy_lowercase(text_trim(entry->name), planner->arena) : entry->name;
        if (!entry->is_hidden && matches_wildcard(pattern, name))
            relation_add_entry(selected, planner->arena, *entry);
    }
}

/*
 * Appends the columns whose name matches `regex`, by constant-folding regexp_matches. A temporary expression
 * pool keeps these calls out of the plan.
 */
static void select_by_regex(sumac_planner *planner, const sumac_relation *source, const sumac_ast_node *regex,
                            sumac_relation *selected)
{
    sumac_expr_pool *exprs = expr_pool_new(&planner->plan->input.time_rules);
    for (size_t i = 0; i < source->count; i++) {
        const sumac_relation_entry *entry = source->entries[i];
        const sumac_expr args[] = {expr_pool_add_string(exprs, entry->name),
                                   expr_pool_add_string(exprs, regex->text)};
        sumac_expr call;
        if (has_sql_error(planner->err))
            break;
        if (!expr_pool_add_call(exprs, "regexp_matches", args, countof(args), &call, planner->err)) {
            attach_error_location(planner->err, regex->location);
            break;
        }
        sumac_vector match_result;
        if (!entry->is_hidden && expr_pool_get_constant(exprs, call, &match_result) &&
            !vector_is_null(&match_result, 0) && match_result.words[0])
            relation_add_entry(selected, planner->arena, *entry);
    }
    expr_pool_destroy(&exprs);
}

static void expand_pattern(sumac_planner *planner, const sumac_relation *source,
                           const sumac_ast_node *pattern, sumac_relation *selected)
{
    size_t initial_count = selected->count;
    if (pattern->kind == AST_REGEX)
        select_by_regex(planner, source, pattern, selected);
    else
        select_by_wildcard(planner, source, pattern->text, false, selected);
    if (selected->count == initial_count && pattern->kind == AST_PATTERN)
        select_by_wildcard(planner, source, copy_lowercase(pattern->text, planner->arena), true, selected);
    if (selected->count == initial_count && !planner->schema.all_inputs_empty)
        report_usage_error(planner->err, pattern->location, "`sumac profile` lists an input's columns.",
                           "no column matches \"%.*s\"", TEXT_ARG(pattern->text));
}

static bool is_excluded(const sumac_relation *excluded, const sumac_relation_entry *entry)
{
    for (size_t i = 0; i < excluded->count; i++)
        if (excluded->entries[i]->value == entry->value)
            return true;
    return relation_find_exact(excluded, entry->name) != nullptr;
}

static void expand_star(sumac_planner *planner, const sumac_name_scope *scope, const sumac_ast_node *star,
                        sumac_relation *selected)
{
    bool is_whole_source = !star->text.len || text_equal_nocase(star->text, scope->source_alias),
         has_table = is_whole_source;
    sumac_relation excluded = {};
    for (size_t i = 0; i < star->args.count; i++)
        expand_column_selector(planner, scope, star->args.items[i], &excluded);
    for (size_t i = 0; i < scope->source->count; i++) {
        const sumac_relation_entry *entry = scope->source->entries[i];
        bool is_in_table = !is_whole_source && text_equal_nocase(entry->qualifier, star->text);
        has_table |= is_in_table;
        if ((is_whole_source ? !entry->is_hidden : is_in_table && entry->is_in_table_star) &&
            !is_excluded(&excluded, entry))
            relation_add_entry(
                selected, planner->arena,
                (sumac_relation_entry){.name = relation_entry_get_label(entry), .value = entry->value});
    }
    if (!has_table)
        report_usage_error(planner->err, star->location, "Name the fields, or write * alone.",
                           "there is no table \"%.*s\"", TEXT_ARG(star->text));
    selected->is_open |= is_whole_source && scope->source->is_open;
}

void expand_column_selector(sumac_planner *planner, const sumac_name_scope *scope,
                            const sumac_ast_node *selector, sumac_relation *selected)
{
    if (selector->kind == AST_STAR) {
        expand_star(planner, scope, selector, selected);
    } else if (selector->kind == AST_PATTERN || selector->kind == AST_REGEX) {
        expand_pattern(planner, scope->source, selector, selected);
    } else {
        const sumac_relation_entry *entry = resolve_entry(planner, scope, selector);
        if (entry)
            relation_add_entry(selected, planner->arena,
                               (sumac_relation_entry){.name = entry->name, .value = entry->value});
    }
}

static void append_lowercase(sumac_buffer *out, sumac_text text)
{
    for (size_t len; text.len; text_advance(&text, len)) {
        int32_t code_point = utf8_decode(text, &len);
        char *end = buffer_reserve(out, 4);
        if (code_point >= 0)
            end += utf8proc_encode_char(utf8proc_tolower(code_point), (uint8_t *)end);
        else
            *end++ = text.data[0];
        buffer_set_end(out, end);
    }
}

static sumac_text derive_measure_name(sumac_planner *planner, const sumac_ast_node *call)
{
    sumac_buffer name = {};
    buffer_printf(&name, "%s_%s", call->text.data, call->is_distinct ? "distinct_" : "");
    append_lowercase(&name, text_trim(call->args.items[0]->label));
    sumac_text copy = arena_copy(planner->arena, buffer_get_text(&name));
    buffer_free(&name);
    return copy;
}

static sumac_text derive_output_name(sumac_planner *planner, const sumac_select_item *item,
                                     const sumac_ast_node *value)
{
    if (item->alias.len)
        return item->alias;
    if (value->label.len)
        return value->label;
    if (value->kind == AST_AGGREGATE && value->args.count == 0)
        return value->text;
    if (value->kind == AST_AGGREGATE && value->args.count == 1 && value->args.items[0]->label.len)
        return derive_measure_name(planner, value);
    return item->source_text;
}

/* Expands the star of `item`, and renames its first columns to `item->column_aliases`. */
static void bind_renamed_columns(sumac_planner *planner, sumac_name_scope *scope,
                                 const sumac_select_item *item)
{
    sumac_ast_list aliases = item->column_aliases;
    sumac_relation columns = {};
    expand_column_selector(planner, scope, item->node, &columns);
    if (aliases.count > columns.count && !planner->schema.all_inputs_empty)
        report_usage_error(planner->err, aliases.items[columns.count]->location, nullptr,
                           "there are %zu column aliases, but the table has %zu columns", aliases.count,
                           columns.count);
    for (size_t i = 0; i < MAX(columns.count, aliases.count); i++) {
        sumac_relation_entry entry = {
            .name = i < aliases.count ? aliases.items[i]->text : columns.entries[i]->name,
            .value = i < columns.count ? columns.entries[i]->value
                                       : make_placeholder_node(planner, item->node->location)};
        relation_add_entry(&scope->outputs, planner->arena, entry);
    }
}

void bind_select_list(sumac_planner *planner, sumac_name_scope *scope, sumac_select_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        const sumac_select_item *item = &list.items[i];
        if (item->column_aliases.count) {
            bind_renamed_columns(planner, scope, item);
            continue;
        }
        if (item->node->kind == AST_STAR) {
            expand_column_selector(planner, scope, item->node, &scope->outputs);
            continue;
        }
        sumac_ast_node *value = resolve_expression(planner, scope, item->node);
        value->alias_fallback = nullptr;
        relation_add_entry(
            &scope->outputs, planner->arena,
            (sumac_relation_entry){.name = derive_output_name(planner, item, value), .value = value});
    }
}

void check_unique_output_names(sumac_planner *planner, const sumac_relation *outputs, const char *hint)
{
    for (size_t i = 0; i < outputs->count; i++) {
        const sumac_relation_entry *entry = outputs->entries[i];
        if (relation_find_exact(outputs, entry->name) != entry)
            report_usage_error(planner->err, entry->value->location, hint,
                               "two output columns would be named \"%.*s\"", TEXT_ARG(entry->name));
    }
}

sumac_ast_node *resolve_output_position(sumac_planner *planner, const sumac_relation *outputs,
                                        const sumac_ast_node *position)
{
    if (position->position < outputs->count)
        return outputs->entries[position->position]->value;
    if (!planner->schema.all_inputs_empty || !outputs->is_open)
        report_usage_error(planner->err, position->location, nullptr,
                           "there is no output %.*s: positions range from 1 to %zu",
                           TEXT_ARG(position->location.text), outputs->count);
    return make_placeholder_node(planner, position->location);
}
