/*
 * The values of a window frame, for the aggregates that depend on all of them: quantiles, mode and DISTINCT.
 * Rows enter at the end and leave at the start, each in logarithmic time.
 */
#pragma once

#include "common/exec/window/window_rows.h"

typedef struct sumac_window_multiset sumac_window_multiset;

/* Borrows `call`. Returns NULL if its aggregate needs no multiset. */
sumac_window_multiset *window_multiset_new(const sumac_window_call *call);
/* Frees `*multiset` and sets it to NULL. Does nothing if it is already NULL. */
void window_multiset_destroy(sumac_window_multiset **multiset);

void window_multiset_clear(sumac_window_multiset *multiset);
/* Appends row `index` of `page`. Returns true if it adds a distinct value. */
bool window_multiset_push(sumac_window_multiset *multiset, const sumac_window_page *page, size_t index);
/* Removes the oldest row. Its memory is reclaimed only by window_multiset_clear. */
void window_multiset_pop(sumac_window_multiset *multiset);

/* Returns true if most of the memory belongs to removed rows, so that the caller should rebuild the multiset.
 */
bool window_multiset_is_sparse(const sumac_window_multiset *multiset);
/* Returns the memory use in bytes. */
size_t window_multiset_get_size(const sumac_window_multiset *multiset);

/* Returns true if the multiset computes the aggregate, and false if it only identifies distinct values. */
bool window_multiset_has_result(const sumac_window_multiset *multiset);
void window_multiset_get_result(sumac_window_multiset *multiset, const sumac_window_results *out, size_t i);
