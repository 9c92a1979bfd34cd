/* Splits a row set by the hash of its keys. Several batches are scattered at once, so that the written
 * batches stay large. */
#include "common/exec/join_table.h"
#include "coordinator/job/join/join_run.h"
#include "coordinator/job/result_reader.h"

constexpr size_t MAX_BUFFERED_BYTES = 16 * MIB;
constexpr uint8_t DROPPED_ROW = UINT8_MAX;

typedef struct {
    sumac_vector *columns;
    const uint8_t *partition_indexes; /* for each row */
    size_t row_count;
} buffered_batch;

typedef struct {
    const sumac_vector *columns;
    size_t row;
} row_reference;

typedef struct {
    sumac_partition_scheme scheme;
    sumac_row_set *partitions;
    const sumac_result_schema *input_schema;
    size_t column_count, budget_bytes;
    uint64_t next_row_index;
    sumac_arena arena, output_arena;
    buffered_batch *batches;
    size_t batch_count, buffered_bytes;
    sumac_buffer packed;
} partitioner_state;

static sumac_vector gather_column(const row_reference *rows, size_t row_count, size_t column_index,
                                  sumac_arena *arena)
{
    sumac_type type = rows[0].columns[column_index].type;
    if (type_is_text(type)) {
        sumac_text *cells = arena_alloc(arena, row_count * sizeof *cells);
        for (size_t i = 0; i < row_count; i++)
            cells[i] = rows[i].columns[column_index].cells[rows[i].row];
        return (sumac_vector){.type = type, .cells = cells};
    }
    int64_t *words = arena_alloc(arena, row_count * sizeof *words);
    for (size_t i = 0; i < row_count; i++)
        words[i] = rows[i].columns[column_index].words[rows[i].row];
    return (sumac_vector){.type = type, .words = words};
}

[[nodiscard]] static bool write_rows(partitioner_state *self, sumac_row_set *partition,
                                     const row_reference *rows, size_t row_count, sumac_error *err)
{
    partition->row_count += row_count;
    for (size_t first = 0; first < row_count; first += BATCH_ROWS) {
        arena_recycle(&self->output_arena);
        sumac_vector *columns = ARENA_ARRAY(&self->output_arena, sumac_vector, self->column_count);
        sumac_column_batch batch = {columns, self->column_count, MIN(row_count - first, BATCH_ROWS)};
        for (size_t i = 0; i < self->column_count; i++)
            columns[i] = gather_column(rows + first, batch.row_count, i, &self->output_arena);
        if (!stage_writer_append_batch(partition->result->writer, &batch, &self->packed, err))
            return false;
    }
    return true;
}

/* Sorts the buffered rows by partition with a stable counting sort, and writes them. */
[[nodiscard]] static bool flush_batches(partitioner_state *self, sumac_error *err)
{
    size_t offsets[DROPPED_ROW + 2] = {};
    for (size_t i = 0; i < self->batch_count; i++)
        for (size_t row = 0; row < self->batches[i].row_count; row++)
            offsets[self->batches[i].partition_indexes[row] + 1]++;
    for (size_t i = 1; i < countof(offsets); i++)
        offsets[i] += offsets[i - 1];
    row_reference *rows = arena_alloc(&self->arena, offsets[DROPPED_ROW + 1] * sizeof *rows);
    for (size_t i = 0; i < self->batch_count; i++)
        for (size_t row = 0; row < self->batches[i].row_count; row++)
            rows[offsets[self->batches[i].partition_indexes[row]]++] =
                (row_reference){self->batches[i].columns, row};
    bool ok = true;
    for (size_t i = 0, start = 0; ok && i < self->scheme.partition_count; start = offsets[i++])
        ok = write_rows(self, &self->partitions[i], rows + start, offsets[i] - start, err);
    arena_recycle(&self->arena);
    self->batches = nullptr;
    self->batch_count = self->buffered_bytes = 0;
    return ok;
}

static const uint8_t *assign_partitions(partitioner_state *self, const sumac_column_batch *batch)
{
    uint8_t *indexes = ARENA_ARRAY(&self->arena, uint8_t, batch->row_count);
    if (self->scheme.hashed_key_count == 0)
        return indexes;
    arena_recycle(&self->output_arena);
    const sumac_text *keys = join_keys_encode(batch->columns, self->scheme.hashed_key_count, batch->row_count,
                                              &self->output_arena);
    for (size_t row = 0; row < batch->row_count; row++)
        indexes[row] =
            text_is_null(keys[row])
                ? DROPPED_ROW
                : (uint8_t)join_key_get_partition(keys[row], self->scheme.seed, self->scheme.partition_count);
    return indexes;
}

[[nodiscard]] static bool buffer_batch(void *context, const sumac_column_batch *transient, sumac_text packed,
                                       sumac_error *err)
{
    partitioner_state *self = context;
    size_t row_count = transient->row_count;
    sumac_text copy = arena_copy(&self->arena, packed);
    sumac_column_batch batch;
    if (!batch_unpack(self->input_schema, &copy, &batch, &self->arena))
        return sumac_fail(err, SUMAC_EDATA, nullptr, "a batch of %zu rows does not decode", row_count);
    sumac_vector *columns = ARENA_ARRAY(&self->arena, sumac_vector, self->column_count);
    memcpy(columns, batch.columns, batch.column_count * sizeof *columns);
    if (self->scheme.row_index_column != COLUMN_NONE) {
        sumac_number *row_indexes = arena_alloc(&self->arena, row_count * sizeof *row_indexes);
        for (size_t row = 0; row < row_count; row++)
            row_indexes[row] = number_make_narrow((int64_t)self->next_row_index++, 0);
        columns[batch.column_count] = (sumac_vector){.type = TYPE_NUMBER, .words = row_indexes};
    }
    const uint8_t *partition_indexes = assign_partitions(self, &batch);
    *ARENA_PUSH(&self->arena, self->batches, self->batch_count) =
        (buffered_batch){columns, partition_indexes, row_count};
    self->buffered_bytes +=
        packed.len + row_count * (self->column_count * sizeof(sumac_text) + sizeof(row_reference));
    return self->buffered_bytes < self->budget_bytes || flush_batches(self, err);
}

bool partition_rows(sumac_join_run *run, const sumac_row_set *rows, sumac_partition_scheme scheme,
                    sumac_row_set *partitions, sumac_error *err)
{
    sumac_row_set layout = {.key_count = rows->key_count};
    for (size_t i = 0; i < rows->columns.count; i++)
        column_list_append(&run->arena, &layout.columns, rows->columns.items[i]);
    if (scheme.row_index_column != COLUMN_NONE)
        column_list_append(&run->arena, &layout.columns, scheme.row_index_column);
    partitioner_state self = {.scheme = scheme,
                              .partitions = partitions,
                              .input_schema = writer_get_schema(rows->result->writer),
                              .column_count = layout.columns.count,
                              .budget_bytes = MIN(run->job->budget.collector_bytes / 4, MAX_BUFFERED_BYTES)};
    bool ok = true;
    for (size_t i = 0; ok && i < scheme.partition_count; i++) {
        partitions[i] = layout;
        ok = row_set_begin(run, &partitions[i], err);
    }
    ok = ok && stage_result_read_batches(rows->result, buffer_batch, &self, err) && flush_batches(&self, err);
    for (size_t i = 0; ok && i < scheme.partition_count; i++)
        ok = writer_commit(partitions[i].result->writer, err);
    arena_free(&self.arena);
    arena_free(&self.output_arena);
    buffer_free(&self.packed);
    return ok;
}
