/*
 * Intervals. An interval is represented as a call to "make interval" with months, days and microseconds as
 * arguments. It evaluates to text.
 */
#pragma once

#include "common/expr/bind.h"

/* The duration of a time unit or an interval. Months and days vary in length, so they are separate fields. */
typedef struct {
    int64_t months, days, microseconds;
} sumac_interval;

/* Returns the canonical name of the time unit with the alias `name`, or NULL if it is unknown. */
const char *time_unit_get_canonical_name(sumac_text name);
/* Resolves `unit` to its duration. Fails unless `unit` is a constant string such as 'hour'. */
bool bind_time_unit(sumac_expr_binder *binder, sumac_expr unit, sumac_interval *interval);
sumac_expr bind_interval(sumac_expr_binder *binder, sumac_interval interval);
/* Parses `expr` as an interval if it is a string literal. Returns any other expression unchanged. */
sumac_expr bind_interval_string(sumac_expr_binder *binder, sumac_expr expr);

bool node_is_interval(const sumac_expr_node *node);
/* Binds +, -, *, / or negate when an argument is a time or an interval. */
sumac_bind_fn bind_time_arithmetic;
