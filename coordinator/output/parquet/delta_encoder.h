/* Writes the delta encodings, which shrink values that no dictionary suits and leave zstd less to do. */
#pragma once

#include "common/base/buffer.h"

/* Returns true if the differences between consecutive `values` span less than 2^31. */
bool delta_suits_integers(const int64_t *values, size_t count);
/* Appends `values`, which pass that test, as DELTA_BINARY_PACKED. */
void delta_encode_integers(const int64_t *values, size_t count, sumac_buffer *out);

/* Returns true if, in a sample of the padded `cells`, a large part of each repeats the start of the previous
 * one. */
bool delta_suits_texts(const sumac_text *cells, size_t count);
/* Appends the padded `cells` as DELTA_BYTE_ARRAY. `lengths` has space for `count` items. */
void delta_encode_texts(const sumac_text *cells, size_t count, int64_t *lengths, sumac_buffer *out);
