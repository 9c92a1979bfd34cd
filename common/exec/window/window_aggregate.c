/*
 * A frame slides by the two-stack algorithm, which needs only the aggregate's merge:
 *
 *     frame.start          middle          frame.end
 *         |---- front -------|----- back ------|
 *
 * `back` is one running state. The front holds the packed state of each of its suffixes, but only for the
 * page of frame.start; for later pages it holds one checkpoint each. When frame.start passes `middle`, the
 * whole frame becomes the front. Each row is thus aggregated at most three times, and memory does not grow
 * with the frame. A frame whose start is fixed never has a front.
 *
 * States that store their values are not cheap to merge. Quantiles and distinct values use a multiset, and
 * string_agg and list, whose results are as long as the frame, are recomputed.
 */
#include "common/exec/window/window_aggregate.h"

#include "common/agg/value_list.h"
#include "common/base/memory.h"
#include "common/batch/batch.h"
#include "common/exec/window/window_multiset.h"
#include "common/exec/window/word_aggregate.h"

typedef struct {
    char *bytes;
    sumac_arena heap;
    sumac_value_list_context list_context;
} agg_state;

/* A sequence of packed states. */
typedef struct {
    sumac_buffer bytes;
    size_t *ends;
    size_t count, capacity;
} packed_stack;

struct sumac_window_aggregator {
    const sumac_window_layout *layout;
    const sumac_window_call *call;
    const sumac_agg_ops *ops;
    sumac_word_aggregator *fast_path; /* NULL if there is none, or once it has failed */
    sumac_window_cursor front_cursor, back_cursor;
    sumac_row_range frame;
    uint64_t middle;
    agg_state back, scratch;
    packed_stack checkpoints; /* entry i covers the rows from i pages before the last page of the front */
    packed_stack suffixes;    /* entry i covers the rows from `suffixes_end - 1 - i` */
    uint64_t suffixes_end;    /* 0 if `suffixes` is invalid */
    sumac_buffer packed_back;
    sumac_window_multiset *multiset; /* or NULL */
    bool multiset_has_result;        /* if false, it only finds the distinct values for `back` */
    sumac_text last_cell;            /* the result of `frame`, if `has_last_result` */
    int64_t last_word;
    sumac_arena last_result_arena;
    bool has_last_result;
    bool recomputes; /* a frame with a new start is aggregated again */
};

bool window_call_stores_long_frames(const sumac_window_call *call)
{
    const sumac_aggregate *aggregate = &call->aggregate;
    return !call->function &&
           (aggregate->is_distinct || aggregate->function->ops->pack == value_list_pack_states) &&
           (call->start.kind == BOUND_UNBOUNDED || call->end.kind == BOUND_UNBOUNDED);
}

sumac_window_aggregator *window_aggregator_new(const sumac_window_layout *layout,
                                               const sumac_window_call *call, sumac_window_rows *rows)
{
    const sumac_agg_ops *ops = call->aggregate.function->ops;
    sumac_window_aggregator *self = MEM_NEW(sumac_window_aggregator);
    *self = (sumac_window_aggregator){
        .layout = layout,
        .call = call,
        .ops = ops,
        .fast_path = word_aggregator_new(layout, call, rows),
        .front_cursor.rows = rows,
        .back_cursor.rows = rows,
        .back = {.bytes = mem_calloc(1, ops->state_size),
                 .list_context = {.spill = layout->exec->pool->spill,
                                  .limit_bytes = layout->exec->table_budget_bytes / 2}},
        .scratch.bytes = mem_calloc(1, ops->state_size),
        .multiset = window_multiset_new(call)};
    self->multiset_has_result = self->multiset && window_multiset_has_result(self->multiset);
    self->recomputes = !self->multiset_has_result && (self->multiset || ops->pack == value_list_pack_states);
    return self;
}

static void free_state(agg_state *state)
{
    free(state->bytes);
    arena_free(&state->heap);
}

static void free_stack(packed_stack *stack)
{
    buffer_free(&stack->bytes);
    free(stack->ends);
}

void window_aggregator_destroy(sumac_window_aggregator **aggregator)
{
    sumac_window_aggregator *self = *aggregator;
    if (!self)
        return;
    word_aggregator_destroy(&self->fast_path);
    free_state(&self->back);
    free_state(&self->scratch);
    free_stack(&self->checkpoints);
    free_stack(&self->suffixes);
    buffer_free(&self->packed_back);
    arena_free(&self->last_result_arena);
    window_multiset_destroy(&self->multiset);
    free(self);
    *aggregator = nullptr;
}

static sumac_agg_states get_states(const sumac_window_aggregator *self, agg_state *state)
{
    return (sumac_agg_states){.call = &self->call->aggregate,
                              .groups = &state->bytes,
                              .count = 1,
                              .heap = &state->heap,
                              .list_context = &state->list_context,
                              .rules = self->layout->rules};
}

static void clear_state(const sumac_window_aggregator *self, agg_state *state)
{
    memset(state->bytes, 0, self->ops->state_size);
    if (state->heap.blocks)
        arena_reset(&state->heap);
}

/* Updates `state` with `count` rows of `page`, from `index`. */
static void update_state(const sumac_window_aggregator *self, agg_state *state, const sumac_window_page *page,
                         size_t index, size_t count)
{
    sumac_vector args[AGG_MAX_ARGS];
    char *groups[BATCH_ROWS];
    uint64_t positions[BATCH_ROWS];
    for (size_t i = 0; i < self->call->arg_count; i++)
        args[i] = vector_skip_rows(page->columns[self->call->args[i]], index);
    for (size_t i = 0; i < count; i++) {
        groups[i] = state->bytes;
        positions[i] = page->first_row + index + i + 1;
    }
    sumac_agg_states states = get_states(self, state);
    states.groups = groups;
    states.count = count;
    self->ops->update(&states, &(sumac_agg_rows){.args = args, .positions = positions});
}

static void add_rows(const sumac_window_aggregator *self, agg_state *state, sumac_window_cursor *cursor,
                     uint64_t start, uint64_t end)
{
    for (size_t count; start < end; start += count) {
        size_t index = window_cursor_seek(cursor, start);
        count = self->call->filter == WINDOW_NO_INPUT ? MIN(end - start, BATCH_ROWS - index) : 1;
        if (window_page_is_selected(cursor->page, index, self->call))
            update_state(self, state, cursor->page, index, count);
    }
}

static void push_scratch(sumac_window_aggregator *self, packed_stack *stack)
{
    sumac_agg_states states = get_states(self, &self->scratch);
    self->ops->pack(&states, &stack->bytes);
    if (stack->count == stack->capacity)
        MEM_RESERVE(stack->ends, stack->capacity, stack->count + 1);
    stack->ends[stack->count++] = stack->bytes.len;
}

static void merge_into_scratch(sumac_window_aggregator *self, sumac_text packed)
{
    sumac_agg_states states = get_states(self, &self->scratch);
    sumac_cursor in = cursor_from_text(packed);
    self->ops->merge(&states, &in);
}

static sumac_text get_packed_state(const packed_stack *stack, size_t index)
{
    return text_from_range(stack->bytes.data + (index ? stack->ends[index - 1] : 0),
                           stack->bytes.data + stack->ends[index]);
}

/* Makes the rows from `start` to the end of the current frame the front, and empties the back. */
static void move_back_to_front(sumac_window_aggregator *self, uint64_t start)
{
    self->middle = self->frame.end;
    self->checkpoints.count = self->checkpoints.bytes.len = self->suffixes_end = 0;
    clear_state(self, &self->back);
    clear_state(self, &self->scratch);
    for (uint64_t end = self->middle, page_start; (page_start = (end - 1) / BATCH_ROWS * BATCH_ROWS) > start;
         end = page_start) {
        add_rows(self, &self->scratch, &self->front_cursor, page_start, end);
        push_scratch(self, &self->checkpoints);
    }
}

/* Returns the packed state of the front, which is not empty. */
static sumac_text get_front(sumac_window_aggregator *self)
{
    uint64_t start = self->frame.start;
    if (start >= self->suffixes_end) {
        size_t later_page_count = (self->middle - 1) / BATCH_ROWS - start / BATCH_ROWS;
        self->suffixes_end = MIN(self->middle, (start / BATCH_ROWS + 1) * BATCH_ROWS);
        self->suffixes.count = self->suffixes.bytes.len = 0;
        clear_state(self, &self->scratch);
        if (later_page_count)
            merge_into_scratch(self, get_packed_state(&self->checkpoints, later_page_count - 1));
        for (uint64_t end = self->suffixes_end; end > start; end--) {
            add_rows(self, &self->scratch, &self->front_cursor, end - 1, end);
            push_scratch(self, &self->suffixes);
        }
    }
    return get_packed_state(&self->suffixes, self->suffixes_end - 1 - start);
}

/* Returns the state of the whole frame. */
static agg_state *combine_stacks(sumac_window_aggregator *self)
{
    if (self->frame.start == self->middle)
        return &self->back;
    sumac_text front = get_front(self);
    clear_state(self, &self->scratch);
    merge_into_scratch(self, front);
    if (self->middle < self->frame.end) {
        sumac_agg_states back = get_states(self, &self->back);
        self->packed_back.len = 0;
        self->ops->pack(&back, &self->packed_back);
        merge_into_scratch(self, buffer_get_text(&self->packed_back));
    }
    return &self->scratch;
}

static bool fail_frame_too_large(const sumac_window_aggregator *self, sumac_error *err)
{
    return sumac_fail(err, SUMAC_ELIMIT, "Raise --memory, or use a smaller frame or more partitions.",
                      "the window frames of %s%s are too large for the memory budget",
                      self->call->aggregate.function->name,
                      self->call->aggregate.is_distinct ? " over distinct values" : "");
}

[[nodiscard]] static bool extend_multiset(sumac_window_aggregator *self, uint64_t end, sumac_error *err)
{
    for (uint64_t row = self->frame.end; row < end; row++) {
        size_t index = window_cursor_seek(&self->back_cursor, row);
        if (window_multiset_push(self->multiset, self->back_cursor.page, index) && !self->multiset_has_result)
            update_state(self, &self->back, self->back_cursor.page, index, 1);
        if (index == 0 && window_multiset_get_size(self->multiset) > self->layout->max_frame_bytes)
            return fail_frame_too_large(self, err);
    }
    return true;
}

[[nodiscard]] static bool move_frame(sumac_window_aggregator *self, sumac_row_range frame, sumac_error *err)
{
    if (frame.start < self->frame.start || frame.end < self->frame.end || frame.start >= self->frame.end ||
        (self->recomputes && frame.start > self->frame.start) ||
        (self->multiset && window_multiset_is_sparse(self->multiset))) {
        self->frame = (sumac_row_range){frame.start, frame.start};
        self->middle = frame.start;
        clear_state(self, &self->back);
        if (self->multiset)
            window_multiset_clear(self->multiset);
    }
    if (self->multiset) {
        for (; self->frame.start < frame.start; self->frame.start++)
            window_multiset_pop(self->multiset);
        if (!extend_multiset(self, frame.end, err))
            return false;
    } else {
        if (frame.start > self->middle)
            move_back_to_front(self, frame.start);
        add_rows(self, &self->back, &self->back_cursor, self->frame.end, frame.end);
    }
    self->frame = frame;
    if (self->back.list_context.has_failed)
        *err = self->back.list_context.error;
    return !self->back.list_context.has_failed;
}

[[nodiscard]] static bool compute_result(sumac_window_aggregator *self, const sumac_window_results *out,
                                         size_t i, sumac_error *err)
{
    if (self->multiset_has_result) {
        window_multiset_get_result(self->multiset, out, i);
        return true;
    }
    sumac_text cell;
    int64_t word;
    sumac_agg_states states = get_states(self, combine_stacks(self));
    sumac_agg_results result = {.cells = &cell,
                                .words = &word,
                                .arena = out->arena,
                                .max_cell_bytes = self->layout->exec->table_budget_bytes};
    if (!self->call->aggregate.function->finalize(&states, &result, err))
        return false;
    window_results_set(out, i, &(sumac_vector){.cells = &cell, .words = &word}, 0);
    return !self->recomputes || out->arena->total_bytes <= self->layout->max_frame_bytes ||
           fail_frame_too_large(self, err);
}

bool window_aggregator_evaluate(sumac_window_aggregator *aggregator, const sumac_row_range *frames,
                                size_t count, const sumac_window_results *out, sumac_error *err)
{
    if (aggregator->fast_path && word_aggregator_try_evaluate(aggregator->fast_path, frames, count, out))
        return true;
    word_aggregator_destroy(&aggregator->fast_path);
    for (size_t i = 0; i < count; i++) {
        bool is_repeated =
            frames[i].start == aggregator->frame.start && frames[i].end == aggregator->frame.end;
        if (is_repeated && i > 0 && out->cells) {
            out->cells[i] = out->cells[i - 1];
        } else if (is_repeated && i > 0) {
            out->words[i] = out->words[i - 1];
        } else if (is_repeated && aggregator->has_last_result) {
            window_results_set(
                out, i, &(sumac_vector){.cells = &aggregator->last_cell, .words = &aggregator->last_word}, 0);
        } else if (!move_frame(aggregator, frames[i], err) || !compute_result(aggregator, out, i, err)) {
            return false;
        }
    }
    arena_reset(&aggregator->last_result_arena);
    window_results_set(&(sumac_window_results){out->type, &aggregator->last_cell, &aggregator->last_word,
                                               &aggregator->last_result_arena},
                       0, &(sumac_vector){.cells = out->cells, .words = out->words}, count - 1);
    aggregator->has_last_result = true;
    return true;
}
