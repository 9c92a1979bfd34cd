#include "common/exec/distinct.h"

#include "common/agg/keys.h"

/* Rescales `number` to `scale`. Keys store numbers without trailing zeros, but a sum must print them. */
static sumac_number restore_scale(sumac_number number, uint64_t scale, sumac_arena *arena)
{
    constexpr int MAX_SCALE = 1 << 20;
    if (number == WORD_NULL || scale <= number_get_scale(number))
        return number;
    return number_add(number, number_from_i128(0, (uint32_t)MIN(scale, MAX_SCALE), arena), arena);
}

static void read_value_info(const sumac_group_batch *batch, sumac_vector *value, sumac_agg_rows *rows,
                            sumac_arena *arena)
{
    uint64_t *positions = arena_alloc(arena, batch->count * sizeof *positions);
    uint64_t *occurrence_counts = arena_alloc(arena, batch->count * sizeof *occurrence_counts);
    sumac_number *numbers = arena_alloc(arena, batch->count * sizeof *numbers);
    for (size_t i = 0; i < batch->count; i++) {
        const sumac_distinct_value_info *info = (const sumac_distinct_value_info *)batch->groups[i];
        positions[i] = info->first_position;
        occurrence_counts[i] = info->occurrence_count;
        if (value->type == TYPE_NUMBER)
            numbers[i] = restore_scale(value->words[i], info->scale, arena);
    }
    if (value->type == TYPE_NUMBER)
        value->words = numbers;
    rows->positions = positions;
    rows->occurrence_counts = occurrence_counts;
}

static bool update_from_batch(const sumac_group_batch *batch, size_t key_count,
                              const sumac_distinct_source *source, sumac_thread_tables *tables,
                              size_t thread_index, sumac_arena *arena)
{
    sumac_vector args[AGG_MAX_ARGS];
    sumac_agg_rows rows = {.args = args};
    const sumac_text **parts = keys_split_parts(batch->keys, batch->count, key_count + 1, arena);
    if (!parts ||
        !key_parts_to_values(parts[key_count], batch->count, source->call->types[0], &args[0], arena))
        return false;
    if (source->layout.slot_count)
        read_value_info(batch, &args[0], &rows, arena);

    sumac_group_table *table = &tables->per_thread[thread_index];
    char *groups[BATCH_ROWS];
    group_table_upsert(table, keys_join_parts(parts, key_count, batch->count, arena), batch->count, groups);
    for (size_t slot_index = source->target_slots.first;
         slot_index < source->target_slots.first + source->target_slots.count; slot_index++) {
        sumac_agg_states states = layout_get_states(tables->layout, slot_index, table, groups, batch->count);
        /* With DISTINCT, ORDER BY can reference only the argument. */
        for (size_t term_index = 1; term_index <= states.call->order_count; term_index++)
            args[term_index] = vector_attach_numbers(args[0], states.call->hints[0], batch->count, arena);
        tables->layout->slots[slot_index].ops->update(&states, &rows);
    }
    return true;
}

bool distinct_update_aggregates(const sumac_group_table *values, size_t key_count,
                                const sumac_distinct_source *source, sumac_thread_tables *tables,
                                size_t thread_index, sumac_error *err)
{
    sumac_arena scratch = {};
    sumac_group_batch batch;
    bool ok = true;
    for (size_t first_index = 0; ok && first_index < values->count; first_index += batch.count) {
        arena_reset(&scratch);
        group_table_read_batch(values, first_index, BATCH_ROWS, &batch);
        ok = (update_from_batch(&batch, key_count, source, tables, thread_index, &scratch) ||
              fail_malformed_partial(err)) &&
             thread_tables_flush_if_full(tables, thread_index, err);
    }
    arena_free(&scratch);
    return ok;
}
