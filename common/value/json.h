/*
 * Navigation in padded JSON text, without building a tree. A value is a view of its text. The syntax is that
 * of the JSON Lines reader, which also takes NaN, Infinity, leading zeros, trailing commas and control
 * characters in strings.
 */
#pragma once

#include "common/base/byte_search.h"
#include "common/value/escapes.h"

constexpr int JSON_MAX_DEPTH = 1024;

/* Iterates over an array or an object. It stops early at a syntax error. */
typedef struct {
    const char *cursor, *end; /* `cursor` is at the opening bracket, or after the previous value */
    char separator;           /* the byte that must come before the next value */
} sumac_json_iterator;

/* Returns the end of the value that starts at `cursor`, or NULL if it is malformed. */
const char *json_skip_value(const char *cursor, const char *end);
/* Returns `text` without the whitespace around it if it is one valid value, else TEXT_NULL. */
sumac_text json_validate(sumac_text text);

/* Returns true if `text` is one value by RFC 8259, in valid UTF-8, so that any parser reads it. */
bool json_is_standard(sumac_text text);
/*
 * Returns true if a `cell` of a JSON column can be written as JSON. A string in an input has lost its quotes,
 * so if `is_input_cell`, only an array or an object qualifies.
 */
static inline bool json_is_writable_cell(sumac_text cell, bool is_input_cell)
{
    return cell.len && (!is_input_cell || *cell.data == '[' || *cell.data == '{') && json_is_standard(cell);
}

/* These return TEXT_NULL if there is no such value. A negative `index` counts from the end, and 0 is the
 * first. */
sumac_text json_find_member(sumac_text object, sumac_text key, sumac_arena *arena);
sumac_text json_find_item(sumac_text array, int64_t index);
/* Returns 0 if `array` is another kind of value. */
size_t json_count_items(sumac_text array);
/* Returns `value` without whitespace between its tokens. */
sumac_text json_minify(sumac_text value, sumac_arena *arena);

/* Returns the cell of `value`: a string's decoded text, NULL for null, and otherwise the text as written. */
static inline sumac_text json_value_to_cell(sumac_text value, sumac_arena *arena)
{
    if (!value.len || value.data[0] == 'n')
        return TEXT_NULL;
    if (value.data[0] != '"')
        return value;
    sumac_text string = {value.data + 1, value.len - 2};
    if (UNLIKELY(find_any_byte(string.data, string.data + string.len, '\\', '\\', '\\') <
                 string.data + string.len))
        escapes_decode_json(&string, arena); /* a string with an invalid escape is left undecoded */
    return string;
}

ALWAYS_INLINE const char *json_skip_space(const char *cursor, const char *end)
{
    while (UNLIKELY((uint8_t)*cursor <= ' ') && cursor < end &&
           (byte_is_blank(*cursor) || *cursor == '\n' || *cursor == '\r'))
        cursor++;
    return cursor;
}

/* Returns the end of the string whose opening quote is at `cursor`, or NULL if it is not closed. */
ALWAYS_INLINE const char *json_skip_string(const char *cursor, const char *end)
{
    for (cursor++; (cursor = find_any_byte(cursor, end, '"', '\\', '\\')) < end; cursor += 2)
        if (LIKELY(*cursor == '"'))
            return cursor + 1;
    return nullptr;
}

/* Consumes a key and its colon. Returns the start of the value, or NULL. `*key` keeps its quotes. */
ALWAYS_INLINE const char *json_consume_key(const char *cursor, const char *end, sumac_text *key)
{
    const char *key_end = cursor < end && *cursor == '"' ? json_skip_string(cursor, end) : nullptr;
    if (UNLIKELY(!key_end))
        return nullptr;
    *key = text_from_range(cursor, key_end);
    cursor = json_skip_space(key_end, end);
    return cursor < end && *cursor == ':' ? json_skip_space(cursor + 1, end) : nullptr;
}

/* `bracket` is '[' to iterate over items or '{' over members. A `value` of another kind has none. */
static inline sumac_json_iterator json_make_iterator(sumac_text value, char bracket)
{
    return (sumac_json_iterator){value.data, value.data + value.len, bracket};
}

/* Returns the start of the next item or member, or NULL. Store its end in `iterator->cursor`. */
ALWAYS_INLINE const char *json_begin_element(const sumac_json_iterator *iterator)
{
    const char *cursor = json_skip_space(iterator->cursor, iterator->end);
    if (cursor == iterator->end || *cursor != iterator->separator)
        return nullptr;
    return json_skip_space(cursor + 1, iterator->end);
}

ALWAYS_INLINE bool json_end_element(sumac_json_iterator *iterator, const char *start, sumac_text *value)
{
    if (!start || start == iterator->end)
        return false;
    const char *end =
        *start == '"' ? json_skip_string(start, iterator->end) : json_skip_value(start, iterator->end);
    if (!end)
        return false;
    *value = text_from_range(start, end);
    *iterator = (sumac_json_iterator){end, iterator->end, ','};
    return true;
}

ALWAYS_INLINE bool json_next_item(sumac_json_iterator *iterator, sumac_text *item)
{
    return json_end_element(iterator, json_begin_element(iterator), item);
}

/* `*key` is a JSON string, with its quotes. */
ALWAYS_INLINE bool json_next_member(sumac_json_iterator *iterator, sumac_text *key, sumac_text *value)
{
    const char *start = json_begin_element(iterator);
    return start && json_end_element(iterator, json_consume_key(start, iterator->end, key), value);
}

/* Returns the end of the array or object after its last element, or NULL if the iteration ended at an error.
 */
ALWAYS_INLINE const char *json_finish_iteration(const sumac_json_iterator *iterator, char closing_bracket)
{
    const char *cursor = json_begin_element(iterator);
    if (!cursor && iterator->separator == ',')
        cursor = json_skip_space(iterator->cursor, iterator->end);
    return cursor && cursor < iterator->end && *cursor == closing_bracket ? cursor + 1 : nullptr;
}
