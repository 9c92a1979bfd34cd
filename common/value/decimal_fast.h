/*
 * Fast parsers for columns of simple decimals: an optional minus sign, then digits, with at most one decimal
 * separator before the last digit. Lengths, signs and NULLs are unpredictable, so the kernels do not branch
 * on them.
 */
#pragma once

#include "common/value/number.h"

/* The maximum length of a simple decimal, in 8-byte words. */
constexpr size_t DECIMAL_MAX_WORDS = 3;

/* The result for a cell that needs number_parse. It is neither a valid number nor NULL. */
constexpr sumac_number DECIMAL_UNPARSED = (sumac_number)-1;

/* Both return false if any result is DECIMAL_UNPARSED. For AVX2, `count` is a multiple of DECIMAL_LANES. */
constexpr size_t DECIMAL_LANES = 4;
[[nodiscard]] bool parse_decimals_portable(const sumac_text *cells, size_t count, char separator,
                                           sumac_number *numbers);
[[nodiscard]] bool parse_decimals_avx2(const sumac_text *cells, size_t count, char separator,
                                       sumac_number *numbers);

/*
 * Runs the kernels on at most BATCH_ROWS `cells`, which may also have the thousands separators of `style`.
 * Overwrites `cells`.
 */
void parse_grouped_decimals(sumac_text *cells, size_t count, sumac_number_style style, sumac_number *numbers);
