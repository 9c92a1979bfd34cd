#include "common/exec/window/window_table.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/base/parallel.h"
#include "common/exec/window/partition_totals.h"
#include "common/exec/window/window_aggregate.h"
#include "common/exec/window/window_scan.h"

/* Fewer rows take less time to evaluate than starting a thread. */
constexpr size_t MIN_TASK_ROWS = 8 * BATCH_ROWS;
constexpr size_t PREFETCH_DISTANCE = 32;

typedef struct {
    alignas(64) sumac_arena arena; /* the texts and wide numbers of inputs and results */
    size_t next_row;               /* the sorted row of the next result */
} table_thread;

struct sumac_window_table {
    sumac_window_layout layout;
    size_t row_count, key_count;
    sumac_key_encoder **encoders;
    sumac_vector *inputs, *results;
    sumac_permutation permutation;
    uint8_t *boundaries;
    table_thread *threads;
    size_t task_count;
    size_t *task_starts;         /* the first sorted row of each task, then the row count */
    atomic_size_t charged_bytes; /* the table's part of the buffer pool */
    atomic_bool is_too_large;
};

static size_t get_value_bytes(sumac_type type, bool is_compared)
{
    return type_is_text(type) ? sizeof(sumac_text) + (is_compared ? sizeof(int64_t) : 0) : sizeof(int64_t);
}

static sumac_vector map_array(sumac_type type, bool is_compared, size_t row_count)
{
    return (sumac_vector){.type = type,
                          .cells = type_is_text(type) ? mem_map(row_count * sizeof(sumac_text)) : nullptr,
                          .words = !type_is_text(type) || is_compared ? mem_map(row_count * sizeof(int64_t))
                                                                      : nullptr};
}

static void unmap_arrays(sumac_vector *arrays, size_t array_count, size_t row_count)
{
    for (sumac_vector *array = arrays; array < arrays + array_count; array++) {
        mem_unmap((void *)array->cells, row_count * sizeof *array->cells);
        mem_unmap((void *)array->words, row_count * sizeof *array->words);
        *array = (sumac_vector){};
    }
}

static size_t get_result_row_bytes(const sumac_window_pass *pass)
{
    size_t row_bytes = 0;
    for (size_t i = 0; i < pass->call_count; i++)
        row_bytes += get_value_bytes(pass->calls[i].type, false);
    return row_bytes;
}

/* The results are written beside either the permutation or, if there is no sort, the codes. */
static size_t get_peak_row_bytes(const sumac_window_pass *pass, size_t key_count)
{
    size_t row_bytes = sizeof(uint8_t);
    for (size_t i = 0; i < pass->inputs.count; i++)
        row_bytes += get_value_bytes(pass->inputs.items[i].type, pass->inputs.items[i].is_compared);
    size_t code_bytes = key_count * sizeof(uint64_t);
    return row_bytes + MAX(code_bytes + CODE_SORT_BYTES_PER_ROW,
                           MAX(code_bytes, CODE_SORT_BYTES_PER_ROW / 2) + get_result_row_bytes(pass));
}

static void charge_pool(sumac_window_table *table, size_t added_bytes)
{
    sumac_buffer_pool *pool = table->layout.exec->pool;
    if (added_bytes == 0)
        return;
    table->charged_bytes += added_bytes;
    if ((pool->used_bytes += added_bytes) > pool->limit_bytes)
        table->is_too_large = true;
}

static void set_charge(sumac_window_table *table, size_t retained_bytes)
{
    table->layout.exec->pool->used_bytes += retained_bytes - table->charged_bytes;
    table->charged_bytes = retained_bytes;
}

sumac_window_table *window_table_new(const sumac_window_pass *pass, sumac_window_operands ties,
                                     uint64_t row_count, const sumac_time_rules *rules,
                                     const sumac_exec_context *exec)
{
    size_t key_count = pass->partition.count + pass->order.count + ties.count;
    size_t peak_bytes = row_count * get_peak_row_bytes(pass, key_count);
    if (row_count > CODE_SORT_MAX_ROWS || exec->pool->used_bytes + peak_bytes > exec->pool->limit_bytes)
        return nullptr;
    sumac_window_table *table = MEM_NEW(sumac_window_table);
    *table = (sumac_window_table){
        .layout = {pass, pass->inputs.items, pass->inputs.count, rules, exec, exec->table_budget_bytes},
        .row_count = row_count,
        .encoders = MEM_ARRAY(sumac_key_encoder *, key_count),
        .inputs = MEM_ARRAY(sumac_vector, pass->inputs.count),
        .results = MEM_ARRAY(sumac_vector, pass->call_count),
        .boundaries = mem_map(row_count),
        .threads = mem_map(exec->thread_count * sizeof(table_thread))};
    charge_pool(table, peak_bytes);
    const sumac_window_operands keys[] = {
        [KEY_PARTITION] = pass->partition, [KEY_ORDER] = pass->order, [KEY_TIE] = ties};
    for (size_t role = 0; role < countof(keys); role++)
        for (size_t i = 0; i < keys[role].count; i++)
            table->encoders[table->key_count++] =
                key_encoder_new(&keys[role].items[i], (sumac_key_role)role, row_count,
                                2 * exec->table_budget_bytes / key_count, rules, exec);
    for (size_t i = 0; i < pass->inputs.count; i++)
        table->inputs[i] =
            map_array(pass->inputs.items[i].type, pass->inputs.items[i].is_compared, row_count);
    return table;
}

static void free_encoders(sumac_window_table *table)
{
    for (size_t i = 0; i < table->key_count; i++)
        key_encoder_destroy(&table->encoders[i]);
}

/* Frees everything but the results. */
static void free_operands(sumac_window_table *table)
{
    free_encoders(table);
    unmap_arrays(table->inputs, table->layout.column_count, table->row_count);
    permutation_free(&table->permutation);
    mem_unmap(table->boundaries, table->row_count);
    table->boundaries = nullptr;
}

void window_table_destroy(sumac_window_table **table)
{
    sumac_window_table *self = *table;
    if (!self)
        return;
    size_t thread_count = self->layout.exec->thread_count;
    free_operands(self);
    unmap_arrays(self->results, self->layout.pass->call_count, self->row_count);
    for (size_t i = 0; i < thread_count; i++)
        arena_free(&self->threads[i].arena);
    set_charge(self, 0);
    mem_unmap(self->threads, thread_count * sizeof(table_thread));
    free(self->task_starts);
    free(self->encoders);
    free(self->inputs);
    free(self->results);
    free(self);
    *table = nullptr;
}

/* Copies `cells` to `dest`, and to `arena` the bytes of those that lie outside `resident_bytes`. */
static void retain_cells(const sumac_text *cells, size_t count, sumac_text resident_bytes, sumac_text *dest,
                         sumac_arena *arena)
{
    sumac_text previous = TEXT_NULL, copy = TEXT_NULL;
    for (size_t i = 0; i < count; i++) {
        sumac_text cell = cells[i];
        if ((uintptr_t)cell.data - (uintptr_t)resident_bytes.data < resident_bytes.len) {
            dest[i] = cell;
            continue;
        }
        if (cell.data != previous.data || cell.len != previous.len)
            copy = arena_copy(arena, previous = cell);
        dest[i] = copy;
    }
}

static void retain_words(const sumac_vector *values, size_t count, int64_t *dest, sumac_arena *arena)
{
    if (!values->words) {
        for (size_t i = 0; i < count; i++)
            dest[i] = WORD_NULL;
        return;
    }
    bool has_numbers = values->type == TYPE_NUMBER || type_is_text(values->type);
    for (size_t i = 0; i < count; i++) {
        int64_t word = values->words[i];
        dest[i] =
            UNLIKELY(number_get_tag(word) == NUMBER_WIDE && has_numbers) ? number_copy(word, arena) : word;
    }
}

static sumac_encode_status get_status(const sumac_window_table *table)
{
    sumac_encode_status status = table->is_too_large ? ENCODE_TOO_LARGE : ENCODE_OK;
    for (size_t i = 0; i < table->key_count; i++)
        status = MAX(status, key_encoder_get_status(table->encoders[i]));
    return status;
}

sumac_encode_status window_table_add_rows(sumac_window_table *table, size_t thread_index,
                                          const sumac_window_table_rows *rows)
{
    sumac_arena *arena = &table->threads[thread_index].arena;
    size_t old_bytes = arena->total_bytes;
    for (size_t i = 0; i < table->key_count; i++)
        key_encoder_add_rows(table->encoders[i], thread_index, rows->first_row, &rows->keys[i], rows->count);
    for (size_t i = 0; i < table->layout.column_count; i++) {
        sumac_vector array = vector_skip_rows(table->inputs[i], rows->first_row);
        if (array.cells)
            retain_cells(rows->inputs[i].cells, rows->count, rows->resident_bytes, (sumac_text *)array.cells,
                         arena);
        if (array.words)
            retain_words(&rows->inputs[i], rows->count, (int64_t *)array.words, arena);
    }
    charge_pool(table, arena->total_bytes - old_bytes);
    return get_status(table);
}

sumac_encode_status window_table_finish_rows(sumac_window_table *table)
{
    for (size_t i = 0; i < table->key_count && get_status(table) == ENCODE_OK; i++)
        key_encoder_finish(table->encoders[i]);
    sumac_encode_status status = get_status(table);
    for (size_t i = 0; status == ENCODE_RESTART && i < table->key_count; i++)
        key_encoder_restart(table->encoders[i]);
    for (size_t i = 0; status == ENCODE_RESTART && i < table->layout.exec->thread_count; i++)
        arena_recycle(&table->threads[i].arena);
    return status;
}

[[nodiscard]] static bool sort_rows(sumac_window_table *table, const sumac_key_codes *keys, sumac_error *err)
{
    const sumac_window_pass *pass = table->layout.pass;
    uint8_t *levels = MEM_ARRAY(uint8_t, table->key_count);
    memset(levels, BOUNDARY_PARTITION, pass->partition.count);
    if (window_pass_uses_peers(pass))
        memset(levels + pass->partition.count, BOUNDARY_PEERS, pass->order.count);
    const sumac_code_sort sort = {keys, levels, table->key_count, table->row_count,
                                  table->layout.exec->thread_count};
    bool ok = code_sort_rows(&sort, &table->permutation, table->boundaries, err);
    table->boundaries[0] = BOUNDARY_PARTITION;
    free_encoders(table);
    free(levels);
    return ok;
}

static size_t find_partition_start(const sumac_window_table *table, size_t row)
{
    return (size_t)((const uint8_t *)memrchr(table->boundaries, BOUNDARY_PARTITION, row + 1) -
                    table->boundaries);
}

/*
 * Gives each thread an equal range of the sorted rows. A range may start within a partition, at one of its
 * pages, unless every thread would then hold the values of a whole frame.
 */
static void plan_tasks(sumac_window_table *table)
{
    const sumac_window_pass *pass = table->layout.pass;
    bool splits_partitions = true;
    for (size_t i = 0; i < pass->call_count; i++)
        splits_partitions &= !window_call_stores_long_frames(&pass->calls[i]);
    table->task_count = MIN(table->layout.exec->thread_count, table->row_count / MIN_TASK_ROWS + 1);
    table->task_starts = MEM_ARRAY(size_t, table->task_count + 1);
    for (size_t i = 0; i < table->task_count; i++) {
        size_t row = table->row_count * i / table->task_count, start = find_partition_start(table, row);
        table->task_starts[i] = splits_partitions ? row - (row - start) % BATCH_ROWS : start;
    }
    table->task_starts[table->task_count] = table->row_count;
}

/* Stores `count` items, which are those of the sorted rows from `start`, at their rows of `array`. */
ALWAYS_INLINE void scatter_items(const sumac_permutation *permutation, size_t start, const void *items,
                                 size_t item_size, size_t count, const void *array)
{
    if (!permutation->entries) {
        memcpy((char *)array + start * item_size, items, count * item_size);
        return;
    }
    const uint64_t *entries = permutation->entries + start, row_mask = permutation_get_row_mask(permutation);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(
            (const char *)array + (entries[MIN(i + PREFETCH_DISTANCE, count - 1)] & row_mask) * item_size, 1);
        memcpy((char *)array + (entries[i] & row_mask) * item_size, (const char *)items + i * item_size,
               item_size);
    }
}

[[nodiscard]] static bool store_results(void *context, size_t thread_index, const sumac_vector *payload,
                                        const sumac_vector *results, size_t count, sumac_error *err)
{
    (void)payload;
    sumac_window_table *table = context;
    table_thread *thread = &table->threads[thread_index];
    size_t old_bytes = thread->arena.total_bytes;
    for (size_t i = 0; i < table->layout.pass->call_count; i++) {
        const sumac_vector array = table->results[i];
        if (array.cells) {
            sumac_text cells[BATCH_ROWS];
            bool is_computed = !table->layout.pass->calls[i].function; /* else they are inputs */
            if (is_computed)
                retain_cells(results[i].cells, count, (sumac_text){}, cells, &thread->arena);
            scatter_items(&table->permutation, thread->next_row, is_computed ? cells : results[i].cells,
                          sizeof *cells, count, array.cells);
        } else {
            int64_t words[BATCH_ROWS];
            retain_words(&results[i], count, words, &thread->arena);
            scatter_items(&table->permutation, thread->next_row, words, sizeof *words, count, array.words);
        }
    }
    thread->next_row += count;
    charge_pool(table, thread->arena.total_bytes - old_bytes);
    return !table->is_too_large ||
           sumac_fail(err, SUMAC_ELIMIT, nullptr, "the results of a window exceed the buffer pool");
}

[[nodiscard]] static bool run_task(void *context, size_t thread_index, size_t task_index, sumac_error *err)
{
    sumac_window_table *table = context;
    size_t start = table->task_starts[task_index], end = table->task_starts[task_index + 1];
    if (start == end)
        return true;
    size_t origin = find_partition_start(table, start);
    const sumac_window_arrays arrays = {table->inputs, &table->permutation, table->boundaries, origin};
    sumac_window_rows *rows = window_rows_from_arrays(&table->layout, &arrays);
    table->threads[thread_index].next_row = start;
    bool ok = window_scan_rows(&table->layout, rows, (sumac_row_range){start - origin, end - origin},
                               thread_index, store_results, table, err);
    window_rows_destroy(&rows);
    return ok;
}

static void map_results(sumac_window_table *table)
{
    for (size_t i = 0; i < table->layout.pass->call_count; i++)
        table->results[i] = map_array(table->layout.pass->calls[i].type, false, table->row_count);
}

[[nodiscard]] static bool compute_results(sumac_window_table *table, const sumac_key_codes *keys,
                                          sumac_error *err)
{
    const sumac_window_pass *pass = table->layout.pass;
    const sumac_partition_totals totals = {&table->layout, keys, table->inputs, table->row_count};
    map_results(table);
    if (partition_totals_is_applicable(&totals)) {
        for (size_t i = 0; i < pass->call_count; i++)
            if (!partition_totals_compute(&totals, &pass->calls[i], &table->results[i],
                                          &table->threads->arena, err))
                return false;
        return true;
    }
    if (!sort_rows(table, keys, err))
        return false;
    plan_tasks(table);
    return parallel_run(table->layout.exec->thread_count, table->task_count, run_task, table, err);
}

bool window_table_evaluate(sumac_window_table *table, sumac_error *err)
{
    const sumac_window_pass *pass = table->layout.pass;
    size_t thread_count = table->layout.exec->thread_count;
    sumac_key_codes *keys = MEM_ARRAY(sumac_key_codes, table->key_count);
    bool ok = true;
    for (size_t i = 0; ok && i < table->key_count; i++)
        ok = key_encoder_compute_codes(table->encoders[i], &keys[i], err);
    ok = ok && compute_results(table, keys, err);
    free(keys);
    if (!ok)
        return false;
    free_operands(table);
    size_t result_bytes = table->row_count * get_result_row_bytes(pass);
    for (size_t i = 0; i < thread_count; i++)
        result_bytes += table->threads[i].arena.total_bytes;
    set_charge(table, result_bytes);
    return true;
}

sumac_vector window_table_get_results(const sumac_window_table *table, size_t call_index)
{
    return table->results[call_index];
}
