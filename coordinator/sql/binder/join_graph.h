/*
 * The tables, columns and conditions of a block with joins. The graph outlives the plans of the stages that
 * execute it, so its expressions refer to columns by AST_JOIN_COLUMN nodes, which any of those stages can
 * resolve.
 */
#pragma once

#include "coordinator/sql/binder/input.h"
#include "coordinator/sql/parser/relation.h"

/* Bit i stands for table i: 0 is the block's source, and the others are its joins. */
typedef uint64_t sumac_table_set;

/* Returns the empty set for JOIN_NO_TABLE. */
static inline sumac_table_set table_set_from_index(size_t table_index)
{
    return table_index < JOIN_MAX_TABLES ? UINT64_C(1) << table_index : 0;
}

constexpr size_t JOIN_NO_TABLE = SIZE_MAX;

typedef struct {
    sumac_text alias; /* may be empty */
    sumac_text name;  /* for messages */
    sumac_join_kind kind;
    sumac_sql_location location;
    const sumac_input_options *options;
    const sumac_planner_input *inputs;
    size_t input_count;
    uint64_t size_bytes;
    sumac_string_list unnest; /* the --unnest options, which apply to its rows before any join */
    bool is_open;             /* it may have columns that schema inference did not see */
} sumac_join_graph_table;

typedef struct {
    size_t table_index; /* JOIN_NO_TABLE for a column that a stage computes, such as a key */
    sumac_plan_column spec;
    sumac_type_hints hints;
    sumac_text stored_name; /* its name in the result of a stage; unique in the graph */
    bool is_hidden;
    bool is_used; /* the query reads it outside the conditions of the graph */
} sumac_join_column;

typedef enum : uint8_t {
    CONDITION_OTHER,
    CONDITION_EQUALITY,
    CONDITION_CONTAINMENT
} sumac_join_condition_kind;

/* One conjunct of ON, USING or WHERE. */
typedef struct {
    sumac_ast_node *node;
    sumac_table_set tables; /* those that must be joined before it applies */
    size_t
        owner_index; /* the outer, semi or anti join whose matching it defines; JOIN_NO_TABLE for a filter */
    sumac_join_condition_kind kind;
    /* Unless CONDITION_OTHER: the operands, converted to `key_type`. The second of a containment is the
     * prefix. */
    sumac_ast_node *operands[2];
    sumac_table_set operand_tables[2];
    sumac_type key_type;
} sumac_join_condition;

typedef struct {
    sumac_arena *arena;
    sumac_join_graph_table *tables;
    size_t table_count;

    /* The analysis fills the remaining fields. */
    sumac_join_column *columns;
    size_t column_count;
    sumac_relation stored_names;
    sumac_join_condition *conditions;
    size_t condition_count;
    sumac_ast_list late_conditions; /* the conjuncts of WHERE that read the outputs of other operators */
    bool is_scanned_twice;          /* a histogram key needs a range scan first */
    bool needs_row_order;           /* the query's result depends on the order of the joined rows */
} sumac_join_graph;

typedef struct {
    size_t *items; /* indexes in the graph's `columns` */
    size_t count;
} sumac_join_column_list;

/* One probe of a hash table. */
typedef struct {
    size_t table_index;
    uint64_t flags;         /* of OPERATOR_JOIN */
    sumac_ast_list filters; /* applied before the probe */
    sumac_ast_list keys, conditions;
    sumac_ast_list key_conditions; /* those that `keys` came from, for --explain */
    sumac_join_column_list outputs;
    sumac_text build_rows; /* serialized batches of the build keys, then `outputs` */
} sumac_join_step;

/* The part of a graph that one stage executes before its block's WHERE. */
struct sumac_join_stage {
    sumac_join_graph *graph;
    bool is_analysis;          /* planning fills `graph`, and the plan is discarded */
    size_t source_table_index; /* the table that is scanned, or JOIN_NO_TABLE for the result of an earlier
                                  stage */
    sumac_join_step *steps;
    size_t step_count;
};

/* Appends a column, and returns its index. */
size_t join_graph_add_column(sumac_join_graph *graph, sumac_join_column column);
/* Appends a column of `type` that no table has. */
size_t join_graph_add_computed_column(sumac_join_graph *graph, sumac_text name, sumac_type type);
sumac_ast_node *join_graph_reference_column(const sumac_join_graph *graph, size_t column_index);
/* Returns a call that is in no query's text. `right` may be NULL. */
sumac_ast_node *join_graph_make_call(const sumac_join_graph *graph, const char *name, sumac_ast_node *left,
                                     sumac_ast_node *right);
/* Returns the AND of `conditions`, or NULL if there are none. */
sumac_ast_node *join_graph_make_conjunction(const sumac_join_graph *graph, sumac_ast_list conditions);
