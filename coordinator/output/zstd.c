/* Writes one zstd frame with a checksum. */
#include "common/base/memory.h"
#include "coordinator/output/compressor.h"

#include <zstd.h>

typedef struct {
    ZSTD_CCtx *context;
    char output[256 * KIB];
} sumac_zstd_writer;

static void *open_zstd(size_t thread_count)
{
    sumac_zstd_writer *writer = MEM_NEW(sumac_zstd_writer);
    if (!(writer->context = ZSTD_createCCtx()))
        fatal_exit_out_of_memory();
    ZSTD_CCtx_setParameter(writer->context, ZSTD_c_checksumFlag, 1);
    /* The output is identical for every nbWorkers >= 1, but differs for 0. */
    ZSTD_CCtx_setParameter(writer->context, ZSTD_c_nbWorkers, (int)thread_count);
    ZSTD_CCtx_setParameter(writer->context, ZSTD_c_jobSize, (int)(2 * MIB));
    return writer;
}

[[nodiscard]] static bool compress_stream(sumac_zstd_writer *writer, sumac_text bytes,
                                          ZSTD_EndDirective directive, sumac_file *file, sumac_error *err)
{
    ZSTD_inBuffer in = {bytes.data, bytes.len, 0};
    size_t unflushed_bytes;
    do {
        ZSTD_outBuffer out = {writer->output, sizeof writer->output, 0};
        unflushed_bytes = ZSTD_compressStream2(writer->context, &out, &in, directive);
        if (ZSTD_isError(unflushed_bytes))
            return sumac_fail(err, SUMAC_EDATA, nullptr, "cannot compress: %s",
                              ZSTD_getErrorName(unflushed_bytes));
        if (!file_write(file, (sumac_text){writer->output, out.pos}, err))
            return false;
    } while (directive == ZSTD_e_continue ? in.pos < in.size : unflushed_bytes > 0);
    return true;
}

[[nodiscard]] static bool write_zstd(void *state, sumac_text bytes, sumac_file *file, sumac_error *err)
{
    return compress_stream(state, bytes, ZSTD_e_continue, file, err);
}

[[nodiscard]] static bool finish_zstd(void *state, sumac_file *file, sumac_error *err)
{
    /* Flush first; otherwise thread timing determines whether the last full zstd job ends the frame. */
    return compress_stream(state, TEXT(""), ZSTD_e_flush, file, err) &&
           compress_stream(state, TEXT(""), ZSTD_e_end, file, err);
}

static void destroy_zstd(void *state)
{
    ZSTD_freeCCtx(((sumac_zstd_writer *)state)->context);
    free(state);
}

const sumac_compressor zstd_compressor = {".zst", open_zstd, write_zstd, finish_zstd, destroy_zstd};
