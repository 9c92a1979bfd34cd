/* Test harness that reads in-memory bytes with the worker's reader and formats the rows as text. */
#pragma once

#include "common/base/buffer.h"
#include "worker/scan/reader.h"
#include "worker/scan/schema_inference.h"

#include <criterion/criterion.h>

typedef struct {
    sumac_arena arena;
    sumac_input_options options;
    sumac_text bytes;
    sumac_input_schema schema;
    sumac_text *names;
    sumac_reader *reader; /* projects all columns */
} test_input;

/* Infers the schema of `bytes` and creates the reader. Set `input->options` first. */
bool input_infer_schema(test_input *input, sumac_text bytes, sumac_error *err);
void input_free(test_input *input);

/*
 * Appends a line for each record: "LINE:[cell][cell]", with "[]" for NULL, or "LINE:!message<text>" if the
 * record is malformed.
 */
sumac_extent input_read_slice(test_input *input, sumac_slice slice, uint64_t first_line, sumac_buffer *out);
/*
 * Reads in ranges of `step_bytes`, and rereads a range whose start was guessed wrongly. Returns the number of
 * rereads.
 */
size_t input_read_ranges(test_input *input, uint64_t step_bytes, sumac_buffer *out);
/* Reads the blocks that the splitter produces when input arrives `step_bytes` at a time. */
void input_read_blocks(test_input *input, size_t step_bytes, sumac_buffer *out);

uint32_t random_below(uint64_t *seed, uint32_t bound);
