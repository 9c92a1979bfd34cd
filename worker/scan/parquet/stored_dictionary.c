#include "worker/scan/parquet/stored_dictionary.h"

#include "worker/scan/parquet/metadata.h"

/* Returns false if `values` holds fewer than `count` byte arrays. */
static bool index_byte_arrays(const sumac_stored_dictionary *dictionary, size_t count)
{
    const sumac_stored_block *values = &dictionary->values;
    uint32_t *offsets = (uint32_t *)dictionary->offsets.data;
    size_t offset = offsets[0] = 0, evicted_offset = 0;
    for (size_t i = 0; i < count && offset <= values->size; i++) {
        offset += sizeof(uint32_t) + parquet_load_u32(values->data + offset);
        offsets[i + 1] = (uint32_t)offset;
        if (offset - evicted_offset >= STORE_STEP_BYTES || i + 1 == count) {
            stored_block_evict(values);
            stored_block_evict(&dictionary->offsets);
            evicted_offset = offset;
        }
    }
    return offset <= values->size;
}

bool stored_dictionary_load(sumac_stored_dictionary *dictionary, sumac_page_store *store, sumac_text page,
                            const sumac_stored_block *page_block, size_t count, sumac_error *err)
{
    size_t value_bytes = dictionary->value_bytes;
    if (!page_store_map_block(store, page.len, &dictionary->values, err) ||
        (!value_bytes &&
         !page_store_map_block(store, (count + 1) * sizeof(uint32_t), &dictionary->offsets, err)))
        return false;
    for (size_t offset = 0; offset < page.len; offset += STORE_STEP_BYTES) {
        memcpy(dictionary->values.data + offset, page.data + offset,
               MIN(page.len - offset, STORE_STEP_BYTES));
        stored_block_evict(&dictionary->values);
        stored_block_evict(page_block);
    }
    return (value_bytes ? count * value_bytes <= page.len : index_byte_arrays(dictionary, count)) ||
           parquet_fail_damaged(err, "a dictionary has fewer values than its header declares");
}

[[nodiscard]] static bool read_byte_array(const sumac_stored_dictionary *dictionary,
                                          const sumac_page_store *store, size_t code, sumac_text *value,
                                          sumac_arena *arena, sumac_error *err)
{
    uint32_t bounds[2];
    if (!page_store_read(store, &dictionary->offsets, code * sizeof *bounds, bounds, sizeof bounds, err))
        return false;
    size_t start = bounds[0] + sizeof(uint32_t), len = bounds[1] - start;
    char *bytes = arena_alloc(arena, len);
    *value = (sumac_text){bytes, len};
    return page_store_read(store, &dictionary->values, start, bytes, len, err);
}

const void *stored_dictionary_read_values(const sumac_stored_dictionary *dictionary,
                                          const sumac_page_store *store, const uint32_t *codes, size_t count,
                                          sumac_arena *arena, sumac_error *err)
{
    size_t value_bytes = dictionary->value_bytes, item_size = value_bytes ? value_bytes : sizeof(sumac_text);
    char *items = arena_alloc(arena, count * item_size);
    for (size_t i = 0; i < count; i++) {
        void *item = items + i * item_size;
        if (i && codes[i] == codes[i - 1])
            memcpy(item, items + (i - 1) * item_size, item_size);
        else if (value_bytes ? !page_store_read(store, &dictionary->values, codes[i] * value_bytes, item,
                                                value_bytes, err)
                             : !read_byte_array(dictionary, store, codes[i], item, arena, err))
            return nullptr;
    }
    return items;
}

void stored_dictionary_free(sumac_stored_dictionary *dictionary, sumac_page_store *store)
{
    page_store_unmap_block(store, &dictionary->values);
    page_store_unmap_block(store, &dictionary->offsets);
}
