/* Passes the rows and the result parts of sumac_partials to a finalizer. */
#pragma once

#include "common/exec/finalize/finalizer.h"
#include "common/exec/partials.h"

/* Adds the committed chunks of both stores, in parallel, and then frees the stores. */
[[nodiscard]] bool stored_rows_drain(const sumac_plan *plan, sumac_partials *partials,
                                     sumac_finalizer *finalizer, sumac_error *err);
