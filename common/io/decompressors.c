/* The xz, bzip2 and lz4 decoders. Their libraries are loaded on first use. */
#include "common/base/library.h"
#include "common/base/memory.h"
#include "common/io/decoder.h"

#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>

#define LZMA_FUNCTIONS(X) X(lzma_stream_decoder) X(lzma_code) X(lzma_end)
#define BZIP2_FUNCTIONS(X) X(BZ2_bzDecompressInit) X(BZ2_bzDecompress) X(BZ2_bzDecompressEnd)
#define LZ4_FUNCTIONS(X)                                                                                     \
    X(LZ4F_createDecompressionContext)                                                                       \
    X(LZ4F_decompress) X(LZ4F_freeDecompressionContext) X(LZ4F_isError) X(LZ4F_getErrorName)

static LIBRARY_TABLE(LZMA_FUNCTIONS) liblzma;
static LIBRARY_TABLE(BZIP2_FUNCTIONS) libbz2;
static LIBRARY_TABLE(LZ4_FUNCTIONS) liblz4;

typedef struct {
    sumac_decoder decoder;
    lzma_stream stream;
} xz_decoder;

[[nodiscard]] static bool xz_decode(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                    sumac_error *err)
{
    lzma_stream *stream = &((xz_decoder *)decoder)->stream;
    if (!decoder_skip_padding(decoder, in))
        return true;
    if (!decoder->is_mid_frame && liblzma.lzma_stream_decoder(stream, UINT64_MAX, 0) != LZMA_OK)
        fatal_exit_out_of_memory();
    stream->next_in = (const uint8_t *)in->data;
    stream->avail_in = in->len;
    stream->next_out = (uint8_t *)out->next;
    stream->avail_out = (size_t)(out->end - out->next);
    lzma_ret status = liblzma.lzma_code(stream, LZMA_RUN);
    if (status == LZMA_MEM_ERROR)
        return sumac_fail(err, SUMAC_EDATA, "Decompress it first.",
                          "cannot allocate the dictionary that the xz data requires");
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR)
        return sumac_fail(err, SUMAC_EDATA, CORRUPT_DATA_HINT, "the xz data is damaged");
    text_advance(in, in->len - stream->avail_in);
    out->next = (char *)stream->next_out;
    decoder->is_mid_frame = status != LZMA_STREAM_END;
    return true;
}

static void xz_close(sumac_decoder *decoder)
{
    liblzma.lzma_end(&((xz_decoder *)decoder)->stream);
    free(decoder);
}

sumac_decoder *decoder_new_xz(sumac_error *err)
{
    if (!LIBRARY_LOAD(liblzma, LZMA_FUNCTIONS, "liblzma.so.5", "liblzma5", err))
        return nullptr;
    xz_decoder *xz = MEM_NEW(xz_decoder);
    xz->decoder = (sumac_decoder){.decode = xz_decode, .close = xz_close, .name = "xz"};
    return &xz->decoder;
}

typedef struct {
    sumac_decoder decoder;
    bz_stream stream; /* initialized while `is_mid_frame` */
} bzip2_decoder;

[[nodiscard]] static bool bzip2_decode(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                       sumac_error *err)
{
    bz_stream *stream = &((bzip2_decoder *)decoder)->stream;
    if (!decoder_skip_padding(decoder, in))
        return true;
    if (!decoder->is_mid_frame && libbz2.BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
        fatal_exit_out_of_memory();
    decoder->is_mid_frame = true;
    stream->next_in = (char *)in->data;
    stream->avail_in = (unsigned)MIN(in->len, GIB);
    stream->next_out = out->next;
    stream->avail_out = (unsigned)MIN((size_t)(out->end - out->next), GIB);
    int status = libbz2.BZ2_bzDecompress(stream);
    if (status == BZ_MEM_ERROR)
        fatal_exit_out_of_memory();
    if (status != BZ_OK && status != BZ_STREAM_END)
        return sumac_fail(err, SUMAC_EDATA, CORRUPT_DATA_HINT, "the bzip2 data is damaged");
    text_advance(in, (size_t)(stream->next_in - in->data));
    out->next = stream->next_out;
    if (status == BZ_STREAM_END) {
        libbz2.BZ2_bzDecompressEnd(stream);
        decoder->is_mid_frame = false;
    }
    return true;
}

static void bzip2_close(sumac_decoder *decoder)
{
    if (decoder->is_mid_frame)
        libbz2.BZ2_bzDecompressEnd(&((bzip2_decoder *)decoder)->stream);
    free(decoder);
}

sumac_decoder *decoder_new_bzip2(sumac_error *err)
{
    if (!LIBRARY_LOAD(libbz2, BZIP2_FUNCTIONS, "libbz2.so.1", "libbz2-1.0", err))
        return nullptr;
    bzip2_decoder *bzip2 = MEM_NEW(bzip2_decoder);
    bzip2->decoder = (sumac_decoder){.decode = bzip2_decode, .close = bzip2_close, .name = "bzip2"};
    return &bzip2->decoder;
}

typedef struct {
    sumac_decoder decoder;
    LZ4F_dctx *context;
} lz4_decoder;

[[nodiscard]] static bool lz4_decode(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                     sumac_error *err)
{
    if (!decoder_skip_padding(decoder, in))
        return true;
    size_t in_len = in->len, out_len = (size_t)(out->end - out->next);
    size_t status = liblz4.LZ4F_decompress(((lz4_decoder *)decoder)->context, out->next, &out_len, in->data,
                                           &in_len, nullptr);
    if (liblz4.LZ4F_isError(status))
        return sumac_fail(err, SUMAC_EDATA, CORRUPT_DATA_HINT, "the lz4 data is damaged: %s",
                          liblz4.LZ4F_getErrorName(status));
    text_advance(in, in_len);
    out->next += out_len;
    decoder->is_mid_frame = status != 0;
    return true;
}

static void lz4_close(sumac_decoder *decoder)
{
    liblz4.LZ4F_freeDecompressionContext(((lz4_decoder *)decoder)->context);
    free(decoder);
}

sumac_decoder *decoder_new_lz4(sumac_error *err)
{
    if (!LIBRARY_LOAD(liblz4, LZ4_FUNCTIONS, "liblz4.so.1", "liblz4-1", err))
        return nullptr;
    lz4_decoder *lz4 = MEM_NEW(lz4_decoder);
    lz4->decoder = (sumac_decoder){.decode = lz4_decode, .close = lz4_close, .name = "lz4"};
    if (liblz4.LZ4F_isError(liblz4.LZ4F_createDecompressionContext(&lz4->context, LZ4F_VERSION)))
        fatal_exit_out_of_memory();
    return &lz4->decoder;
}
