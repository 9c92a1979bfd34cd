/*
 * Untagged serialization of partial states and rows: words, varints and length-prefixed texts. A read past
 * the end of a cursor returns zeros and sets the sticky `has_error` flag, so callers check it once.
 */
#pragma once

#include "common/base/buffer.h"

constexpr size_t VARINT_MAX_BYTES = 10;

static inline char *put_varint(char *dest, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *dest++ = (char)(value | 0x80);
    *dest++ = (char)value;
    return dest;
}

static inline void pack_varint(sumac_buffer *out, uint64_t value)
{
    buffer_set_end(out, put_varint(buffer_reserve(out, VARINT_MAX_BYTES), value));
}

static inline void pack_word(sumac_buffer *out, uint64_t word)
{
    buffer_append(out, &word, sizeof word);
}

/* Writes the length plus one, or 0 for NULL, so that NULL differs from the empty text. */
static inline void pack_text(sumac_buffer *out, sumac_text text)
{
    pack_varint(out, text.len + !text_is_null(text));
    buffer_append_text(out, text);
}

typedef struct {
    const char *position, *end;
    bool has_error;
} sumac_cursor;

static inline sumac_cursor cursor_from_text(sumac_text bytes)
{
    return (sumac_cursor){.position = bytes.data, .end = bytes.len ? bytes.data + bytes.len : bytes.data};
}

static inline size_t cursor_get_remaining(const sumac_cursor *in)
{
    return (size_t)(in->end - in->position);
}

static inline void cursor_set_error(sumac_cursor *in)
{
    in->position = in->end;
    in->has_error = true;
}

/* Consumes and returns `len` bytes. Sets `has_error` and returns TEXT_NULL if fewer remain. */
static inline sumac_text unpack_bytes(sumac_cursor *in, size_t len)
{
    if (UNLIKELY(len > cursor_get_remaining(in))) {
        cursor_set_error(in);
        return TEXT_NULL;
    }
    in->position += len;
    return (sumac_text){in->position - len, len};
}

static inline uint64_t unpack_word(sumac_cursor *in)
{
    return load_u64(unpack_bytes(in, sizeof(uint64_t)).data);
}

static inline uint64_t unpack_varint(sumac_cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->position < in->end; shift += 7) {
        uint8_t byte = (uint8_t)*in->position++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (LIKELY(byte < 0x80))
            return value;
    }
    cursor_set_error(in);
    return 0;
}

static inline sumac_text unpack_text(sumac_cursor *in)
{
    uint64_t length_tag = unpack_varint(in);
    return length_tag ? unpack_bytes(in, length_tag - 1) : TEXT_NULL;
}
