#include "common/io/zstd_frames.h"

#include "common/base/memory.h"

#include <zstd.h>

#define FRAME_MAGIC TEXT("\x28\xb5\x2f\xfd")

/* 64 MiB of text. A larger first frame is probably the only one. */
constexpr size_t MAX_MEASURED_BLOCKS = 512;
constexpr size_t SEARCH_BYTES = 64 * KIB;
constexpr size_t BLOCK_HEADER_BYTES = 3;
constexpr unsigned BLOCK_TYPE_RLE = 1;

/* Reads the little-endian word at `offset`, with zeros past the end of `source`. */
[[nodiscard]] static bool read_word(sumac_source *source, uint64_t offset, uint64_t *word, sumac_error *err)
{
    size_t bytes_read;
    *word = 0;
    return source_read_up_to(source, offset, word, sizeof *word, &bytes_read, err);
}

/* Returns the size of a frame's header from its descriptor, as RFC 8878 defines them. */
static uint64_t get_header_bytes(uint8_t descriptor)
{
    static const uint8_t dictionary_id_bytes[] = {0, 1, 2, 4}, content_size_bytes[] = {0, 2, 4, 8};
    bool is_single_segment = descriptor & 0x20;
    return FRAME_MAGIC.len + 1 + !is_single_segment + dictionary_id_bytes[descriptor & 3] +
           MAX(content_size_bytes[descriptor >> 6], is_single_segment);
}

bool zstd_measure_first_frame(sumac_source *source, uint64_t *frame_bytes, sumac_error *err)
{
    uint64_t offset = 0, word;
    *frame_bytes = 0;
    if (!read_word(source, offset, &word, err))
        return false;
    if ((word & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START &&
        !read_word(source, offset = sizeof word + (word >> 32), &word, err))
        return false;
    if ((uint32_t)word != ZSTD_MAGICNUMBER)
        return true;
    uint8_t descriptor = (uint8_t)(word >> 32);
    offset += get_header_bytes(descriptor);
    for (size_t i = 0; i < MAX_MEASURED_BLOCKS && offset < source->size; i++) {
        if (!read_word(source, offset, &word, err))
            return false;
        offset += BLOCK_HEADER_BYTES + ((word >> 1 & 3) == BLOCK_TYPE_RLE ? 1 : (word & 0xffffff) >> 3);
        if (word & 1) {                                      /* the last block */
            offset += descriptor & 4 ? sizeof(uint32_t) : 0; /* the checksum */
            *frame_bytes = offset < source->size ? offset : 0;
            break;
        }
    }
    return true;
}

bool zstd_guess_frame_start(sumac_source *source, uint64_t *offset, uint64_t end, sumac_error *err)
{
    char *bytes = mem_alloc(SEARCH_BYTES);
    bool ok = true;
    for (end = MIN(end, source->size); ok && *offset < end;) {
        size_t len = MIN(SEARCH_BYTES, end - *offset + FRAME_MAGIC.len - 1), bytes_read = 0;
        ok = source_read_up_to(source, *offset, bytes, len, &bytes_read, err);
        const char *magic = memmem(bytes, bytes_read, FRAME_MAGIC.data, FRAME_MAGIC.len);
        *offset += magic ? (size_t)(magic - bytes) : len - (FRAME_MAGIC.len - 1);
        if (magic)
            break;
    }
    free(bytes);
    return ok;
}

typedef struct {
    sumac_decoder decoder;
    sumac_decoder *zstd;
    sumac_frame_start position;
    uint64_t end;
    char line_end;
    bool is_in_first_line;
    sumac_frame_start *frames; /* a queue, from `first_index` on */
    size_t first_index, frame_count, frame_capacity;
} range_decoder;

/* A frame whose magic number straddles two reads is missed, which only moves the end of the range. */
static void record_frame_start(range_decoder *self, sumac_text in)
{
    if (self->zstd->is_mid_frame || self->is_in_first_line || self->position.source_offset < self->end ||
        !text_starts_with(in, FRAME_MAGIC))
        return;
    if (self->frame_count &&
        self->frames[self->frame_count - 1].decoded_offset == self->position.decoded_offset)
        return;
    MEM_RESERVE(self->frames, self->frame_capacity, self->frame_count + 1);
    self->frames[self->frame_count++] = self->position;
}

/* Each call of the zstd decoder returns at the end of a frame. */
[[nodiscard]] static bool decode_range(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                       sumac_error *err)
{
    range_decoder *self = (range_decoder *)decoder;
    for (char *start = out->next;;) {
        size_t in_len = in->len;
        record_frame_start(self, *in);
        if (!self->zstd->decode(self->zstd, in, out, err))
            return false;
        decoder->is_mid_frame = self->zstd->is_mid_frame;
        self->position.source_offset += in_len - in->len;
        bool has_output = out->next > start;
        if (self->is_in_first_line) {
            const char *line_end = memchr(start, self->line_end, (size_t)(out->next - start));
            size_t len = line_end ? (size_t)(out->next - line_end - 1) : 0;
            out->next = (char *)memmove(start, out->next - len, len) + len;
            self->is_in_first_line = !line_end;
        }
        self->position.decoded_offset += (size_t)(out->next - start);
        if (out->next > start || !has_output) /* dropped output must not look like a need for more input */
            return true;
    }
}

static void close_range_decoder(sumac_decoder *decoder)
{
    range_decoder *self = (range_decoder *)decoder;
    self->zstd->close(self->zstd);
    free(self->frames);
    free(self);
}

sumac_decoder *decoder_new_zstd_range(uint64_t start, uint64_t end, char line_end)
{
    range_decoder *self = MEM_NEW(range_decoder);
    *self = (range_decoder){.decoder = {.decode = decode_range, .close = close_range_decoder, .name = "zstd"},
                            .zstd = decoder_new_zstd(nullptr),
                            .position.source_offset = start,
                            .end = end,
                            .line_end = line_end,
                            .is_in_first_line = start > 0};
    return &self->decoder;
}

bool zstd_range_find_frame(sumac_decoder *decoder, uint64_t decoded_offset, sumac_frame_start *frame)
{
    range_decoder *self = (range_decoder *)decoder;
    while (self->first_index < self->frame_count &&
           self->frames[self->first_index].decoded_offset < decoded_offset)
        self->first_index++;
    if (self->first_index == self->frame_count) {
        self->first_index = self->frame_count = 0;
        return false;
    }
    *frame = self->frames[self->first_index];
    return true;
}
