#include "tests/fuzz/transcript.h"

#include "common/base/utf8.h"
#include "worker/scan/reader.h"
#include "worker/scan/schema_inference.h"

#include <inttypes.h>

constexpr size_t MAX_PROJECTED_COLUMNS = 40;
constexpr size_t BATCH_ROW_LIMIT = 16;

typedef struct {
    sumac_reader *reader;
    size_t column_count;
    uint64_t line_number;
    bool has_failed;
    sumac_buffer *out;
} transcript_writer;

static void write_record_location(transcript_writer *self, size_t row)
{
    sumac_raw_record location = reader_get_raw_record(self->reader, row);
    buffer_printf(self->out, "\n%" PRIu64 ": %zu bytes ", self->line_number + location.line_offset,
                  location.text.len);
}

static void write_records(transcript_writer *self, const sumac_record_batch *records)
{
    if (records->record_error) {
        write_record_location(self, 0);
        buffer_append_text(self->out, text_from_string(records->record_error->message));
    }
    for (size_t row = 0; row < records->count; row++) {
        write_record_location(self, row);
        for (size_t i = 0; i < self->column_count; i++) {
            sumac_text cell = records->cells[i][row];
            buffer_set_end(self->out, copy_padded(buffer_reserve(self->out, cell.len), cell));
            buffer_append_byte(self->out, text_is_null(cell) ? '~' : '|');
            if (!records->needs_utf8_check && !utf8_is_valid(cell))
                buffer_append_text(self->out, TEXT("unchecked"));
        }
    }
}

static sumac_extent read_slice(transcript_writer *self, const sumac_slice *slice)
{
    sumac_error err;
    self->has_failed = !reader_open(self->reader, slice, &err);
    for (sumac_record_batch records = {}; !self->has_failed && !records.is_end;)
        if (!(self->has_failed = !reader_read_batch(self->reader, &records, &err)))
            write_records(self, &records);
    if (self->has_failed)
        buffer_printf(self->out, "\n%s", err.message);
    return reader_get_extent(self->reader);
}

/* Reads each partition, and rereads it if the guessed offset of its first record was wrong. */
static void read_partitions(transcript_writer *self, sumac_slice slice, uint64_t partition_bytes)
{
    uint64_t data_offset = slice.schema->data_offset, confirmed_end = data_offset;
    bool is_whole = slice.schema->is_decoded || slice.schema->is_sequential;
    for (uint64_t start = data_offset; slice.end != UINT64_MAX && !self->has_failed;
         start += partition_bytes) {
        size_t saved_len = self->out->len;
        slice.start = start;
        slice.is_start_exact = start == data_offset;
        slice.end =
            is_whole || partition_bytes >= slice.source->size - start ? UINT64_MAX : start + partition_bytes;
        sumac_extent extent = read_slice(self, &slice);
        if (!slice.is_start_exact && extent.start != confirmed_end) {
            self->out->len = saved_len;
            slice.start = confirmed_end;
            slice.is_start_exact = true;
            extent = read_slice(self, &slice);
        }
        confirmed_end = extent.end;
        self->line_number += extent.line_count;
    }
}

void write_transcript(sumac_text bytes, const sumac_input_options *options, uint64_t partition_bytes,
                      sumac_buffer *out)
{
    sumac_arena arena = {};
    sumac_source *source = source_from_memory(bytes);
    sumac_input_schema schema = {};
    sumac_error err;
    bool needs_more;
    if (infer_input_schema(source, SAMPLE_RAW_SOURCE, "input", options, &schema, &needs_more, &arena, &err)) {
        /*
         * Projects a subset of the columns, because kernels use different code paths when they skip columns.
         */
        sumac_text projection[MAX_PROJECTED_COLUMNS];
        transcript_writer self = {.line_number = schema.data_line, .out = out};
        for (size_t i = 0; i < schema.column_count && self.column_count < MAX_PROJECTED_COLUMNS;
             i += 1 + bytes.len % 3)
            projection[self.column_count++] = schema.columns[i].name;
        self.reader = reader_new(options, projection, self.column_count);
        reader_limit_batch_size(self.reader, BATCH_ROW_LIMIT);
        read_partitions(&self, (sumac_slice){.source = source, .schema = &schema}, partition_bytes);
        reader_destroy(&self.reader);
    } else {
        buffer_append_text(out, text_from_string(err.message));
    }
    source_close(&source);
    arena_free(&arena);
}
