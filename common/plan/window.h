/* The plan of a query's window functions. Calls with the same PARTITION BY and ORDER BY share a pass. */
#pragma once

#include "common/agg/function.h"
#include "common/plan/window_function.h"

typedef enum : uint8_t {
    BOUND_UNBOUNDED,
    BOUND_ROWS,  /* `row_offset` rows after the current row */
    BOUND_PEERS, /* the first or last row with the current row's ORDER BY values */
    BOUND_VALUE, /* the first or last row whose ORDER BY value is within the current row's value of `input` */
} sumac_bound_kind;

typedef struct {
    sumac_bound_kind kind;
    int64_t row_offset;
    size_t input;
} sumac_frame_bound;

constexpr size_t WINDOW_NO_INPUT = SIZE_MAX;

/* A window function call. Its operands are indexes in the `inputs` of its pass. */
typedef struct {
    const sumac_window_function *function; /* NULL for an aggregate */
    int64_t parameter;
    sumac_aggregate aggregate;
    size_t args[AGG_MAX_ARGS], arg_count;
    size_t filter; /* or WINDOW_NO_INPUT */
    sumac_frame_bound start, end;
    size_t range_input; /* for BOUND_VALUE: the ORDER BY value */
    sumac_type type;
    size_t result_column; /* among the columns that later expressions read */
} sumac_window_call;

typedef struct {
    sumac_expr expr;
    sumac_type type;
    sumac_type_hints hints;
    sumac_sort_direction direction; /* for an ORDER BY term */
    bool is_compared;               /* for an input: text is stored with its parsed numbers */
} sumac_window_operand;

typedef struct {
    sumac_window_operand *items;
    size_t count;
} sumac_window_operands;

/* A sort by `partition` and `order`, followed by one scan that computes `calls`. */
typedef struct {
    sumac_expr filter; /* selects the rows that enter the pass; or EXPR_NONE */
    sumac_window_operands partition, order, inputs;
    sumac_window_call *calls;
    size_t call_count;
    size_t rank_limit; /* if not 0, the only call is a rank, and rows with a greater one are not needed */
} sumac_window_pass;

constexpr size_t WINDOW_MAX_CALLS = 1024;
constexpr size_t RANK_FILTER_MAX_LIMIT = 1000;

/* Sets the bits of `uses`, as expr_pool_collect_uses does, for the filter and every operand of `pass`. */
static inline void window_pass_collect_uses(const sumac_window_pass *pass, const sumac_expr_pool *exprs,
                                            uint8_t *uses)
{
    const sumac_window_operands lists[] = {pass->partition, pass->order, pass->inputs};
    for (size_t i = 0; i < countof(lists); i++)
        for (size_t j = 0; j < lists[i].count; j++)
            expr_pool_collect_uses(exprs, lists[i].items[j].expr, uses);
    if (pass->filter != EXPR_NONE)
        expr_pool_collect_uses(exprs, pass->filter, uses);
}

static inline bool window_call_uses_frame(const sumac_window_call *call)
{
    return !call->function || call->function->flags & WINDOW_USES_FRAME;
}

/* Returns true if a result of `pass` depends on which rows are peers. */
static inline bool window_pass_uses_peers(const sumac_window_pass *pass)
{
    for (const sumac_window_call *call = pass->calls; call < pass->calls + pass->call_count; call++)
        if ((call->function && call->function->flags & WINDOW_USES_PEERS) ||
            (window_call_uses_frame(call) &&
             (call->start.kind >= BOUND_PEERS || call->end.kind >= BOUND_PEERS)))
            return true;
    return false;
}

/* Returns true if a result of `pass` depends on the order among peers. */
static inline bool window_pass_uses_ties(const sumac_window_pass *pass)
{
    for (const sumac_window_call *call = pass->calls; call < pass->calls + pass->call_count; call++)
        if (!call->function
                ? call->start.kind == BOUND_ROWS || call->end.kind == BOUND_ROWS ||
                      call->aggregate.function->flags & (AGG_NEEDS_POSITIONS | AGG_ALWAYS_DISTINCT)
                : (call->function->flags & WINDOW_USES_TIES) != 0)
            return true;
    return false;
}

/* For --fill-gaps, the first pass orders each combination of the other keys by time, and has these calls. */
enum { GAP_ROW_NUMBER, GAP_NEXT_TIME, GAP_CALL_COUNT };

typedef struct {
    bool is_enabled;
    size_t time_key;
    /* The bucket of the time that is n bucket widths after the time key. It reads n as the grouping set. */
    sumac_expr bucket;
} sumac_gap_plan;
