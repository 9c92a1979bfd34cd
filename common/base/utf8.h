/* UTF-8 validation and decoding of untrusted bytes. */
#pragma once

#include "common/base/text.h"

#include <utf8proc.h>

/* Rejects overlong encodings, surrogates and code points above U+10FFFF. `text` needs no padding. */
bool utf8_is_valid(sumac_text text);

static inline bool utf8_is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/*
 * Returns the first code point of `text` and sets `*len` to its size in bytes. For invalid UTF-8, returns a
 * negative value and sets `*len` to 1.
 */
static inline int32_t utf8_decode(sumac_text text, size_t *len)
{
    int32_t code_point;
    utf8proc_ssize_t consumed =
        utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.len, &code_point);
    *len = consumed > 0 ? (size_t)consumed : 1;
    return code_point;
}
