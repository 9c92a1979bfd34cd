/* Error propagation: the failing function sets the message, callers add context, and main prints it once. */
#pragma once

#include "common/base/macros.h"

#define SUMAC_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The values are the program's exit codes. */
typedef enum : uint8_t {
    SUMAC_OK = 0,
    SUMAC_EDATA = 1,  /* invalid data or a run-time failure */
    SUMAC_EUSAGE = 2, /* an invalid command or query */
    SUMAC_ELIMIT = 3,
    SUMAC_EINTERRUPTED = 130,
} sumac_error_code;

/* The strings may contain arbitrary input bytes, so the code that prints them must escape them. */
typedef struct {
    sumac_error_code code;
    char message[1024];
    char excerpt[512]; /* optional: a query line, a newline, and a caret under the error location */
    char hint[512];    /* optional: a sentence that suggests a fix */
} sumac_error;

/* All of these return false, so a caller can set `err` and return in one statement. `hint` may be NULL. */
bool sumac_fail(sumac_error *err, sumac_error_code code, const char *hint, const char *format, ...)
    SUMAC_PRINTF(4);
/* Fails with SUMAC_EDATA and appends ": " and strerror(errno) to the message. */
bool sumac_fail_errno(sumac_error *err, const char *hint, const char *format, ...) SUMAC_PRINTF(3);
/* Prepends the formatted context and ": " to the message. */
bool sumac_add_context(sumac_error *err, const char *format, ...) SUMAC_PRINTF(2);
bool sumac_set_hint(sumac_error *err, const char *format, ...) SUMAC_PRINTF(2);
