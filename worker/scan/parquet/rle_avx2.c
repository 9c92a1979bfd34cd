#include "worker/scan/parquet/rle.h"

#include <immintrin.h>

/* A group takes `bit_width` bytes. Each lane gathers the four bytes that hold its value, then shifts them. */
void unpack_bit_groups_avx2(const char *packed, unsigned bit_width, size_t group_count, uint32_t *values)
{
    int width = (int)bit_width, half = width / 2;
    __m256i bits = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width));
    __m256i offsets =
        _mm256_sub_epi32(_mm256_srli_epi32(bits, 3), _mm256_setr_epi32(0, 0, 0, 0, half, half, half, half));
    __m256i shuffle = _mm256_add_epi32(_mm256_mullo_epi32(offsets, _mm256_set1_epi32(0x01010101)),
                                       _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7)), mask = _mm256_set1_epi32((1 << width) - 1);
    for (size_t i = 0; i < group_count; i++, packed += bit_width) {
        __m256i bytes = _mm256_loadu2_m128i((const __m128i_u *)(packed + half), (const __m128i_u *)packed);
        __m256i shifted = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, shuffle), shifts);
        _mm256_storeu_si256((__m256i_u *)(values + 8 * i), _mm256_and_si256(shifted, mask));
    }
}
