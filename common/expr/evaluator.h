/*
 * Vectorized expression evaluator. Every kernel is a dense loop: the columns that an expression reads are
 * gathered by the selection vector. AND, OR, CASE and coalesce short-circuit by shrinking the selection, so
 * excluded cells are never read. A value that cannot be computed becomes NULL and its row is flagged as bad.
 * Not thread-safe.
 */
#pragma once

#include "common/expr/expr.h"

/* One input column, covering all rows of the batch. Only `vector` is required. */
typedef struct {
    sumac_vector vector;            /* the unmodified input values */
    const sumac_text *nulled_cells; /* the cells with null tokens replaced by NULL, if that changes any */
    const sumac_number *numbers;    /* the output of column_parse_ranks, if already computed */
    size_t non_number_count;        /* the return value of that call */
    sumac_number_style style;
    const uint8_t *row_styles;                /* per-row styles that override `style` after an unpivot */
    const sumac_type_hints *const *row_hints; /* likewise override the hints of the column node */
    const sumac_text *row_names; /* after an unpivot: the column that each cell came from, if known */
    bool needs_utf8_check;       /* if true, reading a cell with invalid UTF-8 rejects its row */
} sumac_column;

typedef struct sumac_evaluator sumac_evaluator;

/*
 * Borrows `exprs`, which must not be modified afterwards. If `has_null_tokens` is false, a null token is an
 * invalid number or time instead of NULL.
 */
sumac_evaluator *evaluator_new(const sumac_expr_pool *exprs, bool has_null_tokens);
/* Frees *eval and sets it to NULL. Does nothing if it is already NULL. */
void evaluator_destroy(sumac_evaluator **eval);

/* Starts a batch. Invalidates all earlier results, selections and bad-row flags. */
void evaluator_begin_batch(sumac_evaluator *eval, const sumac_column *columns);
/* Returns one value for each row in `rows`. The result is cached for that selection. */
sumac_vector evaluator_compute_vector(sumac_evaluator *eval, sumac_expr expr, sumac_selection rows);
/* Returns the subset of `rows` for which `condition` is true. */
sumac_selection evaluator_filter_rows(sumac_evaluator *eval, sumac_expr condition, sumac_selection rows);

/* Returns a bad-row flag for each row of the batch, or NULL if no row is bad. */
const bool *evaluator_get_bad_rows(const sumac_evaluator *eval);
/*
 * Sets `err` to the first error recorded for the bad row `row`, such as `column "total": "12 EUR" is not a
 * number`, with its hint. If the code is SUMAC_ELIMIT, the row cannot be skipped, because the values of later
 * rows are unreliable.
 */
void evaluator_get_row_error(const sumac_evaluator *eval, size_t row, sumac_error *err);
/*
 * Flags `row` as bad. `message` and `hint` must be static strings. `message` is printed after the quoted
 * `cell`, for example "is an ambiguous date".
 */
void evaluator_reject_row(sumac_evaluator *eval, sumac_expr expr, size_t row, sumac_text cell,
                          const char *message, const char *hint);
