#include "coordinator/signals.h"

#include "common/base/interrupt.h"
#include "common/base/macros.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

static int wakeup_fd = -1, cancel_fd = -1;

static void on_signal(int signal_number)
{
    int saved_errno = errno;
    if (signal_number != SIGCHLD) {
        interrupt_request();
        signals_begin_cancel();
    }
    signals_send_wakeup();
    errno = saved_errno;
}

static bool is_signal_ignored(int signal_number)
{
    struct sigaction inherited;
    return sigaction(signal_number, nullptr, &inherited) == 0 && inherited.sa_handler == SIG_IGN;
}

bool signals_install_handlers(sumac_error *err)
{
    wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    if (wakeup_fd < 0 || cancel_fd < 0)
        return sumac_fail_errno(err, nullptr, "cannot watch for signals");
    /* Write errors are reported by the caller of write(), not through signals. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct sigaction interrupt_action = {.sa_handler = on_signal},
                     child_action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigaction(SIGCHLD, &child_action, nullptr);
    sigaction(SIGINT, &interrupt_action, nullptr);
    sigaction(SIGTERM, &interrupt_action, nullptr);
    if (!is_signal_ignored(SIGHUP)) /* nohup ignores SIGHUP */
        sigaction(SIGHUP, &interrupt_action, nullptr);
    return true;
}

int signals_get_wakeup_fd(void)
{
    return wakeup_fd;
}

void signals_send_wakeup(void)
{
    eventfd_write(wakeup_fd, 1);
}

void signals_clear_wakeup(void)
{
    eventfd_t count;
    eventfd_read(wakeup_fd, &count);
}

int signals_get_cancel_fd(void)
{
    return cancel_fd;
}

void signals_begin_cancel(void)
{
    eventfd_write(cancel_fd, 1);
}

void signals_end_cancel(void)
{
    eventfd_t count;
    eventfd_read(cancel_fd, &count);
}
