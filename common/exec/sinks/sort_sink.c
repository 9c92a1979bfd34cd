/*
 * The sink of ORDER BY without aggregation. It sends each encoded row as a sort record, whose key is the
 * order terms and then the row's position.
 */
#include "common/base/memory.h"
#include "common/exec/operators/top_n.h"
#include "common/exec/records.h"
#include "common/exec/sinks/sink.h"
#include "common/value/order.h"

typedef struct {
    sumac_sink sink;
    const sumac_plan *plan;
    sumac_frame_sender sender;
    size_t max_record_bytes;
    sumac_result_schema schema;
    sumac_encoder *encoder;
    sumac_top_n *top_n; /* NULL if the top-N filter does not apply */
    sumac_buffer frame, encoded;
    sumac_arena persistent_arena, scratch;

    /* Per-batch state. */
    sumac_selection rows;
    sumac_vector *outputs, *terms;
} sort_sink;

static void begin_attempt(sumac_sink *sink)
{
    sort_sink *self = (sort_sink *)sink;
    self->frame.len = 0;
    if (self->top_n)
        top_n_reset(self->top_n);
}

static void prepare_batch(sumac_sink *sink, sumac_evaluator *eval, sumac_selection rows)
{
    sort_sink *self = (sort_sink *)sink;
    const sumac_plan *plan = self->plan;
    arena_reset(&self->scratch);
    self->rows = rows;
    for (size_t i = 0; i < plan->output_count; i++)
        self->outputs[i] = evaluator_compute_vector(eval, plan->outputs[i].expr, rows);
    for (size_t i = 0; i < plan->row_order_count; i++)
        self->terms[i] = vector_attach_numbers(evaluator_compute_vector(eval, plan->row_order[i].expr, rows),
                                               plan->row_order[i].hints, rows.count, &self->scratch);
}

[[nodiscard]] static bool send_records(sumac_sink *sink, sumac_error *err)
{
    sort_sink *self = (sort_sink *)sink;
    return self->frame.len == 0 ||
           self->sender.send(self->sender.context, FRAME_SORT_RECORDS, &self->frame, err);
}

[[nodiscard]] static bool append_record(sort_sink *self, size_t index, uint64_t position, sumac_text payload,
                                        sumac_error *err)
{
    const sumac_plan *plan = self->plan;
    sumac_buffer *frame = &self->frame;
    size_t start = frame->len;
    buffer_set_end(frame, buffer_reserve(frame, sizeof(sumac_record)) + sizeof(sumac_record));
    for (size_t i = 0; i < plan->row_order_count; i++)
        sort_key_append(&self->terms[i], index, plan->row_order[i].direction, &plan->input.time_rules, frame);
    size_t key_len = frame->len + sizeof position - start - sizeof(sumac_record);
    if (UNLIKELY(key_len + payload.len > self->max_record_bytes))
        return fail_oversized_item("a row and its sort key", key_len + payload.len, self->max_record_bytes,
                                   err);
    char *dest = buffer_reserve(frame, sizeof position + payload.len);
    store_u64(dest, __builtin_bswap64(position));
    buffer_set_end(frame, copy_padded(dest + sizeof position, payload));
    return record_set_lengths((sumac_record *)(frame->data + start), key_len, payload.len, err);
}

[[nodiscard]] static bool consume_batch(sumac_sink *sink, const sumac_batch_info *batch, sumac_error *err)
{
    sort_sink *self = (sort_sink *)sink;
    sumac_selection indexes = self->top_n ? top_n_filter_batch(self->top_n, self->terms, self->rows.count)
                                          : (sumac_selection){.count = self->rows.count};
    for (size_t i = 0; i < self->plan->output_count; i++)
        self->outputs[i] = vector_gather_rows(self->outputs[i], indexes.rows, indexes.count, &self->scratch);
    size_t row_ends[BATCH_ROWS];
    self->encoded.len = 0;
    encoder_append(self->encoder, self->outputs, nullptr, indexes.count, &self->encoded, row_ends);
    for (size_t i = 0, row_start = 0; i < indexes.count; row_start = row_ends[i++]) {
        size_t index = selection_get_row(indexes, i);
        if (self->frame.capacity == 0)
            buffer_reserve(&self->frame, FRAME_CAPACITY);
        if (!append_record(self, index, batch->position + selection_get_row(self->rows, index),
                           (sumac_text){self->encoded.data + row_start, row_ends[i] - row_start}, err) ||
            (self->frame.len >= FRAME_TARGET_BYTES && !send_records(sink, err)))
            return false;
    }
    return true;
}

static void destroy_sink(sumac_sink *sink)
{
    sort_sink *self = (sort_sink *)sink;
    encoder_destroy(&self->encoder);
    top_n_destroy(&self->top_n);
    buffer_free(&self->frame);
    buffer_free(&self->encoded);
    arena_free(&self->persistent_arena);
    arena_free(&self->scratch);
    free(self);
}

sumac_sink *sort_sink_new(const sumac_plan *plan, size_t budget_bytes, sumac_frame_sender sender)
{
    sort_sink *self = MEM_NEW(sort_sink);
    *self = (sort_sink){.sink = {begin_attempt, prepare_batch, consume_batch, send_records, destroy_sink},
                        .plan = plan,
                        .sender = sender,
                        .max_record_bytes = 2 * (budget_bytes / KEY_BUDGET_DIVISOR),
                        .top_n = top_n_new(plan, plan->row_order, plan->row_order_count)};
    self->schema = plan_get_result_schema(plan, &self->persistent_arena);
    self->encoder = encoder_new(&self->schema, plan->encoding);
    self->outputs = ARENA_ARRAY(&self->persistent_arena, sumac_vector, plan->output_count);
    self->terms = ARENA_ARRAY(&self->persistent_arena, sumac_vector, plan->row_order_count);
    return &self->sink;
}
