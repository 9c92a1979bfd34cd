/* Partitions rows into the buckets of a plan's exchange, and sends them as chunks of serialized batches. */
#pragma once

#include "common/exec/sinks/frame_sender.h"
#include "common/plan/plan.h"

typedef struct sumac_row_router sumac_row_router;

/* Borrows `plan`. Returns NULL if it has no exchange. */
sumac_row_router *row_router_new(const sumac_plan *plan, size_t budget_bytes, sumac_frame_sender sender);
/* Sets *router to NULL; idempotent. */
void row_router_destroy(sumac_row_router **router);

/* Discards the buffered rows. */
void row_router_reset(sumac_row_router *router);
/* `columns` are the outputs of a join's probe side, or the forwarded columns of windows. */
[[nodiscard]] bool row_router_add_rows(sumac_row_router *router, const sumac_vector *columns,
                                       size_t row_count, sumac_error *err);
/* Sends the buffered rows. */
[[nodiscard]] bool row_router_flush(sumac_row_router *router, sumac_error *err);
