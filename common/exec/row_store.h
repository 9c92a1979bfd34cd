/*
 * An append-only sequence of typed rows, in blocks of serialized batches. Blocks spill once the buffer pool
 * is half full. Any thread may append and, afterwards, any thread may read; the two must not overlap.
 */
#pragma once

#include "common/batch/batch.h"
#include "common/exec/spill_store.h"

typedef struct sumac_row_store sumac_row_store;

/* Borrows `pool`, and copies `types`. */
sumac_row_store *row_store_new(const sumac_type *types, size_t column_count, sumac_buffer_pool *pool);
/* Sets *store to NULL; idempotent. */
void row_store_destroy(sumac_row_store **store);

/* Copies `batches` as one block. They need no padding. Fails if they are malformed. */
[[nodiscard]] bool row_store_append_block(sumac_row_store *store, sumac_text batches, sumac_error *err);

uint64_t row_store_get_row_count(const sumac_row_store *store);
size_t row_store_get_block_count(const sumac_row_store *store);

typedef struct {
    const sumac_vector *columns;
    uint64_t first_row;
    size_t row_count;
    sumac_text resident_bytes; /* cells within this range are valid as long as the store */
} sumac_stored_batch;

/* The buffers of one thread. A zeroed reader is empty. */
typedef struct {
    sumac_buffer block;
    sumac_arena arena;
} sumac_row_reader;

void row_reader_free(sumac_row_reader *reader);

typedef bool sumac_stored_batch_fn(void *context, const sumac_stored_batch *batch, sumac_error *err);
/* Passes each batch of a block to `on_batch`. Decodes only the columns that have a nonzero item in `uses`. */
[[nodiscard]] bool row_store_read_block(const sumac_row_store *store, size_t block_index, const uint8_t *uses,
                                        sumac_row_reader *reader, sumac_stored_batch_fn *on_batch,
                                        void *context, sumac_error *err);
