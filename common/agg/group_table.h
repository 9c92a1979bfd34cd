/*
 * A hash table of groups. A group stores its aggregate states followed by its key, so a lookup loads both
 * into the cache. Groups are indexed in insertion order. Not thread-safe.
 *
 * The key field has 2, 4, 6 or 8 words, chosen from the lengths of the first keys inserted. Its last byte is
 * the length tag:
 *
 *     inline key      the bytes, zeros, and the tag: 0 for NULL, else the length plus one
 *     external key    the heap address of the bytes, zeros, the length (4 bytes), part of the hash
 *                     (3 bytes), and the tag KEY_TAG_EXTERNAL
 */
#pragma once

#include "common/agg/value_list.h"

constexpr size_t KEY_MAX_WORDS = 8;
constexpr int KEY_TAG_EXTERNAL = 255;
constexpr size_t GROUP_TABLE_MAX_GROUPS = (1 << 24) - 2 * BATCH_ROWS;

typedef struct {
    char *groups;
    size_t groups_mapped_bytes;
    size_t state_size, key_offset, key_word_count, stride, count;
    size_t external_key_count, longest_external_key_bytes;
    uint64_t lookup_count;  /* since the table was last cleared */
    uint16_t *lookup_cache; /* see lookup_cache.h */
    bool has_simd;
    uint64_t *hashes; /* one per group; the top 32 bits are reserved for selecting buckets */
    size_t hashes_mapped_bytes;
    uint32_t *slots; /* 0 if empty, else 8 hash bits above the group index plus one */
    size_t slot_count, slot_capacity;
    uint64_t seeds[KEY_MAX_WORDS];
    sumac_arena heap; /* external keys and the variable-size data of states */
    sumac_value_list_context list_context;
} sumac_group_table;

/*
 * Initializes `table` without allocating. `state_size` must be a multiple of 8. Tables with the same `seed`
 * compute the same hashes.
 */
void group_table_init(sumac_group_table *table, size_t state_size, uint64_t seed);
/* Removes all groups and retains most of the memory. */
void group_table_clear(sumac_group_table *table);
/* Removes all groups and frees all memory. The table remains usable. */
void group_table_free(sumac_group_table *table);

/*
 * Sets `groups[i]` to the group of the padded key `keys[i]`, and inserts new groups with zeroed states.
 * `count` is at most BATCH_ROWS. The addresses are valid until the next call. The caller must clear the table
 * before it exceeds GROUP_TABLE_MAX_GROUPS.
 */
void group_table_upsert(sumac_group_table *table, const sumac_text *keys, size_t count, char **groups);
/*
 * Appends one group per key without a lookup. The table must be cleared before the next group_table_upsert.
 */
void group_table_append(sumac_group_table *table, const sumac_text *keys, size_t count, char **groups);

/* Returns the number of bytes that the current groups require. */
size_t group_table_get_memory_usage(const sumac_group_table *table);

static inline char *group_table_get_group(const sumac_group_table *table, size_t group_index)
{
    return table->groups + group_index * table->stride;
}

/* Calls `body` with the table's `key_word_count` as a compile-time constant. */
#define DISPATCH_KEY_WORDS(body, table, ...)                                                                 \
    ((table)->key_word_count == 2   ? body(table, __VA_ARGS__, 2)                                            \
     : (table)->key_word_count == 4 ? body(table, __VA_ARGS__, 4)                                            \
     : (table)->key_word_count == 6 ? body(table, __VA_ARGS__, 6)                                            \
                                    : body(table, __VA_ARGS__, KEY_MAX_WORDS))

/* Returns a mask that selects the first `len` bytes of an inline key. */
static inline const char *get_key_mask(size_t len)
{
    static alignas(64) const int64_t ones_then_zeros[2 * KEY_MAX_WORDS] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return (const char *)&ones_then_zeros[KEY_MAX_WORDS] - len;
}

/* Returns the key of `group`, which is padded. */
static inline sumac_text group_table_get_key(const sumac_group_table *table, const char *group)
{
    const char *key = group + table->key_offset;
    uint64_t last_word = load_u64(group + table->stride - sizeof last_word), length_tag = last_word >> 56;
    if (length_tag == KEY_TAG_EXTERNAL)
        return (sumac_text){*(const char *const *)key, (uint32_t)last_word};
    return (sumac_text){length_tag ? key : text_null_bytes, length_tag - (length_tag != 0)};
}

/* Prefetches the keys of `groups` if the table has many external keys. */
void group_table_prefetch_keys(const sumac_group_table *table, char *const *groups, size_t count);

/* Up to BATCH_ROWS consecutive groups and their keys. */
typedef struct {
    size_t count;
    char *groups[BATCH_ROWS];
    sumac_text keys[BATCH_ROWS];
} sumac_group_batch;

/* Fills `batch` with up to `max_count` groups, starting at `first_index`. */
void group_table_read_batch(const sumac_group_table *table, size_t first_index, size_t max_count,
                            sumac_group_batch *batch);
