#include "common/base/fatal.h"

#include "common/base/error.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>
#include <gmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

Test(crash_handler, keeps_the_signal_of_an_abort_while_errno_is_enomem, .signal = SIGABRT)
{
    fatal_install_crash_handler();
    errno = ENOMEM;
    abort();
}

Test(crash_handler, keeps_the_signal_of_a_segfault_while_errno_is_enomem, .signal = SIGSEGV)
{
    signal(SIGSEGV, SIG_DFL);
    fatal_install_crash_handler();
    errno = ENOMEM;
    raise(SIGSEGV);
}

#if !__has_feature(address_sanitizer)
Test(crash_handler, reports_a_failed_allocation_in_gmp, .exit_code = SUMAC_EDATA, .init = cr_redirect_stderr)
{
    fatal_install_crash_handler();
    setrlimit(RLIMIT_AS, &(struct rlimit){.rlim_cur = 1UL << 30, .rlim_max = 1UL << 30});
    mpz_t number;
    mpz_init2(number, 1UL << 35);
}
#endif
