#include "common/agg/lookup_cache.h"

#include <immintrin.h>

ALWAYS_INLINE __m128i load_word_pair(const char *words, size_t pair_index)
{
    return _mm_loadu_si128((const void *)(words + pair_index * sizeof(__m128i)));
}

ALWAYS_INLINE void find_cached_groups(sumac_group_table *table, const sumac_text *texts, size_t count,
                                      char **groups, size_t key_word_count)
{
    const __m128i seed = load_word_pair((const char *)table->seeds, 0);
    const size_t pair_count = key_word_count / 2;
    char *first_group = table->groups;
    const char *first_key = first_group + table->key_offset;
    uint16_t *cache = table->lookup_cache;
    for (size_t i = 0; i < count; i++) {
        sumac_text text = texts[i];
        if (UNLIKELY(text.len >= 8 * key_word_count)) {
            groups[i] = group_table_upsert_one(table, text);
            continue;
        }
        __m128i key[KEY_MAX_WORDS / 2], hash = seed, diff_bits = _mm_setzero_si128();
        for (size_t pair_index = 0; pair_index < pair_count; pair_index++) {
            key[pair_index] =
                load_word_pair(text.data, pair_index) & load_word_pair(get_key_mask(text.len), pair_index);
            hash =
                pair_index ? _mm_aesenc_si128(hash, key[pair_index]) : _mm_xor_si128(hash, key[pair_index]);
        }
        /*
         * Three AES rounds are needed: after two, adjacent key bytes may still have been combined into a
         * single byte.
         */
        hash = _mm_aesenc_si128(_mm_aesenc_si128(_mm_aesenc_si128(hash, seed), seed), seed);
        uint16_t *entry = &cache[(uint16_t)_mm_cvtsi128_si32(hash)];
        size_t offset = *entry * sizeof(uint64_t);
        key[pair_count - 1] =
            _mm_insert_epi8(key[pair_count - 1], (char)(text.len + !text_is_null(text)), 15);
        for (size_t pair_index = 0; pair_index < pair_count; pair_index++)
            diff_bits |= key[pair_index] ^ load_word_pair(first_key + offset, pair_index);
        if (LIKELY(_mm_testz_si128(diff_bits, diff_bits))) {
            groups[i] = first_group + offset;
        } else {
            groups[i] = group_table_upsert_one(table, text);
            *entry = (uint16_t)((size_t)(groups[i] - first_group) / sizeof(uint64_t));
        }
    }
}

void lookup_cache_find_avx2(sumac_group_table *table, const sumac_text *keys, size_t count, char **groups)
{
    DISPATCH_KEY_WORDS(find_cached_groups, table, keys, count, groups);
}
