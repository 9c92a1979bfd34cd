/* Unescapes a string in which escaped quotes are frequent, as they are in JSON that is logged inside JSON. */
#include "common/value/escapes.h"
#include "worker/scan/lines/container.h"

/* Copies the bytes of the block at `start` that `mask` selects, and may write padding after them. */
ALWAYS_INLINE char *copy_selected_bytes(char *dest, const char *start, uint64_t mask,
                                        const uint64_t *offset_table)
{
#pragma GCC unroll 8
    for (size_t offset = 0; offset < SIMD_BYTES; offset += 8, mask >>= 8) {
        store_u64(dest, simd_shuffle_word(load_u64(start + offset), offset_table[mask & UINT8_MAX]));
        dest += bits_count(mask & UINT8_MAX);
    }
    return dest;
}

char *SIMD_KERNEL(container_unescape)(sumac_text escaped, char *dest)
{
    const uint64_t *offset_table = bits_get_offset_table(8);
    const char *cursor = escaped.data, *end = cursor + escaped.len;
    while (cursor < end) {
        const char *block_start = cursor;
        simd_block block = simd_load(block_start);
        uint64_t in_range = bits_mask_below(MIN((size_t)(end - cursor), SIMD_BYTES - 1));
        uint64_t backslashes = simd_match_byte(block, '\\') & in_range,
                 quotes = simd_match_byte(block, '"') & bits_mask_below((size_t)(end - cursor));
        uint64_t quote_escapes = backslashes & quotes >> 1;
        /* The block is decoded up to its first other escape or unescaped quote. */
        size_t len =
            bits_find_first((backslashes & ~quote_escapes) | (quotes & ~(backslashes << 1)) | ~in_range);
        len += quote_escapes << 1 >> len & 1; /* an escape that straddles the end of the block */
        dest = copy_selected_bytes(dest, block_start, ~quote_escapes & bits_mask_below(len), offset_table);
        cursor = block_start + len;
        if (cursor < end && (*cursor == '"' || (*cursor == '\\' && len < SIMD_BYTES - 1))) {
            size_t escape_len = *cursor == '"' ? 0 : escapes_decode_one_json(cursor, end, &dest);
            if (!escape_len)
                return nullptr;
            cursor += escape_len;
        }
    }
    return dest;
}
