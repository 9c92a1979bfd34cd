/* Assembles a list, a map or a repeated field as JSON text, from the levels of its leaves. */
#pragma once

#include "worker/scan/parquet/column.h"

/* A leaf's reader, with a block of its entries. */
typedef struct {
    sumac_column_reader *reader; /* converts with CONVERT_TO_JSON */
    sumac_levels levels;
    sumac_vector values;
    size_t index, count;
    sumac_arena arena;
} sumac_leaf_cursor;

/*
 * Reads `row_count` values of `node`, which is repeated or whose leaves are. `leaves` has a cursor for each
 * of its leaves. The result is allocated in `arena`.
 */
[[nodiscard]] bool parquet_assemble_json(const sumac_parquet_node *node, sumac_leaf_cursor *leaves,
                                         size_t row_count, sumac_vector *out, sumac_arena *arena,
                                         sumac_error *err);
