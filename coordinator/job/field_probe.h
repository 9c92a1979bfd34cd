/* Finds the fields that the samples of open-ended inputs lack, for a query that reads every column. */
#pragma once

#include "coordinator/job/stage.h"

/*
 * Adds those fields to a schema in `stage->catalog`, if `query` needs them. The columns of a result that
 * streams from a pipe cannot wait for its end, so this sets `stage->rejects_late_fields` instead.
 */
[[nodiscard]] bool stage_probe_late_fields(sumac_stage *stage, const sumac_query *query, sumac_error *err);
/* Makes the scan of `plan` fail at the first field that is none of its columns. */
void plan_reject_late_fields(sumac_plan *plan);
