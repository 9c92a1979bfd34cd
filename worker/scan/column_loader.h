/*
 * Builds the plan's columns from a scanned batch: converts each to its type in the plan, resolves its number
 * style and converts null tokens to NULL.
 */
#pragma once

#include "common/expr/evaluator.h"
#include "common/plan/scan_stats.h"
#include "worker/scan/scan.h"

typedef struct sumac_column_loader sumac_column_loader;

/* Borrows `plan`. */
sumac_column_loader *column_loader_new(const sumac_plan *plan, sumac_scan_resources resources);
/* Sets that field of the scans' request. */
void column_loader_set_bounded_time(sumac_column_loader *loader, sumac_expr time);
/* Sets *loader to NULL; idempotent. */
void column_loader_destroy(sumac_column_loader **loader);

/*
 * Binds the columns to `schema`, `file` and `host`, and returns the scan for that format, which `loader`
 * owns. Call before each slice.
 */
sumac_scan *column_loader_bind_input(sumac_column_loader *loader, const sumac_input_schema *schema,
                                     const char *file, const char *host);

/*
 * Returns one column per plan column, valid until the next call; those that are not scanned are zeroed.
 * Records null token counts and unexpected text in `stats`.
 */
const sumac_column *column_loader_load_batch(sumac_column_loader *loader, const sumac_scan_batch *records,
                                             uint64_t slice_index, sumac_scan_stats *stats);
/* Records in `stats` which fields occurred in the input. */
void column_loader_record_seen_fields(const sumac_column_loader *loader, sumac_scan_stats *stats);
