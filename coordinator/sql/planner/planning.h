/* The functions that the files of the planner share. They lower resolved nodes into the plan. */
#pragma once

#include "coordinator/sql/binder/binder.h"

/* source.c */
/* Plans the blocks that are inlined into `query`, and returns the name scope for `query`. */
sumac_name_scope plan_source(sumac_planner *planner, const sumac_query *query);
void add_where_condition(sumac_planner *planner, const sumac_name_scope *scope,
                         const sumac_ast_node *condition);
/* Plans the unpivot of `columns`, and sets `name` and `value` to the nodes of its two generated columns. */
void plan_unpivot_columns(sumac_planner *planner, const sumac_relation *columns,
                          const sumac_unpivot_clause *clause, sumac_ast_node **name, sumac_ast_node **value);

/* join_steps.c */
/* Adds the operators of `block->join_stage`, and returns the name scope for `block`. */
sumac_name_scope plan_join_stage(sumac_planner *planner, const sumac_query *block);

/* join_analysis.c */
/* Completes the graph of an analysis, once `query` is planned. */
void analyze_joins(sumac_planner *planner, const sumac_query *query);

/* unpivot_groups.c */
/* Returns true if `clause` has an alias or several value columns. */
bool unpivot_has_groups(const sumac_unpivot_clause *clause);
/* Returns the selectors of the unpivoted columns, with each group replaced by its names. */
sumac_ast_list unpivot_list_selectors(sumac_planner *planner, const sumac_unpivot_clause *clause);
/* Plans such a `clause`, and appends its name column and value columns to `outputs`. */
void plan_unpivot_groups(sumac_planner *planner, const sumac_name_scope *scope,
                         const sumac_unpivot_clause *clause, sumac_relation *outputs);

/* lower.c */
sumac_expr lower_row_expr(sumac_planner *planner, sumac_ast_node *node, sumac_use use);
/*
 * Lowers `node` as lower_row_expr does, but converts an interval to seconds so that it can be compared and
 * summed. Group expressions convert the seconds back to an interval.
 */
sumac_expr lower_row_expr_as_scalar(sumac_planner *planner, sumac_ast_node *node, sumac_use use);
/* Lowers the IN `call` whose lowered arguments are `args`, which it overwrites. */
sumac_expr lower_in_list(sumac_planner *planner, sumac_expr_pool *exprs, const sumac_ast_node *call,
                         sumac_expr *args);
bool is_interval_expr(sumac_planner *planner, sumac_ast_node *node);
/* Lowers `node` to an expression over groups. All keys and aggregates must already be in the plan. */
sumac_expr lower_group_expr(sumac_planner *planner, sumac_ast_node *node, sumac_use use);
/* Returns `expr` as an ORDER BY term, which rejects the rows whose order is unknown, such as ambiguous dates.
 */
sumac_expr lower_sort_value(sumac_planner *planner, sumac_expr_pool *exprs, sumac_sql_location location,
                            sumac_expr expr);
/* Calls expr_pool_add_call, and attaches `location` to any error. */
sumac_expr lower_call(sumac_planner *planner, sumac_expr_pool *exprs, sumac_sql_location location,
                      const char *name, const sumac_expr *args, size_t count);
/* Returns the row condition `first` AND `second`. Either may be EXPR_NONE. */
sumac_expr lower_conjunction(sumac_planner *planner, sumac_expr first, sumac_expr second);

/* Converts the group expression `seconds` to an interval, in the form of a difference of two times. */
sumac_expr interval_from_seconds(sumac_planner *planner, sumac_expr seconds);

/* aggregate.c */
/* An aggregate or window call with its children split into arguments, ORDER BY terms and FILTER condition. */
typedef struct {
    sumac_ast_node *node;
    sumac_ast_list args, order;
    sumac_ast_node *filter;
} sumac_aggregate_syntax;

/* Validates the call `node`, and sets the fields of `aggregate` that do not depend on its expressions. */
[[nodiscard]] bool bind_aggregate_function(sumac_planner *planner, sumac_ast_node *node,
                                           sumac_aggregate_syntax *call, sumac_aggregate *aggregate);
sumac_use aggregate_get_arg_use(const sumac_aggregate *aggregate, size_t arg_index);
/* Both return true if the aggregate call `node` computes a result of that type from numbers. */
bool aggregate_accepts_intervals(const sumac_ast_node *node);
bool aggregate_accepts_times(const sumac_ast_node *node);
/* Returns true if `expr` is a time, a date, or a column of either. */
bool is_time_valued(const sumac_expr_pool *exprs, sumac_expr expr);
/* Adds every aggregate call in the resolved `node` to the plan. */
void plan_aggregates(sumac_planner *planner, sumac_ast_node *node);

/* Returns true if the planned AST_AGGREGATE `node` aggregates intervals, so that its result is in seconds. */
bool is_interval_aggregate(sumac_planner *planner, const sumac_ast_node *node);

/* listed_key.c */
/*
 * Returns the text of a pivot's ON `key`, spelled as in element `key_index` of the first of `tuples` that has
 * its value.
 */
sumac_expr lower_listed_key(sumac_planner *planner, sumac_ast_node *key, sumac_ast_list tuples,
                            size_t key_index);

/* group_by.c */
/*
 * Both return the index of `node` in plan->keys. find_group_key returns HASH_MAP_NOT_FOUND if `node` is not a
 * key.
 */
size_t add_group_key(sumac_planner *planner, sumac_ast_node *node);
size_t find_group_key(const sumac_planner *planner, const sumac_ast_node *node);
/*
 * Adds the keys and grouping sets of `group_by` to the plan. If `keys_are_fixed`, it may refer only to
 * existing keys.
 */
void plan_group_by(sumac_planner *planner, const sumac_name_scope *scope, const sumac_ast_node *group_by,
                   bool keys_are_fixed);
void add_grouping_set(sumac_planner *planner, sumac_grouping_set set);
/* Reports a limit error if the plan has more than GROUPING_SET_MAX_KEYS keys. */
void check_grouping_key_limit(sumac_planner *planner, sumac_sql_location location);
/* Returns the grouping set in which the keys in the range [first, end) are rolled up. */
static inline sumac_grouping_set grouping_set_from_range(size_t first, size_t end)
{
    return (UINT64_C(1) << end) - (UINT64_C(1) << first);
}

/* histogram.c */
/* Sets `call->row_expr` for the key `call`, which is a call of histogram. */
void lower_histogram_key(sumac_planner *planner, sumac_ast_node *call);
/* Converts the plan to a range scan if it has histogram keys whose ranges are unknown. */
void finish_histogram_keys(sumac_planner *planner);

/* result.c */
/*
 * The resolved clauses that are evaluated over groups. A sort term that is still an AST_NAME refers to a
 * pivot column.
 */
typedef struct {
    const sumac_relation *outputs;
    sumac_ast_node *having;    /* NULL without HAVING */
    sumac_ast_node *qualify;   /* NULL without QUALIFY */
    sumac_ast_node *per_limit; /* the condition that --per applies after QUALIFY, or NULL */
    bool fills_gaps;
    sumac_ast_list order;
} sumac_result_clauses;

/* Plans the aggregates in `result`, then its outputs, HAVING condition and sort terms. */
void plan_grouped_result(sumac_planner *planner, const sumac_result_clauses *result);
void plan_streamed_result(sumac_planner *planner, const sumac_relation *outputs);

sumac_type_hints get_aggregate_type_hints(const sumac_aggregate *call);

/* window.c */
/* Adds the AST_WINDOW `node` to a pass, and returns its result as a group expression. */
sumac_expr lower_window(sumac_planner *planner, sumac_ast_node *node);
/* Returns the use of the ORDER BY terms of the AST_OVER `over`, which a RANGE offset converts. */
sumac_use window_get_order_use(sumac_planner *planner, const sumac_ast_node *over);
sumac_window_operand make_window_operand(const sumac_planner *planner, sumac_expr expr);
void add_window_operand(sumac_planner *planner, sumac_window_operands *operands,
                        sumac_window_operand operand);
/* Filters the groups by `condition` before the pass at `pass_index`, or after all passes if there is no such
 * pass. */
void add_group_filter(sumac_planner *planner, size_t pass_index, sumac_expr condition);

/* Returns the rank that a conjunct of `condition` bounds by a small `limit`, or NULL. */
sumac_ast_node *find_limited_rank(const sumac_ast_node *condition, uint64_t *limit);
/* Sets the rank limit of the last pass, if the final filter `condition` bounds its only call. */
void push_down_rank_limit(sumac_planner *planner, const sumac_ast_node *condition);

/* window_rows.c */
/* Plans a SELECT that has windows but no aggregation. `clauses` are expressions over its rows. */
void plan_windowed_rows(sumac_planner *planner, const sumac_result_clauses *clauses);

/* gaps.c */
/* Unless one of the first `key_count` outputs rounds a time, applies date() to those that are date columns.
 */
void convert_date_keys(sumac_planner *planner, sumac_relation *outputs, size_t key_count);
/* Adds the pass for --fill-gaps, which must be the first. */
void plan_gap_filling(sumac_planner *planner);

/* Each plans the outermost block of a job. `query` is a copy, which they may modify. */
void plan_select(sumac_planner *planner, sumac_query *query, sumac_name_scope *scope);
void plan_pivot(sumac_planner *planner, sumac_query *query, sumac_name_scope *scope);
void plan_profile(sumac_planner *planner, sumac_query *query, sumac_name_scope *scope);
