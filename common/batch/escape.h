/* Escapes input bytes for each output format. In all formats, an invalid UTF-8 byte becomes \xNN. */
#pragma once

#include "common/base/buffer.h"

#include <utf8proc.h>

/* Appends the escape sequence for `character`, whose UTF-8 encoding is `bytes`. */
typedef void sumac_escape_fn(sumac_buffer *out, int32_t character, sumac_text bytes);

/* Appends `text`, calling `escape` for each character that `is_literal` rejects. */
ALWAYS_INLINE void escape_text(sumac_buffer *out, sumac_text text, bool is_literal(int32_t character),
                               sumac_escape_fn *escape)
{
    const char *cursor = text.data, *run_start = cursor, *end = text.len ? cursor + text.len : cursor;
    while (cursor < end) {
        int32_t character = (uint8_t)*cursor;
        ptrdiff_t size =
            character < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)cursor, end - cursor, &character);
        if (LIKELY(size > 0 && is_literal(character))) {
            cursor += size;
            continue;
        }
        buffer_append_text(out, text_from_range(run_start, cursor));
        if (size > 0) {
            escape(out, character, text_from_range(cursor, cursor + size));
        } else {
            if (is_literal('\\'))
                buffer_append_byte(out, '\\');
            else
                escape(out, '\\', TEXT("\\"));
            buffer_printf(out, "x%02x", (uint8_t)*cursor);
        }
        run_start = cursor += MAX(size, 1);
    }
    buffer_append_text(out, text_from_range(run_start, end));
}

/* Appends the non-NULL `text`, quoted if it is empty or contains a quote, a line break or `separator`. */
void escape_csv(sumac_buffer *out, sumac_text text, char separator);
/* Appends `text` as the contents of a JSON string, without the enclosing quotes. */
void escape_json(sumac_buffer *out, sumac_text text);
/*
 * Appends `text` for display, with terminal and bidirectional control characters escaped, as in \x1b or
 * \u202e.
 */
void escape_controls(sumac_buffer *out, sumac_text text);

/* Returns true if all of `text` matches the JSON number grammar. */
bool text_is_json_number(sumac_text text);
