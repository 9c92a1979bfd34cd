#include "common/io/batch_file.h"

constexpr size_t READ_BYTES = 256 * KIB;

bool batch_file_fail_corrupt(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "Check the disk of --temp-dir.", "the temporary file is corrupt");
}

/* Sets `*bytes` to the buffered bytes from `offset` on, after reading until there are `min_len` or the file
 * ends. */
[[nodiscard]] static bool fill_window(sumac_batch_file *file, size_t min_len, sumac_text *bytes,
                                      sumac_error *err)
{
    sumac_buffer *window = &file->window;
    uint64_t remaining = file->source->size - MIN(file->offset, file->source->size);
    if (file->offset < file->window_offset || file->offset - file->window_offset >= window->len) {
        file->window_offset = file->offset;
        window->len = 0;
    }
    size_t start = file->offset - file->window_offset, buffered = window->len - start;
    if (buffered < MIN(min_len, remaining)) {
        if (start)
            memmove(window->data, window->data + start, buffered);
        file->window_offset = file->offset;
        window->len = buffered;
        start = 0;
        size_t len = MIN(MAX(min_len, READ_BYTES), remaining) - buffered;
        if (!file->source->read(file->source, file->offset + buffered, buffer_reserve(window, len), len, err))
            return false;
        window->len += len;
    }
    *bytes = window->len ? text_skip(buffer_get_text(window), start) : TEXT("");
    return true;
}

bool batch_file_seek_batch(sumac_batch_file *file, sumac_error *err)
{
    const uint64_t magic = BATCH_MAGIC;
    for (sumac_text bytes; fill_window(file, sizeof magic, &bytes, err);) {
        const char *match = memmem(bytes.data, bytes.len, &magic, sizeof magic);
        if (match || bytes.len < sizeof magic) {
            file->offset += match ? (size_t)(match - bytes.data) : bytes.len;
            return true;
        }
        file->offset += bytes.len - (sizeof magic - 1);
    }
    return false;
}

bool batch_file_read_packed(sumac_batch_file *file, sumac_text *packed, sumac_error *err)
{
    sumac_batch_header header;
    if (!fill_window(file, sizeof header, packed, err))
        return false;
    if (packed->len == 0)
        return true;
    if (!batch_read_header(*packed, &header) || header.total_bytes > file->source->size - file->offset)
        return batch_file_fail_corrupt(err);
    if (!fill_window(file, header.total_bytes, packed, err))
        return false;
    packed->len = header.total_bytes;
    file->offset += header.total_bytes;
    return true;
}
