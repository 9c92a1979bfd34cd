/*
 * A stateless lexer that reads one token from any position. It never fails: the parser reports invalid
 * tokens.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

typedef enum : uint8_t {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME, /* "name" */
    TOKEN_STRING,      /* 'string' */
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_UNTERMINATED, /* a quoted token or comment without its closing delimiter */
} sumac_token_kind;

typedef struct {
    sumac_token_kind kind;
    sumac_text text; /* the source text, including quotes */
} sumac_token;

/*
 * Returns the first token at or after `cursor` in a NUL-terminated string, skipping whitespace and comments.
 */
sumac_token lexer_read_token(const char *cursor);

static inline const char *token_get_end(sumac_token token)
{
    return token.text.data + token.text.len;
}

/* Returns true if `token` is the symbol or word `keyword`, ignoring case. */
bool token_equals(sumac_token token, const char *keyword);
/* Returns true if `token` equals one of the space-separated `keywords`. */
bool token_is_one_of(sumac_token token, const char *keywords);
/* Returns a NUL-terminated copy of the token's text with its quoting removed. */
sumac_text token_get_value(sumac_token token, sumac_arena *arena);
/* Returns a NUL-terminated copy of `text` with ASCII letters in lower case. */
sumac_text copy_lowercase(sumac_text text, sumac_arena *arena);
/* Appends `text` as an SQL string literal. */
void append_string_literal(sumac_buffer *out, sumac_text text);
