/* The kernel of the docker format. */
#pragma once

#include "common/base/text.h"
#include "worker/scan/simd/dispatch.h"

/*
 * Decodes the padded contents of a JSON string into `dest`, which has capacity for `escaped.len` bytes and
 * padding. Returns the end of the result, or NULL on an invalid escape or an unescaped quote.
 */
typedef char *sumac_unescape_kernel_fn(sumac_text escaped, char *dest);
SIMD_DECLARE(sumac_unescape_kernel_fn, container_unescape);
