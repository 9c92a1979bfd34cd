#include "coordinator/sql/parser/lexer.h"

#include "common/value/digits.h"

#include <ctype.h>

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static const char *skip_matching_bytes(const char *cursor, bool (*predicate)(char))
{
    while (predicate(*cursor))
        cursor++;
    return cursor;
}

/* Returns the start of the next token, or of an unterminated comment. */
static const char *skip_whitespace_and_comments(const char *cursor)
{
    for (;;) {
        cursor += strspn(cursor, " \t\r\n\f\v");
        const char *comment_end = cursor[0] == '/' && cursor[1] == '*' ? strstr(cursor + 2, "*/") : nullptr;
        if (comment_end)
            cursor = comment_end + 2;
        else if (cursor[0] == '-' && cursor[1] == '-')
            cursor += strcspn(cursor, "\r\n");
        else if (cursor[0] == '\xc2' && cursor[1] == '\xa0') /* U+00A0, common in pasted text */
            cursor += 2;
        else
            return cursor;
    }
}

static sumac_token read_quoted_token(const char *start, sumac_token_kind kind)
{
    for (const char *cursor = start + 1; (cursor = strchr(cursor, *start)); cursor += 2)
        if (cursor[1] != *start)
            return (sumac_token){kind, text_from_range(start, cursor + 1)};
    return (sumac_token){TOKEN_UNTERMINATED, text_from_string(start)};
}

static sumac_token read_number(const char *start)
{
    const char *cursor = skip_matching_bytes(start, is_digit);
    if (*cursor == '.')
        cursor = skip_matching_bytes(cursor + 1, is_digit);
    if (*cursor == 'e' || *cursor == 'E') {
        const char *digits = cursor + 1 + (cursor[1] == '+' || cursor[1] == '-');
        if (is_digit(*digits))
            cursor = skip_matching_bytes(digits, is_digit);
    }
    /* Digits followed by letters, as in 2xx and 1st, form a name. */
    const char *word_end = skip_matching_bytes(cursor, is_word_byte);
    return (sumac_token){word_end > cursor ? TOKEN_WORD : TOKEN_NUMBER, text_from_range(start, word_end)};
}

static sumac_token read_symbol(const char *start)
{
    static const char *const long_symbols[] = {
        "<<=", ">>=", "->>", "<=", ">=", "<>", "!=", "==", "||", "//", "::", "**", "->"};
    for (size_t i = 0; i < countof(long_symbols); i++)
        if (strncmp(start, long_symbols[i], strlen(long_symbols[i])) == 0)
            return (sumac_token){TOKEN_SYMBOL, {start, strlen(long_symbols[i])}};
    return (sumac_token){TOKEN_SYMBOL, {start, 1}};
}

sumac_token lexer_read_token(const char *cursor)
{
    cursor = skip_whitespace_and_comments(cursor);
    if (!*cursor)
        return (sumac_token){TOKEN_END, {cursor, 0}};
    if (*cursor == '\'' || *cursor == '"')
        return read_quoted_token(cursor, *cursor == '"' ? TOKEN_QUOTED_NAME : TOKEN_STRING);
    if (is_digit(cursor[0]) || (cursor[0] == '.' && is_digit(cursor[1])))
        return read_number(cursor);
    if (is_word_byte(*cursor))
        return (sumac_token){TOKEN_WORD, text_from_range(cursor, skip_matching_bytes(cursor, is_word_byte))};
    if (cursor[0] == '/' && cursor[1] == '*')
        return (sumac_token){TOKEN_UNTERMINATED, text_from_string(cursor)};
    return read_symbol(cursor);
}

static bool matches_keyword(sumac_token token, sumac_text keyword)
{
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) && text_equal_nocase(token.text, keyword);
}

bool token_equals(sumac_token token, const char *keyword)
{
    return matches_keyword(token, text_from_string(keyword));
}

bool token_is_one_of(sumac_token token, const char *keywords)
{
    while (*keywords) {
        size_t len = strcspn(keywords, " ");
        if (matches_keyword(token, (sumac_text){keywords, len}))
            return true;
        keywords += len + (keywords[len] == ' ');
    }
    return false;
}

sumac_text token_get_value(sumac_token token, sumac_arena *arena)
{
    if (token.kind != TOKEN_QUOTED_NAME && token.kind != TOKEN_STRING)
        return arena_copy(arena, token.text);
    char *value = arena_alloc(arena, token.text.len);
    size_t len = 0;
    for (size_t i = 1; i + 1 < token.text.len; i++) {
        value[len++] = token.text.data[i];
        i += token.text.data[i] == token.text.data[0];
    }
    value[len] = '\0';
    return (sumac_text){value, len};
}

sumac_text copy_lowercase(sumac_text text, sumac_arena *arena)
{
    char *lowercase = arena_calloc(arena, text.len + 1, 1);
    for (size_t i = 0; i < text.len; i++)
        lowercase[i] = (char)tolower((unsigned char)text.data[i]);
    return (sumac_text){lowercase, text.len};
}

void append_string_literal(sumac_buffer *out, sumac_text text)
{
    buffer_append_byte(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        buffer_append(out, "'", text.data[i] == '\'');
        buffer_append_byte(out, text.data[i]);
    }
    buffer_append_byte(out, '\'');
}
