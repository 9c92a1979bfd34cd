/* The sink of a non-aggregating job: encodes rows and sends them in frames. */
#include "common/base/memory.h"
#include "common/exec/sinks/row_router.h"
#include "common/exec/sinks/sink.h"

typedef struct {
    sumac_sink sink;
    const sumac_plan *plan;
    sumac_frame_sender sender;
    sumac_arena arena;
    sumac_result_schema schema;
    sumac_encoder *encoder;
    sumac_row_router *router; /* takes the rows, unless it is NULL */
    sumac_vector *outputs;
    size_t batch_row_count;
    sumac_buffer frame;
    uint64_t frame_row_count;
} row_sink;

static void begin_attempt(sumac_sink *sink)
{
    row_sink *self = (row_sink *)sink;
    self->frame.len = self->frame_row_count = 0;
    if (self->router)
        row_router_reset(self->router);
}

static void prepare_batch(sumac_sink *sink, sumac_evaluator *eval, sumac_selection selection)
{
    row_sink *self = (row_sink *)sink;
    for (size_t i = 0; i < self->plan->output_count; i++)
        self->outputs[i] = evaluator_compute_vector(eval, self->plan->outputs[i].expr, selection);
    self->batch_row_count = selection.count;
}

[[nodiscard]] static bool send_rows(sumac_sink *sink, sumac_error *err)
{
    row_sink *self = (row_sink *)sink;
    if (self->router)
        return row_router_flush(self->router, err);
    if (self->frame_row_count == 0)
        return true;
    pack_word(&self->frame, self->frame_row_count);
    self->frame_row_count = 0;
    return self->sender.send(self->sender.context, FRAME_ROWS, &self->frame, err);
}

[[nodiscard]] static bool consume_batch(sumac_sink *sink, const sumac_batch_info *batch, sumac_error *err)
{
    (void)batch;
    row_sink *self = (row_sink *)sink;
    if (self->router)
        return row_router_add_rows(self->router, self->outputs, self->batch_row_count, err);
    if (self->frame.capacity == 0)
        buffer_reserve(&self->frame, FRAME_CAPACITY);
    encoder_append(self->encoder, self->outputs, nullptr, self->batch_row_count, &self->frame, nullptr);
    self->frame_row_count += self->batch_row_count;
    return self->frame.len < FRAME_TARGET_BYTES || send_rows(sink, err);
}

static void destroy_sink(sumac_sink *sink)
{
    row_sink *self = (row_sink *)sink;
    row_router_destroy(&self->router);
    encoder_destroy(&self->encoder);
    buffer_free(&self->frame);
    arena_free(&self->arena);
    free(self);
}

sumac_sink *row_sink_new(const sumac_plan *plan, size_t budget_bytes, sumac_frame_sender sender)
{
    row_sink *self = MEM_NEW(row_sink);
    *self = (row_sink){.sink = {begin_attempt, prepare_batch, consume_batch, send_rows, destroy_sink},
                       .plan = plan,
                       .sender = sender,
                       .router = row_router_new(plan, budget_bytes, sender)};
    self->schema = plan_get_result_schema(plan, &self->arena);
    self->encoder = encoder_new(&self->schema, plan->encoding);
    self->outputs = ARENA_ARRAY(&self->arena, sumac_vector, plan->output_count);
    return &self->sink;
}
