/*
 * Credit-based flow control. It bounds the bytes of result frames in flight to the coordinator, because
 * ZeroMQ limits only message counts. Half of the pool is divided into per-worker windows, which need no round
 * trip. The other half is granted on request, one large frame at a time.
 */
#pragma once

#include "common/base/macros.h"

typedef struct {
    uint64_t window_bytes; /* per worker, until `unassigned_bytes` is exhausted */
    uint64_t unassigned_bytes, grant_limit_bytes, granted_bytes;
} sumac_credit_pool;

typedef struct {
    uint64_t window_bytes, spent_bytes;
    uint64_t requested_bytes, granted_bytes; /* at most one grant is requested or outstanding */
} sumac_credit_account;

sumac_credit_pool credit_make_pool(uint64_t total_bytes, size_t expected_worker_count);
sumac_credit_account credit_open_account(sumac_credit_pool *pool);
void credit_close_account(sumac_credit_pool *pool, sumac_credit_account *account);

/* Both return false if `len` violates the credit protocol. */
bool credit_request_grant(sumac_credit_account *account, uint64_t len);
bool credit_charge_frame(sumac_credit_pool *pool, sumac_credit_account *account, uint64_t len);

/*
 * Grants `requested_bytes` if the pool has them, and returns true if it did. A request larger than
 * `grant_limit_bytes` is granted only when no other grant is outstanding.
 */
[[nodiscard]] bool credit_try_grant(sumac_credit_pool *pool, sumac_credit_account *account);
/* Returns the spent credit to send back to the worker, or 0 until it exceeds an eighth of the window. */
uint64_t credit_collect_return_bytes(sumac_credit_account *account);
