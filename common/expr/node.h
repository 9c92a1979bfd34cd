/* Expression nodes and the pool's internal interface. Private to common/expr. */
#pragma once

#include "common/expr/expr.h"

typedef struct sumac_function sumac_function;

constexpr size_t USE_COUNT = USE_CONDITION + 1;

typedef enum : uint8_t { EXPR_NODE_COLUMN, EXPR_NODE_LITERAL, EXPR_NODE_CALL } sumac_expr_node_kind;

typedef struct {
    sumac_expr id;
    sumac_expr_node_kind kind;
    sumac_type type;
    sumac_use use; /* how a column is read; any node with USE_ORDERING produces cells and their numbers */
    uint32_t depth;
    sumac_type_hints hints; /* of the result */

    bool is_constant; /* if true, one of `word` and `text` is the value and the other is NULL */
    int64_t word;
    sumac_text text; /* for a column node, the column name */

    uint32_t column_index;
    sumac_type column_type;
    sumac_type_hints column_hints;
    bool is_lenient; /* TRY_CAST: an unparsable cell is NULL and does not reject its row */

    const sumac_function *function;
    const sumac_expr *args;
    size_t arg_count;
    const void *prepared; /* state that function->prepare derived from the constant arguments */

    sumac_expr converted[USE_COUNT]; /* cached results of bind_for_use, or EXPR_NONE */
    sumac_text packed;               /* the serialized node, which is its interning key */
} sumac_expr_node;

const sumac_expr_node *expr_pool_get_node(const sumac_expr_pool *exprs, sumac_expr expr);
const sumac_time_rules *expr_pool_get_time_rules(const sumac_expr_pool *exprs);
/* Returns the arena for allocations that have the lifetime of the pool. */
sumac_arena *expr_pool_get_arena(sumac_expr_pool *exprs);
/* Registers `release(object)` to be called when the pool is destroyed. */
void expr_pool_register_cleanup(sumac_expr_pool *exprs, void *object, void (*release)(void *));
void expr_pool_cache_conversion(sumac_expr_pool *exprs, sumac_expr expr, sumac_use use, sumac_expr converted);

sumac_expr expr_pool_add_typed_null(sumac_expr_pool *exprs, sumac_type type);
/* Adds a constant that compares with the cells of a column by its `rank`. */
sumac_expr expr_pool_add_ranked_cell(sumac_expr_pool *exprs, sumac_text cell, sumac_number rank);
/* Adds a node that reads the same text column as `column`, for a different `use`. */
sumac_expr expr_pool_add_column_use(sumac_expr_pool *exprs, const sumac_expr_node *column, sumac_use use,
                                    bool is_lenient);
/*
 * Adds a call whose arguments already match the function's signature. Prepares the call, and folds it if all
 * arguments are constant.
 */
[[nodiscard]] sumac_expr expr_pool_add_bound_call(sumac_expr_pool *exprs, const sumac_function *function,
                                                  const sumac_expr *args, size_t count, sumac_error *err);

static inline bool node_is_null(const sumac_expr_node *node)
{
    return node->is_constant && node->word == WORD_NULL && text_is_null(node->text);
}

/* Returns the result type of a converting use: USE_TEXT or a later enumerator. */
static inline sumac_type type_from_use(sumac_use use)
{
    return use == USE_TEXT     ? TYPE_TEXT
           : use == USE_NUMBER ? TYPE_NUMBER
           : use == USE_TIME   ? TYPE_TIME
                               : TYPE_BOOL;
}

static inline bool type_is_time(sumac_type type)
{
    return type == TYPE_TIME || type == TYPE_DATE;
}
