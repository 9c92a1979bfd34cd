/* Evaluates the calls of a window pass over sorted rows. */
#pragma once

#include "common/exec/window/window.h"
#include "common/exec/window/window_rows.h"

/* Passes each page of `range` to `on_rows`, with its results. `range` starts at a page of the first
 * partition. */
[[nodiscard]] bool window_scan_rows(const sumac_window_layout *layout, sumac_window_rows *rows,
                                    sumac_row_range range, size_t thread_index,
                                    sumac_window_output_fn *on_rows, void *context, sumac_error *err);
