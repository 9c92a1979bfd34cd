#include "common/value/escapes.h"

#include "common/value/digits.h"

#include <utf8proc.h>

constexpr int HIGH_SURROGATE_MIN = 0xd800;
constexpr int LOW_SURROGATE_MIN = 0xdc00;
constexpr int SURROGATE_BITS = 10;
constexpr int REPLACEMENT_CHARACTER = 0xfffd;

/* Parses a backslash, `letter` and `digit_count` hexadecimal digits. Returns their value, or -1. */
static int32_t parse_hex_escape(const char *cursor, const char *end, char letter, int digit_count)
{
    return end - cursor > 2 && cursor[0] == '\\' && cursor[1] == letter
               ? parse_hex_digits(cursor + 2, end, digit_count)
               : -1;
}

static bool is_surrogate(int32_t code_unit, int32_t range_min)
{
    return code_unit >= range_min && code_unit < range_min + (1 << SURROGATE_BITS);
}

/* Decodes the \u escape at `cursor` into `*out`. Returns the escape's length, or 0 if it is invalid. */
static size_t decode_unicode_escape(const char *cursor, const char *end, char **out)
{
    int32_t code_point = parse_hex_escape(cursor, end, 'u', 4);
    if (code_point < 0)
        return 0;
    size_t len = 6;
    int32_t low =
        is_surrogate(code_point, HIGH_SURROGATE_MIN) ? parse_hex_escape(cursor + len, end, 'u', 4) : -1;
    if (is_surrogate(low, LOW_SURROGATE_MIN)) {
        code_point =
            0x10000 + ((code_point - HIGH_SURROGATE_MIN) << SURROGATE_BITS) + (low - LOW_SURROGATE_MIN);
        len *= 2;
    }
    *out += utf8proc_encode_char(utf8proc_codepoint_valid(code_point) ? code_point : REPLACEMENT_CHARACTER,
                                 (uint8_t *)*out);
    return len;
}

static size_t decode_escape(const char *cursor, const char *end, bool is_json, char **out)
{
    static const char decoded_bytes[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',
                                            ['b'] = '\b', ['f'] = '\f',  ['n'] = '\n',
                                            ['r'] = '\r', ['t'] = '\t',  ['v'] = '\v'};
    uint8_t letter = end - cursor > 1 ? (uint8_t)cursor[1] : 0;
    if (decoded_bytes[letter] && letter != (is_json ? 'v' : '/')) {
        *(*out)++ = decoded_bytes[letter];
        return 2;
    }
    int32_t byte = is_json ? -1 : parse_hex_escape(cursor, end, 'x', 2);
    if (byte < 0)
        return decode_unicode_escape(cursor, end, out);
    *(*out)++ = (char)byte;
    return 4;
}

static bool decode_string(sumac_text *text, bool is_json, sumac_arena *arena)
{
    const char *cursor = text->data, *end = cursor + text->len, *escape = memchr(cursor, '\\', text->len);
    if (!escape)
        return true;
    char *start = arena_alloc(arena, text->len), *out = start;
    for (; escape; escape = memchr(cursor, '\\', (size_t)(end - cursor))) {
        out = mempcpy(out, cursor, (size_t)(escape - cursor));
        size_t len = decode_escape(escape, end, is_json, &out);
        if (len == 0 && is_json)
            return false;
        if (len == 0)
            *out++ = escape[len++];
        cursor = escape + len;
    }
    *text = text_from_range(start, mempcpy(out, cursor, (size_t)(end - cursor)));
    return true;
}

bool escapes_decode_json(sumac_text *text, sumac_arena *arena)
{
    return decode_string(text, true, arena);
}

sumac_text escapes_decode_log(sumac_text text, sumac_arena *arena)
{
    decode_string(&text, false, arena);
    return text;
}

size_t escapes_decode_one_json(const char *cursor, const char *end, char **dest)
{
    return decode_escape(cursor, end, true, dest);
}

sumac_text escapes_decode_percent(sumac_text text, char plus, sumac_arena *arena)
{
    char *decoded = arena_alloc(arena, text.len + 1), *dest = decoded;
    for (const char *cursor = text.data, *end = cursor + text.len; cursor < end; cursor++) {
        int32_t escaped = *cursor == '%' ? parse_hex_digits(cursor + 1, end, 2) : -1;
        *dest++ = (char)(escaped >= 0 ? escaped : *cursor == '+' ? plus : *cursor);
        cursor += escaped < 0 ? 0 : 2;
    }
    *dest = '\0';
    return text_from_range(decoded, dest);
}
