/*
 * Executes one pass with an external sort. It sorts its rows, evaluates whole partitions on several threads,
 * and returns the rows with their results in no particular order. A partition may be larger than memory.
 */
#pragma once

#include "common/exec/exec_context.h"
#include "common/plan/window.h"

typedef struct sumac_window sumac_window;

/* A batch of up to BATCH_ROWS input rows. */
typedef struct {
    size_t count;
    const sumac_vector *partition, *order;
    const sumac_text *tie_keys;  /* padded sort keys that order peers */
    const sumac_vector *columns; /* the inputs of the pass, then the payload columns */
} sumac_window_input;

/* Receives a batch of rows, with one vector in `results` for each call. Called concurrently. */
typedef bool sumac_window_output_fn(void *context, size_t thread_index, const sumac_vector *payload,
                                    const sumac_vector *results, size_t row_count, sumac_error *err);

/* Borrows `pass`, `rules` and `exec`. Payload columns pass through the operator unchanged. */
sumac_window *window_new(const sumac_window_pass *pass, const sumac_type *payload_types, size_t payload_count,
                         const sumac_time_rules *rules, const sumac_exec_context *exec);
/* Frees `*window` and sets it to NULL. Does nothing if it is already NULL. */
void window_destroy(sumac_window **window);

[[nodiscard]] bool window_add_rows(sumac_window *window, size_t thread_index, const sumac_window_input *input,
                                   sumac_error *err);
[[nodiscard]] bool window_drain(sumac_window *window, sumac_window_output_fn *on_rows, void *context,
                                sumac_error *err);
