/* Source locations in a query, and errors that refer to them. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct {
    const char *source; /* the whole query or option value; NULL for a node that the planner generated */
    sumac_text text;    /* a range within `source` */
} sumac_sql_location;

/*
 * Parsing and planning continue after an error, using placeholder nodes, so callers need not check each call.
 * `err` keeps the first error: reset `err->code` at the start and call has_sql_error at the end.
 */
[[nodiscard]] static inline bool has_sql_error(const sumac_error *err)
{
    return err->code != SUMAC_OK;
}

/*
 * Set `err` to SUMAC_EUSAGE or SUMAC_ELIMIT at `location`, unless it already holds an error. Return true if
 * this is the first error, in which case the caller may add a hint.
 */
bool report_usage_error(sumac_error *err, sumac_sql_location location, const char *hint, const char *format,
                        ...) SUMAC_PRINTF(4);
bool report_limit_error(sumac_error *err, sumac_sql_location location, const char *format, ...)
    SUMAC_PRINTF(3);
/* Sets `err->excerpt` to the source line at `location`, for an error that another module reported. */
void attach_error_location(sumac_error *err, sumac_sql_location location);
