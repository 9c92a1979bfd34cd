/* Each probe is SELECT column WHERE condition(column) LIMIT 1, so its scan stops at the first such cell. */
#include "coordinator/job/type_probe.h"

#include "common/base/hash_map.h"
#include "common/exec/operator.h"
#include "common/value/quantity.h"
#include "coordinator/job/probe.h"
#include "coordinator/sql/parser/ast.h"
#include "coordinator/sql/planner/input_demand.h"

typedef struct {
    sumac_text name;
    sumac_type_hints hints;           /* merged over all inputs */
    size_t input_index, column_index; /* its first occurrence */
    bool needs_first_value;
} unified_column;

typedef struct {
    sumac_text *cell;
    sumac_arena *arena;
} cell_collector;

static bool store_first_cell(void *context, const sumac_column_batch *batch, sumac_text, sumac_error *)
{
    const cell_collector *collector = context;
    *collector->cell = arena_copy(collector->arena, batch->columns[0].cells[0]);
    return true;
}

/* Finds the first cell of the column `name` for which the function `condition` is true, or TEXT_NULL. */
[[nodiscard]] static bool find_first_cell(sumac_stage *stage, sumac_text name, const char *condition,
                                          sumac_text *cell, sumac_error *err)
{
    sumac_probe probe = {probe_build_plan(stage->catalog.options, name, condition, false, err),
                         entry_has_unsampled_rows, store_first_cell,
                         &(cell_collector){cell, &stage->catalog.arena}};
    if (!probe.plan)
        return false;
    probe.plan->limit = 1;
    *cell = TEXT_NULL;
    bool ok = stage_run_probe(stage, &probe, err);
    plan_destroy(&probe.plan);
    return ok;
}

/* Returns what the first value of a column shows: its unit or its date order, if it has one. */
static sumac_type_hints infer_from_cell(sumac_text cell, const sumac_input_options *options,
                                        sumac_arena *arena)
{
    sumac_quantity quantity;
    if (quantity_parse(cell, options->decimal_style, &quantity, arena) != NUMBER_INVALID &&
        !quantity.is_unit_ambiguous)
        return (sumac_type_hints){.type = quantity.unit == UNIT_NONE ? COLUMN_TYPE_NONE : COLUMN_TYPE_NUMBER,
                                  .unit = quantity.unit,
                                  .is_unit_settled = true};
    uint8_t evidence = options->time_rules.date_format ? 0 : time_detect_date_evidence(cell);
    bool has_time_of_day = memchr(cell.data, ':', cell.len) != nullptr;
    return (sumac_type_hints){.type = !evidence         ? COLUMN_TYPE_NONE
                                      : has_time_of_day ? COLUMN_TYPE_TIMESTAMP
                                                        : COLUMN_TYPE_DATE,
                              .date_evidence = evidence};
}

/* Adds `found` to the column's hints in its first input. */
static void add_hints(sumac_catalog *catalog, unified_column *column, sumac_type_hints found)
{
    sumac_input_schema *schema =
        entry_copy_schema(catalog_get_entry(catalog, column->input_index), &catalog->arena);
    sumac_type_hints *hints = &schema->columns[column->column_index].hints;
    *hints = type_hints_merge(*hints, found);
    column->hints = type_hints_merge(column->hints, found);
}

[[nodiscard]] static bool probe_column(sumac_stage *stage, unified_column *column, sumac_error *err)
{
    sumac_catalog *catalog = &stage->catalog;
    const sumac_type_hints *hints = &column->hints,
                           *declared = input_options_find_declared_type(catalog->options, column->name);
    if (declared &&
        (declared->date_format[0] || declared->unit != UNIT_NONE || declared->type == COLUMN_TYPE_TEXT))
        return true;
    sumac_text cell = TEXT_NULL;
    bool has_no_value =
        hints->type == COLUMN_TYPE_NONE || (hints->type == COLUMN_TYPE_NUMBER && !hints->is_unit_settled);
    if (has_no_value && column->needs_first_value) {
        if (!find_first_cell(stage, column->name, "is nonzero value", &cell, err))
            return false;
        add_hints(catalog, column, infer_from_cell(cell, catalog->options, &catalog->arena));
    }
    if (!(hints->date_evidence & DATES_AMBIGUOUS) || (hints->date_evidence & DATES_BOTH_ORDERS))
        return true;
    if (!find_first_cell(stage, column->name, "gives date order", &cell, err))
        return false;
    add_hints(catalog, column, (sumac_type_hints){.date_evidence = time_detect_date_evidence(cell)});
    return true;
}

static bool may_need_probe(const sumac_input_column *column)
{
    const sumac_type_hints *hints = &column->hints;
    return column->type == TYPE_CELL &&
           (hints->type == COLUMN_TYPE_NONE || (hints->date_evidence & DATES_AMBIGUOUS) ||
            (hints->type == COLUMN_TYPE_NUMBER && !hints->is_unit_settled));
}

static sumac_type_hints merge_column_hints(const sumac_catalog *catalog, sumac_text name)
{
    sumac_type_hints hints = {};
    for (size_t i = 0; i < catalog->count; i++) {
        const sumac_input_schema *schema = catalog_get_entry(catalog, i)->schema;
        size_t index = i && schema == catalog_get_entry(catalog, i - 1)->schema
                           ? COLUMN_NONE
                           : input_schema_find_column(schema, name);
        if (index != COLUMN_NONE)
            hints = type_hints_merge(hints, schema->columns[index].hints);
    }
    return hints;
}

bool stage_probe_column_types(sumac_stage *stage, sumac_error *err)
{
    sumac_catalog *catalog = &stage->catalog;
    const sumac_command *command = stage->job->command;
    bool is_fully_sampled = true;
    for (size_t i = 0; i < catalog->count; i++)
        is_fully_sampled &= !entry_has_unsampled_rows(catalog_get_entry(catalog, i));
    if (is_fully_sampled || command->is_explain)
        return true;
    sumac_hash_map probed_names = {};
    for (size_t input_index = 0; input_index < catalog->count; input_index++) {
        const sumac_input_schema *schema = catalog_get_entry(catalog, input_index)->schema;
        for (size_t i = 0; i < schema->column_count; i++) {
            const sumac_input_column *source = &schema->columns[i];
            if (!may_need_probe(source) || hash_map_find(&probed_names, source->name) != HASH_MAP_NOT_FOUND)
                continue;
            hash_map_insert(&probed_names, &catalog->arena, source->name, i);
            bool is_profiled = command->query->kind == QUERY_PROFILE && source->hints.date_evidence;
            if (!is_profiled && !input_options_names_column(&command->input, source->name))
                continue;
            unified_column column = {source->name, merge_column_hints(catalog, source->name), input_index, i,
                                     format_is_delimited(schema->format)};
            if (!probe_column(stage, &column, err))
                return false;
        }
    }
    return true;
}

/* Returns the column `name` in the first input that has it, or else adds it to the first unsampled input. */
static unified_column find_or_add_field(sumac_catalog *catalog, sumac_text name, size_t unsampled_index)
{
    unified_column column = {.name = arena_copy(&catalog->arena, name)};
    for (; column.input_index < catalog->count; column.input_index++) {
        column.column_index =
            input_schema_find_column(catalog_get_entry(catalog, column.input_index)->schema, name);
        if (column.column_index != COLUMN_NONE)
            return column;
    }
    sumac_input_schema *schema =
        entry_copy_schema(catalog_get_entry(catalog, unsampled_index), &catalog->arena);
    column.input_index = unsampled_index;
    column.column_index = schema->column_count;
    *ARENA_PUSH(&catalog->arena, schema->columns, schema->column_count) =
        (sumac_input_column){.name = column.name, .is_hidden = true};
    return column;
}

static bool is_unsampled_pipe(const sumac_catalog_entry *entry)
{
    return entry->splitter && !entry->schema->is_fully_sampled && !entry->schema->is_empty;
}

/* Returns the first input whose first values stage_probe_column_types has not looked for, or the count. */
static size_t find_unprobed_input(const sumac_catalog *catalog, bool may_spool)
{
    size_t index = 0;
    for (; index < catalog->count; index++) {
        const sumac_catalog_entry *entry = catalog_get_entry(catalog, index);
        if (entry_has_unsampled_rows(entry) ? entry->is_spooled || !format_is_delimited(entry->schema->format)
                                            : may_spool && is_unsampled_pipe(entry))
            break;
    }
    return index;
}

bool stage_probe_field(sumac_stage *stage, sumac_text name, bool may_spool, bool *is_found, sumac_error *err)
{
    sumac_catalog *catalog = &stage->catalog;
    size_t unprobed_index = find_unprobed_input(catalog, may_spool);
    if (unprobed_index == catalog->count || stage->job->command->is_explain ||
        !input_options_names_column(&stage->job->command->input, name))
        return true;
    for (size_t i = unprobed_index; may_spool && i < catalog->count; i++)
        if (is_unsampled_pipe(catalog_get_entry(catalog, i)) &&
            !catalog_spool_records(catalog, catalog_get_entry(catalog, i), stage->job->options->temp_dir,
                                   err))
            return false;
    sumac_text cell;
    if (!find_first_cell(stage, name, "is nonzero value", &cell, err))
        return false;
    sumac_type_hints found = infer_from_cell(cell, catalog->options, &catalog->arena);
    if (found.type == COLUMN_TYPE_NONE)
        return true;
    *is_found = true;
    unified_column column = find_or_add_field(catalog, name, unprobed_index);
    add_hints(catalog, &column, found);
    return probe_column(stage, &column, err);
}

bool stage_probe_field_types(sumac_stage *stage, const sumac_query *query, sumac_error *err)
{
    bool may_spool = !query_is_streaming(query) || (query->is_stage && query->limit == LIMIT_NONE);
    sumac_plan *plan = find_unprobed_input(&stage->catalog, may_spool) < stage->catalog.count
                           ? stage_build_trial_plan(stage, query)
                           : nullptr;
    if (!plan)
        return true;
    uint8_t *uses = ARENA_ARRAY(&plan->arena, uint8_t, plan->column_count);
    operators_collect_uses(plan, 0, uses);
    bool may_rank_raw_cells = plan->row_order_count || query->is_stage;
    int typed_uses = 1 << USE_ORDERING | 1 << USE_NUMBER | 1 << USE_TIME | may_rank_raw_cells << USE_RAW;
    bool ok = true, is_found = false;
    for (size_t i = 0; ok && i < plan->column_count; i++) {
        const sumac_plan_column *column = &plan->columns[i];
        if (column->kind == COLUMN_FIELD && column->hints.type == COLUMN_TYPE_NONE && (uses[i] & typed_uses))
            ok = stage_probe_field(stage, column->name, may_spool, &is_found, err);
    }
    plan_destroy(&plan);
    return ok;
}
