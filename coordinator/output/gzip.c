/* Writes one gzip member. Fixed-size blocks are deflated independently, in parallel, and concatenated. */
#include "common/base/memory.h"
#include "common/base/parallel.h"
#include "coordinator/output/compressor.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

constexpr size_t BLOCK_BYTES = MIB;

typedef struct {
    struct isal_zstream stream;
    uint8_t level_buffer[ISAL_DEF_LVL2_DEFAULT];
    uint8_t input[BLOCK_BYTES], output[BLOCK_BYTES + BLOCK_BYTES / 8];
    size_t len;
} sumac_gzip_block;

typedef struct {
    size_t block_count, full_count;
    bool has_header;
    uint32_t crc, size; /* the trailer stores the size modulo 2^32 */
    sumac_gzip_block blocks[];
} sumac_gzip_writer;

static void *open_gzip(size_t thread_count)
{
    sumac_gzip_writer *writer = mem_calloc(1, sizeof *writer + thread_count * sizeof writer->blocks[0]);
    writer->block_count = thread_count;
    return writer;
}

[[nodiscard]] static bool deflate_block(void *context, size_t thread_index, size_t index, sumac_error *err)
{
    (void)thread_index;
    sumac_gzip_block *block = &((sumac_gzip_writer *)context)->blocks[index];
    struct isal_zstream *stream = &block->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 2;
    stream->level_buf = block->level_buffer;
    stream->level_buf_size = sizeof block->level_buffer;
    stream->flush = FULL_FLUSH;
    stream->next_in = block->input;
    stream->avail_in = (uint32_t)block->len;
    stream->next_out = block->output;
    stream->avail_out = sizeof block->output;
    int status = isal_deflate_stateless(stream);
    return status == COMP_OK ||
           sumac_fail(err, SUMAC_EDATA, nullptr, "cannot compress: ISA-L error %d", status);
}

[[nodiscard]] static bool flush_blocks(sumac_gzip_writer *writer, size_t count, sumac_file *file,
                                       sumac_error *err)
{
    /* The gzip header: deflate method, no file name, no timestamp, OS Unix. */
    if (!writer->has_header && !file_write(file, TEXT("\x1f\x8b\x08\0\0\0\0\0\0\x03"), err))
        return false;
    writer->has_header = true;
    writer->full_count = 0;
    if (!parallel_run(writer->block_count, count, deflate_block, writer, err))
        return false;
    for (sumac_gzip_block *block = writer->blocks; block < writer->blocks + count; block++) {
        writer->crc = crc32_gzip_refl(writer->crc, block->input, block->len);
        writer->size += (uint32_t)block->len;
        block->len = 0;
        if (!file_write(file, (sumac_text){(const char *)block->output, block->stream.total_out}, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool write_gzip(void *state, sumac_text bytes, sumac_file *file, sumac_error *err)
{
    sumac_gzip_writer *writer = state;
    while (bytes.len) {
        sumac_gzip_block *block = &writer->blocks[writer->full_count];
        size_t copy_len = MIN(bytes.len, BLOCK_BYTES - block->len);
        memcpy(block->input + block->len, bytes.data, copy_len);
        block->len += copy_len;
        text_advance(&bytes, copy_len);
        writer->full_count += block->len == BLOCK_BYTES;
        if (writer->full_count == writer->block_count && !flush_blocks(writer, writer->full_count, file, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool finish_gzip(void *state, sumac_file *file, sumac_error *err)
{
    sumac_gzip_writer *writer = state;
    if (!flush_blocks(writer, writer->full_count + (writer->blocks[writer->full_count].len > 0), file, err))
        return false;
    char trailer[10] = {3, 0}; /* an empty final deflate block, then the CRC and size */
    store_u64(trailer + 2, (uint64_t)writer->size << 32 | writer->crc);
    return file_write(file, (sumac_text){trailer, sizeof trailer}, err);
}

const sumac_compressor gzip_compressor = {".gz", open_gzip, write_gzip, finish_gzip, free};
