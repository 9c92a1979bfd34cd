/*
 * The hash table of a join's build side. A slot holds a short key itself, so most probes touch one cache
 * line. The columns are separate arrays. Not thread-safe.
 */
#pragma once

#include "common/value/vector.h"

/* Identifies a row. Handles ascend in insertion order. */
typedef uint32_t sumac_join_row;
/* Ends a list of matches. Every column of this row is NULL. */
constexpr sumac_join_row JOIN_NO_ROW = 0;

typedef struct sumac_join_table sumac_join_table;

/* Returns an upper bound on the size of a table whose keys and texts total `text_bytes`, counting each key
 * part as a column. */
uint64_t join_table_estimate_bytes(uint64_t row_count, size_t column_count, uint64_t text_bytes);

/* At most `max_row_count` rows may be inserted. */
sumac_join_table *join_table_new(const sumac_type *types, size_t column_count, size_t max_row_count);
/* Sets *table to NULL; idempotent. */
void join_table_destroy(sumac_join_table **table);

/*
 * Adds `row_count` rows, and borrows the bytes of their cells. A padded key that is TEXT_NULL matches
 * nothing. Returns the index of the first row whose key was already present, or SIZE_MAX.
 */
size_t join_table_insert(sumac_join_table *table, const sumac_text *keys, const sumac_vector *columns,
                         size_t row_count);
/* Call once, after the last insertion. */
void join_table_finish(sumac_join_table *table);

bool join_table_has_duplicate_keys(const sumac_join_table *table);
/* Stores the first row with each of the padded `keys` in `matches`. TEXT_NULL matches nothing. */
void join_table_probe(const sumac_join_table *table, const sumac_text *keys, size_t key_count,
                      sumac_join_row *matches);
/* Returns the next row with the key of `row`, in insertion order. */
sumac_join_row join_table_get_next(const sumac_join_table *table, sumac_join_row row);
/* Returns column `column_index` of `rows`. Its values are valid as long as the table. */
sumac_vector join_table_gather(const sumac_join_table *table, size_t column_index, const sumac_join_row *rows,
                               size_t row_count, sumac_arena *arena);

/* Encodes the values of `parts` as one key for each row. A row with a NULL part gets TEXT_NULL. */
const sumac_text *join_keys_encode(const sumac_vector *parts, size_t part_count, size_t row_count,
                                   sumac_arena *arena);
uint64_t join_key_hash(sumac_text key, uint64_t seed);

static inline size_t join_key_get_partition(sumac_text key, uint64_t seed, size_t partition_count)
{
    return text_is_null(key) ? 0 : (join_key_hash(key, seed) >> 32) * partition_count >> 32;
}
