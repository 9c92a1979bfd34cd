#include "common/io/s3/text.h"

#include <ctype.h>

void s3_split_location(const char *location, sumac_text *bucket, sumac_text *key)
{
    const char *start = location + strlen("s3://"), *slash = strchrnul(start, '/');
    *bucket = text_from_range(start, slash);
    *key = text_from_string(slash + (*slash == '/'));
}

void s3_encode_url(sumac_buffer *out, sumac_text text, bool preserves_slashes)
{
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte && byte < 0x80 && (isalnum(byte) || strchr(preserves_slashes ? "-._~/" : "-._~", byte)))
            buffer_append_byte(out, (char)byte);
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

const char *s3_strip_trailing_slash(const char *url, sumac_arena *arena)
{
    size_t len = strlen(url);
    return arena_copy(arena, (sumac_text){url, len - (len && url[len - 1] == '/')}).data;
}

sumac_text s3_normalize_etag(const char *etag)
{
    sumac_text text = text_from_string(etag);
    if (text_starts_with(text, TEXT("W/")))
        text_advance(&text, strlen("W/"));
    bool is_quoted = text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"';
    return is_quoted ? (sumac_text){text.data + 1, text.len - 2} : text;
}
