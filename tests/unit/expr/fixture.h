/*
 * Test fixture that builds expressions from prefix notation, such as (+ a 1), over a batch with three cell
 * columns: a, b and c.
 */
#pragma once

#include "common/expr/evaluator.h"

constexpr size_t FIXTURE_COLUMN_COUNT = 3;

typedef struct {
    sumac_time_rules rules;
    sumac_expr_pool *exprs;
    sumac_evaluator *eval;
    sumac_arena arena;
    sumac_text cells[FIXTURE_COLUMN_COUNT][BATCH_ROWS];
    sumac_column columns[FIXTURE_COLUMN_COUNT];
    sumac_error err;
} expr_fixture;

extern expr_fixture fixture;

/* The .init and .fini functions of a suite. All cells are initially NULL. */
void fixture_setup(void);
void fixture_teardown(void);

/* Sets a cell. A null `cell` pointer stores a NULL value. */
void set_cell(size_t column, size_t row, const char *cell);
/*
 * Parses `source`, or returns EXPR_NONE. [1 day] is an interval. In a function name that starts with an
 * underscore, that underscore is dropped and the others become spaces: (_is_null a).
 */
sumac_expr try_build_expr(const char *source);
sumac_expr build_expr(const char *source);
/* Starts a batch with a new evaluator. */
void begin_batch(void);
/* Returns the value at `index` formatted as text, or "NULL". */
const char *format_result(sumac_vector vector, size_t index);
/*
 * Evaluates `source` for one row with the cells `a` and `b`. Returns the formatted result, or the error
 * message if the row is bad.
 */
const char *evaluate_row(const char *source, const char *a, const char *b);
