#include "common/exec/sinks/agg_arguments.h"

#include "common/plan/grouping.h"

/* A fast pre-check that avoids classifying ordinary text and ISO timestamps. */
static bool may_be_ambiguous(sumac_text cell)
{
    bool starts_with_year = cell.len >= 10 && cell.data[4] == '-' && cell.data[7] == '-';
    return cell.len > 0 && (unsigned char)cell.data[0] <= '9' && !starts_with_year;
}

/*
 * Adding 1 overflows the tag bits only for NULL. This branch-free form lets the compiler vectorize the loop.
 */
static bool has_null(const sumac_number *numbers, size_t count)
{
    int64_t carries = 0;
    for (size_t i = 0; i < count; i++)
        carries |= (numbers[i] & NUMBER_TAG_MASK) + 1;
    return carries > NUMBER_TAG_MASK;
}

static void reject_ambiguous_cells(sumac_evaluator *eval, sumac_expr expr, const sumac_vector *values,
                                   sumac_selection rows, const sumac_time_rules *rules)
{
    sumac_arena scratch = {};
    for (size_t i = 0; i < rows.count; i++) {
        if (LIKELY(values->words[i] != WORD_NULL) || !may_be_ambiguous(values->cells[i]))
            continue;
        sumac_text cell = values->cells[i];
        sumac_sort_value classified = cell_classify(cell, NUMBER_STYLE_UNKNOWN, rules, &scratch);
        sumac_time time;
        if (classified.is_ambiguous && time_parse(cell, rules, &time) == TIME_AMBIGUOUS)
            evaluator_reject_row(eval, expr, selection_get_row(rows, i), cell,
                                 "could have its day or its month first",
                                 "Say which with --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'.");
        else if (classified.is_ambiguous ||
                 classified.kind == CELL_NUMBER) /* a number in a style other than its column's */
            evaluator_reject_row(eval, expr, selection_get_row(rows, i), cell,
                                 "could be read as a number in two ways",
                                 "Name the decimal mark with --decimal , or --decimal .");
    }
    arena_free(&scratch);
}

void agg_arguments_evaluate(const sumac_aggregate *call, const sumac_time_rules *rules, sumac_evaluator *eval,
                            sumac_selection rows, sumac_agg_arguments *out, sumac_arena *arena)
{
    const sumac_agg_function *function = call->function;
    out->rows = call->filter == EXPR_NONE ? rows : evaluator_filter_rows(eval, call->filter, rows);
    for (size_t i = 0; i < aggregate_get_arg_count(call); i++) {
        sumac_vector *values = &out->args[i];
        *values = evaluator_compute_vector(eval, call->args[i], out->rows);
        bool is_compared = i >= function->arg_count || function->uses[i] == USE_ORDERING;
        if (is_compared && values->type == TYPE_TEXT)
            *values = vector_attach_numbers(*values, call->hints[i], out->rows.count, arena);
        if (is_compared && values->type == TYPE_CELL && values->words && !(function->flags & AGG_INTERNAL) &&
            has_null(values->words, out->rows.count))
            reject_ambiguous_cells(eval, call->args[i], values, out->rows, rules);
    }
}
