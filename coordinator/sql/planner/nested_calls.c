/* The calls on nested data whose lowering depends on where their argument comes from. */
#include "coordinator/sql/parser/lexer.h"
#include "coordinator/sql/planner/nested.h"

static bool is_call_to(const sumac_ast_node *node, const char *names)
{
    if (node->kind != AST_CALL && node->kind != AST_AGGREGATE)
        return false;
    return token_is_one_of((sumac_token){TOKEN_WORD, node->text}, names);
}

static bool may_be_list(const sumac_expr_pool *exprs, const sumac_ast_node *node, sumac_expr expr)
{
    if (is_call_to(node, "json_extract list_extract list") ||
        (node->kind == AST_CALL && text_equal(node->text, TEXT("nested field"))))
        return true;
    if (expr_pool_get_type(exprs, expr) != TYPE_CELL && node->kind != AST_COLUMN)
        return false;
    sumac_column_type type = expr_pool_get_hints(exprs, expr).type;
    return type == COLUMN_TYPE_JSON || type == COLUMN_TYPE_NONE;
}

const char *choose_list_overload(const sumac_planner *planner, const sumac_expr_pool *exprs,
                                 const sumac_ast_node *call, const sumac_expr *args)
{
    bool is_length = call->args.count == 1 && is_call_to(call, "len length");
    if ((!is_length && !(call->args.count == 2 && is_call_to(call, "contains"))) ||
        has_sql_error(planner->err) || !may_be_list(exprs, call->args.items[0], args[0]))
        return call->text.data;
    return is_length ? "list or text length" : "list or text contains";
}

static bool is_parsed_as_json(const sumac_input_schema *schema, sumac_text name)
{
    for (size_t i = 0; i < schema->parsed_count; i++)
        if (text_equal(schema->parsed[i].name, name))
            return schema->parsed[i].format == FORMAT_JSONL && !schema->parsed[i].is_source_open_ended;
    return schema->is_empty;
}

void mark_parsed_columns(const sumac_relation *columns, const sumac_planner_input *inputs, size_t input_count)
{
    for (size_t i = 0; input_count && i < inputs[0].schema->parsed_count; i++) {
        sumac_text name = inputs[0].schema->parsed[i].name;
        const sumac_relation_entry *entry = relation_find_exact(columns, name);
        size_t match_count = 0;
        while (match_count < input_count && is_parsed_as_json(inputs[match_count].schema, name))
            match_count++;
        if (entry)
            entry->value->column->is_parsed_json = match_count == input_count;
    }
}

/* Returns COLUMN.a.b for a chain of extractions by plain keys, and sets `*root` to the column. Else
 * TEXT_NULL. */
static sumac_text build_field_name(sumac_planner *planner, const sumac_ast_node *node,
                                   const sumac_unified_column **root)
{
    if (node->kind == AST_COLUMN) {
        *root = node->column;
        return node->column->spec.name;
    }
    if (!is_call_to(node, "json_extract json_extract_string") || node->args.count != 2 ||
        node->args.items[1]->kind != AST_STRING)
        return TEXT_NULL;
    sumac_text path = node->args.items[1]->text;
    bool is_json_path = text_starts_with(path, TEXT("$."));
    text_advance(&path, is_json_path ? 2 : 0);
    if (!path.len || strpbrk(path.data, is_json_path ? "[\"*" : "$/.[") ||
        is_call_to(node->args.items[0], "json_extract_string"))
        return TEXT_NULL;
    sumac_text prefix = build_field_name(planner, node->args.items[0], root);
    return text_is_null(prefix)
               ? prefix
               : arena_printf(planner->arena, "%.*s.%s", (int)prefix.len, prefix.data, path.data);
}

sumac_ast_node *find_parsed_field(sumac_planner *planner, const sumac_ast_node *node)
{
    const sumac_unified_column *root = nullptr;
    sumac_text name =
        is_call_to(node, "json_extract_string") ? build_field_name(planner, node, &root) : TEXT_NULL;
    if (text_is_null(name) || !root || !root->is_parsed_json)
        return nullptr;
    const sumac_relation_entry *text = relation_find_exact(&planner->schema.columns, root->spec.name);
    const sumac_relation_entry *field = relation_find_exact(&planner->schema.columns, name);
    if (!text || text->value->column != root || !field || field->value->kind != AST_COLUMN)
        return nullptr;
    const sumac_unified_column *column = field->value->column;
    return column->spec.is_unconfirmed || column->hints.type == COLUMN_TYPE_JSON || column->hints.is_declared
               ? nullptr
               : field->value;
}
