#include "common/base/digest.h"
#include "coordinator/sql/binder/binder.h"
#include "coordinator/sql/parser/lexer.h"
#include "coordinator/sql/parser/suggestion.h"

constexpr int MAX_NAMES_IN_HINT = 12;

sumac_ast_node *assign_expr_id(sumac_planner *planner, sumac_ast_node *node)
{
    sumac_buffer signature = {};
    pack_varint(&signature, node->kind);

    const bool flags[] = {node->is_distinct, node->is_passthrough, node->direction.is_descending,
                          node->direction.nulls_first};
    buffer_append(&signature, flags, sizeof flags);
    sumac_digest digest = node->kind == AST_LITERALS ? digest_from_text(node->text, 0) : (sumac_digest){};
    pack_text(&signature, node->kind == AST_LITERALS ? HASH_MAP_KEY(digest) : node->text);
    for (size_t i = 0; i < node->args.count; i++)
        pack_varint(&signature, node->args.items[i]->expr_id);
    node->expr_id = hash_map_insert(&planner->expr_ids, planner->arena, buffer_get_text(&signature),
                                    planner->next_expr_id++);
    buffer_free(&signature);
    return node;
}

sumac_ast_node *assign_tree_ids(sumac_planner *planner, sumac_ast_node *node)
{
    for (size_t i = 0; i < node->args.count; i++)
        assign_tree_ids(planner, node->args.items[i]);
    return node->kind == AST_COLUMN ? node : assign_expr_id(planner, node);
}

sumac_ast_node *make_resolved_aggregate(sumac_planner *planner, const char *name, sumac_ast_node *arg)
{
    sumac_ast_node *call =
        arg ? ast_wrap_node(planner->arena, AST_AGGREGATE, text_from_string(name), arg)
            : ast_node_new(planner->arena, AST_AGGREGATE, (sumac_sql_location){}, text_from_string(name));
    call->is_passthrough = text_equal(call->text, TEXT("first"));
    return assign_expr_id(planner, call);
}

/* Returns `name` without a leading `scope->source_alias` qualifier. */
static sumac_text strip_qualifier(const sumac_name_scope *scope, sumac_text name)
{
    size_t len = scope->source_alias.len;
    bool is_qualified = len && name.len > len && name.data[len] == '.' &&
                        text_equal_nocase(scope->source_alias, (sumac_text){name.data, len});
    return is_qualified ? (sumac_text){name.data + len + 1, name.len - len - 1} : name;
}

sumac_relation_entry *find_source_column(sumac_planner *planner, const sumac_name_scope *scope,
                                         sumac_text name)
{
    sumac_relation_entry *entry = relation_find_entry(scope->source, name, planner->arena);
    return entry ? entry : relation_find_entry(scope->source, strip_qualifier(scope, name), planner->arena);
}

/*
 * Returns the column whose name, such as sc-bytes, appears at `location` without its required quotes, or
 * NULL.
 */
static const sumac_relation_entry *find_unquoted_column(const sumac_relation *source,
                                                        sumac_sql_location location)
{
    size_t remaining = location.source ? strlen(location.text.data) : 0;
    for (size_t i = 0; i < source->count; i++) {
        sumac_text name = text_trim(source->entries[i]->name);
        if (name.len > location.text.len && name.len <= remaining &&
            text_equal_nocase(name, (sumac_text){location.text.data, name.len}))
            return source->entries[i];
    }
    return nullptr;
}

static void set_column_list_hint(sumac_planner *planner, const sumac_relation *source)
{
    sumac_buffer names = {};
    size_t listed_count = 0;
    for (size_t i = 0; i < source->count && listed_count <= MAX_NAMES_IN_HINT; i++) {
        if (source->entries[i]->is_hidden)
            continue;
        sumac_text name = listed_count < MAX_NAMES_IN_HINT ? source->entries[i]->name : TEXT("..");
        buffer_printf(&names, "%s%.*s", listed_count++ ? ", " : "", (int)MIN(name.len, 32), name.data);
    }
    if (text_equal(buffer_get_text(&names), TEXT("line")))
        sumac_set_hint(planner->err,
                       "The only column is line. To split the lines into columns, use --regex, or "
                       "--header or --no-header if they are a table.");
    else if (listed_count)
        sumac_set_hint(planner->err, "The columns are %.*s. Strings use single quotes.", (int)names.len,
                       names.data);
    else
        sumac_set_hint(planner->err, "Name a source: FROM 'sales.csv', or FROM '-' for stdin.");
    buffer_free(&names);
}

/*
 * Returns the text of `name` with any hyphenated suffix, because a name such as sc-byts is parsed as a
 * subtraction.
 */
static sumac_text extend_hyphenated_name(const sumac_ast_node *name)
{
    sumac_text text = name->location.text;
    if (!name->location.source || text.data[text.len] != '-')
        return name->text;
    return (sumac_text){text.data, text.len + strcspn(text.data + text.len, " ,()")};
}

static sumac_text suggest_column_name(const sumac_name_scope *scope, sumac_text name)
{
    sumac_suggestion suggestion = {.input = strip_qualifier(scope, name)};
    for (size_t i = 0; i < scope->source->count; i++)
        suggestion_add_candidate(&suggestion, scope->source->entries[i]->name);
    for (size_t i = 0; i < scope->outputs.count; i++)
        suggestion_add_candidate(&suggestion, scope->outputs.entries[i]->name);
    return suggestion.best_match;
}

/* Returns true if the text before `location` ends with a comparison, where a string is more likely than a
 * name. */
static bool follows_comparison(sumac_sql_location location)
{
    bool is_operand = false, is_in_list = false;
    for (sumac_token token = lexer_read_token(location.source);
         token.kind != TOKEN_END && token.text.data < location.text.data;
         token = lexer_read_token(token_get_end(token))) {
        is_in_list = token_equals(token, "in") || (is_in_list && !token_is_one_of(token, ") ]"));
        is_operand = is_in_list || token_is_one_of(token, "= == <> != like ilike <<= -> ->>");
    }
    return is_operand;
}

/* Returns true if `name` is a variable that servers commonly append to the combined format. */
static bool is_extra_access_field(const sumac_planner *planner, const sumac_relation *source, sumac_text name)
{
    return relation_find_entry(source, TEXT("remote_user"), planner->arena) &&
           relation_find_entry(source, TEXT("user_agent"), planner->arena) &&
           (text_starts_with(name, TEXT("upstream_")) || text_starts_with(name, TEXT("ssl_")) ||
            text_starts_with(name, TEXT("http_x_")) ||
            token_is_one_of(
                (sumac_token){TOKEN_WORD, name},
                "request_time request_length request_id response_time duration latency gzip_ratio"));
}

static void fail_unknown_column(sumac_planner *planner, const sumac_name_scope *scope,
                                const sumac_ast_node *name)
{
    bool is_quoted = name->location.source && *name->location.text.data == '"';
    if (!report_usage_error(planner->err, name->location, nullptr, "there is no column \"%.*s\"%s",
                            TEXT_ARG(name->text),
                            planner->is_in_expression
                                ? " in the subquery's own tables, and a correlated subquery is not supported"
                                : ""))
        return;
    sumac_text suggested = suggest_column_name(scope, name->text);
    if (!suggested.len)
        suggested = suggest_column_name(scope, extend_hyphenated_name(name));
    const sumac_relation_entry *unquoted = find_unquoted_column(scope->source, name->location);
    const char *dot = memchr(name->text.data, '.', name->text.len);
    if (unquoted)
        sumac_set_hint(planner->err, "Inside an expression, write it in double quotes: \"%.*s\".",
                       TEXT_ARG(unquoted->name));
    else if (planner->is_in_expression && dot &&
             find_source_column(planner, scope, text_from_range(dot + 1, name->text.data + name->text.len)))
        sumac_set_hint(planner->err, "To use a column of the outer query, join it with a grouped subquery.");
    else if (is_extra_access_field(planner, scope->source, name->text))
        sumac_set_hint(planner->err, "Only the standard fields of an access log are detected. Give the "
                                     "server's own format with --log-format.");
    else if (suggested.len && !(is_quoted && follows_comparison(name->location)))
        sumac_set_hint(planner->err, "Did you mean \"%.*s\"?", TEXT_ARG(suggested));
    else if (is_quoted)
        sumac_set_hint(planner->err, "Double quotes name a column. Strings use single quotes: '%.*s'.",
                       TEXT_ARG(name->text));
    else
        set_column_list_hint(planner, scope->source);
}

static sumac_relation_entry *assume_column(sumac_planner *planner, sumac_text name)
{
    return planner->join ? join_scope_assume_column(planner, name)
                         : unified_schema_assume_column(planner, name);
}

sumac_relation_entry *resolve_entry(sumac_planner *planner, const sumac_name_scope *scope,
                                    const sumac_ast_node *name)
{
    sumac_relation_entry *entry = find_source_column(planner, scope, name->text);
    if (!entry && scope->source->is_open)
        entry = assume_column(planner, strip_qualifier(scope, name->text));
    if (!entry)
        fail_unknown_column(planner, scope, name);
    else if (entry->is_ambiguous &&
             report_usage_error(planner->err, name->location, nullptr,
                                "several tables have a column \"%.*s\"", TEXT_ARG(name->text)))
        sumac_set_hint(planner->err, "Write it after its table's alias, as in t.%.*s.",
                       TEXT_ARG(name->location.text));
    return entry;
}

sumac_ast_node *make_reference(sumac_planner *planner, sumac_relation_entry *entry,
                               sumac_sql_location location)
{
    sumac_ast_node *node = ARENA_NEW(planner->arena, sumac_ast_node);
    *node = *entry->value;
    node->location = location;
    node->label = relation_entry_get_label(entry);
    entry->is_referenced = true;
    return node;
}

sumac_ast_node *make_placeholder_node(sumac_planner *planner, sumac_sql_location location)
{
    return assign_expr_id(planner, ast_node_new(planner->arena, AST_NULL, location, TEXT("")));
}

static void fail_disallowed_aggregate(sumac_planner *planner, const sumac_name_scope *scope,
                                      sumac_sql_location location)
{
    bool is_where = strcmp(scope->row_clause, "WHERE") == 0;
    report_usage_error(planner->err, location,
                       is_where ? "A condition on groups goes in HAVING, or --having." : nullptr,
                       "an aggregate cannot be used in %s", scope->row_clause);
}

/*
 * Resolves CURRENT_DATE and CURRENT_TIMESTAMP, or returns NULL for any other `name`. Called only if no column
 * has the name.
 */
static sumac_ast_node *resolve_datetime_keyword(sumac_planner *planner, const sumac_ast_node *name)
{
    sumac_token word = {TOKEN_WORD, name->location.text};
    if (!token_is_one_of(word, "current_date current_timestamp"))
        return nullptr;
    return assign_expr_id(planner, ast_node_new(planner->arena, AST_CALL, name->location,
                                                copy_lowercase(name->text, planner->arena)));
}

/* Resolves an AST_NAME node. A source column takes precedence over an output with the same name. */
static sumac_ast_node *resolve_name(sumac_planner *planner, const sumac_name_scope *scope,
                                    const sumac_ast_node *name)
{
    sumac_relation_entry *column = find_source_column(planner, scope, name->text);
    sumac_relation_entry *output = relation_find_entry(&scope->outputs, name->text, planner->arena);
    bool is_disallowed = output && output->value->has_aggregate && scope->row_clause;
    if (!column && output && !is_disallowed)
        return make_reference(planner, output, name->location);
    sumac_ast_node *datetime_call = column ? nullptr : resolve_datetime_keyword(planner, name);
    if (datetime_call)
        return datetime_call;
    sumac_ast_node *nested = column ? nullptr : resolve_nested_name(planner, scope, name);
    if (nested)
        return nested;
    if (!column && is_disallowed && !(scope->source->is_open && assume_column(planner, name->text)))
        fail_disallowed_aggregate(planner, scope, name->location);
    column = resolve_entry(planner, scope, name);
    if (!column)
        return make_placeholder_node(planner, name->location);
    sumac_ast_node *node = make_reference(planner, column, name->location);
    node->alias_fallback = output ? output->value : nullptr;
    return node;
}

/*
 * Reports an error for a numeric literal that equals a column name, as in sum(2020) or 2020 > 5, where the
 * column was probably intended.
 */
static void reject_numeric_names(sumac_planner *planner, const sumac_name_scope *scope,
                                 const sumac_ast_node *node)
{
    const sumac_relation_entry *entry =
        node->kind == AST_NUMBER ? relation_find_entry(scope->source, node->text, planner->arena) : nullptr;
    if (entry && report_usage_error(planner->err, node->location, nullptr,
                                    "%s is a number here, but a column has that name", node->text.data))
        sumac_set_hint(planner->err, "Write \"%s\", with the double quotes, for the column.",
                       node->text.data);
    for (size_t i = 0; i < node->args.count; i++)
        reject_numeric_names(planner, scope, node->args.items[i]);
}

static void check_constant_operands(sumac_planner *planner, const sumac_name_scope *scope,
                                    const sumac_ast_node *node)
{
    bool is_constant_predicate =
        node->kind == AST_CALL && !node->has_column_ref && !node->has_aggregate &&
        (text_equal(node->text, TEXT("is null")) ||
         token_is_one_of((sumac_token){TOKEN_WORD, node->text}, "= <> < <= > >= between in"));
    if ((is_constant_predicate || node->kind == AST_AGGREGATE) && node->args.count &&
        !node->args.items[0]->has_column_ref)
        reject_numeric_names(planner, scope, node->args.items[0]);
}

/* Replaces a subquery that has run with its result. */
static sumac_ast_node *resolve_subquery(sumac_planner *planner, const sumac_name_scope *scope,
                                        const sumac_ast_node *node)
{
    sumac_ast_list values = node->subquery->values;
    sumac_subquery_kind kind = node->subquery->kind;
    if (kind == SUBQUERY_SCALAR)
        return values.count ? resolve_expression(planner, scope, values.items[0])
                            : make_placeholder_node(planner, node->location);
    if (kind == SUBQUERY_EXISTS || !values.count)
        return assign_expr_id(planner, ast_node_new(planner->arena, values.count ? AST_TRUE : AST_FALSE,
                                                    node->location, TEXT("")));
    sumac_ast_node *call =
        ast_add_arg(planner->arena, ast_node_new(planner->arena, AST_CALL, node->location, TEXT("in")),
                    resolve_expression(planner, scope, node->args.items[0]));
    for (size_t i = 0; i < values.count; i++)
        ast_add_arg(planner->arena, call, resolve_expression(planner, scope, values.items[i]));
    return assign_expr_id(planner, call);
}

sumac_ast_node *resolve_expression(sumac_planner *planner, const sumac_name_scope *scope,
                                   const sumac_ast_node *node)
{
    if (has_sql_error(planner->err))
        return make_placeholder_node(planner, node->location);
    if (node->kind == AST_NAME)
        return resolve_name(planner, scope, node);
    if (node->kind == AST_JOIN_COLUMN)
        return make_reference(planner,
                              &(sumac_relation_entry){.value = planner->join_columns.items[node->position]},
                              node->location);
    if (node->kind == AST_SUBQUERY && !node->subquery->is_joined)
        return resolve_subquery(planner, scope, node);
    if (scope->row_clause && (node->kind == AST_AGGREGATE || node->kind == AST_GROUPING))
        fail_disallowed_aggregate(planner, scope, node->location);
    check_constant_operands(planner, scope, node);

    sumac_ast_node *resolved = ast_node_new(planner->arena, node->kind, node->location, node->text);
    resolved->is_distinct = node->is_distinct;
    resolved->subquery = node->subquery;
    resolved->direction = node->direction;
    for (size_t i = 0; i < node->args.count; i++)
        ast_add_arg(planner->arena, resolved,
                    node->kind == AST_AGGREGATE
                        ? resolve_row_expression(planner, scope, node->args.items[i], "another aggregate")
                        : resolve_expression(planner, scope, node->args.items[i]));
    ast_check_size(resolved, planner->err);
    return assign_expr_id(planner, resolved);
}

sumac_ast_node *resolve_row_expression(sumac_planner *planner, const sumac_name_scope *scope,
                                       const sumac_ast_node *node, const char *clause)
{
    sumac_name_scope row_scope = *scope;
    row_scope.row_clause = clause;
    sumac_ast_node *resolved = resolve_expression(planner, &row_scope, node);
    reject_windows(planner, resolved, clause);
    return resolved;
}

void reject_windows(sumac_planner *planner, const sumac_ast_node *node, const char *clause)
{
    if (node->has_window)
        report_usage_error(planner->err, node->location,
                           "A condition on a window goes in QUALIFY, or --qualify.",
                           "a window function cannot be used in %s", clause);
}
