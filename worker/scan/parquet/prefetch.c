#include "worker/scan/parquet/prefetch.h"

/* Chunks share a request while the gaps between them stay below this, plus a quarter of their bytes. */
constexpr uint64_t FREE_GAP_BYTES = 4 * KIB;

/* Returns the end of the chunks from `first_index` on that share a request, and sets the range's `*len`. */
static size_t find_range_end(const sumac_column_chunk *chunks, const bool *is_used, size_t first_index,
                             size_t chunk_count, uint64_t *len)
{
    uint64_t start = chunks[first_index].offset, used_bytes = *len = chunks[first_index].size;
    size_t index = first_index + 1;
    for (; index < chunk_count; index++) {
        if (!is_used[index])
            continue;
        const sumac_column_chunk *chunk = &chunks[index];
        used_bytes += chunk->size;
        if (chunk->offset < start + *len ||
            chunk->offset + chunk->size - start > used_bytes + used_bytes / 4 + FREE_GAP_BYTES)
            break;
        *len = chunk->offset + chunk->size - start;
    }
    return index;
}

bool parquet_prefetch_chunks(sumac_source *source, const sumac_column_chunk *chunks, const bool *is_used,
                             size_t chunk_count, size_t budget_bytes, const char **bytes, sumac_arena *arena,
                             sumac_error *err)
{
    uint64_t used_bytes = 0;
    for (size_t i = 0; i < chunk_count; i++) {
        used_bytes += is_used[i] ? chunks[i].size : 0;
        bytes[i] = nullptr;
    }
    for (size_t i = 0; i < chunk_count && used_bytes <= budget_bytes;) {
        if (!is_used[i]) {
            i++;
            continue;
        }
        uint64_t start = chunks[i].offset, len;
        size_t end_index = find_range_end(chunks, is_used, i, chunk_count, &len);
        char *range = arena_alloc(arena, len);
        if (!source->read(source, start, range, len, err))
            return false;
        for (; i < end_index; i++)
            bytes[i] = is_used[i] ? range + (chunks[i].offset - start) : nullptr;
    }
    return true;
}
