/*
 * The abstract syntax tree of a query, built from SQL or from subcommand options and allocated in one arena.
 * Name resolution copies the nodes, so a tree can be planned repeatedly.
 */
#pragma once

#include "common/plan/plan.h"
#include "coordinator/sql/parser/location.h"
#include "coordinator/sql/parser/query.h"

constexpr int QUERY_MAX_NESTING = 256;
constexpr int JOIN_MAX_TABLES = 64;
/* Fewer consecutive literals of an IN list become separate nodes, which are faster to match. */
constexpr size_t LITERALS_MIN_COUNT = 4096;
/* The limit on the distinct values of an IN subquery that is not executed as a join. */
constexpr uint64_t SUBQUERY_MAX_VALUES = 500'000;

typedef enum : uint8_t {
    AST_NULL,
    AST_TRUE,
    AST_FALSE,
    AST_NUMBER, /* for this and the next two kinds, `text` is the literal's value */
    AST_STRING,
    AST_INTERVAL,
    AST_LITERALS, /* items of a long IN list, never its first; `text` is their comma-separated SQL */
    AST_NAME,
    AST_COLUMN,       /* a resolved AST_NAME */
    AST_JOIN_COLUMN,  /* the column at index `position` of a join graph */
    AST_CALL,         /* `text` is a function name that expr_pool_add_call accepts */
    AST_AGGREGATE,    /* `args` holds the arguments, then any AST_ORDER, then any AST_FILTER */
    AST_SUBQUERY,     /* for IN, `args` holds the left operand */
    AST_WINDOW,       /* like AST_AGGREGATE, with an AST_OVER as the last argument */
    AST_OVER,         /* `text` is "rows" or "range"; see window.h */
    AST_BOUND,        /* `text` is "preceding", "current" or "following"; `args` holds any offset */
    AST_GROUPING_SET, /* the group's grouping set, as a PARTITION BY term */
    AST_GROUPING,
    AST_ORDER,
    AST_FILTER,
    AST_STAR,     /* all columns except those in `args` */
    AST_PATTERN,  /* all columns whose name matches the wildcard pattern in `text` */
    AST_REGEX,    /* all columns whose name contains a match of the regex in `text` */
    AST_POSITION, /* the output column at index `position` */
    AST_TUPLE,    /* this and the next three kinds are GROUP BY elements */
    AST_ROLLUP,
    AST_CUBE,
    AST_GROUPING_SETS,
} sumac_ast_kind;

typedef struct sumac_ast_node sumac_ast_node;
typedef struct sumac_join_stage sumac_join_stage;

typedef struct {
    sumac_ast_node **items;
    size_t count;
} sumac_ast_list;

typedef enum : uint8_t { SUBQUERY_SCALAR, SUBQUERY_EXISTS, SUBQUERY_IN } sumac_subquery_kind;

/* An uncorrelated subquery inside an expression. It runs before the query that contains it is planned. */
typedef struct {
    sumac_subquery_kind kind;
    sumac_sql_location location;
    sumac_query *query;
    const sumac_query *limited_query; /* selects the part of the result that the expression requires */
    bool is_joined;                   /* a conjunct of WHERE, which is executed as a semi or anti join */
    sumac_ast_list values;            /* the rows of `limited_query` as constants, once it has run */
} sumac_subquery;

typedef struct {
    sumac_subquery **items;
    size_t count;
} sumac_subquery_list;

struct sumac_ast_node {
    sumac_ast_kind kind;
    sumac_sql_location location;
    sumac_text text;
    sumac_ast_list args;
    size_t position;                /* for AST_POSITION: zero-based output index */
    sumac_sort_direction direction; /* for AST_ORDER */
    sumac_subquery *subquery;       /* for AST_SUBQUERY */
    bool is_distinct;               /* for AST_AGGREGATE */
    /* For AST_AGGREGATE: the call only forwards a value, so null tokens remain text. */
    bool is_passthrough;

    /* Properties of the whole subtree. GROUPING counts as an aggregate. */
    bool has_aggregate, has_column_ref, has_window;
    size_t height, node_count;

    /* The remaining fields are set only in resolved nodes. */
    size_t expr_id;                      /* equal for structurally equal expressions */
    struct sumac_unified_column *column; /* for AST_COLUMN */
    /* For a resolved name: the name as the source column or output declares it. For an item of a pivot's IN:
     * its alias. */
    sumac_text label;
    /* The output with the same name, used if this column is not a grouping key. */
    sumac_ast_node *alias_fallback;
    size_t aggregate_index;          /* for AST_AGGREGATE: index in plan->aggregates */
    bool aggregates_planned;         /* all aggregates in the subtree are in the plan */
    sumac_expr row_expr, group_expr; /* cached lowered expressions, or EXPR_NONE */
};

/* An expression with an optional alias: an output, a key or a measure. */
typedef struct {
    sumac_ast_node *node;
    sumac_text alias;              /* empty if there is no alias */
    sumac_text source_text;        /* the expression as written, without the alias */
    sumac_ast_list column_aliases; /* for a star: the names that replace those of its first columns */
} sumac_select_item;

typedef struct {
    sumac_select_item *items;
    size_t count;
} sumac_select_list;

typedef enum : uint8_t {
    QUERY_SELECT,
    QUERY_PIVOT,
    QUERY_UNPIVOT,
    QUERY_PROFILE,
    QUERY_UNION,
    QUERY_VALUES
} sumac_query_kind;

typedef enum : uint8_t {
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_LOOKUP, /* --join: a left join in which a row has at most one match */
    JOIN_SEMI,   /* IN (subquery) */
    JOIN_ANTI,   /* NOT IN (subquery) */
} sumac_join_kind;

typedef struct {
    sumac_join_kind kind;
    sumac_sql_location location;
    sumac_query *table;        /* SELECT * FROM the right table */
    sumac_ast_node *condition; /* NULL without ON */
    sumac_ast_list using_columns;
    const sumac_subquery *subquery; /* for JOIN_SEMI and JOIN_ANTI */
} sumac_join_clause;

typedef struct {
    sumac_join_clause *items;
    size_t count;
} sumac_join_list;

/* The operands of UNION ALL. VALUES has one: a SELECT without FROM that lists the cells of all rows. */
typedef struct {
    sumac_query **branches;
    size_t branch_count;
    bool is_by_name;
    size_t values_per_row;
} sumac_union_clause;

typedef struct {
    sumac_select_list on, by, measures;
    sumac_ast_list values;    /* the --values columns, which must not also be keys */
    sumac_ast_list in_tuples; /* one tuple of strings and NULLs for each listed pivot column */
    bool has_by;              /* if false, every unreferenced column is a row key */
    bool appends_measure_name;
} sumac_pivot_clause;

typedef struct {
    sumac_ast_list unpivoted, retained; /* an empty list selects all remaining columns */
    sumac_text name_column, value_column;
    /* With these, each of `unpivoted` is an AST_TUPLE with one name for each value column, and any alias as
     * `text`. */
    sumac_ast_list more_value_columns;
    bool drops_nulls;
} sumac_unpivot_clause;

/* One query block. QUERY_UNPIVOT, QUERY_UNION and QUERY_VALUES occur only as the source of another block. */
struct sumac_query {
    sumac_query_kind kind;
    sumac_sql_location location;
    const sumac_query_settings *settings;
    const sumac_subcommand_options *subcommand; /* options whose lists are not parsed yet; NULL for SQL */

    sumac_query *source; /* the subquery, or NULL if the input is `patterns` */
    sumac_string_list patterns;
    sumac_text source_alias;
    sumac_join_list joins;              /* if there are any, `source` is a stage */
    sumac_subquery_list subqueries;     /* in the outermost block: those of all blocks, innermost first */
    bool is_in_expression;              /* the block is part of a sumac_subquery */
    const sumac_join_stage *join_stage; /* set in the copy of a block that a stage of its joins executes */
    bool has_positional_outputs;        /* an operand of UNION whose output names are unused */
    bool has_no_from;
    bool is_stage;  /* runs as a separate stage, whose result is the parent block's input */
    bool is_shared; /* a CTE that several blocks read */
    /* Set by query_specialize_stage. */
    bool is_order_unused;          /* no later stage depends on the order of the result's rows */
    bool is_star_unused;           /* later stages read only the columns that they name */
    sumac_ast_list consumer_names; /* every AST_NAME in the stage that reads the result */
    size_t depth;                  /* number of nested blocks below this one */

    sumac_select_list select_list;
    bool is_distinct;
    sumac_ast_list distinct_on; /* AST_ORDER nodes, which name outputs as those of `order_by` do */
    sumac_ast_node *where, *having, *qualify;
    sumac_ast_node *group_by; /* an AST_TUPLE, or NULL without GROUP BY */
    bool groups_by_all;
    size_t key_count; /* if nonzero, the keys are exactly the first `key_count` items of `select_list` */
    sumac_ast_list order_by;
    uint64_t limit, offset;
    sumac_pivot_clause pivot;
    sumac_unpivot_clause unpivot;
    sumac_union_clause union_all;
};

sumac_ast_node *ast_node_new(sumac_arena *arena, sumac_ast_kind kind, sumac_sql_location location,
                             sumac_text text);
/* Appends `arg`, which must be fully built, to the arguments of `node`. Returns `node`. */
sumac_ast_node *ast_add_arg(sumac_arena *arena, sumac_ast_node *node, sumac_ast_node *arg);
/* Returns a new node that has `arg` as its only argument and the location of `arg`. */
sumac_ast_node *ast_wrap_node(sumac_arena *arena, sumac_ast_kind kind, sumac_text text, sumac_ast_node *arg);
sumac_ast_node *ast_new_position(sumac_arena *arena, sumac_sql_location location, size_t position);
/* Reports a limit error if the height or node count of `node` is too large to traverse. */
void ast_check_size(const sumac_ast_node *node, sumac_error *err);
/* Returns true and sets `value` if `node` is a numeric literal of digits only that fits in 64 bits. */
bool ast_is_integer(const sumac_ast_node *node, uint64_t *value);
/* Returns true if `node` is an AST_CALL of the function `name`. */
bool ast_is_call(const sumac_ast_node *node, const char *name);

void ast_list_append(sumac_arena *arena, sumac_ast_list *list, sumac_ast_node *node);
void select_list_append(sumac_arena *arena, sumac_select_list *list, sumac_select_item item);

sumac_query *query_new(sumac_arena *arena, sumac_query_kind kind, const sumac_query_settings *settings);
/* Appends `*` to the select list of `query`. */
void query_select_all(sumac_arena *arena, sumac_query *query);
/* Returns a new block for SELECT * FROM `source`. */
sumac_query *query_new_select_all(sumac_arena *arena, sumac_query *source);
/* Sets the source of `query`, and decides whether `source` is inlined or runs as a separate stage. */
void query_set_source(sumac_query *query, sumac_query *source);
/* Appends `join` to `query`, whose source must already be set. */
void query_add_join(sumac_arena *arena, sumac_query *query, sumac_join_clause join);
/* Returns true if the SELECT has grouping keys or aggregates. */
bool query_has_aggregation(const sumac_query *query);
/* Returns true if the SELECT has window calls or QUALIFY. */
bool query_has_windows(const sumac_query *query);
/* Returns the source of `query` if it is inlined into the same plan, otherwise NULL. */
const sumac_query *query_get_inlined_source(const sumac_query *query);
/* Returns the patterns of the leftmost table below `query`. A union has those of its first branch. */
sumac_string_list query_get_first_table(const sumac_query *query);
/* Returns the block that reads the inputs of the stage whose outermost block is `query`. */
const sumac_query *query_get_innermost_block(const sumac_query *query);

/* Returns the aggregate function with the lower-case `name`, or NULL if it is unknown or AGG_INTERNAL. */
const sumac_agg_function *find_public_aggregate(const char *name);
