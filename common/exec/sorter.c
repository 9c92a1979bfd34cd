#include "common/exec/sorter.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/exec/key_ranges.h"

#include <pthread.h>

/* A thread flushes its pending records to the store when they reach this size. */
constexpr size_t PENDING_BYTES = 512 * KIB;
/* A larger range sorts faster if it is repartitioned. */
constexpr size_t MAX_RANGE_BYTES = 64 * MIB;
/* A range that repartitioning fails to split this many times consists of equal keys. */
constexpr int MAX_FAILED_SPLITS = 2;

typedef struct {
    alignas(64) sumac_buffer pending;
    size_t pending_count;
    sumac_record_list list;
    sumac_arena load_arena; /* records read from the spill file */
    sumac_buffer cutoff;    /* with a limit: records with a greater key cannot be in the result */
} thread_state;

struct sumac_sorter {
    const sumac_exec_context *exec;
    uint64_t limit;
    thread_state *threads;
    sumac_spill_store *store;
    sumac_key_ranges ranges;
    bool has_ranges;
    pthread_mutex_t lock;

    /* Used only by sorter_drain. */
    sumac_sorted_fn *on_run;
    void *context;
    sumac_bucket_tasks tasks;
    sumac_sequencer *sequencer;
    _Atomic uint64_t emitted_count;
};

sumac_sorter *sorter_new(const sumac_exec_context *exec, uint64_t limit)
{
    sumac_sorter *sorter = MEM_NEW(sumac_sorter);
    *sorter = (sumac_sorter){.exec = exec,
                             .limit = limit,
                             .threads = mem_map(exec_get_thread_capacity(exec) * sizeof(thread_state)),
                             .store = spill_store_new(exec->pool),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .sequencer = sequencer_new(exec_get_thread_capacity(exec))};
    return sorter;
}

void sorter_destroy(sumac_sorter **sorter)
{
    sumac_sorter *self = *sorter;
    if (!self)
        return;
    for (thread_state *thread = self->threads; thread < self->threads + exec_get_thread_capacity(self->exec);
         thread++) {
        buffer_free(&thread->pending);
        buffer_free(&thread->cutoff);
        record_list_free(&thread->list);
        arena_free(&thread->load_arena);
    }
    mem_unmap(self->threads, exec_get_thread_capacity(self->exec) * sizeof(thread_state));
    sequencer_destroy(&self->sequencer);
    spill_store_destroy(&self->store);
    arena_free(&self->ranges.arena);
    free(self);
    *sorter = nullptr;
}

bool sorter_is_within_cutoff(const sumac_sorter *sorter, size_t thread_index, sumac_text key_prefix)
{
    const sumac_buffer *cutoff = &sorter->threads[thread_index].cutoff;
    return cutoff->len == 0 || memcmp(key_prefix.data, cutoff->data, MIN(key_prefix.len, cutoff->len)) <= 0;
}

static void index_pending_records(thread_state *thread)
{
    thread->list.count = 0;
    record_list_append(&thread->list, buffer_get_text(&thread->pending));
}

static void truncate_to_limit(thread_state *thread, size_t limit)
{
    sumac_buffer retained = {};
    index_pending_records(thread);
    record_list_sort(&thread->list);
    for (size_t i = 0; i < limit; i++)
        buffer_append_text(&retained, record_get_bytes(thread->list.entries[i].record));
    thread->cutoff.len = 0;
    buffer_append_text(&thread->cutoff, record_get_key(thread->list.entries[limit].record));
    buffer_free(&thread->pending);
    thread->pending = retained;
    thread->pending_count = limit;
}

[[nodiscard]] static bool flush_pending_records(sumac_sorter *sorter, thread_state *thread, sumac_error *err)
{
    index_pending_records(thread);
    pthread_mutex_lock(&sorter->lock);
    if (!sorter->has_ranges)
        key_ranges_choose_bounds(&sorter->ranges, &thread->list);
    sorter->has_ranges = true;
    pthread_mutex_unlock(&sorter->lock);
    thread->pending.len = thread->pending_count = 0;
    return key_ranges_partition_records(&sorter->ranges, &thread->list, sorter->store, err);
}

/* Applies the limit and flushes, after `added_count` records were appended to the thread's pending ones. */
[[nodiscard]] static inline bool accept_records(sumac_sorter *sorter, thread_state *thread,
                                                size_t added_count, sumac_error *err)
{
    constexpr int TRUNCATE_MARGIN = 64;
    thread->pending_count += added_count;
    if (thread->pending_count / 2 > TRUNCATE_MARGIN &&
        thread->pending_count / 2 - TRUNCATE_MARGIN > sorter->limit)
        truncate_to_limit(thread, sorter->limit);
    size_t flush_bytes = sorter->limit == LIMIT_NONE
                             ? PENDING_BYTES
                             : MAX(PENDING_BYTES, sorter->exec->table_budget_bytes / 4);
    return thread->pending.len < flush_bytes || flush_pending_records(sorter, thread, err);
}

bool sorter_add_record(sumac_sorter *sorter, size_t thread_index, sumac_text key, sumac_text payload,
                       sumac_error *err)
{
    thread_state *thread = &sorter->threads[thread_index];
    return records_append(&thread->pending, key, payload, err) && accept_records(sorter, thread, 1, err);
}

bool sorter_add_records(sumac_sorter *sorter, size_t thread_index, sumac_text records, sumac_error *err)
{
    thread_state *thread = &sorter->threads[thread_index];
    buffer_append_text(&thread->pending, records);
    return accept_records(sorter, thread, sorter->limit == LIMIT_NONE ? 0 : records_count(records), err);
}

sumac_sequencer *sorter_get_sequencer(sumac_sorter *sorter)
{
    return sorter->sequencer;
}

[[nodiscard]] static bool emit_sorted_run(sumac_sorter *sorter, thread_state *thread, sumac_error *err)
{
    size_t thread_index = (size_t)(thread - sorter->threads), count = thread->list.count;
    record_list_sort(&thread->list);
    if (sorter->limit != LIMIT_NONE) {
        if (!sorter_wait_for_preceding_runs(sorter, thread_index))
            return true;
        count = MIN(count, sorter->limit - sorter->emitted_count);
        sorter->emitted_count += count;
    }
    return count == 0 || sorter->on_run(sorter->context, thread_index, thread->list.entries, count, err);
}

[[nodiscard]] static bool load_chunk(void *context, uint64_t attempt_index, sumac_text chunk,
                                     bool is_persistent, sumac_error *err)
{
    (void)attempt_index, (void)err;
    thread_state *thread = context;
    record_list_append(&thread->list, is_persistent ? chunk : arena_copy(&thread->load_arena, chunk));
    return true;
}

/* The state for splitting one range into smaller ranges. */
typedef struct {
    thread_state *thread;
    uint64_t stride_bytes, bytes_until_sample;
    size_t max_sample_bytes, sample_count;
    sumac_key_ranges ranges;
    sumac_spill_store *dest_store;
} repartition_state;

/* Halves the sample and its rate, because its keys are too long to retain them all. */
static void halve_sample(repartition_state *state)
{
    sumac_buffer *sample = &state->thread->pending;
    size_t retained_bytes = 0;
    for (size_t i = 0, offset = 0, len; i < state->sample_count; i++, offset += len) {
        len = record_get_bytes((const sumac_record *)(sample->data + offset)).len;
        if (i % 2 == 0) {
            memmove(sample->data + retained_bytes, sample->data + offset, len);
            retained_bytes += len;
        }
    }
    state->sample_count = howmany(state->sample_count, 2);
    state->stride_bytes = 2 * MAX(state->stride_bytes, sample->len / (2 * state->sample_count));
    sample->len = retained_bytes;
}

[[nodiscard]] static bool sample_chunk(void *context, uint64_t attempt_index, sumac_text chunk,
                                       bool is_persistent, sumac_error *err)
{
    (void)attempt_index, (void)is_persistent;
    repartition_state *state = context;
    for (size_t offset = 0, len; offset < chunk.len; offset += len) {
        const sumac_record *record = (const sumac_record *)(chunk.data + offset);
        len = record_get_bytes(record).len;
        if (state->bytes_until_sample < len || state->sample_count < 2) {
            if (state->thread->pending.len > state->max_sample_bytes && state->sample_count > 2)
                halve_sample(state);
            state->sample_count++;
            buffer_append(&state->thread->pending, &(sumac_record){.key_len = record->key_len},
                          sizeof *record);
            buffer_append_text(&state->thread->pending, record_get_key(record));
            state->bytes_until_sample = len + state->stride_bytes;
        }
        state->bytes_until_sample -= len;
    }
    return interrupt_check(err);
}

[[nodiscard]] static bool flush_repartitioned_records(repartition_state *state, sumac_error *err)
{
    index_pending_records(state->thread);
    state->thread->pending.len = 0;
    return key_ranges_partition_records(&state->ranges, &state->thread->list, state->dest_store, err);
}

[[nodiscard]] static bool repartition_chunk(void *context, uint64_t attempt_index, sumac_text chunk,
                                            bool is_persistent, sumac_error *err)
{
    (void)attempt_index, (void)is_persistent;
    repartition_state *state = context;
    buffer_append_text(&state->thread->pending, chunk);
    return state->thread->pending.len < PENDING_BYTES ||
           (interrupt_check(err) && flush_repartitioned_records(state, err));
}

[[nodiscard]] static bool repartition_range(repartition_state *state, const sumac_spill_store *store,
                                            const uint16_t bucket_range[2], sumac_error *err)
{
    if (!spill_store_read_range(store, bucket_range, sample_chunk, state, err))
        return false;
    index_pending_records(state->thread);
    key_ranges_choose_bounds(&state->ranges, &state->thread->list);
    state->thread->pending.len = 0;
    return spill_store_read_range(store, bucket_range, repartition_chunk, state, err) &&
           flush_repartitioned_records(state, err);
}

[[nodiscard]] static bool drain_buckets(sumac_sorter *sorter, thread_state *thread,
                                        const sumac_spill_store *store, const uint16_t bucket_range[2],
                                        unsigned failed_split_count, sumac_error *err)
{
    constexpr size_t SAMPLE_COUNT = 8 * BUCKET_COUNT;
    uint64_t range_bytes = 0;
    for (size_t bucket_index = bucket_range[0]; bucket_index < bucket_range[1]; bucket_index++)
        range_bytes += spill_store_get_bucket_size(store, bucket_index);
    if (sorter->emitted_count == sorter->limit)
        return true;
    if (range_bytes <= MIN(sorter->exec->table_budget_bytes, MAX_RANGE_BYTES) ||
        failed_split_count == MAX_FAILED_SPLITS) {
        thread->list.count = 0;
        arena_reset(&thread->load_arena);
        return spill_store_read_range(store, bucket_range, load_chunk, thread, err) &&
               emit_sorted_run(sorter, thread, err);
    }
    repartition_state state = {.thread = thread,
                               .stride_bytes = MAX(range_bytes / SAMPLE_COUNT, 1),
                               .max_sample_bytes = sorter->exec->table_budget_bytes / 2,
                               .dest_store = spill_store_new(sorter->exec->pool)};
    bool ok = repartition_range(&state, store, bucket_range, err);
    arena_free(&state.ranges.arena);
    sumac_bucket_tasks tasks = spill_store_plan_tasks(state.dest_store);
    for (size_t i = 0; ok && i < tasks.count; i++)
        ok = drain_buckets(sorter, thread, state.dest_store, &tasks.starts[i],
                           tasks.count == 1 ? failed_split_count + 1 : 0, err);
    spill_store_destroy(&state.dest_store);
    return ok;
}

[[nodiscard]] static bool run_drain_task(void *context, size_t thread_index, size_t task_index,
                                         sumac_error *err)
{
    sumac_sorter *sorter = context;
    return drain_buckets(sorter, &sorter->threads[thread_index], sorter->store,
                         &sorter->tasks.starts[task_index], 0, err);
}

bool sorter_drain(sumac_sorter *sorter, sumac_sorted_fn *on_run, void *context, sumac_error *err)
{
    size_t thread_count = sorter->exec->thread_count;
    sorter->on_run = on_run;
    sorter->context = context;
    if (!sorter->has_ranges) {
        sumac_record_list *merged_list = &sorter->threads[0].list;
        merged_list->count = 0;
        for (size_t thread_index = 0; thread_index < thread_count; thread_index++)
            record_list_append(merged_list, buffer_get_text(&sorter->threads[thread_index].pending));
        return emit_sorted_run(sorter, sorter->threads, err);
    }
    for (size_t thread_index = 0; thread_index < thread_count; thread_index++)
        if (!flush_pending_records(sorter, &sorter->threads[thread_index], err))
            return false;
    /* Free the store's memory for the ranges that must be repartitioned. */
    if (spill_store_has_spilled(sorter->store) && !spill_store_flush(sorter->store, err))
        return false;
    sorter->tasks = spill_store_plan_tasks(sorter->store);
    return sequencer_run(sorter->sequencer, thread_count, sorter->tasks.count, run_drain_task, sorter, err);
}
