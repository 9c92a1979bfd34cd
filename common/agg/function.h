/*
 * The aggregate function interface. Each function is one row of its file's table; function.c lists the files.
 *
 * A state has `state_size` bytes and 8-byte alignment, and is empty when zeroed. Variable-size data is
 * allocated from `heap`, which is freed with the group table. States may be moved, so no pointer to one may
 * be stored.
 *
 * A worker calls update, then pack. The coordinator calls merge, then pack or finalize. Each call processes a
 * batch, in which a state may occur many times. finalize must produce the same bytes for every split of the
 * rows and every merge order. Packed bytes come from another host: merge must be safe on any input, and must
 * invalidate the cursor on bytes that pack cannot produce.
 *
 * Calls with the same `ops`, arguments and filter share one state. Therefore only finalize may read the
 * call's `function` or `parameter`, and it must preserve the state's value.
 */
#pragma once

#include "common/expr/expr.h"
#include "common/value/order.h"

constexpr size_t AGG_MAX_ARGS = 8;

typedef struct sumac_aggregate sumac_aggregate;
typedef struct sumac_value_list_context sumac_value_list_context;

/* The states of one aggregate in a batch of up to BATCH_ROWS groups. */
typedef struct {
    const sumac_aggregate *call;
    char *const *groups;
    size_t offset; /* byte offset of this aggregate's state in a group */
    size_t count;
    sumac_arena *heap;
    sumac_value_list_context *list_context; /* for functions that store every value; see value_list.h */
    const sumac_time_rules *rules;
    uint64_t position_offset; /* for merge: a cached partial's input may have moved in the input order */
} sumac_agg_states;

/* A merge passes every position that it unpacks through this. 0, which means unset, stays 0. */
static inline uint64_t agg_rebase_position(const sumac_agg_states *states, uint64_t position)
{
    return position ? position + states->position_offset : 0;
}

static inline void *agg_get_state(const sumac_agg_states *states, size_t index)
{
    return states->groups[index] + states->offset;
}

/*
 * Loads the target of the pointer at `offset` in each state, unless it is NULL. The loop is short enough for
 * the cache misses to overlap.
 */
static inline void agg_prefetch_heap(const sumac_agg_states *states, size_t offset)
{
    for (size_t i = 0; states->heap->total_bytes > 256 * KIB && i < states->count; i++) {
        const volatile char *pointer =
            *(const char *const *)((const char *)agg_get_state(states, i) + offset);
        (void)*(pointer ? pointer : text_null_bytes);
    }
}

/* The input rows of an update, one per state. They are valid only during the call. */
typedef struct {
    const sumac_vector *args;  /* the arguments, then the call's ORDER BY terms */
    const uint64_t *positions; /* with AGG_NEEDS_POSITIONS: unique, nonzero and ascending in input order */
    const uint64_t *occurrence_counts; /* with AGG_ALWAYS_DISTINCT: the row count of each value */
} sumac_agg_rows;

/* The output of finalize: one result per state. */
typedef struct {
    sumac_text *cells; /* for text types: padded, and allocated in the heap or in `arena` */
    int64_t *words;    /* for all other types */
    sumac_arena *arena;
    size_t max_cell_bytes; /* a longer result fails with SUMAC_ELIMIT */
    unsigned diagnostics;  /* sumac_agg_diagnostic bits, set by finalize */
} sumac_agg_results;

/* Conditions that are reported to the user as notes. */
typedef enum : uint8_t {
    AGG_MIXED_KINDS = 1 << 0 /* min or max over both numbers and text */
} sumac_agg_diagnostic;

typedef enum : uint8_t {
    AGG_NEEDS_POSITIONS = 1 << 0,
    AGG_ACCEPTS_DISTINCT = 1 << 1,
    AGG_ACCEPTS_ORDER = 1 << 2,
    /* DISTINCT is implied: update receives each non-NULL value once, with the position of its first row. */
    AGG_ALWAYS_DISTINCT = 1 << 3,
    AGG_IS_COUNT = 1 << 4, /* an empty pivot cell is 0 */
    AGG_INTERNAL = 1 << 5, /* used by the planner; not callable in queries */
    AGG_IS_SUM = 1 << 6,
    AGG_IS_INEXACT = 1 << 7, /* the result is rounded to a double */
} sumac_agg_flag;

typedef enum : uint8_t {
    AGG_NO_PARAMETER,
    AGG_FRACTION,  /* a final constant argument between 0 and 1 */
    AGG_SEPARATOR, /* an optional final constant string */
} sumac_agg_parameter;

typedef enum : uint8_t {
    AGG_RETURNS_NUMBER,
    AGG_RETURNS_TEXT,
    AGG_RETURNS_JSON,
    AGG_RETURNS_ARG_TYPE
} sumac_agg_result;

typedef struct {
    void (*update)(const sumac_agg_states *states, const sumac_agg_rows *rows);
    void (*pack)(const sumac_agg_states *states, sumac_buffer *out);
    void (*merge)(const sumac_agg_states *states, sumac_cursor *in);
    size_t state_size;
} sumac_agg_ops;

typedef struct {
    const char *name;
    size_t arg_count; /* excluding the parameter */
    sumac_use uses[2];
    sumac_agg_parameter parameter;
    const char *default_parameter; /* used if the call has none: "0.5" for median, "," for string_agg */
    sumac_agg_result result;
    unsigned flags;
    const sumac_agg_ops *ops;
    bool (*finalize)(const sumac_agg_states *states, sumac_agg_results *out, sumac_error *err);
} sumac_agg_function;

/* An aggregate call in a query. Its expressions are evaluated on input rows. */
struct sumac_aggregate {
    const sumac_agg_function *function;
    sumac_expr args[AGG_MAX_ARGS];        /* the arguments, then `order_count` terms with USE_ORDERING */
    sumac_type types[AGG_MAX_ARGS];       /* one per element of `args` */
    sumac_type_hints hints[AGG_MAX_ARGS]; /* one per element of `args` */
    sumac_sort_direction directions[AGG_MAX_ARGS]; /* one per ORDER BY term, from index 0 */
    size_t order_count;
    sumac_expr filter;    /* or EXPR_NONE */
    bool is_distinct;     /* also set for AGG_ALWAYS_DISTINCT; count(distinct x) reads x with USE_RAW */
    sumac_text parameter; /* padded; a fraction is stored as decimal text */
};

/* Returns the function with the lower-case `name`, or NULL. count(*) is named "count_star". */
const sumac_agg_function *agg_find_function(const char *name);
/* Returns the function at `index`, or NULL if `index` is out of range. Used for suggestions and help. */
const sumac_agg_function *agg_get_function(size_t index);

/* Sets `err` to the error for malformed packed bytes. Returns false. */
bool fail_malformed_partial(sumac_error *err);

static inline sumac_type aggregate_get_result_type(const sumac_aggregate *call)
{
    if (call->function->result == AGG_RETURNS_ARG_TYPE)
        return call->types[0];
    return call->function->result == AGG_RETURNS_NUMBER ? TYPE_NUMBER : TYPE_TEXT;
}
