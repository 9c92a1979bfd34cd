/*
 * The fast path of sum, avg, count, min and max over window frames, for values and results that fit in one
 * word. Its results are those of the aggregates' own states.
 */
#pragma once

#include "common/exec/window/window_rows.h"

typedef struct sumac_word_aggregator sumac_word_aggregator;

bool word_aggregator_supports_call(const sumac_window_call *call);
/* Borrows all arguments. Returns NULL if `call` is not supported. */
sumac_word_aggregator *word_aggregator_new(const sumac_window_layout *layout, const sumac_window_call *call,
                                           sumac_window_rows *rows);
/* Sets *aggregator to NULL; idempotent. */
void word_aggregator_destroy(sumac_word_aggregator **aggregator);

/*
 * Computes a result for each of `frames`. Returns false if a value does not fit in a word or a frame is too
 * long, after which the aggregator is unusable.
 */
[[nodiscard]] bool word_aggregator_try_evaluate(sumac_word_aggregator *aggregator,
                                                const sumac_row_range *frames, size_t count,
                                                const sumac_window_results *out);
