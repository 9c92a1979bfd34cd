/*
 * Three-valued logic and conditional expressions. Each argument is evaluated only for the rows whose result
 * is still undetermined.
 */
#include "common/expr/bind.h"
#include "common/expr/kernel.h"

#include "common/base/memory.h"

/* A subset of a call's rows, as indexes into its selection. */
typedef struct {
    uint16_t *indexes;
    size_t count;
} row_subset;

static row_subset select_all_rows(const sumac_call *call)
{
    row_subset pending = {arena_alloc(call->arena, call->count * sizeof *pending.indexes), call->count};
    for (size_t i = 0; i < pending.count; i++)
        pending.indexes[i] = (uint16_t)i;
    return pending;
}

/*
 * Evaluates argument `arg_index` for the `pending` rows. The first condition uses the call's own scope, so
 * later conditions can reuse its cached results.
 */
static sumac_values eval_condition(const sumac_call *call, size_t arg_index, bool is_first,
                                   row_subset pending, bool is_filter)
{
    sumac_scope scope =
        is_first ? *call->scope : call_create_temporary_scope(call, pending.indexes, pending.count);
    return (is_filter ? scope_eval_filter : scope_eval_expr)(call->eval, &scope, call->node->args[arg_index]);
}

/*
 * `short_circuit_value` determines a row's result: false for AND, true for OR. If `is_filter` is true, NULL
 * is treated as false.
 */
ALWAYS_INLINE void eval_connective(const sumac_call *call, int64_t short_circuit_value, bool is_filter)
{
    int64_t *results = call->words;
    row_subset pending = select_all_rows(call);
    for (size_t arg_index = 0; arg_index < call->node->arg_count && pending.count; arg_index++) {
        sumac_values conditions = eval_condition(call, arg_index, arg_index == 0, pending, is_filter);
        size_t pending_count = 0;
        for (size_t i = 0; i < pending.count; i++) {
            int64_t condition =
                is_filter ? values_get_word(conditions, i) == 1 : values_get_word(conditions, i);
            uint16_t row = pending.indexes[i];
            results[row] =
                !is_filter && arg_index > 0 && condition == !short_circuit_value ? results[row] : condition;
            pending.indexes[pending_count] = row;
            pending_count += condition != short_circuit_value;
        }
        pending.count = pending_count;
    }
}

static void eval_and(const sumac_call *call)
{
    eval_connective(call, false, false);
}

static void eval_and_filter(const sumac_call *call)
{
    eval_connective(call, false, true);
}

static void eval_or(const sumac_call *call)
{
    eval_connective(call, true, false);
}

static void eval_or_filter(const sumac_call *call)
{
    eval_connective(call, true, true);
}

static void eval_not(const sumac_call *call)
{
    const int64_t *conditions = call->args[0].words;
    for (size_t i = 0; i < call->count; i++)
        call->words[i] = conditions[i] ^ (conditions[i] != WORD_NULL);
}

static void eval_is_null(const sumac_call *call)
{
    bool is_null[BATCH_ROWS];
    call_find_nulls(call, is_null);
    for (size_t i = 0; i < call->count; i++)
        call->words[i] = is_null[i];
}

/* Evaluates argument `arg_index` for `rows` and scatters the values into the call's result. */
static void eval_branch(const sumac_call *call, size_t arg_index, row_subset rows)
{
    if (rows.count == 0)
        return;
    bool has_all_rows = rows.count == call->count;
    sumac_scope scope = has_all_rows ? *call->scope : call_create_scope(call, rows.indexes, rows.count);
    sumac_values values = scope_eval_expr(call->eval, &scope, call->node->args[arg_index]);
    sumac_text *cells = call->cells;
    int64_t *words = call->words;
    for (size_t i = 0; cells && i < rows.count; i++)
        cells[rows.indexes[i]] = values_get_cell(values, i);
    for (size_t i = 0; words && i < rows.count; i++)
        words[rows.indexes[i]] = values_get_word(values, i);
}

/* The arguments are the ELSE value, followed by the WHEN and THEN pairs. */
static void eval_case(const sumac_call *call)
{
    row_subset pending = select_all_rows(call);
    row_subset matched = {.indexes = arena_alloc(call->arena, call->count * sizeof *matched.indexes)};
    for (size_t when_index = 1; when_index < call->node->arg_count && pending.count; when_index += 2) {
        sumac_values conditions = eval_condition(call, when_index, when_index == 1, pending, true);
        size_t matched_count = 0;
        for (size_t i = 0; i < pending.count; i++) {
            uint16_t row = pending.indexes[i];
            matched.indexes[matched_count] = row;
            pending.indexes[i - matched_count] = row;
            matched_count += values_get_word(conditions, i) == 1;
        }
        matched.count = matched_count;
        pending.count -= matched_count;
        eval_branch(call, when_index + 1, matched);
    }
    eval_branch(call, 0, pending);
}

static void eval_coalesce(const sumac_call *call)
{
    row_subset pending = select_all_rows(call);
    for (size_t arg_index = 0; arg_index < call->node->arg_count && pending.count; arg_index++) {
        eval_branch(call, arg_index, pending);
        size_t pending_count = 0;
        for (size_t i = 0; i < pending.count; i++) {
            uint16_t row = pending.indexes[i];
            pending.indexes[pending_count] = row;
            pending_count += call->cells ? text_is_null(call->cells[row]) : call->words[row] == WORD_NULL;
        }
        pending.count = pending_count;
    }
}

static sumac_expr bind_case(sumac_expr_binder *binder, const sumac_function *function, const sumac_expr *args,
                            size_t count)
{
    (void)function;
    size_t paired_count = count - count % 2;
    sumac_expr *reordered_args = MEM_ARRAY(sumac_expr, paired_count + 1);
    reordered_args[0] = paired_count < count ? args[paired_count] : expr_pool_add_null(binder->exprs);
    memcpy(reordered_args + 1, args, paired_count * sizeof *args);
    sumac_expr call = bind_call(binder, "else when then", reordered_args, paired_count + 1);
    free(reordered_args);
    return call;
}

static sumac_expr bind_nullif(sumac_expr_binder *binder, const sumac_function *function,
                              const sumac_expr *args, size_t count)
{
    (void)function;
    return BIND(binder, "case", bind_call(binder, "=", args, count), expr_pool_add_null(binder->exprs),
                args[0]);
}

static sumac_expr bind_is_null(sumac_expr_binder *binder, const sumac_function *function,
                               const sumac_expr *args, size_t count)
{
    sumac_expr value = bind_for_use(binder, args[0], USE_VALUE);
    return bind_by_signature(binder, function, &value, count);
}

static sumac_expr bind_boolean_test(sumac_expr_binder *binder, const sumac_function *function,
                                    const sumac_expr *args, size_t count)
{
    sumac_expr condition = function->variant ? bind_for_use(binder, args[0], USE_CONDITION)
                                             : bind_call(binder, "not", args, count);
    return BIND(binder, "coalesce", condition, expr_pool_add_bool(binder->exprs, false));
}

const sumac_function logic_functions[] = {
    {{"and"}, "b*b", TYPE_BOOL, eval_and, .eval_filter = eval_and_filter, .is_lazy = true, .is_syntax = true},
    {{"or"}, "b*b", TYPE_BOOL, eval_or, .eval_filter = eval_or_filter, .is_lazy = true, .is_syntax = true},
    {{"not"}, "b", TYPE_BOOL, eval_not, .is_syntax = true},
    {{"is null"}, "v", TYPE_BOOL, eval_is_null, .bind = bind_is_null},
    {{"is true"}, "b", .variant = true, .bind = bind_boolean_test},
    {{"is false"}, "b", .variant = false, .bind = bind_boolean_test},
    {{"case"}, "bv*v", .bind = bind_case, .is_syntax = true},
    {{"else when then"}, "a*ba", TYPE_CELL, eval_case, .is_lazy = true},
    {{"if"}, "bvv", .bind = bind_case},
    {{"coalesce", "ifnull"}, "a*a", TYPE_CELL, eval_coalesce, .is_lazy = true},
    {{"nullif"}, "vv", .bind = bind_nullif},
    {.signature = nullptr},
};
