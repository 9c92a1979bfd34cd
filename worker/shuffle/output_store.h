/*
 * The partials that a worker holds for a shuffle, by attempt. One thread adds them, and any thread may read
 * those of a finished attempt.
 */
#pragma once

#include "common/plan/plan.h"
#include "proto/message.h"

typedef struct sumac_output_store sumac_output_store;

sumac_output_store *output_store_new(void);
/* Sets *store to NULL; idempotent. */
void output_store_destroy(sumac_output_store **store);

/* Starts on a stage. Borrows `plan` and `temp_dir` until output_store_close. */
void output_store_open(sumac_output_store *store, const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                       const char *temp_dir);
/* Frees every output. Idempotent. */
void output_store_close(sumac_output_store *store);

/* Adds the chunks of `frame` to the unfinished output. */
[[nodiscard]] bool output_store_add_frame(sumac_output_store *store, sumac_text frame, sumac_error *err);
/* Makes the unfinished output readable under `attempt_id`, which must exceed all earlier IDs. */
[[nodiscard]] bool output_store_finish_output(sumac_output_store *store, uint64_t attempt_id,
                                              sumac_error *err);
void output_store_discard_output(sumac_output_store *store);

/*
 * Returns the combined chunks at the cursor of `page` as a FRAME_PARTIAL, and advances the cursor. Returns
 * NULL on failure, as for a seed or an attempt that is not of the open stage.
 */
[[nodiscard]] sumac_payload *output_store_read_page(sumac_output_store *store, sumac_page *page,
                                                    sumac_error *err);
