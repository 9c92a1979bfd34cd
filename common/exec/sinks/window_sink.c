/* The sink of a plan with windows over rows: sends the values that the coordinator needs as typed batches. */
#include "common/base/memory.h"
#include "common/exec/rank_filter.h"
#include "common/exec/sinks/row_router.h"
#include "common/exec/sinks/sink.h"

/* A retained batch also has the `partitions` and `prefixes` of its candidates, as columns of words. */
constexpr size_t RANK_COLUMN_COUNT = 2;
constexpr size_t MAX_RETAINED_BYTES = 64 * MIB;

typedef struct {
    sumac_sink sink;
    const sumac_plan *plan;
    sumac_frame_sender sender;
    sumac_row_router *router; /* takes the rows, unless it is NULL */
    size_t column_count;
    sumac_buffer frame;
    uint64_t frame_row_count;
    sumac_arena scratch;

    sumac_rank_filter *rank_filter; /* or NULL */
    sumac_text *blocks;             /* the retained batches of its candidates */
    size_t block_count, retained_bytes, max_retained_bytes;
    sumac_arena block_arena;
    sumac_buffer packed;

    /* Per-batch state. */
    size_t row_count;
    sumac_vector *columns;
    sumac_vector *rank_operands; /* the partition keys of the rank filter, then its term */
} window_sink;

static void clear_candidates(window_sink *self)
{
    arena_recycle(&self->block_arena);
    self->blocks = nullptr;
    self->block_count = self->retained_bytes = 0;
}

static void begin_attempt(sumac_sink *sink)
{
    window_sink *self = (window_sink *)sink;
    self->frame.len = self->frame_row_count = 0;
    if (self->router)
        row_router_reset(self->router);
    clear_candidates(self);
    if (self->rank_filter)
        rank_filter_reset(self->rank_filter);
}

static void prepare_batch(sumac_sink *sink, sumac_evaluator *eval, sumac_selection rows)
{
    window_sink *self = (window_sink *)sink;
    const sumac_rank_limit *rank_limit = &self->plan->rank_limit;
    self->row_count = rows.count;
    for (size_t i = 0; i < self->column_count; i++)
        self->columns[i] = evaluator_compute_vector(eval, plan_get_forwarded_expr(self->plan, i), rows);
    for (size_t i = 0; self->rank_filter && i <= rank_limit->partition_count; i++)
        self->rank_operands[i] = evaluator_compute_vector(
            eval, i < rank_limit->partition_count ? rank_limit->partition[i] : rank_limit->term.expr, rows);
}

[[nodiscard]] static bool send_frame(window_sink *self, sumac_error *err)
{
    if (self->router)
        return row_router_flush(self->router, err);
    if (self->frame_row_count == 0)
        return true;
    pack_word(&self->frame, self->frame_row_count);
    self->frame_row_count = 0;
    return self->sender.send(self->sender.context, FRAME_ROWS, &self->frame, err);
}

[[nodiscard]] static bool append_rows(window_sink *self, const sumac_vector *columns, size_t row_count,
                                      sumac_error *err)
{
    if (self->router)
        return row_router_add_rows(self->router, columns, row_count, err);
    if (self->frame.capacity == 0)
        buffer_reserve(&self->frame, FRAME_CAPACITY);
    batch_pack(&(sumac_column_batch){columns, self->column_count, row_count}, &self->frame);
    self->frame_row_count += row_count;
    return self->frame.len < FRAME_TARGET_BYTES || send_frame(self, err);
}

/* Sends those of the retained batches' rows that still pass the rank filter. */
[[nodiscard]] static bool flush_candidates(window_sink *self, sumac_error *err)
{
    size_t count = self->column_count, row_count;
    bool ok = true;
    for (size_t block_index = 0; block_index < self->block_count; block_index++) {
        for (sumac_text remaining = self->blocks[block_index], packed;
             ok && batch_pop_packed(&remaining, count + RANK_COLUMN_COUNT, &packed, &row_count);) {
            arena_recycle(&self->scratch);
            sumac_vector *columns = ARENA_ARRAY(&self->scratch, sumac_vector, count + RANK_COLUMN_COUNT);
            for (size_t i = 0; i < count + RANK_COLUMN_COUNT; i++)
                if (!batch_unpack_column(packed, i, self->columns[i].type, &columns[i], &self->scratch))
                    return sumac_fail(err, SUMAC_EDATA, nullptr, "column %zu of a window's rows is corrupt",
                                      i);
            sumac_selection rows = rank_filter_recheck_rows(self->rank_filter, columns[count].words,
                                                            columns[count + 1].words, row_count);
            for (size_t i = 0; i < count; i++)
                columns[i] = vector_gather_rows(columns[i], rows.rows, rows.count, &self->scratch);
            ok = append_rows(self, columns, rows.count, err);
        }
    }
    clear_candidates(self);
    return ok;
}

/* Most rows that pass the rank filter are excluded by later ones, so they are retained and checked again. */
[[nodiscard]] static bool retain_candidates(window_sink *self, sumac_error *err)
{
    const sumac_rank_limit *rank_limit = &self->plan->rank_limit;
    size_t count = self->column_count;
    arena_recycle(&self->scratch);
    sumac_vector term = vector_attach_numbers(self->rank_operands[rank_limit->partition_count],
                                              rank_limit->term.hints, self->row_count, &self->scratch);
    sumac_rank_candidates candidates = rank_filter_select_rows(
        self->rank_filter, self->rank_operands, rank_limit->partition_count, &term, self->row_count);
    for (size_t i = 0; i < count; i++)
        self->columns[i] =
            vector_gather_rows(self->columns[i], candidates.rows.rows, candidates.rows.count, &self->scratch);
    self->columns[count] = (sumac_vector){.type = TYPE_TIME, .words = candidates.partitions};
    self->columns[count + 1] = (sumac_vector){.type = TYPE_TIME, .words = candidates.prefixes};
    self->packed.len = 0;
    batch_pack(&(sumac_column_batch){self->columns, count + RANK_COLUMN_COUNT, candidates.rows.count},
               &self->packed);
    if (self->packed.len)
        *ARENA_PUSH(&self->block_arena, self->blocks, self->block_count) =
            arena_copy(&self->block_arena, buffer_get_text(&self->packed));
    self->retained_bytes += self->packed.len + 2 * sizeof *self->blocks;
    bool is_full = rank_filter_is_full(self->rank_filter);
    bool ok = (!is_full && self->retained_bytes < self->max_retained_bytes) || flush_candidates(self, err);
    if (is_full)
        rank_filter_reset(self->rank_filter);
    return ok;
}

[[nodiscard]] static bool consume_batch(sumac_sink *sink, const sumac_batch_info *batch, sumac_error *err)
{
    (void)batch;
    window_sink *self = (window_sink *)sink;
    return self->rank_filter ? retain_candidates(self, err)
                             : append_rows(self, self->columns, self->row_count, err);
}

[[nodiscard]] static bool finish_attempt(sumac_sink *sink, sumac_error *err)
{
    window_sink *self = (window_sink *)sink;
    return flush_candidates(self, err) && send_frame(self, err);
}

static void destroy_sink(sumac_sink *sink)
{
    window_sink *self = (window_sink *)sink;
    row_router_destroy(&self->router);
    rank_filter_destroy(&self->rank_filter);
    buffer_free(&self->frame);
    buffer_free(&self->packed);
    arena_free(&self->block_arena);
    arena_free(&self->scratch);
    free(self->columns);
    free(self->rank_operands);
    free(self);
}

sumac_sink *window_sink_new(const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                            sumac_frame_sender sender)
{
    const sumac_rank_limit *rank_limit = &plan->rank_limit;
    window_sink *self = MEM_NEW(window_sink);
    *self =
        (window_sink){.sink = {begin_attempt, prepare_batch, consume_batch, finish_attempt, destroy_sink},
                      .plan = plan,
                      .sender = sender,
                      .router = row_router_new(plan, budget_bytes, sender),
                      .column_count = plan_get_forwarded_count(plan),
                      .max_retained_bytes = MIN(budget_bytes / 4, MAX_RETAINED_BYTES),
                      .columns = MEM_ARRAY(sumac_vector, plan_get_forwarded_count(plan) + RANK_COLUMN_COUNT),
                      .rank_operands = MEM_ARRAY(sumac_vector, rank_limit->partition_count + 1)};
    if (rank_limit->limit)
        self->rank_filter = rank_filter_new(rank_limit->limit, rank_limit->term.direction,
                                            &plan->input.time_rules, seed, budget_bytes / 2);
    return &self->sink;
}
