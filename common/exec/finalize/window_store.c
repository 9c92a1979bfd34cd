#include "common/exec/finalize/window_store.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/exec/row_store.h"
#include "common/exec/window/window_table.h"

constexpr size_t BLOCK_BYTES = 256 * KIB;

typedef struct {
    alignas(64) sumac_window_store *store;
    sumac_buffer pending; /* batches of groups that are not yet a block */
    sumac_row_reader reader;
    sumac_evaluator *eval;
    sumac_arena scratch;
} store_thread;

struct sumac_window_store {
    const sumac_plan *plan;
    const sumac_exec_context *exec;
    sumac_row_store *rows;
    size_t first_stored, stored_count; /* among the columns of `finalize.exprs` */
    size_t set_column, column_count;
    store_thread *threads;
    sumac_window_operands keys; /* of the groups; rows have none */
    sumac_window_table **tables;
    size_t computed_count; /* the passes whose results are in `tables` */
    uint8_t *uses;         /* the columns that the current step reads */
    sumac_arena arena;

    /* Per-pass state. */
    sumac_window_operands ties;
    atomic_bool is_stopped, has_bad_row;
    const sumac_window_store_reader *reader;
};

/* A subtotal's rolled-up keys sort after all values, which the ties of a window table cannot express. */
static bool supports_plan(const sumac_plan *plan)
{
    const sumac_finalize_plan *finalize = &plan->finalize;
    bool is_supported = finalize->pass_count && !finalize->gaps.is_enabled;
    for (size_t i = 0; i < finalize->pass_count && !plan_has_ordered_rows(plan); i++) {
        const sumac_window_pass *pass = &finalize->passes[i];
        is_supported &= (i == 0 || pass->filter == EXPR_NONE) && !pass->rank_limit &&
                        (plan->set_count == 1 || !window_pass_uses_ties(pass));
    }
    return is_supported;
}

sumac_window_store *window_store_new(const sumac_plan *plan, const sumac_exec_context *exec)
{
    if (!supports_plan(plan))
        return nullptr;
    sumac_window_store *self = MEM_NEW(sumac_window_store);
    *self = (sumac_window_store){.plan = plan,
                                 .exec = exec,
                                 .first_stored = plan_has_ordered_rows(plan),
                                 .set_column = plan->key_count + plan->aggregate_count,
                                 .column_count = plan_get_finalize_column_count(plan),
                                 .threads = mem_map(exec_get_thread_capacity(exec) * sizeof(store_thread))};
    self->stored_count = self->set_column + (plan->set_count > 1) - self->first_stored;
    const sumac_type *types = windowing_list_column_types(plan, &self->arena);
    self->rows = row_store_new(types + self->first_stored, self->stored_count, exec->pool);
    self->tables = ARENA_ARRAY(&self->arena, sumac_window_table *, plan->finalize.pass_count);
    self->uses = ARENA_ARRAY(&self->arena, uint8_t, self->column_count);
    for (size_t i = 0; i < plan_get_sort_key_count(plan) && !plan_has_ordered_rows(plan); i++)
        *ARENA_PUSH(&self->arena, self->keys.items, self->keys.count) =
            (sumac_window_operand){.expr = EXPR_NONE, .type = types[i], .hints = plan->finalize.hints[i]};
    for (size_t i = 0; i < exec_get_thread_capacity(exec); i++)
        self->threads[i].store = self;
    return self;
}

static void free_tables(sumac_window_store *self)
{
    for (size_t i = 0; i < self->plan->finalize.pass_count; i++)
        window_table_destroy(&self->tables[i]);
    self->computed_count = 0;
}

void window_store_destroy(sumac_window_store **store)
{
    sumac_window_store *self = *store;
    if (!self)
        return;
    size_t thread_count = exec_get_thread_capacity(self->exec);
    for (store_thread *thread = self->threads; thread < self->threads + thread_count; thread++) {
        buffer_free(&thread->pending);
        row_reader_free(&thread->reader);
        evaluator_destroy(&thread->eval);
        arena_free(&thread->scratch);
    }
    mem_unmap(self->threads, thread_count * sizeof(store_thread));
    free_tables(self);
    row_store_destroy(&self->rows);
    arena_free(&self->arena);
    free(self);
    *store = nullptr;
}

bool window_store_add_rows(sumac_window_store *store, sumac_text batches, sumac_error *err)
{
    return row_store_append_block(store->rows, batches, err);
}

[[nodiscard]] static bool flush_groups(store_thread *thread, sumac_error *err)
{
    sumac_text batches = buffer_get_text(&thread->pending);
    thread->pending.len = 0;
    return row_store_append_block(thread->store->rows, batches, err);
}

bool window_store_add_groups(sumac_window_store *store, size_t thread_index, const sumac_group_rows *groups,
                             sumac_selection rows, sumac_error *err)
{
    store_thread *thread = &store->threads[thread_index];
    arena_recycle(&thread->scratch);
    sumac_vector *columns = ARENA_ARRAY(&thread->scratch, sumac_vector, store->stored_count);
    for (size_t i = 0; i < store->stored_count; i++)
        columns[i] = vector_gather_rows(groups->columns[i], rows.rows, rows.count, &thread->scratch);
    batch_pack(&(sumac_column_batch){columns, store->stored_count, rows.count}, &thread->pending);
    return thread->pending.len < BLOCK_BYTES || flush_groups(thread, err);
}

/* Returns `count` integers that start at `first` and increase by `step`. */
static sumac_vector make_sequence(uint64_t first, uint64_t step, size_t count, sumac_arena *arena)
{
    sumac_number *numbers = arena_alloc(arena, count * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = number_make_narrow((int64_t)(first + i * step), 0);
    return (sumac_vector){.type = TYPE_NUMBER, .words = numbers};
}

/* Adds the columns that are not stored to those of `batch`. */
static sumac_group_rows complete_columns(store_thread *thread, const sumac_stored_batch *batch)
{
    const sumac_window_store *self = thread->store;
    const sumac_plan *plan = self->plan;
    arena_recycle(&thread->scratch);
    sumac_vector *columns = ARENA_ARRAY(&thread->scratch, sumac_vector, self->column_count);
    memcpy(columns + self->first_stored, batch->columns, self->stored_count * sizeof *columns);
    if (plan_has_ordered_rows(plan) && self->uses[0])
        columns[0] = make_sequence(batch->first_row + 1, 1, batch->row_count, &thread->scratch);
    sumac_grouping_set set = plan->sets[0];
    if (plan->set_count > 1)
        set = (sumac_grouping_set)number_get_coefficient(columns[self->set_column].words[0]);
    else if (self->uses[self->set_column])
        columns[self->set_column] = make_sequence(set, 0, batch->row_count, &thread->scratch);
    for (size_t pass_index = 0; pass_index < self->computed_count; pass_index++) {
        const sumac_window_pass *pass = &plan->finalize.passes[pass_index];
        for (size_t i = 0; i < pass->call_count; i++)
            columns[pass->calls[i].result_column] =
                vector_skip_rows(window_table_get_results(self->tables[pass_index], i), batch->first_row);
    }
    return (sumac_group_rows){columns, set, batch->row_count};
}

[[nodiscard]] static bool load_batch(void *context, const sumac_stored_batch *batch, sumac_error *err)
{
    (void)err;
    store_thread *thread = context;
    sumac_window_store *self = thread->store;
    const sumac_window_pass *pass = &self->plan->finalize.passes[self->computed_count];
    if (self->is_stopped)
        return true;
    sumac_group_rows groups = complete_columns(thread, batch);
    sumac_selection rows = {.count = groups.count};
    sumac_arena *scratch = &thread->scratch;
    if (!thread->eval)
        thread->eval = evaluator_new(self->plan->finalize.exprs, !self->plan->input.no_default_null_tokens);
    windowing_begin_batch(self->plan, groups.columns, thread->eval, scratch);
    sumac_vector *keys =
        ARENA_ARRAY(scratch, sumac_vector, pass->partition.count + pass->order.count + self->ties.count);
    sumac_vector *key = keys;
    for (size_t i = 0; i < pass->partition.count; i++)
        *key++ = evaluator_compute_vector(thread->eval, pass->partition.items[i].expr, rows);
    for (size_t i = 0; i < pass->order.count; i++)
        *key++ = evaluator_compute_vector(thread->eval, pass->order.items[i].expr, rows);
    memcpy(key, groups.columns, self->ties.count * sizeof *key);
    const sumac_window_table_rows operands = {
        batch->first_row, rows.count, keys,
        windowing_evaluate_operands(pass->inputs, false, 0, thread->eval, rows, scratch),
        batch->resident_bytes};
    if (evaluator_get_bad_rows(thread->eval))
        self->has_bad_row = self->is_stopped = true;
    else if (window_table_add_rows(self->tables[self->computed_count], (size_t)(thread - self->threads),
                                   &operands) != ENCODE_OK)
        self->is_stopped = true;
    return true;
}

[[nodiscard]] static bool load_block(void *context, size_t thread_index, size_t block_index, sumac_error *err)
{
    sumac_window_store *self = context;
    store_thread *thread = &self->threads[thread_index];
    return self->is_stopped || row_store_read_block(self->rows, block_index, self->uses + self->first_stored,
                                                    &thread->reader, load_batch, thread, err);
}

/* Computes the next pass and increments `computed_count`, unless that needs the external sort. */
[[nodiscard]] static bool compute_pass(sumac_window_store *self, sumac_error *err)
{
    const sumac_plan *plan = self->plan;
    const sumac_window_pass *pass = &plan->finalize.passes[self->computed_count];
    self->ties = window_pass_uses_ties(pass) ? self->keys : (sumac_window_operands){};
    memset(self->uses, 0, self->column_count);
    memset(self->uses, 1, self->ties.count);
    self->uses[self->set_column] = plan->set_count > 1;
    window_pass_collect_uses(pass, plan->finalize.exprs, self->uses);
    sumac_window_table *table = self->tables[self->computed_count] = window_table_new(
        pass, self->ties, row_store_get_row_count(self->rows), &plan->input.time_rules, self->exec);
    sumac_encode_status status = table ? ENCODE_RESTART : ENCODE_TOO_LARGE;
    while (status == ENCODE_RESTART) {
        self->is_stopped = false;
        if (!parallel_run(self->exec->thread_count, row_store_get_block_count(self->rows), load_block, self,
                          err))
            return false;
        if (self->has_bad_row)
            return true;
        status = window_table_finish_rows(table);
    }
    if (status != ENCODE_OK)
        return true;
    bool ok = window_table_evaluate(table, err);
    self->computed_count += ok;
    return ok || err->code == SUMAC_ELIMIT;
}

bool window_store_compute(sumac_window_store *store, bool *has_results, sumac_error *err)
{
    size_t pass_count = store->plan->finalize.pass_count;
    for (size_t i = 0; i < store->exec->thread_count; i++)
        if (!flush_groups(&store->threads[i], err))
            return false;
    for (size_t i = 0; i < pass_count && store->computed_count == i && row_store_get_row_count(store->rows);
         i++)
        if (!compute_pass(store, err))
            return false;
    *has_results = store->computed_count == pass_count;
    if (!*has_results)
        free_tables(store);
    return true;
}

[[nodiscard]] static bool read_batch(void *context, const sumac_stored_batch *batch, sumac_error *err)
{
    store_thread *thread = context;
    const sumac_window_store *self = thread->store;
    sumac_group_rows groups = complete_columns(thread, batch);
    for (size_t i = self->set_column + 1; i < self->column_count;
         i++) /* the bytes of results are scattered */
        for (size_t row = 0; groups.columns[i].cells && row < groups.count; row++)
            __builtin_prefetch(groups.columns[i].cells[row].data);
    return self->reader->on_rows(self->reader->context, (size_t)(thread - self->threads), &groups, err);
}

[[nodiscard]] static bool read_block(void *context, size_t thread_index, size_t block_index, sumac_error *err)
{
    sumac_window_store *self = context;
    store_thread *thread = &self->threads[thread_index];
    return row_store_read_block(self->rows, block_index, self->uses + self->first_stored, &thread->reader,
                                read_batch, thread, err) &&
           self->reader->end_run(self->reader->context, thread_index, err);
}

bool window_store_read_rows(sumac_window_store *store, const sumac_window_store_reader *reader,
                            sumac_error *err)
{
    memset(store->uses, !store->computed_count, store->column_count);
    store->uses[store->set_column] = store->plan->set_count > 1;
    windowing_collect_result_uses(store->plan, store->uses);
    store->reader = reader;
    return sequencer_run(reader->sequencer, store->exec->thread_count, row_store_get_block_count(store->rows),
                         read_block, store, err);
}
