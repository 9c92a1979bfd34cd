/* String functions. Lengths and positions count characters. Invalid UTF-8 bytes are copied unchanged. */
#include "common/base/memory.h"
#include "common/expr/bind.h"
#include "common/expr/kernel.h"
#include "common/expr/padded_text.h"

constexpr size_t UTF8_MAX_BYTES = 4;
constexpr size_t MAX_CONCAT_ARGS = 16;
constexpr int CASE_CACHE_BITS = 11;
constexpr int TRIM_LEFT = 1;
constexpr int TRIM_RIGHT = 2;

static inline int64_t count_characters(sumac_text text)
{
    if (LIKELY(padded_text_is_ascii(text)))
        return (int64_t)text.len;
    int64_t count = 0;
    for (; text.len; count++)
        text = text_skip(text, utf8_get_first_char_len(text));
    return count;
}

static sumac_text skip_characters(sumac_text text, int64_t count)
{
    for (; text.len && count > 0; count--)
        text = text_skip(text, utf8_get_first_char_len(text));
    return text;
}

/* Returns the characters in the zero-based range [start, end) of `text`, which has `length` characters. */
static inline sumac_text slice_characters(sumac_text text, int64_t length, int64_t start, int64_t end)
{
    start = MAX(0, MIN(start, length));
    end = MAX(start, MIN(end, length));
    if (LIKELY((size_t)length == text.len))
        return (sumac_text){text.data + start, (size_t)(end - start)};
    sumac_text rest = skip_characters(text, start);
    return text_from_range(rest.data, skip_characters(rest, end - start).data);
}

static inline sumac_number compute_length(const sumac_call *call, size_t i)
{
    return number_make_narrow(count_characters(call_get_text(call, 0, i)), 0);
}

static inline sumac_number compute_strlen(const sumac_call *call, size_t i)
{
    return number_make_narrow((int64_t)call_get_text(call, 0, i).len, 0);
}

/*
 * A negative start position counts from the end, and a negative count selects the characters before the
 * start.
 */
static inline sumac_text compute_substr(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    int64_t length = count_characters(text), position = call_get_integer(call, 1, i);
    int64_t start = position < 0 ? length + position : position - 1;
    int64_t end = call->node->arg_count > 2 ? start + call_get_integer(call, 2, i) : MAX(start, length);
    return slice_characters(text, length, MIN(start, end), MAX(start, end));
}

/* A negative count is the number of characters to omit. */
static inline sumac_text compute_left(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    int64_t length = count_characters(text), count = call_get_integer(call, 1, i);
    return slice_characters(text, length, 0, count < 0 ? length + count : count);
}

static inline sumac_text compute_right(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    int64_t length = count_characters(text), count = call_get_integer(call, 1, i);
    return slice_characters(text, length, count < 0 ? -count : length - count, length);
}

/*
 * A cached case conversion of one character. Text has few distinct characters, and Unicode table lookups are
 * slow.
 */
typedef struct sumac_case_cache_entry {
    uint64_t key; /* the character's bytes and the conversion direction; never 0 */
    uint8_t bytes[UTF8_MAX_BYTES];
    uint32_t len;
} sumac_case_cache_entry;

/* Converts the first character of `text` into `entry`. Returns false if it is not valid UTF-8. */
[[nodiscard]] static bool convert_char_case(sumac_text text, bool to_upper, uint64_t key,
                                            sumac_case_cache_entry *entry)
{
    size_t len;
    int32_t code_point = utf8_decode(text, &len);
    if (code_point < 0)
        return false;
    code_point = to_upper ? utf8proc_toupper(code_point) : utf8proc_tolower(code_point);
    entry->len = (uint32_t)utf8proc_encode_char(code_point, entry->bytes);
    entry->key = key;
    return true;
}

static sumac_text convert_unicode_case(const sumac_call *call, sumac_text text, bool to_upper)
{
    static const uint8_t len_by_top_bits[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4};
    if (!call->workspace->case_cache)
        call->workspace->case_cache = MEM_ARRAY(sumac_case_cache_entry, 1 << CASE_CACHE_BITS);
    sumac_case_cache_entry *cache = call->workspace->case_cache;
    /* a conversion never doubles the length */
    char *dest = buffer_reserve(&call->workspace->text, 2 * text.len);
    while (text.len) {
        size_t len = MIN(len_by_top_bits[(uint8_t)text.data[0] >> 4], text.len);
        uint64_t key = load_prefix_u64(text.data, len) << 2 | 2 | to_upper;
        sumac_case_cache_entry *entry = &cache[hash_fibonacci(key) >> (64 - CASE_CACHE_BITS)];
        if (LIKELY(entry->key == key) || convert_char_case(text, to_upper, key, entry)) {
            memcpy(dest, entry->bytes, UTF8_MAX_BYTES);
            dest += entry->len;
            text = text_skip(text, len);
        } else {
            *dest++ = text.data[0];
            text = text_skip(text, 1);
        }
    }
    buffer_set_end(&call->workspace->text, dest);
    return call_finish_text(call);
}

/* `variant` is the first letter of the source case: 'A' for lower() and 'a' for upper(). */
static inline sumac_text convert_case(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    int first_letter = call->node->function->variant;
    char *converted = arena_alloc(call->arena, text.len);
    uint64_t all_bits = 0;
    for (size_t offset = 0; offset < text.len; offset += 8) {
        uint64_t word = load_prefix_u64(text.data + offset, text.len - offset);
        uint64_t is_letter =
            (word + REPEAT_BYTE(0x80 - first_letter)) & ~(word + REPEAT_BYTE(0x80 - first_letter - 26));
        store_u64(converted + offset, word ^ (is_letter & REPEAT_BYTE(0x80)) >> 2);
        all_bits |= word;
    }
    return all_bits & REPEAT_BYTE(0x80) ? convert_unicode_case(call, text, first_letter == 'a')
                                        : (sumac_text){converted, text.len};
}

/*
 * Returns true if `character` is in the second argument or, if there is none, is a Unicode space separator.
 */
static inline bool should_trim(const sumac_call *call, size_t i, sumac_text character)
{
    size_t len;
    if (call->node->arg_count > 1)
        return padded_text_find(call_get_text(call, 1, i), character) != nullptr;
    if (character.len == 1)
        return character.data[0] == ' ';
    int32_t code_point = utf8_decode(character, &len);
    return code_point >= 0 && len == character.len && utf8proc_category(code_point) == UTF8PROC_CATEGORY_ZS;
}

static inline sumac_text get_last_character(sumac_text text)
{
    size_t start = text.len - 1;
    while (start > 0 && utf8_is_continuation(text.data[start]))
        start--;
    return text_skip(text, start);
}

static inline sumac_text compute_trim(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    int sides = call->node->function->variant;
    while (sides & TRIM_LEFT && text.len &&
           should_trim(call, i, (sumac_text){text.data, utf8_get_first_char_len(text)}))
        text = text_skip(text, utf8_get_first_char_len(text));
    while (sides & TRIM_RIGHT && text.len && should_trim(call, i, get_last_character(text)))
        text.len -= get_last_character(text).len;
    return text;
}

static inline int64_t compute_starts_with(const sumac_call *call, size_t i)
{
    return padded_text_starts_with(call_get_text(call, 0, i), call_get_text(call, 1, i));
}

static inline int64_t compute_ends_with(const sumac_call *call, size_t i)
{
    return padded_text_ends_with(call_get_text(call, 0, i), call_get_text(call, 1, i));
}

static inline int64_t compute_contains(const sumac_call *call, size_t i)
{
    return padded_text_find(call_get_text(call, 0, i), call_get_text(call, 1, i)) != nullptr;
}

static inline sumac_number compute_strpos(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    const char *found = padded_text_find(text, call_get_text(call, 1, i));
    return number_make_narrow(found ? count_characters(text_from_range(text.data, found)) + 1 : 0, 0);
}

static inline sumac_text compute_replace(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i), needle = call_get_text(call, 1, i),
               replacement = call_get_text(call, 2, i);
    sumac_buffer *out = &call->workspace->text;
    const char *found = needle.len ? padded_text_find(text, needle) : nullptr;
    if (!found)
        return text;
    for (; found; found = padded_text_find(text, needle)) {
        if (!call_check_text_limit(call, i, out->len + text.len + replacement.len - needle.len))
            return TEXT_NULL;
        buffer_append_padded(out, text_from_range(text.data, found));
        buffer_append_padded(out, replacement);
        text = text_from_range(found + needle.len, text.data + text.len);
    }
    buffer_append_padded(out, text);
    return call_finish_text(call);
}

static inline int64_t count_parts(sumac_text text, sumac_text separator)
{
    int64_t count = 1;
    for (const char *found; (found = padded_text_find(text, separator)); count++)
        text = text_from_range(found + separator.len, text.data + text.len);
    return count;
}

/*
 * Part numbers start at 1, and negative ones count from the end. An empty separator splits into characters.
 */
static inline sumac_text compute_split_part(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i), separator = call_get_text(call, 1, i);
    int64_t part_number = call_get_integer(call, 2, i);
    if (part_number < 0)
        part_number += 1 + (separator.len ? count_parts(text, separator) : count_characters(text));
    if (separator.len == 0)
        return slice_characters(text, count_characters(text), part_number - 1, part_number);
    for (; part_number > 0; part_number--) {
        const char *found = padded_text_find(text, separator);
        if (part_number == 1)
            return found ? text_from_range(text.data, found) : text;
        if (!found)
            break;
        text = text_from_range(found + separator.len, text.data + text.len);
    }
    return (sumac_text){text.data, 0};
}

static inline sumac_text compute_reverse(const sumac_call *call, size_t i)
{
    for (sumac_text text = call_get_text(call, 0, i); text.len; text.len -= get_last_character(text).len)
        buffer_append_padded(&call->workspace->text, get_last_character(text));
    return call_finish_text(call);
}

/* Pads or truncates to `target_length` characters. `variant` is true for lpad. */
static inline sumac_text compute_pad(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i), padding = call_get_text(call, 2, i);
    int64_t length = count_characters(text), target_length = call_get_integer(call, 1, i);
    int64_t padding_length = count_characters(padding);
    if (target_length <= length || padding_length == 0)
        return slice_characters(text, length, 0, target_length);
    size_t repeat_count = (size_t)((target_length - length) / padding_length);
    if (!call_check_text_limit(call, i, text.len + repeat_count * padding.len))
        return TEXT_NULL;

    sumac_buffer *out = &call->workspace->text;
    bool pads_left = call->node->function->variant;
    buffer_append_padded(out, pads_left ? TEXT_NULL : text);
    for (size_t repeat = 0; repeat < repeat_count; repeat++)
        buffer_append_padded(out, padding);
    buffer_append_padded(
        out, slice_characters(padding, padding_length, 0, (target_length - length) % padding_length));
    buffer_append_padded(out, pads_left ? text : TEXT_NULL);
    return call_finish_text(call);
}

/* Treats a NULL argument as an empty string. */
static inline sumac_text compute_concat(const sumac_call *call, size_t i)
{
    size_t count = call->node->arg_count, len = 0;
    for (size_t arg_index = 0; arg_index < count; arg_index++)
        len += call_get_text(call, arg_index, i).len;
    if (!call_check_text_limit(call, i, len))
        return TEXT_NULL;
    char *joined = arena_alloc(call->arena, len), *dest = joined;
    for (size_t arg_index = 0; arg_index < count; arg_index++)
        dest = copy_padded(dest, call_get_text(call, arg_index, i));
    return (sumac_text){joined, len};
}

static void eval_concat(const sumac_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        call->cells[i] = compute_concat(call, i);
}

static sumac_text compute_concat_ws(const sumac_call *call, size_t i)
{
    sumac_text separator = call_get_text(call, 0, i), prefix = TEXT_NULL;
    sumac_buffer *out = &call->workspace->text;
    if (text_is_null(separator))
        return separator;
    for (size_t arg_index = 1; arg_index < call->node->arg_count; arg_index++) {
        sumac_text part = call_get_text(call, arg_index, i);
        if (text_is_null(part))
            continue;
        if (!call_check_text_limit(call, i, out->len + prefix.len + part.len))
            return TEXT_NULL;
        buffer_append_padded(out, prefix);
        buffer_append_padded(out, part);
        prefix = separator;
    }
    return call_finish_text(call);
}

static void eval_concat_ws(const sumac_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        call->cells[i] = compute_concat_ws(call, i);
}

WORD_KERNEL(eval_length, compute_length)
WORD_KERNEL(eval_strlen, compute_strlen)
TEXT_KERNEL(eval_substr, compute_substr)
TEXT_KERNEL(eval_left, compute_left)
TEXT_KERNEL(eval_right, compute_right)
TEXT_KERNEL(eval_convert_case, convert_case)
TEXT_KERNEL(eval_trim, compute_trim)
WORD_KERNEL(eval_starts_with, compute_starts_with)
WORD_KERNEL(eval_ends_with, compute_ends_with)
WORD_KERNEL(eval_contains, compute_contains)
WORD_KERNEL(eval_strpos, compute_strpos)
TEXT_KERNEL(eval_replace, compute_replace)
TEXT_KERNEL(eval_split_part, compute_split_part)
TEXT_KERNEL(eval_reverse, compute_reverse)
TEXT_KERNEL(eval_pad, compute_pad)
TEXT_KERNEL(eval_concat_operator, compute_concat)

/* Flattens a || b || c into one call, so that no operand is copied twice. */
static sumac_expr bind_concat_operator(sumac_expr_binder *binder, const sumac_function *function,
                                       const sumac_expr *args, size_t count)
{
    const sumac_expr_node *first = binder_get_node(binder, args[0]);
    size_t flattened_count = first->arg_count + count - 1;
    if (first->function != function || flattened_count > MAX_CONCAT_ARGS)
        return bind_by_signature(binder, function, args, count);
    sumac_expr flattened_args[MAX_CONCAT_ARGS];
    memcpy(flattened_args, first->args, first->arg_count * sizeof *flattened_args);
    memcpy(flattened_args + first->arg_count, args + 1, (count - 1) * sizeof *flattened_args);
    return bind_by_signature(binder, function, flattened_args, flattened_count);
}

const sumac_function text_functions[] = {
    {{"||"}, "tt*t", TYPE_TEXT, eval_concat_operator, .bind = bind_concat_operator},
    {{"concat"}, "t*t", TYPE_TEXT, .eval = eval_concat},
    {{"concat_ws"}, "tt*t", TYPE_TEXT, .eval = eval_concat_ws},
    {{"length", "len", "char_length"}, "t", TYPE_NUMBER, .eval = eval_length},
    {{"strlen"}, "t", TYPE_NUMBER, .eval = eval_strlen},
    {{"substr", "substring"}, "tn?n", TYPE_TEXT, .eval = eval_substr},
    {{"left"}, "tn", TYPE_TEXT, .eval = eval_left},
    {{"right"}, "tn", TYPE_TEXT, .eval = eval_right},
    {{"lower", "lcase"}, "t", TYPE_TEXT, eval_convert_case, .variant = 'A'},
    {{"upper", "ucase"}, "t", TYPE_TEXT, eval_convert_case, .variant = 'a'},
    {{"trim"}, "t?t", TYPE_TEXT, eval_trim, .variant = TRIM_LEFT | TRIM_RIGHT},
    {{"ltrim"}, "t?t", TYPE_TEXT, eval_trim, .variant = TRIM_LEFT},
    {{"rtrim"}, "t?t", TYPE_TEXT, eval_trim, .variant = TRIM_RIGHT},
    {{"lpad"}, "tnt", TYPE_TEXT, eval_pad, .variant = true},
    {{"rpad"}, "tnt", TYPE_TEXT, eval_pad, .variant = false},
    {{"starts_with", "prefix"}, "tt", TYPE_BOOL, .eval = eval_starts_with},
    {{"ends_with", "suffix"}, "tt", TYPE_BOOL, .eval = eval_ends_with},
    {{"contains"}, "tt", TYPE_BOOL, .eval = eval_contains},
    {{"strpos", "instr"}, "tt", TYPE_NUMBER, .eval = eval_strpos},
    {{"replace"}, "ttt", TYPE_TEXT, .eval = eval_replace},
    {{"split_part"}, "ttn", TYPE_TEXT, .eval = eval_split_part},
    {{"reverse"}, "t", TYPE_TEXT, .eval = eval_reverse},
    {.signature = nullptr},
};
