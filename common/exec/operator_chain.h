/* Runs a scanned batch through the plan's operators in sequence. */
#pragma once

#include "common/exec/operator.h"

typedef struct sumac_operator_chain sumac_operator_chain;

/* Borrows `plan`, `bad_records` and `stats`. The operators share `budget_bytes`. */
sumac_operator_chain *operator_chain_new(const sumac_plan *plan, size_t budget_bytes,
                                         sumac_bad_records *bad_records, sumac_scan_stats *stats);
/* Sets *chain to NULL; idempotent. */
void operator_chain_destroy(sumac_operator_chain **chain);

/* These two have the contract of the callbacks in sumac_operator_ops. */
void operator_chain_set_input(sumac_operator_chain *chain, const sumac_operator_batch *input);
[[nodiscard]] bool operator_chain_next_batch(sumac_operator_chain *chain, sumac_operator_batch *output,
                                             sumac_error *err);
/* Adds to `counts[i]` the rows of the current input that operator i found no match for. */
void operator_chain_add_unmatched_counts(const sumac_operator_chain *chain, uint64_t *counts);
