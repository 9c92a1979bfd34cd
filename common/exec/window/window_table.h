/*
 * Executes one pass in memory. Its operands and results are arrays by row index, so only the indexes are
 * sorted, and the results need no sort to return to the order of the rows.
 */
#pragma once

#include "common/batch/batch.h"
#include "common/exec/window/key_encoder.h"

typedef struct sumac_window_table sumac_window_table;

/*
 * Borrows all arguments. Peers are ordered by `ties`, and then by row index. `row_count` is not 0. Returns
 * NULL if the arrays would exceed the buffer pool.
 */
sumac_window_table *window_table_new(const sumac_window_pass *pass, sumac_window_operands ties,
                                     uint64_t row_count, const sumac_time_rules *rules,
                                     const sumac_exec_context *exec);
/* Sets *table to NULL; idempotent. */
void window_table_destroy(sumac_window_table **table);

typedef struct {
    size_t first_row, count;
    const sumac_vector *keys;   /* the partition keys, the order terms, then the ties */
    const sumac_vector *inputs; /* with numbers attached to those that are compared */
    sumac_text resident_bytes;  /* cells within this range outlive the table, and are not copied */
} sumac_window_table_rows;

/* Threads may add rows in any order. Once the result is not ENCODE_OK, further rows have no effect. */
sumac_encode_status window_table_add_rows(sumac_window_table *table, size_t thread_index,
                                          const sumac_window_table_rows *rows);
/* Call after the last rows. If the result is ENCODE_RESTART, add all rows and call it again. */
sumac_encode_status window_table_finish_rows(sumac_window_table *table);

/* Computes the results. Fails with SUMAC_ELIMIT if they, or the values of a frame, exceed the memory. */
[[nodiscard]] bool window_table_evaluate(sumac_window_table *table, sumac_error *err);
/* Returns the results of a call for all rows. They are valid as long as the table. */
sumac_vector window_table_get_results(const sumac_window_table *table, size_t call_index);
