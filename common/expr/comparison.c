/* Comparison operators, least() and greatest(). */
#include "common/expr/bind.h"
#include "common/expr/coercion.h"
#include "common/expr/convert.h"
#include "common/expr/interval.h"
#include "common/expr/padded_text.h"
#include "common/value/order.h"
#include "common/value/text_precheck.h"

/* A comparison's `variant` is the bitmask of outcomes for which it is true. */
constexpr int LESS = 1;
constexpr int EQUAL = 2;
constexpr int GREATER = 4;

#define SIGN_OF_DIFFERENCE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int64_t matches_outcome(int outcomes, int sign)
{
    return outcomes >> (sign + 1) & 1;
}

static bool is_equality(int outcomes)
{
    return outcomes == EQUAL || outcomes == (LESS | GREATER);
}

/* Compares two non-NULL numbers. Cross-multiplication avoids a branch on which has the larger scale. */
ALWAYS_INLINE int compare_number_values(sumac_number a, sumac_number b)
{
    if (UNLIKELY(MAX(number_get_tag(a), number_get_tag(b)) >= countof(number_powers_of_ten)))
        return number_compare(a, b);
    sumac_i128 left = (sumac_i128)number_get_coefficient(a) * number_powers_of_ten[number_get_tag(b)];
    sumac_i128 right = (sumac_i128)number_get_coefficient(b) * number_powers_of_ten[number_get_tag(a)];
    return (int)((left - right) >> 127) | (left != right);
}

ALWAYS_INLINE int compare_text_values(sumac_text a, sumac_text b)
{
    uint64_t left = __builtin_bswap64(load_prefix_u64(a.data, a.len));
    uint64_t right = __builtin_bswap64(load_prefix_u64(b.data, b.len));
    if (left != right)
        return SIGN_OF_DIFFERENCE(left, right);
    int order = text_compare(a, b);
    return SIGN_OF_DIFFERENCE(order, 0);
}

/*
 * Classifies a cell that may be non-numeric (slow path). An ambiguous cell rejects the row only if
 * `needs_order` is true.
 */
static sumac_sort_value classify_cell(const sumac_call *call, size_t i, sumac_text cell, sumac_number number,
                                      bool needs_order)
{
    if (number != WORD_NULL)
        return (sumac_sort_value){.kind = CELL_NUMBER, .word = number, .text = cell};
    sumac_sort_value classified = cell_classify(cell, NUMBER_STYLE_UNKNOWN, call->rules, call->arena);
    if (classified.kind == CELL_NUMBER) /* numeric, but not in its column's style */
        classified = (sumac_sort_value){.kind = CELL_TEXT, .is_ambiguous = true, .text = cell};
    if (classified.is_ambiguous && needs_order)
        call_reject_ambiguous(call, i, cell);
    return classified;
}

ALWAYS_INLINE int compare_cell_values(const sumac_call *call, size_t i, sumac_values a, sumac_values b,
                                      bool needs_order)
{
    if (values_get_word(a, i) != WORD_NULL && values_get_word(b, i) != WORD_NULL)
        return compare_number_values(values_get_word(a, i), values_get_word(b, i));
    if (values_get_word(a, i) == values_get_word(b, i) &&
        cell_is_definitely_text(values_get_cell(a, i), call->rules) &&
        cell_is_definitely_text(values_get_cell(b, i), call->rules))
        return compare_text_values(values_get_cell(a, i), values_get_cell(b, i));
    if (padded_text_equals(values_get_cell(a, i), values_get_cell(b, i)))
        return 0;
    sumac_sort_value left = classify_cell(call, i, values_get_cell(a, i), values_get_word(a, i), needs_order);
    sumac_sort_value right =
        classify_cell(call, i, values_get_cell(b, i), values_get_word(b, i), needs_order);
    int order = sort_value_compare(&left, &right);
    return SIGN_OF_DIFFERENCE(order, 0);
}

/*
 * Compares `numbers` with a narrow `constant`, stopping at the first number with a different scale. Returns
 * the number of results written.
 */
static size_t compare_with_constant(const sumac_number *numbers, size_t count, sumac_number constant,
                                    int outcomes, int64_t *results)
{
    /* Every outcome mask corresponds to one range of words, which may wrap around. */
    uint64_t word = (uint64_t)constant, min = (uint64_t)INT64_MIN, max = INT64_MAX;
    uint64_t first = outcomes == (LESS | GREATER) ? word + 1
                     : outcomes & LESS            ? min
                                                  : word + !(outcomes & EQUAL);
    uint64_t last = outcomes == (LESS | GREATER) ? word - 1
                    : outcomes & GREATER         ? max
                                                 : word - !(outcomes & EQUAL);
    if (constant == INT64_MIN)
        return 0;
    size_t i = 0;
    for (; i < count && number_get_tag(numbers[i] ^ constant) == 0; i++)
        results[i] = (uint64_t)numbers[i] - first <= last - first;
    return i;
}

static void eval_number_comparison(const sumac_call *call, int outcomes)
{
    sumac_values a = call->args[0], b = call->args[1];
    int64_t *results = call->words;
    size_t i = 0, count = call->count;
    if (a.index_mask && !b.index_mask && number_is_narrow(b.words[0]))
        i = compare_with_constant(a.words, count, b.words[0], outcomes, results);
    for (; i < count; i++) {
        sumac_number left = values_get_word(a, i), right = values_get_word(b, i);
        results[i] = left == WORD_NULL || right == WORD_NULL
                         ? WORD_NULL
                         : matches_outcome(outcomes, compare_number_values(left, right));
    }
}

static void eval_word_comparison(const sumac_call *call, int outcomes)
{
    sumac_values a = call->args[0], b = call->args[1];
    int64_t *results = call->words;
    for (size_t i = 0, count = call->count; i < count; i++) {
        int64_t left = values_get_word(a, i), right = values_get_word(b, i);
        int64_t result = matches_outcome(outcomes, SIGN_OF_DIFFERENCE(left, right));
        results[i] = left == WORD_NULL || right == WORD_NULL ? WORD_NULL : result;
    }
}

ALWAYS_INLINE void eval_text_comparison(const sumac_call *call, int outcomes, bool needs_order)
{
    sumac_values a = call->args[0], b = call->args[1];
    int64_t *results = call->words;
    for (size_t i = 0, count = call->count; i < count; i++) {
        sumac_text left = values_get_cell(a, i), right = values_get_cell(b, i);
        int64_t result = matches_outcome(outcomes, needs_order ? compare_text_values(left, right)
                                                               : !padded_text_equals(left, right));
        results[i] = text_is_null(left) || text_is_null(right) ? WORD_NULL : result;
    }
}

/*
 * Parses the cells as times if the first non-NULL cell is a time, and otherwise returns NULL. This heuristic
 * affects only performance.
 */
static const sumac_time *try_parse_times(const sumac_call *call, sumac_values values)
{
    size_t first = 0;
    while (first < call->count && text_is_null(values_get_cell(values, first)))
        first++;
    sumac_time time;
    if (first == call->count || !values.index_mask || values.words[first] != WORD_NULL ||
        time_parse(values.cells[first], call->rules, &time) != TIME_OK)
        return nullptr;
    sumac_time *times = arena_alloc(call->arena, call->count * sizeof *times);
    time_parse_cells(values.cells, call->count, call->rules, times);
    for (size_t i = 0; i < call->count; i++) /* a number may also match --date-format */
        times[i] = values.words[i] == WORD_NULL ? times[i] : WORD_NULL;
    return times;
}

static void eval_cell_comparison(const sumac_call *call, int outcomes)
{
    sumac_values a = call->args[0], b = call->args[1];
    const sumac_time *a_times = try_parse_times(call, a),
                     *b_times = a_times ? try_parse_times(call, b) : nullptr;
    for (size_t i = 0; i < call->count; i++) {
        if (text_is_null(values_get_cell(a, i)) || text_is_null(values_get_cell(b, i)))
            call->words[i] = WORD_NULL;
        else if (b_times && a_times[i] != WORD_NULL && b_times[i] != WORD_NULL)
            call->words[i] = matches_outcome(outcomes, SIGN_OF_DIFFERENCE(a_times[i], b_times[i]));
        else
            call->words[i] =
                matches_outcome(outcomes, compare_cell_values(call, i, a, b, !is_equality(outcomes)));
    }
}

static void eval_comparison(const sumac_call *call)
{
    int outcomes = call->node->function->variant;
    sumac_type type = call_get_arg_node(call, 0)->type;
    if (type == TYPE_NUMBER)
        eval_number_comparison(call, outcomes);
    else if (type == TYPE_CELL)
        eval_cell_comparison(call, outcomes);
    else if (type == TYPE_TEXT && is_equality(outcomes))
        eval_text_comparison(call, outcomes, false);
    else if (type == TYPE_TEXT)
        eval_text_comparison(call, outcomes, true);
    else
        eval_word_comparison(call, outcomes);
}

/* Compares two non-NULL values. Cells with equal values but different text are ordered bytewise. */
ALWAYS_INLINE int compare_values(const sumac_call *call, size_t i, sumac_values a, sumac_values b)
{
    sumac_type type = call->node->type;
    if (type == TYPE_NUMBER)
        return compare_number_values(values_get_word(a, i), values_get_word(b, i));
    if (!type_is_text(type))
        return SIGN_OF_DIFFERENCE(values_get_word(a, i), values_get_word(b, i));
    int order = type == TYPE_CELL ? compare_cell_values(call, i, a, b, true) : 0;
    return order ? order : compare_text_values(values_get_cell(a, i), values_get_cell(b, i));
}

static bool is_null_value(const sumac_call *call, sumac_values values, size_t i)
{
    return type_is_text(call->node->type) ? text_is_null(values_get_cell(values, i))
                                          : values_get_word(values, i) == WORD_NULL;
}

/*
 * Ignores NULL arguments. `variant` is the comparison outcome for which an argument replaces the current
 * result.
 */
static void eval_least_greatest(const sumac_call *call)
{
    sumac_values best = {call->cells, call->words, SIZE_MAX};
    for (size_t arg_index = 0; arg_index < call->node->arg_count; arg_index++) {
        sumac_values arg = call->args[arg_index];
        for (size_t i = 0; i < call->count; i++) {
            bool replaces_best =
                arg_index == 0 || is_null_value(call, best, i) ||
                (!is_null_value(call, arg, i) &&
                 matches_outcome(call->node->function->variant, compare_values(call, i, arg, best)));
            if (replaces_best && type_is_text(call->node->type))
                call->cells[i] = values_get_cell(arg, i);
            if (replaces_best && call->node->type != TYPE_TEXT)
                call->words[i] = values_get_word(arg, i);
        }
    }
}

static sumac_expr bind_comparison(sumac_expr_binder *binder, const sumac_function *function,
                                  const sumac_expr *args, size_t count)
{
    const sumac_expr_node *nodes[] = {binder_get_node(binder, args[0]), binder_get_node(binder, args[1])};
    if (node_is_null(nodes[0]) || node_is_null(nodes[1]))
        return expr_pool_add_typed_null(binder->exprs, TYPE_BOOL);
    sumac_expr operands[2];
    for (size_t i = 0; i < 2; i++) {
        operands[i] = args[i];
        if (node_is_interval(nodes[0]) && node_is_interval(nodes[1]))
            operands[i] = BIND(binder, "epoch", args[i]);

        else if (node_is_interval(nodes[i]))
            return BIND_FAIL(binder, "epoch() gives its length in seconds.",
                             "an interval can be compared only with another");
    }
    return binder_coerce_operands(binder, operands, is_equality(function->variant))
               ? bind_by_signature(binder, function, operands, count)
               : EXPR_NONE;
}

static sumac_expr bind_between(sumac_expr_binder *binder, const sumac_function *function,
                               const sumac_expr *args, size_t count)
{
    (void)function, (void)count;
    sumac_expr lower_bound_check = BIND(binder, ">=", args[0], args[1]);
    return lower_bound_check == EXPR_NONE
               ? lower_bound_check
               : BIND(binder, "and", lower_bound_check, BIND(binder, "<=", args[0], args[2]));
}

static sumac_expr bind_is_distinct(sumac_expr_binder *binder, const sumac_function *function,
                                   const sumac_expr *args, size_t count)
{
    (void)function;
    sumac_type type;
    sumac_expr operands[] = {args[0], args[1]};
    if (!binder_coerce_operands(binder, operands, true) ||
        !binder_find_common_type(binder, operands, count, &type))
        return EXPR_NONE;
    sumac_expr is_null[2];
    for (size_t i = 0; i < 2; i++)
        is_null[i] = BIND(binder, "is null", bind_as_type(binder, operands[i], type));
    sumac_expr is_one_null = bind_call(binder, "<>", is_null, 2);
    return BIND(binder, "coalesce", bind_call(binder, "<>", args, count), is_one_null);
}

const sumac_function comparison_functions[] = {
    {{"=", "=="}, "rr", TYPE_BOOL, eval_comparison, EQUAL, .bind = bind_comparison},
    {{"<>", "!="}, "rr", TYPE_BOOL, eval_comparison, LESS | GREATER, .bind = bind_comparison},
    {{"<"}, "rr", TYPE_BOOL, eval_comparison, LESS, .bind = bind_comparison},
    {{"<="}, "rr", TYPE_BOOL, eval_comparison, LESS | EQUAL, .bind = bind_comparison},
    {{">"}, "rr", TYPE_BOOL, eval_comparison, GREATER, .bind = bind_comparison},
    {{">="}, "rr", TYPE_BOOL, eval_comparison, GREATER | EQUAL, .bind = bind_comparison},
    {{"between"}, "vvv", .bind = bind_between, .is_syntax = true},
    {{"is distinct from"}, "vv", .bind = bind_is_distinct},
    {{"least"}, "r*r", TYPE_CELL, eval_least_greatest, .variant = LESS},
    {{"greatest"}, "r*r", TYPE_CELL, eval_least_greatest, .variant = GREATER},
    {.signature = nullptr},
};
