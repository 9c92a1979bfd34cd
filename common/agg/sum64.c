#include "common/agg/sum64.h"

void sum64_add_slow_path(sumac_sum64 *accumulator, sumac_number term, sumac_arena *heap)
{
    sumac_sum128 sum = {accumulator->word}; /* the two inline layouts match */
    sum128_add(&sum, term, heap);
    int64_t low_word = (int64_t)sum.bits;
    if (low_word == sum.bits && number_get_tag(low_word) != 0) {
        accumulator->word = low_word;
        return;
    }
    sumac_sum128 *heap_sum = arena_alloc(heap, sizeof *heap_sum);
    *heap_sum = sum;
    accumulator->word = (int64_t)((uintptr_t)heap_sum << NUMBER_TAG_BITS);
}

uint32_t sum64_to_mpz(const sumac_sum64 *accumulator, mpz_ptr coefficient)
{
    bool is_sum128 = accumulator->word != 0 && number_get_tag(accumulator->word) == 0;
    return sum128_to_mpz(is_sum128 ? sum64_get_sum128(accumulator) : &(sumac_sum128){accumulator->word},
                         coefficient);
}
