/*
 * The planner's internal state. Planning has two phases. Name resolution copies the AST and replaces each
 * name with its definition, which also inlines subqueries. Lowering converts resolved nodes to the plan's row
 * or group expressions. Both phases continue after an error (see location.h).
 */
#pragma once

#include "common/plan/plan.h"
#include "coordinator/sql/binder/join_graph.h"

typedef struct sumac_unified_column {
    sumac_plan_column spec;
    sumac_type_hints hints;
    size_t plan_index;                     /* index in plan->columns, or COLUMN_NONE while unused */
    size_t last_input_index;               /* the last input that has this column */
    size_t delimited_file_count;           /* number of CSV and TSV files that have this column */
    size_t first_missing_index;            /* index of the first CSV or TSV input without this column */
    size_t join_column_number;             /* its index in the join graph plus one, or 0 */
    struct sumac_item_source *item_source; /* set if the column holds the items of an unnest */
    bool is_parsed_json;                   /* every input parses it as JSON, so its fields are columns */
} sumac_unified_column;

/* The union of the columns of all inputs. */
typedef struct {
    sumac_relation columns;
    const char **delimited_input_names;                 /* names of the CSV and TSV inputs */
    size_t delimited_input_count, delimited_file_count; /* the latter includes their repeats */
    bool all_inputs_empty;                              /* if true, every column name is accepted */
    bool is_open_ended;        /* some input may have fields that are not in `columns` */
    sumac_text missing_column; /* a column that the scan found in no row, or TEXT_NULL */
} sumac_unified_schema;

/* A resolved ON condition, or the equality of a USING column. */
typedef struct {
    size_t table_index;
    sumac_ast_node *node;
} sumac_on_condition;

typedef struct {
    sumac_ast_node *call;
    sumac_number bin_width; /* 0 until the range is known */
} sumac_histogram_key;

typedef struct {
    sumac_arena *arena; /* freed when planning ends */
    sumac_error *err;
    sumac_plan *plan;
    sumac_unified_schema schema;

    sumac_hash_map expr_ids;
    size_t next_expr_id;
    sumac_ast_node *default_time; /* for that field of the plan, or NULL */
    sumac_ast_list conditions;    /* the WHERE condition of each inlined block, innermost first */
    sumac_expr aggregate_filter;  /* a filter applied to every aggregate, or EXPR_NONE */
    sumac_ast_list keys;
    sumac_hash_map key_indexes;       /* maps expr_id to an index in plan->keys */
    sumac_hash_map aggregate_indexes; /* maps a serialized call to an index in plan->aggregates */
    sumac_hash_map window_exprs;      /* maps the expr_id of an AST_WINDOW to its result */
    size_t first_open_pass;           /* earlier window passes accept no more calls */
    bool is_in_expression;            /* the stage is part of a subquery inside an expression */

    /* Set only in a stage of a join. */
    const sumac_join_stage *join;
    sumac_ast_list join_columns; /* a resolved node for each column of the graph */
    sumac_relation *join_scope;
    const sumac_relation
        *unnested_columns; /* in the analysis: those of the first table after --unnest, or NULL */
    sumac_on_condition *on_conditions;
    size_t on_condition_count;
    sumac_histogram_key *histograms;
    size_t histogram_count;
    const sumac_number_range *histogram_ranges; /* one for each of `histograms`; NULL before the range scan */
} sumac_planner;

/* The names that are visible in a clause. */
typedef struct {
    const sumac_relation *source;
    sumac_text source_alias;
    sumac_relation outputs; /* the outputs bound so far */
    const char *row_clause; /* the clause's name if it is evaluated per row and forbids aggregates, or NULL */
} sumac_name_scope;

/* unified_schema.c */
void unified_schema_build(sumac_planner *planner, const sumac_planner_input *inputs, size_t input_count);
/* Returns a resolved node for a column that the pipeline generates instead of reading it from the input. */
sumac_ast_node *make_generated_column(sumac_planner *planner, sumac_column_kind kind, sumac_text name);
/*
 * Returns an unconfirmed column for a `name` that is in no input's sample, or NULL if the inputs cannot have
 * such a column.
 */
sumac_relation_entry *unified_schema_assume_column(sumac_planner *planner, sumac_text name);
/* Returns the index of `column` in plan->columns, adding it on first use. */
uint32_t project_column(sumac_planner *planner, sumac_unified_column *column);
void unified_schema_print_notes(const sumac_planner *planner);

/* join_scope.c */
/* Fills `join_columns`, and returns the columns of all tables of `block`. */
const sumac_relation *bind_join_scope(sumac_planner *planner, const sumac_query *block);
/* Like unified_schema_assume_column, for the table that qualifies `name`, or else the first that is
 * open-ended. */
sumac_relation_entry *join_scope_assume_column(sumac_planner *planner, sumac_text name);

/* resolve.c */
sumac_ast_node *resolve_expression(sumac_planner *planner, const sumac_name_scope *scope,
                                   const sumac_ast_node *node);
/* Reports an error if the resolved `node`, which is part of `clause`, contains a window call. */
void reject_windows(sumac_planner *planner, const sumac_ast_node *node, const char *clause);
/* Resolves `node` for `clause`, which is evaluated per row and therefore forbids aggregates. */
sumac_ast_node *resolve_row_expression(sumac_planner *planner, const sumac_name_scope *scope,
                                       const sumac_ast_node *node, const char *clause);
/*
 * Returns the entry of `scope->source` for the AST_NAME node `name`. Reports an error and returns NULL if
 * there is none.
 */
sumac_relation_entry *resolve_entry(sumac_planner *planner, const sumac_name_scope *scope,
                                    const sumac_ast_node *name);
/* Sets `node->expr_id` and returns `node`. Its arguments must already be resolved. */
sumac_ast_node *assign_expr_id(sumac_planner *planner, sumac_ast_node *node);
/* Calls assign_expr_id on every node of a generated tree whose columns are already resolved. */
sumac_ast_node *assign_tree_ids(sumac_planner *planner, sumac_ast_node *node);
/* Returns a resolved NULL literal, which lets planning continue after an error. */
sumac_ast_node *make_placeholder_node(sumac_planner *planner, sumac_sql_location location);
/* Returns a resolved, planner-generated call to the aggregate `name`. `arg` may be NULL. */
sumac_ast_node *make_resolved_aggregate(sumac_planner *planner, const char *name, sumac_ast_node *arg);

/* Returns the entry of `scope->source` for `name`, which may have a table qualifier, or NULL. */
sumac_relation_entry *find_source_column(sumac_planner *planner, const sumac_name_scope *scope,
                                         sumac_text name);
/* Returns a resolved node for a use of `entry` at `location`. */
sumac_ast_node *make_reference(sumac_planner *planner, sumac_relation_entry *entry,
                               sumac_sql_location location);

/* nested_name.c */
/* Returns NULL unless a prefix of the AST_NAME node `name` is a column that may hold JSON text. */
sumac_ast_node *resolve_nested_name(sumac_planner *planner, const sumac_name_scope *scope,
                                    const sumac_ast_node *name);

/* outputs.c */
/* Appends to `selected` the entries that `selector` (a name, a star or a pattern) expands to. */
void expand_column_selector(sumac_planner *planner, const sumac_name_scope *scope,
                            const sumac_ast_node *selector, sumac_relation *selected);
/* Resolves and names the items of `list`, and appends them to `scope->outputs`. */
void bind_select_list(sumac_planner *planner, sumac_name_scope *scope, sumac_select_list list);
/* Reports an error with `hint` if two of `outputs` have the same name. */
void check_unique_output_names(sumac_planner *planner, const sumac_relation *outputs, const char *hint);
/* Returns the value of the output that the AST_POSITION node `position` refers to. */
sumac_ast_node *resolve_output_position(sumac_planner *planner, const sumac_relation *outputs,
                                        const sumac_ast_node *position);
