/* Writes diagnostics and progress to stderr, escaping control characters in user data. Thread-safe. */
#pragma once

#include "common/base/buffer.h"

/* If `is_quiet` (-q), suppresses all output except errors. */
void report_set_quiet(bool is_quiet);

void report_note(const char *format, ...) SUMAC_PRINTF(1);
void report_warning(const char *format, ...) SUMAC_PRINTF(1);
void report_error(const sumac_error *err);

typedef struct {
    uint64_t elapsed_ms;
    uint64_t bytes_done, bytes_total; /* `bytes_total` is 0 if unknown */
    size_t worker_count;
} sumac_progress;

/*
 * Draws the progress bar if stderr is a terminal. Rate-limited: starts after 500 ms and redraws at most every
 * 200 ms.
 */
void report_progress(sumac_progress progress);
void report_clear_progress(void);
/* Appends the line that report_progress draws to `out`. */
void report_format_progress(sumac_progress progress, sumac_buffer *out);
