/* Fills the pseudo-column of late fields (common/plan/late_fields.h) for a format with open-ended schemas. */
#pragma once

#include "worker/scan/format.h"

typedef struct sumac_field_tracker sumac_field_tracker;

/* Returns NULL unless `binding` projects the pseudo-column. Allocates only from `binding->arena`. */
sumac_field_tracker *field_tracker_new(const sumac_input_schema *schema, const sumac_binding *binding);

bool field_tracker_is_known(const sumac_field_tracker *tracker, sumac_text name);
/* Discards the fields of a malformed record. Call it before each record. */
void field_tracker_begin_record(sumac_field_tracker *tracker);
/*
 * Adds an unknown field of the current record of `batch`. `json_value` is the text that `cell` was read from
 * if that is JSON, else empty.
 */
void field_tracker_add_field(sumac_field_tracker *tracker, sumac_text name, sumac_text cell,
                             sumac_text json_value, const sumac_batch *batch);
/* Sets the pseudo-column's cell in the current row of `batch`. */
void field_tracker_end_record(sumac_field_tracker *tracker, const sumac_batch *batch);
