/* LIKE and ILIKE. The worst-case matching time is O(text length * pattern length). */
#include "common/expr/bind.h"
#include "common/expr/kernel.h"
#include "common/expr/padded_text.h"

/* A constant pattern without _ or an escape character, split into the literal segments around each %. */
typedef struct {
    sumac_text *segments;
    size_t count;
} split_pattern;

[[nodiscard]] static bool prepare_like(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    const sumac_expr_node *pattern = expr_pool_get_node(exprs, node->args[1]);
    sumac_text escape = node->arg_count > 2 ? expr_pool_get_node(exprs, node->args[2])->text : TEXT_NULL;
    if (escape.len > 1)
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "the escape of LIKE must be one ASCII character");
    sumac_text rest = pattern->text;
    if (!pattern->is_constant || escape.len || memchr(rest.data, '_', rest.len))
        return true;

    sumac_arena *arena = expr_pool_get_arena(exprs);
    split_pattern *split = ARENA_NEW(arena, split_pattern);
    for (const char *percent; (percent = memchr(rest.data, '%', rest.len));) {
        *ARENA_PUSH(arena, split->segments, split->count) = text_from_range(rest.data, percent);
        rest = text_from_range(percent + 1, rest.data + rest.len);
    }
    *ARENA_PUSH(arena, split->segments, split->count) = rest;
    node->prepared = split;
    return true;
}

static inline bool matches_segments(sumac_text text, const split_pattern *pattern)
{
    sumac_text first = pattern->segments[0], last = pattern->segments[pattern->count - 1];
    if (pattern->count == 1)
        return padded_text_equals(text, first);
    bool matches_ends = text.len >= first.len + last.len;
    if (first.len)
        matches_ends &= padded_text_starts_with(text, first);
    if (last.len)
        matches_ends &= padded_text_ends_with(text, last);
    if (pattern->count == 2)
        return matches_ends;
    if (!matches_ends)
        return false;

    const char *cursor = text.data + first.len, *end = text.data + text.len - last.len;
    for (size_t i = 1; i + 1 < pattern->count; i++) {
        cursor = padded_text_find(text_from_range(cursor, end), pattern->segments[i]);
        if (!cursor)
            return false;
        cursor += pattern->segments[i].len;
    }
    return true;
}

/* Returns the prefix of `pattern` before the first wildcard or escape character. */
static inline sumac_text get_literal_prefix(sumac_text pattern, sumac_text escape)
{
    const char *cursor = pattern.data, *end = cursor + pattern.len;
    while (cursor < end && *cursor != '%' && *cursor != '_' && !(escape.len && *cursor == escape.data[0]))
        cursor++;
    return text_from_range(pattern.data, cursor);
}

/*
 * Matches a general pattern. After a mismatch, it backtracks only to the last %, and advances to the next
 * occurrence of the literal that follows it.
 */
static bool matches_pattern(sumac_text text, sumac_text pattern, sumac_text escape)
{
    sumac_text retry_text = TEXT_NULL, retry_pattern = TEXT_NULL, literal = TEXT_NULL;
    while (text.len || pattern.len) {
        bool is_escaped = escape.len && pattern.len > 1 && pattern.data[0] == escape.data[0];
        char pattern_char = pattern.data[is_escaped];
        bool is_percent = pattern.len && !is_escaped && pattern_char == '%';
        bool is_underscore = !is_escaped && pattern_char == '_';
        if (!is_percent && text.len && pattern.len && (is_underscore || pattern_char == text.data[0])) {
            text = text_skip(text, is_underscore ? utf8_get_first_char_len(text) : 1);
            pattern = text_skip(pattern, 1U + is_escaped);
            continue;
        }
        if (is_percent) {
            retry_pattern = text_skip(pattern, 1);
            literal = get_literal_prefix(retry_pattern, escape);
            if (retry_pattern.len == 0)
                return true;
        } else if (retry_text.len) {
            text = text_skip(retry_text, utf8_get_first_char_len(retry_text));
        } else {
            return false;
        }
        const char *found = literal.len ? padded_text_find(text, literal) : text.data;
        if (!found)
            return false;
        retry_text = text_from_range(found, text.data + text.len);
        text = text_skip(retry_text, literal.len);
        pattern = text_skip(retry_pattern, literal.len);
    }
    return true;
}

static inline int64_t compute_like(const sumac_call *call, size_t i)
{
    if (call->node->prepared)
        return matches_segments(call_get_text(call, 0, i), call->node->prepared);
    return matches_pattern(call_get_text(call, 0, i), call_get_text(call, 1, i),
                           call->node->arg_count > 2 ? call_get_text(call, 2, i) : TEXT_NULL);
}

WORD_KERNEL(eval_like, compute_like)

static sumac_expr bind_ilike(sumac_expr_binder *binder, const sumac_function *function,
                             const sumac_expr *args, size_t count)
{
    (void)function;
    sumac_expr lowered[3];
    for (size_t i = 0; i < count; i++)
        lowered[i] = BIND(binder, "lower", args[i]);
    return bind_call(binder, "like", lowered, count);
}

const sumac_function like_functions[] = {
    {{"like"}, "tt?T", TYPE_BOOL, eval_like, .prepare = prepare_like, .is_syntax = true},
    {{"ilike"}, "tt?T", .bind = bind_ilike, .is_syntax = true},
    {.signature = nullptr},
};
