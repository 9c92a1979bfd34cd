#include "common/exec/finalize/pivot_builder.h"

#include "common/agg/keys.h"
#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/base/parallel.h"
#include "common/exec/finalize/pivot_rows.h"
#include "common/exec/sorter.h"

#include <inttypes.h>

/* Above this size a thread's fragments exceed the CPU caches, so they are flushed to the sorter. */
constexpr size_t MAX_THREAD_BYTES = 32 * MIB;

/* Cells are logged in arrival order, and grouped by row only when the thread's fragments are flushed. */
typedef struct {
    /* the row's offset in the group table, in words; the cell's end in `cells` */
    uint32_t row_offset, end_offset;
} cell_log_entry;

typedef struct {
    alignas(64) sumac_group_table rows; /* each row's state is the byte count of its cells */
    sumac_grouping_set set;             /* the grouping set of `rows` */
    sumac_buffer cells;
    cell_log_entry *log;
    size_t log_count, log_capacity;
    uint64_t multi_row_cell_count;
    sumac_buffer key, payload;
    sumac_arena scratch;
} pivot_thread;

struct sumac_pivot_builder {
    const sumac_plan *plan;
    const sumac_exec_context *exec;
    sumac_result_sink sink;
    size_t row_key_count;
    pivot_thread *threads;
    sumac_pivot_columns *columns;
    sumac_sorter *fragment_sorter;
};

sumac_pivot_builder *pivot_builder_new(const sumac_plan *plan, const sumac_exec_context *exec,
                                       sumac_result_sink sink)
{
    sumac_pivot_builder *builder = MEM_NEW(sumac_pivot_builder);
    *builder = (sumac_pivot_builder){.plan = plan,
                                     .exec = exec,
                                     .sink = sink,
                                     .row_key_count = pivot_get_row_key_count(plan),
                                     .threads = mem_map(exec->thread_count * sizeof(pivot_thread)),
                                     .columns = pivot_columns_new(plan, exec->thread_count, exec->seed),
                                     .fragment_sorter = sorter_new(exec, LIMIT_NONE)};
    for (size_t thread_index = 0; thread_index < exec->thread_count; thread_index++)
        group_table_init(&builder->threads[thread_index].rows, sizeof(size_t), exec->seed);
    return builder;
}

static void free_thread_state(pivot_thread *thread)
{
    group_table_free(&thread->rows);
    buffer_free(&thread->cells);
    free(thread->log);
    thread->log = nullptr;
    buffer_free(&thread->key);
    buffer_free(&thread->payload);
    arena_free(&thread->scratch);
}

void pivot_builder_destroy(sumac_pivot_builder **builder)
{
    sumac_pivot_builder *self = *builder;
    if (!self)
        return;
    for (size_t thread_index = 0; thread_index < self->exec->thread_count; thread_index++)
        free_thread_state(&self->threads[thread_index]);
    mem_unmap(self->threads, self->exec->thread_count * sizeof(pivot_thread));
    pivot_columns_destroy(&self->columns);
    sorter_destroy(&self->fragment_sorter);
    free(self);
    *builder = nullptr;
}

static size_t *get_row_state(char *row)
{
    return (size_t *)row;
}

/* Returns a copy of `thread->cells` grouped by row, and sets each row's state to its cells' end offset. */
static char *sort_cells_by_row(pivot_thread *thread)
{
    for (size_t row = 0, start = 0; row < thread->rows.count; row++) {
        size_t *state = get_row_state(group_table_get_group(&thread->rows, row)), len = *state;
        *state = start;
        start += len;
    }
    char *sorted = mem_map(thread->cells.len + 1);
    for (size_t i = 0, start = 0; i < thread->log_count; start = thread->log[i++].end_offset) {
        size_t *end = get_row_state(thread->rows.groups + thread->log[i].row_offset * sizeof(uint64_t));
        memcpy(sorted + *end, thread->cells.data + start, thread->log[i].end_offset - start);
        *end += thread->log[i].end_offset - start;
    }
    return sorted;
}

[[nodiscard]] static bool add_fragment_batch(sumac_pivot_builder *builder, size_t thread_index,
                                             const sumac_group_batch *batch, const char *cells, size_t *start,
                                             sumac_error *err)
{
    const sumac_plan *plan = builder->plan;
    pivot_thread *thread = &builder->threads[thread_index];
    arena_reset(&thread->scratch);
    const sumac_text **parts =
        keys_split_parts(batch->keys, batch->count, builder->row_key_count, &thread->scratch);
    sumac_vector *keys = ARENA_ARRAY(&thread->scratch, sumac_vector, builder->row_key_count);
    for (size_t i = 0; i < builder->row_key_count; i++) {
        const sumac_field *field = &plan->outputs[i].field;
        key_parts_to_values(parts[i], batch->count, field->type, &keys[i], &thread->scratch);
        keys[i] = vector_attach_numbers(keys[i], field->hints, batch->count, &thread->scratch);
    }
    for (size_t row = 0; row < batch->count; row++) {
        thread->key.len = thread->payload.len = 0;
        buffer_reserve(&thread->key, 0);
        ordering_append_keys(keys, builder->row_key_count, row, thread->set, SORT_KEY_AFTER,
                             &plan->input.time_rules, &thread->key);
        pack_varint(&thread->payload, thread->set);
        pack_text(&thread->payload, batch->keys[row]);
        buffer_append(&thread->payload, cells + *start, *get_row_state(batch->groups[row]) - *start);
        *start = *get_row_state(batch->groups[row]);
        if (!sorter_add_record(builder->fragment_sorter, thread_index, buffer_get_text(&thread->key),
                               buffer_get_text(&thread->payload), err))
            return false;
    }
    return true;
}

/* Moves the fragments of thread `thread_index` to the sorter. Also used as a parallel_run task. */
[[nodiscard]] static bool flush_fragments(void *context, size_t caller_index, size_t thread_index,
                                          sumac_error *err)
{
    (void)caller_index;
    sumac_pivot_builder *builder = context;
    pivot_thread *thread = &builder->threads[thread_index];
    char *cells = sort_cells_by_row(thread);
    sumac_group_batch batch;
    bool ok = true;
    for (size_t first = 0, start = 0; ok && first < thread->rows.count; first += batch.count) {
        group_table_read_batch(&thread->rows, first, BATCH_ROWS, &batch);
        ok = add_fragment_batch(builder, thread_index, &batch, cells, &start, err);
    }
    mem_unmap(cells, thread->cells.len + 1);
    group_table_clear(&thread->rows);
    thread->cells.len = thread->log_count = 0;
    return ok;
}

static void pack_cell(const sumac_plan *plan, const sumac_result_rows *groups, size_t row, uint32_t value_id,
                      sumac_buffer *out)
{
    pack_varint(out, (uint64_t)value_id << 1 | (groups->is_hidden && groups->is_hidden[row]));
    for (size_t i = pivot_get_row_key_count(plan); i < plan->output_count; i++)
        pack_value(out, &groups->columns[i], row);
    for (size_t i = 0; value_id == PIVOT_TOTAL_ID && i < plan->finalize.order_count; i++)
        if (plan->finalize.order[i].expr != EXPR_NONE)
            pack_value(out, &groups->order_terms[i], row);
}

static void add_cells(sumac_pivot_builder *builder, pivot_thread *thread, const sumac_result_rows *groups,
                      const uint32_t *value_ids)
{
    const sumac_text **parts = arena_alloc(&thread->scratch, builder->row_key_count * sizeof *parts);
    for (size_t i = 0; i < builder->row_key_count; i++)
        parts[i] = key_parts_from_values(&groups->keys[i], groups->count, &thread->scratch);
    char *rows[BATCH_ROWS];
    group_table_upsert(&thread->rows,
                       keys_join_parts(parts, builder->row_key_count, groups->count, &thread->scratch),
                       groups->count, rows);
    MEM_RESERVE(thread->log, thread->log_capacity, thread->log_count + groups->count);
    for (size_t i = 0; i < groups->count; i++) {
        size_t start = thread->cells.len,
               row_offset = (size_t)(rows[i] - thread->rows.groups) / sizeof(uint64_t);
        pack_cell(builder->plan, groups, i, value_ids[i], &thread->cells);
        *get_row_state(rows[i]) += thread->cells.len - start;
        thread->log[thread->log_count++] =
            (cell_log_entry){(uint32_t)row_offset, (uint32_t)thread->cells.len};
    }
}

bool pivot_builder_add_groups(sumac_pivot_builder *builder, size_t thread_index,
                              const sumac_result_rows *groups, sumac_pivot_group_stats stats,
                              sumac_error *err)
{
    pivot_thread *thread = &builder->threads[thread_index];
    sumac_grouping_set set = groups->rolled_up[0],
                       row_set =
                           set & ((UINT64_C(1) << MIN(builder->row_key_count, GROUPING_SET_MAX_KEYS)) - 1);
    size_t used_bytes = group_table_get_memory_usage(&thread->rows) + 2 * thread->cells.len +
                        thread->log_count * sizeof *thread->log;
    bool is_full = used_bytes > MIN(builder->exec->table_budget_bytes, MAX_THREAD_BYTES);
    if ((is_full || row_set != thread->set) && !flush_fragments(builder, thread_index, thread_index, err))
        return false;
    thread->set = row_set;
    arena_reset(&thread->scratch);

    uint32_t value_ids[BATCH_ROWS];
    if (set == row_set)
        pivot_columns_assign_ids(builder->columns, thread_index, groups->keys + builder->row_key_count,
                                 stats.first_seen, groups->count, value_ids, &thread->scratch);
    else
        memset(value_ids, PIVOT_TOTAL_ID, groups->count * sizeof *value_ids);
    for (size_t i = 0; set == 0 && stats.row_counts && i < groups->count; i++)
        thread->multi_row_cell_count += stats.row_counts[i] > number_make_narrow(1, 0);
    add_cells(builder, thread, groups, value_ids);
    return true;
}

static void report_multi_row_cells(const sumac_pivot_builder *builder)
{
    uint64_t cell_count = 0;
    for (size_t thread_index = 0; thread_index < builder->exec->thread_count; thread_index++)
        cell_count += builder->threads[thread_index].multi_row_cell_count;
    if (cell_count)
        builder->sink.report_note(
            "%" PRIu64 " %s several rows, and only the first is shown; choose with --agg, such as --agg sum",
            cell_count, cell_count == 1 ? "cell has" : "cells have");
}

[[nodiscard]] static bool on_sorted_fragments(void *assemblers, size_t thread_index,
                                              const sumac_sort_entry *entries, size_t count, sumac_error *err)
{
    return pivot_rows_add_run(((sumac_pivot_rows **)assemblers)[thread_index], entries, count, err);
}

[[nodiscard]] static bool assemble_rows(sumac_pivot_builder *builder, const sumac_pivot_layout *layout,
                                        sumac_ordering *ordering, sumac_error *err)
{
    size_t thread_count = builder->exec->thread_count;
    sumac_pivot_rows **assemblers = MEM_ARRAY(sumac_pivot_rows *, thread_count);
    bool ok = true;
    for (size_t thread_index = 0; ok && thread_index < thread_count; thread_index++)
        ok = (assemblers[thread_index] =
                  pivot_rows_new(builder->plan, layout, ordering, thread_index, err)) != nullptr;
    ok = ok && builder->sink.begin(builder->sink.context, &layout->schema, err) &&
         sorter_drain(builder->fragment_sorter, on_sorted_fragments, assemblers, err);
    for (size_t thread_index = 0; thread_index < thread_count; thread_index++)
        pivot_rows_destroy(&assemblers[thread_index]);
    free(assemblers);
    return ok;
}

bool pivot_builder_finish(sumac_pivot_builder *builder, sumac_error *err)
{
    size_t thread_count = builder->exec->thread_count;
    size_t flush_thread_count = builder->threads[0].rows.count > BATCH_ROWS ? thread_count : 1;
    sumac_pivot_layout layout;
    if (!pivot_columns_build_layout(builder->columns, &layout, err) ||
        !parallel_run(flush_thread_count, thread_count, flush_fragments, builder, err))
        return false;
    for (size_t thread_index = 0; thread_index < thread_count; thread_index++)
        free_thread_state(&builder->threads[thread_index]);
    report_multi_row_cells(builder);

    sumac_ordering *ordering =
        ordering_new(builder->plan, &layout.schema, builder->row_key_count, builder->exec, builder->sink);
    ordering_set_source(ordering, sorter_get_sequencer(builder->fragment_sorter));
    bool ok = assemble_rows(builder, &layout, ordering, err);
    sorter_destroy(&builder->fragment_sorter);
    ok = ok && ordering_finish(ordering, err);

    ordering_destroy(&ordering);
    return ok;
}
