/*
 * Run-time kernel dispatch. A kernel body is a header that defines SIMD_KERNEL(name) with the primitives in
 * portable.h. Three two-line files compile it: name_avx2.c includes simd/avx2.h and then the body, and
 * name_neon.c and name_portable.c include their own primitives. Callers declare the kernel with SIMD_DECLARE
 * and store the function pointer that SIMD_SELECT returns.
 */
#pragma once

#include "common/base/cpu.h"

#if defined(__x86_64__)
#define SIMD_NATIVE(name) name##_avx2
#define SIMD_WIDEST(name) name##_avx512
#elif defined(__aarch64__)
#define SIMD_NATIVE(name) name##_neon
#define SIMD_WIDEST(name) name##_neon
#else
#define SIMD_NATIVE(name) name##_portable
#define SIMD_WIDEST(name) name##_portable
#endif

/* Declares all variants of kernel `name`. `type` is a function type. */
#define SIMD_DECLARE(type, name) type name##_portable, name##_avx2, name##_avx512, name##_neon
#define SIMD_SELECT(name) (simd_is_enabled() ? SIMD_NATIVE(name) : name##_portable)
/* Selects among kernels that also have a name_avx512.c. Not every kernel is faster with AVX-512. */
#define SIMD_SELECT_WIDE(name) (simd_get_level() == SIMD_AVX512 ? SIMD_WIDEST(name) : SIMD_SELECT(name))
