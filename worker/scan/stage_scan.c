/*
 * Scans the result of an earlier stage. A slice owns the batches that start in it. Like a CSV record, its
 * first batch is a guess, the next BATCH_MAGIC, which the scheduler verifies against the previous slice's
 * end.
 */
#include "common/base/memory.h"
#include "common/io/batch_file.h"
#include "worker/scan/format.h"
#include "worker/scan/scan.h"

typedef struct {
    sumac_scan scan;
    const sumac_scan_request *request;
    const sumac_slice *slice;
    sumac_batch_file file;
    sumac_extent extent; /* each row counts as a line */
    uint64_t batch_first_row;
    size_t *source_indexes; /* for each projected name, its index in the schema, or COLUMN_NONE */
    sumac_vector *columns;
    sumac_arena batch_arena;
} stage_scan;

[[nodiscard]] static bool open_slice(sumac_scan *scan, const sumac_slice *slice, sumac_error *err)
{
    stage_scan *self = (stage_scan *)scan;
    self->slice = slice;
    self->file =
        (sumac_batch_file){.source = slice->source, .offset = slice->start, .window = self->file.window};
    self->file.window.len = 0;
    for (size_t i = 0, next_index = 0; i < self->request->projection_count; i++)
        self->source_indexes[i] =
            input_schema_find_next_column(slice->schema, self->request->projection[i], &next_index);
    bool ok = slice->is_start_exact || batch_file_seek_batch(&self->file, err);
    self->extent = (sumac_extent){.start = self->file.offset, .end = self->file.offset};
    return ok;
}

[[nodiscard]] static bool read_batch(sumac_scan *scan, sumac_scan_batch *batch, sumac_error *err)
{
    stage_scan *self = (stage_scan *)scan;
    const sumac_input_schema *schema = self->slice->schema;
    *batch =
        (sumac_scan_batch){.columns = self->columns,
                           .is_end = self->file.offset >= MIN(self->slice->end, self->slice->source->size)};
    if (batch->is_end)
        return true;
    sumac_text bytes, packed;
    if (!batch_file_read_packed(&self->file, &bytes, err))
        return false;
    arena_reset(&self->batch_arena);
    bool ok = batch_pop_packed(&bytes, schema->column_count, &packed, &batch->row_count);
    for (size_t i = 0; ok && i < self->request->projection_count; i++) {
        size_t index = self->source_indexes[i];
        if (index == COLUMN_NONE)
            self->columns[i] = vector_make_nulls(TYPE_CELL, batch->row_count, &self->batch_arena);
        else
            ok = batch_unpack_column(packed, index, schema->columns[index].type, &self->columns[i],
                                     &self->batch_arena);
    }
    self->batch_first_row = self->extent.line_count;
    self->extent.line_count += batch->row_count;
    self->extent.end = self->file.offset;
    self->extent.raw_bytes = self->extent.end - self->extent.start;
    return ok || batch_file_fail_corrupt(err);
}

static sumac_raw_record get_raw_record(sumac_scan *scan, size_t row)
{
    return (sumac_raw_record){((stage_scan *)scan)->batch_first_row + row, TEXT_NULL};
}

static sumac_extent get_extent(const sumac_scan *scan)
{
    return ((const stage_scan *)scan)->extent;
}

static void destroy_scan(sumac_scan *scan)
{
    stage_scan *self = (stage_scan *)scan;
    buffer_free(&self->file.window);
    arena_free(&self->batch_arena);
    free(self->source_indexes);
    free(self->columns);
    free(self);
}

static sumac_scan *create_scan(const sumac_scan_request *request)
{
    stage_scan *self = MEM_NEW(stage_scan);
    *self = (stage_scan){.scan = {.open = open_slice,
                                  .read_batch = read_batch,
                                  .get_raw_record = get_raw_record,
                                  .get_extent = get_extent,
                                  .destroy = destroy_scan},
                         .request = request,
                         .source_indexes = MEM_ARRAY(size_t, request->projection_count),
                         .columns = MEM_ARRAY(sumac_vector, request->projection_count)};
    return &self->scan;
}

const sumac_input_format stage_format = {.create_scan = create_scan};
