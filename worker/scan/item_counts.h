/* Infers the types of the items of a column's JSON arrays, and of their fields. */
#pragma once

#include "common/base/hash_map.h"
#include "worker/scan/column_counts.h"

/* A zeroed value is empty. */
typedef struct {
    struct sumac_path_counts *paths;
    size_t path_count;
    sumac_hash_map path_indexes;
    sumac_buffer path; /* of the current value */
    sumac_arena arena;
} sumac_item_counts;

/* Ignores the cells that are not arrays. */
void item_counts_add_cells(sumac_item_counts *counts, const sumac_input_options *options,
                           const sumac_text *cells, size_t count);
/* Returns the hints in the form of nested_hints.h, and frees `counts`. */
sumac_text item_counts_finish(sumac_item_counts *counts, const sumac_input_options *options,
                              sumac_arena *arena);
