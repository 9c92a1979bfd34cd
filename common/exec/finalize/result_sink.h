/* The destination of a finalized result: a writer in the coordinator, or a merge task's output. */
#pragma once

#include "common/batch/encode.h"

/* Any thread may call `write`, but calls do not overlap. */
typedef struct {
    sumac_encoding encoding;
    /*
     * The rows are one part of the result. If the result has an order, they are written as sort records,
     * unsorted and before the offset, for ordering_add_part.
     */
    bool is_part;
    bool (*begin)(void *context, const sumac_result_schema *schema, sumac_error *err);
    bool (*write)(void *context, sumac_text bytes, sumac_error *err);
    void (*report_note)(const char *format, ...) SUMAC_PRINTF(1); /* used only by a pivot */
    void *context;
} sumac_result_sink;
