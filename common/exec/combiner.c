#include "common/exec/combiner.h"

#include "common/base/memory.h"

/* The number of groups after which a table's reduction is judged. */
constexpr uint64_t MIN_SAMPLE_GROUPS = 8 * BATCH_ROWS;

typedef struct {
    sumac_group_table groups;
    uint64_t input_count, output_count; /* of the groups that were merged and then written */
} combined_table;

struct sumac_combiner {
    const sumac_grouping *grouping;
    sumac_frame_writer *writer;
    size_t budget_bytes;
    combined_table *tables; /* by table index */

    /* The current bucket. */
    size_t table_index, bucket_index;
    uint64_t input_count;
    size_t slot_count; /* the leading slots, which include those of every chunk */
};

sumac_combiner *combiner_new(const sumac_grouping *grouping, uint64_t seed, size_t budget_bytes,
                             sumac_frame_writer *writer)
{
    sumac_combiner *self = MEM_NEW(sumac_combiner);
    *self = (sumac_combiner){.grouping = grouping,
                             .writer = writer,
                             .budget_bytes = budget_bytes,
                             .tables = MEM_ARRAY(combined_table, grouping_get_table_count(grouping))};
    for (size_t i = 0; i < grouping_get_table_count(grouping); i++) {
        const sumac_state_layout *layout = grouping_get_layout(grouping, i);
        group_table_init(&self->tables[i].groups, layout_get_size(layout, layout->slot_count), seed);
    }
    return self;
}

void combiner_destroy(sumac_combiner **combiner)
{
    sumac_combiner *self = *combiner;
    if (!self)
        return;
    for (size_t i = 0; i < grouping_get_table_count(self->grouping); i++)
        group_table_free(&self->tables[i].groups);
    free(self->tables);
    free(self);
    *combiner = nullptr;
}

bool combiner_flush(sumac_combiner *combiner, sumac_error *err)
{
    combined_table *table = &combiner->tables[combiner->table_index];
    if (table->groups.count == 0)
        return true;
    bool ok = frame_writer_add_table(combiner->writer, &table->groups,
                                     grouping_get_layout(combiner->grouping, combiner->table_index),
                                     (sumac_slot_range){0, combiner->slot_count}, err);
    table->input_count += combiner->input_count;
    table->output_count += table->groups.count;
    combiner->input_count = combiner->slot_count = 0;
    group_table_clear(&table->groups);
    return ok;
}

bool combiner_begin_bucket(sumac_combiner *combiner, size_t table_id, size_t bucket_index, sumac_error *err)
{
    if (!combiner_flush(combiner, err))
        return false;
    size_t table_index = table_id % grouping_get_table_count(combiner->grouping);
    if (table_index != combiner->table_index)
        group_table_free(&combiner->tables[combiner->table_index].groups);
    combiner->table_index = table_index;
    combiner->bucket_index = bucket_index;
    combiner->writer->table_id = (uint32_t)table_id;
    return true;
}

/* Merging a group costs about a quarter as much as sending it. */
static bool is_reducing(const combined_table *table)
{
    return table->input_count < MIN_SAMPLE_GROUPS || table->output_count < table->input_count / 4 * 3;
}

bool combiner_add_chunk(void *combiner, uint64_t attempt_index, sumac_text chunk, bool is_persistent,
                        sumac_error *err)
{
    (void)attempt_index, (void)is_persistent;
    sumac_combiner *self = combiner;
    combined_table *table = &self->tables[self->table_index];
    if (self->writer->table_id >= grouping_get_rows_table_id(self->grouping) || !is_reducing(table))
        return frame_writer_add_chunk(self->writer, self->bucket_index, chunk, err);
    const sumac_state_layout *layout = grouping_get_layout(self->grouping, self->table_index);
    sumac_chunk parsed;
    if (!partial_open_chunk(chunk, layout, &parsed, err) ||
        !partial_merge_chunk(&parsed, parsed.keys, layout, &table->groups, err))
        return false;
    self->input_count += parsed.count;
    self->slot_count = MAX(self->slot_count, parsed.slots.first + parsed.slots.count);
    return !partial_should_flush_table(&table->groups, self->budget_bytes) || combiner_flush(self, err);
}
