/* A growable byte array. A zeroed buffer is empty. SUMAC_PADDING writable bytes follow its capacity. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct {
    char *data; /* allocated with malloc */
    size_t len, capacity;
} sumac_buffer;

void buffer_grow(sumac_buffer *buffer, size_t extra_bytes);

/* Ensures capacity for `extra_bytes` and returns the write position. Call buffer_set_end after writing. */
static inline char *buffer_reserve(sumac_buffer *buffer, size_t extra_bytes)
{
    if (UNLIKELY(buffer->capacity - buffer->len <= extra_bytes))
        buffer_grow(buffer, extra_bytes);
    return buffer->data + buffer->len;
}

static inline void buffer_set_end(sumac_buffer *buffer, const char *end)
{
    buffer->len = (size_t)(end - buffer->data);
}

static inline void buffer_append(sumac_buffer *buffer, const void *bytes, size_t len)
{
    char *end = buffer_reserve(buffer, len);
    if (len)
        memcpy(end, bytes, len);
    buffer->len += len;
}

static inline void buffer_append_text(sumac_buffer *buffer, sumac_text text)
{
    buffer_append(buffer, text.data, text.len);
}

static inline void buffer_append_byte(sumac_buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->len++;
}

static inline sumac_text buffer_get_text(const sumac_buffer *buffer)
{
    return (sumac_text){buffer->data, buffer->len};
}

void buffer_printf(sumac_buffer *buffer, const char *format, ...) SUMAC_PRINTF(2);
void buffer_free(sumac_buffer *buffer);

/* Copies `text` to `dest` in 16-byte blocks, so both must be padded. Returns the end of the copy. */
static inline char *copy_padded(char *dest, sumac_text text)
{
    memmove(dest, text.data, 16); /* `dest` may lie in the padding of a short `text` */
    for (size_t offset = 16; offset < text.len; offset += 16)
        memcpy(dest + offset, text.data + offset, 16);
    return dest + text.len;
}
