#include "common/exec/window/partition_totals.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/base/parallel.h"
#include "common/batch/batch.h"
#include "common/exec/window/word_aggregate.h"

constexpr unsigned MAX_INDEX_BITS = 17;
/* Each task has a state for every partition, so it takes at least this many rows for each. */
constexpr size_t MIN_ROWS_PER_STATE = 4;
constexpr size_t MIN_TASK_ROWS = 8 * BATCH_ROWS;
/* An upper bound on the memory of a state and its result, but for long texts. */
constexpr size_t STATE_BYTES = 128;

typedef struct {
    alignas(64) char *states;
    sumac_arena heap;
} task_states;

typedef struct {
    const sumac_partition_totals *totals;
    const sumac_window_call *call;
    const sumac_agg_ops *ops;
    size_t state_count, task_count;
    task_states *tasks;
    sumac_agg_results state_results;
    const sumac_vector *results;
} totals_state;

static unsigned count_index_bits(const sumac_partition_totals *totals)
{
    unsigned bit_count = 0;
    for (size_t i = 0; i < totals->layout->pass->partition.count; i++)
        bit_count += totals->keys[i].bit_count;
    return bit_count;
}

bool partition_totals_is_applicable(const sumac_partition_totals *totals)
{
    const sumac_window_pass *pass = totals->layout->pass;
    for (const sumac_window_call *call = pass->calls; call < pass->calls + pass->call_count; call++)
        if (call->function || call->start.kind != BOUND_UNBOUNDED || call->end.kind != BOUND_UNBOUNDED ||
            call->filter != WINDOW_NO_INPUT || !word_aggregator_supports_call(call))
            return false;
    unsigned bit_count = count_index_bits(totals);
    return bit_count <= MAX_INDEX_BITS && MIN_ROWS_PER_STATE << bit_count <= totals->row_count &&
           STATE_BYTES << bit_count <= totals->layout->exec->table_budget_bytes;
}

static void compute_state_indexes(const sumac_partition_totals *totals, size_t start, size_t count,
                                  uint64_t *restrict indexes)
{
    memset(indexes, 0, count * sizeof *indexes);
    for (size_t key_index = 0; key_index < totals->layout->pass->partition.count; key_index++) {
        const sumac_key_codes key = totals->keys[key_index];
        for (size_t i = 0; i < count; i++)
            indexes[i] = indexes[i] << key.bit_count | key.codes[start + i];
    }
}

static sumac_row_range get_task_rows(const totals_state *self, size_t task_index)
{
    size_t row_count = self->totals->row_count;
    return (sumac_row_range){row_count * task_index / self->task_count,
                             row_count * (task_index + 1) / self->task_count};
}

/* Returns the states of a task at `indexes`, or the consecutive ones from `start` if that is NULL. */
static sumac_agg_states select_states(const totals_state *self, size_t task_index, const uint64_t *indexes,
                                      size_t start, size_t count, char **groups)
{
    task_states *task = &self->tasks[task_index];
    for (size_t i = 0; i < count; i++)
        groups[i] = task->states + (indexes ? indexes[i] : start + i) * self->ops->state_size;
    return (sumac_agg_states){.call = &self->call->aggregate,
                              .groups = groups,
                              .count = count,
                              .heap = &task->heap,
                              .rules = self->totals->layout->rules};
}

[[nodiscard]] static bool update_states(void *context, size_t thread_index, size_t task_index,
                                        sumac_error *err)
{
    (void)thread_index, (void)err;
    const totals_state *self = context;
    self->tasks[task_index].states = mem_calloc(self->state_count, self->ops->state_size);
    uint64_t indexes[BATCH_ROWS];
    char *groups[BATCH_ROWS];
    for (sumac_row_range rows = get_task_rows(self, task_index); rows.start < rows.end;
         rows.start += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, rows.end - rows.start);
        compute_state_indexes(self->totals, rows.start, count, indexes);
        sumac_agg_states states = select_states(self, task_index, indexes, 0, count, groups);
        sumac_vector arg = self->call->arg_count
                               ? vector_skip_rows(self->totals->inputs[self->call->args[0]], rows.start)
                               : (sumac_vector){};
        self->ops->update(&states, &(sumac_agg_rows){.args = &arg});
    }
    return true;
}

/* Merges the states of all tasks into those of the first, and computes their results. */
[[nodiscard]] static bool finalize_states(totals_state *self, sumac_arena *arena, sumac_error *err)
{
    sumac_buffer packed = {};
    char *groups[BATCH_ROWS], *other_groups[BATCH_ROWS];
    bool ok = true;
    for (size_t start = 0; ok && start < self->state_count; start += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, self->state_count - start);
        sumac_agg_states states = select_states(self, 0, nullptr, start, count, groups);
        for (size_t task_index = 1; task_index < self->task_count; task_index++) {
            sumac_agg_states others = select_states(self, task_index, nullptr, start, count, other_groups);
            packed.len = 0;
            self->ops->pack(&others, &packed);
            sumac_cursor in = cursor_from_text(buffer_get_text(&packed));
            self->ops->merge(&states, &in);
        }
        sumac_agg_results out = {.cells = self->state_results.cells + start,
                                 .words = self->state_results.words + start,
                                 .arena = &self->tasks->heap};
        ok = self->call->aggregate.function->finalize(&states, &out, err);
        const sumac_window_results retained = {self->call->type, out.cells, out.words, arena};
        for (size_t i = 0; ok && i < count; i++)
            window_results_set(&retained, i, &(sumac_vector){.cells = out.cells, .words = out.words}, i);
    }
    buffer_free(&packed);
    return ok;
}

[[nodiscard]] static bool gather_results(void *context, size_t thread_index, size_t task_index,
                                         sumac_error *err)
{
    (void)thread_index, (void)err;
    const totals_state *self = context;
    sumac_text *cells = (sumac_text *)self->results->cells;
    int64_t *words = (int64_t *)self->results->words;
    uint64_t indexes[BATCH_ROWS];
    for (sumac_row_range rows = get_task_rows(self, task_index); rows.start < rows.end;
         rows.start += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, rows.end - rows.start);
        compute_state_indexes(self->totals, rows.start, count, indexes);
        for (size_t i = 0; cells && i < count; i++)
            cells[rows.start + i] = self->state_results.cells[indexes[i]];
        for (size_t i = 0; words && i < count; i++)
            words[rows.start + i] = self->state_results.words[indexes[i]];
    }
    return true;
}

bool partition_totals_compute(const sumac_partition_totals *totals, const sumac_window_call *call,
                              const sumac_vector *results, sumac_arena *arena, sumac_error *err)
{
    size_t state_count = (size_t)1 << count_index_bits(totals),
           thread_count = totals->layout->exec->thread_count;
    size_t task_count =
        MIN(thread_count, totals->row_count / MAX(MIN_TASK_ROWS, MIN_ROWS_PER_STATE * state_count) + 1);
    totals_state self = {.totals = totals,
                         .call = call,
                         .ops = call->aggregate.function->ops,
                         .state_count = state_count,
                         .task_count = task_count,
                         .tasks = mem_map(task_count * sizeof(task_states)),
                         .state_results = {.cells = MEM_ARRAY(sumac_text, state_count),
                                           .words = MEM_ARRAY(int64_t, state_count)},
                         .results = results};
    bool ok = parallel_run(thread_count, task_count, update_states, &self, err) &&
              finalize_states(&self, arena, err) &&
              parallel_run(thread_count, task_count, gather_results, &self, err);
    for (size_t i = 0; i < task_count; i++) {
        free(self.tasks[i].states);
        arena_free(&self.tasks[i].heap);
    }
    mem_unmap(self.tasks, task_count * sizeof(task_states));
    free(self.state_results.cells);
    free(self.state_results.words);
    return ok;
}
