#include "coordinator/job/field_probe.h"

#include "common/base/hash_map.h"
#include "common/plan/late_fields.h"
#include "coordinator/job/probe.h"
#include "coordinator/sql/parser/ast.h"
#include "coordinator/sql/parser/column_demand.h"
#include "coordinator/sql/planner/input_demand.h"

/* Up to this LIMIT, the probe is the query itself, and so reads no more of the inputs than it does. */
constexpr uint64_t LIMITED_PROBE_MAX_ROWS = 100'000;

typedef struct {
    sumac_arena *arena;
    sumac_input_schema *schema;
    sumac_hash_map column_names; /* of the columns in `schema` */
    sumac_hash_map late_fields;  /* by their qualified names */
} field_collector;

static bool may_have_late_fields(const sumac_catalog_entry *entry)
{
    return entry->schema->is_open_ended && !entry->schema->is_fully_sampled;
}

static bool is_file(const sumac_catalog_entry *entry)
{
    return !entry->splitter;
}

static bool is_file_with_late_fields(const sumac_catalog_entry *entry)
{
    return is_file(entry) && may_have_late_fields(entry);
}

static void add_column(field_collector *self, sumac_text name, sumac_type_hints hints)
{
    size_t index = self->schema->column_count;
    if (hash_map_insert(&self->column_names, self->arena, name, index) == index)
        *ARENA_PUSH(self->arena, self->schema->columns, self->schema->column_count) =
            (sumac_input_column){.name = arena_copy(self->arena, name), .hints = hints};
}

/* A field of a parsed column goes by its own name, unless another column has it. */
static void add_late_field(field_collector *self, const sumac_late_field *field, sumac_buffer *scratch)
{
    scratch->len = 0;
    buffer_append_text(scratch, field->parsed_column);
    buffer_append(scratch, ".", field->parsed_column.len > 0);
    buffer_append_text(scratch, field->name);
    sumac_text qualified_name = buffer_get_text(scratch);
    size_t index = self->late_fields.count;
    if (hash_map_insert(&self->late_fields, self->arena, qualified_name, index) != index)
        return;
    bool is_taken = hash_map_find(&self->column_names, field->name) != HASH_MAP_NOT_FOUND;
    add_column(self, is_taken ? qualified_name : field->name, field->hints);
}

/* The last column of `batch` lists late fields. */
[[nodiscard]] static bool collect_late_fields(void *context, const sumac_column_batch *batch, sumac_text,
                                              sumac_error *err)
{
    field_collector *self = context;
    sumac_buffer scratch = {};
    for (size_t row = 0; row < batch->row_count && self->schema->column_count <= INPUT_MAX_COLUMNS; row++) {
        sumac_cursor in = cursor_from_text(batch->columns[batch->column_count - 1].cells[row]);
        for (sumac_late_field field; unpack_late_field(&in, &field);)
            add_late_field(self, &field, &scratch);
    }
    buffer_free(&scratch);
    return self->schema->column_count <= INPUT_MAX_COLUMNS ||
           sumac_fail(err, SUMAC_ELIMIT, "Name the columns that the query needs.",
                      "the inputs have more fields than the limit of 65,536 columns");
}

static uint32_t add_pseudo_column(sumac_plan *plan, sumac_text name)
{
    *ARENA_PUSH(&plan->arena, plan->columns, plan->column_count) =
        (sumac_plan_column){.kind = COLUMN_FIELD, .name = arena_copy(&plan->arena, name)};
    return (uint32_t)plan->column_count - 1;
}

void plan_reject_late_fields(sumac_plan *plan)
{
    add_pseudo_column(plan, UNEXPECTED_FIELDS_COLUMN);
}

/* Returns the plan of `query` with the late fields as its last output, or NULL unless it ends early. */
static sumac_plan *build_limited_plan(sumac_stage *stage, const sumac_query *query)
{
    if (stage->row_limit > LIMITED_PROBE_MAX_ROWS || !query_is_streaming(query))
        return nullptr;
    sumac_plan *plan = stage_build_trial_plan(stage, query);
    if (plan && plan->operator_count) /* they could drop the rows that show a field */
        plan_destroy(&plan);
    if (plan)
        *ARENA_PUSH(&plan->arena, plan->outputs, plan->output_count) = (sumac_output){
            .field.name = LATE_FIELDS_COLUMN,
            .expr = expr_pool_add_column(plan->exprs, add_pseudo_column(plan, LATE_FIELDS_COLUMN), TYPE_CELL,
                                         LATE_FIELDS_COLUMN, (sumac_type_hints){})};
    return plan;
}

[[nodiscard]] static bool probe_files(sumac_stage *stage, const sumac_query *query, bool has_pipe,
                                      field_collector *collector, sumac_error *err)
{
    sumac_probe probe = {has_pipe ? nullptr : build_limited_plan(stage, query), is_file, collect_late_fields,
                         collector};
    if (!probe.plan) {
        probe.plan = probe_build_plan(stage->catalog.options, FIRST_LATE_FIELDS_COLUMN, "is null", true, err);
        probe.reads_entry = is_file_with_late_fields;
    }
    bool ok = probe.plan && stage_run_probe(stage, &probe, err);
    plan_destroy(&probe.plan);
    return ok;
}

bool stage_probe_late_fields(sumac_stage *stage, const sumac_query *query, sumac_error *err)
{
    sumac_catalog *catalog = &stage->catalog;
    size_t first_index = 0;
    while (first_index < catalog->count && !may_have_late_fields(catalog_get_entry(catalog, first_index)))
        first_index++;
    if (first_index == catalog->count || stage->job->command->is_explain || !query_reads_all_columns(query))
        return true;
    bool is_streaming = query_is_streaming(query) && (!query->is_stage || query->limit != LIMIT_NONE);
    bool has_pipe = false, has_unsampled_file = false;
    for (size_t i = 0; i < catalog->count; i++) {
        sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        if (entry->splitter && may_have_late_fields(entry) && !is_streaming &&
            !catalog_spool_records(catalog, entry, stage->job->options->temp_dir, err))
            return false;
        has_pipe |= !is_file(entry);
        has_unsampled_file |= is_file_with_late_fields(entry);
        stage->rejects_late_fields |= !is_file(entry) && may_have_late_fields(entry);
    }
    field_collector collector = {
        .arena = &catalog->arena,
        .schema = entry_copy_schema(catalog_get_entry(catalog, first_index), &catalog->arena)};
    for (size_t i = 0; i < collector.schema->column_count; i++)
        hash_map_insert(&collector.column_names, collector.arena, collector.schema->columns[i].name, i);
    for (size_t i = 0; stage->rejects_late_fields && i < catalog->options->declared_type_count; i++) {
        sumac_text name = catalog->options->declared_types[i].name;
        if (input_schema_find_column(collector.schema, name) == COLUMN_NONE)
            add_column(&collector, name, (sumac_type_hints){});
    }
    return !has_unsampled_file || probe_files(stage, query, has_pipe, &collector, err);
}
