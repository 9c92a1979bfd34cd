/* Adapts the line reader to the scan interface. */
#include "common/base/memory.h"
#include "worker/scan/scan.h"

typedef struct {
    sumac_scan scan;
    sumac_reader *reader;
    sumac_vector *columns;
    size_t column_count;
} text_scan;

[[nodiscard]] static bool open_slice(sumac_scan *scan, const sumac_slice *slice, sumac_error *err)
{
    return reader_open(((text_scan *)scan)->reader, slice, err);
}

[[nodiscard]] static bool read_batch(sumac_scan *scan, sumac_scan_batch *batch, sumac_error *err)
{
    text_scan *self = (text_scan *)scan;
    sumac_record_batch records;
    if (!reader_read_batch(self->reader, &records, err))
        return false;
    for (size_t i = 0; records.count && i < self->column_count; i++)
        self->columns[i] = (sumac_vector){.type = TYPE_CELL, .cells = records.cells[i]};
    *batch = (sumac_scan_batch){self->columns, records.count, records.needs_utf8_check, records.record_error,
                                records.is_end};
    return true;
}

static sumac_raw_record get_raw_record(sumac_scan *scan, size_t row)
{
    return reader_get_raw_record(((text_scan *)scan)->reader, row);
}

static sumac_extent get_extent(const sumac_scan *scan)
{
    return reader_get_extent(((const text_scan *)scan)->reader);
}

static bool has_seen_column(const sumac_scan *scan, size_t projection_index)
{
    return reader_has_seen_column(((const text_scan *)scan)->reader, projection_index);
}

static void destroy_scan(sumac_scan *scan)
{
    text_scan *self = (text_scan *)scan;
    reader_destroy(&self->reader);
    free(self->columns);
    free(self);
}

sumac_scan *text_scan_new(const sumac_scan_request *request)
{
    text_scan *self = MEM_NEW(text_scan);
    *self = (text_scan){.scan = {.open = open_slice,
                                 .read_batch = read_batch,
                                 .get_raw_record = get_raw_record,
                                 .get_extent = get_extent,
                                 .has_seen_column = has_seen_column,
                                 .destroy = destroy_scan},
                        .reader =
                            reader_new(&request->plan->input, request->projection, request->projection_count),
                        .columns = MEM_ARRAY(sumac_vector, request->projection_count),
                        .column_count = request->projection_count};
    return &self->scan;
}
