/* A non-owning view of bytes. A cell is a sumac_text, and may be TEXT_NULL. */
#pragma once

#include "common/base/macros.h"

typedef struct {
    const char *data;
    size_t len;
} sumac_text;

/*
 * Kernels load whole words and mask them, so this many bytes after a cell must be readable. Arenas, buffers
 * and readers provide the padding. A string literal has none, so copy it before storing it in a vector.
 */
constexpr size_t SUMAC_PADDING = 64;

/* NULL is represented by the empty text at this address, so kernels can load from it without a branch. */
extern const char text_null_bytes[SUMAC_PADDING];
#define TEXT_NULL ((sumac_text){text_null_bytes, 0})
#define TEXT(literal) ((sumac_text){"" literal, sizeof(literal) - 1})
/* Expands to the arguments of "%.*s" in a message, truncating `text` to 200 bytes. */
#define TEXT_ARG(text) (int)MIN((text).len, 200), (text).data

static inline bool text_is_null(sumac_text text)
{
    return text.data == text_null_bytes;
}

static inline sumac_text text_from_string(const char *string)
{
    return (sumac_text){string, strlen(string)};
}

static inline sumac_text text_from_range(const char *start, const char *end)
{
    return (sumac_text){start, (size_t)(end - start)};
}

/* Returns `text` without its first `len` bytes. Requires len <= text.len. */
static inline sumac_text text_skip(sumac_text text, size_t len)
{
    return (sumac_text){text.data + len, text.len - len};
}

static inline void text_advance(sumac_text *text, size_t len)
{
    *text = text_skip(*text, len);
}

static inline bool byte_is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static inline bool text_equal(sumac_text a, sumac_text b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool text_starts_with(sumac_text text, sumac_text prefix)
{
    return text.len >= prefix.len && text_equal((sumac_text){text.data, prefix.len}, prefix);
}

/*
 * Loads the 8 bytes at `offset` of a padded `text` as a big-endian integer, which preserves their order.
 * Bytes past the end are zero.
 */
static inline uint64_t text_load_word(sumac_text text, size_t offset)
{
    size_t remaining = text.len > offset ? text.len - offset : 0;
    uint64_t word = __builtin_bswap64(load_u64(text.data + MIN(offset, text.len)));
    return remaining >= 8 ? word : word & ~(UINT64_MAX >> 8 * remaining);
}

/* Compares `a` and `b` bytewise, like memcmp. A prefix sorts first. */
int text_compare(sumac_text a, sumac_text b);
/* Returns true if `a` and `b` are equal, ignoring the case of ASCII letters. */
bool text_equal_nocase(sumac_text a, sumac_text b);
/* Returns `text` without leading and trailing spaces and tabs. */
sumac_text text_trim(sumac_text text);
