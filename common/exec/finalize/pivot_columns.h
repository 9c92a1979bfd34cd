/*
 * The columns of a pivot. Assigns an ID to each distinct value of the --on keys, then orders and names the
 * columns.
 */
#pragma once

#include "common/agg/group_table.h"
#include "common/plan/plan.h"

/* The value ID of the row total. IDs of --on values start at 1. */
constexpr int PIVOT_TOTAL_ID = 0;
constexpr uint32_t PIVOT_NO_COLUMN = UINT32_MAX;

typedef struct sumac_pivot_columns sumac_pivot_columns;

/* Borrows `plan`. */
sumac_pivot_columns *pivot_columns_new(const sumac_plan *plan, size_t thread_count, uint64_t seed);
/* Sets *columns to NULL; idempotent. */
void pivot_columns_destroy(sumac_pivot_columns **columns);

/*
 * Stores the ID of each row's --on value in `value_ids`. `first_seen` may be NULL. Threads with different
 * `thread_index` may call concurrently.
 */
void pivot_columns_assign_ids(sumac_pivot_columns *columns, size_t thread_index, const sumac_vector *on_keys,
                              const sumac_number *first_seen, size_t count, uint32_t *value_ids,
                              sumac_arena *scratch);

typedef struct {
    sumac_result_schema schema;     /* the row keys, then the measures of each column */
    const uint32_t *column_indexes; /* indexed by value ID; PIVOT_NO_COLUMN if omitted */
    size_t column_count;
} sumac_pivot_layout;

/*
 * Builds `layout` after all IDs are assigned. It is valid as long as `columns`. Fails on duplicate field
 * names.
 */
[[nodiscard]] bool pivot_columns_build_layout(sumac_pivot_columns *columns, sumac_pivot_layout *layout,
                                              sumac_error *err);

static inline size_t pivot_get_row_key_count(const sumac_plan *plan)
{
    return plan->key_count - plan->pivot.on_key_count;
}

static inline size_t pivot_get_measure_count(const sumac_plan *plan)
{
    return plan->output_count - pivot_get_row_key_count(plan);
}
