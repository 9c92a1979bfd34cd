/* Finds the distinct values of a column chunk, if there are few enough for a dictionary to be worthwhile. */
#pragma once

#include "common/agg/group_table.h"

/* Values in their stored form. Exactly one of the arrays is set. */
typedef struct {
    int64_t *words;
    sumac_text *cells;
    size_t count;
} sumac_stored_values;

/*
 * Sets `*entries` to the distinct `values`, in order of first occurrence, and `codes[i]` to the entry of
 * value i. Returns false if there are too many. `table` has states of 8 bytes, and is cleared.
 */
bool dictionary_build(sumac_stored_values values, sumac_group_table *table, sumac_stored_values *entries,
                      uint32_t *codes, sumac_buffer *entry_storage);
