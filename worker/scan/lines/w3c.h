/* The kernel of the W3C format. */
#pragma once

#include "common/base/text.h"
#include "worker/scan/simd/dispatch.h"

/* Extra entries of `ends` that a kernel may write beyond `max_fields`. */
constexpr size_t W3C_ENDS_PADDING = 72;

/*
 * Returns the field count of a padded `line`. If it is at most `max_fields`, `ends` holds the end offset of
 * each field.
 */
typedef size_t sumac_w3c_kernel_fn(sumac_text line, char separator, uint32_t *ends, size_t max_fields);
SIMD_DECLARE(sumac_w3c_kernel_fn, w3c_find_ends);
