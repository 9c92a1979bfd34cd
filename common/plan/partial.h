/*
 * Serialized partial aggregates. A group table is partitioned by hash into buckets, so that each bucket can
 * be merged independently, within the cache and on any thread. A chunk holds up to BATCH_ROWS groups of one
 * bucket:
 *
 *     count, first slot, slot count     varints
 *     the keys                          packed texts
 *     each slot's states                in the format of the slot's pack operation
 */
#pragma once

#include "common/plan/buckets.h"
#include "common/plan/grouping.h"

/* Each chunk is appended to `out` and then passed to `on_chunk`, which may modify or reset that buffer. */
typedef struct {
    sumac_buffer *out;
    bool (*on_chunk)(void *context, size_t bucket_index, size_t chunk_start, sumac_error *err);
    void *context;
} sumac_chunk_sink;

/* Writes the keys and the states in `slots` of all groups to `sink`. */
[[nodiscard]] bool partial_write_chunks(sumac_group_table *table, const sumac_state_layout *layout,
                                        sumac_slot_range slots, unsigned depth, sumac_chunk_sink sink,
                                        sumac_error *err);

typedef struct {
    size_t count;
    sumac_text keys[BATCH_ROWS];
    sumac_slot_range slots;
    sumac_cursor states;
    uint64_t position_offset; /* see sumac_agg_states; partial_open_chunk sets it to 0 */
} sumac_chunk;

/* Parses the header and keys of a chunk. `bytes` must be padded. */
[[nodiscard]] bool partial_open_chunk(sumac_text bytes, const sumac_state_layout *layout, sumac_chunk *chunk,
                                      sumac_error *err);
/*
 * Merges the chunk's states into the groups with `keys`, which are the chunk's keys or projections of them.
 */
[[nodiscard]] bool partial_merge_chunk(sumac_chunk *chunk, const sumac_text *keys,
                                       const sumac_state_layout *layout, sumac_group_table *table,
                                       sumac_error *err);

/* Returns true if a worker must write `table` now, to stay within `budget_bytes` and the size of a frame. */
static inline bool partial_should_flush_table(const sumac_group_table *table, size_t budget_bytes)
{
    /* A value list is never split across frames, so it must not greatly exceed the target frame size. */
    constexpr size_t MAX_VALUE_LIST_BYTES = 512 * KIB;
    return group_table_get_memory_usage(table) >= budget_bytes || table->count >= GROUP_TABLE_MAX_GROUPS ||
           table->list_context.largest_list_bytes >= MAX_VALUE_LIST_BYTES;
}
