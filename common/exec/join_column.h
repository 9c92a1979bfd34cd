/*
 * One column of a join's build side, by row handle. A text column with few distinct values is stored as
 * dictionary codes, which also let later expressions and group lookups run once for each value.
 */
#pragma once

#include "common/value/vector.h"

typedef struct {
    sumac_type type;
    size_t capacity;
    int64_t *words;
    sumac_text *cells; /* by row, or by code if there are `codes` */
    uint16_t *codes;
    uint32_t code_count;
    uint64_t dictionary_id;
    sumac_arena wide_numbers;
} sumac_join_column_values;

/* Returns a column of `capacity` rows, whose row 0 is NULL. */
sumac_join_column_values join_column_make(sumac_type type, size_t capacity);
void join_column_free(sumac_join_column_values *column);

/* Sets `count` rows from `first_row`. Borrows the bytes of cells. */
void join_column_set_rows(sumac_join_column_values *column, size_t first_row, const sumac_vector *values,
                          size_t count);
/* Call once, after the first `row_count` rows are set. */
void join_column_finish(sumac_join_column_values *column, size_t row_count, uint64_t seed);
sumac_vector join_column_gather(const sumac_join_column_values *column, const uint32_t *rows, size_t count,
                                sumac_arena *arena);
