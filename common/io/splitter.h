/*
 * Splits a stream into blocks of complete records, at the same record boundaries that a sequential reader
 * would find.
 */
#pragma once

#include "common/plan/input.h"

/* Schema inference reads at most this many decoded bytes, unless the header and one record are longer. */
constexpr size_t INPUT_SAMPLE_BYTES = 256 * KIB;

/*
 * Returns the length of the complete records at the start of `bytes`, or 0 if more input is needed. `bytes`
 * must start at a record and must not end the input. If no record ends within RECORD_MAX_BYTES, the caller
 * passes the block to a reader unchanged, which reports the error.
 */
size_t splitter_find_boundary(const sumac_input_schema *schema, const sumac_input_options *options,
                              sumac_text bytes);
