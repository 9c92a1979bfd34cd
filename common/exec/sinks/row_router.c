#include "common/exec/sinks/row_router.h"

#include "common/base/memory.h"
#include "common/exec/finalize/windowing.h"
#include "common/exec/join_table.h"
#include "common/exec/partial_frame.h"

constexpr size_t MAX_CHUNK_BYTES = 64 * KIB;

struct sumac_row_router {
    const sumac_plan *plan;
    sumac_result_schema schema;
    sumac_encoder *encoder;
    sumac_evaluator *eval; /* of the windows' keys; NULL for a join */
    sumac_buffer *buckets; /* encoded rows */
    size_t chunk_bytes;
    sumac_frame_writer writer;
    sumac_buffer encoded, key;
    sumac_arena persistent_arena, scratch;
};

static sumac_result_schema make_window_schema(const sumac_plan *plan, sumac_arena *arena)
{
    size_t column_count = plan_get_forwarded_count(plan);
    sumac_field *fields = ARENA_ARRAY(arena, sumac_field, column_count);
    for (size_t i = 0; i < column_count; i++)
        fields[i] = (sumac_field){.name = TEXT(""), .type = plan_get_group_column_type(plan, i)};
    return (sumac_result_schema){
        .fields = fields, .field_count = column_count, .zone = &plan->input.time_rules.zone};
}

sumac_row_router *row_router_new(const sumac_plan *plan, size_t budget_bytes, sumac_frame_sender sender)
{
    size_t bucket_count = plan->exchange.bucket_count;
    if (!bucket_count)
        return nullptr;
    sumac_row_router *self = MEM_NEW(sumac_row_router);
    *self = (sumac_row_router){.plan = plan,
                               .buckets = MEM_ARRAY(sumac_buffer, bucket_count),
                               .chunk_bytes = MIN(budget_bytes / 4 / bucket_count, MAX_CHUNK_BYTES),
                               .writer.sender = sender};
    sumac_grouping grouping = grouping_from_plan(plan, &self->persistent_arena);
    self->writer.table_id = (uint32_t)grouping_get_rows_table_id(&grouping);
    self->schema =
        (plan->has_row_windows ? make_window_schema : plan_get_result_schema)(plan, &self->persistent_arena);
    self->encoder = encoder_new(&self->schema, ENCODING_BATCHES);
    if (plan->has_row_windows)
        self->eval = evaluator_new(plan->finalize.exprs, !plan->input.no_default_null_tokens);
    return self;
}

void row_router_destroy(sumac_row_router **router)
{
    sumac_row_router *self = *router;
    if (!self)
        return;
    for (size_t i = 0; i < self->plan->exchange.bucket_count; i++)
        buffer_free(&self->buckets[i]);
    free(self->buckets);
    encoder_destroy(&self->encoder);
    evaluator_destroy(&self->eval);
    buffer_free(&self->writer.frame);
    buffer_free(&self->encoded);
    buffer_free(&self->key);
    arena_free(&self->persistent_arena);
    arena_free(&self->scratch);
    free(self);
    *router = nullptr;
}

void row_router_reset(sumac_row_router *router)
{
    router->writer.frame.len = 0;
    for (size_t i = 0; i < router->plan->exchange.bucket_count; i++)
        router->buckets[i].len = 0;
}

/*
 * Returns each row's sort key for the operands by which every pass partitions, so that the rows of a
 * partition have equal keys. The finalizer evaluates them again, and reports any error.
 */
static const sumac_text *encode_window_keys(sumac_row_router *self, const sumac_vector *columns,
                                            size_t row_count)
{
    const sumac_plan *plan = self->plan;
    sumac_arena *scratch = &self->scratch;
    sumac_vector *all_columns = ARENA_ARRAY(scratch, sumac_vector, plan_get_finalize_column_count(plan));
    memcpy(all_columns, columns, self->schema.field_count * sizeof *columns);
    windowing_begin_batch(plan, all_columns, self->eval, scratch);
    sumac_window_operands operands = plan->exchange.window_keys;
    const sumac_vector *values = windowing_evaluate_operands(operands, true, 0, self->eval,
                                                             (sumac_selection){.count = row_count}, scratch);
    sumac_text *keys = arena_alloc(scratch, row_count * sizeof *keys);
    for (size_t row = 0; row < row_count; row++) {
        self->key.len = 0;
        for (size_t i = 0; i < operands.count; i++)
            sort_key_append(&values[i], row, (sumac_sort_direction){}, &plan->input.time_rules, &self->key);
        keys[row] = arena_copy(scratch, buffer_get_text(&self->key));
    }
    return keys;
}

[[nodiscard]] static bool flush_bucket(sumac_row_router *self, size_t bucket_index, sumac_error *err)
{
    sumac_buffer *bucket = &self->buckets[bucket_index];
    bool ok = bucket->len == 0 ||
              frame_writer_add_chunk(&self->writer, bucket_index,
                                     encoder_finish_rows(self->encoder, buffer_get_text(bucket)), err);
    if (bucket->len > 2 * self->chunk_bytes) /* it held a long row */
        buffer_free(bucket);
    bucket->len = 0;
    return ok;
}

bool row_router_add_rows(sumac_row_router *router, const sumac_vector *columns, size_t row_count,
                         sumac_error *err)
{
    const sumac_exchange_plan *exchange = &router->plan->exchange;
    if (row_count == 0)
        return true;
    arena_recycle(&router->scratch);
    const sumac_text *keys =
        router->eval ? encode_window_keys(router, columns, row_count)
                     : join_keys_encode(columns, exchange->join_key_count, row_count, &router->scratch);
    size_t row_ends[BATCH_ROWS];
    router->encoded.len = 0;
    encoder_append(router->encoder, columns, nullptr, row_count, &router->encoded, row_ends);
    for (size_t row = 0, row_start = 0; row < row_count; row_start = row_ends[row++]) {
        size_t bucket_index = join_key_get_partition(keys[row], exchange->seed, exchange->bucket_count);
        sumac_buffer *bucket = &router->buckets[bucket_index];
        sumac_text bytes = {router->encoded.data + row_start, row_ends[row] - row_start};
        buffer_set_end(bucket, copy_padded(buffer_reserve(bucket, bytes.len), bytes));
        if (bucket->len >= router->chunk_bytes && !flush_bucket(router, bucket_index, err))
            return false;
    }
    return true;
}

bool row_router_flush(sumac_row_router *router, sumac_error *err)
{
    for (size_t i = 0; i < router->plan->exchange.bucket_count; i++)
        if (!flush_bucket(router, i, err))
            return false;
    return frame_writer_flush(&router->writer, err);
}
