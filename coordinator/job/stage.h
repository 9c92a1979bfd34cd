/*
 * A job is a DAG of stages. A stage is one plan: sources, operators and a sink. It is planned once the stages
 * that it reads have run, because their results determine its column types.
 */
#pragma once

#include "coordinator/job/budget.h"
#include "coordinator/job/cache/input_cache.h"
#include "coordinator/job/catalog.h"
#include "coordinator/job/collect/collector.h"
#include "coordinator/sql/binder/input.h"
#include "coordinator/workers/worker_pool.h"

typedef struct {
    uint64_t row_count, input_bytes, group_count, bad_row_count, partition_count, retry_count, spilled_bytes,
        shuffle_bytes;
    sumac_cache_stats cache;
} sumac_job_stats;

typedef struct sumac_stage sumac_stage;

typedef struct {
    const sumac_query *query;
    sumac_stage_result *result;
    /* While the query runs: the only stage that will read it, if that may be its consumer. */
    sumac_stage *reader;
} sumac_finished_stage;

/* State shared by all stages of a job. */
typedef struct {
    const sumac_command *command;
    const sumac_run_options *options;
    sumac_budget budget;
    sumac_worker_pool *worker_pool;
    uint64_t start_ms, next_attempt_id;
    sumac_job_stats stats;
    sumac_writer *result_writer, *rejects_writer;
    sumac_buffer explanation;
    sumac_arena arena;
    sumac_finished_stage *stages;
    size_t stage_count;
    sumac_cache cache; /* the directory of --cache */
} sumac_job_context;

typedef struct sumac_shuffle sumac_shuffle;

/* An input that comes in hash partitions, each of which needs its own build rows in the plan. */
typedef struct {
    /* Replaces stage_scan_inputs. NULL for any other input. */
    bool (*scan)(void *context, sumac_stage *stage, sumac_error *err);
    bool (*load_partition)(void *context, sumac_plan *plan, size_t bucket_index, sumac_error *err);
    void *context;
} sumac_partitioned_input;

struct sumac_stage {
    sumac_job_context *job;
    sumac_catalog catalog;
    sumac_plan *plan; /* set after schema inference */
    uint64_t seed;
    uint64_t row_limit;         /* the number of first rows that the stage needs, or LIMIT_NONE */
    bool rejects_late_fields;   /* see field_probe.h */
    sumac_collector *collector; /* set from the start of the scan */
    sumac_input_cache *cache;   /* NULL unless --cache applies to this stage */
    sumac_shuffle *shuffle;     /* set during the scan, if workers may hold partials */
    uint64_t committed_bytes, total_bytes;
    uint64_t join_table_bytes; /* the memory that the plan's hash tables take in each worker */
    uint64_t partition_count;  /* the partition indexes that are taken */

    /* The merge tasks of a stage can run the next stage, its consumer, over their rows. */
    sumac_stage *consumer;
    sumac_exchange_plan exchange; /* for the plan of a join's probe side */
    sumac_partitioned_input partitioned_input;
    const sumac_query *query; /* this and the next field are set in a stage that may become a consumer */
    sumac_writer *writer;
};

/* Runs `query` into `writer`, after the stages that it reads. `writer` is NULL for the last stage of
 * --explain. */
[[nodiscard]] bool job_run_query(sumac_job_context *job, const sumac_query *query, sumac_writer *writer,
                                 sumac_error *err);
/*
 * Runs `query` as a stage that `consumer` reads, unless it has already run. The job owns the result. Under
 * --explain the result has no rows, and no schema if it is a pivot's. Returns NULL on error.
 */
[[nodiscard]] sumac_stage_result *job_materialize_query(sumac_job_context *job, const sumac_query *query,
                                                        const sumac_query *consumer, sumac_error *err);
void job_free_stage_results(sumac_job_context *job);

/* These two are job_run_query for a stage with joins, and for QUERY_UNION and QUERY_VALUES. */
[[nodiscard]] bool job_run_joins(sumac_job_context *job, const sumac_query *query, sumac_writer *writer,
                                 sumac_error *err);
[[nodiscard]] bool job_run_union(sumac_job_context *job, const sumac_query *query, sumac_writer *writer,
                                 sumac_error *err);
/* Runs the subqueries in the expressions of `query`, the job's outermost block, and stores their values. */
[[nodiscard]] bool job_run_subqueries(sumac_job_context *job, const sumac_query *query, sumac_error *err);

/* Fills the catalog with the files or the subquery's result that `query` reads, and their schemas. */
[[nodiscard]] bool stage_prepare_inputs(sumac_stage *stage, const sumac_query *query, sumac_error *err);
[[nodiscard]] bool stage_add_result_input(sumac_stage *stage, const sumac_stage_result *result,
                                          const char *name, sumac_error *err);
/* Makes the stage's one input the current contents of `result`, which has the same schema. */
[[nodiscard]] bool stage_replace_result_input(sumac_stage *stage, const sumac_stage_result *result,
                                              sumac_error *err);
static inline bool stage_reads_result(const sumac_stage *stage)
{
    return stage->catalog.count && catalog_get_entry(&stage->catalog, 0)->schema->format == FORMAT_STAGE;
}
/* Plans `query` over the catalog, unless the stage has a plan, and executes or explains it. */
[[nodiscard]] bool stage_run_query(sumac_stage *stage, const sumac_query *query, sumac_writer *writer,
                                   sumac_error *err);
/* Idempotent. */
void stage_free(sumac_stage *stage);

/* Starts as many local workers as `cost_bytes` of uncompressed text can keep busy. */
[[nodiscard]] bool stage_start_workers(sumac_stage *stage, uint64_t cost_bytes, sumac_error *err);

/* For --local-files: waits for the hosts, then has each host list its own files. */
[[nodiscard]] bool stage_list_host_files(sumac_stage *stage, const char *const *patterns,
                                         size_t pattern_count, sumac_error *err);
/* Has workers infer the schema of every input, and prints the resulting notes. */
[[nodiscard]] bool stage_infer_schemas(sumac_stage *stage, sumac_error *err);
/* Creates the collector of a stage that is the consumer of another. */
void stage_begin_consumer(sumac_stage *stage, sumac_writer *writer);
/* Runs `stage->plan`, which is that of `query`, and writes its result to `writer`. */
[[nodiscard]] bool stage_execute_plan(sumac_stage *stage, const sumac_query *query, sumac_writer *writer,
                                      sumac_error *err);
/* Runs `stage->plan`, which is a range scan, and replaces it with the plan of `query` for those ranges. */
[[nodiscard]] bool stage_resolve_histograms(sumac_stage *stage, const sumac_query *query, sumac_error *err);
/* Executes the plan over every input, and passes the results to the collector. */
[[nodiscard]] bool stage_scan_inputs(sumac_stage *stage, sumac_error *err);
/* Appends each input's format, and the partitions that a scan would create. */
void stage_explain(sumac_stage *stage, sumac_buffer *out);
