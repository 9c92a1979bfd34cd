/* Generates the groups that --fill-gaps adds: those of the missing buckets between the first and the last. */
#pragma once

#include "common/exec/finalize/windowing.h"

typedef struct sumac_gap_filler sumac_gap_filler;

/* Borrows `plan`. */
sumac_gap_filler *gap_filler_new(const sumac_plan *plan);
/* Frees `*filler` and sets it to NULL. Does nothing if it is already NULL. */
void gap_filler_destroy(sumac_gap_filler **filler);

/* Extends the range of buckets to include `times`. Thread-safe. */
void gap_filler_observe_times(sumac_gap_filler *filler, const sumac_time *times, size_t count);
/* Call once, after all times have been observed. */
[[nodiscard]] bool gap_filler_list_buckets(sumac_gap_filler *filler, sumac_error *err);
/*
 * Passes `on_rows` the missing groups after each of `groups`, and before it if it is the first of its series.
 * `row_numbers` and `next_times` are the results of the gap pass. Thread-safe.
 */
[[nodiscard]] bool gap_filler_add_rows(sumac_gap_filler *filler, size_t thread_index,
                                       const sumac_group_rows *groups, const sumac_number *row_numbers,
                                       const sumac_time *next_times, sumac_group_rows_fn *on_rows,
                                       void *context, sumac_error *err);
