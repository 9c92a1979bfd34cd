#include "common/exec/finalize/pivot_rows.h"

#include "common/agg/keys.h"
#include "common/agg/sum64.h"
#include "common/base/memory.h"

/* One column of the batch under construction. */
typedef struct {
    sumac_type type;
    sumac_text *cells;
    int64_t *words;
    bool is_count;
} column_buffer;

struct sumac_pivot_rows {
    const sumac_plan *plan;
    const sumac_pivot_layout *layout;
    sumac_ordering *ordering;
    size_t thread_index, row_key_count, measure_count, capacity;
    /*
     * The layout's measures, then one set of measures for discarded cells, then the expression order terms.
     */
    column_buffer *columns;
    size_t column_count, first_discarded, first_term;
    size_t *term_field_indexes; /* the field index of each order term that names a column */

    size_t row_count;
    sumac_buffer last_key;
    sumac_text keys[BATCH_ROWS];
    uint64_t sets[BATCH_ROWS];
    bool is_hidden[BATCH_ROWS];
    sumac_arena persistent_arena, batch_arena;
};

static void allocate_columns(sumac_pivot_rows *rows)
{
    const sumac_plan *plan = rows->plan;
    rows->first_discarded = rows->layout->column_count * rows->measure_count;
    rows->column_count = rows->first_term = rows->first_discarded + rows->measure_count;
    rows->columns =
        ARENA_ARRAY(&rows->persistent_arena, column_buffer, rows->first_term + plan->finalize.order_count);
    for (size_t i = 0; i < rows->first_term; i++) {
        const sumac_output *measure = &plan->outputs[rows->row_key_count + i % rows->measure_count];
        rows->columns[i] = (column_buffer){.type = measure->field.type, .is_count = measure->is_count};
    }
    for (size_t i = 0; i < plan->finalize.order_count; i++)
        if (plan->finalize.order[i].expr != EXPR_NONE)
            rows->columns[rows->column_count++].type =
                expr_pool_get_type(plan->finalize.exprs, plan->finalize.order[i].expr);

    constexpr size_t BATCH_CELLS = 16 * BATCH_ROWS;
    rows->capacity = MIN(BATCH_CELLS / rows->column_count + 1, BATCH_ROWS);
    for (column_buffer *column = rows->columns; column < rows->columns + rows->column_count; column++) {
        if (type_is_text(column->type))
            column->cells = ARENA_ARRAY(&rows->persistent_arena, sumac_text, rows->capacity);
        else
            column->words = ARENA_ARRAY(&rows->persistent_arena, int64_t, rows->capacity);
    }
}

static void reset_columns(sumac_pivot_rows *rows)
{
    bool has_fill = !text_is_null(rows->plan->pivot.fill);
    for (column_buffer *column = rows->columns; column < rows->columns + rows->column_count; column++) {
        int64_t empty_value = column->is_count && !has_fill ? number_make_narrow(0, 0) : WORD_NULL;
        for (size_t row = 0; column->words && row < rows->capacity; row++)
            column->words[row] = empty_value;
        for (size_t row = 0; column->cells && row < rows->capacity; row++)
            column->cells[row] = TEXT_NULL;
    }
    rows->row_count = 0;
    arena_reset(&rows->batch_arena);
}

[[nodiscard]] static bool find_field(const sumac_result_schema *schema, sumac_text name, size_t *field_index,
                                     sumac_error *err)
{
    for (*field_index = 0; *field_index < schema->field_count; ++*field_index)
        if (text_equal(schema->fields[*field_index].name, name))
            return true;
    for (*field_index = 0; *field_index < schema->field_count; ++*field_index)
        if (is_loose_name_match(schema->fields[*field_index].name, name))
            return true;
    return sumac_fail(err, SUMAC_EUSAGE, "Order by a row key, an aggregate, or one of the pivot's values.",
                      "the pivot has no column \"%.*s\" to order by", TEXT_ARG(name));
}

sumac_pivot_rows *pivot_rows_new(const sumac_plan *plan, const sumac_pivot_layout *layout,
                                 sumac_ordering *ordering, size_t thread_index, sumac_error *err)
{
    sumac_pivot_rows *rows = MEM_NEW(sumac_pivot_rows);
    rows->plan = plan;
    rows->layout = layout;
    rows->ordering = ordering;
    rows->thread_index = thread_index;
    rows->row_key_count = pivot_get_row_key_count(plan);
    rows->measure_count = pivot_get_measure_count(plan);
    allocate_columns(rows);
    reset_columns(rows);
    rows->term_field_indexes = ARENA_ARRAY(&rows->persistent_arena, size_t, plan->finalize.order_count);
    for (size_t i = 0; rows && i < plan->finalize.order_count; i++) {
        const sumac_order_term *term = &plan->finalize.order[i];
        if (term->expr == EXPR_NONE &&
            !find_field(&layout->schema, term->column, &rows->term_field_indexes[i], err))
            pivot_rows_destroy(&rows);
    }
    return rows;
}

void pivot_rows_destroy(sumac_pivot_rows **rows)
{
    if (!*rows)
        return;
    buffer_free(&(*rows)->last_key);
    arena_free(&(*rows)->persistent_arena);
    arena_free(&(*rows)->batch_arena);
    free(*rows);
    *rows = nullptr;
}

static sumac_vector column_to_vector(const column_buffer *column)
{
    return (sumac_vector){.type = column->type, .cells = column->cells, .words = column->words};
}

/* Returns `values` formatted as text, with NULL replaced by the pivot's fill value. */
static sumac_vector fill_nulls(sumac_pivot_rows *rows, sumac_vector values, sumac_type type)
{
    sumac_text *cells = arena_alloc(&rows->batch_arena, rows->row_count * sizeof *cells);
    sumac_text fill = arena_copy(&rows->batch_arena, rows->plan->pivot.fill);
    sumac_buffer formatted = {};
    for (size_t row = 0; row < rows->row_count; row++) {
        cells[row] = fill;
        if (vector_is_null(&values, row))
            continue;
        formatted.len = 0;
        vector_format(&values, row, rows->layout->schema.zone, &formatted);
        cells[row] = arena_copy(&rows->batch_arena, buffer_get_text(&formatted));
    }
    buffer_free(&formatted);
    return (sumac_vector){.type = type, .cells = cells};
}

/*
 * Returns the sort values of a field. An empty cell sorts as the fill value if that is numeric, otherwise as
 * NULL.
 */
static sumac_vector get_sort_vector(sumac_pivot_rows *rows, const sumac_vector *fields, size_t field_index)
{
    sumac_text fill = rows->plan->pivot.fill;
    sumac_number number;
    bool sorts_by_output = field_index < rows->row_key_count || text_is_null(fill) ||
                           number_parse(arena_copy(&rows->batch_arena, fill), NUMBER_STYLE_POINT, &number,
                                        &rows->batch_arena) == NUMBER_OK;
    return vector_attach_numbers(
        sorts_by_output ? fields[field_index]
                        : column_to_vector(&rows->columns[field_index - rows->row_key_count]),
        rows->layout->schema.fields[field_index].hints, rows->row_count, &rows->batch_arena);
}

[[nodiscard]] static bool flush_batch(sumac_pivot_rows *rows, sumac_error *err)
{
    const sumac_plan *plan = rows->plan;
    const sumac_result_schema *schema = &rows->layout->schema;
    sumac_vector *fields = ARENA_ARRAY(&rows->batch_arena, sumac_vector, schema->field_count);
    sumac_vector *terms = ARENA_ARRAY(&rows->batch_arena, sumac_vector, plan->finalize.order_count);
    const sumac_text **parts =
        keys_split_parts(rows->keys, rows->row_count, rows->row_key_count, &rows->batch_arena);
    for (size_t i = 0; i < rows->row_key_count; i++) {
        key_parts_to_values(parts[i], rows->row_count, schema->fields[i].type, &fields[i],
                            &rows->batch_arena);
        fields[i] =
            vector_attach_numbers(fields[i], schema->fields[i].hints, rows->row_count, &rows->batch_arena);
    }
    for (size_t i = rows->row_key_count; i < schema->field_count; i++) {
        fields[i] = column_to_vector(&rows->columns[i - rows->row_key_count]);
        if (!text_is_null(plan->pivot.fill))
            fields[i] = fill_nulls(rows, fields[i], schema->fields[i].type);
    }
    for (size_t i = 0, term_column = rows->first_term; i < plan->finalize.order_count; i++) {
        const sumac_order_term *term = &plan->finalize.order[i];
        terms[i] = term->expr == EXPR_NONE
                       ? get_sort_vector(rows, fields, rows->term_field_indexes[i])
                       : vector_attach_numbers(column_to_vector(&rows->columns[term_column++]), term->hints,
                                               rows->row_count, &rows->batch_arena);
    }
    const bool *is_hidden = memchr(rows->is_hidden, true, rows->row_count) ? rows->is_hidden : nullptr;
    bool ok = ordering_add_rows(
        rows->ordering, rows->thread_index,
        &(sumac_result_rows){rows->row_count, fields, fields, terms, rows->sets, is_hidden}, err);
    reset_columns(rows);
    return ok;
}

static void read_values(sumac_pivot_rows *rows, size_t first, size_t end, sumac_cursor *in)
{
    size_t row = rows->row_count - 1;
    for (column_buffer *column = rows->columns + first; column < rows->columns + end; column++) {
        if (column->cells)
            column->cells[row] = arena_copy(&rows->batch_arena, unpack_text(in));
        else if (column->type == TYPE_NUMBER)
            column->words[row] = unpack_number_inline(in, &rows->batch_arena);
        else
            column->words[row] = (int64_t)unpack_word(in);
    }
}

static void read_cells(sumac_pivot_rows *rows, sumac_cursor *in)
{
    while (cursor_get_remaining(in)) {
        uint64_t header = unpack_varint(in), value_id = header >> 1;
        uint32_t column_index = header & 1 ? PIVOT_NO_COLUMN : rows->layout->column_indexes[value_id];
        size_t first =
            column_index == PIVOT_NO_COLUMN ? rows->first_discarded : column_index * rows->measure_count;
        read_values(rows, first, first + rows->measure_count, in);
        if (value_id == PIVOT_TOTAL_ID)
            read_values(rows, rows->first_term, rows->column_count, in);
        if (column_index != PIVOT_NO_COLUMN)
            rows->is_hidden[rows->row_count - 1] = false;
    }
}

static bool has_having(const sumac_finalize_plan *finalize)
{
    return (finalize->pass_count ? finalize->passes[0].filter : finalize->having) != EXPR_NONE;
}

bool pivot_rows_add_run(sumac_pivot_rows *rows, const sumac_sort_entry *entries, size_t count,
                        sumac_error *err)
{

    for (size_t i = 0; i < count; i++) {
        sumac_text sort_key = record_get_key(entries[i].record);
        sumac_cursor in = cursor_from_text(record_get_payload(entries[i].record));
        sumac_grouping_set set = unpack_varint(&in);
        sumac_text key = unpack_text(&in);
        if (rows->row_count == 0 || !text_equal(sort_key, buffer_get_text(&rows->last_key))) {
            if ((rows->row_count == rows->capacity || rows->batch_arena.total_bytes > MIB * 4) &&
                !flush_batch(rows, err))
                return false;
            rows->last_key.len = 0;
            buffer_append_text(&rows->last_key, sort_key);
            rows->keys[rows->row_count] = arena_copy(&rows->batch_arena, key);
            rows->sets[rows->row_count] = set;
            rows->is_hidden[rows->row_count++] = has_having(&rows->plan->finalize);
        }
        read_cells(rows, &in);
    }
    return flush_batch(rows, err) && ordering_end_run(rows->ordering, rows->thread_index, err);
}
