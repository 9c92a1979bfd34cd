/* An MSD radix sort that processes eight bytes of each key at a time. */
#include "common/exec/records.h"

#include "common/base/memory.h"

constexpr int SMALL_SORT_MAX = 16;
constexpr int MAX_DIGIT_BITS = 12;
constexpr int DIGIT_PARTS = 3;

void record_list_append(sumac_record_list *list, sumac_text bytes)
{
    for (size_t offset = 0; offset < bytes.len;) {
        const sumac_record *record = (const sumac_record *)(bytes.data + offset);
        if (list->count == list->capacity)
            MEM_RESERVE(list->entries, list->capacity, list->count + 1);
        list->entries[list->count++].record = record;
        offset += record_get_bytes(record).len;
    }
}

/*
 * Sorts by computing each entry's rank. This makes more comparisons than an insertion sort, but has no
 * unpredictable branches.
 */
static void sort_small_run(sumac_sort_entry *entries, size_t count)
{
    sumac_sort_entry unsorted[SMALL_SORT_MAX];
    uint8_t duplicate_counts[SMALL_SORT_MAX] = {};
    for (size_t i = 0; i < count; i++)
        unsorted[i] = entries[i];
    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;
        for (size_t j = 0; j < count; j++)
            rank += unsorted[j].word < unsorted[i].word;
        entries[rank + duplicate_counts[rank]++] = unsorted[i];
    }
}

/*
 * A radix digit: the most significant bits in which the words differ. In text only a few bits of each byte
 * differ, so a digit has up to DIGIT_PARTS bit fields.
 */
typedef struct {
    uint64_t masks[DIGIT_PARTS];
    int shifts[DIGIT_PARTS], bit_count;
    bool is_last;
} digit_layout;

static digit_layout choose_digit_layout(uint64_t diff_bits, int max_bits)
{
    digit_layout layout = {};
    int ends[DIGIT_PARTS], part_count = 0;
    for (; part_count < DIGIT_PARTS && diff_bits && layout.bit_count < max_bits; part_count++) {
        int high = 64 - __builtin_clzll(diff_bits),
            low = MAX((high - 1) / 8 * 8, high - (max_bits - layout.bit_count));
        layout.masks[part_count] = diff_bits >> low << low;
        low = __builtin_ctzll(layout.masks[part_count]);
        diff_bits ^= layout.masks[part_count];
        layout.bit_count += high - low;
        ends[part_count] = low + layout.bit_count;
    }
    for (int part_index = 0; part_index < part_count; part_index++)
        layout.shifts[part_index] = ends[part_index] - layout.bit_count;
    layout.is_last = !diff_bits;
    return layout;
}

ALWAYS_INLINE size_t extract_digit(const digit_layout *layout, uint64_t word)
{
    uint64_t digit = 0;
#pragma GCC unroll 3
    for (size_t part_index = 0; part_index < DIGIT_PARTS; part_index++)
        digit |= (word & layout->masks[part_index]) >> layout->shifts[part_index];
    return digit;
}

static void sort_by_word(sumac_sort_entry *entries, sumac_sort_entry *scratch, size_t count)
{
    if (count <= SMALL_SORT_MAX) {
        sort_small_run(entries, count);
        return;
    }
    uint64_t diff_bits = 0;
    for (size_t i = 1; i < count; i++)
        diff_bits |= entries[i].word ^ entries[0].word;
    if (!diff_bits)
        return;
    int count_bits = 64 - __builtin_clzll(count);
    /* Use several digit values per entry, because text leaves many of them unused. */
    const digit_layout layout = choose_digit_layout(diff_bits, MIN(count_bits + 2, MAX_DIGIT_BITS));
    uint32_t ends[1 << MAX_DIGIT_BITS], digit_count = UINT32_C(1) << layout.bit_count;
    memset(ends, 0, digit_count * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[extract_digit(&layout, entries[i].word)]++;
    for (uint32_t digit = 0, start = 0, size; digit < digit_count; digit++, start += size) {
        size = ends[digit];
        ends[digit] = start;
    }
    for (size_t i = 0; i < count; i++)
        scratch[ends[extract_digit(&layout, entries[i].word)]++] = entries[i];
    memcpy(entries, scratch, count * sizeof *entries);
    for (size_t start = 0, end; !layout.is_last && start < count; start = end) {
        end = ends[extract_digit(&layout, entries[start].word)];
        if (end - start > 1)
            sort_by_word(entries + start, scratch, end - start);
    }
}

static size_t find_run_end(const sumac_sort_entry *entries, size_t start, size_t count)
{
    size_t end = start + 1;
    while (end < count && entries[end].word == entries[start].word)
        end++;
    return end;
}

/*
 * Sorts entries whose keys are equal before `key_offset`. Only runs of at most half of `count` recurse, so
 * long keys cannot overflow the stack.
 */
static void sort_from_offset(sumac_sort_entry *entries, sumac_sort_entry *scratch, size_t count,
                             size_t key_offset)
{
    while (count > 1 && entries[0].record->key_len > key_offset) {
        for (size_t i = 0; i < count; i++)
            entries[i].word = text_load_word(record_get_key(entries[i].record), key_offset);
        sort_by_word(entries, scratch, count);
        key_offset += sizeof(uint64_t);
        size_t large_start = 0, large_count = 0;
        for (size_t start = 0, end; start < count; start = end) {
            end = find_run_end(entries, start, count);
            if (end - start > count / 2)
                large_start = start, large_count = end - start;
            else if (end - start > 1)
                sort_from_offset(entries + start, scratch, end - start, key_offset);
        }
        entries += large_start;
        count = large_count;
    }
}

void record_list_sort(sumac_record_list *list)
{
    MEM_RESERVE(list->scratch, list->scratch_capacity, list->count);
    sort_from_offset(list->entries, list->scratch, list->count, 0);
}

void record_list_free(sumac_record_list *list)
{
    free(list->entries);
    free(list->scratch);
    *list = (sumac_record_list){};
}

size_t records_count(sumac_text bytes)
{
    size_t count = 0;
    for (; bytes.len >= sizeof(sumac_record); count++) {
        size_t len = record_get_bytes((const sumac_record *)bytes.data).len;
        if (len > bytes.len)
            break;
        text_advance(&bytes, len);
    }
    return bytes.len == 0 ? count : 0;
}
