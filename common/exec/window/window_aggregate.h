/* Evaluates an aggregate over a sequence of window frames. */
#pragma once

#include "common/exec/window/window_rows.h"

typedef struct sumac_window_aggregator sumac_window_aggregator;

/* Returns true if the aggregator of `call` stores the values of frames that can be as long as a partition. */
bool window_call_stores_long_frames(const sumac_window_call *call);

/* Borrows all arguments. */
sumac_window_aggregator *window_aggregator_new(const sumac_window_layout *layout,
                                               const sumac_window_call *call, sumac_window_rows *rows);
/* Frees `*aggregator` and sets it to NULL. Does nothing if it is already NULL. */
void window_aggregator_destroy(sumac_window_aggregator **aggregator);

/* Computes a result for each of `frames`. A frame that starts or ends before its predecessor is recomputed.
 */
[[nodiscard]] bool window_aggregator_evaluate(sumac_window_aggregator *aggregator,
                                              const sumac_row_range *frames, size_t count,
                                              const sumac_window_results *out, sumac_error *err);
