#include "common/io/csv.h"

#include "common/base/swar.h"
#include "common/io/lines.h"

static inline const char *find_field_end(sumac_csv_dialect dialect, const char *cursor)
{
    for (;; cursor += 8) {
        uint64_t word = load_u64(cursor);
        uint64_t matches = swar_flag_equal(word, dialect.delimiter) | swar_flag_equal(word, dialect.line_end);
        if (matches)
            return cursor + __builtin_ctzll(matches) / 8;
    }
}

const char *csv_find_closing_quote(const char *cursor, const char *end)
{
    const char *quote;
    while ((quote = memchr(cursor, '"', (size_t)(end - cursor))) && quote[1] == '"')
        cursor = quote + 2;
    return quote;
}

static const char *find_unescaped_quote(const char *cursor, const char *end)
{
    for (; cursor < end; cursor++) {
        if (*cursor == '"' && cursor[1] != '"')
            return cursor;
        cursor += *cursor == '"' || *cursor == '\\';
    }
    return nullptr;
}

bool csv_can_open_field(sumac_csv_dialect dialect, const char *start, const char *quote)
{
    if (quote > start && quote[-1] == dialect.delimiter)
        return true;
    for (;;) {
        if (quote == start || quote[-1] == dialect.line_end)
            return true;
        if (quote[-1] == '\0')
            quote--;
        else if (quote - start >= 3 && text_equal((sumac_text){quote - 3, 3}, BYTE_ORDER_MARK))
            quote -= 3;
        else
            return false;
    }
}

const char *csv_find_last_odd_quote(const char *start, const char *cursor)
{
    const char *last_quote;
    while ((last_quote = memrchr(start, '"', (size_t)(cursor - start)))) {
        for (cursor = last_quote; cursor > start && cursor[-1] == '"';)
            cursor--;
        if ((last_quote - cursor) % 2 == 0)
            return cursor;
    }
    return nullptr;
}

const char *csv_find_quoted_field_end(sumac_csv_dialect dialect, const char *quote)
{
    const char *cursor = quote + 1;
    for (; *cursor != dialect.delimiter && *cursor != dialect.line_end; cursor++)
        if (*cursor != ' ' && *cursor != '\r')
            return nullptr;
    return cursor;
}

sumac_csv_state csv_skip_quoted_field(sumac_csv_dialect dialect, const char **cursor, const char *end,
                                      bool is_last)
{
    const char *quote = dialect.has_backslash_escapes ? find_unescaped_quote(*cursor + 1, end)
                                                      : csv_find_closing_quote(*cursor + 1, end);
    if (!quote && !is_last)
        return CSV_INCOMPLETE;
    const char *field_end = quote ? csv_find_quoted_field_end(dialect, quote) : nullptr;
    if (field_end) {
        *cursor = field_end;
        return CSV_COMPLETE;
    }
    *cursor = line_find_next(*cursor, dialect.line_end) - 1;
    return quote && quote < *cursor ? CSV_TEXT_AFTER_QUOTE : CSV_UNCLOSED_QUOTE;
}

sumac_csv_record csv_read_record(sumac_csv_dialect dialect, const char *cursor, const char *end, bool is_last,
                                 sumac_text *fields, size_t capacity)
{
    cursor = line_strip_prefix(text_from_range(cursor, end)).data;
    for (size_t count = 0;; count++, cursor++) {
        while (dialect.skips_spaces && count && *cursor == ' ')
            cursor++;
        const char *start = cursor;
        if (*cursor == '"' && dialect.has_quotes) {
            sumac_csv_state state = csv_skip_quoted_field(dialect, &cursor, end, is_last);
            if (state != CSV_COMPLETE)
                return (sumac_csv_record){.state = state, .next = cursor + 1};
        } else {
            cursor = find_field_end(dialect, cursor);
        }
        bool ends_record = *cursor == dialect.line_end;
        if (count < capacity)
            fields[count] = ends_record ? line_from_range(start, cursor + 1) : text_from_range(start, cursor);
        if (ends_record)
            return (sumac_csv_record){.state = CSV_COMPLETE, .next = cursor + 1, .field_count = count + 1};
    }
}

sumac_text csv_unescape_quotes(sumac_text content, sumac_arena *arena)
{
    if (!memchr(content.data, '"', content.len))
        return content;
    char *start = arena_alloc(arena, content.len), *dest = start;
    for (size_t i = 0; i < content.len; i++) {
        *dest++ = content.data[i];
        i += content.data[i] == '"';
    }
    return text_from_range(start, dest);
}

static sumac_text unescape_backslashes(sumac_text content, sumac_arena *arena)
{
    char *start = arena_alloc(arena, content.len), *dest = start;
    for (const char *cursor = content.data, *end = cursor + content.len; cursor < end; cursor++) {
        cursor += *cursor == '"' || (*cursor == '\\' && (cursor[1] == '"' || cursor[1] == '\\'));
        *dest++ = *cursor;
    }
    return text_from_range(start, dest);
}

sumac_text csv_field_to_cell(sumac_csv_dialect dialect, sumac_text field, sumac_arena *arena)
{
    if (field.len && field.data[0] == '"' && dialect.has_quotes) {
        const char *quote = field.data + field.len - 1;
        while (*quote != '"')
            quote--;
        field = (dialect.has_backslash_escapes ? unescape_backslashes : csv_unescape_quotes)(
            text_from_range(field.data + 1, quote), arena);
    }
    return field.len ? field : TEXT_NULL;
}

bool csv_is_empty_row(sumac_csv_dialect dialect, sumac_text line)
{
    const char end_of_file = 0x1a; /* the DOS end-of-file character */
    line = line_strip_prefix(line);
    for (size_t i = 0; i < line.len; i++) {
        char byte = line.data[i];
        if (byte != dialect.delimiter && byte != ' ' && byte != '\t' && byte != end_of_file)
            return false;
    }
    return true;
}

bool csv_fail_malformed(sumac_csv_state state, sumac_error *err)
{
    return sumac_fail(
        err, SUMAC_EDATA,
        "A quote within quotes is written twice. If quotes are plain text here, use --no-quotes.",
        state == CSV_UNCLOSED_QUOTE ? "a quote is not closed" : "text follows a closing quote");
}
