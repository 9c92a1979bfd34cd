/* Lets the coordinator read the result of a stage, and write rows of its own to a new one. */
#pragma once

#include "coordinator/job/stage_result.h"

/* `batch` and the padded `packed`, its serialized form, are valid until the callback returns. */
typedef bool sumac_batch_callback_fn(void *context, const sumac_column_batch *batch, sumac_text packed,
                                     sumac_error *err);

uint64_t stage_result_get_size(const sumac_stage_result *result);
/* Calls `on_batch` for each batch of the committed `result`, in order. */
[[nodiscard]] bool stage_result_read_batches(const sumac_stage_result *result,
                                             sumac_batch_callback_fn *on_batch, void *context,
                                             sumac_error *err);
/* Maps all serialized batches of the committed `result`, without padding. The mapping outlives `result`. */
[[nodiscard]] bool stage_result_map_bytes(const sumac_stage_result *result, sumac_text *bytes,
                                          sumac_error *err);
void stage_result_unmap_bytes(sumac_text bytes);

/* Appends `batch` to `writer`, a stage's writer that has begun. Overwrites `scratch`. */
[[nodiscard]] bool stage_writer_append_batch(sumac_writer *writer, const sumac_column_batch *batch,
                                             sumac_buffer *scratch, sumac_error *err);
