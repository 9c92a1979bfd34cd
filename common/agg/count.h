/*
 * The state operations of count(*) and count(x). Other aggregates with a counter reuse their pack and merge.
 */
#pragma once

#include "common/agg/function.h"

extern const sumac_agg_ops count_rows_ops, count_values_ops;
