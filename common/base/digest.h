/* A 128-bit hash that stands for its input in comparisons. */
#pragma once

#include "common/base/text.h"

#include <xxhash.h>

typedef XXH128_hash_t sumac_digest;

static inline sumac_digest digest_from_text(sumac_text bytes, uint64_t seed)
{
    return XXH3_128bits_withSeed(bytes.data, bytes.len, seed);
}

static inline bool digest_equals(sumac_digest a, sumac_digest b)
{
    return a.low64 == b.low64 && a.high64 == b.high64;
}
