/*
 * The plan of one stage, with all names resolved: scan, operators, where, then a sink that streams, sorts or
 * aggregates. Both the subcommands and SQL produce a plan. Workers receive `finalize` only if they run it.
 */
#pragma once

#include "common/agg/function.h"
#include "common/batch/encode.h"
#include "common/plan/input.h"
#include "common/plan/window.h"

typedef enum : uint8_t {
    COLUMN_FIELD,    /* an input field, by name; NULL in an input without that field */
    COLUMN_FILE,     /* _file */
    COLUMN_HOST,     /* _host */
    COLUMN_POSITION, /* the row's position in input order, after the operators; TYPE_NUMBER */
    COLUMN_DERIVED,  /* produced by an operator */
} sumac_column_kind;

static inline bool column_kind_is_scanned(sumac_column_kind kind)
{
    return kind < COLUMN_POSITION;
}

typedef struct {
    sumac_column_kind kind;
    sumac_type type;
    sumac_text name;         /* padded; a nested field is written as http.status or tags[1] */
    sumac_type_hints hints;  /* merged over all inputs */
    bool is_unconfirmed;     /* absent from every sample; the job fails after the scan if no row has it */
    sumac_text nested_hints; /* valid only during planning; see nested_hints.h */
} sumac_plan_column;

/* The operators: enum constant, and sumac_operator_ops in common/exec/operators/. */
#define OPERATORS(ROW)                                                                                       \
    ROW(OPERATOR_FILTER, filter_operator)                                                                    \
    ROW(OPERATOR_JOIN, join_operator)                                                                        \
    ROW(OPERATOR_UNPIVOT, unpivot_operator) ROW(OPERATOR_UNNEST, unnest_operator)

#define OPERATOR_CONSTANT(constant, ops) constant,
typedef enum : uint8_t { OPERATORS(OPERATOR_CONSTANT) OPERATOR_KIND_COUNT } sumac_operator_kind;

/* Each operator's file defines the meaning of the fields that it uses. */
typedef struct {
    sumac_operator_kind kind;
    uint64_t flags;
    uint32_t *input_columns; /* the plan columns that it reads directly */
    size_t input_count;
    sumac_expr *exprs; /* the expressions that it evaluates, in the plan's `exprs` */
    size_t expr_count;
    uint32_t *output_columns; /* the COLUMN_DERIVED columns that it produces */
    size_t output_count;
    sumac_text table;      /* padded serialized batches that it reads, or empty */
    sumac_text table_name; /* for messages */
} sumac_operator_plan;

constexpr uint64_t JOIN_KEEPS_UNMATCHED = 1 << 0;
constexpr uint64_t JOIN_DROPS_MATCHED = 1 << 1; /* requires unique keys and no condition */
constexpr uint64_t JOIN_IS_LOOKUP = 1 << 2;     /* a second match is an error, unless its prefix is shorter */
constexpr uint64_t JOIN_HAS_PREFIX = 1 << 3;    /* the last key is an address, which matches by <<= */
constexpr uint64_t JOIN_HAS_CONDITION = 1 << 4;

constexpr size_t UNPIVOT_NAME_OUTPUT = 0;
constexpr size_t UNPIVOT_VALUE_OUTPUT = 1;
constexpr uint64_t UNPIVOT_DROPS_NULLS = 1;

/* Bit i is set if key i is rolled up. A plain GROUP BY is therefore 0, for any number of keys. */
typedef uint64_t sumac_grouping_set;
constexpr int GROUPING_SET_MAX_KEYS = 56;

typedef struct {
    sumac_field field;
    sumac_expr expr;
    bool is_count; /* an empty pivot cell is 0 */
} sumac_output;

typedef struct {
    sumac_expr expr;   /* in a pivot, evaluated on the row total, so the plan includes those grouping sets */
    sumac_text column; /* if `expr` is EXPR_NONE: the name of a pivot output column */
    sumac_sort_direction direction;
    sumac_type_hints hints; /* of `expr` */
} sumac_order_term;

/*
 * The last `on_key_count` keys become columns. The outputs are the other keys, in order, followed by the
 * measures. Grouping sets that roll up all of those last keys produce the row totals; no set rolls up only
 * some of them.
 */
typedef struct {
    size_t on_key_count;     /* 0 means no pivot */
    sumac_text on_key_names; /* joined, for the views */
    sumac_text *in_values;   /* from --in, `on_key_count` texts per column; other values produce no column */
    sumac_text *in_aliases;  /* for each of `in_values`: the name to use instead, or an empty text */
    size_t in_column_count;
    sumac_text fill; /* or TEXT_NULL */
    bool has_total_column;
    bool has_measure_suffix;   /* each column name ends with the name of its measure */
    sumac_expr first_position; /* the minimum position in a cell, for --column-order seen; or EXPR_NONE */
    /* count(*), if cells with several rows are reported in a note; or EXPR_NONE */
    sumac_expr cell_row_count;
    uint64_t column_limit; /* the maximum column count; 0 disables the check */
} sumac_pivot;

/* For a window over rows: workers drop the rows that cannot be among the first `limit` of their partition. */
typedef struct {
    size_t limit; /* 0 disables the filter */
    sumac_expr *partition;
    size_t partition_count;
    sumac_order_term term; /* the window's first ORDER BY term */
} sumac_rank_limit;

/* Rows that workers partition by the hash of a key, for merge tasks to join or to compute windows over. */
typedef struct {
    size_t bucket_count; /* 0 means no exchange */
    uint64_t seed;
    size_t join_key_count;             /* for a join's probe side: the leading outputs that are its keys */
    sumac_window_operands window_keys; /* for windows over rows: those by which every pass partitions */
} sumac_exchange_plan;

constexpr int PIVOT_WARNING_COLUMNS = 100;

constexpr uint64_t LIMIT_NONE = UINT64_MAX;

/* A row's position holds its partition index in the high bits, and its row index in POSITION_ROW_BITS low
 * bits. */
constexpr unsigned POSITION_ROW_BITS = 38;
constexpr uint64_t MAX_PARTITION_COUNT = UINT64_C(1) << (64 - POSITION_ROW_BITS);

/*
 * The post-aggregation steps. Their input columns are the keys, the aggregates, the grouping set as a number,
 * and the results of the windows.
 */
typedef struct {
    sumac_expr_pool *exprs;
    sumac_type_hints *hints; /* one per input column */
    sumac_window_pass *passes;
    size_t pass_count, window_count;
    sumac_gap_plan gaps;
    sumac_expr having; /* the filter after the last pass; or EXPR_NONE */
    sumac_order_term *order;
    size_t order_count;
    sumac_result_layout layout;
    bool orders_siblings;      /* --rollup: order and limit apply to the children of each subtotal */
    bool is_unsorted;          /* --no-sort */
    bool warns_of_unique_keys; /* report a note if the group count is close to the row count */
    /* Emit a group per unpivoted column even if there are no rows. The last aggregate is min(position). */
    bool emits_empty_unpivot_groups;
    /* The outputs are the minimum and maximum of each histogram key. The query must then be planned again. */
    bool is_range_scan;
} sumac_finalize_plan;

typedef struct {
    sumac_arena arena; /* owns all arrays and texts of the plan */
    sumac_input_options input;
    sumac_plan_column *columns; /* only those that the job uses */
    size_t column_count;
    sumac_operator_plan *operators; /* in execution order */
    size_t operator_count;
    sumac_expr_pool *exprs; /* evaluated on `columns` */
    sumac_expr where;       /* or EXPR_NONE */
    /* With --cache: the time that --since would bound, or EXPR_NONE. Entries record its range for later
     * queries. */
    sumac_expr default_time;

    sumac_expr *keys;
    size_t key_count;
    sumac_aggregate *aggregates;
    size_t aggregate_count;
    sumac_grouping_set *sets; /* empty if the job does not aggregate; a duplicate set emits its rows twice */
    size_t set_count;
    sumac_pivot pivot;
    /*
     * Windows over rows: each row is a group. The first key is its position, and each aggregate equals its
     * argument. Workers send the other keys and those arguments, in input order.
     */
    bool has_row_windows;
    sumac_rank_limit rank_limit;
    sumac_order_term *row_order; /* the ORDER BY terms of a job that does not aggregate, in `exprs` */
    size_t row_order_count;

    sumac_output *outputs; /* in `finalize.exprs` if the plan has a finalizer, else in `exprs` */
    size_t output_count;
    uint64_t limit, offset;
    sumac_encoding encoding;
    sumac_finalize_plan finalize;
    bool finalizes_on_workers; /* a merge task that sees all of its buckets runs `finalize` over them */
    sumac_exchange_plan exchange;
} sumac_plan;

/*
 * Returns an empty plan with both expression pools and no limit. Optional fields are EXPR_NONE or TEXT_NULL.
 */
sumac_plan *plan_new(void);
/* Removes the keys, the aggregates and every later step. The sources and their operators remain. */
void plan_clear_grouping(sumac_plan *plan);
/* Frees the plan and sets `*plan` to NULL. Does nothing if it is already NULL. */
void plan_destroy(sumac_plan **plan);

/* Returns true if the coordinator computes the outputs, as `finalize` describes. */
static inline bool plan_has_finalizer(const sumac_plan *plan)
{
    return plan->set_count > 0;
}

static inline bool plan_has_groups(const sumac_plan *plan)
{
    return plan_has_finalizer(plan) && !plan->has_row_windows;
}

/* Returns true if the rows of windows reach the finalizer in input order, and so need no position column. */
static inline bool plan_has_ordered_rows(const sumac_plan *plan)
{
    return plan->has_row_windows && !plan->exchange.bucket_count;
}

/* This and the next function describe the columns that workers send if `has_row_windows`. */
static inline size_t plan_get_forwarded_count(const sumac_plan *plan)
{
    return plan->key_count - plan_has_ordered_rows(plan) + plan->aggregate_count;
}

static inline sumac_expr plan_get_forwarded_expr(const sumac_plan *plan, size_t index)
{
    index += plan_has_ordered_rows(plan);
    return index < plan->key_count ? plan->keys[index] : plan->aggregates[index - plan->key_count].args[0];
}

static inline size_t plan_get_finalize_column_count(const sumac_plan *plan)
{
    return plan->key_count + plan->aggregate_count + 1 + plan->finalize.window_count;
}

/* Returns the type of a key or, past the keys, of an aggregate's result. */
static inline sumac_type plan_get_group_column_type(const sumac_plan *plan, size_t column_index)
{
    return column_index < plan->key_count
               ? expr_pool_get_type(plan->exprs, plan->keys[column_index])
               : aggregate_get_result_type(&plan->aggregates[column_index - plan->key_count]);
}

/* Returns the number of leading keys that determine the order of groups. */
static inline size_t plan_get_sort_key_count(const sumac_plan *plan)
{
    return plan->has_row_windows ? 1 : plan->key_count;
}

/* Returns true if rows are written in input order, as they are scanned. */
static inline bool plan_is_streaming(const sumac_plan *plan)
{
    return !plan_has_finalizer(plan) && plan->row_order_count == 0;
}

/*
 * Returns `limit` + `offset`, saturated at LIMIT_NONE: the number of leading result rows that the job
 * requires.
 */
static inline uint64_t plan_get_required_row_count(const sumac_plan *plan)
{
    return plan->limit > LIMIT_NONE - plan->offset ? LIMIT_NONE : plan->limit + plan->offset;
}

/* Returns true if a streaming job needs no more input after `selected_row_count` rows. */
static inline bool plan_is_limit_reached(const sumac_plan *plan, uint64_t selected_row_count)
{
    return plan_is_streaming(plan) && selected_row_count >= plan_get_required_row_count(plan);
}

/* The largest row count for which a worker keeps only its top rows. */
constexpr uint64_t TOP_N_MAX_ROWS = 12 * 1024;

/* Returns true if workers send every selected row, so that a partition's frames are as large as its input. */
static inline bool plan_sends_all_rows(const sumac_plan *plan)
{
    if (plan->exchange.bucket_count)
        return false;
    if (plan->has_row_windows)
        return plan->rank_limit.limit == 0;
    return plan_is_streaming(plan) ||
           (!plan_has_groups(plan) && plan_get_required_row_count(plan) > TOP_N_MAX_ROWS);
}

/* Returns the first operator of `kind`, or NULL. */
const sumac_operator_plan *plan_find_operator(const sumac_plan *plan, sumac_operator_kind kind);
/* Returns the result schema of a plan without a pivot. */
sumac_result_schema plan_get_result_schema(const sumac_plan *plan, sumac_arena *arena);
