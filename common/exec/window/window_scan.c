#include "common/exec/window/window_scan.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/exec/window/window_aggregate.h"

/* The previous result of a search for a BOUND_VALUE, from which the next search starts. */
typedef struct {
    sumac_window_cursor cursor;
    uint64_t row;
} bound_search;

typedef struct {
    const sumac_window_call *call;
    sumac_window_cursor value_cursor;
    bound_search start, end;
    sumac_window_aggregator *aggregator; /* for an aggregate */
} call_state;

typedef struct {
    const sumac_window_layout *layout;
    sumac_window_cursor current, lookahead;
    bool uses_peers;
    size_t count; /* the rows in the current page */
    sumac_row_location last_location, locations[BATCH_ROWS];
    sumac_row_range frames[BATCH_ROWS];
    sumac_arena batch_arena;
} scan_state;

/* Sets `last_location` to that of the row before `row`, which is in the first partition. */
static void skip_rows(scan_state *scan, uint64_t row)
{
    sumac_row_location *location = &scan->last_location;
    if (row > 0)
        location->partition.end = window_cursor_find_boundary(&scan->lookahead, 0, BOUNDARY_PARTITION);
    for (; scan->uses_peers && location->peers.end < row; location->dense_rank++)
        location->peers = (sumac_row_range){
            location->peers.end,
            window_cursor_find_boundary(&scan->lookahead, location->peers.end, BOUNDARY_PEERS)};
}

static void locate_rows(scan_state *scan)
{
    sumac_row_location location = scan->last_location;
    for (size_t i = 0; i < scan->count; i++) {
        uint64_t row = scan->current.page->first_row + i;
        if (row == location.partition.end) {
            location.partition = (sumac_row_range){
                row, window_cursor_find_boundary(&scan->lookahead, row, BOUNDARY_PARTITION)};
            location.dense_rank = 0;
        }
        if (row == location.peers.end && scan->uses_peers) {
            location.peers =
                (sumac_row_range){row, window_cursor_find_boundary(&scan->lookahead, row, BOUNDARY_PEERS)};
            location.dense_rank++;
        }
        scan->locations[i] = location;
    }
    scan->last_location = location;
}

/* Compares the ORDER BY value of `row` with `bound`, which is not NULL, in the direction of the sort. */
static int compare_with_bound(const scan_state *scan, const sumac_window_call *call,
                              sumac_window_cursor *cursor, uint64_t row, int64_t bound)
{
    sumac_sort_direction direction = scan->layout->pass->order.items[0].direction;
    size_t index = window_cursor_seek(cursor, row);
    const sumac_vector *values = &cursor->page->columns[call->range_input];
    int64_t value = values->words[index];
    if (value == WORD_NULL)
        return direction.nulls_first ? -1 : 1;
    int order =
        values->type == TYPE_NUMBER ? number_compare(value, bound) : (value > bound) - (value < bound);
    return direction.is_descending ? -order : order;
}

/* Returns the start of the frame of row `i` of the current page, or its end if `is_end`. */
ALWAYS_INLINE uint64_t find_bound(const scan_state *scan, call_state *state, size_t i, bool is_end)
{
    const sumac_frame_bound *bound = is_end ? &state->call->end : &state->call->start;
    sumac_row_range partition = scan->locations[i].partition, peers = scan->locations[i].peers;
    if (bound->kind == BOUND_UNBOUNDED)
        return is_end ? partition.end : partition.start;
    if (bound->kind == BOUND_ROWS) {
        int64_t row = (int64_t)(scan->current.page->first_row + i + is_end) + bound->row_offset;
        return MIN((uint64_t)MAX(row, (int64_t)partition.start), partition.end);
    }
    int64_t value =
        bound->kind == BOUND_VALUE ? scan->current.page->columns[bound->input].words[i] : WORD_NULL;
    if (value == WORD_NULL)
        return is_end ? peers.end : peers.start;
    /* The bound can move backwards, because adding months or days to times does not preserve their order. */
    bound_search *search = is_end ? &state->end : &state->start;
    uint64_t row = MAX(search->row, partition.start);
    while (row > partition.start &&
           compare_with_bound(scan, state->call, &search->cursor, row - 1, value) >= is_end)
        row--;
    while (row < partition.end && compare_with_bound(scan, state->call, &search->cursor, row, value) < is_end)
        row++;
    return search->row = row;
}

static void find_frames(scan_state *scan, call_state *state)
{
    for (size_t i = 0; i < scan->count; i++) {
        uint64_t start = find_bound(scan, state, i, false), end = find_bound(scan, state, i, true);
        scan->frames[i] = (sumac_row_range){start, MAX(start, end)};
    }
}

static void run_kernel(const scan_state *scan, const sumac_window_call *call, sumac_window_kernel_fn *kernel,
                       uint64_t *results)
{
    kernel(&(sumac_window_batch){scan->current.page->first_row, scan->count, scan->locations, scan->frames,
                                 call->parameter},
           results);
}

static void compute_numbers(const scan_state *scan, const sumac_window_call *call,
                            sumac_window_kernel_fn *kernel, sumac_number *numbers)
{
    run_kernel(scan, call, kernel, (uint64_t *)numbers);
    for (size_t i = 0, count = scan->count; i < count; i++)
        numbers[i] = number_make_narrow(numbers[i], 0);
}

static void compute_ranks(const scan_state *scan, const sumac_window_call *call,
                          const sumac_window_results *out)
{
    compute_numbers(scan, call, call->function->compute, out->words);
    if (!call->function->compute_divisors)
        return;
    sumac_number divisors[BATCH_ROWS];
    compute_numbers(scan, call, call->function->compute_divisors, divisors);
    numbers_divide(out->words, divisors, scan->count, out->words, out->arena);
}

static void fetch_values(const scan_state *scan, call_state *state, const sumac_window_results *out)
{
    const sumac_window_call *call = state->call;
    bool borrows_cells = out->cells && window_rows_has_stable_cells(scan->current.rows);
    uint64_t rows[BATCH_ROWS];
    run_kernel(scan, call, call->function->compute, rows);
    for (size_t i = 0; i < scan->count; i++) {
        uint64_t row = rows[i];
        if (row == WINDOW_NO_ROW) {
            window_results_set(out, i, nullptr, 0);
            continue;
        }
        size_t index = window_cursor_seek(&state->value_cursor, row);
        const sumac_vector *values = &state->value_cursor.page->columns[call->args[0]];
        if (borrows_cells)
            out->cells[i] = values->cells[index];
        else
            window_results_set(out, i, values, index);
    }
}

[[nodiscard]] static bool evaluate_call(scan_state *scan, call_state *state, sumac_vector *result,
                                        sumac_error *err)
{
    const sumac_window_call *call = state->call;
    sumac_window_results out = {.type = call->type, .arena = &scan->batch_arena};
    bool is_rank = call->function && !(call->function->flags & WINDOW_FETCHES_VALUE);
    if (!is_rank && type_is_text(call->type))
        out.cells = arena_alloc(out.arena, scan->count * sizeof *out.cells);
    else
        out.words = arena_alloc(out.arena, scan->count * sizeof *out.words);
    *result = (sumac_vector){.type = call->type, .cells = out.cells, .words = out.words};
    if (window_call_uses_frame(call))
        find_frames(scan, state);
    if (!call->function)
        return window_aggregator_evaluate(state->aggregator, scan->frames, scan->count, &out, err);
    if (is_rank)
        compute_ranks(scan, call, &out);
    else
        fetch_values(scan, state, &out);
    return true;
}

bool window_scan_rows(const sumac_window_layout *layout, sumac_window_rows *rows, sumac_row_range range,
                      size_t thread_index, sumac_window_output_fn *on_rows, void *context, sumac_error *err)
{
    const sumac_window_pass *pass = layout->pass;
    const sumac_window_cursor cursor = {.rows = rows};
    scan_state *scan = MEM_NEW(scan_state);
    scan->layout = layout;
    scan->uses_peers = window_pass_uses_peers(pass);
    scan->current = scan->lookahead = cursor;
    call_state *states = MEM_ARRAY(call_state, pass->call_count);
    sumac_vector *results = MEM_ARRAY(sumac_vector, pass->call_count);
    for (size_t i = 0; i < pass->call_count; i++) {
        const sumac_window_call *call = &pass->calls[i];
        states[i] = (call_state){call,
                                 cursor,
                                 {.cursor = cursor},
                                 {.cursor = cursor},
                                 call->function ? nullptr : window_aggregator_new(layout, call, rows)};
    }
    bool ok = true;
    skip_rows(scan, range.start);
    for (uint64_t first_row = range.start; ok && first_row < range.end; first_row += BATCH_ROWS) {
        window_cursor_seek(&scan->current, first_row);
        scan->count = MIN(BATCH_ROWS, range.end - first_row);
        arena_recycle(&scan->batch_arena);
        locate_rows(scan);
        for (size_t i = 0; ok && i < pass->call_count; i++)
            ok = evaluate_call(scan, &states[i], &results[i], err);
        ok = ok && window_rows_check(rows, err) && interrupt_check(err) &&
             on_rows(context, thread_index, scan->current.page->columns + pass->inputs.count, results,
                     scan->count, err);
    }
    for (size_t i = 0; i < pass->call_count; i++)
        window_aggregator_destroy(&states[i].aggregator);
    arena_free(&scan->batch_arena);
    free(results);
    free(states);
    free(scan);
    return ok;
}
