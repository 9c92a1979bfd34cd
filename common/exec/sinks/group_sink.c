/* The sink of an aggregating job: updates the tables that grouping.h defines, and sends them as chunks. */
#include "common/agg/keys.h"
#include "common/base/memory.h"
#include "common/exec/partial_frame.h"
#include "common/exec/sinks/agg_arguments.h"
#include "common/exec/sinks/code_groups.h"
#include "common/exec/sinks/sink.h"
#include "common/expr/code_cache.h"

#include <xxhash.h>

typedef struct {
    sumac_sink sink;
    const sumac_plan *plan;
    sumac_frame_writer writer;
    sumac_arena persistent_arena, scratch;
    sumac_grouping grouping;
    sumac_preaggregation *tables;
    sumac_code_groups *code_groups; /* one for each table */
    size_t table_count, max_key_bytes;
    sumac_group_table pivot_values;

    /* Per-batch state. */
    sumac_selection rows;
    sumac_vector *key_values;
    const sumac_text **key_parts;   /* each is encoded on first use */
    sumac_agg_arguments *arguments; /* one per plain slot, then one per distinct source */
} group_sink;

static void begin_attempt(sumac_sink *sink)
{
    group_sink *self = (group_sink *)sink;
    self->writer.frame.len = 0;
    group_table_clear(&self->pivot_values);
    for (size_t i = 0; i < self->table_count; i++) {
        preaggregation_reset(&self->tables[i]);
        code_groups_clear(&self->code_groups[i]);
    }
}

static void prepare_batch(sumac_sink *sink, sumac_evaluator *eval, sumac_selection rows)
{
    group_sink *self = (group_sink *)sink;
    const sumac_grouping *grouping = &self->grouping;
    arena_reset(&self->scratch);
    self->rows = rows;
    for (size_t i = 0; i < self->plan->key_count; i++) {
        self->key_values[i] = evaluator_compute_vector(eval, self->plan->keys[i], rows);
        evaluator_attach_codes(eval, self->plan->keys[i], rows, &self->key_values[i]);
        self->key_parts[i] = nullptr;
    }
    size_t plain_count = grouping->non_distinct_slots.count;
    for (size_t i = 0; i < plain_count + grouping->source_count; i++) {
        const sumac_aggregate *call =
            i < plain_count ? grouping->layout.slots[i].call : grouping->sources[i - plain_count].call;
        agg_arguments_evaluate(call, grouping->layout.rules, eval, rows, &self->arguments[i], &self->scratch);
    }
}

[[nodiscard]] static bool flush_table(group_sink *self, size_t index, sumac_error *err)
{
    size_t part_index = index % grouping_get_table_count(&self->grouping);
    self->writer.table_id = (uint32_t)index;
    bool ok = frame_writer_add_table(&self->writer, &self->tables[index].table,
                                     grouping_get_layout(&self->grouping, part_index),
                                     grouping_get_worker_slots(&self->grouping, part_index), err);
    preaggregation_finish_flush(&self->tables[index]);
    code_groups_clear(&self->code_groups[index]);
    return ok;
}

/* Returns the index in `superset` of each row in `subset`. */
static const uint16_t *find_subset_indexes(sumac_selection subset, sumac_selection superset,
                                           sumac_arena *arena)
{
    if (!superset.rows && subset.rows)
        return subset.rows;
    uint16_t index_by_row[BATCH_ROWS], *indexes = arena_alloc(arena, subset.count * sizeof *indexes);
    for (size_t i = 0; i < superset.count; i++)
        index_by_row[selection_get_row(superset, i)] = (uint16_t)i;
    for (size_t i = 0; i < subset.count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): `superset` has every row */
        indexes[i] = index_by_row[selection_get_row(subset, i)];
    return indexes;
}

static const uint64_t *compute_positions(sumac_selection rows, uint64_t first_position, sumac_arena *arena)
{
    uint64_t *positions = arena_alloc(arena, rows.count * sizeof *positions);
    for (size_t i = 0; i < rows.count; i++)
        positions[i] = first_position + selection_get_row(rows, i);
    return positions;
}

static const sumac_text *get_key_part(group_sink *self, size_t key_index)
{
    if (!self->key_parts[key_index])
        self->key_parts[key_index] =
            key_parts_from_values(&self->key_values[key_index], self->rows.count, &self->scratch);
    return self->key_parts[key_index];
}

/* Returns the key parts of the keys in `set`, in an array with capacity for one more. */
static const sumac_text **collect_key_parts(group_sink *self, sumac_grouping_set set, size_t *count)
{
    const sumac_text **parts = arena_alloc(&self->scratch, (self->plan->key_count + 1) * sizeof *parts);
    *count = 0;
    for (size_t key_index = 0; key_index < self->plan->key_count; key_index++)
        if (grouping_set_has_key(set, key_index))
            parts[(*count)++] = get_key_part(self, key_index);
    return parts;
}

/*
 * Adds new --on values to the cardinality sketch. The deduplication table stays small, because the pivot
 * guard stops the attempt when there are too many values.
 */
static void sketch_pivot_values(group_sink *self, sumac_scan_stats *stats)
{
    const sumac_pivot *pivot = &self->plan->pivot;
    for (size_t i = self->plan->key_count - pivot->on_key_count; i < self->plan->key_count; i++)
        get_key_part(self, i);
    const sumac_text *const *parts = self->key_parts + self->plan->key_count - pivot->on_key_count;
    sumac_group_table *values = &self->pivot_values;
    size_t known_count = values->count;
    char *groups[BATCH_ROWS];
    group_table_upsert(values, keys_join_parts(parts, pivot->on_key_count, self->rows.count, &self->scratch),
                       self->rows.count, groups);
    for (; known_count < values->count; known_count++) {
        sumac_text value = group_table_get_key(values, group_table_get_group(values, known_count));
        uint64_t hash = XXH3_64bits_withSeed(value.data, value.len, text_is_null(value));
        cardinality_add(&stats->pivot_values, hash, pivot->column_limit, &stats->arena);
    }
}

static void find_groups(group_sink *self, sumac_preaggregation *preagg, sumac_grouping_set set, char **groups)
{
    size_t key_count = 0, count = self->rows.count;
    const sumac_vector **keys = arena_alloc(&self->scratch, self->plan->key_count * sizeof *keys);
    for (size_t key_index = 0; key_index < self->plan->key_count; key_index++)
        if (grouping_set_has_key(set, key_index))
            keys[key_count++] = &self->key_values[key_index];
    if (code_groups_find(&self->code_groups[preagg - self->tables], preagg, keys, key_count, count, groups,
                         &self->scratch))
        return;
    const sumac_text **parts = collect_key_parts(self, set, &key_count);
    size_t lookup_count = key_count ? count : 1;
    preaggregation_find_groups(preagg, keys_join_parts(parts, key_count, lookup_count, &self->scratch),
                               lookup_count, groups);
    for (size_t i = lookup_count; i < count; i++)
        groups[i] = groups[0];
}

static void update_non_distinct_aggregates(group_sink *self, sumac_preaggregation *preagg,
                                           sumac_grouping_set set, const sumac_batch_info *batch)
{
    const sumac_state_layout *layout = &self->grouping.layout;
    sumac_group_table *table = &preagg->table;
    size_t count = self->rows.count;
    char *groups[BATCH_ROWS];
    find_groups(self, preagg, set, groups);

    for (size_t slot_index = 0; slot_index < self->grouping.non_distinct_slots.count; slot_index++) {
        const sumac_agg_arguments *arguments = &self->arguments[slot_index];
        sumac_agg_states states = layout_get_states(layout, slot_index, table, groups, arguments->rows.count);
        sumac_agg_rows rows = {.args = arguments->args};
        if (states.count < count)
            states.groups = gather_items(groups, sizeof *groups,
                                         find_subset_indexes(arguments->rows, self->rows, &self->scratch),
                                         states.count, &self->scratch);
        if (states.call->function->flags & AGG_NEEDS_POSITIONS)
            rows.positions = compute_positions(arguments->rows, batch->position, &self->scratch);
        layout->slots[slot_index].ops->update(&states, &rows);
    }
}

/* Removes the NULL entries from a distinct source's `rows` and `values`. */
static void drop_nulls(sumac_selection *rows, sumac_vector *values, sumac_arena *arena)
{
    uint16_t non_null_indexes[BATCH_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        non_null_indexes[count] = (uint16_t)i;
        count += !vector_is_null(values, i);
    }
    if (count == rows->count)
        return;
    if (type_is_text(values->type))
        values->cells = gather_items(values->cells, sizeof *values->cells, non_null_indexes, count, arena);
    else
        values->words = gather_items(values->words, sizeof *values->words, non_null_indexes, count, arena);
    uint16_t *non_null_rows = arena_alloc(arena, count * sizeof *non_null_rows);
    for (size_t i = 0; i < count; i++)
        non_null_rows[i] = (uint16_t)selection_get_row(*rows, non_null_indexes[i]);
    *rows = (sumac_selection){non_null_rows, count};
}

static void update_distinct_table(group_sink *self, sumac_preaggregation *preagg, sumac_grouping_set set,
                                  size_t source_index, const sumac_batch_info *batch)
{
    sumac_arena *scratch = &self->scratch;
    const sumac_agg_arguments *arguments =
        &self->arguments[self->grouping.non_distinct_slots.count + source_index];
    sumac_selection rows = arguments->rows;
    sumac_vector values = arguments->args[0];
    drop_nulls(&rows, &values, scratch);

    size_t part_count;
    const sumac_text **parts = collect_key_parts(self, set, &part_count);
    if (rows.count < self->rows.count) {
        const uint16_t *indexes = find_subset_indexes(rows, self->rows, scratch);
        for (size_t p = 0; p < part_count; p++)
            parts[p] = gather_items(parts[p], sizeof **parts, indexes, rows.count, scratch);
    }
    parts[part_count++] = key_parts_from_values(&values, rows.count, scratch);
    char *groups[BATCH_ROWS];
    preaggregation_find_groups(preagg, keys_join_parts(parts, part_count, rows.count, scratch), rows.count,
                               groups);

    const sumac_state_layout *layout = &self->grouping.sources[source_index].layout;
    if (layout->slot_count) {
        sumac_agg_states states = layout_get_states(layout, 0, &preagg->table, groups, rows.count);
        sumac_agg_rows agg_rows = {.args = &values,
                                   .positions = compute_positions(rows, batch->position, scratch)};
        layout->slots[0].ops->update(&states, &agg_rows);
    }
}

[[nodiscard]] static bool consume_batch(sumac_sink *sink, const sumac_batch_info *batch, sumac_error *err)
{
    group_sink *self = (group_sink *)sink;
    size_t part_count = grouping_get_table_count(&self->grouping);
    if (self->plan->pivot.on_key_count && self->plan->pivot.column_limit)
        sketch_pivot_values(self, batch->stats);
    for (size_t i = 0; i < self->table_count; i++) {
        sumac_grouping_set set = self->grouping.root_sets[i / part_count];
        if (i % part_count == 0)
            update_non_distinct_aggregates(self, &self->tables[i], set, batch);
        else
            update_distinct_table(self, &self->tables[i], set, i % part_count - 1, batch);
        size_t key_bytes = self->tables[i].table.longest_external_key_bytes;
        if (key_bytes > self->max_key_bytes)
            return fail_oversized_item("a key", key_bytes, self->max_key_bytes, err);
        if (preaggregation_should_flush(&self->tables[i], batch->remaining_ratio) &&
            !flush_table(self, i, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool finish_attempt(sumac_sink *sink, sumac_error *err)
{
    group_sink *self = (group_sink *)sink;
    for (size_t i = 0; i < self->table_count; i++)
        if (!flush_table(self, i, err))
            return false;
    return frame_writer_flush(&self->writer, err);
}

static void destroy_sink(sumac_sink *sink)
{
    group_sink *self = (group_sink *)sink;
    for (size_t i = 0; i < self->table_count; i++) {
        group_table_free(&self->tables[i].table);
        free(self->code_groups[i].group_offsets);
    }
    group_table_free(&self->pivot_values);
    buffer_free(&self->writer.frame);
    arena_free(&self->persistent_arena);
    arena_free(&self->scratch);
    free(self);
}

sumac_sink *group_sink_new(const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                           sumac_frame_sender sender)
{
    group_sink *self = MEM_NEW(group_sink);
    *self = (group_sink){.sink = {begin_attempt, prepare_batch, consume_batch, finish_attempt, destroy_sink},
                         .plan = plan,
                         .writer.sender = sender,
                         .max_key_bytes = budget_bytes / KEY_BUDGET_DIVISOR};
    group_table_init(&self->pivot_values, 0, seed);
    self->grouping = grouping_from_plan(plan, &self->persistent_arena);
    const sumac_grouping *grouping = &self->grouping;
    self->key_values = ARENA_ARRAY(&self->persistent_arena, sumac_vector, plan->key_count);
    self->key_parts = ARENA_ARRAY(&self->persistent_arena, const sumac_text *, plan->key_count);
    self->arguments = ARENA_ARRAY(&self->persistent_arena, sumac_agg_arguments,
                                  grouping->non_distinct_slots.count + grouping->source_count);
    self->table_count = grouping->root_count * grouping_get_table_count(grouping);
    self->tables = ARENA_ARRAY(&self->persistent_arena, sumac_preaggregation, self->table_count);
    self->code_groups = ARENA_ARRAY(&self->persistent_arena, sumac_code_groups, self->table_count);
    const sumac_operator_plan *unpivot = plan_find_operator(plan, OPERATOR_UNPIVOT);
    /* Reserve a third of the budget for rehashing, sorting by bucket, and partially used pages. */
    size_t table_budget_bytes = budget_bytes / 3 * 2 / self->table_count;
    for (size_t i = 0; i < self->table_count; i++) {
        size_t part_index = i % grouping_get_table_count(grouping);
        size_t state_size = layout_get_size(grouping_get_layout(grouping, part_index),
                                            grouping_get_worker_slots(grouping, part_index).count);
        preaggregation_init(&self->tables[i], state_size, seed, table_budget_bytes,
                            unpivot ? unpivot->input_count : 0);
    }
    return &self->sink;
}
