#include "common/exec/spill_store.h"

#include "common/base/memory.h"
#include "common/base/parallel.h"

#include <pthread.h>

/* Chunks are spilled in blocks of about this size. A store smaller than one block is not spilled. */
constexpr size_t BLOCK_BYTES = 256 * KIB;
/* A chunk of this size is spilled without a copy. */
constexpr size_t LARGE_CHUNK_BYTES = 3 * BLOCK_BYTES;
/* Processing fewer bytes takes less time than starting a thread. */
constexpr size_t MIN_TASK_BYTES = 48 * KIB;

typedef struct resident_chunk {
    struct resident_chunk *next;
    uint64_t attempt_index;
    size_t len;
    char bytes[];
} resident_chunk;

/* A block is one large chunk, or else a sequence of (attempt index, packed chunk) pairs. */
typedef struct {
    sumac_spill_block location;
    uint64_t attempt_index; /* of the large chunk, or ATTEMPT_INDEX_PACKED */
} stored_block;

constexpr uint64_t ATTEMPT_INDEX_PACKED = UINT64_MAX;

typedef struct {
    resident_chunk *resident;
    stored_block *blocks;
    size_t block_count;
    uint64_t total_bytes;
} bucket_contents;

struct sumac_spill_store {
    sumac_buffer_pool *pool;
    pthread_mutex_t lock;
    sumac_arena arena;
    bool has_spilled;
    /* allocated with the first chunk, because a large cube has thousands of stores */
    bucket_contents *buckets;
};

sumac_spill_store *spill_store_new(sumac_buffer_pool *pool)
{
    sumac_spill_store *store = MEM_NEW(sumac_spill_store);
    *store = (sumac_spill_store){.pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER};
    return store;
}

static void free_arena(sumac_spill_store *store)
{
    store->pool->used_bytes -= store->arena.total_bytes;
    arena_free(&store->arena);
}

void spill_store_destroy(sumac_spill_store **store)
{
    if (!*store)
        return;
    for (size_t i = 0; (*store)->has_spilled && i < BUCKET_COUNT; i++)
        free((*store)->buckets[i].blocks);
    free((*store)->buckets);
    free_arena(*store);
    free(*store);
    *store = nullptr;
}

[[nodiscard]] static bool write_block(const sumac_spill_store *store, bucket_contents *bucket,
                                      uint64_t attempt_index, sumac_text bytes, sumac_error *err)
{
    stored_block block = {.attempt_index = attempt_index};
    if (!spill_file_write(store->pool->spill, bytes, &block.location, err))
        return false;
    /* The array starts with one item, because a job may have thousands of stores that spill once. */
    if ((bucket->block_count & (bucket->block_count - 1)) == 0)
        bucket->blocks = mem_realloc(bucket->blocks, 2 * bucket->block_count, sizeof *bucket->blocks);
    bucket->blocks[bucket->block_count++] = block;
    return true;
}

[[nodiscard]] static bool spill_bucket(void *context, size_t thread_index, size_t bucket_index,
                                       sumac_error *err)
{
    (void)thread_index;
    const sumac_spill_store *store = context;
    bucket_contents *bucket = &store->buckets[bucket_index];
    sumac_buffer block = {};
    bool ok = true;
    for (; ok && bucket->resident; bucket->resident = bucket->resident->next) {
        const resident_chunk *resident = bucket->resident;
        sumac_text chunk = {resident->bytes, resident->len};
        if (chunk.len >= LARGE_CHUNK_BYTES) {
            ok = write_block(store, bucket, resident->attempt_index, chunk, err);
        } else {
            pack_varint(&block, resident->attempt_index);
            pack_text(&block, chunk);
        }
        if (ok && block.len && (block.len >= BLOCK_BYTES || !resident->next)) {
            ok = write_block(store, bucket, ATTEMPT_INDEX_PACKED, buffer_get_text(&block), err);
            block.len = 0;
        }
    }
    buffer_free(&block);
    return ok;
}

/*
 * Compresses and writes the buckets in parallel. Threads that add to the store are blocked meanwhile, so
 * their cores are idle.
 */
[[nodiscard]] static bool spill_all_buckets(sumac_spill_store *store, sumac_error *err)
{
    size_t thread_count = MIN(store->pool->thread_count, store->arena.total_bytes / (8 * BLOCK_BYTES));
    store->has_spilled = true;
    return parallel_run(MAX(thread_count, 1), BUCKET_COUNT, spill_bucket, store, err);
}

bool spill_store_flush(sumac_spill_store *store, sumac_error *err)
{
    if (store->arena.total_bytes && !spill_all_buckets(store, err))
        return false;
    free_arena(store);
    return true;
}

/*
 * Spills the store if `size` more bytes would exceed the pool's limit. The store is likely to fill again, so
 * the arena retains its pages.
 */
[[nodiscard]] static bool spill_if_full(sumac_spill_store *store, size_t size, sumac_error *err)
{
    const sumac_buffer_pool *pool = store->pool;
    size_t min_spill_bytes = MAX(MIN(BLOCK_BYTES, pool->limit_bytes), pool->limit_bytes / 64);
    if (arena_has_capacity(&store->arena, size) || pool->used_bytes + size <= pool->limit_bytes ||
        store->arena.total_bytes < min_spill_bytes)
        return true;
    if (!spill_all_buckets(store, err))
        return false;
    arena_recycle(&store->arena);
    if (!arena_has_capacity(&store->arena, size))
        free_arena(store);
    return true;
}

bool spill_store_add_chunk(sumac_spill_store *store, size_t bucket_index, uint64_t attempt_index,
                           sumac_text chunk, sumac_error *err)
{
    pthread_mutex_lock(&store->lock);
    if (!store->buckets)
        store->buckets = MEM_ARRAY(bucket_contents, BUCKET_COUNT);
    bucket_contents *bucket = &store->buckets[bucket_index];
    bucket->total_bytes += chunk.len;
    bool ok;
    if (chunk.len >= LARGE_CHUNK_BYTES &&
        !arena_has_capacity(&store->arena, sizeof(resident_chunk) + chunk.len) &&
        store->pool->used_bytes + chunk.len > store->pool->limit_bytes) {
        store->has_spilled = true;
        ok = write_block(store, bucket, attempt_index, chunk, err);
    } else if ((ok = spill_if_full(store, sizeof(resident_chunk) + chunk.len, err))) {
        size_t old_size = store->arena.total_bytes;
        resident_chunk *resident = arena_alloc(&store->arena, sizeof *resident + chunk.len);
        *resident = (resident_chunk){bucket->resident, attempt_index, chunk.len};
        memcpy(resident->bytes, chunk.data, chunk.len);
        bucket->resident = resident;
        store->pool->used_bytes += store->arena.total_bytes - old_size;
    }
    pthread_mutex_unlock(&store->lock);
    return ok;
}

void spill_store_clear_bucket(sumac_spill_store *store, size_t bucket_index)
{
    if (!store->buckets)
        return;
    free(store->buckets[bucket_index].blocks);
    store->buckets[bucket_index] = (bucket_contents){};
}

size_t spill_store_get_memory_usage(const sumac_spill_store *store)
{
    return store->arena.total_bytes;
}

bool spill_store_has_spilled(const sumac_spill_store *store)
{
    return store->has_spilled;
}

uint64_t spill_store_get_bucket_size(const sumac_spill_store *store, size_t bucket_index)
{
    return store->buckets ? store->buckets[bucket_index].total_bytes : 0;
}

[[nodiscard]] static bool read_block(sumac_text block, uint64_t attempt_index,
                                     sumac_chunk_reader_fn *read_chunk, void *context, sumac_error *err)
{
    if (attempt_index != ATTEMPT_INDEX_PACKED)
        return read_chunk(context, attempt_index, block, false, err);
    for (sumac_cursor in = cursor_from_text(block); cursor_get_remaining(&in);) {
        attempt_index = unpack_varint(&in);
        if (!read_chunk(context, attempt_index, unpack_text(&in), false, err))
            return false;
    }
    return true;
}

/* A position counts the resident chunks and then the blocks. */
bool spill_store_read_part(const sumac_spill_store *store, size_t bucket_index, uint64_t *position,
                           uint64_t max_bytes, sumac_chunk_reader_fn *read_chunk, void *context,
                           sumac_error *err)
{
    const bucket_contents *contents = store->buckets ? &store->buckets[bucket_index] : &(bucket_contents){};
    const resident_chunk *resident = contents->resident;
    uint64_t block_index = *position, read_bytes = 0;
    for (; resident && block_index; block_index--)
        resident = resident->next;
    bool ok = true;
    for (; ok && resident && read_bytes < max_bytes; resident = resident->next, ++*position) {
        /*
         * Readers parse length-prefixed fields sequentially, so without prefetching each cache line would
         * miss in turn.
         */
        for (size_t offset = 0; offset < MIN(resident->len, 8 * KIB); offset += 64)
            __builtin_prefetch(resident->bytes + offset);
        __builtin_prefetch(resident->next);
        read_bytes += resident->len;
        ok = read_chunk(context, resident->attempt_index, (sumac_text){resident->bytes, resident->len}, true,
                        err);
    }
    sumac_buffer block = {};
    for (; ok && block_index < contents->block_count && read_bytes < max_bytes; block_index++, ++*position) {
        const stored_block *stored = &contents->blocks[block_index];
        ok = spill_file_read(store->pool->spill, stored->location, &block, err) &&
             read_block(buffer_get_text(&block), stored->attempt_index, read_chunk, context, err);
        read_bytes += block.len;
    }
    buffer_free(&block);
    if (!resident && block_index >= contents->block_count)
        *position = STORE_POSITION_END;
    return ok;
}

bool spill_store_read_bucket(const sumac_spill_store *store, size_t bucket_index,
                             sumac_chunk_reader_fn *read_chunk, void *context, sumac_error *err)
{
    return spill_store_read_part(store, bucket_index, &(uint64_t){0}, UINT64_MAX, read_chunk, context, err);
}

bool spill_store_read_range(const sumac_spill_store *store, const uint16_t bucket_range[2],
                            sumac_chunk_reader_fn *read_chunk, void *context, sumac_error *err)
{
    for (size_t bucket_index = bucket_range[0]; bucket_index < bucket_range[1]; bucket_index++)
        if (!spill_store_read_bucket(store, bucket_index, read_chunk, context, err))
            return false;
    return true;
}

sumac_bucket_tasks spill_store_plan_tasks(const sumac_spill_store *store)
{
    sumac_bucket_tasks tasks = {};
    uint64_t task_bytes = 0;
    for (uint16_t bucket_index = 0; store->buckets && bucket_index < BUCKET_COUNT; bucket_index++) {
        task_bytes += store->buckets[bucket_index].total_bytes;
        if (task_bytes >= MIN_TASK_BYTES || (task_bytes && bucket_index == BUCKET_COUNT - 1)) {
            tasks.starts[++tasks.count] = bucket_index + 1;
            task_bytes = 0;
        }
    }
    return tasks;
}

typedef struct {
    sumac_spill_store *store;
    sumac_buffer chunk;
} chunk_writer;

[[nodiscard]] static bool store_chunk(void *context, size_t bucket_index, size_t chunk_start,
                                      sumac_error *err)
{
    chunk_writer *writer = context;
    sumac_text chunk = buffer_get_text(&writer->chunk);
    writer->chunk.len = chunk_start;
    return spill_store_add_chunk(writer->store, bucket_index, 0, chunk, err);
}

bool spill_store_add_table(sumac_spill_store *store, sumac_group_table *table,
                           const sumac_state_layout *layout, sumac_slot_range slots, unsigned depth,
                           sumac_error *err)
{
    chunk_writer writer = {.store = store};
    bool ok = partial_write_chunks(table, layout, slots, depth,
                                   (sumac_chunk_sink){&writer.chunk, store_chunk, &writer}, err);
    buffer_free(&writer.chunk);
    group_table_clear(table);
    return ok;
}
