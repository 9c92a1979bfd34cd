/* Streaming decoders for decompression and character set conversion. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct {
    char *next, *end;
} sumac_output_window;

typedef struct sumac_decoder sumac_decoder;

/* The decoder interface. An implementation embeds this struct as its first member. */
struct sumac_decoder {
    /* Consumes from `in` and writes to `out`, advancing both. If neither advances, more input is needed. */
    bool (*decode)(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out, sumac_error *err);
    void (*close)(sumac_decoder *decoder);
    bool is_mid_frame; /* if true, end of input means that the data is truncated */
    const char *name;
};

#define CORRUPT_DATA_HINT "Fetch or write the file again."

/*
 * Skips the zero padding that tapes and block devices add after a frame. Returns false if there is nothing to
 * decode.
 */
static inline bool decoder_skip_padding(const sumac_decoder *decoder, sumac_text *in)
{
    while (!decoder->is_mid_frame && in->len && in->data[0] == '\0')
        text_advance(in, 1);
    return decoder->is_mid_frame || in->len;
}

/* Reports that the input of `decoder` ended within a frame. Returns false. */
bool decoder_fail_truncated(const sumac_decoder *decoder, sumac_error *err);

/*
 * Creates a decompressor, which reads all concatenated frames and verifies their checksums. Returns NULL if
 * its library cannot be loaded.
 */
typedef sumac_decoder *sumac_decompressor_fn(sumac_error *err);
sumac_decompressor_fn decoder_new_gzip, decoder_new_zstd, decoder_new_xz, decoder_new_bzip2, decoder_new_lz4;
/*
 * Creates a converter from `encoding`, which it borrows, to UTF-8. Each call needs DECODER_MIN_OUTPUT_BYTES
 * of output space. Returns NULL if iconv does not support `encoding`.
 */
[[nodiscard]] sumac_decoder *decoder_new_iconv(const char *encoding, sumac_error *err);

constexpr size_t DECODER_MIN_OUTPUT_BYTES = 16;
