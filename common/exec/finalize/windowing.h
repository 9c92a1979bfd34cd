/*
 * Routes groups through the window passes of a plan, each with an external sort. Columns are indexed as the
 * inputs of `finalize.exprs`.
 */
#pragma once

#include "common/exec/exec_context.h"
#include "common/expr/evaluator.h"

typedef struct sumac_windowing sumac_windowing;

/* Up to BATCH_ROWS groups of one grouping set. Only the columns that later steps read are valid. */
typedef struct {
    const sumac_vector *columns;
    sumac_grouping_set set;
    size_t count;
} sumac_group_rows;

typedef bool sumac_group_rows_fn(void *context, size_t thread_index, const sumac_group_rows *groups,
                                 sumac_error *err);

const sumac_type *windowing_list_column_types(const sumac_plan *plan, sumac_arena *arena);
/* Flags the columns that are read after the last pass. */
void windowing_collect_result_uses(const sumac_plan *plan, uint8_t *uses);
/* Begins a batch of `eval`, an evaluator of `finalize.exprs`, with `vectors` as its columns. */
void windowing_begin_batch(const sumac_plan *plan, const sumac_vector *vectors, sumac_evaluator *eval,
                           sumac_arena *arena);
/* Evaluates `operands` into a new array that has capacity for `extra_count` more vectors. */
sumac_vector *windowing_evaluate_operands(sumac_window_operands operands, bool are_compared,
                                          size_t extra_count, sumac_evaluator *eval, sumac_selection rows,
                                          sumac_arena *arena);

/* Borrows both arguments. */
sumac_windowing *windowing_new(const sumac_plan *plan, const sumac_exec_context *exec);
/* Frees `*windowing` and sets it to NULL. Does nothing if it is already NULL. */
void windowing_destroy(sumac_windowing **windowing);

/* Adds the `rows` of `groups` to a pass. `eval` has begun that batch; the caller checks it for errors. */
[[nodiscard]] bool windowing_add_rows(sumac_windowing *windowing, size_t thread_index, size_t pass_index,
                                      const sumac_group_rows *groups, sumac_selection rows,
                                      sumac_evaluator *eval, sumac_error *err);
/* Executes a pass, and calls `on_rows` concurrently with its groups and their results. */
[[nodiscard]] bool windowing_drain_pass(sumac_windowing *windowing, size_t pass_index,
                                        sumac_group_rows_fn *on_rows, void *context, sumac_error *err);
/* Returns a copy of the columns of `groups` in which the results of the passes from `pass_index` on are NULL.
 */
const sumac_vector *windowing_skip_passes(const sumac_windowing *windowing, size_t pass_index,
                                          const sumac_group_rows *groups, sumac_arena *arena);
