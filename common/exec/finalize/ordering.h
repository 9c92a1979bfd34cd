/* Accepts result rows in any order, and writes them in the plan's sort order, applying its limit. */
#pragma once

#include "common/exec/finalize/result_sink.h"
#include "common/exec/sorter.h"

/* A batch of up to BATCH_ROWS result rows. */
typedef struct {
    size_t count;
    const sumac_vector *columns; /* one per schema field */
    const sumac_vector *keys;
    const sumac_vector *order_terms; /* one per order term of the plan */
    const uint64_t *rolled_up;       /* the grouping set of each row */
    const bool *is_hidden;           /* rows that fail HAVING but still order their children; may be NULL */
} sumac_result_rows;

typedef struct sumac_ordering sumac_ordering;

/* Borrows all arguments. Rows have the first `key_count` keys of `plan`. */
sumac_ordering *ordering_new(const sumac_plan *plan, const sumac_result_schema *schema, size_t key_count,
                             const sumac_exec_context *exec, sumac_result_sink sink);
/* Sets *ordering to NULL; idempotent. */
void ordering_destroy(sumac_ordering **ordering);

/* Declares that the tasks of `source` add runs of rows that are in key order. Call before adding rows. */
void ordering_set_source(sumac_ordering *ordering, sumac_sequencer *source);

[[nodiscard]] bool ordering_add_rows(sumac_ordering *ordering, size_t thread_index,
                                     const sumac_result_rows *rows, sumac_error *err);
/* Adds the sort records of a FRAME_SORT_RECORDS, on thread 0. */
[[nodiscard]] bool ordering_add_records(sumac_ordering *ordering, sumac_text records, sumac_error *err);
/* Adds bytes that an ordering of the same plan wrote to a sink with `is_part`. */
[[nodiscard]] bool ordering_add_part(sumac_ordering *ordering, size_t thread_index, sumac_text bytes,
                                     sumac_error *err);
/* Writes the thread's buffered rows. If there is a `source`, call at the end of each of its runs. */
[[nodiscard]] bool ordering_end_run(sumac_ordering *ordering, size_t thread_index, sumac_error *err);
[[nodiscard]] bool ordering_finish(sumac_ordering *ordering, sumac_error *err);

/*
 * Appends the sort key of the keys in `row` to `out`. A key that `set` rolls up is encoded as
 * `rolled_up_byte`, which is SORT_KEY_BEFORE or SORT_KEY_AFTER.
 */
void ordering_append_keys(const sumac_vector *keys, size_t key_count, size_t row, sumac_grouping_set set,
                          uint8_t rolled_up_byte, const sumac_time_rules *rules, sumac_buffer *out);
