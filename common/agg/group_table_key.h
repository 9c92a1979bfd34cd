/*
 * Encodes keys in the layout shown in group_table.h, and hashes them. `key_word_count` is a compile-time
 * constant, so the loops unroll.
 */
#pragma once

#include "common/agg/group_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define UNROLLED _Pragma("GCC unroll 8")

typedef struct {
    uint64_t seeds[KEY_MAX_WORDS];
    /* the contribution of the zero words past `key_word_count`, so that hashes do not depend on the key width
     */
    uint64_t padding_sum;
} key_hasher;

static inline uint64_t multiply_and_fold(uint64_t a, uint64_t b)
{
    sumac_u128 product = (sumac_u128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

ALWAYS_INLINE key_hasher make_key_hasher(const sumac_group_table *table, size_t key_word_count)
{
    key_hasher hasher = {};
    memcpy(hasher.seeds, table->seeds, sizeof hasher.seeds);
    for (size_t i = key_word_count; i < KEY_MAX_WORDS; i += 2)
        hasher.padding_sum += multiply_and_fold(table->seeds[i], table->seeds[i + 1]);
    return hasher;
}

/* Encodes `text` into `key` and returns its hash, without branching on the length. */
ALWAYS_INLINE uint64_t encode_inline_key(sumac_text text, const key_hasher *hasher, size_t key_word_count,
                                         uint64_t *key)
{
    const char *mask = get_key_mask(text.len);
    uint64_t length_tag = text.len + !text_is_null(text), sum = hasher->padding_sum + length_tag;
    UNROLLED
    for (size_t i = 0; i < key_word_count; i += 2) {
        uint64_t first = load_u64(text.data + 8 * i) & load_u64(mask + 8 * i);
        uint64_t second = load_u64(text.data + 8 * i + 8) & load_u64(mask + 8 * i + 8);
        sum += multiply_and_fold(first ^ hasher->seeds[i], second ^ hasher->seeds[i + 1]);
        key[i] = first;
        key[i + 1] = i + 2 < key_word_count ? second : second | length_tag << 56;
    }
    return multiply_and_fold(sum, 0x9e3779b97f4a7c15);
}

static NEVER_INLINE uint64_t hash_external_key(sumac_text text, const sumac_group_table *table)
{
    uint64_t max_width_key[KEY_MAX_WORDS];
    if (text.len >= sizeof max_width_key)
        return XXH3_64bits_withSeed(text.data, text.len, table->seeds[0]);
    key_hasher hasher = make_key_hasher(table, KEY_MAX_WORDS);
    return encode_inline_key(text, &hasher, KEY_MAX_WORDS, max_width_key);
}

/*
 * Encodes `text` into `key` and returns its hash. An external key points to `text` until it is copied into a
 * group.
 */
ALWAYS_INLINE uint64_t encode_key(sumac_text text, const sumac_group_table *table, const key_hasher *hasher,
                                  size_t key_word_count, uint64_t *key)
{
    if (LIKELY(text.len < 8 * key_word_count))
        return encode_inline_key(text, hasher, key_word_count, key);
    uint64_t hash = hash_external_key(text, table);
    UNROLLED
    for (size_t i = 0; i < key_word_count; i++)
        key[i] = 0;
    key[0] = (uintptr_t)text.data;
    key[key_word_count - 1] = text.len | hash >> 40 << 32 | (uint64_t)KEY_TAG_EXTERNAL << 56;
    return hash;
}

ALWAYS_INLINE bool key_is_external(const uint64_t *key, size_t key_word_count)
{
    return key[key_word_count - 1] >> 56 == KEY_TAG_EXTERNAL;
}

/* Compares the encoded words. Always false for external keys, whose addresses differ. */
ALWAYS_INLINE bool keys_are_identical(const uint64_t *a, const uint64_t *b, size_t key_word_count)
{
    uint64_t diff_bits = 0;
    UNROLLED
    for (size_t i = 0; i < key_word_count; i++)
        diff_bits |= a[i] ^ b[i];
    return diff_bits == 0;
}

/*
 * Returns the smallest key width, in words, that stores nearly all of `keys` inline. Returns the minimum
 * width if most keys exceed every width.
 */
static inline size_t choose_key_words(const sumac_text *keys, size_t count)
{
    constexpr int MAX_PAIRS = KEY_MAX_WORDS / 2;
    size_t key_counts[MAX_PAIRS + 1] = {};
    for (size_t i = 0; i < count; i++)
        key_counts[MIN(keys[i].len / 16, MAX_PAIRS)]++;
    size_t pair_count = MAX_PAIRS, excluded_count = 0;
    while (pair_count > 1 && (excluded_count += key_counts[pair_count - 1]) <=
                                 (key_counts[MAX_PAIRS] > count / 2 ? count : count / 32))
        pair_count--;
    return 2 * pair_count;
}
