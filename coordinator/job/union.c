/* Runs UNION ALL and VALUES: each branch is a stage, whose rows are then converted to common types and
 * concatenated. */
#include "common/value/column_parse.h"
#include "common/value/nested_hints.h"
#include "coordinator/job/result_reader.h"
#include "coordinator/job/stage.h"
#include "coordinator/sql/parser/lexer.h"
#include "coordinator/sql/parser/relation.h"

typedef struct {
    sumac_stage_result *result;
    const sumac_result_schema *schema;
    size_t *column_indexes; /* for each of its fields, the union's column */
    bool *has_value;        /* for each of its fields: some row is not NULL */
} union_branch;

typedef struct {
    const sumac_union_clause *clause;
    sumac_writer *writer;
    sumac_arena arena, batch_arena;
    sumac_buffer packed;
    union_branch *branches, *current_branch;
    sumac_field *fields;
    size_t field_count;
    sumac_hash_map field_indexes; /* by lower-case name */
    const sumac_zone *zone;
} union_state;

static size_t count_visible_fields(const sumac_result_schema *schema)
{
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        count += schema->fields[i].role != ROLE_HIDDEN;
    return count;
}

/* Returns the union's column for field `field_index` of a branch, and adds that column if it is new. */
static size_t assign_column(union_state *self, const sumac_field *field, size_t field_index,
                            bool is_positional)
{
    size_t values_per_row = self->clause->values_per_row;
    size_t index = values_per_row ? field_index % values_per_row
                   : is_positional
                       ? field_index
                       : hash_map_insert(&self->field_indexes, &self->arena,
                                         copy_lowercase(field->name, &self->arena), self->field_count);
    if (index == self->field_count)
        *ARENA_PUSH(&self->arena, self->fields, self->field_count) =
            (sumac_field){.name = field->name, .type = field->type, .role = field->role};
    return index;
}

/* Assigns the visible fields of all branches first, so that their positions are those of the union. */
[[nodiscard]] static bool assign_columns(union_state *self, sumac_error *err)
{
    const sumac_union_clause *clause = self->clause;
    size_t expected_count = 0;
    for (size_t i = 0; i < 2 * clause->branch_count; i++) {
        bool is_hidden_pass = i >= clause->branch_count;
        union_branch *branch = &self->branches[i % clause->branch_count];
        size_t count = count_visible_fields(branch->schema);
        expected_count = expected_count ? expected_count : count;
        if (!clause->is_by_name && count && count != expected_count) {
            err->code = SUMAC_OK;
            report_usage_error(
                err, clause->branches[i]->location, "UNION ALL BY NAME matches the columns by their names.",
                "this operand of UNION has %zu columns, but the first has %zu", count, expected_count);
            return false;
        }
        for (size_t j = 0; j < branch->schema->field_count; j++)
            if ((branch->schema->fields[j].role == ROLE_HIDDEN) == is_hidden_pass)
                branch->column_indexes[j] = assign_column(self, &branch->schema->fields[j], j,
                                                          !clause->is_by_name && !is_hidden_pass);
    }
    return true;
}

static bool detect_values(void *context, const sumac_column_batch *batch, [[maybe_unused]] sumac_text packed,
                          [[maybe_unused]] sumac_error *err)
{
    bool *has_value = context;
    for (size_t i = 0; i < batch->column_count; i++)
        for (size_t row = 0; row < batch->row_count && !has_value[i]; row++)
            has_value[i] = !vector_is_null(&batch->columns[i], row);
    return true;
}

static bool is_time_type(sumac_type type)
{
    return type == TYPE_TIME || type == TYPE_DATE;
}

static sumac_type find_common_type(sumac_type a, sumac_type b)
{
    return a == b ? a : is_time_type(a) && is_time_type(b) ? TYPE_TIME : TYPE_CELL;
}

/* Returns the hints of `field` for the case that its values are formatted as cells. */
static sumac_type_hints get_cell_hints(const sumac_field *field)
{
    if (field->type == TYPE_CELL)
        return field->hints;
    return (sumac_type_hints){
        .type = field->hints.type == COLUMN_TYPE_JSON ? COLUMN_TYPE_JSON : type_get_column_type(field->type),
        .style_mask = field->type == TYPE_NUMBER ? style_to_bit(NUMBER_STYLE_POINT) : 0,
        .has_text = field->type == TYPE_TEXT,
        .is_interval = field->hints.is_interval,
        .ignores_date_format = field->type != TYPE_TEXT || field->hints.ignores_date_format};
}

/* A field with only NULLs, such as the constant NULL, has no say in the type of its column. */
[[nodiscard]] static bool unify_types(union_state *self, sumac_error *err)
{
    const union_branch *end = self->branches + self->clause->branch_count;
    bool has_mixed_types = false, *has_type = ARENA_ARRAY(&self->arena, bool, self->field_count);
    for (const union_branch *branch = self->branches; branch < end; branch++)
        for (size_t i = 0; i < branch->schema->field_count; i++)
            has_mixed_types |= branch->schema->fields[i].type != self->fields[branch->column_indexes[i]].type;
    for (const union_branch *branch = self->branches; branch < end; branch++) {
        memset(branch->has_value, !has_mixed_types, branch->schema->field_count);
        if (has_mixed_types &&
            !stage_result_read_batches(branch->result, detect_values, branch->has_value, err))
            return false;
        for (size_t i = 0; i < branch->schema->field_count; i++) {
            const sumac_field *source = &branch->schema->fields[i];
            size_t index = branch->column_indexes[i];
            if (!branch->has_value[i])
                continue;
            self->fields[index].type =
                has_type[index] ? find_common_type(self->fields[index].type, source->type) : source->type;
            self->fields[index].hints = type_hints_merge(self->fields[index].hints, get_cell_hints(source));
            self->fields[index].nested_hints =
                nested_hints_merge(self->fields[index].nested_hints, source->nested_hints, &self->arena);
            has_type[index] = true;
        }
    }
    return true;
}

/* Writes the fields of `batch` from `first_field` up to `end_field` as rows of the union. */
[[nodiscard]] static bool write_fields(union_state *self, const sumac_column_batch *batch, size_t first_field,
                                       size_t end_field, sumac_error *err)
{
    sumac_arena *arena = &self->batch_arena;
    arena_recycle(arena);
    sumac_vector *columns = ARENA_ARRAY(arena, sumac_vector, self->field_count);
    for (size_t i = first_field; i < end_field; i++) {
        size_t index = self->current_branch->column_indexes[i];
        if (self->current_branch->has_value[i])
            columns[index] = self->fields[index].type == TYPE_CELL
                                 ? vector_to_cells(batch->columns[i], batch->row_count, self->zone, arena)
                                 : batch->columns[i];
    }
    for (size_t i = 0; i < self->field_count; i++)
        if (!columns[i].cells && !columns[i].words)
            columns[i] = vector_make_nulls(self->fields[i].type, batch->row_count, arena);
    return stage_writer_append_batch(self->writer,
                                     &(sumac_column_batch){columns, self->field_count, batch->row_count},
                                     &self->packed, err);
}

[[nodiscard]] static bool write_branch_batch(void *context, const sumac_column_batch *batch,
                                             [[maybe_unused]] sumac_text packed, sumac_error *err)
{
    union_state *self = context;
    size_t width = self->clause->values_per_row ? self->clause->values_per_row : batch->column_count;
    for (size_t first = 0; first < batch->column_count; first += width)
        if (!write_fields(self, batch, first, first + width, err))
            return false;
    return true;
}

[[nodiscard]] static bool run_branches(union_state *self, sumac_job_context *job, const sumac_query *query,
                                       sumac_error *err)
{
    for (size_t i = 0; i < self->clause->branch_count; i++) {
        sumac_stage_result *result = job_materialize_query(job, self->clause->branches[i], query, err);
        if (!result)
            return false;
        const sumac_result_schema *schema = writer_get_schema(result->writer);
        if (!schema) /* a pivot under --explain */
            return true;
        self->branches[i] =
            (union_branch){result, schema, ARENA_ARRAY(&self->arena, size_t, schema->field_count),
                           ARENA_ARRAY(&self->arena, bool, schema->field_count)};
    }
    if (!assign_columns(self, err) || !unify_types(self, err) ||
        !writer_begin(self->writer,
                      &(sumac_result_schema){
                          .fields = self->fields, .field_count = self->field_count, .zone = self->zone},
                      err))
        return false;
    for (size_t i = 0; i < self->clause->branch_count; i++) {
        self->current_branch = &self->branches[i];
        if (!stage_result_read_batches(self->current_branch->result, write_branch_batch, self, err))
            return false;
        stage_result_close_file(self->current_branch->result);
    }
    if (query->kind == QUERY_UNION)
        buffer_printf(&job->explanation, "then the union of those %zu results\n", self->clause->branch_count);
    return true;
}

bool job_run_union(sumac_job_context *job, const sumac_query *query, sumac_writer *writer, sumac_error *err)
{
    union_state self = {
        .clause = &query->union_all, .writer = writer, .zone = &job->command->input.time_rules.zone};
    self.branches = ARENA_ARRAY(&self.arena, union_branch, query->union_all.branch_count);
    bool ok = run_branches(&self, job, query, err);
    arena_free(&self.arena);
    arena_free(&self.batch_arena);
    buffer_free(&self.packed);
    return ok;
}
