/* Records everything that the readers produce for an input, as text for comparison. */
#pragma once

#include "common/base/buffer.h"
#include "common/plan/input.h"

/*
 * Infers the schema of `bytes`, which must be padded, then reads it in partitions of `partition_bytes`,
 * following the scheduler's commit rules.
 */
void write_transcript(sumac_text bytes, const sumac_input_options *options, uint64_t partition_bytes,
                      sumac_buffer *out);
