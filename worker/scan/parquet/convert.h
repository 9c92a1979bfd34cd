/* Converts decoded physical values to vectors, by their leaf's logical type. */
#pragma once

#include "common/value/vector.h"
#include "worker/scan/parquet/metadata.h"

typedef enum : uint8_t {
    CONVERT_TYPED,       /* to the type that parquet_get_leaf_type returns */
    CONVERT_TO_CELLS,    /* to TYPE_CELL, which can also hold an infinity */
    CONVERT_TO_JSON,     /* to TYPE_CELL, each value as JSON */
    CONVERT_DOUBLE_BITS, /* a floating-point value to the word of double_to_word */
} sumac_conversion_mode;

typedef struct {
    const sumac_parquet_node *leaf;
    const sumac_zone *zone;
    sumac_conversion_mode mode;
} sumac_conversion;

static inline bool parquet_is_floating_point(const sumac_parquet_node *leaf)
{
    return leaf->physical_type == PHYSICAL_FLOAT || leaf->physical_type == PHYSICAL_DOUBLE ||
           (leaf->logical_type == LOGICAL_FLOAT16 && leaf->value_bytes == 2);
}

sumac_type parquet_get_leaf_type(const sumac_parquet_node *leaf);
sumac_type conversion_get_type(const sumac_conversion *conversion);

/*
 * Converts `count` values in the form of encoding.h. The result points into `values` or `arena`. NaN becomes
 * NULL. Fails if a value is outside the range of the type.
 */
[[nodiscard]] bool parquet_convert_values(const sumac_conversion *conversion, const void *values,
                                          size_t count, sumac_vector *out, sumac_arena *arena,
                                          sumac_error *err);
