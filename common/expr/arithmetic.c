/*
 * Arithmetic operators and math functions. Operators are exact, with a fast path for narrow numbers. Roots,
 * powers and logarithms are computed in double precision.
 */
#include "common/expr/bind.h"
#include "common/expr/coercion.h"
#include "common/expr/interval.h"
#include "common/expr/kernel.h"

#include <math.h>

/*
 * Clears the scale tag and leaves the coefficient shifted. Such words can be added directly, and overflow
 * exactly when the 58-bit coefficient does.
 */
static inline int64_t strip_tag(sumac_number number)
{
    return number & ~(int64_t)NUMBER_TAG_MASK;
}

/*
 * Rescales `a` and `b` to the larger of their scales, without branching on which is larger. Returns false if
 * either result is not narrow.
 */
static inline bool align_scales(sumac_number a, sumac_number b, int64_t *left, int64_t *right,
                                unsigned *scale)
{
    *scale = MAX(number_get_tag(a), number_get_tag(b));
    return *scale < countof(number_powers_of_ten) &&
           !ckd_mul(left, strip_tag(a), number_powers_of_ten[*scale - number_get_tag(a)]) &&
           !ckd_mul(right, strip_tag(b), number_powers_of_ten[*scale - number_get_tag(b)]);
}

[[nodiscard]] static inline bool try_add_narrow(sumac_number a, sumac_number b, sumac_number *sum)
{
    int64_t left, right;
    unsigned scale;
    if (!align_scales(a, b, &left, &right, &scale) || ckd_add(sum, left, right))
        return false;
    *sum |= scale;
    return true;
}

[[nodiscard]] static inline bool try_subtract_narrow(sumac_number a, sumac_number b, sumac_number *difference)
{
    int64_t left, right;
    unsigned scale;
    if (!align_scales(a, b, &left, &right, &scale) || ckd_sub(difference, left, right))
        return false;
    *difference |= scale;
    return true;
}

[[nodiscard]] static inline bool try_multiply_narrow(sumac_number a, sumac_number b, sumac_number *product)
{
    unsigned scale = number_get_tag(a) + number_get_tag(b);
    if (scale > NUMBER_MAX_SCALE || ckd_mul(product, strip_tag(a), number_get_coefficient(b)))
        return false;
    *product |= scale;
    return true;
}

/* Like align_scales, but also requires a positive divisor, with which the result cannot overflow. */
static inline bool align_for_division(sumac_number a, sumac_number b, int64_t *left, int64_t *right,
                                      unsigned *scale)
{
    return align_scales(a, b, left, right, scale) && *right > 0;
}

[[nodiscard]] static inline bool try_divide_narrow(sumac_number a, sumac_number b, sumac_number *quotient)
{
    int64_t left, right;
    unsigned scale;
    if (!align_for_division(a, b, &left, &right, &scale))
        return false;
    *quotient = number_make_narrow(left / right, 0);
    return true;
}

[[nodiscard]] static inline bool try_modulo_narrow(sumac_number a, sumac_number b, sumac_number *remainder)
{
    int64_t left, right;
    unsigned scale;
    if (!align_for_division(a, b, &left, &right, &scale))
        return false;
    *remainder = left % right | scale;
    return true;
}

typedef bool narrow_operator_fn(sumac_number a, sumac_number b, sumac_number *result);
typedef sumac_number general_operator_fn(sumac_number a, sumac_number b, sumac_arena *arena);

/*
 * Applies a binary operator to every row. `fast_path` returns false for NULL and wide operands, which it
 * detects by their tags. Returns the number of rows with two non-NULL operands and a NULL result.
 */
ALWAYS_INLINE size_t apply_operator(const sumac_call *call, narrow_operator_fn *fast_path,
                                    general_operator_fn *slow_path)
{
    sumac_values a = call->args[0], b = call->args[1];
    sumac_number *results = call->words;
    size_t failure_count = 0;
    for (size_t i = 0, count = call->count; i < count; i++) {
        sumac_number left = values_get_word(a, i), right = values_get_word(b, i), result;
        if (LIKELY(fast_path(left, right, &result))) {
            results[i] = result;
        } else if (left == WORD_NULL || right == WORD_NULL) {
            results[i] = WORD_NULL;
        } else {
            results[i] = slow_path(left, right, call->arena);
            failure_count += results[i] == WORD_NULL;
        }
    }
    return failure_count;
}

static void eval_add(const sumac_call *call)
{
    apply_operator(call, try_add_narrow, number_add);
}

static void eval_subtract(const sumac_call *call)
{
    apply_operator(call, try_subtract_narrow, number_subtract);
}

static void eval_divide(const sumac_call *call)
{
    sumac_number *divisors = arena_alloc(call->arena, call->count * sizeof *divisors);
    for (size_t i = 0; i < call->count; i++) {
        call->words[i] = call_get_word(call, 0, i);
        divisors[i] = call_get_word(call, 1, i);
    }
    numbers_divide(call->words, divisors, call->count, call->words, call->arena);
}

static void eval_quotient(const sumac_call *call)
{
    apply_operator(call, try_divide_narrow, number_divide_integer);
}

static void eval_remainder(const sumac_call *call)
{
    apply_operator(call, try_modulo_narrow, number_compute_remainder);
}

static void eval_multiply(const sumac_call *call)
{
    if (apply_operator(call, try_multiply_narrow, number_multiply) == 0)
        return;
    for (size_t i = 0; i < call->count; i++)
        if (call->words[i] == WORD_NULL && call_get_word(call, 0, i) != WORD_NULL &&
            call_get_word(call, 1, i) != WORD_NULL)
            call_fail_limit(call, i, TEXT("*"),
                            "would produce a number that exceeds the limit of 20,000 digits",
                            "Round its factors, or cast them to double.");
}

static inline sumac_number multiply_by_sign(const sumac_call *call, sumac_number number, int sign)
{
    sumac_number product;
    if (try_multiply_narrow(number, number_make_narrow(sign, 0), &product))
        return product;
    return sign < 0 ? number_subtract(number_make_narrow(0, 0), number, call->arena) : number;
}

static inline sumac_number compute_negation(const sumac_call *call, size_t i)
{
    return multiply_by_sign(call, call_get_word(call, 0, i), -1);
}

static inline sumac_number compute_abs(const sumac_call *call, size_t i)
{
    return multiply_by_sign(call, call_get_word(call, 0, i), number_get_sign(call_get_word(call, 0, i)));
}

static inline sumac_number compute_sign(const sumac_call *call, size_t i)
{
    return number_make_narrow(number_get_sign(call_get_word(call, 0, i)), 0);
}

/* The function's `variant` is the sumac_rounding_mode mode. */
static inline sumac_number compute_round(const sumac_call *call, size_t i)
{
    int64_t decimals = call->node->arg_count > 1 ? call_get_integer(call, 1, i) : 0;
    decimals = MAX(-NUMBER_MAX_PRODUCT_DIGITS, MIN(decimals, NUMBER_MAX_PRODUCT_DIGITS));
    return number_round(call_get_word(call, 0, i), (int32_t)decimals,
                        (sumac_rounding_mode)call->node->function->variant, call->arena);
}

typedef double inexact_row_fn(const sumac_call *call, size_t i);

ALWAYS_INLINE void eval_inexact(const sumac_call *call, inexact_row_fn *compute, const char *message)
{
    bool is_null[BATCH_ROWS];
    double *results = arena_alloc(call->arena, call->count * sizeof *results);
    call_find_nulls(call, is_null);
    for (size_t i = 0; i < call->count; i++)
        results[i] = is_null[i] ? NAN : compute(call, i);
    numbers_from_doubles(results, call->count, call->words, call->arena);
    for (size_t i = 0; i < call->count; i++)
        if (UNLIKELY(call->words[i] == WORD_NULL) && !is_null[i])
            call_reject_word(call, i, TYPE_NUMBER, call_get_word(call, 0, i), message,
                             "Exclude such values with CASE or a filter.");
}

static inline double get_double_arg(const sumac_call *call, size_t arg_index, size_t i)
{
    return number_to_double(call_get_word(call, arg_index, i));
}

typedef enum : uint8_t { SQRT, CBRT, EXP, LN, LOG2, LOG10 } math_function_id;

static const struct {
    double (*compute)(double);
    const char *message;
} math_functions[] = {
    [SQRT] = {sqrt, "has no square root"}, [CBRT] = {cbrt, "is too large for cbrt"},
    [EXP] = {exp, "is too large for exp"}, [LN] = {log, "has no logarithm"},
    [LOG2] = {log2, "has no logarithm"},   [LOG10] = {log10, "has no logarithm"},
};

static inline double compute_math_function(const sumac_call *call, size_t i)
{
    return math_functions[call->node->function->variant].compute(get_double_arg(call, 0, i));
}

static void eval_math_function(const sumac_call *call)
{
    eval_inexact(call, compute_math_function, math_functions[call->node->function->variant].message);
}

static inline double compute_pow(const sumac_call *call, size_t i)
{
    return pow(get_double_arg(call, 0, i), get_double_arg(call, 1, i));
}

static void eval_pow(const sumac_call *call)
{
    eval_inexact(call, compute_pow, "to that power is too large, or is not a real number");
}

WORD_KERNEL(eval_negate, compute_negation)
WORD_KERNEL(eval_abs, compute_abs)
WORD_KERNEL(eval_sign, compute_sign)
WORD_KERNEL(eval_round, compute_round)

static sumac_expr bind_operator(sumac_expr_binder *binder, const sumac_function *function,
                                const sumac_expr *args, size_t count)
{
    sumac_expr operands[] = {args[0], args[count - 1]};
    if (count == 2 && !binder_coerce_time_arithmetic(binder, function->names[0], operands))
        return EXPR_NONE;
    args = operands;
    for (size_t i = 0; i < countof(operands); i++) {
        const sumac_expr_node *arg = binder_get_node(binder, args[i]);
        if (type_is_time(arg->type) || node_is_interval(arg))
            return bind_time_arithmetic(binder, function, args, count);
    }
    return bind_by_signature(binder, function, args, count);
}

/* The planner lowers a histogram key to arithmetic, so any call that reaches the binder is misplaced. */
static sumac_expr bind_histogram(sumac_expr_binder *binder, const sumac_function *, const sumac_expr *,
                                 size_t)
{
    sumac_fail(binder->err, SUMAC_EUSAGE, "Write --by 'histogram(x)', or GROUP BY histogram(x).",
               "histogram must be a whole key of a grouping");
    return EXPR_NONE;
}

const sumac_function arithmetic_functions[] = {
    {{"+"}, "nn", TYPE_NUMBER, eval_add, .bind = bind_operator},
    {{"-"}, "nn", TYPE_NUMBER, eval_subtract, .bind = bind_operator},
    {{"*"}, "nn", TYPE_NUMBER, eval_multiply, .bind = bind_operator},
    {{"/"}, "nn", TYPE_NUMBER, eval_divide, .bind = bind_operator},
    {{"//"}, "nn", TYPE_NUMBER, .eval = eval_quotient},
    {{"%", "mod"}, "nn", TYPE_NUMBER, .eval = eval_remainder},
    {{"negate"}, "n", TYPE_NUMBER, eval_negate, .bind = bind_operator, .is_syntax = true},
    {{"abs"}, "n", TYPE_NUMBER, .eval = eval_abs},
    {{"sign"}, "n", TYPE_NUMBER, .eval = eval_sign},
    {{"round"}, "n?n", TYPE_NUMBER, eval_round, .variant = ROUND_HALF_AWAY},
    {{"trunc"}, "n?n", TYPE_NUMBER, eval_round, .variant = ROUND_TRUNCATE},
    {{"floor"}, "n", TYPE_NUMBER, eval_round, .variant = ROUND_FLOOR},
    {{"ceil", "ceiling"}, "n", TYPE_NUMBER, eval_round, .variant = ROUND_CEILING},
    {{"sqrt"}, "n", TYPE_NUMBER, eval_math_function, .variant = SQRT},
    {{"cbrt"}, "n", TYPE_NUMBER, eval_math_function, .variant = CBRT},
    {{"exp"}, "n", TYPE_NUMBER, eval_math_function, .variant = EXP},
    {{"ln"}, "n", TYPE_NUMBER, eval_math_function, .variant = LN},
    {{"log2"}, "n", TYPE_NUMBER, eval_math_function, .variant = LOG2},
    {{"log10", "log"}, "n", TYPE_NUMBER, eval_math_function, .variant = LOG10},
    {{"pow", "power", "**", "^"}, "nn", TYPE_NUMBER, .eval = eval_pow},
    {{"histogram"}, "n?N", TYPE_NUMBER, .bind = bind_histogram},
    {.signature = nullptr},
};
