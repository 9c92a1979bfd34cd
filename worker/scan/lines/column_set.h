/* Adds the distinct column names of a sample to its schema, in order of first occurrence. */
#pragma once

#include "common/base/hash_map.h"
#include "common/plan/input.h"

/* Initialize `schema` and `arena`, and zero the rest. */
typedef struct {
    sumac_input_schema *schema;
    sumac_arena *arena; /* the arena that owns `schema` */
    sumac_hash_map indexes;
} sumac_column_set;

/* Adds a copy of `name` if it is new. Stops at INPUT_MAX_COLUMNS + 1, which triggers the limit error. */
void column_set_add(sumac_column_set *set, sumac_text name);
