/* Finds groups by the dictionary codes of their keys, so that each combination of codes is looked up once. */
#pragma once

#include "common/exec/sinks/preaggregation.h"
#include "common/value/dictionary.h"

constexpr size_t CODE_GROUPS_MAX_KEYS = 4;

/* A zeroed value is empty. */
typedef struct {
    uint64_t dictionary_ids[CODE_GROUPS_MAX_KEYS];
    uint32_t *group_offsets; /* for each combination of codes: its group's byte offset plus one, or 0 */
    size_t capacity;
} sumac_code_groups;

/*
 * Like preaggregation_find_groups, for `count` rows of the vectors `keys`. Returns false, and does nothing,
 * if a key has no codes or there are too many combinations.
 */
bool code_groups_find(sumac_code_groups *cache, sumac_preaggregation *preagg, const sumac_vector *const *keys,
                      size_t key_count, size_t count, char **groups, sumac_arena *arena);
/* Call whenever the table is cleared. */
void code_groups_clear(sumac_code_groups *cache);
