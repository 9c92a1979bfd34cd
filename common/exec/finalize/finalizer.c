#include "common/exec/finalize/finalizer.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/exec/finalize/ordering.h"
#include "common/exec/finalize/pivot_builder.h"
#include "common/expr/evaluator.h"

typedef struct {
    alignas(64) sumac_evaluator *eval;
    sumac_arena scratch;
} finalizer_thread;

struct sumac_finalizer {
    const sumac_plan *plan;
    size_t thread_count;
    finalizer_thread *threads;
    sumac_result_schema schema;
    sumac_ordering *ordering; /* exactly one of `ordering` and `pivot_builder` is set */
    sumac_pivot_builder *pivot_builder;
    sumac_windowing *windowing;       /* NULL without window passes */
    sumac_window_store *window_store; /* receives the groups of the first pass, unless it is NULL */
    size_t pass_index;                /* the pass that receives the groups, or the pass count */
    sumac_arena arena;
};

sumac_finalizer *finalizer_new(const sumac_plan *plan, const sumac_exec_context *exec, sumac_result_sink sink,
                               sumac_error *err)
{
    sumac_finalizer *finalizer = MEM_NEW(sumac_finalizer);
    finalizer->plan = plan;
    finalizer->thread_count = exec->thread_count;
    finalizer->threads = mem_map(exec->thread_count * sizeof(finalizer_thread));
    for (size_t thread_index = 0; thread_index < exec->thread_count; thread_index++)
        finalizer->threads[thread_index].eval =
            evaluator_new(plan->finalize.exprs, !plan->input.no_default_null_tokens);
    if (plan->finalize.pass_count)
        finalizer->windowing = windowing_new(plan, exec);
    if (!plan_has_ordered_rows(plan))
        finalizer->window_store = window_store_new(plan, exec);
    if (plan->pivot.on_key_count) {
        finalizer->pivot_builder = pivot_builder_new(plan, exec, sink);
        return finalizer;
    }
    finalizer->schema = plan_get_result_schema(plan, &finalizer->arena);
    finalizer->ordering = ordering_new(plan, &finalizer->schema, plan_get_sort_key_count(plan), exec, sink);
    if (!sink.begin(sink.context, &finalizer->schema, err))
        finalizer_destroy(&finalizer);
    return finalizer;
}

void finalizer_destroy(sumac_finalizer **finalizer)
{
    sumac_finalizer *self = *finalizer;
    if (!self)
        return;
    for (size_t thread_index = 0; thread_index < self->thread_count; thread_index++) {
        evaluator_destroy(&self->threads[thread_index].eval);
        arena_free(&self->threads[thread_index].scratch);
    }
    mem_unmap(self->threads, self->thread_count * sizeof(finalizer_thread));
    window_store_destroy(&self->window_store);
    windowing_destroy(&self->windowing);
    ordering_destroy(&self->ordering);
    pivot_builder_destroy(&self->pivot_builder);
    arena_free(&self->arena);
    free(self);
    *finalizer = nullptr;
}

static int64_t *repeat_word(int64_t word, size_t count, sumac_arena *arena)
{
    int64_t *words = arena_alloc(arena, count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = word;
    return words;
}

/* Returns `groups` with its grouping set as a column. */
static sumac_group_rows add_set_column(const sumac_finalizer *finalizer, finalizer_thread *thread,
                                       sumac_group_rows groups)
{
    const sumac_plan *plan = finalizer->plan;
    size_t set_column = plan->key_count + plan->aggregate_count,
           column_count = plan_get_finalize_column_count(plan);
    sumac_vector *vectors = ARENA_ARRAY(&thread->scratch, sumac_vector, column_count);
    memcpy(vectors, groups.columns, (finalizer->pass_index ? column_count : set_column) * sizeof *vectors);
    vectors[set_column] = (sumac_vector){
        .type = TYPE_NUMBER,
        .words = repeat_word(number_make_narrow((int64_t)groups.set, 0), groups.count, &thread->scratch)};
    groups.columns = vectors;
    return groups;
}

static sumac_selection invert_selection(sumac_selection rows, size_t count, sumac_arena *arena)
{
    uint16_t *other_rows = arena_alloc(arena, count * sizeof *other_rows);
    for (size_t row = 0, index = 0; row < count; row++) {
        if (index < rows.count && selection_get_row(rows, index) == row)
            index++;
        else
            other_rows[row - index] = (uint16_t)row;
    }
    return (sumac_selection){other_rows, count - rows.count};
}

static sumac_vector evaluate_optional_expr(finalizer_thread *thread, sumac_expr expr, sumac_selection rows)
{
    return expr == EXPR_NONE ? (sumac_vector){} : evaluator_compute_vector(thread->eval, expr, rows);
}

[[nodiscard]] static bool check_eval_errors(const finalizer_thread *thread, size_t count, sumac_error *err)
{
    const bool *bad_rows = evaluator_get_bad_rows(thread->eval);
    if (!bad_rows)
        return true;
    evaluator_get_row_error(thread->eval, (size_t)((const bool *)memchr(bad_rows, true, count) - bad_rows),
                            err);
    if (!err->hint[0] || strstr(err->hint, "--skip-bad")) /* --skip-bad does not apply to groups */
        sumac_set_hint(err, "Exclude these values with --where, or convert them with TRY_CAST.");
    return sumac_add_context(err, "in the result");
}

/* Computes the outputs of the `rows` of `groups`. A hidden group only orders its children. */
[[nodiscard]] static bool output_groups(sumac_finalizer *finalizer, size_t thread_index,
                                        const sumac_group_rows *groups, sumac_selection rows, bool are_hidden,
                                        sumac_error *err)
{
    const sumac_plan *plan = finalizer->plan;
    finalizer_thread *thread = &finalizer->threads[thread_index];
    sumac_arena *scratch = &thread->scratch;
    const bool *is_hidden = are_hidden ? memset(arena_alloc(scratch, rows.count), true, rows.count) : nullptr;
    sumac_vector *outputs = ARENA_ARRAY(scratch, sumac_vector, plan->output_count);
    sumac_vector *keys = ARENA_ARRAY(scratch, sumac_vector, plan->key_count);
    sumac_vector *order_terms = ARENA_ARRAY(scratch, sumac_vector, plan->finalize.order_count);
    for (size_t i = 0; i < plan->output_count; i++)
        outputs[i] = evaluate_optional_expr(thread, plan->outputs[i].expr, rows);
    for (size_t i = 0; i < plan_get_sort_key_count(plan); i++)
        keys[i] =
            vector_attach_numbers(vector_gather_rows(groups->columns[i], rows.rows, rows.count, scratch),
                                  plan->finalize.hints[i], rows.count, scratch);
    for (size_t i = 0; i < plan->finalize.order_count; i++)
        order_terms[i] =
            vector_attach_numbers(evaluate_optional_expr(thread, plan->finalize.order[i].expr, rows),
                                  plan->finalize.order[i].hints, rows.count, scratch);
    sumac_pivot_group_stats stats = {evaluate_optional_expr(thread, plan->pivot.first_position, rows).words,
                                     evaluate_optional_expr(thread, plan->pivot.cell_row_count, rows).words};
    if (!check_eval_errors(thread, groups->count, err))
        return false;

    const uint64_t *rolled_up = (const uint64_t *)repeat_word((int64_t)groups->set, rows.count, scratch);
    sumac_result_rows result = {rows.count, outputs, keys, order_terms, rolled_up, is_hidden};
    return finalizer->pivot_builder
               ? pivot_builder_add_groups(finalizer->pivot_builder, thread_index, &result, stats, err)
               : ordering_add_rows(finalizer->ordering, thread_index, &result, err);
}

/* Filters `input`, and passes it to the next window pass, or else to the output. */
[[nodiscard]] static bool process_groups(void *context, size_t thread_index, const sumac_group_rows *input,
                                         sumac_error *err)
{
    sumac_finalizer *finalizer = context;
    const sumac_plan *plan = finalizer->plan;
    finalizer_thread *thread = &finalizer->threads[thread_index];
    size_t pass_index = finalizer->pass_index;
    bool has_pass = pass_index < plan->finalize.pass_count;
    arena_reset(&thread->scratch);
    sumac_group_rows groups = add_set_column(finalizer, thread, *input);
    windowing_begin_batch(plan, groups.columns, thread->eval, &thread->scratch);

    sumac_selection rows = {.count = groups.count};
    sumac_expr filter = has_pass ? plan->finalize.passes[pass_index].filter : plan->finalize.having;
    if (filter != EXPR_NONE)
        rows = evaluator_filter_rows(thread->eval, filter, rows);
    if (rows.count && !(finalizer->window_store ? window_store_add_groups(finalizer->window_store,
                                                                          thread_index, &groups, rows, err)
                        : has_pass ? windowing_add_rows(finalizer->windowing, thread_index, pass_index,
                                                        &groups, rows, thread->eval, err)
                                   : output_groups(finalizer, thread_index, &groups, rows, false, err)))
        return false;
    if (!check_eval_errors(thread, groups.count, err))
        return false;
    if (rows.count == groups.count || groups.set == 0 || !plan->finalize.orders_siblings)
        return true;
    rows = invert_selection(rows, groups.count, &thread->scratch);
    if (has_pass) {
        groups.columns = windowing_skip_passes(finalizer->windowing, pass_index, &groups, &thread->scratch);
        windowing_begin_batch(plan, groups.columns, thread->eval, &thread->scratch);
    }
    return output_groups(finalizer, thread_index, &groups, rows, true, err);
}

bool finalizer_add_groups(void *finalizer, size_t thread_index, const sumac_vector *columns,
                          sumac_grouping_set set, size_t count, sumac_error *err)
{
    return process_groups(finalizer, thread_index, &(sumac_group_rows){columns, set, count}, err);
}

bool finalizer_add_part(sumac_finalizer *finalizer, size_t thread_index, sumac_text bytes, sumac_error *err)
{
    return finalizer->ordering ? ordering_add_part(finalizer->ordering, thread_index, bytes, err)
                               : fail_malformed_partial(err);
}

void finalizer_adopt_rows(sumac_finalizer *finalizer, sumac_window_store **store)
{
    finalizer->window_store = *store;
    *store = nullptr;
}

[[nodiscard]] static bool end_run(void *context, size_t thread_index, sumac_error *err)
{
    sumac_finalizer *finalizer = context;
    return !plan_has_ordered_rows(finalizer->plan) ||
           ordering_end_run(finalizer->ordering, thread_index, err);
}

/* Passes the stored rows to the output if their windows fit in memory, or else to the first external pass. */
[[nodiscard]] static bool drain_window_store(sumac_finalizer *finalizer, sumac_error *err)
{
    sumac_window_store *store = finalizer->window_store;
    finalizer->window_store = nullptr;
    sumac_window_store_reader reader = {process_groups, end_run, finalizer,
                                        sequencer_new(finalizer->thread_count)};
    bool has_results = false, ok = window_store_compute(store, &has_results, err);
    if (has_results)
        finalizer->pass_index = finalizer->plan->finalize.pass_count;
    if (has_results && plan_has_ordered_rows(finalizer->plan))
        ordering_set_source(finalizer->ordering, reader.sequencer);
    ok = ok && window_store_read_rows(store, &reader, err);
    sequencer_destroy(&reader.sequencer);
    window_store_destroy(&store);
    return ok;
}

bool finalizer_finish(sumac_finalizer *finalizer, sumac_error *err)
{
    if (finalizer->window_store && !drain_window_store(finalizer, err))
        return false;
    while (finalizer->pass_index < finalizer->plan->finalize.pass_count)
        if (!windowing_drain_pass(finalizer->windowing, finalizer->pass_index++, process_groups, finalizer,
                                  err))
            return false;
    return finalizer->pivot_builder ? pivot_builder_finish(finalizer->pivot_builder, err)
                                    : ordering_finish(finalizer->ordering, err);
}
