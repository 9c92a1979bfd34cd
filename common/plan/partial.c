#include "common/plan/partial.h"

#include "common/base/memory.h"

/* Groups with large states are written in chunks of fewer groups, of about this size. */
constexpr size_t CHUNK_TARGET_BYTES = 128 * KIB;

/* A table is partitioned SLICE_GROUPS groups at a time, so that gathering a bucket stays within the cache. */
constexpr size_t SLICE_GROUPS = 33 * BATCH_ROWS;

static size_t get_bucket_index(uint64_t hash, unsigned depth)
{
    return hash >> (56 - 8 * depth) & (BUCKET_COUNT - 1);
}

/*
 * Sorts the indexes of the `count` groups from `first_index` by bucket, into `group_indexes`. `bucket_ends`
 * receives the end offset of each bucket.
 */
static void sort_by_bucket(const sumac_group_table *table, size_t first_index, size_t count, unsigned depth,
                           uint32_t *group_indexes, size_t bucket_ends[BUCKET_COUNT])
{
    const uint64_t *hashes = table->hashes + first_index;
    uint32_t bucket_offsets[BUCKET_COUNT] = {};
    for (size_t group_index = 0; group_index < count; group_index++)
        bucket_offsets[get_bucket_index(hashes[group_index], depth)]++;
    for (size_t bucket_index = 0, start = 0; bucket_index < BUCKET_COUNT;
         start = bucket_ends[bucket_index++]) {
        bucket_ends[bucket_index] = start + bucket_offsets[bucket_index];
        bucket_offsets[bucket_index] = (uint32_t)start;
    }
    for (size_t group_index = 0; group_index < count; group_index++) {
        __builtin_prefetch(group_table_get_group(table, first_index + group_index));
        group_indexes[bucket_offsets[get_bucket_index(hashes[group_index], depth)]++] =
            (uint32_t)(first_index + group_index);
    }
}

static void pack_keys(const sumac_group_table *table, char *const *groups, size_t count, sumac_buffer *out)
{
    size_t key_bytes = table->key_word_count * sizeof(uint64_t), key_offset = table->key_offset;
    char *dest = buffer_reserve(out, count * key_bytes);
    for (size_t i = 0; i < count; i++) {
        const char *key = groups[i] + key_offset;
        uint8_t length_tag = (uint8_t)key[key_bytes - 1];
        if (length_tag == KEY_TAG_EXTERNAL) {
            buffer_set_end(out, dest);
            pack_text(out, group_table_get_key(table, groups[i]));
            dest = buffer_reserve(out, (count - i) * key_bytes);
        } else { /* the length tag equals the varint prefix of the packed text */
            dest[0] = (char)length_tag;
            copy_padded(dest + 1, (sumac_text){key, key_bytes});
            dest += MAX(length_tag, 1);
        }
    }
    buffer_set_end(out, dest);
}

static void pack_chunk(sumac_group_table *table, const sumac_state_layout *layout, sumac_slot_range slots,
                       const uint32_t *group_indexes, size_t count, sumac_buffer *out)
{
    char *groups[BATCH_ROWS];
    for (size_t i = 0; i < count; i++) {
        groups[i] = group_table_get_group(table, group_indexes[i]);
        __builtin_prefetch(groups[i]);
        __builtin_prefetch(groups[i] + table->stride - 1);
    }
    group_table_prefetch_keys(table, groups, count);
    pack_varint(out, count);
    pack_varint(out, slots.first);
    pack_varint(out, slots.count);
    pack_keys(table, groups, count, out);
    for (size_t slot_index = slots.first; slot_index < slots.first + slots.count; slot_index++) {
        sumac_agg_states states = layout_get_states(layout, slot_index, table, groups, count);
        layout->slots[slot_index].ops->pack(&states, out);
    }
}

bool partial_write_chunks(sumac_group_table *table, const sumac_state_layout *layout, sumac_slot_range slots,
                          unsigned depth, sumac_chunk_sink sink, sumac_error *err)
{
    if (table->count == 0)
        return true;
    uint32_t *group_indexes = mem_realloc(nullptr, MIN(table->count, SLICE_GROUPS), sizeof *group_indexes);
    size_t group_bytes = table->stride + table->heap.total_bytes / table->count;
    size_t max_chunk_groups = MIN(CHUNK_TARGET_BYTES / group_bytes + 1, BATCH_ROWS);
    bool ok = true;
    for (size_t first_index = 0; ok && first_index < table->count; first_index += SLICE_GROUPS) {
        size_t bucket_ends[BUCKET_COUNT];
        sort_by_bucket(table, first_index, MIN(table->count - first_index, SLICE_GROUPS), depth,
                       group_indexes, bucket_ends);
        for (size_t bucket_index = 0, written_count = 0; ok && bucket_index < BUCKET_COUNT; bucket_index++) {
            while (ok && written_count < bucket_ends[bucket_index]) {
                size_t count = MIN(bucket_ends[bucket_index] - written_count, max_chunk_groups),
                       start = sink.out->len;
                pack_chunk(table, layout, slots, group_indexes + written_count, count, sink.out);
                ok = sink.on_chunk(sink.context, bucket_index, start, err);
                written_count += count;
            }
        }
    }
    free(group_indexes);
    return ok;
}

bool partial_open_chunk(sumac_text bytes, const sumac_state_layout *layout, sumac_chunk *chunk,
                        sumac_error *err)
{
    sumac_cursor in = cursor_from_text(bytes);
    size_t count = unpack_varint(&in);
    chunk->slots.first = unpack_varint(&in);
    chunk->slots.count = unpack_varint(&in);
    if (count > BATCH_ROWS || chunk->slots.first > layout->slot_count ||
        chunk->slots.count > layout->slot_count - chunk->slots.first)
        return fail_malformed_partial(err);
    for (size_t i = 0; i < count; i++)
        chunk->keys[i] = unpack_text(&in);
    chunk->count = count;
    chunk->states = in;
    chunk->position_offset = 0;
    return !in.has_error || fail_malformed_partial(err);
}

bool partial_merge_chunk(sumac_chunk *chunk, const sumac_text *keys, const sumac_state_layout *layout,
                         sumac_group_table *table, sumac_error *err)
{
    char *groups[BATCH_ROWS];
    group_table_upsert(table, keys, chunk->count, groups);
    for (size_t slot_index = chunk->slots.first; slot_index < chunk->slots.first + chunk->slots.count;
         slot_index++) {
        sumac_agg_states states = layout_get_states(layout, slot_index, table, groups, chunk->count);
        states.position_offset = chunk->position_offset;
        layout->slots[slot_index].ops->merge(&states, &chunk->states);
    }
    if (table->list_context.has_failed) {
        *err = table->list_context.error;
        return false;
    }
    return (!chunk->states.has_error && cursor_get_remaining(&chunk->states) == 0) ||
           fail_malformed_partial(err);
}
