#include "common/base/utf8.h"

#include "common/base/swar.h"

static bool is_ascii_word(const char *bytes)
{
    return !(load_u64(bytes) & REPEAT_BYTE(0x80));
}

bool utf8_is_valid(sumac_text text)
{
    for (size_t offset = 0; offset < text.len;) {
        /* The last load overlaps the previous one, so it stays within `text`. */
        if (text.len >= 8 && is_ascii_word(text.data + MIN(offset, text.len - 8))) {
            offset += 8;
            continue;
        }
        size_t len = 1;
        if ((uint8_t)text.data[offset] >= 0x80 && utf8_decode(text_skip(text, offset), &len) < 0)
            return false;
        offset += len;
    }
    return true;
}
