/*
 * Merges the chunks of one bucket at a time into fewer groups, in bounded memory and without spilling, so a
 * group may be written more than once. Rows, and the chunks of a table whose keys rarely repeat, are copied.
 */
#pragma once

#include "common/exec/partial_frame.h"

typedef struct sumac_combiner sumac_combiner;

/* Borrows `grouping` and `writer`. */
sumac_combiner *combiner_new(const sumac_grouping *grouping, uint64_t seed, size_t budget_bytes,
                             sumac_frame_writer *writer);
/* Sets *combiner to NULL; idempotent. */
void combiner_destroy(sumac_combiner **combiner);

/* Writes the buffered groups, and sets the table and the bucket of the chunks that follow. */
[[nodiscard]] bool combiner_begin_bucket(sumac_combiner *combiner, size_t table_id, size_t bucket_index,
                                         sumac_error *err);
/* A sumac_chunk_reader_fn. */
[[nodiscard]] bool combiner_add_chunk(void *combiner, uint64_t attempt_index, sumac_text chunk,
                                      bool is_persistent, sumac_error *err);
/* Writes the buffered groups. */
[[nodiscard]] bool combiner_flush(sumac_combiner *combiner, sumac_error *err);
