/* Run-time detection of the CPU's SIMD support. */
#pragma once

#include "common/base/macros.h"

typedef enum : uint8_t {
    SIMD_PORTABLE,
    SIMD_STANDARD, /* AVX2 or NEON */
    SIMD_AVX512,
} sumac_simd_level;

/* Returns the highest level that the CPU supports, capped by SUMAC_SIMD if that is "portable" or "avx2". */
sumac_simd_level simd_get_level(void);

static inline bool simd_is_enabled(void)
{
    return simd_get_level() != SIMD_PORTABLE;
}

/* Rounds `count` down to a multiple of `lane_count`. Returns 0 if SIMD is disabled. */
static inline size_t simd_align_count(size_t count, size_t lane_count)
{
    return count >= lane_count && simd_is_enabled() ? count - count % lane_count : 0;
}
