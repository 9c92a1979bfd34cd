/* Selects the rows for which its one expression is true, so that a later operator does not see the others. */
#include "common/base/memory.h"
#include "common/exec/operator.h"

typedef struct {
    const sumac_operator_context *context;
    sumac_evaluator *eval;
    sumac_operator_batch pending;
} filter_state;

static bool is_valid_filter(const sumac_plan *plan, const sumac_operator_plan *spec)
{
    return spec->expr_count == 1 && spec->output_count == 0 &&
           expr_pool_get_type(plan->exprs, spec->exprs[0]) == TYPE_BOOL;
}

static void *create_filter(const sumac_operator_context *context)
{
    filter_state *self = MEM_NEW(filter_state);
    self->context = context;
    self->eval = evaluator_new(context->plan->exprs, !context->plan->input.no_default_null_tokens);
    return self;
}

static void destroy_filter(void *state)
{
    evaluator_destroy(&((filter_state *)state)->eval);
    free(state);
}

static void set_input(void *state, const sumac_operator_batch *input)
{
    filter_state *self = state;
    self->pending = *input;
    if (input->rows.count == 0)
        return;
    evaluator_begin_batch(self->eval, input->columns);
    self->pending.rows = evaluator_filter_rows(self->eval, self->context->spec->exprs[0], input->rows);
    bad_records_add_rejected(self->context->bad_records, input, self->eval);
}

static bool produce_batch(void *state, sumac_operator_batch *output, [[maybe_unused]] sumac_error *err)
{
    filter_state *self = state;
    *output = self->pending;
    self->pending.row_count = 0;
    return true;
}

const sumac_operator_ops filter_operator = {.is_valid = is_valid_filter,
                                            .create = create_filter,
                                            .set_input = set_input,
                                            .next_batch = produce_batch,
                                            .destroy = destroy_filter};
