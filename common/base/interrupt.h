/*
 * The process-wide interrupt flag. A signal handler sets it, and long loops poll it between blocks of work.
 */
#pragma once

#include "common/base/error.h"

/* Sets the interrupt flag. Async-signal-safe. */
void interrupt_request(void);
/* Fails with SUMAC_EINTERRUPTED if the interrupt flag is set, or with the error of this thread's hook. */
[[nodiscard]] bool interrupt_check(sumac_error *err);

typedef bool sumac_interrupt_hook_fn(void *context, sumac_error *err);
/* Makes interrupt_check call `hook` on this thread. NULL removes it. */
void interrupt_set_hook(sumac_interrupt_hook_fn *hook, void *context);
