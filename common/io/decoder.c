#include "common/io/decoder.h"

#include "common/base/memory.h"

#include <errno.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

constexpr size_t GZIP_HEADER_MAX_BYTES = MIB;

bool decoder_fail_truncated(const sumac_decoder *decoder, sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "If it is still being written or copied, wait until it is complete.",
                      "the %s data is truncated", decoder->name);
}

typedef struct {
    sumac_decoder decoder;
    struct inflate_state state;
    bool is_past_header;
} gzip_decoder;

static bool fail_gzip(int status, sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, CORRUPT_DATA_HINT, "the gzip data is damaged%s",
                      status == ISAL_INCORRECT_CHECKSUM ? ": wrong checksum" : "");
}

static void gzip_set_input(struct inflate_state *state, sumac_text in)
{
    state->next_in = (uint8_t *)in.data;
    state->avail_in = (uint32_t)MIN(in.len, GIB);
}

/* Consumes a member header only if it is complete, because ISA-L cannot resume within the optional fields. */
[[nodiscard]] static bool gzip_begin_member(gzip_decoder *gzip, sumac_text *in, sumac_error *err)
{
    if (!decoder_skip_padding(&gzip->decoder, in) || !in->len)
        return true;
    if (in->data[0] != '\x1f')
        return sumac_fail(err, SUMAC_EDATA, CORRUPT_DATA_HINT,
                          "there is trailing data after the last gzip member");
    gzip->decoder.is_mid_frame = true;

    struct inflate_state *state = &gzip->state;
    isal_inflate_init(state);
    gzip_set_input(state, *in);
    int status = isal_read_gzip_header(state, &(struct isal_gzip_header){});
    if (status != ISAL_DECOMP_OK)
        return (status == ISAL_END_INPUT && in->len < GZIP_HEADER_MAX_BYTES) || fail_gzip(status, err);
    text_advance(in, (size_t)((const char *)state->next_in - in->data));
    state->crc_flag = ISAL_GZIP_NO_HDR_VER;
    gzip->is_past_header = true;
    return true;
}

[[nodiscard]] static bool gzip_decode(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                      sumac_error *err)
{
    gzip_decoder *gzip = (gzip_decoder *)decoder;
    if (!gzip->is_past_header && !gzip_begin_member(gzip, in, err))
        return false;
    if (!gzip->is_past_header)
        return true;
    struct inflate_state *state = &gzip->state;
    gzip_set_input(state, *in);
    state->next_out = (uint8_t *)out->next;
    state->avail_out = (uint32_t)MIN((size_t)(out->end - out->next), GIB);
    int status = isal_inflate(state);
    if (status != ISAL_DECOMP_OK)
        return fail_gzip(status, err);
    text_advance(in, (size_t)((const char *)state->next_in - in->data));
    out->next = (char *)state->next_out;
    decoder->is_mid_frame = gzip->is_past_header = state->block_state != ISAL_BLOCK_FINISH;
    return true;
}

static void gzip_close(sumac_decoder *decoder)
{
    free(decoder);
}

sumac_decoder *decoder_new_gzip(sumac_error *err)
{
    (void)err;
    gzip_decoder *gzip = mem_alloc(sizeof *gzip);
    gzip->decoder = (sumac_decoder){.decode = gzip_decode, .close = gzip_close, .name = "gzip"};
    gzip->is_past_header = false;
    return &gzip->decoder;
}

typedef struct {
    sumac_decoder decoder;
    ZSTD_DCtx *context;
} zstd_decoder;

[[nodiscard]] static bool zstd_decode(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                      sumac_error *err)
{
    if (!decoder_skip_padding(decoder, in))
        return true;
    ZSTD_inBuffer input = {.src = in->data, .size = in->len};
    ZSTD_outBuffer output = {.dst = out->next, .size = (size_t)(out->end - out->next)};
    size_t status = ZSTD_decompressStream(((zstd_decoder *)decoder)->context, &output, &input);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return sumac_fail(err, SUMAC_EDATA, "Decompress it first, or compress it again without --long.",
                          "cannot allocate the window that the zstd data requires");
    if (ZSTD_isError(status))
        return sumac_fail(err, SUMAC_EDATA, CORRUPT_DATA_HINT, "the zstd data is damaged: %s",
                          ZSTD_getErrorName(status));
    text_advance(in, input.pos);
    out->next += output.pos;
    decoder->is_mid_frame = status != 0;
    return true;
}

static void zstd_close(sumac_decoder *decoder)
{
    ZSTD_freeDCtx(((zstd_decoder *)decoder)->context);
    free(decoder);
}

sumac_decoder *decoder_new_zstd(sumac_error *err)
{
    (void)err;
    zstd_decoder *zstd = MEM_NEW(zstd_decoder);
    zstd->decoder = (sumac_decoder){.decode = zstd_decode, .close = zstd_close, .name = "zstd"};
    zstd->context = ZSTD_createDCtx();
    if (!zstd->context)
        fatal_exit_out_of_memory();
    ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return &zstd->decoder;
}

typedef struct {
    sumac_decoder decoder;
    iconv_t conversion;
    uint64_t consumed_bytes;
} iconv_decoder;

[[nodiscard]] static bool iconv_decode(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                       sumac_error *err)
{
    iconv_decoder *converter = (iconv_decoder *)decoder;
    char *source = (char *)in->data;
    size_t remaining = in->len, free_bytes = (size_t)(out->end - out->next);
    bool is_invalid =
        iconv(converter->conversion, &source, &remaining, &out->next, &free_bytes) == (size_t)-1 &&
        errno == EILSEQ;
    converter->consumed_bytes += in->len - remaining;
    text_advance(in, in->len - remaining);
    decoder->is_mid_frame = remaining != 0;
    return !is_invalid ||
           sumac_fail(err, SUMAC_EDATA, "Name the file's encoding with --encoding.",
                      "byte %ju is not valid %s", (uintmax_t)converter->consumed_bytes + 1, decoder->name);
}

static void iconv_destroy(sumac_decoder *decoder)
{
    iconv_close(((iconv_decoder *)decoder)->conversion);
    free(decoder);
}

sumac_decoder *decoder_new_iconv(const char *encoding, sumac_error *err)
{
    iconv_t conversion = iconv_open("UTF-8", encoding);
    if ((intptr_t)conversion == -1) {
        if (errno == EINVAL)
            sumac_fail(err, SUMAC_EUSAGE, "--encoding takes the names that `iconv -l` lists, such as CP1252.",
                       "unknown encoding \"%s\"", encoding);
        else
            sumac_fail_errno(err, nullptr, "cannot initialize conversion from %s", encoding);
        return nullptr;
    }
    iconv_decoder *converter = MEM_NEW(iconv_decoder);
    converter->decoder = (sumac_decoder){.decode = iconv_decode, .close = iconv_destroy, .name = encoding};
    converter->conversion = conversion;
    return &converter->decoder;
}
