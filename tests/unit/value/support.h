/* Helpers that parse, format and generate numbers for the tests of common/value. */
#pragma once

#include "common/value/order.h"
#include "tests/unit/check.h"
#include "tests/unit/random.h"

/* Owns all allocations of a test. */
extern sumac_arena arena;

sumac_number parse_test_number(const char *text);
/* Formats `number` in the test arena. Returns "NULL" for WORD_NULL. */
const char *number_to_string(sumac_number number);
/* Returns a random decimal literal, often near the limit of a narrow number or of 128 bits. */
const char *generate_decimal(uint64_t *seed);
/* Copies `text` and fills the padding with random digits and separators, to detect reads past the end. */
sumac_text copy_with_padding(const char *text, uint64_t *seed);
