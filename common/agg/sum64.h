/*
 * An exact decimal accumulator in one word, so that groups stay small enough for the cache. Zero is the empty
 * accumulator, whose value is NULL.
 *
 *     bits 63..6                   bits 5..0
 *     signed coefficient           scale + 1
 *     address of a sumac_sum128    0            in the heap, once the sum has exceeded one word
 */
#pragma once

#include "common/agg/sum128.h"

typedef struct {
    int64_t word;
} sumac_sum64;

/* Returns the heap accumulator of `accumulator`, whose tag must be 0. Returns NULL if `accumulator` is empty.
 */
static inline sumac_sum128 *sum64_get_sum128(const sumac_sum64 *accumulator)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (sumac_sum128 *)((uintptr_t)accumulator->word >> NUMBER_TAG_BITS);
}

void sum64_add_slow_path(sumac_sum64 *accumulator, sumac_number term, sumac_arena *heap);

/* Adds `term` to `accumulator`. A NULL term is ignored. */
ALWAYS_INLINE void sum64_add(sumac_sum64 *accumulator, sumac_number term, sumac_arena *heap)
{
    /* The subtraction wraps around unless `term` is narrow and its scale is at most that of `accumulator`. */
    unsigned scale_delta = number_get_tag(accumulator->word) - 1 - number_get_tag(term);
    int64_t sum;
    if (LIKELY(scale_delta < countof(number_powers_of_ten)) &&
        LIKELY(!ckd_mul(&sum, term & ~NUMBER_TAG_MASK, number_powers_of_ten[scale_delta])) &&
        LIKELY(!ckd_add(&sum, accumulator->word, sum)))
        accumulator->word = sum;
    else if (accumulator->word == 0 && number_is_narrow(term))
        accumulator->word = term + 1;
    else if (accumulator->word != 0 && number_get_tag(accumulator->word) == 0)
        sum128_add(sum64_get_sum128(accumulator), term, heap);
    else if (term != WORD_NULL)
        sum64_add_slow_path(accumulator, term, heap);
}

/* Sets `coefficient`, to 0 if `accumulator` is empty, and returns the scale. */
uint32_t sum64_to_mpz(const sumac_sum64 *accumulator, mpz_ptr coefficient);

static inline sumac_number sum64_get_value(const sumac_sum64 *accumulator, sumac_arena *arena)
{
    if (LIKELY(number_get_tag(accumulator->word) != 0))
        return accumulator->word - 1;
    return accumulator->word ? sum128_get_value(sum64_get_sum128(accumulator), arena) : WORD_NULL;
}

/* Packs the value of `accumulator`. The temporary digits of a wide value are allocated from `scratch`. */
static inline void sum64_pack(const sumac_sum64 *accumulator, sumac_buffer *out, sumac_arena *scratch)
{
    sumac_number value = sum64_get_value(accumulator, scratch);
    if (LIKELY(number_is_narrow(value)))
        pack_word(out, (uint64_t)value);
    else
        pack_number(out, value);
}

/* Equivalent to unpack_number, with an inline fast path for narrow numbers. */
static inline sumac_number unpack_number_inline(sumac_cursor *in, sumac_arena *arena)
{
    if (LIKELY(cursor_get_remaining(in) >= sizeof(sumac_number) &&
               number_is_narrow((sumac_number)load_u64(in->position))))
        return (sumac_number)unpack_word(in);
    return unpack_number(in, arena);
}

static inline void sum64_merge(sumac_sum64 *accumulator, sumac_cursor *in, sumac_arena *heap,
                               sumac_arena *scratch)
{
    sum64_add(accumulator, unpack_number_inline(in, scratch), heap);
}
