#include "worker/scan/parquet/codec.h"

#include "common/base/fatal.h"
#include "common/base/library.h"
#include "common/io/decoder.h"
#include "worker/scan/parquet/metadata.h"
#include "worker/scan/parquet/snappy.h"

#include <brotli/decode.h>
#include <lz4.h>
#include <zstd.h>

#define LZ4_FUNCTIONS(X) X(LZ4_decompress_safe)
#define BROTLI_FUNCTIONS(X)                                                                                  \
    X(BrotliDecoderCreateInstance) X(BrotliDecoderDecompressStream) X(BrotliDecoderDestroyInstance)

static LIBRARY_TABLE(LZ4_FUNCTIONS) lz4;
static LIBRARY_TABLE(BROTLI_FUNCTIONS) brotli;

[[nodiscard]] static bool load_codec(sumac_parquet_codec codec, sumac_error *err)
{
    switch (codec) {
    case PARQUET_LZ4_HADOOP:
    case PARQUET_LZ4_RAW:
        return LIBRARY_LOAD(lz4, LZ4_FUNCTIONS, "liblz4.so.1", "liblz4", err);
    case PARQUET_BROTLI:
        return LIBRARY_LOAD(brotli, BROTLI_FUNCTIONS, "libbrotlidec.so.1", "libbrotli", err);
    case PARQUET_SNAPPY:
    case PARQUET_GZIP:
    case PARQUET_ZSTD:
        return true;
    default:
        return sumac_fail(err, SUMAC_EDATA, "Export the file with snappy, gzip, zstd, lz4 or brotli.",
                          "Parquet codec %d%s is not supported", codec, codec == PARQUET_LZO ? " (LZO)" : "");
    }
}

/* Returns `len`, the 4 bits of an LZ4 token, plus the bytes that extend it. */
static size_t unpack_lz4_length(sumac_cursor *in, size_t len)
{
    for (bool is_extended = len == 15; is_extended && !in->has_error;) {
        uint8_t byte = (uint8_t)*unpack_bytes(in, 1).data;
        len += byte;
        is_extended = byte == UINT8_MAX;
    }
    return len;
}

/* liblz4 decodes a block only as a whole. A sequence is a literal, then a copy of earlier output. */
static bool decompress_lz4_in_steps(sumac_decompression block)
{
    sumac_cursor in = cursor_from_text(block.input);
    size_t written = 0, step_end = 0;
    for (uint8_t token = 0, is_copy = false; cursor_get_remaining(&in); is_copy = !is_copy) {
        if (!is_copy)
            token = (uint8_t)*unpack_bytes(&in, 1).data;
        size_t offset = is_copy ? (uint16_t)load_u64(unpack_bytes(&in, 2).data) : 0;
        size_t len = is_copy ? 4 + unpack_lz4_length(&in, token & 15) : unpack_lz4_length(&in, token >> 4);
        const char *source = unpack_bytes(&in, is_copy ? 0 : len).data;
        if (in.has_error || len > block.size - written || (is_copy && (offset == 0 || offset > written)))
            return false;
        if (is_copy)
            source = block.dest + written - offset;
        for (size_t i = 0; i < len; i++) {
            if (UNLIKELY(written == step_end))
                step_end = decompression_begin_step(&block, written);
            block.dest[written++] = source[i];
        }
    }
    return written == block.size;
}

static bool decompress_lz4_block(sumac_decompression block)
{
    if (block.blocks)
        return decompress_lz4_in_steps(block);
    return lz4.LZ4_decompress_safe(block.input.data, block.dest, (int)block.input.len, (int)block.size) ==
           (int)block.size;
}

/* Hadoop precedes each block with its decompressed and compressed sizes, as big-endian integers. */
static bool decompress_lz4_hadoop(sumac_decompression page)
{
    sumac_cursor in = cursor_from_text(page.input);
    while (cursor_get_remaining(&in)) {
        uint64_t sizes = __builtin_bswap64(unpack_word(&in));
        sumac_decompression block = {unpack_bytes(&in, (uint32_t)sizes), page.dest, sizes >> 32, page.blocks};
        if (in.has_error || block.size > page.size || !decompress_lz4_block(block))
            return false;
        page.dest += block.size;
        page.size -= block.size;
    }
    return page.size == 0;
}

/* The spare byte of `page.dest` detects excess output. */
static bool decompress_stream(sumac_decompressor_fn *create_decoder, sumac_decompression page)
{
    sumac_error ignored;
    sumac_decoder *decoder = create_decoder(&ignored);
    sumac_output_window out = {.next = page.dest};
    bool ok = true;
    for (bool has_advanced = true; ok && has_advanced;) {
        const char *input_start = page.input.data, *output_start = out.next;
        out.end = page.dest + decompression_begin_step(&page, (size_t)(out.next - page.dest)) + 1;
        ok = decoder->decode(decoder, &page.input, &out, &ignored);
        has_advanced = page.input.data != input_start || out.next != output_start;
    }
    ok = ok && !decoder->is_mid_frame && out.next == page.dest + page.size;
    decoder->close(decoder);
    return ok;
}

static bool decompress_brotli(sumac_decompression page)
{
    BrotliDecoderState *state = brotli.BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
    if (!state)
        fatal_exit_out_of_memory();
    const uint8_t *input = (const uint8_t *)page.input.data;
    uint8_t *dest = (uint8_t *)page.dest;
    size_t written = 0;
    BrotliDecoderResult result = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
    while (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT && written <= page.size) {
        size_t capacity = decompression_begin_step(&page, written) + 1 - written;
        result =
            brotli.BrotliDecoderDecompressStream(state, &page.input.len, &input, &capacity, &dest, &written);
    }
    brotli.BrotliDecoderDestroyInstance(state);
    return result == BROTLI_DECODER_RESULT_SUCCESS && written == page.size;
}

static bool decompress(sumac_page_decompressor *decompressor, sumac_parquet_codec codec,
                       sumac_decompression page)
{
    switch (codec) {
    case PARQUET_SNAPPY:
        return snappy_decompress(page);
    case PARQUET_GZIP:
        return decompress_stream(decoder_new_gzip, page);
    case PARQUET_BROTLI:
        return decompress_brotli(page);
    case PARQUET_LZ4_HADOOP: /* some writers store a raw block under this codec */
        return decompress_lz4_hadoop(page) || decompress_lz4_block(page);
    case PARQUET_LZ4_RAW:
        return decompress_lz4_block(page);
    default:
        if (page.blocks)
            return decompress_stream(decoder_new_zstd, page);
        if (!decompressor->zstd && !(decompressor->zstd = ZSTD_createDCtx()))
            fatal_exit_out_of_memory();
        return ZSTD_decompressDCtx(decompressor->zstd, page.dest, page.size, page.input.data,
                                   page.input.len) == page.size;
    }
}

/* Returns the most bytes that `len` compressed bytes can expand to. */
static size_t get_max_expanded_size(sumac_parquet_codec codec, size_t len)
{
    static const uint32_t max_ratios[] = {[PARQUET_SNAPPY] = 22,      [PARQUET_GZIP] = 1032,
                                          [PARQUET_BROTLI] = 1 << 23, [PARQUET_LZ4_HADOOP] = 255,
                                          [PARQUET_ZSTD] = 1 << 16,   [PARQUET_LZ4_RAW] = 255};
    return len * max_ratios[codec];
}

bool parquet_prepare_codec(sumac_parquet_codec codec, size_t input_len, size_t size, sumac_error *err)
{
    return load_codec(codec, err) &&
           (size <= get_max_expanded_size(codec, input_len) ||
            parquet_fail_damaged(err, "a page declares more bytes than its codec can produce"));
}

bool parquet_decompress_page(sumac_page_decompressor *decompressor, sumac_parquet_codec codec,
                             sumac_decompression decompression, sumac_error *err)
{
    return decompression.size == 0 || decompress(decompressor, codec, decompression) ||
           parquet_fail_damaged(err, "a page cannot be decompressed");
}

void page_decompressor_free(sumac_page_decompressor *decompressor)
{
    ZSTD_freeDCtx(decompressor->zstd);
    decompressor->zstd = nullptr;
}
