#include "common/exec/key_ranges.h"

#include "common/base/memory.h"

constexpr size_t LARGE_RECORD_BYTES = 256 * KIB;

static size_t get_common_prefix_length(sumac_text a, sumac_text b)
{
    size_t len = 0;
    while (len + sizeof(uint64_t) <= MIN(a.len, b.len) && load_u64(a.data + len) == load_u64(b.data + len))
        len += sizeof(uint64_t);
    while (len < a.len && len < b.len && a.data[len] == b.data[len])
        len++;
    return len;
}

/* Returns the shortest prefix of the key at `rank` in the sorted `sample` that differs from the previous key.
 */
static sumac_text find_bound(const sumac_record_list *sample, size_t rank)
{
    constexpr size_t ONLY_KEY_BYTES = 64;
    sumac_text key = record_get_key(sample->entries[rank].record);
    size_t len = rank ? get_common_prefix_length(key, record_get_key(sample->entries[rank - 1].record)) + 1
                      : ONLY_KEY_BYTES;
    return (sumac_text){key.data, MIN(key.len, len)};
}

static size_t get_bound_rank(const sumac_record_list *sample, size_t range_index)
{
    return MAX(range_index * sample->count / BUCKET_COUNT, sample->count > 1);
}

void key_ranges_choose_bounds(sumac_key_ranges *ranges, sumac_record_list *sample)
{
    record_list_sort(sample);
    sumac_text bound = find_bound(sample, get_bound_rank(sample, 1));
    size_t prefix_len =
        get_common_prefix_length(bound, find_bound(sample, get_bound_rank(sample, BUCKET_COUNT - 1)));
    ranges->prefix = arena_copy(&ranges->arena, (sumac_text){bound.data, prefix_len});
    for (size_t i = 1; i < BUCKET_COUNT; i++) {
        if (i == 1 || get_bound_rank(sample, i) != get_bound_rank(sample, i - 1))
            bound = arena_copy(&ranges->arena,
                               text_skip(find_bound(sample, get_bound_rank(sample, i)), prefix_len));
        ranges->bounds[i] = bound;
        ranges->bound_words[i] = text_load_word(bound, 0);
    }
}

static size_t search_bounds(const sumac_key_ranges *ranges, sumac_text suffix, uint64_t word)
{
    size_t range_index = 0;
    for (size_t step = BUCKET_COUNT / 2; step > 0; step /= 2) {
        uint64_t bound = ranges->bound_words[range_index + step];
        bool is_reached =
            bound == word ? text_compare(ranges->bounds[range_index + step], suffix) <= 0 : bound < word;
        range_index += step & -(size_t)is_reached;
    }
    return range_index;
}

static bool has_prefix(const sumac_key_ranges *ranges, sumac_text key)
{
    sumac_text prefix = ranges->prefix;
    if (key.len < prefix.len)
        return false;
    return prefix.len <= 8
               ? text_load_word((sumac_text){key.data, prefix.len}, 0) == text_load_word(prefix, 0)
               : text_starts_with(key, prefix);
}

/* Returns the range index of `key`. `candidate` is the last range whose bound word is at most `word`. */
static size_t resolve_range(const sumac_key_ranges *ranges, sumac_text key, uint64_t word, size_t candidate)
{
    if (UNLIKELY(!has_prefix(ranges, key)))
        return text_compare(key, ranges->prefix) < 0 ? 0 : BUCKET_COUNT - 1;
    if (LIKELY(ranges->bound_words[candidate] != word))
        return candidate;
    return search_bounds(ranges, text_skip(key, ranges->prefix.len), word);
}

/*
 * Sets each entry's `word` to its range index. The binary searches are interleaved, because each step of a
 * search depends on the previous load.
 */
static void find_ranges(const sumac_key_ranges *ranges, sumac_sort_entry *entries, size_t count)
{
    constexpr size_t INTERLEAVE_COUNT = 8;
    for (size_t block_size; count > 0; entries += block_size, count -= block_size) {
        block_size = MIN(count, INTERLEAVE_COUNT);
        uint64_t words[INTERLEAVE_COUNT] = {};
        size_t candidates[INTERLEAVE_COUNT] = {};
        for (size_t i = 0; i < block_size; i++)
            words[i] = text_load_word(record_get_key(entries[i].record), ranges->prefix.len);
#pragma GCC unroll 8
        for (size_t step = BUCKET_COUNT / 2; step > 0; step /= 2)
#pragma GCC unroll 8
            for (size_t i = 0; i < INTERLEAVE_COUNT; i++)
                candidates[i] += step & -(size_t)(ranges->bound_words[candidates[i] + step] <= words[i]);
        for (size_t i = 0; i < block_size; i++)
            entries[i].word =
                resolve_range(ranges, record_get_key(entries[i].record), words[i], candidates[i]);
    }
}

bool key_ranges_partition_records(const sumac_key_ranges *ranges, sumac_record_list *list,
                                  sumac_spill_store *store, sumac_error *err)
{
    size_t ends[BUCKET_COUNT] = {}, total_bytes = 0;
    find_ranges(ranges, list->entries, list->count);
    /* Pending records are flushed as soon as a large one is added, so it is the last. It needs no copy. */
    sumac_text last = list->count ? record_get_bytes(list->entries[list->count - 1].record) : TEXT_NULL;
    if (last.len >= LARGE_RECORD_BYTES &&
        !spill_store_add_chunk(store, list->entries[--list->count].word, 0, last, err))
        return false;
    for (size_t i = 0; i < list->count; i++)
        ends[list->entries[i].word] += record_get_bytes(list->entries[i].record).len;
    for (size_t range_index = 0, range_bytes; range_index < BUCKET_COUNT;
         range_index++, total_bytes += range_bytes) {
        range_bytes = ends[range_index];
        ends[range_index] = total_bytes;
    }
    char *partitioned = mem_alloc(total_bytes);
    for (size_t i = 0; i < list->count; i++) {
        sumac_text bytes = record_get_bytes(list->entries[i].record);
        size_t *end = &ends[list->entries[i].word];
        memcpy(partitioned + *end, bytes.data, bytes.len);
        *end += bytes.len;
    }
    bool ok = true;
    for (size_t range_index = 0, start = 0; ok && range_index < BUCKET_COUNT; start = ends[range_index++])
        ok = ends[range_index] == start ||
             spill_store_add_chunk(store, range_index, 0,
                                   (sumac_text){partitioned + start, ends[range_index] - start}, err);
    free(partitioned);
    return ok;
}
