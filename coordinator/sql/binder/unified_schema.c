/* Unifies the columns of all inputs by name, using the same matching rules as the readers. */
#include "common/value/column_parse.h"
#include "common/value/nested_hints.h"
#include "coordinator/output/report.h"
#include "coordinator/sql/binder/binder.h"
#include "coordinator/sql/binder/path_schema.h"
#include "coordinator/sql/binder/time_range.h"

constexpr int MAX_MISSING_COLUMN_NOTES = 5;

static sumac_ast_node *new_column_node(sumac_planner *planner, sumac_column_kind kind, sumac_text name)
{
    sumac_ast_node *node = ast_node_new(planner->arena, AST_COLUMN, (sumac_sql_location){}, name);
    node->label = name;
    node->column = ARENA_NEW(planner->arena, sumac_unified_column);
    *node->column = (sumac_unified_column){
        .spec = {.kind = kind, .name = name}, .plan_index = COLUMN_NONE, .last_input_index = SIZE_MAX};
    node->expr_id = planner->next_expr_id++;
    return node;
}

sumac_ast_node *make_generated_column(sumac_planner *planner, sumac_column_kind kind, sumac_text name)
{
    sumac_ast_node *node = new_column_node(planner, kind, name);
    node->column->hints =
        (sumac_type_hints){.type = kind == COLUMN_POSITION ? COLUMN_TYPE_NUMBER : COLUMN_TYPE_TEXT,
                           .has_text = kind != COLUMN_POSITION};
    node->column->spec.type = kind == COLUMN_POSITION ? TYPE_NUMBER : TYPE_CELL;
    return node;
}

static sumac_relation_entry *add_field_column(sumac_planner *planner, sumac_text name)
{
    sumac_relation_entry entry = {.name = name, .value = new_column_node(planner, COLUMN_FIELD, name)};
    return relation_add_entry(&planner->schema.columns, planner->arena, entry);
}

static void record_input_column(const sumac_planner *planner, const sumac_relation_entry *entry,
                                const sumac_planner_input *inputs, size_t input_index, size_t column_index)
{
    const sumac_unified_schema *schema = &planner->schema;
    sumac_unified_column *column = entry->value->column;
    const sumac_input_column *input_column = &inputs[input_index].schema->columns[column_index];
    sumac_type_hints hints = input_column->hints;
    if (input_column->type != TYPE_CELL && hints.type != COLUMN_TYPE_JSON)
        hints.type = type_get_column_type(input_column->type);
    hints.ignores_date_format |= !planner->plan->input.time_rules.date_format;
    column->hints = type_hints_merge(column->hints, hints);
    column->spec.nested_hints =
        nested_hints_merge(column->spec.nested_hints, input_column->nested_hints, planner->arena);
    bool is_first = column->last_input_index == SIZE_MAX;
    column->spec.type = is_first || column->spec.type == input_column->type ? input_column->type : TYPE_CELL;
    if (column->last_input_index == input_index)
        return;
    column->last_input_index = input_index;
    if (!format_is_delimited(inputs[input_index].schema->format))
        return;
    column->delimited_file_count += 1 + inputs[input_index].repeat_count;
    column->first_missing_index += column->first_missing_index == schema->delimited_input_count;
}

/*
 * Adds the columns of inputs[input_index]. Exact matches are processed first, so that `n` and `N` in one
 * input remain separate columns.
 */
static void add_input(sumac_planner *planner, const sumac_planner_input *inputs, size_t input_index)
{
    sumac_unified_schema *schema = &planner->schema;
    const sumac_input_schema *input_schema = inputs[input_index].schema;
    for (size_t i = 0; i < input_schema->column_count; i++) {
        const sumac_relation_entry *entry =
            relation_find_exact(&schema->columns, input_schema->columns[i].name);
        if (entry)
            record_input_column(planner, entry, inputs, input_index, i);
    }
    for (size_t i = 0; i < input_schema->column_count; i++) {
        sumac_text name = input_schema->columns[i].name;
        if (relation_find_exact(&schema->columns, name))
            continue;
        sumac_relation_entry *entry = relation_find_entry(&schema->columns, name, planner->arena);
        if (!entry || entry->value->column->last_input_index == input_index) {
            entry = add_field_column(planner, name);
            entry->is_hidden = input_schema->columns[i].is_hidden;
        }
        record_input_column(planner, entry, inputs, input_index, i);
    }
    if (!format_is_delimited(input_schema->format))
        return;
    schema->delimited_file_count += 1 + inputs[input_index].repeat_count;
    *ARENA_PUSH(planner->arena, schema->delimited_input_names, schema->delimited_input_count) =
        inputs[input_index].name;
}

static void add_hidden_column(sumac_planner *planner, sumac_column_kind kind, sumac_text name)
{
    sumac_relation_entry entry = {
        .name = name, .value = make_generated_column(planner, kind, name), .is_hidden = true};
    relation_add_entry(&planner->schema.columns, planner->arena, entry);
}

/* Applies the --type of a name such as items.sku to the fields of the items of each column that it starts
 * with. */
static void declare_item_field(sumac_planner *planner, const sumac_declared_type *declared)
{
    for (size_t len = 1; len < declared->name.len; len++) {
        const sumac_relation_entry *list =
            declared->name.data[len] == '.'
                ? relation_find_entry(&planner->schema.columns, (sumac_text){declared->name.data, len},
                                      planner->arena)
                : nullptr;
        if (!list)
            continue;
        sumac_text *nested_hints = &list->value->column->spec.nested_hints;
        sumac_buffer packed = {};
        nested_hints_append(&packed, text_skip(declared->name, len), &declared->hints);
        *nested_hints = nested_hints_merge(arena_copy(planner->arena, buffer_get_text(&packed)),
                                           *nested_hints, planner->arena);
        buffer_free(&packed);
    }
}

/* Applies each --type. A declared column that no input has is NULL in every row, and `*` omits it. */
static void apply_declared_types(sumac_planner *planner)
{
    const sumac_input_options *options = &planner->plan->input;
    for (size_t i = 0; i < options->declared_type_count; i++) {
        const sumac_declared_type *declared = &options->declared_types[i];
        sumac_relation_entry *entry =
            relation_find_entry(&planner->schema.columns, declared->name, planner->arena);
        if (!entry) {
            entry = add_field_column(planner, declared->name);
            entry->is_hidden = true;
        }
        sumac_unified_column *column = entry->value->column;
        column->hints = type_hints_apply_declaration(column->hints, &declared->hints);
        column->spec.type = TYPE_CELL;
        declare_item_field(planner, declared);
    }
}

void unified_schema_build(sumac_planner *planner, const sumac_planner_input *inputs, size_t input_count)
{
    sumac_unified_schema *schema = &planner->schema;
    const sumac_planner_input *file_inputs = inputs;
    inputs = inputs_add_path_columns(inputs, input_count, &planner->plan->input, planner->arena);
    schema->all_inputs_empty = true;
    schema->columns.is_open = true;
    bool is_stage_result = input_count && inputs[0].schema->format == FORMAT_STAGE;
    for (size_t i = 0; i < input_count; i++) {
        if (inputs[i].schema->is_empty)
            continue;
        schema->all_inputs_empty = false;
        schema->is_open_ended |= inputs[i].schema->is_open_ended;
        add_input(planner, inputs, i);
    }
    /* An open-ended input may have, as text, a field that another input declares with a type. */
    for (size_t i = 0; schema->is_open_ended && i < schema->columns.count; i++)
        schema->columns.entries[i]->value->column->spec.type = TYPE_CELL;
    apply_declared_types(planner);
    if (!is_stage_result) { /* a stage has them only if it passes them on */
        add_hidden_column(planner, COLUMN_FILE, TEXT("_file"));
        add_hidden_column(planner, COLUMN_HOST, TEXT("_host"));
    }
    bind_time_range(planner, file_inputs, input_count);
}

/* Returns true if `name` is an object whose fields are among the `columns`. */
static bool has_nested_fields(const sumac_relation *columns, sumac_text name)
{
    for (size_t i = 0; i < columns->count; i++) {
        sumac_text other = columns->entries[i]->name;
        if (other.len > name.len && other.data[name.len] == '.' && text_starts_with(other, name))
            return true;
    }
    return false;
}

sumac_relation_entry *unified_schema_assume_column(sumac_planner *planner, sumac_text name)
{
    sumac_unified_schema *schema = &planner->schema;
    if ((!schema->all_inputs_empty && !schema->is_open_ended) || text_equal(name, schema->missing_column))
        return nullptr;
    sumac_relation_entry *entry = relation_find_entry(&schema->columns, name, planner->arena);
    if (entry) /* an inferred column that reaches here was dropped by a subquery */
        return entry->value->column->last_input_index == SIZE_MAX ? entry : nullptr;
    entry = add_field_column(planner, name);
    entry->is_hidden = true;
    entry->value->column->spec.is_unconfirmed = !schema->all_inputs_empty;
    if (has_nested_fields(&schema->columns, name))
        entry->value->column->hints.type = COLUMN_TYPE_JSON;
    return entry;
}

uint32_t project_column(sumac_planner *planner, sumac_unified_column *column)
{
    sumac_plan *plan = planner->plan;
    if (column->plan_index == COLUMN_NONE) {
        column->plan_index = plan->column_count;
        sumac_plan_column *plan_column = ARENA_PUSH(&plan->arena, plan->columns, plan->column_count);
        *plan_column = column->spec;
        plan_column->hints = column->hints;
        plan_column->name = arena_copy(&plan->arena, plan_column->name);
    }
    return (uint32_t)column->plan_index;
}

static void print_missing_column_note(const sumac_unified_schema *schema, const sumac_unified_column *column)
{
    const char *first_input_name = schema->delimited_input_names[column->first_missing_index];
    size_t other_count = schema->delimited_file_count - column->delimited_file_count - 1;
    if (other_count)
        report_note("%s and %zu more have no column \"%.*s\", so it is NULL there", first_input_name,
                    other_count, TEXT_ARG(column->spec.name));
    else
        report_note("%s has no column \"%.*s\", so it is NULL there", first_input_name,
                    TEXT_ARG(column->spec.name));
}

void unified_schema_print_notes(const sumac_planner *planner)
{
    const sumac_unified_schema *schema = &planner->schema;
    size_t missing_count = 0;
    for (size_t i = 0; i < schema->columns.count; i++) {
        const sumac_unified_column *column = schema->columns.entries[i]->value->column;
        bool is_missing = column->plan_index != COLUMN_NONE && column->spec.kind == COLUMN_FIELD &&
                          !column->spec.is_unconfirmed &&
                          column->delimited_file_count < schema->delimited_file_count;
        if (is_missing && missing_count++ < MAX_MISSING_COLUMN_NOTES)
            print_missing_column_note(schema, column);
    }
    if (missing_count > MAX_MISSING_COLUMN_NOTES)
        report_note("%zu more columns are missing from some files, and are NULL there",
                    missing_count - MAX_MISSING_COLUMN_NOTES);
}
