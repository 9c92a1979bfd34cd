/* Builds a plan from a query and the input schemas. */
#pragma once

#include "common/plan/plan.h"
#include "coordinator/sql/binder/input.h"
#include "coordinator/sql/parser/query.h"

/*
 * Returns the plan for `query`, or NULL on error, and prints any notes. The arrays in `options` must outlive
 * the plan. The caller sets plan->encoding.
 */
[[nodiscard]] sumac_plan *planner_build_plan(const sumac_query *query, const sumac_input_options *options,
                                             const sumac_planner_input *inputs, size_t input_count,
                                             sumac_error *err);
/* Plans `query` again after its range scan (see `is_range_scan`), with one range for each histogram key. */
[[nodiscard]] sumac_plan *planner_build_histogram_plan(const sumac_query *query,
                                                       const sumac_input_options *options,
                                                       const sumac_planner_input *inputs, size_t input_count,
                                                       const sumac_number_range *ranges, sumac_error *err);
/*
 * Sets `err` for an unconfirmed `column` that occurred in no row, with a spelling suggestion. Returns false.
 */
bool planner_fail_missing_column(const sumac_query *query, sumac_text column,
                                 const sumac_planner_input *inputs, size_t input_count, sumac_error *err);
/* Appends one line for each step of `plan`, for --explain, with control characters escaped. */
void planner_explain_plan(const sumac_query *query, const sumac_plan *plan, sumac_buffer *out);
