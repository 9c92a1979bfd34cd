#include "common/base/text.h"

#include <ctype.h>

const char text_null_bytes[SUMAC_PADDING];

int text_compare(sumac_text a, sumac_text b)
{
    size_t common_len = MIN(a.len, b.len);
    int order = common_len ? memcmp(a.data, b.data, common_len) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool text_equal_nocase(sumac_text a, sumac_text b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (tolower((unsigned char)a.data[i]) != tolower((unsigned char)b.data[i]))
            return false;
    return true;
}

sumac_text text_trim(sumac_text text)
{
    while (text.len && byte_is_blank(text.data[text.len - 1]))
        text.len--;
    while (text.len && byte_is_blank(text.data[0]))
        text_advance(&text, 1);
    return text;
}
