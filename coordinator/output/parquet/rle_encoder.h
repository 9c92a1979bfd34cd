/* Writes the hybrid of run-length encoding and bit packing, for definition levels and dictionary codes. */
#pragma once

#include "common/base/buffer.h"

/* `bit_width` is from 1 to 32. */
void rle_encode(const uint32_t *values, size_t count, unsigned bit_width, sumac_buffer *out);
/* Appends a run of `count` copies of `value`. */
void rle_encode_repeats(uint32_t value, size_t count, unsigned bit_width, sumac_buffer *out);
/* Appends `values` bit-packed, with no header, padded with zeros to a multiple of 8 values. */
void pack_bits(const uint32_t *values, size_t count, unsigned bit_width, sumac_buffer *out);
