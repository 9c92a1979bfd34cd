/* Scans a column for the one cell that settles its date order or its unit, where no sample has such a cell.
 */
#pragma once

#include "coordinator/job/stage.h"

/* Updates the schemas in `stage->catalog`. Call it after schema inference, and before planning. */
[[nodiscard]] bool stage_probe_column_types(sumac_stage *stage, sumac_error *err);
/*
 * Does the same for the fields of logs, JSON and pipes that no sample has a value of. Those are often empty
 * throughout, so it scans only for the fields that `query` ranks or computes with.
 */
[[nodiscard]] bool stage_probe_field_types(sumac_stage *stage, const sumac_query *query, sumac_error *err);
/* Does that for the field `name`, and sets `*is_found` if it has a value. A pipe is read only if `may_spool`.
 */
[[nodiscard]] bool stage_probe_field(sumac_stage *stage, sumac_text name, bool may_spool, bool *is_found,
                                     sumac_error *err);
