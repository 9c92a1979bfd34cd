#include "common/exec/row_store.h"

#include "common/base/memory.h"

#include <pthread.h>

typedef struct {
    uint64_t first_row;
    sumac_text bytes; /* empty if the block is spilled */
    sumac_spill_block spilled;
} row_block;

struct sumac_row_store {
    sumac_buffer_pool *pool;
    pthread_mutex_t lock;
    sumac_arena arena;
    row_block *blocks;
    size_t block_count, block_capacity;
    uint64_t row_count;
    size_t column_count;
    sumac_type types[];
};

sumac_row_store *row_store_new(const sumac_type *types, size_t column_count, sumac_buffer_pool *pool)
{
    sumac_row_store *store = mem_calloc(1, sizeof *store + column_count * sizeof *types);
    *store = (sumac_row_store){.pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER, .column_count = column_count};
    memcpy(store->types, types, column_count * sizeof *types);
    return store;
}

void row_store_destroy(sumac_row_store **store)
{
    sumac_row_store *self = *store;
    if (!self)
        return;
    self->pool->used_bytes -= self->arena.total_bytes;
    arena_free(&self->arena);
    free(self->blocks);
    free(self);
    *store = nullptr;
}

static bool fail_malformed_rows(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, nullptr, "a worker sent a malformed batch of rows");
}

[[nodiscard]] static bool store_block(sumac_row_store *store, sumac_text batches, row_block *block,
                                      sumac_error *err)
{
    sumac_buffer_pool *pool = store->pool;
    size_t old_bytes = store->arena.total_bytes;
    if (old_bytes + batches.len > pool->limit_bytes / 2)
        return spill_file_write(pool->spill, batches, &block->spilled, err);
    block->bytes = arena_copy(&store->arena, batches);
    pool->used_bytes += store->arena.total_bytes - old_bytes;
    return true;
}

bool row_store_append_block(sumac_row_store *store, sumac_text batches, sumac_error *err)
{
    size_t block_row_count = 0, row_count;
    for (sumac_text remaining = batches, packed; remaining.len; block_row_count += row_count)
        if (!batch_pop_packed(&remaining, store->column_count, &packed, &row_count))
            return fail_malformed_rows(err);
    if (block_row_count == 0)
        return true;
    pthread_mutex_lock(&store->lock);
    row_block block = {.first_row = store->row_count};
    bool ok = store_block(store, batches, &block, err);
    if (ok) {
        MEM_RESERVE(store->blocks, store->block_capacity, store->block_count + 1);
        store->blocks[store->block_count++] = block;
        store->row_count += block_row_count;
    }
    pthread_mutex_unlock(&store->lock);
    return ok;
}

uint64_t row_store_get_row_count(const sumac_row_store *store)
{
    return store->row_count;
}

size_t row_store_get_block_count(const sumac_row_store *store)
{
    return store->block_count;
}

void row_reader_free(sumac_row_reader *reader)
{
    buffer_free(&reader->block);
    arena_free(&reader->arena);
}

bool row_store_read_block(const sumac_row_store *store, size_t block_index, const uint8_t *uses,
                          sumac_row_reader *reader, sumac_stored_batch_fn *on_batch, void *context,
                          sumac_error *err)
{
    const row_block *block = &store->blocks[block_index];
    if (!block->bytes.len && !spill_file_read(store->pool->spill, block->spilled, &reader->block, err))
        return false;
    sumac_text remaining = block->bytes.len ? block->bytes : buffer_get_text(&reader->block), packed;
    sumac_stored_batch batch = {.first_row = block->first_row, .resident_bytes = block->bytes};
    while (batch_pop_packed(&remaining, store->column_count, &packed, &batch.row_count)) {
        arena_recycle(&reader->arena);
        sumac_vector *columns = ARENA_ARRAY(&reader->arena, sumac_vector, store->column_count);
        for (size_t i = 0; i < store->column_count; i++)
            if (uses[i] && !batch_unpack_column(packed, i, store->types[i], &columns[i], &reader->arena))
                return fail_malformed_rows(err);
        batch.columns = columns;
        if (!on_batch(context, &batch, err))
            return false;
        batch.first_row += batch.row_count;
    }
    return true;
}
