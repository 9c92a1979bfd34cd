#include "common/expr/code_cache.h"

constexpr size_t MAX_CODE_COUNT = 1 << 14;
constexpr size_t MAX_CACHE_BYTES = MIB;

bool code_cache_begin(sumac_code_cache *cache, const sumac_dictionary_codes *codes, sumac_type type)
{
    if (codes->code_count > MAX_CODE_COUNT)
        return false;
    if (cache->dictionary_id == codes->dictionary_id)
        return !cache->is_disabled && cache->arena.total_bytes <= MAX_CACHE_BYTES;
    arena_reset(&cache->arena);
    *cache = (sumac_code_cache){.dictionary_id = codes->dictionary_id, .arena = cache->arena};
    cache->is_known = ARENA_ARRAY(&cache->arena, bool, codes->code_count);
    if (type_is_text(type))
        cache->cells = arena_alloc(&cache->arena, codes->code_count * sizeof *cache->cells);
    else
        cache->words = arena_alloc(&cache->arena, codes->code_count * sizeof *cache->words);
    return true;
}

size_t code_cache_find_unknown(sumac_code_cache *cache, const uint32_t *codes, size_t count,
                               uint16_t *indexes)
{
    size_t unknown_count = 0;
    bool *is_known = cache->is_known;
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(!is_known[codes[i]])) {
            is_known[codes[i]] = true;
            indexes[unknown_count++] = (uint16_t)i;
        }
    }
    return unknown_count;
}

void code_cache_store(sumac_code_cache *cache, const uint32_t *codes, const uint16_t *indexes, size_t count,
                      sumac_vector results)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t code = codes[indexes[i]];
        if (cache->cells)
            cache->cells[code] = arena_copy(&cache->arena, results.cells[i]);
        else
            cache->words[code] =
                results.type == TYPE_NUMBER ? number_copy(results.words[i], &cache->arena) : results.words[i];
    }
}
