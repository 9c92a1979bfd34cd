/* Converts a result's columns to typed values, and chooses the Parquet type that holds all of them unchanged.
 */
#pragma once

#include "common/batch/encode.h"
#include "common/expr/evaluator.h"
#include "common/parquet/format.h"
#include "common/parquet/thrift.h"

typedef struct {
    const sumac_field *field;
    sumac_text name; /* valid UTF-8 */
    const sumac_zone *zone;
    sumac_expr expr; /* converts the field's values to `type` */
    sumac_type type;
    bool is_time_of_day; /* the words are microseconds since midnight */

    bool has_double_cells; /* the cells spell stored doubles, which may be infinite, so they stay cells */
    bool is_json;          /* every cell so far is valid JSON */

    /* What the numbers so far need. */
    bool exceeds_double, exceeds_int64;
    uint32_t scale, integer_digits;

    /* Set by output_column_finish. */
    sumac_physical_type physical_type;
    sumac_logical_type logical_type;
} sumac_output_column;

constexpr size_t WIDE_DECIMAL_BYTES = 16;

/* Returns `text` with each byte that is not UTF-8 written as \xNN. */
sumac_text escape_invalid_utf8(sumac_text text, sumac_arena *arena);

/* Initializes `column` for field `index`. The conversion is added to `exprs`. */
[[nodiscard]] bool output_column_init(sumac_output_column *column, const sumac_result_schema *schema,
                                      size_t index, sumac_expr_pool *exprs, sumac_arena *arena,
                                      sumac_error *err);
/* Converts the current batch of `eval`, and records what its values need. */
[[nodiscard]] bool output_column_convert(sumac_output_column *column, sumac_evaluator *eval, size_t row_count,
                                         sumac_vector *values, sumac_arena *arena, sumac_error *err);
/* Chooses the Parquet type, once every row has been converted. */
void output_column_finish(sumac_output_column *column);

/*
 * Converts `count` non-NULL values in place to what is stored: a boolean, an integer, or the bits of a
 * double. A wide decimal or an oversized number is written to `cells` instead.
 */
void output_column_store_words(const sumac_output_column *column, int64_t *words, size_t count,
                               sumac_text *cells, sumac_arena *arena);
/* For `has_double_cells`: stores the bits of the `count` cells that are not NULL, and returns their number.
 */
size_t store_double_cells(const sumac_text *cells, size_t count, int64_t *words);
void output_column_write_schema(const sumac_output_column *column, sumac_buffer *out);

/* Returns false if output_column_convert would neither change the values nor learn from them. */
static inline bool output_column_needs_values(const sumac_output_column *column)
{
    return type_is_text(column->type) != type_is_text(column->field->type) || column->type == TYPE_NUMBER ||
           column->is_json || column->has_double_cells;
}

static inline bool output_column_stores_bytes(const sumac_output_column *column)
{
    return column->physical_type >= PHYSICAL_BYTE_ARRAY;
}
