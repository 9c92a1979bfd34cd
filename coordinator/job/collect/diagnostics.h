/* Derives the errors, warnings and notes of a job from its scan statistics. */
#pragma once

#include "common/exec/finalize/grouping_sets.h"
#include "common/plan/scan_stats.h"
#include "coordinator/job/collect/collector.h"

/* Sets `locations[i]` to "file:line" for each column whose first text cell is in the last merged attempt. */
void format_text_locations(sumac_scan_stats *stats, const sumac_plan *plan,
                           const sumac_slice_location *slices, const char **locations);
/*
 * Fails if the pivot column limit is exceeded, the attempt stopped with an error, or a column has both text
 * and null tokens that were read as NULL. Call after each commit.
 */
[[nodiscard]] bool check_scan_stats(const sumac_scan_stats *stats, const sumac_plan *plan,
                                    const sumac_slice_location *slices, const char *const *locations,
                                    sumac_error *err);
/* Reports skipped rows, null tokens and wide pivots. Fails if every row was bad. Call after the scan. */
[[nodiscard]] bool report_input_diagnostics(const sumac_scan_stats *stats, const sumac_plan *plan,
                                            sumac_error *err);
void report_group_diagnostics(const sumac_scan_stats *stats, const sumac_plan *plan,
                              const sumac_grouping_stats *group_stats);
/* Prints the note for the rows that the --join with `table_name` found no match for, if there are any. */
void report_unmatched_rows(sumac_text table_name, uint64_t row_count);
