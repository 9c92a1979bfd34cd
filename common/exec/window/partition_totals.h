/*
 * Computes aggregates over whole partitions with no sort: the key codes of a row index an array of states, as
 * in a GROUP BY, and each row then gets the result of its state.
 */
#pragma once

#include "common/exec/window/window_rows.h"

typedef struct {
    const sumac_window_layout *layout;
    const sumac_key_codes *keys; /* the partition keys */
    const sumac_vector *inputs;
    size_t row_count;
} sumac_partition_totals;

/* Returns true if every call is a simple aggregate of its whole partition, and the partitions are few. */
bool partition_totals_is_applicable(const sumac_partition_totals *totals);
/* Stores the result of `call` for every row in `results`. Texts and wide numbers are allocated in `arena`. */
[[nodiscard]] bool partition_totals_compute(const sumac_partition_totals *totals,
                                            const sumac_window_call *call, const sumac_vector *results,
                                            sumac_arena *arena, sumac_error *err);
