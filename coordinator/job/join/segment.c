/* Generates and runs the queries of the stages that precede the last one of a join. */
#include "common/base/memory.h"
#include "common/exec/join_table.h"
#include "coordinator/job/join/join_run.h"
#include "coordinator/job/result_reader.h"

void column_list_append(sumac_arena *arena, sumac_join_column_list *list, size_t column_index)
{
    *ARENA_PUSH(arena, list->items, list->count) = column_index;
}

uint64_t estimate_build_bytes(uint64_t row_count, size_t column_count, uint64_t size_bytes)
{
    return 2 * size_bytes + join_table_estimate_bytes(row_count, column_count, size_bytes);
}

sumac_ast_list make_column_order(const sumac_join_graph *graph, sumac_join_column_list columns)
{
    sumac_ast_list terms = {};
    for (size_t i = 0; i < columns.count; i++)
        ast_list_append(graph->arena, &terms,
                        ast_wrap_node(graph->arena, AST_ORDER, TEXT(""),
                                      join_graph_reference_column(graph, columns.items[i])));
    return terms;
}

sumac_join_segment segment_from_table(sumac_join_run *run, size_t table_index)
{
    sumac_join_segment segment = {.stage = run->table_stages[table_index],
                                  .joins = {.graph = &run->graph, .source_table_index = table_index}};
    run->table_stages[table_index] = (sumac_stage){};
    return segment;
}

bool segment_from_rows(sumac_join_run *run, const sumac_row_set *rows, sumac_join_segment *segment,
                       sumac_error *err)
{
    *segment = (sumac_join_segment){.stage.job = run->job,
                                    .joins = {.graph = &run->graph, .source_table_index = JOIN_NO_TABLE}};
    return stage_add_result_input(&segment->stage, rows->result, "(join)", err);
}

void segment_free(sumac_join_segment *segment)
{
    stage_free(&segment->stage);
    join_exchange_destroy(&segment->exchange);
    for (size_t i = 0; i < segment->mapping_count; i++)
        stage_result_unmap_bytes(segment->mappings[i]);
    *segment = (sumac_join_segment){};
}

void segment_add_step(sumac_join_run *run, sumac_join_segment *segment, sumac_join_step step)
{
    step.filters = segment->filters;
    segment->filters = (sumac_ast_list){};
    *ARENA_PUSH(&run->arena, segment->joins.steps, segment->joins.step_count) = step;
}

static void add_output(sumac_join_run *run, sumac_query *query, sumac_row_set *rows, size_t column_index,
                       sumac_ast_node *value)
{
    column_list_append(&run->arena, &rows->columns, column_index);
    select_list_append(
        &run->arena, &query->select_list,
        (sumac_select_item){.node = value, .alias = run->graph.columns[column_index].stored_name});
}

const sumac_query *segment_build_query(sumac_join_run *run, sumac_join_segment *segment,
                                       sumac_segment_output output, sumac_row_set *rows)
{
    sumac_join_graph *graph = &run->graph;
    sumac_query *query = query_new(&run->arena, QUERY_SELECT, run->job->command->query->settings);
    query->join_stage = &segment->joins;
    query->where = join_graph_make_conjunction(graph, segment->filters);
    query->order_by = segment->order_by;
    query->is_stage = true;
    query->is_distinct = query->is_order_unused = output.is_distinct;
    query->limit = output.limit ? output.limit : LIMIT_NONE;

    *rows = (sumac_row_set){.key_count = output.keys.count};
    for (size_t i = 0; i < output.keys.count; i++)
        add_output(run, query, rows, join_graph_add_computed_column(graph, TEXT("key"), output.key_types[i]),
                   output.keys.items[i]);
    for (size_t i = 0; i < output.columns.count; i++)
        add_output(run, query, rows, output.columns.items[i],
                   join_graph_reference_column(graph, output.columns.items[i]));
    if (!rows->columns.count) /* a result needs a column to have rows */
        add_output(run, query, rows, join_graph_add_computed_column(graph, TEXT("row"), TYPE_BOOL),
                   ast_node_new(&run->arena, AST_TRUE, (sumac_sql_location){}, TEXT("")));
    return query;
}

bool segment_materialize(sumac_join_run *run, sumac_join_segment *segment, sumac_segment_output output,
                         sumac_row_set *rows, sumac_error *err)
{
    const sumac_query *query = segment_build_query(run, segment, output, rows);
    rows->result = stage_result_new(run->job->options->temp_dir, err);
    bool ok = rows->result && stage_run_query(&segment->stage, query, rows->result->writer, err) &&
              writer_commit(rows->result->writer, err);
    segment_free(segment);
    return ok;
}

bool row_set_begin(sumac_join_run *run, sumac_row_set *rows, sumac_error *err)
{
    sumac_field *fields = MEM_ARRAY(sumac_field, rows->columns.count);
    for (size_t i = 0; i < rows->columns.count; i++) {
        const sumac_join_column *column = &run->graph.columns[rows->columns.items[i]];
        fields[i] =
            (sumac_field){.name = column->stored_name, .type = column->spec.type, .hints = column->hints};
    }
    sumac_result_schema schema = {.fields = fields,
                                  .field_count = rows->columns.count,
                                  .zone = &run->job->command->input.time_rules.zone};
    rows->result = stage_result_new(run->job->options->temp_dir, err);
    bool ok = rows->result && writer_begin(rows->result->writer, &schema, err);
    free(fields);
    return ok;
}

static bool add_batch_statistics(void *context, const sumac_column_batch *batch,
                                 [[maybe_unused]] sumac_text packed, [[maybe_unused]] sumac_error *err)
{
    sumac_row_set *rows = context;
    rows->row_count += batch->row_count;
    for (size_t row = 0; row < batch->row_count; row++)
        rows->has_null_key |= vector_is_null(&batch->columns[0], row);
    return true;
}

bool row_set_compute_statistics(sumac_row_set *rows, sumac_error *err)
{
    return stage_result_read_batches(rows->result, add_batch_statistics, rows, err);
}

uint64_t row_set_estimate_table_bytes(const sumac_row_set *rows)
{
    return estimate_build_bytes(rows->row_count, rows->columns.count, stage_result_get_size(rows->result));
}
