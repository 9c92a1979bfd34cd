/*
 * The value encodings. Each decodes to the same form: an array of sumac_text for BYTE_ARRAY, and otherwise an
 * unaligned array of values of `value_bytes` bytes.
 */
#pragma once

#include "worker/scan/parquet/metadata.h"
#include "worker/scan/parquet/rle.h"

/* The state of a DELTA_BINARY_PACKED sequence. */
typedef struct {
    sumac_cursor in;
    size_t miniblock_size, miniblocks_per_block, remaining_count;
    uint64_t last_value, min_delta;
    bool is_at_first_value;
    sumac_text bit_widths; /* of the block's remaining miniblocks */
    const char *packed;    /* the current miniblock */
    unsigned bit_width;
    size_t packed_index;
} sumac_delta_decoder;

typedef struct {
    const sumac_parquet_node *leaf;
    sumac_cursor in; /* the page's values, padded */
    size_t value_index;
    sumac_rle_decoder runs;
    sumac_delta_decoder deltas, prefix_lengths;
    sumac_buffer previous_value; /* for DELTA_BYTE_ARRAY; persists between pages */
} sumac_value_decoder;

typedef struct {
    unsigned type_mask; /* has bit `1 << type` set for each physical type that the encoding supports */
    void (*start)(sumac_value_decoder *decoder); /* optional; sets `in.has_error` if the page is malformed */
    /* Returns the next `count` values, in the page or in `arena`, or NULL if the page is malformed. */
    const void *(*decode)(sumac_value_decoder *decoder, size_t count, sumac_arena *arena);
} sumac_value_encoding;

extern const sumac_value_encoding plain_encoding, rle_boolean_encoding, byte_stream_split_encoding,
    delta_binary_encoding, delta_length_encoding, delta_byte_array_encoding;

/* Starts on the sequence at `in`. */
sumac_delta_decoder delta_from_cursor(sumac_cursor in);
[[nodiscard]] bool delta_decode(sumac_delta_decoder *decoder, size_t count, uint64_t *values);
/* Returns a cursor over the bytes that follow the sequence. Requires that no value has been decoded. */
sumac_cursor delta_find_end(sumac_delta_decoder decoder);
