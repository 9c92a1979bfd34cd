#include "common/base/hash_map.h"

#include <xxhash.h>

typedef struct sumac_hash_map_entry {
    size_t value, len;
    char key[];
} map_entry;

static sumac_text get_key(const map_entry *entry)
{
    return (sumac_text){entry->key, entry->len};
}

static map_entry **find_slot(const sumac_hash_map *map, sumac_text key)
{
    size_t mask = map->capacity - 1;
    size_t index = XXH3_64bits(key.data, key.len) & mask;
    while (map->slots[index] && !text_equal(get_key(map->slots[index]), key))
        index = (index + 1) & mask;
    return &map->slots[index];
}

static void grow_slots(sumac_hash_map *map, sumac_arena *arena)
{
    sumac_hash_map old = *map;
    map->capacity = MAX(old.capacity * 2, 4);
    map->slots = ARENA_ARRAY(arena, map_entry *, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i])
            *find_slot(map, get_key(old.slots[i])) = old.slots[i];
}

size_t hash_map_find(const sumac_hash_map *map, sumac_text key)
{
    const map_entry *entry = map->count ? *find_slot(map, key) : nullptr;
    return entry ? entry->value : HASH_MAP_NOT_FOUND;
}

size_t hash_map_insert(sumac_hash_map *map, sumac_arena *arena, sumac_text key, size_t value)
{
    if (map->count * 4 >= map->capacity * 3)
        grow_slots(map, arena);
    map_entry **slot = find_slot(map, key);
    if (!*slot) {
        *slot = arena_alloc(arena, sizeof **slot + key.len);
        **slot = (map_entry){value, key.len};
        if (key.len)
            memcpy((*slot)->key, key.data, key.len);
        map->count++;
    }
    return (*slot)->value;
}
