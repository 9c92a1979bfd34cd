#include "common/exec/sinks/code_groups.h"

#include "common/agg/keys.h"
#include "common/base/memory.h"
#include "common/batch/batch.h"

constexpr size_t MAX_COMBINATIONS = 1 << 15;

void code_groups_clear(sumac_code_groups *cache)
{
    cache->dictionary_ids[0] = 0;
}

/* Returns each row's combination of codes, or NULL. Resets `cache` if a dictionary has changed. */
static const uint32_t *combine_codes(sumac_code_groups *cache, const sumac_vector *const *keys,
                                     size_t key_count, size_t count, sumac_arena *arena)
{
    uint64_t dictionary_ids[CODE_GROUPS_MAX_KEYS] = {};
    size_t combination_count = 1;
    for (size_t i = 0; i < key_count; i++) {
        const sumac_dictionary_codes *codes = vector_get_codes(keys[i]);
        if (!codes || (combination_count *= codes->code_count) > MAX_COMBINATIONS)
            return nullptr;
        dictionary_ids[i] = codes->dictionary_id;
    }
    if (memcmp(dictionary_ids, cache->dictionary_ids, sizeof dictionary_ids) != 0) {
        memcpy(cache->dictionary_ids, dictionary_ids, sizeof dictionary_ids);
        MEM_RESERVE(cache->group_offsets, cache->capacity, combination_count);
        memset(cache->group_offsets, 0, combination_count * sizeof *cache->group_offsets);
    }
    const uint32_t *combined = keys[0]->codes->codes;
    for (size_t key_index = 1; key_index < key_count; key_index++) {
        const sumac_dictionary_codes codes = *keys[key_index]->codes;
        uint32_t *restrict extended = arena_alloc(arena, count * sizeof *extended);
        for (size_t i = 0; i < count; i++)
            extended[i] = combined[i] * codes.code_count + codes.codes[i];
        combined = extended;
    }
    return combined;
}

/* Returns false if some combination has no group yet. */
static bool gather_groups(const uint32_t *restrict offsets, const uint32_t *restrict combined, size_t count,
                          const sumac_group_table *table, char **restrict groups)
{
    uintptr_t base = (uintptr_t)table->groups;
    uint64_t all_bits = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = (uint64_t)offsets[combined[i]] - 1;
        groups[i] = (char *)(base + offset); /* NOLINT(performance-no-int-to-ptr): invalid until the retry */
        all_bits |= offset;
    }
    return all_bits != UINT64_MAX;
}

/* Looks up the first row of each combination that has no group yet. */
static void add_missing_groups(sumac_code_groups *cache, sumac_group_table *table,
                               const sumac_vector *const *keys, size_t key_count, const uint32_t *combined,
                               size_t count, sumac_arena *arena)
{
    uint16_t rows[BATCH_ROWS] = {};
    size_t missing_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t *offset = &cache->group_offsets[combined[i]];
        rows[missing_count] = (uint16_t)i;
        missing_count += *offset == 0;
        *offset |= 1; /* a stored offset is odd already */
    }
    const sumac_text *parts[CODE_GROUPS_MAX_KEYS] = {};
    for (size_t i = 0; i < key_count; i++) {
        sumac_vector values = vector_gather_rows(*keys[i], rows, missing_count, arena);
        parts[i] = key_parts_from_values(&values, missing_count, arena);
    }
    char *groups[BATCH_ROWS];
    group_table_upsert(table, keys_join_parts(parts, key_count, missing_count, arena), missing_count, groups);
    for (size_t i = 0; i < missing_count; i++)
        cache->group_offsets[combined[rows[i]]] = (uint32_t)(groups[i] - table->groups) + 1;
}

bool code_groups_find(sumac_code_groups *cache, sumac_preaggregation *preagg, const sumac_vector *const *keys,
                      size_t key_count, size_t count, char **groups, sumac_arena *arena)
{
    sumac_group_table *table = &preagg->table;
    if (key_count == 0 || key_count > CODE_GROUPS_MAX_KEYS || preagg->pass_through_flushes ||
        (table->count + BATCH_ROWS) * table->stride > INT32_MAX)
        return false;
    const uint32_t *combined = combine_codes(cache, keys, key_count, count, arena);
    if (!combined)
        return false;
    if (!gather_groups(cache->group_offsets, combined, count, table, groups)) {
        add_missing_groups(cache, table, keys, key_count, combined, count, arena);
        gather_groups(cache->group_offsets, combined, count, table, groups);
    }
    preagg->row_count += count;
    return true;
}
