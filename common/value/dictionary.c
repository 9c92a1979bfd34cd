#include "common/value/dictionary.h"

uint64_t dictionary_allocate_id(void)
{
    static thread_local uint64_t last_id;
    return ++last_id;
}

ALWAYS_INLINE void *gather_entries(const void *entries, size_t entry_size, const uint32_t *codes,
                                   size_t count, sumac_arena *arena)
{
    char *values = arena_alloc(arena, count * entry_size);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(values + i * entry_size, (const char *)entries + codes[i] * entry_size, entry_size);
    return values;
}

sumac_vector vector_from_dictionary(const sumac_vector *dictionary, sumac_dictionary_codes codes,
                                    size_t count, sumac_arena *arena)
{
    sumac_vector vector = {.type = dictionary->type};
    if (dictionary->words)
        codes.values = vector.words =
            gather_entries(dictionary->words, sizeof(int64_t), codes.codes, count, arena);
    if (dictionary->cells)
        codes.values = vector.cells =
            gather_entries(dictionary->cells, sizeof(sumac_text), codes.codes, count, arena);
    vector.codes = memcpy(arena_alloc(arena, sizeof codes), &codes, sizeof codes);
    return vector;
}
