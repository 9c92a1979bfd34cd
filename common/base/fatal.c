#include "common/base/fatal.h"

#include "common/base/error.h"
#include "common/base/macros.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static constexpr int MAX_STACK_FRAMES = 32;
static constexpr uintptr_t NULL_PAGE_BYTES = 64 * KIB;

static void (*exit_handler)(void);
static struct sigaction previous_abort_action, previous_segv_action;

void fatal_set_exit_handler(void (*handler)(void))
{
    exit_handler = handler;
}

void fatal_exit(const char *cause, const char *hint)
{
    /* A single write, because several threads may fail concurrently. */
    char message[PATH_MAX];
    snprintf(message, sizeof message, "%s: %s\nhint: %s\n", program_invocation_short_name, cause, hint);
    TEMP_FAILURE_RETRY(write(STDERR_FILENO, message, strlen(message)));
    if (exit_handler)
        exit_handler();
    _exit(SUMAC_EDATA);
}

void fatal_exit_out_of_memory(void)
{
    fatal_exit("out of memory", "Lower --memory, so that the job spills to disk sooner.");
}

/* Returns true if the stack reaches a library other than libc before it reaches this program's code. */
static bool has_crashed_in_library(void *const *frames, int frame_count)
{
    Dl_info program, frame;
    if (!dladdr(&exit_handler, &program))
        return false;
    /* Frame 0 is the signal handler. */
    for (int i = 1; i < frame_count && dladdr(frames[i], &frame) && frame.dli_fbase != program.dli_fbase; i++)
        if (!strstr(frame.dli_fname, "/libc.") && !strstr(frame.dli_fname, "vdso"))
            return true;
    return false;
}

static void handle_crash(int signal_number, siginfo_t *info, void *)
{
    int error_number = errno;
    void *frames[MAX_STACK_FRAMES];
    bool is_abort_or_null_access = signal_number == SIGABRT
                                       ? info->si_pid == getpid()
                                       : info->si_code > 0 && (uintptr_t)info->si_addr < NULL_PAGE_BYTES;
    bool is_library_failure =
        is_abort_or_null_access && has_crashed_in_library(frames, backtrace(frames, MAX_STACK_FRAMES));
    if (is_library_failure && error_number == ENOMEM)
        fatal_exit_out_of_memory();
    if (is_library_failure && (error_number == EMFILE || error_number == ENFILE))
        fatal_exit("too many open files", "Raise the limit with ulimit -n.");
    sigaction(signal_number, signal_number == SIGABRT ? &previous_abort_action : &previous_segv_action,
              nullptr);
    raise(signal_number);
}

void fatal_install_crash_handler(void)
{
    /* The first call of backtrace allocates, so it must not be the handler's. */
    void *frame;
    backtrace(&frame, 1);
    const struct sigaction action = {.sa_sigaction = handle_crash, .sa_flags = SA_ONSTACK | SA_SIGINFO};
    sigaction(SIGABRT, &action, &previous_abort_action);
    sigaction(SIGSEGV, &action, &previous_segv_action);
}
