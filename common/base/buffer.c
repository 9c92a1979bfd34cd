#include "common/base/buffer.h"

#include "common/base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_grow(sumac_buffer *buffer, size_t extra_bytes)
{
    buffer->capacity = MAX(buffer->len + extra_bytes + 1, MAX(buffer->capacity + buffer->capacity / 2, 192));
    buffer->data = mem_realloc(buffer->data, buffer->capacity + SUMAC_PADDING, 1);
}

void buffer_printf(sumac_buffer *buffer, const char *format, ...)
{
    va_list args, args_copy;
    va_start(args, format);
    va_copy(args_copy, args);
    size_t len = (size_t)vsnprintf(nullptr, 0, format, args);
    vsnprintf(buffer_reserve(buffer, len), len + 1, format, args_copy);
    buffer->len += len;
    va_end(args_copy);
    va_end(args);
}

void buffer_free(sumac_buffer *buffer)
{
    free(buffer->data);
    *buffer = (sumac_buffer){};
}
