/* A decoder of raw Snappy blocks. Padded buffers make it several times faster than libsnappy 1.1.9. */
#pragma once

#include "worker/scan/parquet/codec.h"

/* Returns false unless the padded `block.input` is valid and expands to exactly `block.size` bytes. */
[[nodiscard]] bool snappy_decompress(sumac_decompression block);
