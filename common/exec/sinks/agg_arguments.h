/* Evaluates an aggregate's filter and arguments for a batch. */
#pragma once

#include "common/agg/function.h"
#include "common/expr/evaluator.h"

typedef struct {
    sumac_selection rows; /* the rows that pass the filter */
    sumac_vector args[AGG_MAX_ARGS];
} sumac_agg_arguments;

/* Fills `out`. Rejects a row if an argument used for comparison is an ambiguous number or date. */
void agg_arguments_evaluate(const sumac_aggregate *call, const sumac_time_rules *rules, sumac_evaluator *eval,
                            sumac_selection rows, sumac_agg_arguments *out, sumac_arena *arena);
