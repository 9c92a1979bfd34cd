/* Selects the number with a given rank, in the order defined by strict_order.h, in linear time. */
#pragma once

#include "common/agg/value_list.h"

typedef struct {
    sumac_number value, next_value; /* `next_value` is at rank + 1; for the last rank it equals `value` */
} sumac_rank_pair;

/* Reorders and may overwrite `numbers`, none of which may be NULL. `rank` must be less than `count`. */
sumac_rank_pair select_rank_in_array(sumac_number *numbers, size_t count, size_t rank);

/* Selects from a list of `count` packed numbers that is too large to load, in a few sampling passes. */
[[nodiscard]] bool select_rank_in_list(const sumac_value_list *list,
                                       const sumac_value_list_context *list_context, uint64_t count,
                                       uint64_t rank, sumac_rank_pair *result, sumac_arena *arena,
                                       sumac_error *err);
