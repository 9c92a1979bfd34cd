#include "coordinator/workers/credit.h"

#include "proto/message.h"

constexpr uint64_t MAX_WINDOW_BYTES = 4 * MIB;

sumac_credit_pool credit_make_pool(uint64_t total_bytes, size_t expected_worker_count)
{
    uint64_t half_bytes = total_bytes / 2;
    return (sumac_credit_pool){.window_bytes =
                                   MIN(half_bytes / MAX(expected_worker_count, 1), MAX_WINDOW_BYTES),
                               .unassigned_bytes = half_bytes,
                               .grant_limit_bytes = half_bytes};
}

sumac_credit_account credit_open_account(sumac_credit_pool *pool)
{
    sumac_credit_account account = {.window_bytes = MIN(pool->window_bytes, pool->unassigned_bytes)};
    pool->unassigned_bytes -= account.window_bytes;
    return account;
}

void credit_close_account(sumac_credit_pool *pool, sumac_credit_account *account)
{
    pool->unassigned_bytes += account->window_bytes;
    pool->granted_bytes -= account->granted_bytes;
    *account = (sumac_credit_account){};
}

bool credit_request_grant(sumac_credit_account *account, uint64_t len)
{
    if (account->requested_bytes || account->granted_bytes ||
        !frame_needs_credit_grant(len, account->window_bytes))
        return false;
    account->requested_bytes = len;
    return true;
}

bool credit_charge_frame(sumac_credit_pool *pool, sumac_credit_account *account, uint64_t len)
{
    if (!frame_needs_credit_grant(len, account->window_bytes)) {
        account->spent_bytes += len;
        return account->spent_bytes <= account->window_bytes;
    }
    if (len != account->granted_bytes)
        return false;
    pool->granted_bytes -= len;
    account->granted_bytes = 0;
    return true;
}

bool credit_try_grant(sumac_credit_pool *pool, sumac_credit_account *account)
{
    if (pool->granted_bytes && pool->granted_bytes + account->requested_bytes > pool->grant_limit_bytes)
        return false;
    pool->granted_bytes += account->requested_bytes;
    account->granted_bytes = account->requested_bytes;
    account->requested_bytes = 0;
    return true;
}

uint64_t credit_collect_return_bytes(sumac_credit_account *account)
{
    uint64_t returned_credit_bytes =
        account->spent_bytes > account->window_bytes / 8 ? account->spent_bytes : 0;
    account->spent_bytes -= returned_credit_bytes;
    return returned_credit_bytes;
}
