#include "common/value/json.h"

#include "common/base/utf8.h"
#include "common/value/digits.h"

#include <ctype.h>

/* Returns the end of at least one digit, or NULL. */
ALWAYS_INLINE const char *skip_required_digits(const char *start, const char *end)
{
    const char *cursor = start;
    uint64_t non_digits;
    while (UNLIKELY(!(non_digits = digits_flag_invalid(digits_load(cursor)))) && cursor < end)
        cursor += 8;
    cursor = MIN(end, cursor + (non_digits ? __builtin_ctzll(non_digits) / 8 : 0));
    return cursor > start ? cursor : nullptr;
}

ALWAYS_INLINE const char *skip_number(const char *cursor, const char *end)
{
    cursor = skip_required_digits(cursor + (*cursor == '-'), end);
    if (cursor && cursor < end && *cursor == '.')
        cursor = skip_required_digits(cursor + 1, end);
    if (cursor && cursor < end && (*cursor | 0x20) == 'e')
        cursor = skip_required_digits(cursor + 1 + (cursor[1] == '+' || cursor[1] == '-'), end);
    return cursor;
}

static const char *skip_keyword(const char *cursor, const char *end)
{
    const sumac_text keywords[] = {TEXT("null"), TEXT("true"),     TEXT("false"),
                                   TEXT("NaN"),  TEXT("Infinity"), TEXT("-Infinity")};
#pragma GCC unroll 6
    for (size_t i = 0; i < countof(keywords); i++)
        if (text_starts_with(text_from_range(cursor, end), keywords[i]))
            return cursor + keywords[i].len;
    return nullptr;
}

static const char *skip_container(const char *cursor, const char *end, int depth);

ALWAYS_INLINE const char *skip_value(const char *cursor, const char *end, int depth)
{
    if (UNLIKELY(cursor >= end))
        return nullptr;
    if (*cursor == '"')
        return json_skip_string(cursor, end);
    if (is_digit(*cursor) || (*cursor == '-' && is_digit(cursor[1])))
        return skip_number(cursor, end);
    return *cursor == '{' || *cursor == '[' ? skip_container(cursor, end, depth + 1)
                                            : skip_keyword(cursor, end);
}

static const char *skip_container(const char *cursor, const char *end, int depth)
{
    char closing_bracket = *cursor == '{' ? '}' : ']';
    cursor = json_skip_space(cursor + 1, end);
    if (depth > JSON_MAX_DEPTH || cursor == end)
        return nullptr;
    if (*cursor == closing_bracket)
        return cursor + 1;
    for (sumac_text key;;) {
        if ((closing_bracket == '}' && !(cursor = json_consume_key(cursor, end, &key))) ||
            !(cursor = skip_value(cursor, end, depth)) || (cursor = json_skip_space(cursor, end)) == end)
            return nullptr;
        if (*cursor != ',')
            return *cursor == closing_bracket ? cursor + 1 : nullptr;
        if ((cursor = json_skip_space(cursor + 1, end)) < end && *cursor == closing_bracket)
            return cursor + 1;
    }
}

const char *json_skip_value(const char *cursor, const char *end)
{
    return skip_value(cursor, end, 0);
}

sumac_text json_validate(sumac_text text)
{
    const char *end = text.data + text.len, *start = json_skip_space(text.data, end);
    const char *value_end = json_skip_value(start, end);
    return value_end && json_skip_space(value_end, end) == end ? text_from_range(start, value_end)
                                                               : TEXT_NULL;
}

/* Returns the end of the closed string at `cursor`, or NULL if it has a control character or an invalid
 * escape. */
static const char *skip_standard_string(const char *cursor)
{
    for (cursor++; *cursor != '"'; cursor++) {
        if ((uint8_t)*cursor < ' ')
            return nullptr;
        if (*cursor != '\\')
            continue;
        if (!*++cursor || !strchr("\"\\/bfnrtu", *cursor))
            return nullptr;
        for (size_t i = 1; *cursor == 'u' && i <= 4; i++)
            if (!isxdigit((uint8_t)cursor[i]))
                return nullptr;
    }
    return cursor + 1;
}

bool json_is_standard(sumac_text text)
{
    if (text_is_null(json_validate(text)) || !utf8_is_valid(text))
        return false;
    for (const char *cursor = text.data, *end = cursor + text.len; cursor < end;) {
        if (*cursor == '"') {
            cursor = skip_standard_string(cursor);
        } else if (is_digit(*cursor)) {
            bool has_leading_zero = *cursor == '0' && cursor + 1 < end && is_digit(cursor[1]);
            cursor = has_leading_zero ? nullptr : skip_number(cursor, end);
        } else {
            cursor = *cursor == 'N' || *cursor == 'I' ? nullptr : cursor + 1; /* NaN and Infinity */
        }
        if (!cursor)
            return false;
    }
    return true;
}

sumac_text json_find_member(sumac_text object, sumac_text key, sumac_arena *arena)
{
    sumac_json_iterator members = json_make_iterator(object, '{');
    for (sumac_text name, value; json_next_member(&members, &name, &value);) {
        bool may_match =
            name.len >= key.len + 2 && (!key.len || name.data[1] == key.data[0] || name.data[1] == '\\');
        if (may_match && text_equal(json_value_to_cell(name, arena), key))
            return value;
    }
    return TEXT_NULL;
}

size_t json_count_items(sumac_text array)
{
    sumac_json_iterator items = json_make_iterator(array, '[');
    size_t count = 0;
    for (sumac_text item; json_next_item(&items, &item);)
        count++;
    return count;
}

sumac_text json_find_item(sumac_text array, int64_t index)
{
    index += index < 0 ? (int64_t)json_count_items(array) : 0;
    sumac_json_iterator items = json_make_iterator(array, '[');
    for (sumac_text item; index >= 0 && json_next_item(&items, &item); index--)
        if (index == 0)
            return item;
    return TEXT_NULL;
}

sumac_text json_minify(sumac_text value, sumac_arena *arena)
{
    const char *cursor = value.data, *end = cursor + value.len;
    if (!value.len || (*cursor != '{' && *cursor != '[') ||
        (find_any_byte(cursor, end, ' ', '\t', '\n') == end && !memchr(cursor, '\r', value.len)))
        return value;
    char *start = arena_alloc(arena, value.len), *dest = start;
    while ((cursor = json_skip_space(cursor, end)) < end) {
        const char *token_end = *cursor == '"' ? json_skip_string(cursor, end) : cursor + 1;
        token_end = token_end ? token_end : end;
        dest = mempcpy(dest, cursor, (size_t)(token_end - cursor));
        cursor = token_end;
    }
    return text_from_range(start, dest);
}
