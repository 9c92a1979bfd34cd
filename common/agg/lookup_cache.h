/*
 * A direct-mapped lookup cache for a small group table whose keys repeat often. A cheap hash of the key
 * selects an entry, which stores the word offset of the group last found through it. A miss costs only a
 * regular lookup, so the hash may be CPU-specific.
 */
#pragma once

#include "common/agg/group_table.h"

constexpr size_t LOOKUP_CACHE_ENTRIES = 1 << 16;
constexpr size_t LOOKUP_CACHE_MAX_GROUPS = LOOKUP_CACHE_ENTRIES / 8;
constexpr size_t LOOKUP_CACHE_MAX_BYTES = UINT16_MAX * sizeof(uint64_t);

/*
 * Equivalent to group_table_upsert. `table` must be non-empty, and must not exceed LOOKUP_CACHE_MAX_BYTES
 * after adding `count` groups.
 */
void lookup_cache_find_avx2(sumac_group_table *table, const sumac_text *keys, size_t count, char **groups);

/* Finds or inserts `key` without the cache. */
char *group_table_upsert_one(sumac_group_table *table, sumac_text key);
