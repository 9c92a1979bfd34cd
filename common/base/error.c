#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void init_error(sumac_error *err, sumac_error_code code, const char *hint)
{
    err->code = code;
    err->excerpt[0] = '\0';
    snprintf(err->hint, sizeof err->hint, "%s", hint ? hint : "");
}

static void append_cause(sumac_error *err, const char *cause)
{
    size_t len = strlen(err->message);
    if (snprintf(err->message + len, sizeof err->message - len, ": %s", cause) < 0)
        err->message[len] = '\0';
}

bool sumac_fail(sumac_error *err, sumac_error_code code, const char *hint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    init_error(err, code, hint);
    return false;
}

bool sumac_fail_errno(sumac_error *err, const char *hint, const char *format, ...)
{
    const char *cause = strerror(errno);
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append_cause(err, cause);
    init_error(err, SUMAC_EDATA, hint);
    return false;
}

bool sumac_add_context(sumac_error *err, const char *format, ...)
{
    char cause[sizeof err->message];
    memcpy(cause, err->message, sizeof cause);
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append_cause(err, cause);
    return false;
}

bool sumac_set_hint(sumac_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->hint, sizeof err->hint, format, args);
    va_end(args);
    return false;
}
