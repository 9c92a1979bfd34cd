#include "coordinator/output/spool.h"

#include "common/base/file_io.h"
#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/tempfile.h"

#include <unistd.h>

constexpr size_t MAX_BUFFERED_BYTES = MIB;
constexpr size_t WINDOW_BYTES = 64 * KIB;

[[nodiscard]] static bool spill_to_file(sumac_spool *spool, sumac_error *err)
{
    if ((spool->fd = tempfile_open(spool->temp_dir, err)) < 0)
        return false;
    spool->file = file_from_fd(spool->fd, "a temporary file");
    bool ok = file_write(spool->file, buffer_get_text(&spool->buffer), err);
    buffer_free(&spool->buffer);
    return ok;
}

bool spool_append(sumac_spool *spool, sumac_text rows, sumac_error *err)
{
    for (sumac_cursor in = cursor_from_text(rows); cursor_get_remaining(&in); spool->row_count++)
        if (!packed_row_skip(&in, spool->schema->field_count))
            return sumac_fail(err, SUMAC_EDATA, nullptr, "a worker sent a malformed row");
    spool->size_bytes += rows.len;
    if (spool->size_bytes <= MAX_BUFFERED_BYTES) {
        buffer_append_text(&spool->buffer, rows);
        return true;
    }
    return ((spool->file || spill_to_file(spool, err)) && file_write(spool->file, rows, err)) ||
           sumac_set_hint(err, "Set --temp-dir to a writable directory with enough free space.");
}

void spool_clear(sumac_spool *spool)
{
    if (spool->file)
        close(spool->fd);
    file_destroy(&spool->file);
    buffer_free(&spool->buffer);
    spool->row_count = spool->size_bytes = 0;
}

void spool_unpack_row(const sumac_spool *spool, sumac_cursor *in, sumac_display_cell *cells)
{
    const sumac_result_schema *schema = spool->schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        sumac_display_cell cell = unpack_display_cell(in);
        if (schema->fields[i].role != ROLE_GROUPING_ID)
            *cells++ = cell;
    }
}

sumac_spool_reader spool_reader_open(const sumac_spool *spool)
{
    return (sumac_spool_reader){.spool = spool,
                                .cells = MEM_ARRAY(sumac_display_cell, spool->schema->field_count)};
}

/* Returns the bytes from `reader->next_offset` onward that are already in memory. */
static sumac_text get_buffered_bytes(const sumac_spool_reader *reader)
{
    const sumac_buffer *bytes = reader->spool->file ? &reader->window : &reader->spool->buffer;
    if (reader->next_offset < reader->window_offset ||
        reader->next_offset >= reader->window_offset + bytes->len)
        return TEXT("");
    return text_from_range(bytes->data + (reader->next_offset - reader->window_offset),
                           bytes->data + bytes->len);
}

[[nodiscard]] static bool refill_window(sumac_spool_reader *reader, sumac_error *err)
{
    size_t len = MIN(MAX(2 * get_buffered_bytes(reader).len, WINDOW_BYTES),
                     reader->spool->size_bytes - reader->next_offset);
    reader->window.len = 0;
    if (!file_read_exactly(reader->spool->fd, buffer_reserve(&reader->window, len), len, reader->next_offset))
        return sumac_fail_errno(err, nullptr, "cannot read a temporary file in %s", reader->spool->temp_dir);
    reader->window.len = len;
    reader->window_offset = reader->next_offset;
    return interrupt_check(err);
}

bool spool_read_next_row(sumac_spool_reader *reader, sumac_error *err)
{
    while (reader->next_offset < reader->spool->size_bytes && !reader->has_failed) {
        sumac_text bytes = get_buffered_bytes(reader);
        sumac_cursor in = cursor_from_text(bytes);
        spool_unpack_row(reader->spool, &in, reader->cells);
        if (!in.has_error) {
            reader->row = text_from_range(bytes.data, in.position);
            reader->offset = reader->next_offset;
            reader->next_offset += reader->row.len;
            return true;
        }
        reader->has_failed = !refill_window(reader, err);
    }
    return false;
}

bool spool_reader_close(sumac_spool_reader *reader)
{
    free(reader->cells);
    buffer_free(&reader->window);
    return !reader->has_failed;
}
