#include "common/agg/group_table_key.h"

#include "common/agg/lookup_cache.h"
#include "common/base/cpu.h"
#include "common/base/memory.h"
#include "common/base/pages.h"

constexpr int GROUP_INDEX_BITS = 24;
constexpr int GROUP_INDEX_MASK = (1 << GROUP_INDEX_BITS) - 1;
/* Probes start at a multiple of WINDOW_SLOTS, so one vector comparison resolves nearly all of them. */
constexpr size_t WINDOW_SLOTS = 4;
constexpr size_t MIN_SLOTS = 8 * BATCH_ROWS;
/*
 * Up to this slot count the load factor is kept low: slots are cheap, and a longer probe costs a branch
 * misprediction.
 */
constexpr size_t MAX_SPARSE_SLOTS = 128 * BATCH_ROWS;

void group_table_init(sumac_group_table *table, size_t state_size, uint64_t seed)
{
    *table = (sumac_group_table){.state_size = state_size, .has_simd = simd_is_enabled()};
    for (size_t i = 0; i < countof(table->seeds); i++)
        table->seeds[i] = XXH3_64bits_withSeed(&i, sizeof i, seed);
}

void group_table_clear(sumac_group_table *table)
{
    table->count = table->external_key_count = table->slot_count = table->list_context.largest_list_bytes = 0;
    table->lookup_count = table->longest_external_key_bytes = 0;
    free(table->lookup_cache);
    table->lookup_cache = nullptr;
    arena_reset(&table->heap);
}

void group_table_free(sumac_group_table *table)
{
    mem_unmap(table->groups, table->groups_mapped_bytes);
    mem_unmap(table->hashes, table->hashes_mapped_bytes);
    mem_unmap(table->slots, table->slot_capacity * sizeof *table->slots);
    arena_free(&table->heap);
    table->groups = nullptr;
    table->hashes = nullptr;
    table->slots = nullptr;
    table->groups_mapped_bytes = table->hashes_mapped_bytes = table->slot_capacity = 0;
    group_table_clear(table);
}

size_t group_table_get_memory_usage(const sumac_group_table *table)
{
    return table->count * (table->stride + sizeof *table->hashes) + table->slot_count * sizeof *table->slots +
           table->heap.total_bytes;
}

static void *reserve_pages(void *pages, size_t *size, size_t required_bytes)
{
    size_t old_size = *size;
    if (required_bytes <= old_size)
        return pages;
    *size = MAX(old_size * 2, 128 * KIB);
    while (*size < required_bytes)
        *size *= 2;
    return mem_remap(pages, old_size, *size);
}

/*
 * Returns the stride for groups of `size` bytes. Pads by up to a third, so that a group spans the minimum
 * number of cache lines.
 */
static size_t compute_stride(size_t size)
{
    size_t padded = size <= 32 ? 32 : roundup(size, (size_t)64);
    return padded - size <= size / 3 ? padded : size;
}

static void reserve_groups(sumac_group_table *table, const sumac_text *keys, size_t extra_count)
{
    if (table->count == 0) {
        table->key_word_count = MAX(table->key_word_count, choose_key_words(keys, extra_count));
        table->stride = compute_stride(table->state_size + table->key_word_count * sizeof(uint64_t));
        table->key_offset = table->stride - table->key_word_count * sizeof(uint64_t);
    }
    size_t count = table->count + extra_count;
    table->groups =
        reserve_pages(table->groups, &table->groups_mapped_bytes, count * table->stride + SUMAC_PADDING);
    table->hashes = reserve_pages(table->hashes, &table->hashes_mapped_bytes, count * sizeof *table->hashes);
}

static uint32_t get_hash_tag(uint64_t hash)
{
    return (uint32_t)hash << GROUP_INDEX_BITS;
}

static size_t get_home_slot(uint64_t hash, size_t slot_mask)
{
    return hash >> (32 - GROUP_INDEX_BITS) & slot_mask & ~(size_t)(WINDOW_SLOTS - 1);
}

/*
 * Returns the first empty slot for `hash`. A window fills in order, so counting its occupied slots finds the
 * empty one without a branch, unless the window is full.
 */
ALWAYS_INLINE uint32_t *find_empty_slot(uint32_t *slots, size_t mask, uint64_t hash)
{
    uint32_t *window = &slots[get_home_slot(hash, mask)];
    while (UNLIKELY(window[WINDOW_SLOTS - 1]))
        window = &slots[(size_t)(window + WINDOW_SLOTS - slots) & mask];
    return window + (window[0] != 0) + (window[1] != 0) + (window[2] != 0);
}

/*
 * Returns the entry of the home window whose tag matches `hash`: 0 if none matches, and an arbitrary value if
 * several do.
 */
ALWAYS_INLINE uint32_t find_tagged_entry(const uint32_t *slots, size_t mask, uint64_t hash)
{
    typedef uint32_t window_vector __attribute__((vector_size(WINDOW_SLOTS * sizeof(uint32_t))));
    window_vector window = *(const window_vector *)&slots[get_home_slot(hash, mask)];
    window &= (window_vector)((window ^ get_hash_tag(hash)) >> GROUP_INDEX_BITS == 0);
    window |= (window_vector){window[2], window[3], window[2], window[3]};
    window |= (window_vector){window[1], window[1], window[3], window[3]};
    return window[0];
}

static void reserve_slots(sumac_group_table *table, size_t extra_count)
{
    size_t group_count = table->count + extra_count,
           required_slots = MAX(group_count * 2, MIN(table->count * 16, MAX_SPARSE_SLOTS));
    if (table->slot_count && required_slots <= table->slot_count)
        return;
    size_t slot_count = MAX(table->slot_count, MIN_SLOTS);
    /* Reusing capacity from before the last clear costs only a memset, and avoids further rehashing. */
    while (slot_count < required_slots ||
           (table->count && slot_count < MIN(table->slot_capacity, required_slots * 8)))
        slot_count *= 2;
    if (slot_count > table->slot_capacity) {
        mem_unmap(table->slots, table->slot_capacity * sizeof *table->slots);
        table->slots = mem_map(slot_count * sizeof *table->slots);
        table->slot_capacity = slot_count;
    } else {
        memset(table->slots, 0, slot_count * sizeof *table->slots);
    }
    table->slot_count = slot_count;
    uint32_t *slots = table->slots;
    const uint64_t *hashes = table->hashes;
    for (size_t group_index = 0, count = table->count, mask = slot_count - 1; group_index < count;
         group_index++) {
        __builtin_prefetch(&slots[get_home_slot(hashes[MIN(group_index + 16, count - 1)], mask)]);
        *find_empty_slot(slots, mask, hashes[group_index]) =
            get_hash_tag(hashes[group_index]) | (uint32_t)(group_index + 1);
    }
}

ALWAYS_INLINE char *add_group(sumac_group_table *table, sumac_text text, const uint64_t *key, uint64_t hash,
                              size_t key_word_count)
{
    char *group = group_table_get_group(table, table->count);
    size_t state_size = table->state_size;
    /* Zeroing may overrun the states, but only into the key, the next (unused) group or the padding. */
    memset(group, 0, 32);
    for (size_t offset = 32; offset < state_size; offset += 32)
        memset(group + offset, 0, 32);
    UNROLLED
    for (size_t i = 0; i < key_word_count; i++)
        store_u64(group + table->key_offset + 8 * i, key[i]);
    if (UNLIKELY(key_is_external(key, key_word_count))) {
        char *copy = arena_alloc(&table->heap, text.len);
        copy_padded(copy, text);
        memcpy(group + table->key_offset, &copy, sizeof copy);
        table->external_key_count++;
        table->longest_external_key_bytes = MAX(table->longest_external_key_bytes, text.len);
    }
    table->hashes[table->count++] = hash;
    return group;
}

ALWAYS_INLINE bool has_external_key(const sumac_group_table *table, const char *group, sumac_text text,
                                    const uint64_t *key, size_t key_word_count)
{
    return key_is_external(key, key_word_count) &&
           load_u64(group + table->stride - sizeof *key) == key[key_word_count - 1] &&
           text_equal(group_table_get_key(table, group), text);
}

ALWAYS_INLINE char *probe_or_insert(sumac_group_table *table, sumac_text text, const uint64_t *key,
                                    uint64_t hash, size_t key_word_count)
{
    size_t mask = table->slot_count - 1, slot_index = get_home_slot(hash, mask);
    bool may_be_present =
        find_tagged_entry(table->slots, mask, hash) || table->slots[slot_index + WINDOW_SLOTS - 1];
    for (uint32_t entry; may_be_present && (entry = table->slots[slot_index]);
         slot_index = (slot_index + 1) & mask) {
        if ((entry ^ get_hash_tag(hash)) > GROUP_INDEX_MASK)
            continue;
        char *group = group_table_get_group(table, (entry & GROUP_INDEX_MASK) - 1);
        const uint64_t *stored_key = (const uint64_t *)(group + table->key_offset);
        if (keys_are_identical(stored_key, key, key_word_count) ||
            has_external_key(table, group, text, key, key_word_count))
            return group;
    }
    char *group = add_group(table, text, key, hash, key_word_count);
    *find_empty_slot(table->slots, mask, hash) = get_hash_tag(hash) | (uint32_t)table->count;
    return group;
}

/* A copy of the fields that a lookup reads, which stores cannot alias. The table must be non-empty. */
typedef struct {
    char *groups;
    const uint32_t *slots;
    size_t count, stride, key_offset, mask;
} table_view;

static table_view make_table_view(const sumac_group_table *table)
{
    return (table_view){table->groups, table->slots,      table->count,
                        table->stride, table->key_offset, table->slot_count - 1};
}

ALWAYS_INLINE char *upsert_key(sumac_group_table *table, sumac_text text, size_t key_word_count)
{
    uint64_t key[KEY_MAX_WORDS];
    key_hasher hasher = make_key_hasher(table, key_word_count);
    return probe_or_insert(table, text, key, encode_key(text, table, &hasher, key_word_count, key),
                           key_word_count);
}

char *group_table_upsert_one(sumac_group_table *table, sumac_text key)
{
    return DISPATCH_KEY_WORDS(upsert_key, table, key);
}

/*
 * Keys are looked up in four phases: hash, read a candidate from the home window, compare, and probe only for
 * the mismatches. In the first three, no branch or store address depends on loaded data, so the cache misses
 * of many keys overlap.
 */
constexpr size_t LOOKUP_BLOCK_KEYS = 256;
constexpr int PREFETCH_DISTANCE = 16;

typedef struct {
    uint64_t keys[LOOKUP_BLOCK_KEYS * KEY_MAX_WORDS], hashes[LOOKUP_BLOCK_KEYS];
    /* one bit per key, set if the key differs from its candidate's */
    uint64_t mismatch_bits[LOOKUP_BLOCK_KEYS / 64];
} lookup_block;

/* Returns the candidate group for `hash`. The address is a valid group even if no tag matches. */
ALWAYS_INLINE char *get_candidate_group(const table_view *view, uint64_t hash)
{
    size_t group_index = (size_t)(find_tagged_entry(view->slots, view->mask, hash) & GROUP_INDEX_MASK) - 1;
    return view->groups + MIN(group_index, view->count - 1) * view->stride;
}

ALWAYS_INLINE void match_candidates(const sumac_group_table *table, const sumac_text *texts, size_t count,
                                    char **groups, lookup_block *block, size_t key_word_count)
{
    const table_view view = make_table_view(table);
    const key_hasher hasher = make_key_hasher(table, key_word_count);
    for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
        if (i < count) {
            uint64_t hash = block->hashes[i] =
                encode_key(texts[i], table, &hasher, key_word_count, &block->keys[i * key_word_count]);
            __builtin_prefetch(&view.slots[get_home_slot(hash, view.mask)]);
        }
        if (i >= PREFETCH_DISTANCE) {
            char *group = groups[i - PREFETCH_DISTANCE] =
                get_candidate_group(&view, block->hashes[i - PREFETCH_DISTANCE]);
            __builtin_prefetch(group);
            __builtin_prefetch(group + view.stride - 1);
        }
    }
    for (size_t first_index = 0; first_index < count; first_index += 64) {
        uint64_t mismatch_bits = 0;
        for (size_t i = MIN(first_index + 64, count); i-- > first_index;)
            mismatch_bits =
                2 * mismatch_bits + !keys_are_identical((const uint64_t *)(groups[i] + view.key_offset),
                                                        &block->keys[i * key_word_count], key_word_count);
        block->mismatch_bits[first_index / 64] = mismatch_bits;
    }
}

static bool has_many_external_keys(const sumac_group_table *table)
{
    return table->external_key_count > table->count / 16;
}

void group_table_prefetch_keys(const sumac_group_table *table, char *const *groups, size_t count)
{
    for (size_t i = 0; has_many_external_keys(table) && i < count; i++) {
        sumac_text key = group_table_get_key(table, groups[i]);
        /* These are loads because the CPU drops prefetches that are issued at this rate. */
        const volatile char *bytes = key.data;
        (void)bytes[0], (void)bytes[key.len / 2], (void)bytes[key.len];
    }
}

ALWAYS_INLINE void upsert_in_blocks(sumac_group_table *table, const sumac_text *texts, size_t count,
                                    char **groups, size_t key_word_count)
{
    lookup_block block;
    for (size_t block_size; count > 0; texts += block_size, groups += block_size, count -= block_size) {
        block_size = MIN(count, LOOKUP_BLOCK_KEYS);
        match_candidates(table, texts, block_size, groups, &block, key_word_count);
        group_table_prefetch_keys(table, groups, block_size);
        for (size_t first_index = 0; first_index < block_size; first_index += 64) {
            for (uint64_t mismatch_bits = block.mismatch_bits[first_index / 64]; mismatch_bits;
                 mismatch_bits &= mismatch_bits - 1) {
                size_t i = first_index + (size_t)__builtin_ctzll(mismatch_bits);
                const uint64_t *key = &block.keys[i * key_word_count];
                if (!has_external_key(table, groups[i], texts[i], key, key_word_count))
                    groups[i] = probe_or_insert(table, texts[i], key, block.hashes[i], key_word_count);
            }
        }
    }
}

ALWAYS_INLINE void append_groups(sumac_group_table *table, const sumac_text *texts, size_t count,
                                 char **groups, size_t key_word_count)
{
    const key_hasher hasher = make_key_hasher(table, key_word_count);
    for (size_t i = 0; i < count; i++) {
        uint64_t key[KEY_MAX_WORDS], hash = encode_key(texts[i], table, &hasher, key_word_count, key);
        groups[i] = add_group(table, texts[i], key, hash, key_word_count);
    }
}

/*
 * Looks up `keys` through the lookup cache. Returns false if the cache is not worthwhile: most entries miss
 * unless a few keys repeat often.
 */
[[nodiscard]] static bool try_lookup_cache(sumac_group_table *table, const sumac_text *keys, size_t count,
                                           char **groups)
{
#if defined(__x86_64__)
    if (!table->has_simd || table->lookup_count < 16 * table->count + 4 * BATCH_ROWS ||
        table->count > LOOKUP_CACHE_MAX_GROUPS ||
        (table->count + count) * table->stride > LOOKUP_CACHE_MAX_BYTES || has_many_external_keys(table))
        return false;
    if (!table->lookup_cache)
        table->lookup_cache = MEM_ARRAY(uint16_t, LOOKUP_CACHE_ENTRIES);
    lookup_cache_find_avx2(table, keys, count, groups);
    return true;
#else
    (void)table, (void)keys, (void)count, (void)groups;
    return false;
#endif
}

void group_table_upsert(sumac_group_table *table, const sumac_text *keys, size_t count, char **groups)
{
    reserve_groups(table, keys, count);
    reserve_slots(table, count);
    table->lookup_count += count;
    if (table->count == 0 && count > 0)
        group_table_upsert_one(table, keys[0]);
    if (!try_lookup_cache(table, keys, count, groups))
        DISPATCH_KEY_WORDS(upsert_in_blocks, table, keys, count, groups);
}

void group_table_append(sumac_group_table *table, const sumac_text *keys, size_t count, char **groups)
{
    reserve_groups(table, keys, count);
    DISPATCH_KEY_WORDS(append_groups, table, keys, count, groups);
}

void group_table_read_batch(const sumac_group_table *table, size_t first_index, size_t max_count,
                            sumac_group_batch *batch)
{
    const sumac_group_table view = *table;
    size_t count = batch->count = MIN(table->count - first_index, MIN(max_count, BATCH_ROWS));
    for (size_t i = 0; i < count; i++) {
        char *group = batch->groups[i] = group_table_get_group(&view, first_index + i);
        batch->keys[i] = group_table_get_key(&view, group);
    }
}
