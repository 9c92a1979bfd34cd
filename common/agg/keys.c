#include "common/agg/keys.h"

static sumac_text *alloc_texts(size_t count, sumac_arena *arena)
{
    return arena_alloc(arena, count * sizeof(sumac_text));
}

static sumac_text encode_wide_number(sumac_number number, sumac_arena *arena)
{
    sumac_buffer digits = {};
    pack_number(&digits, number);
    sumac_text part = arena_copy(arena, buffer_get_text(&digits));
    buffer_free(&digits);
    return part;
}

const sumac_text *key_parts_from_values(const sumac_vector *values, size_t count, sumac_arena *arena)
{
    if (type_is_text(values->type))
        return values->cells;
    sumac_text *parts = alloc_texts(count, arena);
    int64_t *words = arena_alloc(arena, count * sizeof *words);
    bool is_numeric = values->type == TYPE_NUMBER;
    for (size_t i = 0; i < count; i++) {
        words[i] = values->words[i];
        parts[i] = (sumac_text){(const char *)&words[i], sizeof *words};
        if (words[i] == WORD_NULL) {
            parts[i] = TEXT_NULL;
        } else if (is_numeric && number_get_tag(words[i]) != 0) {
            words[i] = number_normalize(words[i], arena);
            if (!number_is_narrow(words[i]))
                parts[i] = encode_wide_number(words[i], arena);
        }
    }
    return parts;
}

bool key_parts_to_values(const sumac_text *parts, size_t count, sumac_type type, sumac_vector *values,
                         sumac_arena *arena)
{
    *values = (sumac_vector){.type = type};
    if (type_is_text(type)) {
        values->cells = parts;
        return true;
    }
    int64_t *words = arena_alloc(arena, count * sizeof *words);
    values->words = words;
    for (size_t i = 0; i < count; i++) {
        sumac_cursor in = cursor_from_text(parts[i]);
        if (text_is_null(parts[i]))
            words[i] = WORD_NULL;
        else
            words[i] = type == TYPE_NUMBER ? unpack_number(&in, arena) : (int64_t)unpack_word(&in);
        if (in.has_error || cursor_get_remaining(&in))
            return false;
    }
    return true;
}

static NEVER_INLINE sumac_text join_long_parts(const sumac_text *const *parts, size_t part_count,
                                               size_t key_index, sumac_arena *arena)
{
    size_t max_len = part_count * VARINT_MAX_BYTES;
    for (size_t p = 0; p < part_count; p++)
        max_len += parts[p][key_index].len;
    char *start = arena_alloc(arena, max_len), *dest = start;
    for (size_t p = 0; p < part_count; p++)
        dest = copy_padded(put_varint(dest, parts[p][key_index].len + !text_is_null(parts[p][key_index])),
                           parts[p][key_index]);
    return text_from_range(start, dest);
}

/*
 * Copies short parts with a fixed-size memcpy and advances by their length. The compiler unrolls the loop for
 * the common values of `part_count`.
 */
ALWAYS_INLINE void join_parts(const sumac_text *const *restrict parts, size_t part_count, size_t count,
                              sumac_text *restrict keys, sumac_arena *arena)
{
    constexpr size_t SHORT_PART_BYTES = 32;
    char *dest = arena_alloc(arena, count * part_count * (1 + SHORT_PART_BYTES));
    for (size_t i = 0; i < count; i++) {
        char *start = dest;
        size_t p = 0;
#pragma GCC unroll 4
        for (; p < part_count; p++) {
            sumac_text part = parts[p][i];
            memcpy(dest + 1, part.data, SHORT_PART_BYTES / 2);
            if (UNLIKELY(part.len > SHORT_PART_BYTES / 2)) {
                if (part.len > SHORT_PART_BYTES)
                    break;
                memcpy(dest + 1, part.data, SHORT_PART_BYTES);
            }
            *dest = (char)(part.len + !text_is_null(part));
            dest += 1 + part.len;
        }
        keys[i] = LIKELY(p == part_count) ? text_from_range(start, dest)
                                          : join_long_parts(parts, part_count, i, arena);
    }
}

const sumac_text *keys_join_parts(const sumac_text *const *parts, size_t part_count, size_t count,
                                  sumac_arena *arena)
{
    if (part_count == 1)
        return parts[0];
    sumac_text *keys = alloc_texts(count, arena);
    if (part_count == 2)
        join_parts(parts, 2, count, keys, arena);
    else if (part_count == 3)
        join_parts(parts, 3, count, keys, arena);
    else if (part_count == 4)
        join_parts(parts, 4, count, keys, arena);
    else
        join_parts(parts, part_count, count, keys, arena);
    return keys;
}

const sumac_text **keys_split_parts(const sumac_text *keys, size_t count, size_t part_count,
                                    sumac_arena *arena)
{
    const sumac_text **parts = arena_alloc(arena, part_count * sizeof *parts);
    if (part_count == 1) {
        parts[0] = keys;
        return parts;
    }
    sumac_text *cells = alloc_texts(part_count * count, arena);
    for (size_t p = 0; p < part_count; p++)
        parts[p] = cells + p * count;
    for (size_t i = 0; i < count; i++) {
        sumac_cursor in = cursor_from_text(keys[i]);
        for (size_t p = 0; p < part_count; p++)
            cells[p * count + i] = unpack_text(&in);
        if (in.has_error || cursor_get_remaining(&in) || text_is_null(keys[i]))
            return nullptr;
    }
    return parts;
}
