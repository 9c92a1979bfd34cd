#include "common/base/cpu.h"

#include <stdlib.h>

static sumac_simd_level detect_simd_level(void)
{
#if defined(__x86_64__)
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2") &&
          __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("aes")))
        return SIMD_PORTABLE;
    /* CPUs that have AVX-512 without VBMI2 lower their clock frequency to run it, so they use AVX2. */
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        return SIMD_AVX512;
#endif
    return SIMD_STANDARD;
}

sumac_simd_level simd_get_level(void)
{
    const char *max_level = getenv("SUMAC_SIMD");
    if (max_level && strcmp(max_level, "portable") == 0)
        return SIMD_PORTABLE;
    sumac_simd_level supported = detect_simd_level();
    return max_level && strcmp(max_level, "avx2") == 0 ? MIN(supported, SIMD_STANDARD) : supported;
}
