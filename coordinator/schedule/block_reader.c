#include "coordinator/schedule/block_reader.h"

#include "common/base/interrupt.h"
#include "common/base/sysinfo.h"
#include "common/io/json_document.h"
#include "common/io/lines.h"
#include "common/io/splitter.h"
#include "coordinator/output/file.h"

/* How long to wait for a full sample or block before a shorter one is considered. */
constexpr uint64_t SAMPLE_TIMEOUT_MS = 500;
constexpr uint64_t BLOCK_TIMEOUT_MS = 100;

void block_reader_close(sumac_block_reader *reader)
{
    shm_pool_release(&reader->shm_pool);
    stream_close(&reader->stream);
    source_close(&reader->source);
    buffer_free(&reader->text);
    buffer_free(&reader->sample);
}

static sumac_text get_unconsumed_text(const sumac_block_reader *reader)
{
    return (sumac_text){reader->text.data + reader->consumed_bytes,
                        reader->text.len - reader->consumed_bytes};
}

[[nodiscard]] static bool decode_bytes(sumac_block_reader *reader, char *dest, size_t len, size_t *read_bytes,
                                       sumac_error *err)
{
    if (!stream_read_until(reader->stream, reader->deadline_ms, dest, len, read_bytes, &reader->is_eof, err))
        return err->code != SUMAC_EINTERRUPTED && sumac_add_context(err, "%s", reader->name);
    return true;
}

/* Decodes until `len` unconsumed bytes are buffered, the stream ends, or the deadline passes. */
[[nodiscard]] static bool fill_buffer(sumac_block_reader *reader, size_t len, sumac_error *err)
{
    size_t available_bytes = reader->text.len - reader->consumed_bytes, read_bytes;
    if (available_bytes >= len || reader->is_eof)
        return true;
    if (reader->consumed_bytes)
        memmove(reader->text.data, reader->text.data + reader->consumed_bytes, available_bytes);
    reader->text.len = available_bytes;
    reader->consumed_bytes = 0;
    if (!decode_bytes(reader, buffer_reserve(&reader->text, len - available_bytes), len - available_bytes,
                      &read_bytes, err))
        return false;
    reader->text.len += read_bytes;
    return true;
}

[[nodiscard]] static bool discard_bytes(sumac_block_reader *reader, uint64_t len, sumac_error *err)
{
    for (size_t step_bytes = 1; len && step_bytes; len -= step_bytes) {
        if (!fill_buffer(reader, MIN(len, MIB), err))
            return false;
        step_bytes = MIN(len, get_unconsumed_text(reader).len);
        reader->consumed_bytes += step_bytes;
    }
    return true;
}

/* Buffers a sample of `len` bytes, or of at least `line_count` lines if the pipe is slow. */
[[nodiscard]] static bool fill_short_sample(sumac_block_reader *reader, size_t len, uint64_t line_count,
                                            sumac_error *err)
{
    const sumac_buffer *text = &reader->text;
    bool ok;
    do {
        reader->deadline_ms = sysinfo_get_time_ms() + SAMPLE_TIMEOUT_MS;
        ok = fill_buffer(reader, len, err);
    } while (ok && !reader->is_eof && text->len < len &&
             count_line_ends(text->data, text->data + text->len, '\n') < line_count);
    reader->deadline_ms = STREAM_NO_DEADLINE;
    return ok;
}

sumac_payload *block_reader_read_sample(sumac_block_reader *reader, uint64_t row_limit, bool *is_whole_stream,
                                        sumac_error *err)
{
    if (reader->text.len > 2 * RECORD_MAX_BYTES) {
        sumac_fail(err, SUMAC_ELIMIT, nullptr, "%s: a record is longer than the limit of %zu MiB",
                   reader->name, RECORD_MAX_BYTES / MIB);
        return nullptr;
    }
    const sumac_buffer *text = &reader->text;
    size_t len = (text->len > INPUT_SAMPLE_BYTES ? 2 * (text->len & ~(size_t)1) : INPUT_SAMPLE_BYTES) + 1;
    uint64_t buffered_line_count = text->len ? count_line_ends(text->data, text->data + text->len, '\n') : 0;
    if (row_limit == UINT64_MAX || text->len > INPUT_SAMPLE_BYTES
            ? !fill_buffer(reader, len, err)
            : !fill_short_sample(reader, len, MAX(row_limit, buffered_line_count + 1), err))
        return nullptr;
    *is_whole_stream = reader->is_eof;
    return payload_copy(buffer_get_text(&reader->text));
}

/* Returns the length of the complete records in `text` that precede any possible footer. */
static size_t find_boundary(const sumac_block_reader *reader, sumac_text text)
{
    sumac_text lines = lines_get_complete_prefix(text, reader->schema->line_end);
    size_t len = footer_find_start(reader->schema, reader->options, lines);
    return splitter_find_boundary(reader->schema, reader->options,
                                  len < lines.len ? (sumac_text){text.data, len} : text);
}

/* Removes the footer from the buffer, which holds the end of the stream. */
[[nodiscard]] static bool remove_footer(sumac_block_reader *reader, sumac_error *err)
{
    sumac_buffer *buffer = &reader->text;
    size_t original_len = buffer->len;
    if (reader->consumed_bytes < buffer->len && buffer->data[buffer->len - 1] != reader->schema->line_end)
        buffer_append_byte(buffer, reader->schema->line_end);
    sumac_text lines = get_unconsumed_text(reader);
    size_t data_len = footer_find_start(reader->schema, reader->options, lines);
    bool ok = true;
    if (data_len < lines.len) {
        sumac_source *sample = source_from_memory(buffer_get_text(&reader->sample));
        sumac_footer_source source = {reader->source ? reader->source : sample, !reader->source,
                                      reader->source || reader->is_sample_complete};
        sumac_footer_check *check =
            footer_check_new(reader->schema, reader->options, text_skip(lines, data_len), source);
        while (ok && !reader->footer.is_done)
            ok = interrupt_check(err) && (footer_check_advance(check, &reader->footer, err) ||
                                          sumac_add_context(err, "%s", reader->name));
        footer_check_destroy(&check);
        source_close(&sample);
    }
    reader->footer.is_done = true;
    buffer->len = MIN(original_len, reader->consumed_bytes + data_len + reader->footer.data_len);
    return ok;
}

static void restart_block_deadline(sumac_block_reader *reader)
{
    if (reader->flushes_slow_pipes)
        reader->deadline_ms = sysinfo_get_time_ms() + BLOCK_TIMEOUT_MS;
}

/* Sets `*len` to the length of the next block of about `target_bytes`, or to 0 at the end of the stream. */
[[nodiscard]] static bool find_block_length(sumac_block_reader *reader, size_t target_bytes, size_t *len,
                                            sumac_error *err)
{
    for (;; target_bytes = MIN(2 * target_bytes, BLOCK_LIMIT_BYTES)) {
        sumac_text text;
        do { /* repeats only after a timeout */
            restart_block_deadline(reader);
            if (!fill_buffer(reader, target_bytes + 1, err) ||
                (reader->is_eof && !reader->footer.is_done && !remove_footer(reader, err)))
                return false;
            text = get_unconsumed_text(reader);
            *len = reader->is_eof && text.len <= target_bytes
                       ? text.len
                       : find_boundary(reader, (sumac_text){text.data, MIN(text.len, target_bytes)});
        } while (!*len && !reader->is_eof && text.len <= target_bytes);
        if (*len == 0) /* the NULs before a line may exceed the record size limit */
            *len = text_count_leading_nuls(text);
        if (*len == 0 && target_bytes == BLOCK_LIMIT_BYTES)
            *len = MIN(target_bytes, text.len);
        if (*len || text.len == 0)
            return true;
    }
}

/*
 * Decodes directly into a shared-memory slot. If no record ends in the slot, leaves `block` empty and its
 * bytes unconsumed.
 */
[[nodiscard]] static bool read_block_into_shm(sumac_block_reader *reader, size_t target_bytes,
                                              sumac_stream_block *block, sumac_error *err)
{
    sumac_text text = get_unconsumed_text(reader);
    char *slot =
        reader->is_eof || text.len >= target_bytes ? nullptr : shm_pool_reserve_slot(reader->shm_pool);
    if (!slot)
        return true;
    size_t read_bytes;
    restart_block_deadline(reader);
    if (!decode_bytes(reader, mempcpy(slot, text.data, text.len), target_bytes - text.len, &read_bytes, err))
        return false;
    text = (sumac_text){slot, text.len + read_bytes};
    size_t len = find_boundary(reader, text);
    reader->text.len = reader->consumed_bytes = 0;
    buffer_append_text(&reader->text, text_skip(text, len));
    if (len)
        *block = (sumac_stream_block){.records = shm_pool_slot_to_payload(
                                          reader->shm_pool, shm_pool_get_offset(reader->shm_pool, slot), len),
                                      .shm_pool = reader->shm_pool};
    else
        shm_pool_release_slot(reader->shm_pool, slot);
    return true;
}

bool block_reader_read_block(sumac_block_reader *reader, size_t target_bytes, sumac_stream_block *block,
                             sumac_error *err)
{
    size_t len = 0;
    *block = (sumac_stream_block){};
    if (!read_block_into_shm(reader, target_bytes, block, err) ||
        (!block->records && !find_block_length(reader, target_bytes, &len, err)))
        return false;
    if (len)
        block->records = payload_copy((sumac_text){get_unconsumed_text(reader).data, len});
    reader->consumed_bytes += len;
    block->raw_bytes = stream_get_consumed_bytes(reader->stream) - reader->reported_raw_bytes;
    reader->reported_raw_bytes += block->raw_bytes;
    return true;
}

bool block_reader_seek_first_record(sumac_block_reader *reader, sumac_error *err)
{
    if (!json_document_attach(reader->stream, reader->schema, reader->options, get_unconsumed_text(reader),
                              err))
        return sumac_add_context(err, "%s", reader->name);
    if (!reader->source && format_is_delimited(reader->schema->format)) {
        buffer_append_text(&reader->sample, get_unconsumed_text(reader));
        reader->is_sample_complete = reader->is_eof;
    }
    if (reader->schema->is_json_document) {
        reader->text.len = 0;
        reader->is_eof = false;
    }
    return discard_bytes(reader, reader->schema->data_offset, err);
}

bool block_reader_spool(sumac_block_reader *reader, const sumac_input_schema *schema, int fd,
                        sumac_error *err)
{
    sumac_file *file = file_from_fd(fd, "a temporary file");
    reader->schema = schema;
    bool ok = !schema || block_reader_seek_first_record(reader, err);
    for (size_t len = 1; ok && len; reader->consumed_bytes += len) {
        ok = interrupt_check(err) &&
             (schema ? find_block_length(reader, MIB, &len, err) : fill_buffer(reader, MIB, err));
        len = schema ? len : get_unconsumed_text(reader).len;
        ok = ok && file_write(file, (sumac_text){get_unconsumed_text(reader).data, len}, err);
    }
    file_destroy(&file);
    return ok;
}
