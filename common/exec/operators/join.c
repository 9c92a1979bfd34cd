/*
 * The probe side of a hash join. `exprs` are the keys, then with JOIN_HAS_CONDITION a further condition,
 * which may read the `output_columns`. `table` holds the build side as serialized batches: the keys, then the
 * output columns.
 *
 * Rows come out in input order, and a row's matches in the build side's order.
 */
#include "common/base/memory.h"
#include "common/exec/operators/join_index.h"
#include "common/value/order.h"

typedef struct {
    const sumac_operator_context *context;
    sumac_operator_context gather_context; /* its live columns include those of the condition */
    sumac_join_index index;
    sumac_evaluator *key_eval, *condition_eval;
    sumac_vector *keys;
    sumac_arena input_arena, output_arena;

    const sumac_operator_batch *input;
    sumac_join_matches matches; /* consumed as they are output; `rows` is nullptr until `input` is probed */
    size_t next_probe;          /* the first selected row of `input` that has not been output in full */
    size_t matched_probe, matched_list; /* those of the last pair that satisfied the condition */
} join_state;

/* Candidate output rows. A pair with JOIN_NO_ROW follows the candidates of each probe row that may stay
 * unmatched. */
typedef struct {
    uint16_t probes[BATCH_ROWS], input_rows[BATCH_ROWS];
    sumac_join_row build_rows[BATCH_ROWS];
    uint8_t lists[BATCH_ROWS];
    size_t count;
} pair_batch;

static bool is_valid_join(const sumac_plan *plan, const sumac_operator_plan *spec)
{
    if (spec->expr_count < (spec->flags & JOIN_HAS_CONDITION ? 2U : 1U))
        return false;
    size_t key_count = join_count_keys(spec);
    bool is_valid = !(spec->flags & JOIN_HAS_CONDITION) ||
                    expr_pool_get_type(plan->exprs, spec->exprs[key_count]) == TYPE_BOOL;
    is_valid &= !(spec->flags & JOIN_HAS_PREFIX) ||
                type_is_text(expr_pool_get_type(plan->exprs, spec->exprs[key_count - 1]));
    uint8_t *key_uses = MEM_ARRAY(uint8_t, plan->column_count);
    for (size_t i = 0; i < key_count; i++)
        expr_pool_collect_uses(plan->exprs, spec->exprs[i], key_uses);
    for (size_t i = 0; i < spec->output_count; i++)
        is_valid &= !key_uses[spec->output_columns[i]];
    free(key_uses);
    return is_valid && spec->input_count == 0;
}

static void *create_join(const sumac_operator_context *context)
{
    const sumac_plan *plan = context->plan;
    const sumac_operator_plan *spec = context->spec;
    join_state *self = MEM_NEW(join_state);
    *self = (join_state){.context = context,
                         .gather_context = *context,
                         .index = {.plan = plan, .spec = spec},
                         .key_eval = evaluator_new(plan->exprs, !plan->input.no_default_null_tokens),
                         .condition_eval = evaluator_new(plan->exprs, !plan->input.no_default_null_tokens)};
    sumac_arena *arena = &self->index.arena;
    self->keys = ARENA_ARRAY(arena, sumac_vector, join_count_keys(spec));
    uint8_t *condition_uses = ARENA_ARRAY(arena, uint8_t, plan->column_count);
    if (spec->flags & JOIN_HAS_CONDITION)
        expr_pool_collect_uses(plan->exprs, spec->exprs[spec->expr_count - 1], condition_uses);
    bool *is_live = ARENA_ARRAY(arena, bool, plan->column_count);
    for (size_t i = 0; i < plan->column_count; i++)
        is_live[i] = context->is_live[i] || condition_uses[i];
    self->gather_context.is_live = is_live;
    return self;
}

static void destroy_join(void *state)
{
    join_state *self = state;
    join_index_free(&self->index);
    evaluator_destroy(&self->key_eval);
    evaluator_destroy(&self->condition_eval);
    arena_free(&self->input_arena);
    arena_free(&self->output_arena);
    free(self);
}

static void set_input(void *state, const sumac_operator_batch *input)
{
    join_state *self = state;
    self->input = input;
    self->matches.rows = nullptr;
    self->next_probe = 0;
    self->matched_probe = SIZE_MAX;
}

static void probe_input(join_state *self)
{
    const sumac_operator_plan *spec = self->context->spec;
    arena_reset(&self->input_arena);
    evaluator_begin_batch(self->key_eval, self->input->columns);
    for (size_t i = 0; i < join_count_keys(spec); i++)
        self->keys[i] = evaluator_compute_vector(self->key_eval, spec->exprs[i], self->input->rows);
    bad_records_add_rejected(self->context->bad_records, self->input, self->key_eval);
    self->matches = join_index_probe(&self->index, self->keys, self->input, self->context->bad_records,
                                     &self->input_arena);
}

static const sumac_text *replace_null_tokens(const sumac_text *cells, size_t row_count, sumac_arena *arena)
{
    sumac_text *replaced = arena_alloc(arena, row_count * sizeof *replaced);
    for (size_t row = 0; row < row_count; row++)
        replaced[row] = cell_is_null_token(cells[row]) ? TEXT_NULL : cells[row];
    return replaced;
}

static void fill_output_columns(join_state *self, const sumac_join_row *build_rows, size_t row_count,
                                sumac_column *columns)
{
    const sumac_operator_plan *spec = self->context->spec;
    for (size_t i = 0; i < spec->output_count; i++) {
        uint32_t column_index = spec->output_columns[i];
        sumac_column *column = &columns[column_index];
        *column = (sumac_column){
            .vector = join_table_gather(self->index.table, i, build_rows, row_count, &self->output_arena),
            .style = type_hints_get_style(self->context->plan->columns[column_index].hints)};
        if (self->index.has_null_token[i])
            column->nulled_cells = replace_null_tokens(column->vector.cells, row_count, &self->output_arena);
    }
}

/* The fast path for at most one match per row: the input columns pass through, and only the selection
 * changes. */
static sumac_operator_batch join_in_place(join_state *self)
{
    const sumac_operator_batch *input = self->input;
    uint64_t flags = self->context->spec->flags;
    sumac_arena *arena = &self->output_arena;
    const sumac_join_row *matches = self->matches.rows;
    size_t probe_count = input->rows.count, matched_count = 0;
    for (size_t i = 0; i < probe_count; i++)
        matched_count += matches[i] != JOIN_NO_ROW;
    *self->context->unmatched_count += probe_count - matched_count;

    sumac_operator_batch output = *input;
    const bool is_selected[] = {flags & JOIN_KEEPS_UNMATCHED, !(flags & JOIN_DROPS_MATCHED)};
    if ((!is_selected[0] && matched_count < probe_count) || !is_selected[1]) {
        uint16_t *rows = arena_alloc(arena, probe_count * sizeof *rows);
        size_t count = 0;
        for (size_t i = 0; i < probe_count; i++) {
            rows[count] = (uint16_t)selection_get_row(input->rows, i);
            count += is_selected[matches[i] != JOIN_NO_ROW];
        }
        output.rows = (sumac_selection){rows, count};
    }
    if (input->rows.rows || probe_count < input->row_count) {
        sumac_join_row *scattered = ARENA_ARRAY(arena, sumac_join_row, input->row_count);
        for (size_t i = 0; i < probe_count; i++)
            scattered[selection_get_row(input->rows, i)] = matches[i];
        matches = scattered;
    }
    size_t columns_bytes = self->context->plan->column_count * sizeof *input->columns;
    sumac_column *columns = memcpy(arena_alloc(arena, columns_bytes), input->columns, columns_bytes);
    fill_output_columns(self, matches, input->row_count, columns);
    output.columns = columns;
    self->next_probe = probe_count;
    return output;
}

/* Removes and returns the next candidate of `probe`: the first in the build side's order, or for a lookup one
 * of the longest prefix. */
static sumac_join_row pop_candidate(join_state *self, size_t probe, uint8_t *list)
{
    sumac_join_row *heads = self->matches.rows + probe;
    size_t stride = self->matches.probe_count, best = 0;
    bool is_lookup = self->context->spec->flags & JOIN_IS_LOOKUP;
    for (size_t i = 1; i < self->matches.list_count; i++)
        if (heads[best * stride] == JOIN_NO_ROW ||
            (!is_lookup && heads[i * stride] != JOIN_NO_ROW && heads[i * stride] < heads[best * stride]))
            best = i;
    sumac_join_row row = heads[best * stride];
    heads[best * stride] = join_table_get_next(self->index.table, row);
    *list = (uint8_t)best;
    return row;
}

static void collect_pairs(join_state *self, pair_batch *pairs)
{
    uint64_t flags = self->context->spec->flags;
    size_t count = 0;
    while (count < BATCH_ROWS && self->next_probe < self->matches.probe_count) {
        size_t probe = self->next_probe;
        sumac_join_row row = pairs->build_rows[count] = pop_candidate(self, probe, &pairs->lists[count]);
        pairs->probes[count] = (uint16_t)probe;
        pairs->input_rows[count] = (uint16_t)selection_get_row(self->input->rows, probe);
        bool is_certain = row != JOIN_NO_ROW && !(flags & JOIN_HAS_CONDITION);
        self->matched_probe = is_certain ? probe : self->matched_probe;
        self->next_probe += row == JOIN_NO_ROW;
        count += row != JOIN_NO_ROW || (flags & JOIN_KEEPS_UNMATCHED && self->matched_probe != probe);
    }
    pairs->count = count;
}

/* Returns, for each pair, whether it has a build row and satisfies the condition. */
static const bool *evaluate_condition(join_state *self, const pair_batch *pairs,
                                      const sumac_operator_batch *batch)
{
    const sumac_operator_plan *spec = self->context->spec;
    uint16_t rows[BATCH_ROWS];
    sumac_selection candidates = {rows, 0};
    for (size_t i = 0; i < pairs->count; i++) {
        rows[candidates.count] = (uint16_t)i;
        candidates.count += pairs->build_rows[i] != JOIN_NO_ROW;
    }
    bool *is_match = ARENA_ARRAY(&self->output_arena, bool, pairs->count);
    if (candidates.count == 0)
        return is_match;
    evaluator_begin_batch(self->condition_eval, batch->columns);
    sumac_selection matched =
        evaluator_filter_rows(self->condition_eval, spec->exprs[spec->expr_count - 1], candidates);
    bad_records_add_rejected(self->context->bad_records, batch, self->condition_eval);
    for (size_t i = 0; i < matched.count; i++)
        is_match[selection_get_row(matched, i)] = true;
    return is_match;
}

/* Selects the pairs that satisfy the condition, and the JOIN_NO_ROW pair of each probe row that has none. */
static sumac_selection select_pairs(join_state *self, const pair_batch *pairs,
                                    const sumac_operator_batch *batch)
{
    const bool *is_match = evaluate_condition(self, pairs, batch);
    bool is_lookup = self->context->spec->flags & JOIN_IS_LOOKUP;
    uint16_t *rows = arena_alloc(&self->output_arena, pairs->count * sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        bool has_match = self->matched_probe == pairs->probes[i];
        if (is_match[i] && !(is_lookup && has_match)) {
            rows[count++] = (uint16_t)i;
            self->matched_probe = pairs->probes[i];
            self->matched_list = pairs->lists[i];
        } else if (is_match[i] && self->matched_list == pairs->lists[i]) {
            sumac_error cause;
            join_index_fail_duplicate(&self->index, self->keys, pairs->probes[i], &cause);
            bad_records_add(self->context->bad_records, batch, i, &cause);
        } else if (pairs->build_rows[i] == JOIN_NO_ROW && !has_match) {
            rows[count++] = (uint16_t)i;
            ++*self->context->unmatched_count;
        }
    }
    return (sumac_selection){rows, count};
}

static sumac_operator_batch join_by_pairs(join_state *self)
{
    pair_batch *pairs = arena_alloc(&self->output_arena, sizeof *pairs);
    collect_pairs(self, pairs);
    sumac_column *columns;
    sumac_operator_batch output = operator_gather_rows(&self->gather_context, self->input, pairs->input_rows,
                                                       pairs->count, &columns, &self->output_arena);
    fill_output_columns(self, pairs->build_rows, pairs->count, columns);
    if (self->context->spec->flags & JOIN_HAS_CONDITION)
        output.rows = select_pairs(self, pairs, &output);
    return output;
}

[[nodiscard]] static bool produce_batch(void *state, sumac_operator_batch *output, sumac_error *err)
{
    join_state *self = state;
    if (!self->index.table && !join_index_load(&self->index, err))
        return false;
    if (self->next_probe == self->input->rows.count) {
        output->row_count = 0;
        return true;
    }
    if (!self->matches.rows)
        probe_input(self);
    arena_reset(&self->output_arena);
    bool has_one_match = self->matches.list_count == 1 && !join_table_has_duplicate_keys(self->index.table) &&
                         !(self->context->spec->flags & JOIN_HAS_CONDITION);
    *output = has_one_match ? join_in_place(self) : join_by_pairs(self);
    return true;
}

const sumac_operator_ops join_operator = {.is_valid = is_valid_join,
                                          .create = create_join,
                                          .set_input = set_input,
                                          .next_batch = produce_batch,
                                          .destroy = destroy_join,
                                          .reads_own_outputs = true};
