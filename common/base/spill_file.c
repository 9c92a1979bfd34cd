#include "common/base/spill_file.h"

#include "common/base/file_io.h"
#include "common/base/memory.h"
#include "common/base/tempfile.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
#include <zstd.h>

/* This level matches SSD throughput and still compresses long repeats, such as padded or duplicated text. */
constexpr int COMPRESSION_LEVEL = -24;

/* A larger block is stored uncompressed, because the codec's buffer would be a second copy of it. */
constexpr size_t MAX_COMPRESSED_BYTES = 2 * MIB;

static const char DISK_FULL_HINT[] = "Free disk space there, or specify another directory with --temp-dir.";

/* The zstd state for one call. Idle contexts are pooled, so their number is the peak of concurrent calls. */
typedef struct codec_context {
    struct codec_context *next;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    sumac_buffer compressed;
} codec_context;

struct sumac_spill_file {
    const char *directory;
    pthread_mutex_t lock;
    int fd;
    uint64_t size;
    codec_context *idle_codecs;
};

sumac_spill_file *spill_file_new(const char *directory)
{
    sumac_spill_file *spill = MEM_NEW(sumac_spill_file);
    *spill = (sumac_spill_file){.directory = directory, .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};
    return spill;
}

void spill_file_destroy(sumac_spill_file **spill)
{
    if (!*spill)
        return;
    for (codec_context *codec = (*spill)->idle_codecs, *next; codec; codec = next) {
        next = codec->next;
        ZSTD_freeCCtx(codec->compressor);
        ZSTD_freeDCtx(codec->decompressor);
        buffer_free(&codec->compressed);
        free(codec);
    }
    if ((*spill)->fd >= 0)
        close((*spill)->fd);
    free(*spill);
    *spill = nullptr;
}

static codec_context *acquire_codec(sumac_spill_file *spill)
{
    pthread_mutex_lock(&spill->lock);
    codec_context *codec = spill->idle_codecs;
    if (codec)
        spill->idle_codecs = codec->next;
    pthread_mutex_unlock(&spill->lock);
    if (codec)
        return codec;
    codec = MEM_NEW(codec_context);
    codec->compressor = ZSTD_createCCtx();
    codec->decompressor = ZSTD_createDCtx();
    if (!codec->compressor || !codec->decompressor)
        fatal_exit_out_of_memory();
    return codec;
}

static void release_codec(sumac_spill_file *spill, codec_context *codec)
{
    pthread_mutex_lock(&spill->lock);
    codec->next = spill->idle_codecs;
    spill->idle_codecs = codec;
    pthread_mutex_unlock(&spill->lock);
}

[[nodiscard]] static bool allocate_block(sumac_spill_file *spill, sumac_spill_block *block, sumac_error *err)
{
    pthread_mutex_lock(&spill->lock);
    if (spill->fd < 0)
        spill->fd = tempfile_open(spill->directory, err);
    bool is_open = spill->fd >= 0;
    block->offset = spill->size;
    spill->size += block->compressed_len;
    pthread_mutex_unlock(&spill->lock);
    return is_open;
}

[[nodiscard]] static bool write_block(const sumac_spill_file *spill, sumac_spill_block block,
                                      const char *compressed, sumac_error *err)
{
    return file_write_exactly(spill->fd, compressed, block.compressed_len, block.offset) ||
           sumac_fail_errno(err, DISK_FULL_HINT, "cannot spill to %s", spill->directory);
}

bool spill_file_write(sumac_spill_file *spill, sumac_text bytes, sumac_spill_block *block, sumac_error *err)
{
    if (bytes.len > MAX_COMPRESSED_BYTES) {
        *block = (sumac_spill_block){.compressed_len = bytes.len, .len = bytes.len};
        return allocate_block(spill, block, err) && write_block(spill, *block, bytes.data, err);
    }
    codec_context *codec = acquire_codec(spill);
    size_t bound = ZSTD_compressBound(bytes.len);
    char *compressed = buffer_reserve(&codec->compressed, bound);
    size_t len =
        ZSTD_compressCCtx(codec->compressor, compressed, bound, bytes.data, bytes.len, COMPRESSION_LEVEL);
    if (ZSTD_isError(len))
        fatal_exit_out_of_memory(); /* with `bound` bytes of output space, only allocation can fail */
    *block = (sumac_spill_block){.compressed_len = len, .len = bytes.len};
    bool ok = allocate_block(spill, block, err) && write_block(spill, *block, compressed, err);
    release_codec(spill, codec);
    return ok;
}

[[nodiscard]] static bool read_block(sumac_spill_file *spill, sumac_spill_block block, char *dest,
                                     sumac_error *err)
{
    return file_read_exactly(spill->fd, dest, block.compressed_len, block.offset) ||
           sumac_fail_errno(err, nullptr, "cannot read the spill file in %s", spill->directory);
}

[[nodiscard]] static bool decompress_block(sumac_spill_file *spill, sumac_spill_block block, char *dest,
                                           sumac_error *err)
{
    codec_context *codec = acquire_codec(spill);
    char *compressed = buffer_reserve(&codec->compressed, block.compressed_len);
    bool ok = read_block(spill, block, compressed, err) &&
              (ZSTD_decompressDCtx(codec->decompressor, dest, block.len, compressed, block.compressed_len) ==
                   block.len ||
               sumac_fail(err, SUMAC_EDATA, nullptr, "the spill file in %s is corrupt", spill->directory));
    release_codec(spill, codec);
    return ok;
}

bool spill_file_read(sumac_spill_file *spill, sumac_spill_block block, sumac_buffer *out, sumac_error *err)
{
    out->len = 0;
    char *dest = buffer_reserve(out, block.len);
    bool ok = (block.len > MAX_COMPRESSED_BYTES ? read_block : decompress_block)(spill, block, dest, err);
    out->len = ok ? block.len : 0;
    return ok;
}

void spill_file_release(sumac_spill_file *spill, sumac_spill_block block)
{
    fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block.offset,
              (off_t)block.compressed_len);
}

uint64_t spill_file_get_size(sumac_spill_file *spill)
{
    pthread_mutex_lock(&spill->lock);
    uint64_t size = spill->size;
    pthread_mutex_unlock(&spill->lock);
    return size;
}
