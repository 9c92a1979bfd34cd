#include "worker/scan/parquet/dictionary_filter.h"

#include <immintrin.h>

void match_small_codes_avx2(const uint32_t *codes, size_t group_count, const uint32_t code_bits[8],
                            uint8_t *matches)
{
    __m256i words = _mm256_loadu_si256((const __m256i_u *)code_bits), low_bits = _mm256_set1_epi32(31);
    for (size_t i = 0; i < group_count; i++) {
        __m256i group = _mm256_loadu_si256((const __m256i_u *)(codes + 8 * i));
        __m256i sign_bits = _mm256_sllv_epi32(_mm256_permutevar8x32_epi32(words, _mm256_srli_epi32(group, 5)),
                                              _mm256_andnot_si256(group, low_bits));
        matches[i] = (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(sign_bits));
    }
}
