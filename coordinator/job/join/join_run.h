/*
 * Executes a block with joins as a series of stages. One table is scanned, and each other table runs first as
 * a build stage, whose result the plan carries to the workers. A join that cannot be broadcast ends the
 * current segment of probes, and runs between stages.
 */
#pragma once

#include "coordinator/job/stage.h"
#include "coordinator/sql/binder/join_graph.h"

/* The result of a generated stage. Its first `key_count` columns are join keys. */
typedef struct {
    sumac_stage_result *result;
    sumac_join_column_list columns;
    size_t key_count;
    uint64_t row_count; /* this and the next field are set by row_set_compute_statistics */
    bool has_null_key;  /* in the first key */
} sumac_row_set;

/* Each hash partition holds a file descriptor. */
constexpr size_t JOIN_MAX_FAN_OUT = 64;

typedef struct sumac_join_exchange sumac_join_exchange;

/* A scan followed by probes, which will run as one stage. */
typedef struct {
    sumac_stage stage;
    sumac_join_stage joins;
    sumac_ast_list filters; /* those after the last probe */
    sumac_ast_list order_by;
    sumac_text *mappings; /* the `build_rows` that the segment owns */
    size_t mapping_count;
    sumac_join_exchange *exchange; /* feeds the stage, or is NULL */
} sumac_join_segment;

typedef struct {
    sumac_job_context *job;
    sumac_arena arena;
    sumac_join_graph graph;
    sumac_stage *table_stages; /* the inputs of each table, until a segment takes them */
    sumac_join_segment segment;
    sumac_table_set joined_tables;
    bool *is_applied; /* for each condition of the graph */
} sumac_join_run;

/* One join, with its conditions sorted by where they apply. */
typedef struct {
    sumac_join_step step;
    sumac_ast_list build_keys, build_filters;
    sumac_type *key_types;
    bool has_equality, is_cross_product;
    bool has_prefix_on_probe_side; /* the sides must be exchanged, because only prefixes can be hashed */
} sumac_join_plan;

/* join_run.c */
/* Runs the current segment, and starts a new one on its result. */
[[nodiscard]] bool flush_segment(sumac_join_run *run, sumac_error *err);
/* Appends `step` to the current segment, with all of `build` as its hash table. */
[[nodiscard]] bool broadcast_rows(sumac_join_run *run, sumac_join_step step, const sumac_row_set *build,
                                  sumac_error *err);

/* join_order.c */
/* Returns the order in which the tables are joined. The first is scanned. */
size_t *choose_join_order(const sumac_join_graph *graph, bool may_change_first);
/* Takes the conditions that join `table_index` to the tables joined so far. Leaves `step.outputs` empty. */
sumac_join_plan take_join_conditions(sumac_join_run *run, size_t table_index);
/* Moves each filter whose tables are all joined to the current segment. */
void take_ready_filters(sumac_join_run *run);
/* Returns the columns of `tables` that the query, a pending condition or one of `conditions` reads. */
sumac_join_column_list find_needed_columns(const sumac_join_run *run, sumac_table_set tables,
                                           sumac_ast_list conditions);

/* segment.c */
/* Returns a segment that scans a table, whose inputs it takes. */
sumac_join_segment segment_from_table(sumac_join_run *run, size_t table_index);
[[nodiscard]] bool segment_from_rows(sumac_join_run *run, const sumac_row_set *rows,
                                     sumac_join_segment *segment, sumac_error *err);
void segment_free(sumac_join_segment *segment);
/* Appends `step`, after the pending filters. */
void segment_add_step(sumac_join_run *run, sumac_join_segment *segment, sumac_join_step step);

/* What a generated stage writes. */
typedef struct {
    sumac_ast_list keys;
    const sumac_type *key_types;
    sumac_join_column_list columns;
    bool is_distinct;
    uint64_t limit; /* 0 means none */
} sumac_segment_output;

/* Returns the query of `segment`, which must not move afterwards, and sets the columns of `rows`. */
const sumac_query *segment_build_query(sumac_join_run *run, sumac_join_segment *segment,
                                       sumac_segment_output output, sumac_row_set *rows);
/* Runs and frees `segment`. The caller destroys `rows->result`, even on failure. */
[[nodiscard]] bool segment_materialize(sumac_join_run *run, sumac_join_segment *segment,
                                       sumac_segment_output output, sumac_row_set *rows, sumac_error *err);
/* Returns the ORDER BY terms for `columns`, ascending with NULLs last. */
sumac_ast_list make_column_order(const sumac_join_graph *graph, sumac_join_column_list columns);
void column_list_append(sumac_arena *arena, sumac_join_column_list *list, size_t column_index);
/* Returns the memory that a worker needs to receive and hash `row_count` rows that take `size_bytes` as
 * batches. */
uint64_t estimate_build_bytes(uint64_t row_count, size_t column_count, uint64_t size_bytes);
/* Creates `rows->result` with the schema of `rows->columns`, for the coordinator to fill. */
[[nodiscard]] bool row_set_begin(sumac_join_run *run, sumac_row_set *rows, sumac_error *err);
[[nodiscard]] bool row_set_compute_statistics(sumac_row_set *rows, sumac_error *err);
/* Returns estimate_build_bytes for all of `rows`. */
uint64_t row_set_estimate_table_bytes(const sumac_row_set *rows);

/* hash_partition.c */
typedef struct {
    size_t partition_count;
    size_t hashed_key_count; /* rows with a NULL among these keys are dropped; with 0, all rows go to one
                                partition */
    uint64_t seed;
    size_t row_index_column; /* appended to each row, or COLUMN_NONE if the rows already have it */
} sumac_partition_scheme;

/* Splits `rows` into `partitions`, which are zeroed and keep the order of the rows. The caller destroys their
 * results, even on failure. */
[[nodiscard]] bool partition_rows(sumac_join_run *run, const sumac_row_set *rows,
                                  sumac_partition_scheme scheme, sumac_row_set *partitions, sumac_error *err);

/* exchange_join.c */
/* Starts a new segment on the join of the current one with `build`, and sets `*is_joined`, if a shuffle can
 * run it. */
[[nodiscard]] bool join_through_exchange(sumac_join_run *run, const sumac_join_plan *join,
                                         const sumac_row_set *build, sumac_segment_output probe_output,
                                         bool *is_joined, sumac_error *err);
/* Sets *exchange to NULL; idempotent. */
void join_exchange_destroy(sumac_join_exchange **exchange);

/* partitioned_join.c */
/* Joins two materialized sides, and starts a new segment on the result. Both need their statistics. */
[[nodiscard]] bool join_row_sets(sumac_join_run *run, const sumac_join_plan *join, const sumac_row_set *left,
                                 const sumac_row_set *right, sumac_error *err);
/* Runs the current segment with a probe of `build`, and starts a new one on its rows and the unmatched rows
 * of `build`. */
[[nodiscard]] bool join_outer_by_broadcast(sumac_join_run *run, const sumac_join_plan *join,
                                           const sumac_row_set *build, sumac_error *err);
