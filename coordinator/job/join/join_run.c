#include "coordinator/job/join/join_run.h"

#include "common/batch/escape.h"
#include "coordinator/job/field_probe.h"
#include "coordinator/job/result_reader.h"
#include "coordinator/job/type_probe.h"
#include "coordinator/sql/planner/planner.h"
#include "proto/footprint.h"

/* A join with neither an equality nor a containment needs one side of at most this many rows. */
constexpr uint64_t CROSS_PRODUCT_MAX_ROWS = 10'000;
/* What a column of row indexes adds to each row of estimate_build_bytes, at most. */
constexpr uint64_t ROW_INDEX_BYTES = 48;

static void describe_table(sumac_join_run *run, size_t table_index, const sumac_query *block)
{
    sumac_catalog *catalog = &run->table_stages[table_index].catalog;
    sumac_join_graph_table *table = &run->graph.tables[table_index];
    table->alias = block->source_alias;
    table->name = !block->source     ? text_from_string(block->patterns.items[0])
                  : table->alias.len ? table->alias
                                     : TEXT("the subquery");
    table->inputs = catalog_list_schemas(catalog, &table->input_count);
    table->options = catalog->options;
    for (size_t i = 0; i < catalog->count; i++)
        table->size_bytes += catalog_get_entry(catalog, i)->input.kind == INPUT_PIPE
                                 ? GIB
                                 : catalog_get_entry(catalog, i)->input.size;
}

static void describe_tables(sumac_join_run *run, const sumac_query *query)
{
    const sumac_query *block = query_get_innermost_block(query);
    size_t table_count = block->joins.count + 1;
    run->graph = (sumac_join_graph){.arena = &run->arena,
                                    .tables = ARENA_ARRAY(&run->arena, sumac_join_graph_table, table_count),
                                    .table_count = table_count};
    for (size_t i = 0; i < table_count; i++) {
        const sumac_join_clause *join =
            i ? &block->joins.items[i - 1] : &(sumac_join_clause){.kind = JOIN_INNER};
        run->graph.tables[i] = (sumac_join_graph_table){.kind = join->kind, .location = join->location};
        describe_table(run, i, i ? join->table : block);
    }
}

[[nodiscard]] static bool prepare_tables(sumac_join_run *run, const sumac_query *query, sumac_error *err)
{
    const sumac_query *block = query_get_innermost_block(query);
    run->graph.table_count = block->joins.count + 1;
    run->table_stages = ARENA_ARRAY(&run->arena, sumac_stage, run->graph.table_count);
    for (size_t i = 0; i < run->graph.table_count; i++) {
        run->table_stages[i].job = run->job;
        if (!stage_prepare_inputs(&run->table_stages[i], i ? block->joins.items[i - 1].table : query, err) ||
            !stage_probe_late_fields(&run->table_stages[i], query, err))
            return false;
    }
    describe_tables(run, query);
    return true;
}

/* Returns a copy of `query` whose innermost block executes `joins`, and points `*block` at that block. */
static sumac_query *attach_join_stage(sumac_arena *arena, const sumac_query *query,
                                      const sumac_join_stage *joins, sumac_query **block)
{
    sumac_query *copy = *block = ARENA_NEW(arena, sumac_query);
    *copy = *query;
    if (query_get_inlined_source(query))
        copy->source = attach_join_stage(arena, query->source, joins, block);
    else
        copy->join_stage = joins;
    return copy;
}

[[nodiscard]] static bool analyze_query(sumac_join_run *run, const sumac_query *query, sumac_error *err)
{
    sumac_query *block;
    const sumac_join_stage analysis = {.graph = &run->graph, .is_analysis = true};
    sumac_plan *plan = planner_build_plan(attach_join_stage(&run->arena, query, &analysis, &block),
                                          run->table_stages[0].catalog.options, nullptr, 0, err);
    bool ok = plan != nullptr;
    plan_destroy(&plan);
    run->is_applied = ARENA_ARRAY(&run->arena, bool, run->graph.condition_count);
    return ok;
}

/* Types the used fields that no sample has a value of, and then analyzes `query` again. */
[[nodiscard]] static bool probe_untyped_fields(sumac_join_run *run, const sumac_query *query,
                                               sumac_error *err)
{
    bool is_found = false;
    for (size_t i = 0; i < run->graph.column_count; i++) {
        const sumac_join_column *column = &run->graph.columns[i];
        if (column->is_used && column->table_index < run->graph.table_count &&
            column->spec.kind == COLUMN_FIELD && column->hints.type == COLUMN_TYPE_NONE &&
            !stage_probe_field(&run->table_stages[column->table_index], column->spec.name, true, &is_found,
                               err))
            return false;
    }
    if (is_found)
        describe_tables(run, query);
    return !is_found || analyze_query(run, query, err);
}

static void explain_side(sumac_join_run *run, const char *side, size_t table_index)
{
    if (table_index == JOIN_NO_TABLE)
        return;
    buffer_printf(&run->job->explanation, "%s side, ", side);
    escape_controls(&run->job->explanation, run->graph.tables[table_index].name);
    buffer_printf(&run->job->explanation, ":\n");
}

bool flush_segment(sumac_join_run *run, sumac_error *err)
{
    explain_side(run, "probe", run->segment.joins.source_table_index);
    sumac_row_set rows = {};
    sumac_segment_output output = {.columns =
                                       find_needed_columns(run, run->joined_tables, (sumac_ast_list){})};
    bool ok = segment_materialize(run, &run->segment, output, &rows, err) &&
              segment_from_rows(run, &rows, &run->segment, err);
    stage_result_destroy(&rows.result);
    return ok;
}

[[nodiscard]] static bool run_build_stage(sumac_join_run *run, sumac_join_plan *join, sumac_row_set *build,
                                          sumac_error *err)
{
    const sumac_join_graph_table *table = &run->graph.tables[join->step.table_index];
    explain_side(run, "build", join->step.table_index);
    join->step.outputs =
        find_needed_columns(run, table_set_from_index(join->step.table_index), join->step.conditions);
    sumac_join_segment segment = segment_from_table(run, join->step.table_index);
    segment.filters = join->build_filters;
    sumac_segment_output output = {join->build_keys, join->key_types, join->step.outputs,
                                   .is_distinct = table->kind == JOIN_SEMI || table->kind == JOIN_ANTI};
    return segment_materialize(run, &segment, output, build, err) && row_set_compute_statistics(build, err);
}

/* NOT IN is false for every row if the subquery has a NULL, and for a NULL unless the subquery is empty. */
static void add_not_in_filter(sumac_join_run *run, const sumac_join_plan *join, const sumac_row_set *build)
{
    if (build->has_null_key)
        ast_list_append(&run->arena, &run->segment.filters,
                        ast_node_new(&run->arena, AST_FALSE, (sumac_sql_location){}, TEXT("")));
    else if (build->row_count)
        ast_list_append(&run->arena, &run->segment.filters,
                        join_graph_make_call(
                            &run->graph, "not",
                            join_graph_make_call(&run->graph, "is null", join->step.keys.items[0], nullptr),
                            nullptr));
}

bool broadcast_rows(sumac_join_run *run, sumac_join_step step, const sumac_row_set *build, sumac_error *err)
{
    if (!stage_result_map_bytes(build->result, &step.build_rows, err))
        return false;
    *ARENA_PUSH(&run->arena, run->segment.mappings, run->segment.mapping_count) = step.build_rows;
    run->segment.stage.join_table_bytes += row_set_estimate_table_bytes(build);
    segment_add_step(run, &run->segment, step);
    return true;
}

/* `extra_bytes` is memory beside the hash table of `build`. */
static bool can_broadcast(const sumac_join_run *run, const sumac_join_plan *join, const sumac_row_set *build,
                          uint64_t extra_bytes)
{
    return !join->has_prefix_on_probe_side &&
           !(join->is_cross_product && build->row_count > CROSS_PRODUCT_MAX_ROWS) &&
           run->segment.stage.join_table_bytes + row_set_estimate_table_bytes(build) + extra_bytes <=
               run->job->budget.join_table_bytes;
}

[[nodiscard]] static bool join_between_stages(sumac_join_run *run, const sumac_join_plan *join,
                                              const sumac_row_set *build, sumac_error *err)
{
    bool needs_few_rows = join->is_cross_product && build->row_count > CROSS_PRODUCT_MAX_ROWS;
    sumac_table_set probe_tables = run->joined_tables & ~table_set_from_index(join->step.table_index);
    sumac_segment_output output = {join->step.keys, join->key_types,
                                   find_needed_columns(run, probe_tables, join->step.conditions),
                                   .limit = needs_few_rows ? CROSS_PRODUCT_MAX_ROWS + 1 : 0};
    bool is_joined, ok = join_through_exchange(run, join, build, output, &is_joined, err);
    if (!ok || is_joined)
        return ok;
    explain_side(run, "probe", run->segment.joins.source_table_index);
    if (can_broadcast(run, join, build, build->row_count * ROW_INDEX_BYTES)) /* a RIGHT or FULL join */
        return join_outer_by_broadcast(run, join, build, err);
    sumac_row_set probe = {};
    ok = segment_materialize(run, &run->segment, output, &probe, err) &&
         row_set_compute_statistics(&probe, err);
    if (ok && needs_few_rows && probe.row_count > CROSS_PRODUCT_MAX_ROWS) {
        err->code = SUMAC_OK;
        report_limit_error(
            err, run->graph.tables[MAX(join->step.table_index, 1)].location,
            "the join has no equality, and both of its sides are over the limit of 10,000 rows");
        ok = sumac_set_hint(err, "Join on a = b or address <<= prefix, or filter one side first.");
    }
    ok = ok && join_row_sets(run, join, &probe, build, err);
    stage_result_destroy(&probe.result);
    return ok;
}

[[nodiscard]] static bool join_table(sumac_join_run *run, size_t table_index, sumac_error *err)
{
    sumac_join_kind kind = run->graph.tables[table_index].kind;
    sumac_join_plan join = take_join_conditions(run, table_index);
    sumac_row_set build = {};
    bool ok = run_build_stage(run, &join, &build, err);
    if (ok && kind == JOIN_ANTI)
        add_not_in_filter(run, &join, &build);
    run->joined_tables |= table_set_from_index(table_index);
    bool is_broadcast = ok && kind != JOIN_RIGHT && kind != JOIN_FULL && can_broadcast(run, &join, &build, 0);
    ok = ok && (is_broadcast ? broadcast_rows(run, join.step, &build, err)
                             : join_between_stages(run, &join, &build, err));
    stage_result_destroy(&build.result);
    return ok;
}

/*
 * If the row order matters and `order` differs from the written order, adds a position column to each table
 * and returns them. Semi and anti joins only remove rows, so they may run at any point.
 */
static sumac_join_column_list add_position_columns(sumac_join_graph *graph, const size_t *order)
{
    sumac_join_column_list positions = {};
    bool is_reordered = false;
    for (size_t i = 0, previous = 0; i < graph->table_count; i++) {
        sumac_join_kind kind = graph->tables[order[i]].kind;
        if (kind != JOIN_SEMI && kind != JOIN_ANTI) {
            is_reordered |= order[i] < previous;
            previous = order[i];
        }
    }
    for (size_t i = 0; is_reordered && graph->needs_row_order && i < graph->table_count; i++) {
        sumac_join_column position = {
            .table_index = i,
            .spec = {.kind = COLUMN_POSITION, .type = TYPE_NUMBER, .name = TEXT("position")},
            .is_hidden = true,
            .is_used = true};
        if (graph->tables[i].kind != JOIN_SEMI && graph->tables[i].kind != JOIN_ANTI)
            column_list_append(graph->arena, &positions, join_graph_add_column(graph, position));
    }
    return positions;
}

/* The options of the scanned table also govern the joined cells, so a first table with such options stays
 * first. */
static bool may_change_first_table(const sumac_input_options *options)
{
    return !options->skips_bad_rows && !options->no_default_null_tokens && !options->time_rules.date_format;
}

[[nodiscard]] static bool join_tables(sumac_join_run *run, sumac_error *err)
{
    const size_t *order = choose_join_order(&run->graph, may_change_first_table(&run->job->command->input));
    sumac_join_column_list positions = add_position_columns(&run->graph, order);
    run->segment = segment_from_table(run, order[0]);
    run->joined_tables = table_set_from_index(order[0]);
    take_ready_filters(run);
    if (positions.count && !flush_segment(run, err)) /* a stage numbers its rows after its probes */
        return false;
    for (size_t i = 1; i < run->graph.table_count; i++) {
        if (!join_table(run, order[i], err))
            return false;
        take_ready_filters(run);
    }
    run->segment.order_by = make_column_order(&run->graph, positions);
    return !positions.count || flush_segment(run, err);
}

[[nodiscard]] static bool run_last_segment(sumac_join_run *run, const sumac_query *query,
                                           sumac_writer *writer, sumac_error *err)
{
    sumac_query *block;
    query = attach_join_stage(&run->arena, query, &run->segment.joins, &block);
    for (size_t i = 0; i < run->graph.late_conditions.count; i++)
        ast_list_append(&run->arena, &run->segment.filters, run->graph.late_conditions.items[i]);
    block->where = join_graph_make_conjunction(&run->graph, run->segment.filters);
    explain_side(run, "probe", run->segment.joins.source_table_index);
    return stage_run_query(&run->segment.stage, query, writer, err);
}

/* Each slot of a remote host has its own hash tables. Their number is known only once the host has joined. */
static void limit_join_tables_to_slots(sumac_job_context *job)
{
    uint64_t slot_bytes = worker_pool_get_min_slot_bytes(job->worker_pool);
    job->budget.join_table_bytes =
        MIN(job->budget.join_table_bytes, footprint_get_join_table_bytes(slot_bytes));
}

bool job_run_joins(sumac_job_context *job, const sumac_query *query, sumac_writer *writer, sumac_error *err)
{
    sumac_join_run run = {.job = job};
    bool ok = prepare_tables(&run, query, err), has_schemas = true;
    limit_join_tables_to_slots(job);
    for (size_t i = 0; ok && i < run.graph.table_count; i++)
        has_schemas &= run.graph.tables[i].input_count > 0;
    if (has_schemas)
        ok = ok && analyze_query(&run, query, err) && probe_untyped_fields(&run, query, err) &&
             join_tables(&run, err) && run_last_segment(&run, query, writer, err);
    else
        buffer_printf(&job->explanation,
                      "then a join with that result, once the pivot's columns are known\n");
    segment_free(&run.segment);
    for (size_t i = 0; i < run.graph.table_count; i++)
        stage_free(&run.table_stages[i]);
    arena_free(&run.arena);
    return ok;
}
