#include "coordinator/job/budget.h"
#include "coordinator/workers/credit.h"
#include "proto/footprint.h"

#include <criterion/criterion.h>

Test(budget, components_fit_in_total_memory)
{
    for (uint64_t memory_bytes = 64 * MIB; memory_bytes < 100 * GIB; memory_bytes += memory_bytes / 3) {
        for (size_t requested_count = 1; requested_count < 300; requested_count *= 3) {
            sumac_budget budget = budget_divide_memory(memory_bytes, requested_count, 0);
            size_t all_workers_bytes =
                budget.max_local_workers * (WORKER_FIXED_BYTES + budget.pipeline_bytes);
            cr_assert(budget.max_local_workers >= 1 && budget.max_local_workers <= requested_count);
            cr_assert(budget.pipeline_bytes >= PIPELINE_MIN_BYTES && budget.collector_bytes >= 8 * MIB);
            cr_assert(all_workers_bytes + budget.credit_bytes + 2 * budget.shm_bytes +
                              budget.stream_block_bytes + budget.collector_bytes <
                          memory_bytes &&
                      budget.finalize_bytes < memory_bytes);
        }
    }
}

Test(budget, low_memory_limits_worker_count)
{
    cr_assert_eq(budget_divide_memory(64 * MIB, 32, 0).max_local_workers, 1);
    cr_assert_eq(budget_divide_memory(8 * GIB, 32, 0).max_local_workers, 32);
    cr_assert_eq(budget_divide_memory(256 * MIB, 32, 16 * MIB).max_local_workers, 2);
}

Test(credit, credit_is_consumed_and_returned_within_window)
{
    sumac_credit_pool pool = credit_make_pool(4000, 2);
    sumac_credit_account account = credit_open_account(&pool);
    cr_assert_eq(account.window_bytes, 1000);
    cr_assert(credit_charge_frame(&pool, &account, 10));
    cr_assert_eq(credit_collect_return_bytes(&account), 0);
    cr_assert(credit_charge_frame(&pool, &account, 500));
    cr_assert_eq(credit_collect_return_bytes(&account), 510);
    cr_assert_not(credit_charge_frame(&pool, &account, 501),
                  "a frame above half of the window needs a grant");
    cr_assert(credit_charge_frame(&pool, &account, 500) && credit_charge_frame(&pool, &account, 500));
    cr_assert_not(credit_charge_frame(&pool, &account, 1));
}

Test(credit, grants_wait_for_capacity_and_are_reclaimed_from_lost_workers)
{
    sumac_credit_pool pool = credit_make_pool(4000, 1);
    sumac_credit_account first = credit_open_account(&pool), second = credit_open_account(&pool);
    cr_assert_eq(second.window_bytes, 0);
    cr_assert(credit_request_grant(&first, 1500) && credit_try_grant(&pool, &first));
    cr_assert_not(credit_request_grant(&first, 1500), "only one grant may be outstanding");
    cr_assert(credit_request_grant(&second, 9000));
    cr_assert_not(credit_try_grant(&pool, &second));
    credit_close_account(&pool, &first);
    cr_assert(credit_try_grant(&pool, &second));
    cr_assert(credit_charge_frame(&pool, &second, 9000));
    cr_assert_eq(pool.granted_bytes, 0);
}
