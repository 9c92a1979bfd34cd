#include "common/exec/partial_frame.h"

bool frame_writer_flush(sumac_frame_writer *writer, sumac_error *err)
{
    return writer->frame.len == 0 ||
           writer->sender.send(writer->sender.context, FRAME_PARTIAL, &writer->frame, err);
}

bool frame_writer_end_chunk(void *writer, size_t bucket_index, size_t chunk_start, sumac_error *err)
{
    sumac_frame_writer *self = writer;
    sumac_chunk_trailer trailer = {self->frame.len - chunk_start, self->table_id, (uint32_t)bucket_index};
    buffer_append(&self->frame, &trailer, sizeof trailer);
    if (self->frame.len < FRAME_TARGET_BYTES || !self->sender.send)
        return true;
    if (!frame_writer_flush(self, err))
        return false;
    buffer_reserve(&self->frame, FRAME_CAPACITY);
    return true;
}

bool frame_writer_add_chunk(sumac_frame_writer *writer, size_t bucket_index, sumac_text chunk,
                            sumac_error *err)
{
    size_t chunk_start = writer->frame.len;
    buffer_append_text(&writer->frame, chunk);
    return frame_writer_end_chunk(writer, bucket_index, chunk_start, err);
}

bool frame_writer_add_table(sumac_frame_writer *writer, sumac_group_table *table,
                            const sumac_state_layout *layout, sumac_slot_range slots, sumac_error *err)
{
    return partial_write_chunks(table, layout, slots, 0,
                                (sumac_chunk_sink){&writer->frame, frame_writer_end_chunk, writer}, err);
}

bool partial_frame_pop_chunk(sumac_text *frame, size_t table_count, sumac_chunk_trailer *trailer,
                             sumac_text *chunk)
{
    if (frame->len < sizeof *trailer)
        return false;
    size_t end = frame->len - sizeof *trailer;
    memcpy(trailer, frame->data + end, sizeof *trailer);
    if (trailer->len > end || trailer->table_id >= table_count || trailer->bucket_index >= BUCKET_COUNT)
        return false;
    frame->len = end - trailer->len;
    *chunk = (sumac_text){frame->data + frame->len, trailer->len};
    return true;
}
