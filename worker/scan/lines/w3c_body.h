#include "worker/scan/lines/w3c.h"

size_t SIMD_KERNEL(w3c_find_ends)(sumac_text line, char separator, uint32_t *ends, size_t max_fields)
{
    size_t count = 0;
    for (uint32_t offset = 0; offset < line.len; offset += SIMD_BYTES) {
        uint64_t separators =
            simd_match_byte(simd_load(line.data + offset), separator) & bits_mask_below(line.len - offset);
        bits_flatten(ends + MIN(count, max_fields), offset, separators, 8);
        count += bits_count(separators);
    }
    ends[MIN(count, max_fields)] = (uint32_t)line.len;
    return count + 1;
}
