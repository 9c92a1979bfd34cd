/* The AVX2 fast decimal parser. A vector holds one word of each of four cells, in the order 0, 2, 1, 3. */
#include "common/value/decimal_fast.h"

#include <immintrin.h>

/* This type supports the compiler's vector operators on signed words. A comparison yields a lane mask. */
typedef __m256i i64x4;

#define BROADCAST_WORD(word) _mm256_set1_epi64x((long long)(word))
#define BROADCAST_BYTE(byte) _mm256_set1_epi8(byte)

/* Loads word `index` of each of four cells. */
ALWAYS_INLINE i64x4 load_words(const sumac_text *cells, size_t index)
{
    i64x4 words = BROADCAST_WORD(load_u64(cells[0].data + 8 * index));
    words = _mm256_blend_epi32(words, BROADCAST_WORD(load_u64(cells[2].data + 8 * index)), 0x0c);
    words = _mm256_blend_epi32(words, BROADCAST_WORD(load_u64(cells[1].data + 8 * index)), 0x30);
    return _mm256_blend_epi32(words, BROADCAST_WORD(load_u64(cells[3].data + 8 * index)), 0xc0);
}

/*
 * Returns word `index` after each cell is shifted up by `shift_bits`, so that it ends with its last word. A
 * negative shift count yields 0.
 */
ALWAYS_INLINE i64x4 align_word(const i64x4 *words, size_t index, i64x4 shift_bits)
{
    i64x4 aligned = _mm256_sllv_epi64(words[index], shift_bits);
#pragma GCC unroll 2
    for (size_t distance = 1; distance <= index; distance++) {
        i64x4 shift = shift_bits - BROADCAST_WORD(64 * distance);
        aligned |= _mm256_sllv_epi64(words[index - distance], shift) |
                   _mm256_srlv_epi64(words[index - distance], -shift);
    }
    return aligned;
}

ALWAYS_INLINE i64x4 digits_to_integers(i64x4 digits)
{
    i64x4 pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    i64x4 quads = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
    return _mm256_add_epi64(_mm256_mul_epu32(quads, BROADCAST_WORD(10000)), _mm256_srli_epi64(quads, 32));
}

typedef struct {
    i64x4 value, scale;
    i64x4 is_after_separator;
    i64x4 errors; /* nonzero if the cell is not a simple decimal */
} parse_state;

/* Accumulates one word of `digits` into `state`. `is_long` is true if the value so far may exceed 32 bits. */
ALWAYS_INLINE void parse_word(parse_state *state, i64x4 digits, i64x4 separator, bool is_first, bool is_long)
{
    i64x4 separators = _mm256_cmpeq_epi8(digits, separator), has_no_separator = separators == 0;
    /* Negating the 1 in the first separator's byte sets that byte and all higher bytes. */
    i64x4 ones = separators & BROADCAST_BYTE(1), from_separator = ones | -ones;
    i64x4 after = _mm256_slli_epi64(from_separator, 8) | state->is_after_separator,
          before = ~(from_separator | has_no_separator);
    digits &= ~separators;
    state->errors |= _mm256_subs_epu8(digits, BROADCAST_BYTE(9)) | (separators & after);
    state->scale += _mm256_sad_epu8(after & BROADCAST_BYTE(1), BROADCAST_WORD(0));
    state->is_after_separator |= ~has_no_separator;

    i64x4 value = digits_to_integers((digits & ~before) | _mm256_slli_epi64(digits & before, 8));
    i64x4 factor = BROADCAST_WORD(10000000) + (has_no_separator & 90000000);
    if (!is_first)
        value += _mm256_mul_epu32(state->value, factor);
    if (is_long) {
        i64x4 high = _mm256_mul_epu32(_mm256_srli_epi64(state->value, 32), factor);
        value = _mm256_add_epi64(value, _mm256_slli_epi64(high, 32));
        state->errors |= _mm256_srli_epi64(high, 30) | _mm256_srli_epi64(value, 63 - NUMBER_TAG_BITS);
    }
    state->value = value;
}

/* Parses four cells. A NULL or unsupported cell yields DECIMAL_UNPARSED. */
ALWAYS_INLINE i64x4 parse_decimals(const sumac_text *cells, i64x4 lengths, size_t word_count, i64x4 separator)
{
    i64x4 words[DECIMAL_MAX_WORDS];
#pragma GCC unroll 3
    for (size_t i = 0; i < word_count; i++)
        words[i] = load_words(cells, i) ^ BROADCAST_BYTE('0');
    i64x4 is_negative = (words[0] & 0xff) == ('-' ^ '0');
    words[0] ^= is_negative & ('-' ^ '0');

    parse_state state = {.errors = lengths + is_negative < 1};
    if (word_count == DECIMAL_MAX_WORDS)
        state.errors |= lengths > 8 * DECIMAL_MAX_WORDS;
    i64x4 shift_bits = BROADCAST_WORD(64 * word_count) - (lengths << 3), digits;
#pragma GCC unroll 3
    for (size_t i = 0; i < word_count; i++) {
        digits = align_word(words, i, shift_bits);
        parse_word(&state, digits, separator, i == 0, i == 2);
    }
    state.errors |= _mm256_srli_epi64(_mm256_cmpeq_epi8(digits, separator), 56);
    i64x4 coefficient = _mm256_sub_epi64(state.value ^ is_negative, is_negative);
    return _mm256_slli_epi64(coefficient, NUMBER_TAG_BITS) | state.scale | (state.errors != 0);
}

/*
 * Parses from `*cell_index` up to the first group of four with a cell longer than `word_count` words, and
 * updates `*cell_index`.
 */
[[nodiscard]] ALWAYS_INLINE bool parse_cell_run(const sumac_text *cells, size_t *cell_index, size_t count,
                                                size_t word_count, char separator, sumac_number *numbers)
{
    i64x4 any_unparsed = BROADCAST_WORD(0);
    size_t i = *cell_index;
    for (; i < count; i += DECIMAL_LANES) {
        i64x4 first_pair = _mm256_loadu_si256((const void *)&cells[i]);
        i64x4 second_pair = _mm256_loadu_si256((const void *)&cells[i + 2]);
        i64x4 lengths = _mm256_unpackhi_epi64(first_pair, second_pair);
        if (word_count < DECIMAL_MAX_WORDS &&
            UNLIKELY(_mm256_movemask_epi8(lengths > BROADCAST_WORD(8 * word_count))))
            break;
        i64x4 is_null =
            _mm256_unpacklo_epi64(first_pair, second_pair) == BROADCAST_WORD((uintptr_t)text_null_bytes);
        i64x4 parsed =
            parse_decimals(&cells[i], lengths, word_count, BROADCAST_BYTE((char)(separator ^ '0')));
        parsed ^= is_null & (DECIMAL_UNPARSED ^ WORD_NULL);
        any_unparsed |= parsed == DECIMAL_UNPARSED;
        _mm256_storeu_si256((void *)&numbers[i], _mm256_permute4x64_epi64(parsed, _MM_SHUFFLE(3, 1, 2, 0)));
    }
    *cell_index = i;
    return _mm256_testz_si256(any_unparsed, any_unparsed);
}

bool parse_decimals_avx2(const sumac_text *cells, size_t count, char separator, sumac_number *numbers)
{
    size_t cell_index = 0;
    bool is_complete = parse_cell_run(cells, &cell_index, count, 1, separator, numbers);
    is_complete &= parse_cell_run(cells, &cell_index, count, 2, separator, numbers);
    return parse_cell_run(cells, &cell_index, count, DECIMAL_MAX_WORDS, separator, numbers) && is_complete;
}
