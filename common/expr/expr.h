/*
 * Typed expressions over the columns of a batch. A pool interns its nodes, so equal expressions have the same
 * id and are evaluated once. A node's id is greater than the ids of its arguments.
 */
#pragma once

#include "common/value/vector.h"

typedef uint32_t sumac_expr;
constexpr uint32_t EXPR_NONE = UINT32_MAX;

typedef struct sumac_expr_pool sumac_expr_pool;

/*
 * The context in which a value is used. It determines how a cell is parsed and how null tokens are treated.
 */
typedef enum : uint8_t {
    USE_RAW, /* keys, distinct values and outputs: null tokens remain text */
    /* count, arg-min/arg-max and IS NULL: null tokens are NULL unless the column contains text */
    USE_VALUE,
    /* min, max and sorting: like DERIVE_VALUE, and a cell vector also contains the parsed numbers */
    USE_ORDERING,
    USE_TEXT,      /* converts to TYPE_TEXT */
    USE_NUMBER,    /* converts to TYPE_NUMBER: null tokens are NULL, and other text rejects the row */
    USE_TIME,      /* converts to TYPE_TIME or TYPE_DATE, with the same rules as USE_NUMBER */
    USE_CONDITION, /* converts to TYPE_BOOL */
} sumac_use;

/* Borrows `rules`, which must outlive the pool. */
sumac_expr_pool *expr_pool_new(const sumac_time_rules *rules);
/* Frees *exprs and sets it to NULL. Does nothing if it is already NULL. */
void expr_pool_destroy(sumac_expr_pool **exprs);

/*
 * Adds a reference to column `index` of the batch. `name` is used in error messages. The pool copies every
 * string passed to it.
 */
sumac_expr expr_pool_add_column(sumac_expr_pool *exprs, uint32_t index, sumac_type type, sumac_text name,
                                sumac_type_hints hints);
sumac_expr expr_pool_add_null(sumac_expr_pool *exprs);
sumac_expr expr_pool_add_bool(sumac_expr_pool *exprs, bool value);
sumac_expr expr_pool_add_number(sumac_expr_pool *exprs, sumac_number value);
sumac_expr expr_pool_add_string(sumac_expr_pool *exprs, sumac_text value);
/*
 * Parses `literal`, such as "15 minutes" or "1 day 2 hours". Only time arithmetic and time_bucket accept an
 * interval.
 */
[[nodiscard]] bool expr_pool_add_interval(sumac_expr_pool *exprs, sumac_text literal, sumac_expr *interval,
                                          sumac_error *err);

/*
 * Adds a call to the function with the lowercase `name`, converting each argument for its use. Operators and
 * special syntax have these names and arguments:
 *     + - * / // % || = <> < <= > >=     two arguments            negate, not, is null    one
 *     and, or                            two or more              in        value, items...
 *     like, ilike     value, pattern [, escape]                   between   value, low, high
 *     case            when, then, ... [, else]                    cast, try_cast   value, type string
 *     is true, is false     one                                   is distinct from     two
 * Fails with SUMAC_EUSAGE or SUMAC_ELIMIT. The caller adds the source location to the error.
 */
[[nodiscard]] bool expr_pool_add_call(sumac_expr_pool *exprs, const char *name, const sumac_expr *args,
                                      size_t count, sumac_expr *call, sumac_error *err);
[[nodiscard]] bool expr_pool_convert_for_use(sumac_expr_pool *exprs, sumac_expr expr, sumac_use use,
                                             sumac_expr *converted, sumac_error *err);
/*
 * Returns the function name number `index` among those that a query may call, or NULL if `index` is out of
 * range. Used for lookups and spelling suggestions.
 */
const char *expr_get_function_name(size_t index);

sumac_type expr_pool_get_type(const sumac_expr_pool *exprs, sumac_expr expr);
/* Returns true for an interval. It has TYPE_TEXT for output, but must not be ordered as text. */
bool expr_pool_is_interval(const sumac_expr_pool *exprs, sumac_expr expr);
size_t expr_pool_get_count(const sumac_expr_pool *exprs);
size_t expr_pool_get_memory_usage(const sumac_expr_pool *exprs);
/*
 * Returns true if `expr` reads no column, and stores its result in row 0 of `value`, which is valid for the
 * lifetime of the pool.
 */
bool expr_pool_get_constant(const sumac_expr_pool *exprs, sumac_expr expr, sumac_vector *value);
/* Sets bit `1 << use` in `uses[index]` for each use with which `expr` reads column `index`. */
void expr_pool_collect_uses(const sumac_expr_pool *exprs, sumac_expr expr, uint8_t *uses);
/* Returns the type hints of the result of `expr`, which derive from those of its columns. */
sumac_type_hints expr_pool_get_hints(const sumac_expr_pool *exprs, sumac_expr expr);

/*
 * Packing preserves node ids. Unpacking requires an empty pool and validates every node, including column
 * references against `types` and `column_count`.
 */
void expr_pool_pack(const sumac_expr_pool *exprs, sumac_buffer *out);
[[nodiscard]] bool expr_pool_unpack(sumac_expr_pool *exprs, sumac_text bytes, const sumac_type *types,
                                    size_t column_count, sumac_error *err);
