/*
 * Stores chunks of bytes by bucket: in memory while the shared buffer pool is under its limit, and otherwise
 * on disk. Any thread may add chunks and, afterwards, any thread may read them; adding and reading must not
 * overlap.
 */
#pragma once

#include "common/plan/partial.h"

#include <stdatomic.h>

typedef struct sumac_spill_store sumac_spill_store;

/* The memory budget and spill file shared by several stores. */
typedef struct {
    sumac_spill_file *spill;
    size_t limit_bytes;
    size_t thread_count; /* the number of threads that may write the spill file */
    atomic_size_t used_bytes;
} sumac_buffer_pool;

/* Borrows `pool`. */
sumac_spill_store *spill_store_new(sumac_buffer_pool *pool);
/* Frees the store and sets `*store` to NULL. Does nothing if it is already NULL. */
void spill_store_destroy(sumac_spill_store **store);

/*
 * Copies `chunk` into the store. Readers receive `attempt_index` with it. If the buffer pool is full, this
 * store spills first.
 */
[[nodiscard]] bool spill_store_add_chunk(sumac_spill_store *store, size_t bucket_index,
                                         uint64_t attempt_index, sumac_text chunk, sumac_error *err);
/* Writes all in-memory chunks to the spill file and frees their memory. */
[[nodiscard]] bool spill_store_flush(sumac_spill_store *store, sumac_error *err);
/* Removes the chunks of a bucket. Their space is not reused. */
void spill_store_clear_bucket(sumac_spill_store *store, size_t bucket_index);

size_t spill_store_get_memory_usage(const sumac_spill_store *store);
bool spill_store_has_spilled(const sumac_spill_store *store);
uint64_t spill_store_get_bucket_size(const sumac_spill_store *store, size_t bucket_index);

/*
 * `chunk` is padded. It is valid for the lifetime of the store if `is_persistent`, otherwise only during the
 * call.
 */
typedef bool sumac_chunk_reader_fn(void *context, uint64_t attempt_index, sumac_text chunk,
                                   bool is_persistent, sumac_error *err);
[[nodiscard]] bool spill_store_read_bucket(const sumac_spill_store *store, size_t bucket_index,
                                           sumac_chunk_reader_fn *read_chunk, void *context,
                                           sumac_error *err);

constexpr uint64_t STORE_POSITION_END = UINT64_MAX;
/*
 * Reads about `max_bytes` of a bucket from `*position`, which is 0 at its start, and advances it, at last to
 * STORE_POSITION_END. Positions are valid until the store changes.
 */
[[nodiscard]] bool spill_store_read_part(const sumac_spill_store *store, size_t bucket_index,
                                         uint64_t *position, uint64_t max_bytes,
                                         sumac_chunk_reader_fn *read_chunk, void *context, sumac_error *err);

/* Reads the buckets from `bucket_range[0]` up to, but excluding, `bucket_range[1]`. */
[[nodiscard]] bool spill_store_read_range(const sumac_spill_store *store, const uint16_t bucket_range[2],
                                          sumac_chunk_reader_fn *read_chunk, void *context, sumac_error *err);

/* Bucket ranges that are large enough for one task each. Task t covers `starts[t]` up to `starts[t + 1]`. */
typedef struct {
    size_t count;
    uint16_t starts[BUCKET_COUNT + 1];
} sumac_bucket_tasks;

sumac_bucket_tasks spill_store_plan_tasks(const sumac_spill_store *store);

/* Adds the groups of `table`, with the states in `slots`, under attempt index 0. Clears the table. */
[[nodiscard]] bool spill_store_add_table(sumac_spill_store *store, sumac_group_table *table,
                                         const sumac_state_layout *layout, sumac_slot_range slots,
                                         unsigned depth, sumac_error *err);
