/*
 * Joins two materialized sides, for a build side that exceeds the workers' memory.
 * Both sides are numbered and hash-partitioned until a build partition fits, and each pair of
 * partitions runs as a stage. A partition that hashing cannot split is broadcast in chunks. A bitmap of the
 * matched row numbers then gives each side's unmatched rows. A RIGHT or FULL join whose build side
 * fits needs only that bitmap.
 */
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/job/collect/diagnostics.h"
#include "coordinator/job/join/join_run.h"
#include "coordinator/job/result_reader.h"

typedef struct {
    const sumac_row_set *rows;
    size_t row_index_column;
    bool keeps_unmatched;
    uint64_t *matched_bits; /* by row index; only if `keeps_unmatched` */
} join_side;

typedef struct {
    sumac_join_run *run;
    const sumac_join_plan *join;
    uint64_t flags; /* of each pair's operator */
    join_side probe, build;
    sumac_row_set output; /* its last two columns are the row indexes of the left and the right side */
    sumac_buffer packed;
    sumac_arena batch_arena;

    /* The pair that is being joined, and the chunk of its build partition. */
    sumac_row_set probe_partition, build_partition;
    sumac_buffer chunk;
    uint64_t chunk_row_count;
} partitioned_join;

static size_t find_column_offset(const sumac_row_set *rows, size_t column_index)
{
    for (size_t i = 0; i < rows->columns.count; i++)
        if (rows->columns.items[i] == column_index)
            return i;
    return COLUMN_NONE;
}

static void mark_matched_rows(const partitioned_join *self, const join_side *side,
                              const sumac_column_batch *batch)
{
    if (!side->keeps_unmatched)
        return;
    const sumac_number *row_indexes =
        batch->columns[find_column_offset(&self->output, side->row_index_column)].words;
    for (size_t i = 0; i < batch->row_count; i++) {
        uint64_t row_index = (uint64_t)number_get_coefficient(row_indexes[i]);
        if (row_index < side->rows->row_count) /* false for NULL */
            side->matched_bits[row_index / 64] |= UINT64_C(1) << row_index % 64;
    }
}

[[nodiscard]] static bool append_joined_batch(void *context, const sumac_column_batch *batch,
                                              sumac_text packed, sumac_error *err)
{
    partitioned_join *self = context;
    mark_matched_rows(self, &self->probe, batch);
    mark_matched_rows(self, &self->build, batch);
    return self->join->step.flags & JOIN_DROPS_MATCHED ||
           writer_write(self->output.result->writer, packed, err);
}

/* Runs the stage that probes the current chunk with the current probe partition. */
[[nodiscard]] static bool join_chunk(partitioned_join *self, sumac_error *err)
{
    sumac_join_run *run = self->run;
    const sumac_row_set *build = &self->build_partition;
    sumac_join_step step = self->join->step;
    step.flags = self->flags;
    step.build_rows = self->chunk.len ? buffer_get_text(&self->chunk) : TEXT("");
    step.outputs = (sumac_join_column_list){build->columns.items + build->key_count,
                                            build->columns.count - build->key_count};
    step.keys = (sumac_ast_list){};
    for (size_t i = 0; i < build->key_count; i++)
        ast_list_append(&run->arena, &step.keys,
                        join_graph_reference_column(&run->graph, self->probe_partition.columns.items[i]));

    sumac_join_segment segment;
    sumac_row_set joined = {};
    bool ok = segment_from_rows(run, &self->probe_partition, &segment, err);
    segment.stage.join_table_bytes =
        estimate_build_bytes(self->chunk_row_count, build->columns.count, self->chunk.len);
    segment_add_step(run, &segment, step);
    ok = ok &&
         segment_materialize(run, &segment, (sumac_segment_output){.columns = self->output.columns}, &joined,
                             err) &&
         stage_result_read_batches(joined.result, append_joined_batch, self, err);
    segment_free(&segment);
    stage_result_destroy(&joined.result);
    self->chunk.len = self->chunk_row_count = 0;
    return ok;
}

[[nodiscard]] static bool add_to_chunk(void *context, const sumac_column_batch *batch, sumac_text packed,
                                       sumac_error *err)
{
    partitioned_join *self = context;
    uint64_t table_bytes = estimate_build_bytes(self->chunk_row_count + batch->row_count, batch->column_count,
                                                self->chunk.len + packed.len);
    if (self->chunk.len && table_bytes > self->run->job->budget.join_table_bytes) {
        if (!join_chunk(self, err))
            return false;
        if (self->flags & JOIN_IS_LOOKUP)
            return sumac_fail(err, SUMAC_ELIMIT, "Raise --memory, or add an equality to the condition.",
                              "%.*s has more candidate rows for one key than fit in a worker's memory",
                              TEXT_ARG(self->run->graph.tables[self->join->step.table_index].name));
    }
    buffer_append_text(&self->chunk, packed);
    self->chunk_row_count += batch->row_count;
    return true;
}

[[nodiscard]] static bool join_pair(partitioned_join *self, const sumac_row_set *probe,
                                    const sumac_row_set *build, sumac_error *err)
{
    self->probe_partition = *probe;
    self->build_partition = *build;
    bool has_output = probe->row_count && (build->row_count || self->flags & JOIN_KEEPS_UNMATCHED);
    return (!has_output && !self->run->job->command->is_explain) ||
           (stage_result_read_batches(build->result, add_to_chunk, self, err) && join_chunk(self, err));
}

/* Partitions both sides and joins the pairs. `is_numbered` is false for the original sides. */
[[nodiscard]] static bool split_and_join(partitioned_join *self, const sumac_row_set *probe,
                                         const sumac_row_set *build, bool is_numbered, sumac_error *err)
{
    uint64_t budget_bytes = self->run->job->budget.join_table_bytes,
             table_bytes = row_set_estimate_table_bytes(build);
    sumac_partition_scheme scheme = {
        .partition_count = 1, .seed = sysinfo_get_random(), .row_index_column = COLUMN_NONE};
    if (self->join->has_equality && !(self->flags & JOIN_KEEPS_UNMATCHED)) {
        scheme.hashed_key_count = build->key_count - (self->flags & JOIN_HAS_PREFIX ? 1 : 0);
        scheme.partition_count = MIN(table_bytes / (budget_bytes * 2 / 3) + 1, JOIN_MAX_FAN_OUT);
    }
    sumac_partition_scheme probe_scheme = scheme, build_scheme = scheme;
    if (!is_numbered) {
        probe_scheme.row_index_column = self->probe.row_index_column;
        build_scheme.row_index_column = self->build.row_index_column;
    }
    sumac_row_set probes[JOIN_MAX_FAN_OUT] = {}, builds[JOIN_MAX_FAN_OUT] = {};
    bool ok = partition_rows(self->run, probe, probe_scheme, probes, err) &&
              partition_rows(self->run, build, build_scheme, builds, err);
    for (size_t i = 0; i < scheme.partition_count; i++) {
        bool should_split = ok && probes[i].row_count &&
                            builds[i].row_count < build->row_count - build->row_count / 8 &&
                            row_set_estimate_table_bytes(&builds[i]) > budget_bytes;
        ok = ok && (should_split ? split_and_join(self, &probes[i], &builds[i], true, err)
                                 : join_pair(self, &probes[i], &builds[i], err));
        if (ok && scheme.partition_count > 1)
            self->run->job->stats.spilled_bytes +=
                stage_result_get_size(probes[i].result) + stage_result_get_size(builds[i].result);
        stage_result_destroy(&probes[i].result);
        stage_result_destroy(&builds[i].result);
    }
    return ok;
}

typedef struct {
    partitioned_join *join;
    const join_side *side;
    uint64_t next_row_index, unmatched_count;
} unmatched_writer;

[[nodiscard]] static bool append_unmatched_batch(void *context, const sumac_column_batch *batch,
                                                 [[maybe_unused]] sumac_text packed, sumac_error *err)
{
    unmatched_writer *self = context;
    const sumac_row_set *output = &self->join->output;
    sumac_arena *arena = &self->join->batch_arena;
    uint16_t rows[BATCH_ROWS];
    sumac_number row_indexes[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < batch->row_count; row++) {
        uint64_t row_index = self->next_row_index++;
        rows[count] = (uint16_t)row;
        row_indexes[count] = number_make_narrow((int64_t)row_index, 0);
        count += !(self->side->matched_bits[row_index / 64] >> row_index % 64 & 1);
    }
    self->unmatched_count += count;
    arena_recycle(arena);
    sumac_vector *columns = ARENA_ARRAY(arena, sumac_vector, output->columns.count);
    for (size_t i = 0; i < output->columns.count; i++) {
        size_t column_index = output->columns.items[i],
               offset = find_column_offset(self->side->rows, column_index);
        if (column_index == self->side->row_index_column)
            columns[i] = (sumac_vector){.type = TYPE_NUMBER, .words = row_indexes};
        else if (offset != COLUMN_NONE)
            columns[i] = vector_gather_rows(batch->columns[offset], rows, count, arena);
        else
            columns[i] =
                vector_make_nulls(self->join->run->graph.columns[column_index].spec.type, count, arena);
    }
    return stage_writer_append_batch(output->result->writer,
                                     &(sumac_column_batch){columns, output->columns.count, count},
                                     &self->join->packed, err);
}

[[nodiscard]] static bool append_unmatched_rows(partitioned_join *self, const join_side *side,
                                                sumac_error *err)
{
    unmatched_writer writer = {.join = self, .side = side};
    if (side->keeps_unmatched &&
        !stage_result_read_batches(side->rows->result, append_unmatched_batch, &writer, err))
        return false;
    if (self->flags & JOIN_IS_LOOKUP)
        report_unmatched_rows(self->run->graph.tables[self->join->step.table_index].name,
                              writer.unmatched_count);
    return true;
}

static join_side make_side(sumac_join_run *run, const sumac_row_set *rows, bool keeps_unmatched)
{
    return (join_side){rows, join_graph_add_computed_column(&run->graph, TEXT("row"), TYPE_NUMBER),
                       keeps_unmatched, MEM_ARRAY(uint64_t, keeps_unmatched ? rows->row_count / 64 + 1 : 1)};
}

/* Starts the next segment on the joined rows, sorted by their row indexes unless they are known to be in
 * order. */
[[nodiscard]] static bool start_segment(partitioned_join *self, bool is_in_order, sumac_error *err)
{
    sumac_join_run *run = self->run;
    sumac_join_column_list columns = self->output.columns;
    if (!writer_commit(self->output.result->writer, err) ||
        !segment_from_rows(run, &self->output, &run->segment, err))
        return false;
    if (is_in_order || !run->graph.needs_row_order)
        return true;
    run->segment.order_by =
        make_column_order(&run->graph, (sumac_join_column_list){columns.items + columns.count - 2, 2});
    return flush_segment(run, err);
}

bool join_row_sets(sumac_join_run *run, const sumac_join_plan *join, const sumac_row_set *left,
                   const sumac_row_set *right, sumac_error *err)
{
    sumac_join_kind kind = run->graph.tables[join->step.table_index].kind;
    join_side sides[] = {make_side(run, left, join->step.flags & JOIN_KEEPS_UNMATCHED),
                         make_side(run, right, kind == JOIN_RIGHT || kind == JOIN_FULL)};
    partitioned_join self = {.run = run,
                             .join = join,
                             .flags = join->step.flags & ~(JOIN_KEEPS_UNMATCHED | JOIN_DROPS_MATCHED),
                             .probe = sides[join->has_prefix_on_probe_side],
                             .build = sides[!join->has_prefix_on_probe_side]};
    self.output.columns = find_needed_columns(run, run->joined_tables, (sumac_ast_list){});
    column_list_append(&run->arena, &self.output.columns, sides[0].row_index_column);
    column_list_append(&run->arena, &self.output.columns, sides[1].row_index_column);
    bool ok = row_set_begin(run, &self.output, err) &&
              split_and_join(&self, self.probe.rows, self.build.rows, false, err) &&
              append_unmatched_rows(&self, &sides[0], err) && append_unmatched_rows(&self, &sides[1], err) &&
              start_segment(&self, false, err);
    stage_result_destroy(&self.output.result);
    free(sides[0].matched_bits);
    free(sides[1].matched_bits);
    buffer_free(&self.packed);
    buffer_free(&self.chunk);
    arena_free(&self.batch_arena);
    return ok;
}

[[nodiscard]] static bool mark_build_rows(void *context, const sumac_column_batch *batch,
                                          [[maybe_unused]] sumac_text packed,
                                          [[maybe_unused]] sumac_error *err)
{
    partitioned_join *self = context;
    mark_matched_rows(self, &self->build, batch);
    return true;
}

bool join_outer_by_broadcast(sumac_join_run *run, const sumac_join_plan *join, const sumac_row_set *build,
                             sumac_error *err)
{
    partitioned_join self = {.run = run, .join = join, .build = make_side(run, build, true)};
    const sumac_partition_scheme scheme = {.partition_count = 1,
                                           .row_index_column = self.build.row_index_column};
    sumac_row_set numbered = {};
    sumac_join_step step = join->step;
    sumac_segment_output output = {.columns =
                                       find_needed_columns(run, run->joined_tables, (sumac_ast_list){})};
    column_list_append(&run->arena, &output.columns, self.build.row_index_column);
    bool ok = partition_rows(run, build, scheme, &numbered, err);
    if (ok)
        step.outputs = (sumac_join_column_list){numbered.columns.items + numbered.key_count,
                                                numbered.columns.count - numbered.key_count};
    ok = ok && broadcast_rows(run, step, &numbered, err) &&
         segment_materialize(run, &run->segment, output, &self.output, err) &&
         stage_result_read_batches(self.output.result, mark_build_rows, &self, err) &&
         append_unmatched_rows(&self, &self.build, err) && start_segment(&self, true, err);
    stage_result_destroy(&numbered.result);
    stage_result_destroy(&self.output.result);
    free(self.build.matched_bits);
    buffer_free(&self.packed);
    arena_free(&self.batch_arena);
    return ok;
}
