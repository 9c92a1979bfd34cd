/* Quoted strings with backslash escapes, and percent-encoded strings. */
#pragma once

#include "common/base/arena.h"

/* Returns true if a backslash escapes the byte at `position`. Does not read before `start`. */
static inline bool escapes_is_escaped(const char *start, const char *position)
{
    const char *run = position;
    while (run > start && run[-1] == '\\')
        run--;
    return (position - run) % 2 != 0;
}

/* Returns the first unescaped quote, or `end`. */
static inline const char *escapes_find_quote(const char *start, const char *end)
{
    for (const char *cursor = start; (cursor = memchr(cursor, '"', (size_t)(end - cursor))); cursor++)
        if (!escapes_is_escaped(start, cursor))
            return cursor;
    return end;
}

/*
 * Both functions decode `text` into `arena`, or leave it unchanged if it has no escapes. An unpaired
 * surrogate becomes U+FFFD. escapes_decode_json returns false on an escape that is invalid in JSON.
 * escapes_decode_log also decodes \xNN and \v, and copies unknown escapes verbatim.
 */
bool escapes_decode_json(sumac_text *text, sumac_arena *arena);
sumac_text escapes_decode_log(sumac_text text, sumac_arena *arena);
/* Appends the JSON escape at `cursor` to `*dest`, as at most 4 bytes. Returns its length, or 0 if invalid. */
size_t escapes_decode_one_json(const char *cursor, const char *end, char **dest);

/*
 * Decodes percent escapes, and `+` as `plus`, into a NUL-terminated copy. A % that starts no valid escape is
 * copied unchanged.
 */
sumac_text escapes_decode_percent(sumac_text text, char plus, sumac_arena *arena);
