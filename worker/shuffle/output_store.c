#include "worker/shuffle/output_store.h"

#include "common/base/memory.h"
#include "common/exec/combiner.h"
#include "common/exec/partials.h"

#include <inttypes.h>
#include <pthread.h>

/* Bounds the groups that are combined at once, and thereby the size of a page. */
constexpr size_t COMBINER_BYTES = MIB;

typedef struct {
    uint64_t attempt_id;
    sumac_partials *partials;
} held_output;

struct sumac_output_store {
    const sumac_plan *plan; /* NULL unless the store is open */
    uint64_t seed;
    sumac_buffer_pool pool;
    sumac_partials *unfinished; /* or NULL */

    pthread_mutex_t lock; /* guards the fields below */
    held_output *outputs; /* in ascending order of attempt ID */
    size_t output_count, output_capacity;
    sumac_combiner *combiner;
    sumac_frame_writer writer;
};

sumac_output_store *output_store_new(void)
{
    sumac_output_store *store = MEM_NEW(sumac_output_store);
    store->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return store;
}

void output_store_destroy(sumac_output_store **store)
{
    if (!*store)
        return;
    output_store_close(*store);
    free((*store)->outputs);
    free(*store);
    *store = nullptr;
}

void output_store_open(sumac_output_store *store, const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                       const char *temp_dir)
{
    pthread_mutex_lock(&store->lock);
    store->plan = plan;
    store->seed = seed;
    store->pool = (sumac_buffer_pool){
        .spill = spill_file_new(temp_dir), .limit_bytes = budget_bytes, .thread_count = 1};
    pthread_mutex_unlock(&store->lock);
}

static void destroy_partials(sumac_partials **partials)
{
    if (*partials)
        partials_free(*partials);
    free(*partials);
    *partials = nullptr;
}

void output_store_discard_output(sumac_output_store *store)
{
    destroy_partials(&store->unfinished);
}

void output_store_close(sumac_output_store *store)
{
    pthread_mutex_lock(&store->lock);
    output_store_discard_output(store);
    combiner_destroy(&store->combiner);
    while (store->output_count)
        destroy_partials(&store->outputs[--store->output_count].partials);
    buffer_free(&store->writer.frame);
    spill_file_destroy(&store->pool.spill);
    store->plan = nullptr;
    pthread_mutex_unlock(&store->lock);
}

bool output_store_add_frame(sumac_output_store *store, sumac_text frame, sumac_error *err)
{
    if (!store->unfinished) {
        store->unfinished = MEM_NEW(sumac_partials);
        partials_init(store->unfinished, store->plan, (sumac_exec_context){.pool = &store->pool});
    }
    return partials_add_frame(store->unfinished, 0, frame, err);
}

bool output_store_finish_output(sumac_output_store *store, uint64_t attempt_id, sumac_error *err)
{
    /* A finished output never changes, so one that stays in memory must leave room for the next. */
    sumac_partials *partials = store->unfinished;
    for (size_t i = 0; i <= partials_get_rows_table_id(partials) &&
                       store->pool.used_bytes > store->pool.limit_bytes / 4 * 3;
         i++)
        if (!spill_store_flush(partials->stores[i], err))
            return false;
    pthread_mutex_lock(&store->lock);
    if (!store->combiner)
        store->combiner = combiner_new(&partials->grouping, store->seed, COMBINER_BYTES, &store->writer);
    MEM_RESERVE(store->outputs, store->output_capacity, store->output_count + 1);
    store->outputs[store->output_count++] = (held_output){attempt_id, partials};
    store->unfinished = nullptr;
    pthread_mutex_unlock(&store->lock);
    return true;
}

static int compare_attempt_ids(const void *attempt_id, const void *output)
{
    uint64_t left = *(const uint64_t *)attempt_id, right = ((const held_output *)output)->attempt_id;
    return (left > right) - (left < right);
}

/* Moves `page->cursor` past a bucket of one attempt: to the next attempt, else bucket, else table. */
static void advance_cursor(sumac_page *page)
{
    sumac_page_cursor *cursor = &page->cursor;
    cursor->position = 0;
    if (++cursor->attempt_index < page->attempt_count)
        return;
    cursor->attempt_index = 0;
    if (page->buckets.first + ++cursor->bucket_offset < page->buckets.end)
        return;
    cursor->bucket_offset = 0;
    cursor->table_id++;
}

[[nodiscard]] static bool fill_page(sumac_output_store *store, sumac_page *page, sumac_error *err)
{
    if (!store->output_count || page->seed != store->seed)
        return sumac_fail(err, SUMAC_EDATA, nullptr, "the worker holds no partials of this stage");
    sumac_page_cursor *cursor = &page->cursor;
    size_t table_count = partials_get_rows_table_id(store->outputs->partials) + 1;
    for (bool is_first = true; cursor->table_id < table_count && store->writer.frame.len < FRAME_TARGET_BYTES;
         is_first = false) {
        uint64_t attempt_id = page->attempt_ids[cursor->attempt_index];
        const held_output *output =
            bsearch(&attempt_id, store->outputs, store->output_count, sizeof *output, compare_attempt_ids);
        if (!output)
            return sumac_fail(err, SUMAC_EDATA, nullptr, "the worker holds no partials of attempt %" PRIu64,
                              attempt_id);
        size_t bucket_index = page->buckets.first + cursor->bucket_offset;
        bool starts_bucket = is_first || (cursor->attempt_index == 0 && cursor->position == 0);
        if ((starts_bucket && !combiner_begin_bucket(store->combiner, cursor->table_id, bucket_index, err)) ||
            !spill_store_read_part(output->partials->stores[cursor->table_id], bucket_index,
                                   &cursor->position, FRAME_TARGET_BYTES / 4, combiner_add_chunk,
                                   store->combiner, err))
            return false;
        if (cursor->position == STORE_POSITION_END)
            advance_cursor(page);
    }
    page->is_last = cursor->table_id >= table_count;
    return true;
}

sumac_payload *output_store_read_page(sumac_output_store *store, sumac_page *page, sumac_error *err)
{
    pthread_mutex_lock(&store->lock);
    store->writer.frame.len = 0;
    bool ok = fill_page(store, page, err);
    /* The flush also empties the combiner after a failure. It sends nothing, so it cannot fail. */
    ok &= !store->combiner || combiner_flush(store->combiner, err);
    sumac_payload *payload = ok ? payload_from_buffer(&store->writer.frame) : nullptr;
    pthread_mutex_unlock(&store->lock);
    return payload;
}
