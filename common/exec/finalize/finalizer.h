/* Converts merged groups to output rows: applies HAVING, output expressions, pivot, sort and limit. */
#pragma once

#include "common/exec/finalize/result_sink.h"
#include "common/exec/finalize/window_store.h"

typedef struct sumac_finalizer sumac_finalizer;

/* Borrows all arguments. Uses the threads, buffer pool and memory budget of `exec`. */
[[nodiscard]] sumac_finalizer *finalizer_new(const sumac_plan *plan, const sumac_exec_context *exec,
                                             sumac_result_sink sink, sumac_error *err);
/* Sets *finalizer to NULL; idempotent. */
void finalizer_destroy(sumac_finalizer **finalizer);

/* A sumac_groups_fn. */
[[nodiscard]] bool finalizer_add_groups(void *finalizer, size_t thread_index, const sumac_vector *columns,
                                        sumac_grouping_set set, size_t count, sumac_error *err);
/* For windows over rows, in place of any groups: takes ownership of `*store`, and sets it to NULL. */
void finalizer_adopt_rows(sumac_finalizer *finalizer, sumac_window_store **store);
/* Adds a part of the result that another process finalized; see sumac_result_sink. */
[[nodiscard]] bool finalizer_add_part(sumac_finalizer *finalizer, size_t thread_index, sumac_text bytes,
                                      sumac_error *err);
[[nodiscard]] bool finalizer_finish(sumac_finalizer *finalizer, sumac_error *err);
