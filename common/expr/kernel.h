/*
 * The evaluator's interface for kernels. A kernel is called once per batch and writes one value for each
 * selected row.
 */
#pragma once

#include "common/expr/evaluator.h"
#include "common/expr/function.h"

/*
 * The values of an expression. A constant has a single value and an `index_mask` of zero, so every row reads
 * index 0.
 */
typedef struct {
    const sumac_text *cells;
    const int64_t *words;
    size_t index_mask;
} sumac_values;

static inline int64_t values_get_word(sumac_values values, size_t i)
{
    return values.words[i & values.index_mask];
}

static inline sumac_text values_get_cell(sumac_values values, size_t i)
{
    return values.cells[i & values.index_mask];
}

typedef struct sumac_scratch sumac_scratch;

/* The set of rows over which an expression is evaluated. Results cached for a parent scope are reused. */
typedef struct sumac_scope {
    uint64_t id; /* unique for the lifetime of the evaluator */
    sumac_selection rows;
    const struct sumac_scope *parent;
    const uint16_t *indexes; /* row indexes within the parent scope; NULL if all its rows are selected */
    sumac_scratch *scratch;  /* the memory for this scope's results */
} sumac_scope;

/* Kernel state that persists across batches. Each field is allocated on first use. */
typedef struct {
    sumac_buffer text; /* the string under construction; empty between rows */
    struct sumac_time_cache *time_cache;
    struct sumac_case_cache_entry *case_cache;
    struct sumac_regex_matcher *matcher;
} sumac_workspace;

void regex_matcher_destroy(struct sumac_regex_matcher *matcher);

struct sumac_call {
    sumac_evaluator *eval;
    const sumac_expr_pool *exprs;
    const sumac_time_rules *rules;
    const sumac_expr_node *node;
    const sumac_scope *scope;
    size_t count;
    const sumac_values *args; /* NULL if the function is lazy */
    sumac_text *cells;        /* output: `cells` for text types, `words` for others, both for USE_ORDERING */
    int64_t *words;
    sumac_arena *arena; /* allocates the result's strings and wide numbers */
    sumac_workspace *workspace;
    bool has_null_tokens;
};

static inline const sumac_expr_node *call_get_arg_node(const sumac_call *call, size_t arg_index)
{
    return expr_pool_get_node(call->exprs, call->node->args[arg_index]);
}

const sumac_column *call_get_column(const sumac_call *call, const sumac_expr_node *column);

/* The following functions let lazy kernels evaluate their arguments. */

sumac_values scope_eval_expr(sumac_evaluator *eval, const sumac_scope *scope, sumac_expr expr);
/* Evaluates `condition` as a filter: the result is 1 for true, and any other value for false or NULL. */
sumac_values scope_eval_filter(sumac_evaluator *eval, const sumac_scope *scope, sumac_expr condition);
/*
 * Creates a scope of the call's rows at `indexes`. Its results have the same lifetime as the call's result.
 */
sumac_scope call_create_scope(const sumac_call *call, const uint16_t *indexes, size_t count);
/*
 * Like call_create_scope, but its results are valid only until the next temporary scope is created, which
 * bounds memory for a long list of conditions.
 */
sumac_scope call_create_temporary_scope(const sumac_call *call, const uint16_t *indexes, size_t count);

/* Flags row `i` as bad. The error quotes `value`. `message` and `hint` must be static strings. */
void call_reject_row(const sumac_call *call, size_t i, sumac_text value, const char *message,
                     const char *hint);
/* Like call_reject_row, but quotes `word` formatted as `type`. Returns WORD_NULL. */
int64_t call_reject_word(const sumac_call *call, size_t i, sumac_type type, int64_t word, const char *message,
                         const char *hint);
/*
 * Records a SUMAC_ELIMIT error for row `i`. It aborts the job, so expensive kernels may skip the rows for
 * which call_has_limit_error is true.
 */
void call_fail_limit(const sumac_call *call, size_t i, sumac_text value, const char *message,
                     const char *hint);
bool call_has_limit_error(const sumac_call *call, size_t i);

/* Sets is_null[i] to true for each row in which any argument is NULL, and to false otherwise. */
void call_find_nulls(const sumac_call *call, bool *is_null);
int64_t call_round_to_integer(const sumac_call *call, sumac_number number);

/*
 * Returns argument `arg_index` of row `i` as a count or position: rounded to an integer and clamped to a
 * magnitude of 2^60.
 */
static inline int64_t call_get_integer(const sumac_call *call, size_t arg_index, size_t i)
{
    sumac_number number = values_get_word(call->args[arg_index], i);
    return LIKELY(number_get_tag(number) == 0) ? number_get_coefficient(number)
                                               : call_round_to_integer(call, number);
}

static inline sumac_text call_get_text(const sumac_call *call, size_t arg_index, size_t i)
{
    return values_get_cell(call->args[arg_index], i);
}

static inline int64_t call_get_word(const sumac_call *call, size_t arg_index, size_t i)
{
    return values_get_word(call->args[arg_index], i);
}

/*
 * MAX_TEXT_BYTES equals the maximum record size. MAX_BATCH_BYTES bounds the total size of a batch's strings.
 */
#define MAX_TEXT_BYTES (64 * MIB)
constexpr size_t MAX_BATCH_BYTES = 256 * MIB;

void call_fail_text_limit(const sumac_call *call, size_t i);

/*
 * Returns true if a result of `len` bytes is within the size limits. Otherwise records a limit error that
 * quotes the first argument, and clears workspace->text.
 */
static inline bool call_check_text_limit(const sumac_call *call, size_t i, size_t len)
{
    bool is_allowed = len <= MAX_TEXT_BYTES && call->arena->total_bytes <= MAX_BATCH_BYTES;
    if (UNLIKELY(!is_allowed))
        call_fail_text_limit(call, i);
    return is_allowed;
}

/* Copies workspace->text to the call's arena, clears it, and returns the copy. */
sumac_text call_finish_text(const sumac_call *call);

/*
 * Defines a kernel that inlines `row_fn(call, i)` for each row. A row with a NULL argument produces NULL
 * without calling it.
 */
#define STRICT_KERNEL(name, results, null, row_fn)                                                           \
    static void name(const sumac_call *call)                                                                 \
    {                                                                                                        \
        bool is_null[BATCH_ROWS];                                                                            \
        call_find_nulls(call, is_null);                                                                      \
        for (size_t i = 0; i < call->count; i++)                                                             \
            call->results[i] = UNLIKELY(is_null[i]) ? (null) : row_fn(call, i);                              \
    }
#define WORD_KERNEL(name, row_fn) STRICT_KERNEL(name, words, WORD_NULL, row_fn)
#define TEXT_KERNEL(name, row_fn) STRICT_KERNEL(name, cells, TEXT_NULL, row_fn)
