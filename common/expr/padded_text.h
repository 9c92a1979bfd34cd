/*
 * String primitives that read padded text one word at a time. They accept arbitrary bytes, including invalid
 * UTF-8.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/utf8.h"
#include "common/value/digits.h"

/* Loads the first MIN(len, 8) bytes of `source`, zero-extended to a word. */
static inline uint64_t load_prefix_u64(const char *source, size_t len)
{
    static const uint64_t masks[9] = {
        0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX};
    return load_u64(source) & masks[MIN(len, 8)];
}

/* Multiplicative hash. Use the high bits of the result. */
static inline uint64_t hash_fibonacci(uint64_t word)
{
    return word * UINT64_C(0x9e3779b97f4a7c15);
}

/*
 * Returns true if `pattern_fits` is true and `pattern` occurs at `cursor`. Branch-free for patterns of up to
 * 8 bytes.
 */
static inline bool padded_text_matches(const char *cursor, bool pattern_fits, sumac_text pattern)
{
    bool may_match =
        pattern_fits & (load_prefix_u64(cursor, pattern.len) == load_prefix_u64(pattern.data, pattern.len));
    if (pattern.len <= 8)
        return may_match;
    return may_match && memcmp(cursor + 8, pattern.data + 8, pattern.len - 8) == 0;
}

static inline bool padded_text_equals(sumac_text text, sumac_text pattern)
{
    return padded_text_matches(text.data, text.len == pattern.len, pattern);
}

static inline bool padded_text_starts_with(sumac_text text, sumac_text prefix)
{
    return padded_text_matches(text.data, text.len >= prefix.len, prefix);
}

static inline bool padded_text_ends_with(sumac_text text, sumac_text suffix)
{
    return padded_text_matches(text.data + (text.len - MIN(text.len, suffix.len)), text.len >= suffix.len,
                               suffix);
}

/*
 * Returns the first occurrence of `needle` in `text`, or NULL. Compares the first, middle and last byte of
 * `needle` at 16 positions at a time.
 */
ALWAYS_INLINE const char *padded_text_find(sumac_text text, sumac_text needle)
{
    typedef char byte_vector __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t word_vector __attribute__((vector_size(16)));
    if (needle.len > text.len)
        return nullptr;
    if (UNLIKELY(needle.len == 0 ||
                 needle.len > 32)) /* memmem has a higher startup cost, but is never quadratic */
        return memmem(text.data, text.len, needle.data, needle.len);

    size_t last = needle.len - 1, middle = last / 2, position_count = text.len - last;
    const byte_vector zeros = {}, first_bytes = zeros + needle.data[0],
                      middle_bytes = zeros + needle.data[middle], last_bytes = zeros + needle.data[last];
    for (size_t block_offset = 0; block_offset < position_count; block_offset += sizeof(byte_vector)) {
        const char *cursor = text.data + block_offset;
        word_vector matches = (word_vector)((*(const byte_vector *)cursor == first_bytes) &
                                            (*(const byte_vector *)(cursor + middle) == middle_bytes) &
                                            (*(const byte_vector *)(cursor + last) == last_bytes));

        uint64_t low = matches[0] & REPEAT_BYTE(1), high = matches[1] & REPEAT_BYTE(1);
        while (low | high) {
            size_t position = block_offset + (low ? 0 : 8) + (size_t)__builtin_ctzll(low ? low : high) / 8;
            if (position >= position_count)
                return nullptr;
            if (padded_text_matches(text.data + position, true, needle))
                return text.data + position;
            high &= high - !low;
            low &= low - 1;
        }
    }
    return nullptr;
}

static inline bool padded_text_is_ascii(sumac_text text)
{
    uint64_t bits = 0;
    size_t offset = 0;
    for (; offset + 8 < text.len; offset += 8)
        bits |= load_u64(text.data + offset);
    return ((bits | load_prefix_u64(text.data + offset, text.len - offset)) & REPEAT_BYTE(0x80)) == 0;
}

static inline void buffer_append_padded(sumac_buffer *buffer, sumac_text text)
{
    buffer_set_end(buffer, copy_padded(buffer_reserve(buffer, text.len), text));
}

/*
 * Returns the length in bytes of the first character of non-empty `text`: one byte plus all following
 * continuation bytes.
 */
static inline size_t utf8_get_first_char_len(sumac_text text)
{
    size_t len = 1;
    while (len < text.len && utf8_is_continuation(text.data[len]))
        len++;
    return len;
}
