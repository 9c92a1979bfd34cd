/*
 * The partitions that lie within one sorted run are evaluated in place. A run's first and last partitions may
 * continue in its neighbours, so they are copied, in run order. The thread that completes such a copy
 * evaluates it later, when it no longer blocks the other threads.
 */
#include "common/exec/window/window.h"

#include "common/base/memory.h"
#include "common/base/parallel.h"
#include "common/exec/sorter.h"
#include "common/exec/window/window_scan.h"

typedef struct {
    sumac_buffer key, payload;
    sumac_window_rows *completed[2];
    size_t completed_count;
    char padding[64]; /* keeps threads on separate cache lines */
} window_thread;

struct sumac_window {
    sumac_window_layout layout;
    sumac_sorter *sorter;
    window_thread *threads;
    sumac_window_rows *open_partition; /* the last partition of the runs so far, or NULL */
    sumac_window_output_fn *on_rows;
    void *context;
};

sumac_window *window_new(const sumac_window_pass *pass, const sumac_type *payload_types, size_t payload_count,
                         const sumac_time_rules *rules, const sumac_exec_context *exec)
{
    size_t input_count = pass->inputs.count, column_count = input_count + payload_count;
    sumac_window_operand *columns = MEM_ARRAY(sumac_window_operand, column_count);
    for (size_t i = 0; i < column_count; i++)
        columns[i] = i < input_count ? pass->inputs.items[i]
                                     : (sumac_window_operand){.type = payload_types[i - input_count]};
    sumac_window *window = MEM_NEW(sumac_window);
    *window =
        (sumac_window){.layout = {pass, columns, column_count, rules, exec,
                                  exec->table_budget_bytes * exec->thread_count + exec->pool->limit_bytes},
                       .sorter = sorter_new(exec, LIMIT_NONE),
                       .threads = MEM_ARRAY(window_thread, exec->thread_count)};
    return window;
}

void window_destroy(sumac_window **window)
{
    sumac_window *self = *window;
    if (!self)
        return;
    for (size_t i = 0; i < self->layout.exec->thread_count; i++) {
        window_thread *thread = &self->threads[i];
        buffer_free(&thread->key);
        buffer_free(&thread->payload);
        while (thread->completed_count)
            window_rows_destroy(&thread->completed[--thread->completed_count]);
    }
    window_rows_destroy(&self->open_partition);
    sorter_destroy(&self->sorter);
    free(self->threads);
    free(self->layout.columns);
    free(self);
    *window = nullptr;
}

bool window_add_rows(sumac_window *window, size_t thread_index, const sumac_window_input *input,
                     sumac_error *err)
{
    const sumac_window_layout *layout = &window->layout;
    const sumac_window_pass *pass = layout->pass;
    sumac_buffer *key = &window->threads[thread_index].key, *payload = &window->threads[thread_index].payload;
    for (size_t row = 0; row < input->count; row++) {
        sumac_window_record_header header;
        key->len = payload->len = 0;
        for (size_t i = 0; i < pass->partition.count; i++)
            sort_key_append(&input->partition[i], row, (sumac_sort_direction){}, layout->rules, key);
        header.partition_len = (uint32_t)key->len;
        for (size_t i = 0; i < pass->order.count; i++)
            value_key_append(&input->order[i], row, pass->order.items[i].direction, layout->rules, key);
        header.peer_len = (uint32_t)key->len;
        buffer_set_end(key, copy_padded(buffer_reserve(key, input->tie_keys[row].len), input->tie_keys[row]));
        buffer_append(payload, &header, sizeof header);
        window_pack_row(layout, input->columns, row, payload);
        if (!sorter_add_record(window->sorter, thread_index, buffer_get_text(key), buffer_get_text(payload),
                               err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool evaluate_and_destroy(sumac_window *window, size_t thread_index,
                                               sumac_window_rows **rows, sumac_error *err)
{
    bool ok = window_scan_rows(&window->layout, *rows, (sumac_row_range){0, window_rows_get_count(*rows)},
                               thread_index, window->on_rows, window->context, err);
    window_rows_destroy(rows);
    return ok;
}

/* Evaluates the partitions that thread `owner_index` completed. */
[[nodiscard]] static bool evaluate_completed(void *context, size_t thread_index, size_t owner_index,
                                             sumac_error *err)
{
    sumac_window *window = context;
    window_thread *owner = &window->threads[owner_index];
    while (owner->completed_count)
        if (!evaluate_and_destroy(window, thread_index, &owner->completed[--owner->completed_count], err))
            return false;
    return true;
}

static void complete_open_partition(sumac_window *window, size_t thread_index)
{
    window_thread *thread = &window->threads[thread_index];
    if (window->open_partition)
        thread->completed[thread->completed_count++] = window->open_partition;
    window->open_partition = nullptr;
}

/* `entries` are rows of one partition. */
[[nodiscard]] static bool copy_entries(sumac_window *window, size_t thread_index,
                                       const sumac_sort_entry *entries, size_t count, sumac_error *err)
{
    if (window->open_partition && !window_rows_accepts(window->open_partition, entries->record))
        complete_open_partition(window, thread_index);
    if (!window->open_partition)
        window->open_partition = window_rows_new(&window->layout);
    return window_rows_append(window->open_partition, entries, count, err);
}

/* Returns the first index for which membership in the partition of `record` equals `is_member`. */
static size_t search_partition(const sumac_sort_entry *entries, size_t count, const sumac_record *record,
                               bool is_member)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if ((window_compare_records(entries[middle].record, record) != BOUNDARY_PARTITION) == is_member)
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

[[nodiscard]] static bool process_run(void *context, size_t thread_index, const sumac_sort_entry *entries,
                                      size_t count, sumac_error *err)
{
    sumac_window *window = context;
    size_t first_end = search_partition(entries, count, entries[0].record, false);
    size_t last_start = MAX(first_end, search_partition(entries, count, entries[count - 1].record, true));
    if (!evaluate_completed(window, thread_index, thread_index, err))
        return false;
    if (first_end < last_start) {
        sumac_window_rows *rows =
            window_rows_from_entries(&window->layout, entries + first_end, last_start - first_end);
        if (!evaluate_and_destroy(window, thread_index, &rows, err))
            return false;
    }
    if (!sorter_wait_for_preceding_runs(window->sorter, thread_index))
        return true;
    return copy_entries(window, thread_index, entries, first_end, err) &&
           (last_start == count ||
            copy_entries(window, thread_index, entries + last_start, count - last_start, err));
}

bool window_drain(sumac_window *window, sumac_window_output_fn *on_rows, void *context, sumac_error *err)
{
    size_t thread_count = window->layout.exec->thread_count;
    window->on_rows = on_rows;
    window->context = context;
    if (!sorter_drain(window->sorter, process_run, window, err))
        return false;
    sorter_destroy(&window->sorter);
    return parallel_run(thread_count, thread_count, evaluate_completed, window, err) &&
           (!window->open_partition || evaluate_and_destroy(window, 0, &window->open_partition, err));
}
