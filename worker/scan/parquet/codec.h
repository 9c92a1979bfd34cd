/* Page decompression. */
#pragma once

#include "common/parquet/format.h"
#include "worker/scan/parquet/page_store.h"

/* State that is reused between pages. A zeroed value is ready for use. */
typedef struct {
    struct ZSTD_DCtx_s *zstd;
} sumac_page_decompressor;

/* The decompression of one page. */
typedef struct {
    sumac_text input;
    char *dest; /* has `size` + 1 bytes, and padding */
    size_t size;
    /* NULL, or the two blocks that hold `input` and `dest`. They are evicted after each step. */
    const sumac_stored_block *blocks;
} sumac_decompression;

/* Call after each step of `decompression`. Returns the offset in `dest` at which the next one should end. */
static inline size_t decompression_begin_step(const sumac_decompression *decompression, size_t written)
{
    if (!decompression->blocks)
        return decompression->size;
    stored_block_evict(&decompression->blocks[0]);
    stored_block_evict(&decompression->blocks[1]);
    return MIN(written + STORE_STEP_BYTES, decompression->size);
}

/* Loads the library of `codec`. Fails if it is unsupported, or cannot expand `input_len` bytes to `size`. */
[[nodiscard]] bool parquet_prepare_codec(sumac_parquet_codec codec, size_t input_len, size_t size,
                                         sumac_error *err);
/* Fails unless the input expands to exactly `size` bytes. */
[[nodiscard]] bool parquet_decompress_page(sumac_page_decompressor *decompressor, sumac_parquet_codec codec,
                                           sumac_decompression decompression, sumac_error *err);
void page_decompressor_free(sumac_page_decompressor *decompressor);
