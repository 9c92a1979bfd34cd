#include "coordinator/output/parquet/dictionary_builder.h"

constexpr size_t MIN_VALUES_PER_ENTRY = 4;
/* A chunk whose first SAMPLE_VALUES are nearly all distinct is abandoned early. */
constexpr size_t SAMPLE_VALUES = 4 * BATCH_ROWS;
constexpr size_t MAX_DISTINCT_IN_SAMPLE = SAMPLE_VALUES / 32 * 31;
/* Integers that span less than this index an array, with no hashing. */
constexpr uint64_t MAX_DIRECT_RANGE = 1 << 15;

static bool find_small_range(sumac_stored_values values, int64_t *min_value)
{
    int64_t low = values.words[0], high = low;
    for (size_t start = 0; start < values.count && (uint64_t)high - (uint64_t)low < MAX_DIRECT_RANGE;
         start += BATCH_ROWS) {
        for (size_t i = start; i < MIN(start + BATCH_ROWS, values.count); i++) {
            low = MIN(low, values.words[i]);
            high = MAX(high, values.words[i]);
        }
    }
    *min_value = low;
    return (uint64_t)high - (uint64_t)low < MAX_DIRECT_RANGE;
}

static void assign_codes_directly(sumac_stored_values values, int64_t min_value, sumac_stored_values *entries,
                                  uint32_t *restrict codes)
{
    uint16_t entry_numbers[MAX_DIRECT_RANGE] = {}; /* a code plus one */
    for (size_t i = 0; i < values.count; i++) {
        uint16_t *number = &entry_numbers[values.words[i] - min_value];
        if (UNLIKELY(*number == 0)) {
            entries->words[entries->count++] = values.words[i];
            *number = (uint16_t)entries->count;
        }
        codes[i] = *number - 1U;
    }
}

static void assign_codes_by_hash(sumac_stored_values values, size_t start, sumac_group_table *table,
                                 sumac_stored_values *entries, uint32_t *restrict codes)
{
    size_t count = MIN(values.count - start, BATCH_ROWS);
    sumac_text word_keys[BATCH_ROWS];
    word_keys[0] = TEXT_NULL;
    char *groups[BATCH_ROWS];
    for (size_t i = 0; values.words && i < count; i++)
        word_keys[i] = (sumac_text){(const char *)&values.words[start + i], sizeof(int64_t)};
    group_table_upsert(table, values.words ? word_keys : values.cells + start, count, groups);
    for (size_t i = 0; i < count; i++) {
        uint64_t entry_number = load_u64(groups[i]);
        if (UNLIKELY(entry_number == 0)) {
            if (values.words)
                entries->words[entries->count] = values.words[start + i];
            else
                entries->cells[entries->count] = values.cells[start + i];
            store_u64(groups[i], entry_number = ++entries->count);
        }
        codes[start + i] = (uint32_t)entry_number - 1;
    }
}

bool dictionary_build(sumac_stored_values values, sumac_group_table *table, sumac_stored_values *entries,
                      uint32_t *codes, sumac_buffer *entry_storage)
{
    size_t max_entries = values.count / MIN_VALUES_PER_ENTRY,
           capacity = MIN(values.count, MAX(max_entries + BATCH_ROWS, MAX_DIRECT_RANGE));
    if (max_entries == 0)
        return false;
    void *items = buffer_reserve(entry_storage, capacity * sizeof(sumac_text));
    *entries = values.words ? (sumac_stored_values){.words = items} : (sumac_stored_values){.cells = items};
    int64_t min_value;
    if (values.words && find_small_range(values, &min_value)) {
        assign_codes_directly(values, min_value, entries, codes);
        return entries->count <= max_entries;
    }
    group_table_clear(table);
    for (size_t start = 0; start < values.count && entries->count <= max_entries; start += BATCH_ROWS) {
        if (start == SAMPLE_VALUES && entries->count > MAX_DISTINCT_IN_SAMPLE)
            return false;
        assign_codes_by_hash(values, start, table, entries, codes);
    }
    return entries->count <= max_entries;
}
