/*
 * The top-N filter for ORDER BY with LIMIT. Keeps the N smallest sort keys of an
 * attempt, and drops each row that sorts after all of them.
 */
#pragma once

#include "common/plan/plan.h"

typedef struct sumac_top_n sumac_top_n;

/* Borrows its arguments. Returns NULL if the limit of `plan` is too large for filtering to help. */
sumac_top_n *top_n_new(const sumac_plan *plan, const sumac_order_term *order, size_t order_count);
/* Sets *top_n to NULL; idempotent. */
void top_n_destroy(sumac_top_n **top_n);

void top_n_reset(sumac_top_n *top_n);
/* Returns the rows that may be in the result, given a vector for each order term. They are valid until the
 * next call. */
sumac_selection top_n_filter_batch(sumac_top_n *top_n, const sumac_vector *terms, size_t row_count);
