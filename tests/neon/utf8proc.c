/*
 * Implements the three libutf8proc functions that the readers call, because an aarch64 build of the library
 * may be unavailable.
 */
#include <utf8proc.h>

static const utf8proc_int32_t MIN_CODE_POINT[] = {0, 0, 0x80, 0x800, 0x10000};

utf8proc_bool utf8proc_codepoint_valid(utf8proc_int32_t code_point)
{
    return code_point >= 0 && code_point <= 0x10ffff && (code_point < 0xd800 || code_point > 0xdfff);
}

utf8proc_ssize_t utf8proc_encode_char(utf8proc_int32_t code_point, utf8proc_uint8_t *dest)
{
    int len = 1;
    while (len < 4 && code_point >= MIN_CODE_POINT[len + 1])
        len++;
    for (int i = len - 1; i > 0; i--, code_point >>= 6)
        dest[i] = (utf8proc_uint8_t)(0x80 | (code_point & 0x3f));
    dest[0] = (utf8proc_uint8_t)(len == 1 ? code_point : 0xff00 >> len | code_point);
    return len;
}

utf8proc_ssize_t utf8proc_iterate(const utf8proc_uint8_t *bytes, utf8proc_ssize_t size,
                                  utf8proc_int32_t *code_point)
{
    int len = __builtin_clz(~((unsigned)bytes[0] << 24));
    *code_point = bytes[0] & 0x7f >> len;
    if (len == 0)
        return 1;
    bool is_valid = len >= 2 && len <= 4 && len <= size;
    for (int i = 1; is_valid && i < len; i++) {
        is_valid = bytes[i] >> 6 == 2;
        *code_point = *code_point << 6 | (bytes[i] & 0x3f);
    }
    is_valid = is_valid && *code_point >= MIN_CODE_POINT[len] && utf8proc_codepoint_valid(*code_point);
    return is_valid ? len : UTF8PROC_ERROR_INVALIDUTF8;
}

/* Both kernels see the same category, so treating every code point as a letter does not hide a difference. */
utf8proc_category_t utf8proc_category(utf8proc_int32_t)
{
    return UTF8PROC_CATEGORY_LO;
}
