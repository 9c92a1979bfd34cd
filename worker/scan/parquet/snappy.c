/*
 * A block is its decompressed size, then elements. The low two bits of an element's tag byte give its kind: a
 * literal, or a copy of earlier output whose offset follows in 1, 2 or 4 bytes.
 */
#include "worker/scan/parquet/snappy.h"

#include "common/base/packing.h"

enum : uint8_t { LITERAL, COPY_1, COPY_2, COPY_4 };

/* A longer literal stores its length after the tag. */
constexpr size_t MAX_SHORT_LITERAL = 60;
constexpr size_t STEP_BYTES = 16;

typedef struct {
    uint8_t len, input_len; /* the bytes that the element writes, and that it takes */
    uint16_t offset_high;
    uint32_t offset_mask; /* applies to the four bytes after the tag */
} tag_info;

static void describe_tags(tag_info tags[256])
{
    for (unsigned tag = 0; tag < 256; tag++) {
        uint8_t len = (uint8_t)(tag / 4 + 1);
        const tag_info by_kind[] = {[LITERAL] = {len, len + 1, 0, 0},
                                    [COPY_1] = {4 + tag / 4 % 8, 2, (uint16_t)(tag >> 5 << 8), UINT8_MAX},
                                    [COPY_2] = {len, 3, 0, UINT16_MAX},
                                    [COPY_4] = {len, 5, 0, UINT32_MAX}};
        tags[tag] = by_kind[tag % 4];
    }
}

/* Copies `len` bytes from `offset` bytes earlier, where the ranges overlap. Each pass doubles the pattern. */
static NEVER_INLINE void repeat_pattern(char *dest, size_t offset, size_t len)
{
    for (const char *end = dest + len; dest < end;) {
        memmove(dest, dest - offset, STEP_BYTES);
        dest += MIN(offset, STEP_BYTES);
        offset += offset < STEP_BYTES ? offset : 0;
    }
}

/* Decodes elements until `*written_ptr` reaches `step_end`. Returns the next element, or NULL if one is
 * invalid. */
static const char *decode_elements(sumac_decompression block, const char *in, size_t *written_ptr,
                                   size_t step_end)
{
    static thread_local tag_info tag_table[256];
    if (!tag_table[0].len)
        describe_tags(tag_table);
    const tag_info *tags = tag_table;
    const char *in_end = block.input.data + block.input.len;
    char *dest = block.dest;
    size_t written = *written_ptr, size = block.size;
    while (in < in_end && written < step_end) {
        size_t tag = (uint8_t)*in, trailer = (uint32_t)load_u64(in + 1);
        size_t len = tags[tag].len, offset = (trailer & tags[tag].offset_mask) | tags[tag].offset_high;
        /* Literals and copies alternate unpredictably, so a mask selects between them. */
        size_t copy_mask = -(size_t)(tag % 4 != LITERAL);
        if (UNLIKELY((tag % 4 == COPY_4) | (offset > written) | ((offset | ~copy_mask) < len) |
                     ((len & ~copy_mask) > MAX_SHORT_LITERAL))) {
            if (copy_mask) {
                if (offset == 0 || offset > written || len > size - written)
                    return nullptr;
                repeat_pattern(dest + written, offset, len);
                in += tags[tag].input_len;
            } else {
                size_t len_bytes = len - MAX_SHORT_LITERAL;
                len = (trailer & ((UINT64_C(1) << 8 * len_bytes) - 1)) + 1;
                if (1 + len_bytes + len > (size_t)(in_end - in) || len > size - written)
                    return nullptr;
                memcpy(dest + written, in + 1 + len_bytes, len);
                in += 1 + len_bytes + len;
            }
            written += len;
            continue;
        }
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const char *source = (const char *)((((uintptr_t)dest + written - offset) & copy_mask) |
                                            (((uintptr_t)in + 1) & ~copy_mask));
        memmove(dest + written, source, STEP_BYTES);
        for (size_t i = STEP_BYTES; UNLIKELY(i < len); i += STEP_BYTES)
            memmove(dest + written + i, source + i, STEP_BYTES);
        /* The next tag depends on this sum, and arithmetic has a lower latency than the table. */
        in += ((tag % 4 + 1) & copy_mask) | ((tag / 4 + 2) & ~copy_mask);
        written += len;
    }
    *written_ptr = written;
    return in;
}

bool snappy_decompress(sumac_decompression block)
{
    sumac_cursor header = cursor_from_text(block.input);
    if (unpack_varint(&header) != block.size)
        return false;
    const char *in = header.position;
    size_t written = 0;
    while (in && in < header.end && written < block.size)
        in = decode_elements(block, in, &written, decompression_begin_step(&block, written));
    return in == header.end && written == block.size;
}
