/*
 * The window functions other than aggregates. Each depends only on where a row lies in its partition, so a
 * new one is a kernel and a row in window_function.c.
 */
#pragma once

#include "common/base/text.h"

/* The rows from `start` up to, but excluding, `end`. */
typedef struct {
    uint64_t start, end;
} sumac_row_range;

/* The location of a row among its neighbours. */
typedef struct {
    sumac_row_range partition;
    sumac_row_range peers; /* this and `dense_rank` require WINDOW_USES_PEERS */
    uint64_t dense_rank;
} sumac_row_location;

/* `count` consecutive rows from `first_row`. */
typedef struct {
    uint64_t first_row;
    size_t count;
    const sumac_row_location *locations;
    const sumac_row_range *frames; /* requires WINDOW_USES_FRAME */
    int64_t parameter;
} sumac_window_batch;

constexpr uint64_t WINDOW_NO_ROW = UINT64_MAX;

enum : uint8_t {
    WINDOW_USES_PEERS = 1 << 0,
    WINDOW_USES_TIES = 1 << 1, /* the result depends on the order among peers */
    WINDOW_USES_FRAME = 1 << 2,
    /* `compute` gives a row, or WINDOW_NO_ROW, and the result is the first argument's value in that row. */
    WINDOW_FETCHES_VALUE = 1 << 3,
};

typedef void sumac_window_kernel_fn(const sumac_window_batch *batch, uint64_t *results);

typedef struct {
    const char *name;
    size_t min_args, max_args;
    uint8_t flags;
    sumac_window_kernel_fn *compute;
    sumac_window_kernel_fn *compute_divisors; /* optional: makes the result a fraction */
    /* Optional: describes a constant integer argument, which follows any value and defaults to 1. */
    const char *parameter_name;
    int64_t min_parameter;
} sumac_window_function;

/* Returns the function called `name`, or NULL if there is none. */
const sumac_window_function *window_function_find(sumac_text name);
