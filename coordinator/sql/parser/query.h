/* Builds a query from SQL or from subcommand options. The query borrows all arguments. */
#pragma once

#include "common/base/arena.h"

typedef struct sumac_query sumac_query;

typedef struct {
    const char **items;
    size_t count;
} sumac_string_list;

constexpr size_t PIVOT_DEFAULT_COLUMN_LIMIT = 1000;

/* Options that apply to both SQL and the other subcommands. */
typedef struct {
    uint64_t max_pivot_columns;
    size_t max_term_count; /* in a statement, for the memory budget; 0 means no limit */
    bool is_unsorted;
} sumac_query_settings;

/* Unparsed option values. Each list has one string for each occurrence of the option. */
typedef struct {
    sumac_string_list inputs, joins;
    sumac_string_list by, agg, where, having, order_by, unpivot, sets;
    sumac_string_list qualify, per;
    sumac_string_list on, values, in;
    sumac_string_list unnest, keep, columns;
    const char *fill, *percent, *names_to, *values_to;
    uint64_t limit; /* UINT64_MAX means no limit */
    bool has_rollup, has_cube, has_totals, orders_by_first_seen, fills_gaps, drops_nulls;
} sumac_subcommand_options;

/*
 * The query_from_* functions return NULL on failure. They report the errors that are detectable without the
 * input schema.
 */
[[nodiscard]] const sumac_query *query_from_sql(const char *sql, const sumac_query_settings *settings,
                                                sumac_arena *arena, sumac_error *err);

typedef const sumac_query *sumac_query_builder_fn(const sumac_subcommand_options *subcommand,
                                                  const sumac_query_settings *settings, sumac_arena *arena,
                                                  sumac_error *err);
sumac_query_builder_fn query_from_group, query_from_pivot, query_from_unpivot, query_from_profile;

/* Appends the items of the comma-separated `list` to `out`. An item that contains a comma must be quoted. */
void split_comma_list(const char *list, sumac_string_list *out, sumac_arena *arena);

/*
 * Returns the subquery that could not be inlined into `query`, or NULL. It runs first, and its result is the
 * only input of `query`.
 */
const sumac_query *query_get_subquery(const sumac_query *query);
/* Returns the files, globs and directories to read if `query` has no such subquery. "-" is stdin. */
const char *const *query_get_patterns(const sumac_query *query, size_t *count);
/* Returns true if several blocks read `query`. It then runs once, as a stage. */
bool query_is_shared(const sumac_query *query);
/* Returns a copy of `stage` that records the row order and the hidden columns that `consumer` requires. */
const sumac_query *query_specialize_stage(const sumac_query *stage, const sumac_query *consumer,
                                          sumac_arena *arena);
