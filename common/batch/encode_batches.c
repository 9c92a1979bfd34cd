#include "common/batch/encode_batches.h"

/* Limits the memory of the vectors of a wide result. */
constexpr size_t MAX_BATCH_CELLS = 64 * BATCH_ROWS;

/* Returns `values` with its rolled-up keys replaced: by (all) in a text key of a pivot, and otherwise by
 * NULL. */
static sumac_vector replace_rolled_up_keys(const sumac_result_schema *schema, sumac_vector values,
                                           uint64_t key_bit, const uint64_t *rollup_masks, size_t row_count,
                                           sumac_arena *arena)
{
    if (type_is_text(values.type)) {
        sumac_text replacement = schema->is_pivot ? arena_copy(arena, TEXT("(all)")) : TEXT_NULL;
        sumac_text *cells = arena_alloc(arena, row_count * sizeof *cells);
        for (size_t row = 0; row < row_count; row++)
            cells[row] = rollup_masks[row] & key_bit ? replacement : values.cells[row];
        return (sumac_vector){.type = values.type, .cells = cells};
    }
    int64_t *words = arena_alloc(arena, row_count * sizeof *words);
    for (size_t row = 0; row < row_count; row++)
        words[row] = rollup_masks[row] & key_bit ? WORD_NULL : values.words[row];
    return (sumac_vector){.type = values.type, .words = words};
}

static void pack_row(const sumac_column_batch *batch, size_t row, sumac_buffer *out)
{
    for (const sumac_vector *column = batch->columns; column < batch->columns + batch->column_count;
         column++) {
        if (type_is_text(column->type)) {
            sumac_text cell = column->cells[row];
            char *dest =
                put_varint(buffer_reserve(out, VARINT_MAX_BYTES + cell.len), cell.len + !text_is_null(cell));
            buffer_set_end(out, copy_padded(dest, cell));
        } else if (UNLIKELY(column->type == TYPE_NUMBER && !number_is_narrow(column->words[row]))) {
            pack_number(out, column->words[row]);
        } else {
            pack_word(out, (uint64_t)column->words[row]);
        }
    }
}

void batches_append(const sumac_result_schema *schema, const sumac_vector *columns,
                    const uint64_t *rollup_masks, size_t row_count, sumac_buffer *out, size_t *row_ends,
                    sumac_arena *scratch)
{
    sumac_vector *values = ARENA_ARRAY(scratch, sumac_vector, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        uint64_t key_bit = rollup_masks ? schema->fields[i].key_bit : 0;
        values[i] =
            key_bit ? replace_rolled_up_keys(schema, columns[i], key_bit, rollup_masks, row_count, scratch)
                    : columns[i];
    }
    sumac_column_batch batch = {values, schema->field_count, row_count};
    if (!row_ends)
        batch_pack(&batch, out);
    for (size_t row = 0; row_ends && row < row_count; row++) {
        pack_row(&batch, row, out);
        row_ends[row] = out->len;
    }
    arena_reset(scratch);
}

/* Decodes up to `max_row_count` rows into a batch. */
static sumac_column_batch unpack_rows(const sumac_result_schema *schema, sumac_cursor *in,
                                      size_t max_row_count, sumac_arena *arena)
{
    size_t column_count = schema->field_count, row_count = 0;
    sumac_vector *columns = ARENA_ARRAY(arena, sumac_vector, column_count);
    for (size_t i = 0; i < column_count; i++)
        columns[i] = vector_make_nulls(schema->fields[i].type, max_row_count, arena);
    for (; row_count < max_row_count && cursor_get_remaining(in); row_count++) {
        for (const sumac_vector *column = columns; column < columns + column_count; column++) {
            if (type_is_text(column->type))
                ((sumac_text *)column->cells)[row_count] = unpack_text(in);
            else
                ((int64_t *)column->words)[row_count] =
                    column->type == TYPE_NUMBER ? unpack_number(in, arena) : (int64_t)unpack_word(in);
        }
    }
    return (sumac_column_batch){columns, column_count, row_count};
}

void batches_from_rows(const sumac_result_schema *schema, sumac_text rows, sumac_buffer *out,
                       sumac_arena *scratch)
{
    sumac_cursor in = cursor_from_text(rows);
    while (schema->field_count && cursor_get_remaining(&in)) {
        sumac_column_batch batch =
            unpack_rows(schema, &in, MIN(MAX_BATCH_CELLS / schema->field_count + 1, BATCH_ROWS), scratch);
        batch_pack(&batch, out);
        arena_reset(scratch);
    }
}

bool batch_unpack(const sumac_result_schema *schema, sumac_text *bytes, sumac_column_batch *batch,
                  sumac_arena *arena)
{
    sumac_vector *columns = ARENA_ARRAY(arena, sumac_vector, schema->field_count);
    *batch = (sumac_column_batch){columns, schema->field_count, 0};
    sumac_text packed;
    bool ok = batch_pop_packed(bytes, schema->field_count, &packed, &batch->row_count);
    for (size_t i = 0; ok && i < schema->field_count; i++)
        ok = batch_unpack_column(packed, i, schema->fields[i].type, &columns[i], arena);
    return ok;
}

void batches_slice(const sumac_result_schema *schema, sumac_text batches, uint64_t first_row,
                   uint64_t end_row, sumac_buffer *out, sumac_arena *scratch)
{
    sumac_text remaining = arena_copy(scratch, batches);
    sumac_column_batch batch;
    for (uint64_t start = 0; start < end_row && batch_unpack(schema, &remaining, &batch, scratch);
         start += batch.row_count) {
        size_t skipped_count = MIN(first_row - MIN(first_row, start), batch.row_count);
        sumac_vector *columns = ARENA_ARRAY(scratch, sumac_vector, batch.column_count);
        for (size_t i = 0; i < batch.column_count; i++)
            columns[i] = vector_skip_rows(batch.columns[i], skipped_count);
        batch_pack(&(sumac_column_batch){columns, batch.column_count,
                                         MIN(end_row - start, batch.row_count) - skipped_count},
                   out);
    }
    arena_reset(scratch);
}
