#include "common/exec/operator.h"

#include "common/base/memory.h"
#include "common/batch/batch.h"
#include "common/plan/grouping.h"

#define DECLARE_OPS(constant, ops) extern const sumac_operator_ops ops;
OPERATORS(DECLARE_OPS)

const sumac_operator_ops *operator_find_ops(sumac_operator_kind kind)
{
#define OPS_ENTRY(constant, ops) [constant] = &(ops),
    static const sumac_operator_ops *const table[OPERATOR_KIND_COUNT] = {OPERATORS(OPS_ENTRY)};
    return table[kind];
}

static void collect_operator_uses(const sumac_plan *plan, const sumac_operator_plan *spec, uint8_t *uses)
{
    for (size_t i = 0; i < spec->input_count; i++)
        uses[spec->input_columns[i]] |=
            1 << (operator_find_ops(spec->kind)->nulls_input_tokens ? USE_VALUE : USE_RAW);
    for (size_t i = 0; i < spec->expr_count; i++)
        expr_pool_collect_uses(plan->exprs, spec->exprs[i], uses);
}

void operators_collect_uses(const sumac_plan *plan, size_t first_operator, uint8_t *uses)
{
    for (size_t i = first_operator; i < plan->operator_count; i++)
        collect_operator_uses(plan, &plan->operators[i], uses);
    if (plan->where != EXPR_NONE)
        expr_pool_collect_uses(plan->exprs, plan->where, uses);
    for (size_t i = 0; i < plan->key_count; i++)
        expr_pool_collect_uses(plan->exprs, plan->keys[i], uses);
    for (size_t i = 0; i < plan->rank_limit.partition_count; i++)
        expr_pool_collect_uses(plan->exprs, plan->rank_limit.partition[i], uses);
    if (plan->rank_limit.limit)
        expr_pool_collect_uses(plan->exprs, plan->rank_limit.term.expr, uses);
    for (size_t i = 0; i < plan->row_order_count; i++)
        expr_pool_collect_uses(plan->exprs, plan->row_order[i].expr, uses);
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sumac_aggregate *call = &plan->aggregates[i];
        for (size_t arg_index = 0; arg_index < aggregate_get_arg_count(call); arg_index++)
            expr_pool_collect_uses(plan->exprs, call->args[arg_index], uses);
        if (call->filter != EXPR_NONE)
            expr_pool_collect_uses(plan->exprs, call->filter, uses);
    }
    for (size_t i = 0; !plan_has_finalizer(plan) && i < plan->output_count; i++)
        expr_pool_collect_uses(plan->exprs, plan->outputs[i].expr, uses);
}

static bool are_indexes_below(const uint32_t *indexes, size_t count, size_t limit)
{
    for (size_t i = 0; i < count; i++)
        if (indexes[i] >= limit)
            return false;
    return true;
}

/* Validates `spec`, and sets `is_produced` for its output columns. */
static bool is_valid_operator(const sumac_plan *plan, const sumac_operator_plan *spec, bool *is_produced)
{
    if (!are_indexes_below(spec->input_columns, spec->input_count, plan->column_count) ||
        !are_indexes_below(spec->output_columns, spec->output_count, plan->column_count) ||
        !are_indexes_below(spec->exprs, spec->expr_count, expr_pool_get_count(plan->exprs)))
        return false;
    bool is_valid = true;
    uint8_t *uses = MEM_ARRAY(uint8_t, plan->column_count);
    collect_operator_uses(plan, spec, uses);
    for (size_t i = 0; operator_find_ops(spec->kind)->reads_own_outputs && i < spec->output_count; i++)
        uses[spec->output_columns[i]] = 0;
    for (size_t i = 0; i < plan->column_count; i++)
        is_valid &= !uses[i] || is_produced[i];
    free(uses);
    for (size_t i = 0; i < spec->output_count; i++) {
        uint32_t column_index = spec->output_columns[i];
        is_valid &= plan->columns[column_index].kind == COLUMN_DERIVED && !is_produced[column_index];
        is_produced[column_index] = true;
    }
    return is_valid && operator_find_ops(spec->kind)->is_valid(plan, spec);
}

bool operators_are_valid(const sumac_plan *plan)
{
    bool is_valid = true, *is_produced = MEM_ARRAY(bool, plan->column_count);
    for (size_t i = 0; i < plan->column_count; i++)
        is_produced[i] = column_kind_is_scanned(plan->columns[i].kind);
    for (size_t i = 0; is_valid && i < plan->operator_count; i++)
        is_valid = is_valid_operator(plan, &plan->operators[i], is_produced);
    for (size_t i = 0; i < plan->column_count; i++)
        is_valid &= is_produced[i] || plan->columns[i].kind == COLUMN_POSITION;
    free(is_produced);
    return is_valid;
}

static sumac_column gather_column(const sumac_column *column, const uint16_t *rows, size_t row_count,
                                  sumac_arena *arena)
{
    sumac_column gathered = *column;
    gathered.vector = vector_gather_rows(column->vector, rows, row_count, arena);
    gathered.numbers = nullptr;
    if (column->nulled_cells)
        gathered.nulled_cells =
            gather_items(column->nulled_cells, sizeof *column->nulled_cells, rows, row_count, arena);
    if (column->row_hints)
        gathered.row_hints =
            gather_items(column->row_hints, sizeof(const sumac_type_hints *), rows, row_count, arena);
    if (column->row_styles)
        gathered.row_styles =
            gather_items(column->row_styles, sizeof *column->row_styles, rows, row_count, arena);
    return gathered;
}

sumac_operator_batch operator_gather_rows(const sumac_operator_context *context,
                                          const sumac_operator_batch *input, const uint16_t *input_rows,
                                          size_t row_count, sumac_column **columns, sumac_arena *arena)
{
    *columns = context->columns;
    /* After an unpivot of thousands of columns, few of them are live. */
    const bool *end = context->is_live + context->plan->column_count;
    for (const bool *live = context->is_live; (live = memchr(live, true, (size_t)(end - live))); live++)
        (*columns)[live - context->is_live] =
            gather_column(&input->columns[live - context->is_live], input_rows, row_count, arena);
    const uint16_t *source_rows = input->source_rows ? gather_items(input->source_rows, sizeof *input_rows,
                                                                    input_rows, row_count, arena)
                                                     : input_rows;
    return (sumac_operator_batch){*columns, row_count, {.count = row_count}, source_rows};
}

static const sumac_error **find_error_slot(sumac_bad_records *bad_records, const sumac_operator_batch *batch,
                                           size_t row)
{
    if (!bad_records->errors)
        bad_records->errors = ARENA_ARRAY(&bad_records->arena, const sumac_error *, BATCH_ROWS);
    return &bad_records->errors[batch->source_rows ? batch->source_rows[row] : row];
}

void bad_records_add(sumac_bad_records *bad_records, const sumac_operator_batch *batch, size_t row,
                     const sumac_error *cause)
{
    const sumac_error **slot = find_error_slot(bad_records, batch, row);
    if (!*slot)
        *slot = memcpy(arena_alloc(&bad_records->arena, sizeof *cause), cause, sizeof *cause);
}

void bad_records_add_rejected(sumac_bad_records *bad_records, const sumac_operator_batch *batch,
                              const sumac_evaluator *eval)
{
    const bool *is_bad = evaluator_get_bad_rows(eval);
    for (size_t row = 0; is_bad && row < batch->row_count; row++) {
        if (!is_bad[row] || *find_error_slot(bad_records, batch, row))
            continue;
        sumac_error cause;
        evaluator_get_row_error(eval, row, &cause);
        bad_records_add(bad_records, batch, row, &cause);
    }
}
