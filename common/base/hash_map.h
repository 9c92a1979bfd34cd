/* An arena-allocated hash map from byte strings to size_t values. A zeroed map is empty. */
#pragma once

#include "common/base/arena.h"

constexpr size_t HASH_MAP_NOT_FOUND = SIZE_MAX;

typedef struct {
    struct sumac_hash_map_entry **slots;
    size_t count, capacity;
} sumac_hash_map;

size_t hash_map_find(const sumac_hash_map *map, sumac_text key);
/* Returns the value of `key`. If `key` is absent, first inserts a copy of it with `value`. */
size_t hash_map_insert(sumac_hash_map *map, sumac_arena *arena, sumac_text key, size_t value);

/* Makes a key from the bytes of `variable`. */
#define HASH_MAP_KEY(variable) ((sumac_text){(const char *)&(variable), sizeof(variable)})
