/*
 * Joins with a build side that exceeds a worker's memory, through the shuffle. The coordinator partitions the
 * build side, and the workers the probe side, which they hold. Each merge task fetches one partition, and
 * runs the rest of the segment over it with that partition's build rows. Probe rows that reached the
 * coordinator instead are joined afterwards, one partition at a time.
 */
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/job/join/join_run.h"
#include "coordinator/job/result_reader.h"
#include "coordinator/job/shuffle.h"

struct sumac_join_exchange {
    sumac_join_segment probe_segment;
    const sumac_query *probe_query;
    sumac_row_set probe; /* its result only has the schema */
    sumac_row_set partitions[JOIN_MAX_FAN_OUT];
    sumac_partition_scheme scheme;
};

void join_exchange_destroy(sumac_join_exchange **exchange)
{
    sumac_join_exchange *self = *exchange;
    if (!self)
        return;
    segment_free(&self->probe_segment);
    stage_result_destroy(&self->probe.result);
    for (size_t i = 0; i < self->scheme.partition_count; i++)
        stage_result_destroy(&self->partitions[i].result);
    free(self);
    *exchange = nullptr;
}

/* The exchange's join is the first of its segment. */
[[nodiscard]] static bool load_partition(void *context, sumac_plan *plan, size_t bucket_index,
                                         sumac_error *err)
{
    const sumac_join_exchange *self = context;
    sumac_operator_plan *join = (sumac_operator_plan *)plan_find_operator(plan, OPERATOR_JOIN);
    stage_result_unmap_bytes(join->table);
    join->table = TEXT("");
    return bucket_index == BUCKET_COUNT ||
           stage_result_map_bytes(self->partitions[bucket_index].result, &join->table, err);
}

typedef struct {
    const sumac_partials *partials;
    sumac_writer *writer;
} chunk_spooler;

[[nodiscard]] static bool spool_chunk(void *context, uint64_t attempt_index, sumac_text chunk,
                                      bool is_persistent, sumac_error *err)
{
    (void)is_persistent;
    const chunk_spooler *spooler = context;
    return spooler->partials->exec.attempt_statuses[attempt_index] != ATTEMPT_COMMITTED ||
           writer_write(spooler->writer, chunk, err);
}

/* Scans the coordinator's own probe rows of one partition. */
[[nodiscard]] static bool join_own_rows(sumac_join_exchange *self, sumac_stage *stage, size_t bucket_index,
                                        sumac_error *err)
{
    const sumac_partials *partials = collector_get_partials(self->probe_segment.stage.collector);
    const sumac_spill_store *store = partials->stores[partials_get_rows_table_id(partials)];
    if (!spill_store_get_bucket_size(store, bucket_index))
        return true;
    sumac_stage_result *rows = stage_result_new(stage->job->options->temp_dir, err);
    bool ok = rows && writer_begin(rows->writer, writer_get_schema(self->probe.result->writer), err) &&
              spill_store_read_bucket(store, bucket_index, spool_chunk,
                                      &(chunk_spooler){partials, rows->writer}, err) &&
              writer_commit(rows->writer, err) && stage_replace_result_input(stage, rows, err) &&
              load_partition(self, stage->plan, bucket_index, err) && stage_scan_inputs(stage, err);
    worker_pool_release_workers(stage->job->worker_pool, false);
    stage_result_destroy(&rows);
    return ok;
}

[[nodiscard]] static bool scan_partitions(void *context, sumac_stage *stage, sumac_error *err)
{
    sumac_join_exchange *self = context;
    sumac_stage *probe = &self->probe_segment.stage;
    probe->consumer = stage;
    probe->exchange = (sumac_exchange_plan){.bucket_count = self->scheme.partition_count,
                                            .seed = self->scheme.seed,
                                            .join_key_count = self->scheme.hashed_key_count};
    bool ok = stage_run_query(probe, self->probe_query, self->probe.result->writer, err);
    for (size_t i = 0; ok && i < self->scheme.partition_count; i++)
        ok = join_own_rows(self, stage, i, err);
    return load_partition(self, stage->plan, BUCKET_COUNT, err) && ok;
}

static bool can_exchange(const sumac_join_run *run, const sumac_join_plan *join)
{
    sumac_join_kind kind = run->graph.tables[join->step.table_index].kind;
    return shuffle_can_exchange_rows(run->job) && join->has_equality &&
           !(join->step.flags & JOIN_HAS_PREFIX) && kind != JOIN_RIGHT && kind != JOIN_FULL &&
           !run->graph.needs_row_order && !run->graph.is_scanned_twice;
}

/* Makes the current segment the probe side, and starts a new one with the join as its first step. */
[[nodiscard]] static bool start_segment(sumac_join_run *run, sumac_join_exchange *self,
                                        const sumac_join_plan *join, sumac_segment_output probe_output,
                                        sumac_error *err)
{
    self->probe_segment = run->segment;
    run->segment = (sumac_join_segment){};
    self->probe_query = segment_build_query(run, &self->probe_segment, probe_output, &self->probe);
    bool ok =
        row_set_begin(run, &self->probe, err) && segment_from_rows(run, &self->probe, &run->segment, err);
    run->segment.exchange = self;
    run->segment.stage.partitioned_input = (sumac_partitioned_input){scan_partitions, load_partition, self};
    sumac_join_step step = join->step;
    step.build_rows = TEXT("");
    step.keys = (sumac_ast_list){};
    for (size_t i = 0; i < self->probe.key_count; i++)
        ast_list_append(&run->arena, &step.keys,
                        join_graph_reference_column(&run->graph, self->probe.columns.items[i]));
    segment_add_step(run, &run->segment, step);
    return ok;
}

bool join_through_exchange(sumac_join_run *run, const sumac_join_plan *join, const sumac_row_set *build,
                           sumac_segment_output probe_output, bool *is_joined, sumac_error *err)
{
    *is_joined = false;
    if (!can_exchange(run, join))
        return true;
    uint64_t budget_bytes = run->job->budget.join_table_bytes, largest_bytes = 0;
    size_t partition_count = MAX(row_set_estimate_table_bytes(build) / (budget_bytes / 2) + 1,
                                 worker_pool_get_parallelism(run->job->worker_pool, nullptr));
    sumac_join_exchange *self = MEM_NEW(sumac_join_exchange);
    self->scheme = (sumac_partition_scheme){.partition_count = MIN(partition_count, JOIN_MAX_FAN_OUT),
                                            .hashed_key_count = build->key_count,
                                            .seed = sysinfo_get_random(),
                                            .row_index_column = COLUMN_NONE};
    bool ok = partition_rows(run, build, self->scheme, self->partitions, err);
    for (size_t i = 0; ok && i < self->scheme.partition_count; i++)
        largest_bytes = MAX(largest_bytes, row_set_estimate_table_bytes(&self->partitions[i]));
    if (!ok || largest_bytes > budget_bytes) {
        join_exchange_destroy(&self);
        return ok;
    }
    *is_joined = true;
    ok = start_segment(run, self, join, probe_output, err);
    run->segment.stage.join_table_bytes = largest_bytes;
    return ok;
}
