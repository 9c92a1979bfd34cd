#include "common/base/interrupt.h"

#include <stdatomic.h>
#include <stddef.h>

static atomic_bool is_requested;
static thread_local sumac_interrupt_hook_fn *thread_hook;
static thread_local void *thread_hook_context;

void interrupt_request(void)
{
    is_requested = true;
}

bool interrupt_check(sumac_error *err)
{
    if (is_requested)
        return sumac_fail(err, SUMAC_EINTERRUPTED, nullptr, "interrupted");
    return !thread_hook || thread_hook(thread_hook_context, err);
}

void interrupt_set_hook(sumac_interrupt_hook_fn *hook, void *context)
{
    thread_hook = hook;
    thread_hook_context = context;
}
