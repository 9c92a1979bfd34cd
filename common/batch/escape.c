#include "common/batch/escape.h"

static bool is_literal_in_csv(int32_t character)
{
    return character != '"';
}

static void escape_csv_quote(sumac_buffer *out, int32_t character, sumac_text bytes)
{
    (void)character;
    buffer_append_text(out, bytes);
    buffer_append_text(out, bytes);
}

static bool needs_quotes(sumac_text text, char separator)
{
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.data[i];
        if (byte == separator || byte == '"' || byte == '\n' || byte == '\r')
            return true;
    }
    return text.len == 0;
}

void escape_csv(sumac_buffer *out, sumac_text text, char separator)
{
    bool is_quoted = needs_quotes(text, separator);
    buffer_append(out, "\"", is_quoted);
    escape_text(out, text, is_literal_in_csv, escape_csv_quote);
    buffer_append(out, "\"", is_quoted);
}

/* Returns the escape letter of a line feed, carriage return or tab, or 0 for any other `character`. */
static char get_escape_letter(int32_t character)
{
    return (char)(character == '\n' ? 'n' : character == '\r' ? 'r' : character == '\t' ? 't' : 0);
}

static bool is_literal_in_json(int32_t character)
{
    return character >= ' ' && character != '"' && character != '\\';
}

static void escape_json_character(sumac_buffer *out, int32_t character, sumac_text bytes)
{
    buffer_append_byte(out, '\\');
    if (character >= ' ')
        buffer_append_text(out, bytes);
    else if (get_escape_letter(character))
        buffer_append_byte(out, get_escape_letter(character));
    else
        buffer_printf(out, "u%04x", (unsigned)character);
}

void escape_json(sumac_buffer *out, sumac_text text)
{
    escape_text(out, text, is_literal_in_json, escape_json_character);
}

static bool is_printable(int32_t character)
{
    if (character < 0xa0)
        return character >= ' ' && character < 0x7f;
    bool is_separator_or_override = character >= 0x2028 && character <= 0x202e;
    bool is_bidi_isolate = character >= 0x2066 && character <= 0x2069;
    bool is_invalid_in_xml = character == 0xfffe || character == 0xffff;
    return !is_separator_or_override && !is_bidi_isolate && !is_invalid_in_xml;
}

static void escape_control_character(sumac_buffer *out, int32_t character, sumac_text bytes)
{
    if (get_escape_letter(character))
        buffer_printf(out, "\\%c", get_escape_letter(character));
    else if (bytes.len == 1)
        buffer_printf(out, "\\x%02x", (unsigned)character);
    else
        buffer_printf(out, "\\u%04x", (unsigned)character);
}

void escape_controls(sumac_buffer *out, sumac_text text)
{
    escape_text(out, text, is_printable, escape_control_character);
}

/* Advances `*cursor` past digits. Returns false if there are none. */
static bool skip_digits(const char **cursor, const char *end)
{
    const char *start = *cursor;
    while (*cursor < end && **cursor >= '0' && **cursor <= '9')
        ++*cursor;
    return *cursor > start;
}

static bool skip_either_byte(const char **cursor, const char *end, char first, char second)
{
    bool is_match = *cursor < end && (**cursor == first || **cursor == second);
    *cursor += is_match;
    return is_match;
}

bool text_is_json_number(sumac_text text)
{
    const char *cursor = text.data, *end = cursor + text.len;
    skip_either_byte(&cursor, end, '-', '-');
    if (!skip_either_byte(&cursor, end, '0', '0') && !skip_digits(&cursor, end))
        return false;
    if (skip_either_byte(&cursor, end, '.', '.') && !skip_digits(&cursor, end))
        return false;
    if (skip_either_byte(&cursor, end, 'e', 'E')) {
        skip_either_byte(&cursor, end, '+', '-');
        if (!skip_digits(&cursor, end))
            return false;
    }
    return cursor == end;
}
