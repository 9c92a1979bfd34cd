/* Writes the --rejects output, whose columns are file, line, reason and text. */
#pragma once

#include "coordinator/job/collect/collector.h"

[[nodiscard]] bool rejects_begin_output(sumac_writer *writer, sumac_error *err);
[[nodiscard]] bool rejects_write_frame(sumac_writer *writer, sumac_text frame,
                                       const sumac_slice_location *slices, size_t slice_count,
                                       sumac_error *err);
