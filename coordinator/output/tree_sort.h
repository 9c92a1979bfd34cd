/* Makes rows with the same outer keys contiguous, for the tree view of a result sorted by a measure. */
#pragma once

#include "coordinator/output/format.h"

/*
 * Rewrites the spool so that the descendants of each parent are contiguous. A parent is ordered among its
 * siblings by the offset of its subtotal row or, if it has none, of its first descendant.
 */
[[nodiscard]] bool tree_sort_spool(sumac_result *result, sumac_error *err);
