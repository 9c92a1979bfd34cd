#include "common/exec/finalize/windowing.h"

#include "common/base/memory.h"
#include "common/batch/batch.h"
#include "common/exec/finalize/gap_filler.h"
#include "common/exec/finalize/ordering.h"
#include "common/exec/rank_filter.h"
#include "common/exec/window/window.h"

typedef struct {
    sumac_window *window;
    size_t *payload_columns; /* the columns that exist before the pass and are read after it */
    size_t payload_count;
} pass_state;

typedef struct {
    sumac_arena input_arena, output_arena;
    sumac_buffer tie_keys;
    sumac_rank_filter *rank_filter; /* for the last pass, if it has a rank limit */
    char padding[64];               /* keeps threads on separate cache lines */
} windowing_thread;

struct sumac_windowing {
    const sumac_plan *plan;
    size_t thread_count, column_count, set_column;
    windowing_thread *threads;
    pass_state *passes;
    sumac_gap_filler *gap_filler; /* or NULL */
    sumac_arena arena;

    /* Used only by windowing_drain_pass. */
    size_t pass_index;
    sumac_group_rows_fn *on_rows;
    void *context;
};

static void collect_optional_uses(const sumac_plan *plan, sumac_expr expr, uint8_t *uses)
{
    if (expr != EXPR_NONE)
        expr_pool_collect_uses(plan->finalize.exprs, expr, uses);
}

void windowing_collect_result_uses(const sumac_plan *plan, uint8_t *uses)
{
    memset(uses, 1, plan_get_sort_key_count(plan));
    for (size_t i = 0; i < plan->output_count; i++)
        collect_optional_uses(plan, plan->outputs[i].expr, uses);
    for (size_t i = 0; i < plan->finalize.order_count; i++)
        collect_optional_uses(plan, plan->finalize.order[i].expr, uses);
    collect_optional_uses(plan, plan->finalize.having, uses);
    collect_optional_uses(plan, plan->pivot.first_position, uses);
    collect_optional_uses(plan, plan->pivot.cell_row_count, uses);
}

const sumac_type *windowing_list_column_types(const sumac_plan *plan, sumac_arena *arena)
{
    sumac_type *types = ARENA_ARRAY(arena, sumac_type, plan_get_finalize_column_count(plan));
    for (size_t i = 0; i < plan->key_count; i++)
        types[i] = expr_pool_get_type(plan->exprs, plan->keys[i]);
    for (size_t i = 0; i < plan->aggregate_count; i++)
        types[plan->key_count + i] = aggregate_get_result_type(&plan->aggregates[i]);
    types[plan->key_count + plan->aggregate_count] = TYPE_NUMBER;
    for (size_t i = plan->finalize.gaps.is_enabled; i < plan->finalize.pass_count; i++)
        for (size_t j = 0; j < plan->finalize.passes[i].call_count; j++)
            types[plan->finalize.passes[i].calls[j].result_column] = plan->finalize.passes[i].calls[j].type;
    return types;
}

static bool is_gap_pass(const sumac_windowing *windowing, size_t pass_index)
{
    return pass_index == 0 && windowing->gap_filler;
}

sumac_windowing *windowing_new(const sumac_plan *plan, const sumac_exec_context *exec)
{
    sumac_windowing *self = MEM_NEW(sumac_windowing);
    *self = (sumac_windowing){.plan = plan,
                              .thread_count = exec->thread_count,
                              .column_count = plan_get_finalize_column_count(plan),
                              .set_column = plan->key_count + plan->aggregate_count,
                              .threads = MEM_ARRAY(windowing_thread, exec->thread_count),
                              .passes = MEM_ARRAY(pass_state, plan->finalize.pass_count),
                              .gap_filler = plan->finalize.gaps.is_enabled ? gap_filler_new(plan) : nullptr};
    const sumac_type *types = windowing_list_column_types(plan, &self->arena);
    sumac_type *payload_types = ARENA_ARRAY(&self->arena, sumac_type, self->column_count);
    uint8_t *uses = ARENA_ARRAY(&self->arena, uint8_t, self->column_count);
    windowing_collect_result_uses(plan, uses);
    for (size_t pass_index = plan->finalize.pass_count; pass_index--;) {
        const sumac_window_pass *pass = &plan->finalize.passes[pass_index];
        pass_state *state = &self->passes[pass_index];
        for (size_t i = 0; !is_gap_pass(self, pass_index) && i < pass->call_count; i++)
            uses[pass->calls[i].result_column] = 0;
        uses[self->set_column] = plan->set_count > 1;
        for (size_t column = 0; column < self->column_count; column++) {
            if (!uses[column])
                continue;
            payload_types[state->payload_count] = types[column];
            *ARENA_PUSH(&self->arena, state->payload_columns, state->payload_count) = column;
        }
        state->window = window_new(pass, payload_types, state->payload_count, &plan->input.time_rules, exec);
        window_pass_collect_uses(pass, plan->finalize.exprs, uses);
    }
    const sumac_window_pass *last_pass = &plan->finalize.passes[plan->finalize.pass_count - 1];
    for (size_t i = 0; last_pass->rank_limit && i < exec->thread_count; i++)
        self->threads[i].rank_filter =
            rank_filter_new(last_pass->rank_limit, last_pass->order.items->direction, &plan->input.time_rules,
                            exec->seed, exec->table_budget_bytes / 2);
    return self;
}

void windowing_destroy(sumac_windowing **windowing)
{
    sumac_windowing *self = *windowing;
    if (!self)
        return;
    for (size_t i = 0; i < self->plan->finalize.pass_count; i++)
        window_destroy(&self->passes[i].window);
    for (size_t i = 0; i < self->thread_count; i++) {
        arena_free(&self->threads[i].input_arena);
        arena_free(&self->threads[i].output_arena);
        buffer_free(&self->threads[i].tie_keys);
        rank_filter_destroy(&self->threads[i].rank_filter);
    }
    gap_filler_destroy(&self->gap_filler);
    arena_free(&self->arena);
    free(self->passes);
    free(self->threads);
    free(self);
    *windowing = nullptr;
}

void windowing_begin_batch(const sumac_plan *plan, const sumac_vector *vectors, sumac_evaluator *eval,
                           sumac_arena *arena)
{
    size_t column_count = plan_get_finalize_column_count(plan);
    sumac_column *columns = ARENA_ARRAY(arena, sumac_column, column_count);
    for (size_t i = 0; i < column_count; i++)
        columns[i] =
            (sumac_column){.vector = vectors[i], .style = type_hints_get_style(plan->finalize.hints[i])};
    evaluator_begin_batch(eval, columns);
}

sumac_vector *windowing_evaluate_operands(sumac_window_operands operands, bool are_compared,
                                          size_t extra_count, sumac_evaluator *eval, sumac_selection rows,
                                          sumac_arena *arena)
{
    sumac_vector *vectors = ARENA_ARRAY(arena, sumac_vector, operands.count + extra_count);
    for (size_t i = 0; i < operands.count; i++) {
        vectors[i] = evaluator_compute_vector(eval, operands.items[i].expr, rows);
        if (are_compared || operands.items[i].is_compared)
            vectors[i] = vector_attach_numbers(vectors[i], operands.items[i].hints, rows.count, arena);
    }
    return vectors;
}

/* `payload` starts with the sort keys of the groups. */
static const sumac_text *build_tie_keys(const sumac_plan *plan, windowing_thread *thread,
                                        const sumac_vector *payload, sumac_grouping_set set, size_t count)
{
    size_t key_count = plan_get_sort_key_count(plan);
    sumac_vector *keys = ARENA_ARRAY(&thread->input_arena, sumac_vector, key_count);
    for (size_t i = 0; i < key_count; i++)
        keys[i] = vector_attach_numbers(payload[i], plan->finalize.hints[i], count, &thread->input_arena);
    sumac_text *tie_keys = arena_alloc(&thread->input_arena, count * sizeof *tie_keys);
    sumac_buffer *bytes = &thread->tie_keys;
    bytes->len = 0;
    buffer_reserve(bytes, 0);
    for (size_t row = 0; row < count; row++) {
        size_t start = bytes->len;
        ordering_append_keys(keys, key_count, row, set, SORT_KEY_AFTER, &plan->input.time_rules, bytes);
        tie_keys[row].len = bytes->len - start;
    }
    for (size_t row = 0, start = 0; row < count; start += tie_keys[row++].len)
        tie_keys[row].data = bytes->data + start;
    return tie_keys;
}

bool windowing_add_rows(sumac_windowing *windowing, size_t thread_index, size_t pass_index,
                        const sumac_group_rows *groups, sumac_selection rows, sumac_evaluator *eval,
                        sumac_error *err)
{
    const sumac_window_pass *pass = &windowing->plan->finalize.passes[pass_index];
    const pass_state *state = &windowing->passes[pass_index];
    windowing_thread *thread = &windowing->threads[thread_index];
    sumac_arena *arena = &thread->input_arena;
    arena_recycle(arena);
    if (pass->rank_limit) {
        if (rank_filter_is_full(thread->rank_filter))
            rank_filter_reset(thread->rank_filter);
        sumac_selection indexes =
            rank_filter_select_rows(thread->rank_filter,
                                    windowing_evaluate_operands(pass->partition, false, 0, eval, rows, arena),
                                    pass->partition.count,
                                    windowing_evaluate_operands((sumac_window_operands){pass->order.items, 1},
                                                                true, 0, eval, rows, arena),
                                    rows.count)
                .rows;
        if (indexes.count == 0)
            return true;
        rows = (sumac_selection){
            rows.rows ? gather_items(rows.rows, sizeof *rows.rows, indexes.rows, indexes.count, arena)
                      : indexes.rows,
            indexes.count};
    }
    sumac_vector *columns =
        windowing_evaluate_operands(pass->inputs, false, state->payload_count, eval, rows, arena);
    sumac_vector *payload = columns + pass->inputs.count;
    for (size_t i = 0; i < state->payload_count; i++)
        payload[i] =
            vector_gather_rows(groups->columns[state->payload_columns[i]], rows.rows, rows.count, arena);
    if (is_gap_pass(windowing, pass_index))
        gap_filler_observe_times(windowing->gap_filler, columns[0].words, rows.count);
    sumac_window_input input = {
        .count = rows.count,
        .partition = windowing_evaluate_operands(pass->partition, true, 0, eval, rows, arena),
        .order = windowing_evaluate_operands(pass->order, true, 0, eval, rows, arena),
        .tie_keys = build_tie_keys(windowing->plan, thread, payload, groups->set, rows.count),
        .columns = columns};
    return window_add_rows(state->window, thread_index, &input, err);
}

/* Splits the operator's output into runs of one grouping set. */
[[nodiscard]] static bool emit_rows(void *context, size_t thread_index, const sumac_vector *payload,
                                    const sumac_vector *results, size_t row_count, sumac_error *err)
{
    const sumac_windowing *self = context;
    const sumac_window_pass *pass = &self->plan->finalize.passes[self->pass_index];
    const pass_state *state = &self->passes[self->pass_index];
    bool fills_gaps = is_gap_pass(self, self->pass_index);
    sumac_arena *arena = &self->threads[thread_index].output_arena;
    arena_recycle(arena);
    sumac_vector *columns = ARENA_ARRAY(arena, sumac_vector, self->column_count);
    for (size_t i = 0; i < state->payload_count; i++)
        columns[state->payload_columns[i]] = payload[i];
    for (size_t i = 0; !fills_gaps && i < pass->call_count; i++)
        columns[pass->calls[i].result_column] = results[i];
    for (size_t start = 0; start < row_count;) {
        const int64_t *sets = columns[self->set_column].words;
        sumac_group_rows groups = {
            columns, sets ? (sumac_grouping_set)number_get_coefficient(*sets) : self->plan->sets[0],
            sets ? 1 : row_count};
        while (sets && start + groups.count < row_count && sets[groups.count] == *sets)
            groups.count++;
        if (!self->on_rows(self->context, thread_index, &groups, err) ||
            (fills_gaps && !gap_filler_add_rows(
                               self->gap_filler, thread_index, &groups, results[GAP_ROW_NUMBER].words + start,
                               results[GAP_NEXT_TIME].words + start, self->on_rows, self->context, err)))
            return false;
        for (size_t i = 0; i < self->column_count; i++)
            columns[i] = vector_skip_rows(columns[i], groups.count);
        start += groups.count;
    }
    return true;
}

bool windowing_drain_pass(sumac_windowing *windowing, size_t pass_index, sumac_group_rows_fn *on_rows,
                          void *context, sumac_error *err)
{
    windowing->pass_index = pass_index;
    windowing->on_rows = on_rows;
    windowing->context = context;
    bool ok = (!is_gap_pass(windowing, pass_index) || gap_filler_list_buckets(windowing->gap_filler, err)) &&
              window_drain(windowing->passes[pass_index].window, emit_rows, windowing, err);
    window_destroy(&windowing->passes[pass_index].window);
    return ok;
}

const sumac_vector *windowing_skip_passes(const sumac_windowing *windowing, size_t pass_index,
                                          const sumac_group_rows *groups, sumac_arena *arena)
{
    const sumac_finalize_plan *finalize = &windowing->plan->finalize;
    size_t size = windowing->column_count * sizeof(sumac_vector);
    sumac_vector *columns = memcpy(arena_alloc(arena, size), groups->columns, size);
    for (const sumac_window_pass *pass = finalize->passes + pass_index;
         pass < finalize->passes + finalize->pass_count; pass++)
        for (size_t i = 0; i < pass->call_count; i++)
            columns[pass->calls[i].result_column] =
                vector_make_nulls(pass->calls[i].type, groups->count, arena);
    return columns;
}
