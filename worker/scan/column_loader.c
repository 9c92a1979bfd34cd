#include "worker/scan/column_loader.h"

#include "common/base/memory.h"
#include "common/exec/operator.h"
#include "common/io/path_columns.h"
#include "common/value/binary_float.h"
#include "common/value/column_parse.h"
#include "worker/scan/format.h"
#include "worker/scan/parsed_scan.h"

typedef struct {
    size_t projection_index;   /* for a field: its index in the scan's projection */
    bool converts_null_tokens; /* a use needs them as NULL, and no sample contained text */
    bool is_in_schema;         /* some input so far has the field in its schema */
    sumac_number_style style;
    bool is_in_path;     /* a key=value directory of the current input gives the field */
    sumac_text constant; /* the value of such a field, _file or _host */
} column_binding;

struct sumac_column_loader {
    const sumac_plan *plan;
    sumac_scan_request request;
    /* Created on first use. The line formats share that of FORMAT_CSV; FORMAT_DETECT has the parsed scan. */
    sumac_scan *scans[FORMAT_COUNT];
    sumac_scan *scan; /* of the current slice */
    column_binding *bindings;
    sumac_column *columns;
    sumac_arena persistent_arena, slice_arena, batch_arena;
};

sumac_column_loader *column_loader_new(const sumac_plan *plan, sumac_scan_resources resources)
{
    sumac_column_loader *loader = MEM_NEW(sumac_column_loader);
    sumac_arena *arena = &loader->persistent_arena;
    size_t count = plan->column_count, projection_count = 0;
    loader->plan = plan;
    loader->bindings = ARENA_ARRAY(arena, column_binding, count);
    loader->columns = ARENA_ARRAY(arena, sumac_column, count);
    uint8_t *uses = ARENA_ARRAY(arena, uint8_t, count);
    operators_collect_uses(plan, 0, uses);

    sumac_text *projection = ARENA_ARRAY(arena, sumac_text, count);
    uint32_t *column_indexes = ARENA_ARRAY(arena, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        const sumac_plan_column *column = &plan->columns[i];
        if (column->kind != COLUMN_FIELD)
            continue;
        loader->bindings[i] =
            (column_binding){.projection_index = projection_count,
                             .converts_null_tokens = uses[i] & (1 << USE_VALUE | 1 << USE_ORDERING) &&
                                                     column->type == TYPE_CELL && !column->hints.has_text &&
                                                     !plan->input.no_default_null_tokens};
        column_indexes[projection_count] = (uint32_t)i;
        projection[projection_count++] = column->name;
    }
    loader->request =
        (sumac_scan_request){plan, projection, column_indexes, projection_count, resources, EXPR_NONE, {}};
    return loader;
}

void column_loader_set_bounded_time(sumac_column_loader *loader, sumac_expr time)
{
    loader->request.bounded_time = time;
}

void column_loader_destroy(sumac_column_loader **loader)
{
    if (!*loader)
        return;
    for (sumac_scan **scan = (*loader)->scans; scan < (*loader)->scans + FORMAT_COUNT; scan++)
        if (*scan)
            (*scan)->destroy(*scan);
    arena_free(&(*loader)->persistent_arena);
    arena_free(&(*loader)->slice_arena);
    arena_free(&(*loader)->batch_arena);
    free(*loader);
    *loader = nullptr;
}

static void bind_field(column_binding *binding, const sumac_plan *plan, const sumac_input_column *source)
{
    binding->is_in_schema |= source != nullptr;
    binding->style = !source                      ? plan->input.decimal_style
                     : type_is_text(source->type) ? type_hints_get_style(source->hints)
                                                  : NUMBER_STYLE_POINT;
}

static void bind_path_column(column_binding *binding, const sumac_path_column *column)
{
    binding->is_in_path = column != nullptr;
    if (!column)
        return;
    binding->is_in_schema = true;
    binding->style = NUMBER_STYLE_POINT;
    binding->constant = column->value;
}

static sumac_scan *find_scan(sumac_column_loader *loader, const sumac_input_schema *schema)
{
    const sumac_input_format *ops = format_find(schema->format);
    bool is_line_format = !ops || !ops->create_scan, is_parsed = schema->parsed_count > 0;
    sumac_scan **scan = &loader->scans[is_line_format ? FORMAT_CSV
                                       : is_parsed    ? FORMAT_DETECT
                                                      : schema->format];
    if (!*scan)
        *scan = (is_line_format ? text_scan_new
                 : is_parsed    ? parsed_scan_new
                                : ops->create_scan)(&loader->request);
    return *scan;
}

sumac_scan *column_loader_bind_input(sumac_column_loader *loader, const sumac_input_schema *schema,
                                     const char *file, const char *host)
{
    const sumac_plan *plan = loader->plan;
    arena_reset(&loader->slice_arena);
    sumac_path_columns path_columns = loader->request.path_columns =
        path_columns_parse(text_from_string(file), &loader->slice_arena);
    for (size_t i = 0, search_start = 0; i < plan->column_count; i++) {
        column_binding *binding = &loader->bindings[i];
        sumac_column_kind kind = plan->columns[i].kind;
        if (kind == COLUMN_FIELD) {
            size_t index = input_schema_find_next_column(schema, plan->columns[i].name, &search_start);
            bind_field(binding, plan, index == COLUMN_NONE ? nullptr : &schema->columns[index]);
            bind_path_column(binding, path_columns_find(path_columns, plan->columns[i].name));
        } else if (kind == COLUMN_FILE || kind == COLUMN_HOST) {
            binding->constant =
                arena_copy(&loader->slice_arena, text_from_string(kind == COLUMN_FILE ? file : host));
        }
    }
    return loader->scan = find_scan(loader, schema);
}

/*
 * Converts the null tokens among the non-numeric cells to NULL, and records the first text cell in
 * `column_stats`.
 */
static void convert_null_tokens(sumac_column_loader *loader, sumac_column *column, size_t count,
                                uint64_t slice_index, sumac_column_stats *column_stats,
                                sumac_arena *stats_arena)
{
    const sumac_time_rules *rules = &loader->plan->input.time_rules;
    const sumac_text *cells = column->vector.cells;
    sumac_text *values = arena_alloc(&loader->batch_arena, count * sizeof *values);
    sumac_text other_cells[BATCH_ROWS];
    uint16_t other_rows[BATCH_ROWS];
    size_t other_count = 0;
    for (size_t row = 0; row < count; row++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a column of cells has null tokens
        values[row] = cells[row];
        if (column->numbers[row] != WORD_NULL || text_is_null(cells[row]))
            continue;
        if (cell_is_null_token(cells[row])) {
            values[row] = TEXT_NULL;
            column_stats->null_token_count++;
        } else {
            other_rows[other_count] = (uint16_t)row;
            other_cells[other_count++] = cells[row];
        }
    }
    column->nulled_cells = values;

    sumac_time times[BATCH_ROWS];
    if (other_count == 0 || column_stats->has_text ||
        time_parse_cells(other_cells, other_count, rules, times) == 0)
        return;
    for (size_t i = 0; i < other_count && !column_stats->has_text; i++) {
        if (times[i] != WORD_NULL)
            continue;
        sumac_sort_value classified =
            cell_classify(other_cells[i], column->style, rules, &loader->batch_arena);
        if (classified.kind == CELL_TEXT && !classified.is_ambiguous) {
            column_stats->has_text = true;
            column_stats->text =
                arena_copy(stats_arena, (sumac_text){other_cells[i].data, MIN(other_cells[i].len, KIB)});
            column_stats->text_location = (sumac_record_location){
                slice_index, loader->scan->get_raw_record(loader->scan, other_rows[i]).line_offset};
        }
    }
}

static sumac_column make_constant_column(sumac_text cell, size_t count, sumac_arena *arena)
{
    sumac_text *cells = arena_alloc(arena, count * sizeof *cells);
    for (size_t row = 0; row < count; row++)
        cells[row] = cell;
    return (sumac_column){.vector = {.type = TYPE_CELL, .cells = cells}};
}

/*
 * Inputs that disagree on a column's type make it TYPE_CELL. Any other mismatch is a column that this input
 * lacks.
 */
static sumac_vector convert_to_plan_type(const sumac_plan *plan, sumac_vector values,
                                         const sumac_plan_column *column, size_t count, sumac_arena *arena)
{
    sumac_type type = column->type;
    if (LIKELY(values.type == type))
        return values;
    if (type == TYPE_DOUBLE_BITS && values.type == TYPE_NUMBER) { /* a stage's result holds decimals */
        int64_t *words = arena_alloc(arena, count * sizeof *words);
        for (size_t row = 0; row < count; row++)
            words[row] = number_to_double_word(values.words[row], column->hints.float_bytes);
        return (sumac_vector){.type = type, .words = words};
    }
    return type == TYPE_CELL ? vector_to_cells(values, count, &plan->input.time_rules.zone, arena)
                             : vector_make_nulls(type, count, arena);
}

const sumac_column *column_loader_load_batch(sumac_column_loader *loader, const sumac_scan_batch *records,
                                             uint64_t slice_index, sumac_scan_stats *stats)
{
    const sumac_plan *plan = loader->plan;
    sumac_arena *arena = &loader->batch_arena;
    size_t count = records->row_count;
    arena_reset(arena);
    for (size_t i = 0; i < plan->column_count; i++) {
        const column_binding *binding = &loader->bindings[i];
        sumac_column *column = &loader->columns[i];
        sumac_column_kind kind = plan->columns[i].kind;
        if (kind == COLUMN_FILE || kind == COLUMN_HOST)
            *column = make_constant_column(binding->constant, count, arena);
        if (kind != COLUMN_FIELD)
            continue;
        *column =
            (sumac_column){.vector = convert_to_plan_type(plan, records->columns[binding->projection_index],
                                                          &plan->columns[i], count, arena),
                           .style = binding->style,
                           .needs_utf8_check = records->needs_utf8_check};
        if (binding->is_in_path)
            column->vector = make_constant_column(binding->constant, count, arena).vector;
        if (!binding->converts_null_tokens)
            continue;
        sumac_number *numbers = arena_alloc(arena, count * sizeof *numbers);
        column->non_number_count = column_parse_ranks(column->vector.cells, count, binding->style,
                                                      &plan->columns[i].hints, numbers, arena);
        column->numbers = numbers;
        if (column->non_number_count)
            convert_null_tokens(loader, column, count, slice_index, &stats->columns[i], &stats->arena);
    }
    return loader->columns;
}

void column_loader_record_seen_fields(const sumac_column_loader *loader, sumac_scan_stats *stats)
{
    for (size_t i = 0; i < loader->request.projection_count; i++) {
        uint32_t column_index = loader->request.column_indexes[i];
        bool *is_present = &stats->columns[column_index].is_present;
        *is_present = loader->bindings[column_index].is_in_schema;
        for (sumac_scan *const *scan = loader->scans; !*is_present && scan < loader->scans + FORMAT_COUNT;
             scan++)
            *is_present = *scan && (*scan)->has_seen_column && (*scan)->has_seen_column(*scan, i);
    }
}
