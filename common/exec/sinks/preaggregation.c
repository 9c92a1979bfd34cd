#include "common/exec/sinks/preaggregation.h"

#include "common/plan/partial.h"

constexpr size_t FIRST_CHECK_GROUPS = 32 * BATCH_ROWS;
constexpr size_t PASS_THROUGH_GROUPS = 32 * BATCH_ROWS;
constexpr int PASS_THROUGH_FLUSHES = 128;
/* A lookup in a large table costs about half as much as sending and merging a group. */
constexpr size_t MIN_ROWS_PER_GROUP = 2;

void preaggregation_init(sumac_preaggregation *preagg, size_t state_size, uint64_t seed, size_t budget_bytes,
                         size_t cycle_groups)
{
    *preagg = (sumac_preaggregation){.budget_bytes = budget_bytes, .cycle_groups = cycle_groups};
    group_table_init(&preagg->table, state_size, seed);
}

void preaggregation_reset(sumac_preaggregation *preagg)
{
    preagg->row_count = preagg->pass_through_flushes = 0;
    preaggregation_finish_flush(preagg);
}

/* Compares two keys, without a data-dependent branch for keys of up to 16 bytes. */
static bool is_same_key(sumac_text a, sumac_text b)
{
    const size_t prefix_len = 2 * sizeof(uint64_t);
    const char *mask = get_key_mask(MIN(a.len, prefix_len));
    uint64_t difference = (a.len ^ b.len) | (text_is_null(a) ^ text_is_null(b));
    for (size_t offset = 0; offset < prefix_len; offset += sizeof(uint64_t))
        difference |= (load_u64(a.data + offset) ^ load_u64(b.data + offset)) & load_u64(mask + offset);
    return a.len > prefix_len ? !difference && text_equal(a, b) : !difference;
}

/* Looks up only the first key of each run of equal keys. */
static void find_groups_by_run(sumac_group_table *table, const sumac_text *keys, size_t count, char **groups)
{
    sumac_text run_keys[BATCH_ROWS];
    char *run_groups[BATCH_ROWS];
    uint16_t run_indexes[BATCH_ROWS];
    size_t last_run = 0;
    run_indexes[0] = 0;
    run_keys[0] = keys[0];
    for (size_t i = 1; i < count; i++)
        run_indexes[i] = (uint16_t)(last_run += !is_same_key(keys[i], keys[i - 1]));
    for (size_t i = 1; i < count; i++)
        run_keys[run_indexes[i]] = keys[i];
    group_table_upsert(table, run_keys, last_run + 1, run_groups);
    for (size_t i = 0; i < count; i++)
        groups[i] = run_groups[run_indexes[i]];
}

static bool has_key_runs(char *const *groups, size_t count)
{
    size_t sample_size = MIN(count, 32), repeat_count = 0;
    for (size_t i = 1; i < sample_size; i++)
        repeat_count += groups[i] == groups[i - 1];
    return 3 * repeat_count > 2 * sample_size;
}

void preaggregation_find_groups(sumac_preaggregation *preagg, const sumac_text *keys, size_t count,
                                char **groups)
{
    preagg->row_count += count;
    if (preagg->pass_through_flushes)
        group_table_append(&preagg->table, keys, count, groups);
    else if (preagg->has_runs && count > 0)
        find_groups_by_run(&preagg->table, keys, count, groups);
    else
        group_table_upsert(&preagg->table, keys, count, groups);
    preagg->has_runs = has_key_runs(groups, count);
}

/*
 * The reduction check. With uniformly distributed keys, `hit_rate` equals the fraction of all distinct keys
 * that are in the table. That estimates the distinct key count, and from it the rows per group. Skew only
 * raises the estimate.
 */
static bool should_keep_aggregating(const sumac_preaggregation *preagg, double remaining_ratio)
{
    size_t group_count = preagg->table.count;
    double recent_row_count = (double)(preagg->row_count - preagg->checked_row_count);
    double hit_rate = 1 - (double)(group_count - preagg->checked_group_count) / recent_row_count;
    double mean_group_count = (double)(group_count + preagg->checked_group_count) / 2;
    double estimated_row_count = (double)preagg->row_count * (1 + remaining_ratio);
    return hit_rate > 0.5 || estimated_row_count * hit_rate / mean_group_count >= MIN_ROWS_PER_GROUP;
}

bool preaggregation_should_flush(sumac_preaggregation *preagg, double remaining_ratio)
{
    const sumac_group_table *table = &preagg->table;
    if (partial_should_flush_table(table, preagg->budget_bytes))
        return true;
    if (preagg->pass_through_flushes)
        return table->count >= PASS_THROUGH_GROUPS;
    if (table->count < preagg->next_check_groups)
        return false;
    if (!should_keep_aggregating(preagg, remaining_ratio)) {
        preagg->pass_through_flushes = PASS_THROUGH_FLUSHES;
        return true;
    }
    preagg->next_check_groups *= 2;
    preagg->checked_row_count = preagg->row_count;
    preagg->checked_group_count = table->count;
    return false;
}

void preaggregation_finish_flush(sumac_preaggregation *preagg)
{
    group_table_clear(&preagg->table);
    preagg->pass_through_flushes -= preagg->pass_through_flushes > 0;
    preagg->next_check_groups = FIRST_CHECK_GROUPS + preagg->cycle_groups;
    preagg->checked_row_count = preagg->row_count;
    preagg->checked_group_count = 0;
}
