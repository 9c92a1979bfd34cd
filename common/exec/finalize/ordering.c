#include "common/exec/finalize/ordering.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/exec/finalize/siblings.h"

#include <pthread.h>

/* Flush thresholds. It is higher for ordered writes, so that a thread does more work before it blocks. */
constexpr size_t WRITE_BYTES = 256 * KIB;
constexpr size_t ORDERED_WRITE_BYTES = 4 * MIB;

typedef enum : uint8_t {
    ORDER_PASS_THROUGH,
    ORDER_FLAT,
    ORDER_SIBLINGS,
} order_kind;

typedef struct {
    alignas(64) sumac_encoder *encoder;
    sumac_buffer encoded, key, payload;
    sumac_buffer out; /* encoded rows that are not yet written */
} ordering_thread;

struct sumac_ordering {
    const sumac_plan *plan;
    const sumac_exec_context *exec;
    sumac_result_sink sink;
    size_t key_count;
    order_kind kind;
    ordering_thread *threads;
    pthread_mutex_t write_lock;
    sumac_sorter *sorter, *second_sorter;
    sumac_sequencer *sequencer; /* its task order is the write order; or NULL */
    sumac_siblings siblings;
    uint64_t skipped_row_count;
};

static order_kind choose_order_kind(const sumac_plan *plan, bool are_in_key_order)
{
    bool has_limit = plan->limit != LIMIT_NONE || plan->offset > 0;
    if (plan->finalize.order_count == 0 && plan->row_order_count == 0 && !has_limit)
        return are_in_key_order || plan->finalize.is_unsorted ? ORDER_PASS_THROUGH : ORDER_FLAT;
    return plan->finalize.orders_siblings && plan->set_count > 1 ? ORDER_SIBLINGS : ORDER_FLAT;
}

sumac_ordering *ordering_new(const sumac_plan *plan, const sumac_result_schema *schema, size_t key_count,
                             const sumac_exec_context *exec, sumac_result_sink sink)
{
    sumac_ordering *ordering = MEM_NEW(sumac_ordering);
    *ordering = (sumac_ordering){.plan = plan,
                                 .exec = exec,
                                 .sink = sink,
                                 .key_count = key_count,
                                 .kind = choose_order_kind(plan, false),
                                 .threads = mem_map(exec_get_thread_capacity(exec) * sizeof(ordering_thread)),
                                 .write_lock = PTHREAD_MUTEX_INITIALIZER};
    ordering->sorter =
        sorter_new(exec, ordering->kind == ORDER_FLAT ? plan_get_required_row_count(plan) : LIMIT_NONE);
    for (size_t thread_index = 0; thread_index < exec_get_thread_capacity(exec); thread_index++)
        ordering->threads[thread_index].encoder = encoder_new(schema, sink.encoding);
    return ordering;
}

void ordering_destroy(sumac_ordering **ordering)
{
    sumac_ordering *self = *ordering;
    if (!self)
        return;
    for (ordering_thread *thread = self->threads;
         thread < self->threads + exec_get_thread_capacity(self->exec); thread++) {
        encoder_destroy(&thread->encoder);
        buffer_free(&thread->encoded);
        buffer_free(&thread->key);
        buffer_free(&thread->payload);
        buffer_free(&thread->out);
    }
    mem_unmap(self->threads, exec_get_thread_capacity(self->exec) * sizeof(ordering_thread));
    sorter_destroy(&self->sorter);
    sorter_destroy(&self->second_sorter);
    buffer_free(&self->siblings.path);
    free(self);
    *ordering = nullptr;
}

void ordering_set_source(sumac_ordering *ordering, sumac_sequencer *source)
{
    ordering->kind = choose_order_kind(ordering->plan, true);
    ordering->sequencer = source;
}

void ordering_append_keys(const sumac_vector *keys, size_t key_count, size_t row, sumac_grouping_set set,
                          uint8_t rolled_up_byte, const sumac_time_rules *rules, sumac_buffer *out)
{
    for (size_t key_index = 0; key_index < key_count; key_index++) {
        if (grouping_set_has_key(set, key_index))
            sort_key_append(&keys[key_index], row, (sumac_sort_direction){}, rules, out);
        else
            buffer_append_byte(out, (char)rolled_up_byte);
    }
}

[[nodiscard]] static bool write_to_sink(sumac_ordering *ordering, sumac_text bytes, sumac_error *err)
{
    pthread_mutex_lock(&ordering->write_lock);
    bool ok = ordering->sink.write(ordering->sink.context, bytes, err);
    pthread_mutex_unlock(&ordering->write_lock);
    return ok;
}

bool ordering_end_run(sumac_ordering *ordering, size_t thread_index, sumac_error *err)
{
    sumac_buffer *out = &ordering->threads[thread_index].out;
    sumac_text rows = buffer_get_text(out);
    out->len = 0;
    if (ordering->kind != ORDER_PASS_THROUGH && !ordering->sink.is_part)
        rows = encoder_finish_rows(ordering->threads[thread_index].encoder, rows);
    return rows.len == 0 ||
           (ordering->sequencer && !sequencer_wait_for_preceding_tasks(ordering->sequencer, thread_index)) ||
           write_to_sink(ordering, rows, err);
}

[[nodiscard]] static bool flush_output_if_full(sumac_ordering *ordering, size_t thread_index,
                                               sumac_error *err)
{
    size_t threshold_bytes =
        ordering->sequencer ? MIN(ORDERED_WRITE_BYTES, ordering->exec->table_budget_bytes / 4) : WRITE_BYTES;
    return ordering->threads[thread_index].out.len < threshold_bytes ||
           ordering_end_run(ordering, thread_index, err);
}

/* A batch of rows that is encoded lazily, on the first call to get_encoded_row. */
typedef struct {
    const sumac_result_rows *rows;
    ordering_thread *thread;
    size_t row_ends[BATCH_ROWS];
    bool is_encoded;
} encoded_batch;

static sumac_text get_encoded_row(encoded_batch *batch, size_t row)
{
    const sumac_result_rows *rows = batch->rows;
    sumac_buffer *encoded = &batch->thread->encoded;
    if (!batch->is_encoded) {
        encoded->len = 0;
        encoder_append(batch->thread->encoder, rows->columns, rows->rolled_up, rows->count, encoded,
                       batch->row_ends);
        batch->is_encoded = true;
    }
    return text_from_range(encoded->data + (row ? batch->row_ends[row - 1] : 0),
                           encoded->data + batch->row_ends[row]);
}

static bool is_row_hidden(const sumac_result_rows *rows, size_t row)
{
    return rows->is_hidden && rows->is_hidden[row];
}

static void append_order_terms(const sumac_plan *plan, const sumac_result_rows *rows, size_t row,
                               sumac_buffer *out)
{
    for (size_t term_index = 0; term_index < plan->finalize.order_count; term_index++)
        sort_key_append(&rows->order_terms[term_index], row, plan->finalize.order[term_index].direction,
                        &plan->input.time_rules, out);
}

[[nodiscard]] static bool add_pass_through_rows(sumac_ordering *ordering, size_t thread_index,
                                                encoded_batch *batch, sumac_error *err)
{
    const sumac_result_rows *rows = batch->rows;
    sumac_buffer *out = &batch->thread->out;
    if (rows->is_hidden) {
        sumac_buffer *visible = &batch->thread->payload;
        visible->len = 0;
        for (size_t row = 0; row < rows->count; row++)
            if (!rows->is_hidden[row])
                buffer_append_text(visible, get_encoded_row(batch, row));
        buffer_append_text(out, encoder_finish_rows(batch->thread->encoder, buffer_get_text(visible)));
    } else {
        encoder_append(batch->thread->encoder, rows->columns, rows->rolled_up, rows->count, out, nullptr);
    }
    return flush_output_if_full(ordering, thread_index, err);
}

[[nodiscard]] static bool add_flat_row(sumac_ordering *ordering, size_t thread_index, encoded_batch *batch,
                                       size_t row, sumac_error *err)
{
    const sumac_result_rows *rows = batch->rows;
    sumac_buffer *key = &batch->thread->key;
    if (is_row_hidden(rows, row))
        return true;
    key->len = 0;
    buffer_reserve(key, 0);
    append_order_terms(ordering->plan, rows, row, key);
    bool has_limit = ordering->plan->limit != LIMIT_NONE;
    if (has_limit && !sorter_is_within_cutoff(ordering->sorter, thread_index, buffer_get_text(key)))
        return true;
    ordering_append_keys(rows->keys, ordering->key_count, row, rows->rolled_up[row], SORT_KEY_AFTER,
                         &ordering->plan->input.time_rules, key);
    if (ordering->sink.is_part && !has_limit)
        return records_append(&batch->thread->out, buffer_get_text(key), get_encoded_row(batch, row), err) &&
               flush_output_if_full(ordering, thread_index, err);
    return (has_limit && !sorter_is_within_cutoff(ordering->sorter, thread_index, buffer_get_text(key))) ||
           sorter_add_record(ordering->sorter, thread_index, buffer_get_text(key),
                             get_encoded_row(batch, row), err);
}

[[nodiscard]] static bool add_sibling_row(sumac_ordering *ordering, size_t thread_index, encoded_batch *batch,
                                          size_t row, sumac_error *err)
{
    const sumac_result_rows *rows = batch->rows;
    sumac_buffer *key = &batch->thread->key, *payload = &batch->thread->payload;
    sumac_sibling_header header = {
        siblings_get_depth(ordering->plan, ordering->key_count, rows->rolled_up[row]),
        is_row_hidden(rows, row), 0};
    key->len = payload->len = 0;
    buffer_reserve(key, 0);
    ordering_append_keys(rows->keys, ordering->key_count, row, rows->rolled_up[row], SORT_KEY_BEFORE,
                         &ordering->plan->input.time_rules, key);
    buffer_append(payload, &header, sizeof header);
    append_order_terms(ordering->plan, rows, row, payload);
    ((sumac_sibling_header *)payload->data)->terms_len = (uint32_t)(payload->len - sizeof header);
    buffer_append_text(payload, get_encoded_row(batch, row));
    return sorter_add_record(ordering->sorter, thread_index, buffer_get_text(key), buffer_get_text(payload),
                             err);
}

bool ordering_add_rows(sumac_ordering *ordering, size_t thread_index, const sumac_result_rows *rows,
                       sumac_error *err)
{
    encoded_batch batch;
    batch.rows = rows;
    batch.thread = &ordering->threads[thread_index];
    batch.is_encoded = false;
    if (ordering->kind == ORDER_PASS_THROUGH)
        return add_pass_through_rows(ordering, thread_index, &batch, err);
    for (size_t row = 0; row < rows->count; row++)
        if (!(ordering->kind == ORDER_FLAT ? add_flat_row(ordering, thread_index, &batch, row, err)
                                           : add_sibling_row(ordering, thread_index, &batch, row, err)))
            return false;
    return true;
}

bool ordering_add_records(sumac_ordering *ordering, sumac_text records, sumac_error *err)
{
    return sorter_add_records(ordering->sorter, 0, records, err);
}

bool ordering_add_part(sumac_ordering *ordering, size_t thread_index, sumac_text bytes, sumac_error *err)
{
    if (ordering->kind == ORDER_PASS_THROUGH)
        return write_to_sink(ordering, bytes, err);
    return ordering->kind == ORDER_FLAT && records_count(bytes)
               ? sorter_add_records(ordering->sorter, thread_index, bytes, err)
               : fail_malformed_partial(err);
}

[[nodiscard]] static bool write_sorted_run(void *context, size_t thread_index,
                                           const sumac_sort_entry *entries, size_t count, sumac_error *err)
{
    constexpr int PREFETCH_DISTANCE = 8;
    sumac_ordering *ordering = context;
    const sumac_plan *plan = ordering->plan;
    sumac_buffer *out = &ordering->threads[thread_index].out;
    size_t first = 0;
    bool is_part = ordering->sink.is_part;
    if ((plan->offset && !is_part) ||
        ordering->kind == ORDER_SIBLINGS) { /* the output depends on earlier runs */
        if (!sequencer_wait_for_preceding_tasks(ordering->sequencer, thread_index))
            return true;
        first = MIN(plan->offset - ordering->skipped_row_count, count);
        ordering->skipped_row_count += first;
    }
    for (size_t i = first; i < count; i++) {
        const char *upcoming_record = (const char *)entries[MIN(i + PREFETCH_DISTANCE, count - 1)].record;
        __builtin_prefetch(upcoming_record);
        __builtin_prefetch(upcoming_record + 64);
        sumac_text row = ordering->kind == ORDER_SIBLINGS
                             ? siblings_apply_limit(&ordering->siblings, entries[i].record, plan->limit)
                         : is_part ? record_get_bytes(entries[i].record)
                                   : record_get_payload(entries[i].record);
        buffer_set_end(out, copy_padded(buffer_reserve(out, row.len), row));
        if (!flush_output_if_full(ordering, thread_index, err))
            return false;
    }
    return ordering_end_run(ordering, thread_index, err);
}

[[nodiscard]] static bool add_run_to_second_sorter(void *context, size_t thread_index,
                                                   const sumac_sort_entry *entries, size_t count,
                                                   sumac_error *err)
{
    sumac_ordering *ordering = context;
    if (!sorter_wait_for_preceding_runs(ordering->sorter, thread_index))
        return true;
    for (size_t i = 0; i < count; i++)
        if (!siblings_add_record(&ordering->siblings, entries[i].record, ordering->second_sorter, err))
            return false;
    return true;
}

bool ordering_finish(sumac_ordering *ordering, sumac_error *err)
{
    ordering->sequencer = nullptr;
    for (size_t thread_index = 0; thread_index < ordering->exec->thread_count; thread_index++)
        if (!ordering_end_run(ordering, thread_index, err))
            return false;
    if (ordering->kind == ORDER_SIBLINGS) {
        ordering->second_sorter = sorter_new(ordering->exec, LIMIT_NONE);
        if (!sorter_drain(ordering->sorter, add_run_to_second_sorter, ordering, err))
            return false;
        sorter_destroy(&ordering->sorter);
    }
    sumac_sorter *sorter = ordering->second_sorter ? ordering->second_sorter : ordering->sorter;
    ordering->sequencer = sorter_get_sequencer(sorter);
    return sorter_drain(sorter, write_sorted_run, ordering, err);
}
