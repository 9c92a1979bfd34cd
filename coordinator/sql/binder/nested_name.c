/* Resolves a name such as item.sku or body.tags[1] inside the JSON text of the column that its prefix names.
 */
#include "coordinator/sql/binder/binder.h"

/* A JSON Lines reader finds nested names itself, and a column of numbers or times has none. */
static bool may_hold_json(const sumac_planner *planner, const sumac_name_scope *scope,
                          const sumac_relation_entry *entry)
{
    if (entry->value->kind != AST_COLUMN)
        return true;
    const sumac_unified_column *column = entry->value->column;
    if (scope->source->is_open && planner->schema.is_open_ended && column->spec.kind == COLUMN_FIELD &&
        text_equal(entry->name, column->spec.name))
        return false;
    return column->hints.type == COLUMN_TYPE_NONE || column->hints.type == COLUMN_TYPE_TEXT ||
           column->hints.type == COLUMN_TYPE_JSON;
}

/* Applies the first step of `*path`, which is .key or [position], to `value`, and removes the step. */
static sumac_ast_node *apply_step(sumac_planner *planner, sumac_ast_node *value, sumac_text *path)
{
    bool is_index = path->data[0] == '[';
    size_t len = 1;
    while (len < path->len &&
           (is_index ? path->data[len] != ']' : path->data[len] != '.' && path->data[len] != '['))
        len++;
    sumac_text operand = arena_copy(planner->arena, (sumac_text){path->data + 1, len - 1});
    text_advance(path, MIN(len + is_index, path->len));
    sumac_ast_node *call = ast_wrap_node(planner->arena, AST_CALL,
                                         is_index ? TEXT("list_extract") : TEXT("nested field"), value);
    ast_add_arg(planner->arena, call,
                assign_expr_id(planner, ast_node_new(planner->arena, AST_STRING, value->location, operand)));
    ast_check_size(call, planner->err);
    return assign_expr_id(planner, call);
}

sumac_ast_node *resolve_nested_name(sumac_planner *planner, const sumac_name_scope *scope,
                                    const sumac_ast_node *name)
{
    for (size_t len = name->text.len; len-- > 1;) {
        if (name->text.data[len] != '.' && name->text.data[len] != '[')
            continue;
        sumac_relation_entry *entry = find_source_column(planner, scope, (sumac_text){name->text.data, len});
        if (!entry)
            continue;
        if (!may_hold_json(planner, scope, entry))
            return nullptr;
        sumac_ast_node *value = make_reference(planner, entry, name->location);
        sumac_text path = text_skip(name->text, len);
        sumac_text label =
            arena_printf(planner->arena, "%.*s%s", (int)entry->name.len, entry->name.data, path.data);
        while (path.len && !has_sql_error(planner->err))
            value = apply_step(planner, value, &path);
        value->label = label;
        return value;
    }
    return nullptr;
}
