#include "common/exec/rank_filter.h"

#include "common/agg/group_table.h"
#include "common/agg/keys.h"
#include "common/base/memory.h"

struct sumac_rank_filter {
    size_t limit, budget_bytes;
    sumac_sort_direction direction;
    const sumac_time_rules *rules;
    /* A state is a min-heap of `limit` inverted prefixes, so its root is the worst, and zero is an empty
     * slot. */
    sumac_group_table table;
    sumac_arena scratch;
    uint16_t rows[BATCH_ROWS];
    int64_t partitions[BATCH_ROWS], prefixes[BATCH_ROWS]; /* a partition is the byte offset of its group */
};

sumac_rank_filter *rank_filter_new(size_t limit, sumac_sort_direction direction,
                                   const sumac_time_rules *rules, uint64_t seed, size_t budget_bytes)
{
    sumac_rank_filter *filter = MEM_NEW(sumac_rank_filter);
    *filter = (sumac_rank_filter){
        .limit = limit, .budget_bytes = budget_bytes, .direction = direction, .rules = rules};
    group_table_init(&filter->table, limit * sizeof(uint64_t), seed);
    return filter;
}

void rank_filter_destroy(sumac_rank_filter **filter)
{
    sumac_rank_filter *self = *filter;
    if (!self)
        return;
    group_table_free(&self->table);
    arena_free(&self->scratch);
    free(self);
    *filter = nullptr;
}

void rank_filter_reset(sumac_rank_filter *filter)
{
    group_table_clear(&filter->table);
}

bool rank_filter_is_full(const sumac_rank_filter *filter)
{
    return group_table_get_memory_usage(&filter->table) >= filter->budget_bytes ||
           filter->table.count >= GROUP_TABLE_MAX_GROUPS;
}

static inline void replace_root(uint64_t *heap, size_t size, uint64_t value)
{
    size_t parent = 0;
    for (size_t child; (child = 2 * parent + 1) < size; parent = child) {
        child += child + 1 < size && heap[child + 1] < heap[child];
        if (heap[child] >= value)
            break;
        heap[parent] = heap[child];
    }
    heap[parent] = value;
}

sumac_rank_candidates rank_filter_select_rows(sumac_rank_filter *filter, const sumac_vector *partition,
                                              size_t partition_count, const sumac_vector *term,
                                              size_t row_count)
{
    arena_reset(&filter->scratch);
    const sumac_text **parts = ARENA_ARRAY(&filter->scratch, const sumac_text *, partition_count);
    for (size_t i = 0; i < partition_count; i++)
        parts[i] = key_parts_from_values(&partition[i], row_count, &filter->scratch);
    uint64_t prefixes[BATCH_ROWS];
    value_keys_compute_prefixes(term, row_count, filter->direction, filter->rules, prefixes);
    for (size_t row = 0; row < row_count; row++)
        prefixes[row] = ~prefixes[row];
    char *groups[BATCH_ROWS];
    group_table_upsert(&filter->table, keys_join_parts(parts, partition_count, row_count, &filter->scratch),
                       row_count, groups);
    size_t count = 0;
    for (size_t row = 0; row < row_count; row++) {
        filter->rows[count] = (uint16_t)row;
        count += prefixes[row] >= load_u64(groups[row]);
    }
    size_t candidate_count = count;
    count = 0;
    for (size_t i = 0; i < candidate_count; i++) {
        size_t row = filter->rows[count] = filter->rows[i];
        if (prefixes[row] < load_u64(groups[row]))
            continue;
        replace_root((uint64_t *)groups[row], filter->limit, prefixes[row]);
        filter->partitions[count] = groups[row] - filter->table.groups;
        filter->prefixes[count++] = (int64_t)prefixes[row];
    }
    return (sumac_rank_candidates){{filter->rows, count}, filter->partitions, filter->prefixes};
}

sumac_selection rank_filter_recheck_rows(sumac_rank_filter *filter, const int64_t *partitions,
                                         const int64_t *prefixes, size_t count)
{
    size_t selected_count = 0;
    for (size_t i = 0; i < count; i++) {
        filter->rows[selected_count] = (uint16_t)i;
        selected_count += (uint64_t)prefixes[i] >= load_u64(filter->table.groups + partitions[i]);
    }
    return (sumac_selection){filter->rows, selected_count};
}
