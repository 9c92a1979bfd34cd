#include "coordinator/sql/parser/relation.h"

#include "coordinator/sql/parser/lexer.h"

/* Returns a key that is equal for two names if is_loose_name_match accepts them. */
static sumac_text normalize_name(sumac_text name, sumac_arena *arena)
{
    return copy_lowercase(text_trim(name), arena);
}

sumac_relation_entry *relation_add_entry(sumac_relation *relation, sumac_arena *arena,
                                         sumac_relation_entry entry)
{
    hash_map_insert(&relation->exact_index, arena, entry.name, relation->count);
    hash_map_insert(&relation->normalized_index, arena, normalize_name(entry.name, arena), relation->count);
    relation->max_name_len = MAX(relation->max_name_len, entry.name.len);
    sumac_relation_entry *added = ARENA_NEW(arena, sumac_relation_entry);
    *added = (sumac_relation_entry){.name = entry.name, .value = entry.value, .is_hidden = entry.is_hidden};
    *ARENA_PUSH(arena, relation->entries, relation->count) = added;
    return added;
}

sumac_relation_entry *relation_find_exact(const sumac_relation *relation, sumac_text name)
{
    size_t index = hash_map_find(&relation->exact_index, name);
    return index == HASH_MAP_NOT_FOUND ? nullptr : relation->entries[index];
}

sumac_relation_entry *relation_find_entry(const sumac_relation *relation, sumac_text name, sumac_arena *arena)
{
    size_t index = hash_map_find(&relation->exact_index, name);
    if (index == HASH_MAP_NOT_FOUND)
        index = hash_map_find(&relation->normalized_index, normalize_name(name, arena));
    return index == HASH_MAP_NOT_FOUND ? nullptr : relation->entries[index];
}
